#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Times the mapping calls from inside the kernel, in the address space of modprobe.

modprobe bench_calls workloads="$WORKLOADS" rounds="$ROUNDS" operations="${OPERATIONS:-20000}"
