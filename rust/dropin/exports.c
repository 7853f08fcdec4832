// SPDX-License-Identifier: GPL-2.0
/* Exports to modules what the C tree does, on the same terms, and the functions for marks. */

#include <linux/export.h>
#include <linux/maple_tree.h>

#include "../../include/maple_marks.h"

EXPORT_SYMBOL(__mt_dup);
EXPORT_SYMBOL(mas_alloc_cyclic);
EXPORT_SYMBOL(mt_find);
EXPORT_SYMBOL(mt_find_after);
EXPORT_SYMBOL(mtree_alloc_cyclic);
EXPORT_SYMBOL(mtree_alloc_range);
EXPORT_SYMBOL(mtree_alloc_rrange);
EXPORT_SYMBOL(mtree_destroy);
EXPORT_SYMBOL(mtree_dup);
EXPORT_SYMBOL(mtree_erase);
EXPORT_SYMBOL(mtree_insert);
EXPORT_SYMBOL(mtree_insert_range);
EXPORT_SYMBOL(mtree_load);
EXPORT_SYMBOL(mtree_store);
EXPORT_SYMBOL(mtree_store_range);

EXPORT_SYMBOL_GPL(__mt_destroy);
EXPORT_SYMBOL_GPL(mas_destroy);
EXPORT_SYMBOL_GPL(mas_empty_area);
EXPORT_SYMBOL_GPL(mas_empty_area_rev);
EXPORT_SYMBOL_GPL(mas_erase);
EXPORT_SYMBOL_GPL(mas_find);
EXPORT_SYMBOL_GPL(mas_find_range);
EXPORT_SYMBOL_GPL(mas_find_range_rev);
EXPORT_SYMBOL_GPL(mas_find_rev);
EXPORT_SYMBOL_GPL(mas_next);
EXPORT_SYMBOL_GPL(mas_next_range);
EXPORT_SYMBOL_GPL(mas_pause);
EXPORT_SYMBOL_GPL(mas_preallocate);
EXPORT_SYMBOL_GPL(mas_prev);
EXPORT_SYMBOL_GPL(mas_prev_range);
EXPORT_SYMBOL_GPL(mas_store);
EXPORT_SYMBOL_GPL(mas_store_gfp);
EXPORT_SYMBOL_GPL(mas_store_prealloc);
EXPORT_SYMBOL_GPL(mas_walk);
EXPORT_SYMBOL_GPL(mt_next);
EXPORT_SYMBOL_GPL(mt_prev);

EXPORT_SYMBOL_GPL(mas_clear_mark);
EXPORT_SYMBOL_GPL(mas_copy_marks);
EXPORT_SYMBOL_GPL(mas_find_marked);
EXPORT_SYMBOL_GPL(mas_find_marked_rev);
EXPORT_SYMBOL_GPL(mas_set_mark);
EXPORT_SYMBOL_GPL(mtree_clear_mark);
EXPORT_SYMBOL_GPL(mtree_get_mark);
EXPORT_SYMBOL_GPL(mtree_marked);
EXPORT_SYMBOL_GPL(mtree_set_mark);

#ifdef CONFIG_DEBUG_MAPLE_TREE
atomic_t maple_tree_tests_run, maple_tree_tests_passed;

EXPORT_SYMBOL_GPL(maple_tree_tests_passed);
EXPORT_SYMBOL_GPL(maple_tree_tests_run);
EXPORT_SYMBOL_GPL(mas_dump);
EXPORT_SYMBOL_GPL(mas_wr_dump);
EXPORT_SYMBOL_GPL(mt_cache_shrink);
EXPORT_SYMBOL_GPL(mt_dump);
EXPORT_SYMBOL_GPL(mt_validate);
#endif
