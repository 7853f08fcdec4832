# SPDX-License-Identifier: GPL-2.0
# Our own tests of maplefs, and of tmpfs beside it.
#: programs maplefs-test
#: disk 2048
#: cpus 2

maplefs-test calls names xattrs space mappings eviction failures machine races
