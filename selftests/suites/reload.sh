# SPDX-License-Identifier: GPL-2.0
# maple_rs.ko loads, unloads and loads again, and describes itself.
#: load

modprobe maple_rs
rmmod maple_rs
[ ! -e /sys/module/maple_rs ]
modprobe maple_rs
modinfo maple_rs | grep -q '^license: *GPL'
