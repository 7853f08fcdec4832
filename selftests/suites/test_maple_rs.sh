# SPDX-License-Identifier: GPL-2.0
# The counterpart of lib/test_maple_tree.c passes, and its benchmark loops run.
#: load maple_rs

echo 1..2
modprobe test_maple_rs
echo "ok 1 $(dmesg | grep -Eo ' ([1-9][0-9]*) of \1 tests passed')" | grep passed
rmmod test_maple_rs

modprobe test_maple_rs bench=100
[ "$(dmesg | grep -c 'bench_.* ns a round')" = 9 ]
echo ok 2 benchmark loops
