// SPDX-License-Identifier: GPL-2.0
/*
 * The crash utility does not open a dump without these two tables of the C
 * tree's node types. With no slots in any type, it finds no entries in a tree.
 */

#include <linux/maple_tree.h>

static const unsigned char mt_slots[maple_arange_64 + 1] __used = {};
static const unsigned char mt_pivots[maple_arange_64 + 1] __used = {};
