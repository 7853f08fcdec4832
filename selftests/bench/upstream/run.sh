#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Runs the kernel's own benchmark loops in the guest. Instruction counts need short rounds only.

case $METER in
um | kvm) operations=20000 ;;
*) operations=1000 ;;
esac
modprobe bench_upstream workloads="$WORKLOADS" rounds="$ROUNDS" operations="${OPERATIONS:-$operations}"
