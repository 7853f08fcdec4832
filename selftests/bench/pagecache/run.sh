# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# Linux's page cache, on ext4 over a RAM disk and on tmpfs. Nothing is written back unasked.
set -e
modprobe bench_truncate marks="${PROFILE:-0}"
echo 0 >/proc/sys/vm/dirty_writeback_centisecs
echo 50 >/proc/sys/vm/dirty_background_ratio
echo 90 >/proc/sys/vm/dirty_ratio
mkfs.ext4 -q -b 4096 -i 16384 -E lazy_itable_init=0 /dev/ram0
mount -t ext4 /dev/ram0 /scratch
mkswap /dev/ram1 >/dev/null
swapon /dev/ram1
pagecache-bench /scratch
