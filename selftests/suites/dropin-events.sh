# SPDX-License-Identifier: GPL-2.0
# The drop-in has the C tree's tracepoints: the same script passes on both kernels.
#: arch x86_64 powerpc arm64
#: flavor stock dropin debug-dropin
#: modules rust
#: load

tracing=/sys/kernel/tracing
work() { mount -t tmpfs none /mnt && touch /mnt/file && rm /mnt/file && umount /mnt; }

work
[ "$(grep -c ' ma_[a-z]*: ' $tracing/trace)" = 0 ]

echo 1 >$tracing/events/maple_tree/enable
work
echo 0 >$tracing/events/maple_tree/enable
cat $tracing/trace >trace
# A mapping begins at an even address, and its last one is odd.
grep -Eq 'ma_write: mas_store_prealloc.* range:[0-9]+[02468]-[0-9]+[13579] piv \(0\) val' trace
grep -q 'ma_op: mas_' trace
grep -Eq 'ma_read: mt_find.* range: ([0-9]+)-\1$' trace
grep -q '"mas_store_prealloc"' $tracing/printk_formats
