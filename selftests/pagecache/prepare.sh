# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# What pagecache-test needs: ext4 and swap on RAM disks, and a kernel that does nothing unasked.
mkfs.ext4 -q -b 4096 -O ^has_journal -E lazy_itable_init=0 /dev/ram0
mkswap /dev/ram1 >/dev/null
swapon /dev/ram1
modprobe bench_truncate
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
echo 0 >/proc/sys/vm/dirty_writeback_centisecs
echo 0 >/proc/sys/vm/compaction_proactiveness
echo 0 >/proc/sys/vm/compact_unevictable_allowed
echo 4 >/proc/sys/vm/drop_caches
[ ! -e /sys/kernel/mm/transparent_hugepage ] || echo never >/sys/kernel/mm/transparent_hugepage/enabled
