# SPDX-License-Identifier: GPL-2.0
# The C interface: against the C tree, by its own promises, and short of memory.
#: kunit maple_rs_capi_differential=1 maple_rs_capi_promises=17 maple_rs_capi_no_memory
#: load maple_rs

if [ -e /sys/kernel/debug/failslab ]; then
	# Of all allocations, only those of nodes are counted and failed.
	echo 1 >/sys/kernel/slab/maple_rs_node/failslab
	echo Y >/sys/kernel/debug/failslab/cache-filter
	echo 99 >/sys/kernel/debug/fail_page_alloc/min-order
	echo 0 >/sys/kernel/debug/failslab/verbose
fi
modprobe capi_kunit
