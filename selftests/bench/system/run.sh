#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Runs the whole-system workloads in the guest, each in a process of its own.

for workload in $(echo "$WORKLOADS" | tr , ' '); do
	# The same arguments and environment on both kernels give the same addresses.
	env -i system-bench "$workload" "$ROUNDS" >totals || exit
	sed "s/^/bench: $workload 0 $FLAVOR ns /" totals
done
