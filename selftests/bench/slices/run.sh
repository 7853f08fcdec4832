#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Times placement in powerpc's slices, in the address space of modprobe.
set -e

mkdir /huge
mount -t hugetlbfs -o pagesize=16M none /huge
touch /huge/file
modprobe bench_slices rounds="$ROUNDS" operations="${OPERATIONS:-2000}"
