# SPDX-License-Identifier: GPL-2.0
# The tracepoints fire only while they are on, and debugfs counts the nodes.
#: arch x86_64 powerpc arm64
#: files samples/device/replay.sh

tracing=/sys/kernel/tracing
counter() { sed -n "s/^$1 //p" /sys/kernel/debug/maple_rs/counters; }
printf 'store 16 31 7\nload 20\nclear 16 23\nfill 1000 2 1\n' >trace

sh replay.sh trace
[ "$(grep -c maple_rs_ $tracing/trace)" = 0 ]
[ "$(counter nodes_allocated)" -ge $((1000 / 14)) ]
# Some of them wait for a grace period.
for _ in $(seq 300); do
	[ "$(counter nodes)" != 0 ] || break
	sleep 0.1
done
[ "$(counter nodes)" = 0 ]

echo 1 >$tracing/events/maple_rs/enable
sh replay.sh trace
mount -t maplefs none /mnt
echo one page >/mnt/file
rm /mnt/file
echo 0 >$tracing/events/maple_rs/enable
grep -q 'maple_rs_write: first=16 last=31 store' $tracing/trace
grep -q 'maple_rs_read: index=20$' $tracing/trace
grep -q 'maple_rs_write: first=16 last=23 clear' $tracing/trace
grep -q 'maple_rs_truncate_batch: pages=1 shadows=0' $tracing/trace
