# SPDX-License-Identifier: GPL-2.0
# The tree while the slab allocator refuses nodes, and while the page allocator refuses slabs.
#: load
#: flavor debug
#: cpus 2

modprobe maple_rs validate=1
failslab=/sys/kernel/debug/failslab
echo 1 >/sys/kernel/slab/maple_rs_node/failslab
echo Y >$failslab/cache-filter
echo 0 >$failslab/verbose
echo -1 >$failslab/times

refusals() { sed -n 's/^allocations_failed //p' /sys/kernel/debug/maple_rs/counters; }
torture() {
	dmesg -c >/dev/null
	modprobe maple_rs_torture seconds=5
	rmmod maple_rs_torture
}

echo 1..3
# Every allocation under the lock fails, so each store that needs a node drops the lock for it.
echo Y >$failslab/ignore-gfp-wait
echo 100 >$failslab/probability
torture
[ "$(refusals)" -gt 100 ]
echo ok 1 a store that drops the lock undoes no other

echo N >$failslab/ignore-gfp-wait
echo 30 >$failslab/probability
torture
dmesg | grep -q '; [1-9][0-9]* operations lacked memory'
dmesg | grep -q ' [1-9][0-9]* without memory'
echo ok 2 a refused write changes nothing
echo 0 >$failslab/probability

# Slabs are needed only by a tree that grows, and that is too large to validate at each write.
rmmod maple_rs
modprobe maple_rs_device
pages=/sys/kernel/debug/fail_page_alloc
echo 0 >$pages/min-order
echo N >$pages/ignore-gfp-wait
echo Y >$pages/task-filter
echo 0 >$pages/verbose
echo -1 >$pages/times
echo 70 >$pages/probability

exec 3<>/dev/maple_rs
ask() {
	echo "$1" >&3
	cat <&3
}
# The command $1 must fail, and for want of a node.
starve() {
	before=$(refusals)
	(echo 1 >/proc/self/make-it-fail && ! echo "$1" >&3)
	[ "$(refusals)" -gt "$before" ]
}

[ "$(ask count)" = 0 ]
starve 'fill 100000 2 1'
kept=$(ask count)
[ "$(ask 'last 0 max')" = "$((2 * kept - 2))-$((2 * kept - 2))=$((kept - 1))" ] || [ "$kept" = 0 ]
[ "$(ask 'fill 50000 2 1')" = ok ]
entries=$(ask 'list 0 max' | md5sum)
# The slab allocator asks many times before it gives up. At 70% it loses one slab in about 70, and so
# would often get all 140 of the copy.
echo 85 >$pages/probability
starve dup
[ "$(ask 'list 0 max' | md5sum)" = "$entries" ]
[ "$(ask dup)" = ok ]
echo ok 3 without pages a fill stops at an entry, a copy changes nothing, and the tree goes on
