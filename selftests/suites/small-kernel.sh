# SPDX-License-Identifier: GPL-2.0
# The drop-in and every module build and run on a kernel that is optimized for size and lacks most options.
#: host
#: plain
#: arch x86_64
#: flavor dropin
#: modules rust
#: slow
#: timeout 3600

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cat >"$work/guest.sh" <<'END'
echo 1..4
[ ! -e /proc/locks ]
[ "$(sed -n 's/^nodes //p' /sys/kernel/debug/maple_tree/counters)" -gt 0 ]
echo ok 1 the kernel has no file locks, and runs on this tree

modprobe test_maple_rs
dmesg | grep -Eq ' ([1-9][0-9]*) of \1 tests passed'
modprobe maple_rs_torture seconds=3
dmesg | grep -q 'the model agreed'
echo ok 2 the module passes its tests

before=$(cat /sys/kernel/debug/truncate_rs/folios)
cp /bin/busybox /tmp/file
rm /tmp/file
[ "$(cat /sys/kernel/debug/truncate_rs/folios)" -gt "$before" ]
echo ok 3 the pipeline truncates

mount -t maplefs none /mnt
cp /bin/busybox /mnt/file
cmp /bin/busybox /mnt/file
umount /mnt
echo ok 4 maplefs keeps a file
END
make -s exec CONFIG=configs/small.config ONLY='samples selftests' CPUS=1 FILES="$work/guest.sh" CMD='sh -eu guest.sh'
