# SPDX-License-Identifier: GPL-2.0
# maple_rs.ko loads, unloads and loads again, describes itself, and keeps a module that it serves
# in memory until that module's values are gone.
#: load

echo 1..2
modprobe maple_rs
rmmod maple_rs
[ ! -e /sys/module/maple_rs ]
modprobe maple_rs
modinfo maple_rs | grep -q '^license: *GPL'
echo ok 1 loads again

# Each of these values takes a grace period of its own.
modprobe maple_rs_torture seconds=0 seed=1 nested=30
rmmod maple_rs_torture
dmesg | grep -q 'the innermost value is gone'
echo ok 2 unloading waits for values inside values
