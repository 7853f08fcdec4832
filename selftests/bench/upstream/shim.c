// SPDX-License-Identifier: GPL-2.0
/* The clock and the list of workloads are those of the tree's benchmarks. */

#include "../tree/shim.c"
