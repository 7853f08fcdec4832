#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Runs the tree's workloads in the guest. Instruction counts repeat, so they need short rounds only.

case $METER in
um | kvm) operations=20000 counting=0 ;;
*) operations=2000 counting=1 ;;
esac
modprobe bench_tree workloads="$WORKLOADS" sizes="$SIZES" implementations="$IMPLEMENTATIONS" \
	rounds="$ROUNDS" counting=$counting operations="${OPERATIONS:-$operations}"
