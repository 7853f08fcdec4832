#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Runs the host's own programs in the guest. Emulation takes seconds over each, and its counts repeat.

case $METER in
icount-*) ROUNDS=$((ROUNDS < 2 ? ROUNDS : 2)) ;;
esac
printf '#include <stdio.h>\nint main(void) { return puts("hello") < 0; }\n' >hello.c
for workload in $(echo "$WORKLOADS" | tr , ' '); do
	system-bench "$workload" "$ROUNDS" >totals || exit
	sed "s/^/bench: $workload 0 $FLAVOR ns /" totals
done
