# SPDX-License-Identifier: GPL-2.0
# The model and the race, while the slab allocator refuses nodes.
#: load
#: flavor debug
#: cpus 2

modprobe maple_rs validate=1
failslab=/sys/kernel/debug/failslab
echo 1 >/sys/kernel/slab/maple_rs_node/failslab
echo Y >$failslab/cache-filter
echo 0 >$failslab/verbose
echo -1 >$failslab/times

torture() {
	dmesg -c >/dev/null
	modprobe maple_rs_torture seconds=5
	rmmod maple_rs_torture
}

echo 1..2
# Every allocation under the lock fails, so each store that needs a node drops the lock for it.
echo Y >$failslab/ignore-gfp-wait
echo 100 >$failslab/probability
torture
echo ok 1 a store that drops the lock undoes no other

echo N >$failslab/ignore-gfp-wait
echo 30 >$failslab/probability
torture
dmesg | grep -q '; [1-9][0-9]* operations lacked memory'
dmesg | grep -q ' [1-9][0-9]* without memory'
echo ok 2 a refused write changes nothing
echo 0 >$failslab/probability
