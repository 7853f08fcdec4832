# SPDX-License-Identifier: GPL-2.0
# The same as `driver`, under the kernel's checkers and with each allocation failing in turn.
#: load maple_rs
#: flavor debug
#: kunit maple_rs_samples=3 maple_rs_drops=4 maple_rs_compat=1
#: modules driver gpu iova

failslab=/sys/kernel/debug/failslab
echo N >$failslab/ignore-gfp-wait
echo 0 >$failslab/verbose
modprobe driver_kunit
modprobe sample_gpu

# fail-nth spares interrupts. `space` lets so many bytes pass, and then `times` allocations fail:
# here two, the one under the lock and the one that makes up for it.
nodes=/sys/kernel/slab/maple_rs_node
echo 1 >$nodes/failslab
echo Y >$failslab/cache-filter
echo 100 >$failslab/probability
passed=0 starved=0
while :; do
	echo $((passed * $(cat $nodes/object_size) + 1)) >$failslab/space
	echo 2 >$failslab/times
	modprobe sample_iova interrupts=8
	rmmod sample_iova
	[ "$(cat $failslab/times)" != 2 ] || break
	# shellcheck disable=SC2046 # The counts are words.
	set -- $(dmesg | grep -o '8 interrupts: .*' | tail -n 1)
	[ $(($3 + $5)) = 64 ]
	passed=$((passed + 1)) starved=$((starved + $5))
done
echo 0 >$failslab/probability
[ "$starved" -ge 5 ]
echo 1..1
echo "ok 1 each of $passed allocations failed in turn, and interrupts went without $starved buffers"
