# SPDX-License-Identifier: GPL-2.0
# /proc/allocinfo has the nodes of the module's trees, and of a drop-in kernel's own.
#: flavor debug debug-dropin
#: modules device
#: load maple_rs_device

# The allocations that are live under the nodes' tag; $1 is a pattern for what precedes its name.
tagged() { awk "/$1 func:maple_rs_alloc_node/ { print \$2 }" /proc/allocinfo; }
counted() { sed -n 's/^nodes //p' /sys/kernel/debug/maple_rs/counters; }

echo 1..3
exec 3<>/dev/maple_rs
echo 'fill 5000 2 1' >&3
[ "$(counted)" -ge 100 ] && [ "$(tagged 'maple_rs.')" -ge "$(counted)" ] || printf 'not '
echo "ok - the module's nodes are tagged"

exec 3>&-
for _ in $(seq 100); do
	[ "$(tagged 'maple_rs.')" -ge 100 ] || break
	sleep 0.1
done
[ "$(tagged 'maple_rs.')" -lt 100 ] || printf 'not '
echo 'ok - and leave the count when they are freed'

if [ "$FLAVOR" = debug ]; then
	echo "ok - the kernel's nodes are tagged # SKIP they are the C tree's"
	exit
fi
# Each address space has a node at least.
for _ in $(seq 100); do sleep 600 & done
[ "$(tagged 'c:[0-9]*')" -ge 100 ] || printf 'not '
echo "ok - the kernel's nodes are tagged"
