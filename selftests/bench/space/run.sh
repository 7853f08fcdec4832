#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Runs the address space's workloads in the guest. Instruction counts need short rounds only.

case $METER in
um | kvm) operations=20000 ;;
*) operations=2000 ;;
esac
modprobe bench_space workloads="$WORKLOADS" rounds="$ROUNDS" operations="${OPERATIONS:-$operations}"
