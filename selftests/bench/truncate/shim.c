// SPDX-License-Identifier: GPL-2.0
/* The clock is that of the tree's benchmarks. */

#include "../tree/shim.c"
