# SPDX-License-Identifier: GPL-2.0
# debugfs counts each node of the drop-in kernel's own trees since boot, apart from the module's.
# With a debug option, the slab allocator keeps no nodes in stock, and so counts them exactly too.
#: flavor dropin debug-dropin
#: cmdline slab_debug=F,maple_node
#: modules rust
#: load maple_rs

# Built-in commands only, since a new process would have nodes of its own.
count() {
	while read -r name value; do eval "$name=$value"; done </sys/kernel/debug/maple_tree/counters
}
nodes=0 nodes_freed=0 nodes_retired=0 allocations_failed=1
mkfifo never
# Retired nodes stay in the slab cache for a grace period, and in KASAN's quarantine until it shrinks.
settle() {
	for _ in $(seq 60); do
		echo 1 >/sys/kernel/slab/maple_node/shrink
		count
		read -r objects _ </sys/kernel/slab/maple_node/objects
		[ "$nodes" != "$objects" ] || return 0
		# shellcheck disable=SC3045
		read -r -t 1 _ <>never || true
	done
	echo "# $nodes nodes counted, and $objects in the slab cache"
	return 1
}

echo 1..4
settle
[ "$nodes" -gt 0 ]
[ "$allocations_failed" = 0 ]
echo "ok 1 the $nodes nodes in use after boot are counted"

# A directory of tmpfs is a tree, and a leaf holds 42 of its names.
before=$nodes
mount -t tmpfs none /mnt
(cd /mnt && seq 4200 | xargs touch)
settle
[ "$nodes" -ge $((before + 100)) ]
echo 'ok 2 a tree that grows is counted'

before=$nodes freed=$nodes_freed
umount /mnt
settle
[ "$nodes" -le $((before - 100)) ]
[ "$nodes_freed" -ge $((freed + 100)) ]
[ "$nodes_retired" -gt 0 ]
echo 'ok 3 and so are the nodes that are freed and retired'

grep -qx 'nodes_allocated 0' /sys/kernel/debug/maple_rs/counters
echo "ok 4 the module's counters have none of them"
