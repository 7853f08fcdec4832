# SPDX-License-Identifier: GPL-2.0
# The tree's KUnit suite, and the ID allocator that it compares with an XArray.
#: load maple_rs
#: kunit maple_rs_tree=11
#: cpus 2

modprobe sample_ids
dmesg | grep -q 'reaped 100 requests; the lowest free ID was 100$'
modprobe maple_rs_tree_kunit

# Its last test leaves a subtree to callbacks, which unloading waits for.
rmmod maple_rs_tree_kunit sample_ids
grep -qx 'nodes 0' /sys/kernel/debug/maple_rs/counters
