# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# The tables of maplefs. For truncation, maplefs-bench fills the files and bench_truncate times them.
set -e
# The peers are Linux's own code, on a drop-in kernel too.
[ ! -e /sys/kernel/debug/truncate_rs ] || echo 0 >/sys/kernel/debug/truncate_rs/enabled
modprobe maplefs
modprobe bench_truncate marks="${PROFILE:-0}"
mke2fs -b 4096 -i 16384 /dev/ram0 >/dev/null
maplefs-bench /dev/ram0
