/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Switches a C module from the kernel's maple tree to maple_rs.ko:
 *
 *	ccflags-y += -include path/to/include/maple_rs.h
 *
 * It renames the functions before <linux/maple_tree.h> declares them. It
 * includes nothing, so that pr_fmt() and the like still come first.
 */
#ifndef MAPLE_RS_H
#define MAPLE_RS_H

#ifdef _LINUX_MAPLE_TREE_H
#error "maple_rs.h must come before the kernel's headers: pass it with -include"
#endif

#define mtree_insert		maple_rs_mtree_insert
#define mtree_insert_range	maple_rs_mtree_insert_range
#define mtree_alloc_range	maple_rs_mtree_alloc_range
#define mtree_alloc_rrange	maple_rs_mtree_alloc_rrange
#define mtree_alloc_cyclic	maple_rs_mtree_alloc_cyclic
#define mtree_store		maple_rs_mtree_store
#define mtree_store_range	maple_rs_mtree_store_range
#define mtree_erase		maple_rs_mtree_erase
#define mtree_dup		maple_rs_mtree_dup
#define __mt_dup		maple_rs___mt_dup
#define mtree_destroy		maple_rs_mtree_destroy
#define __mt_destroy		maple_rs___mt_destroy

#define mt_find			maple_rs_mt_find
#define mt_find_after		maple_rs_mt_find_after
#define mt_next			maple_rs_mt_next
#define mt_prev			maple_rs_mt_prev

#define mas_walk		maple_rs_mas_walk
#define mas_find_range		maple_rs_mas_find_range
#define mas_find_rev		maple_rs_mas_find_rev
#define mas_find_range_rev	maple_rs_mas_find_range_rev
#define mas_next		maple_rs_mas_next
#define mas_prev_range		maple_rs_mas_prev_range
#define mas_pause		maple_rs_mas_pause
#define mas_empty_area		maple_rs_mas_empty_area
#define mas_empty_area_rev	maple_rs_mas_empty_area_rev

#define mas_store		maple_rs_mas_store
#define mas_store_gfp		maple_rs_mas_store_gfp
#define mas_preallocate		maple_rs_mas_preallocate
#define mas_store_prealloc	maple_rs_mas_store_prealloc
#define mas_erase		maple_rs_mas_erase
#define mas_alloc_cyclic	maple_rs_mas_alloc_cyclic
#define mas_nomem		maple_rs_mas_nomem
#define mas_nomem_nofail	maple_rs_mas_nomem_nofail
#define mas_destroy		maple_rs_mas_destroy

/* Those of maple_marks.h. */
#define mtree_set_mark		maple_rs_mtree_set_mark
#define mtree_clear_mark	maple_rs_mtree_clear_mark
#define mtree_get_mark		maple_rs_mtree_get_mark
#define mtree_marked		maple_rs_mtree_marked
#define mas_set_mark		maple_rs_mas_set_mark
#define mas_clear_mark		maple_rs_mas_clear_mark
#define mas_copy_marks		maple_rs_mas_copy_marks
#define mas_find_marked		maple_rs_mas_find_marked
#define mas_find_marked_rev	maple_rs_mas_find_marked_rev

#ifdef CONFIG_DEBUG_MAPLE_TREE
#define mt_dump			maple_rs_mt_dump
#define mt_validate		maple_rs_mt_validate
#define mt_cache_shrink		maple_rs_mt_cache_shrink
#define mas_dump		maple_rs_mas_dump
#define mas_wr_dump		maple_rs_mas_wr_dump
#endif

/*
 * vma_lookup(), vma_find() and their kin in <linux/mm.h> are inline, and search
 * a process's mappings, which are the kernel's own tree. So a call to one of the
 * four functions that they use goes to the kernel if it is written in that file.
 */
#define mtree_load(...)		MAPLE_RS_SHARED(mtree_load)(__VA_ARGS__)
#define mas_find(...)		MAPLE_RS_SHARED(mas_find)(__VA_ARGS__)
#define mas_next_range(...)	MAPLE_RS_SHARED(mas_next_range)(__VA_ARGS__)
#define mas_prev(...)		MAPLE_RS_SHARED(mas_prev)(__VA_ARGS__)

struct maple_tree;
struct ma_state;

void *kernel_mtree_load(struct maple_tree *mt, unsigned long index) __asm__("mtree_load");
void *kernel_mas_find(struct ma_state *mas, unsigned long max) __asm__("mas_find");
void *kernel_mas_next_range(struct ma_state *mas, unsigned long max) __asm__("mas_next_range");
void *kernel_mas_prev(struct ma_state *mas, unsigned long min) __asm__("mas_prev");

/*
 * <linux/maple_tree.h> ends by defining mt_for_each() as a "for". Until then
 * the name is being declared, and from then on it is being called.
 */
#define MAPLE_RS_SHARED(name) \
	__PASTE(MAPLE_RS_AT_, mt_for_each(0, 0, 0, 0))(kernel_##name, maple_rs_##name)
#define MAPLE_RS_AT_mt_for_each(...)	MAPLE_RS_DECLARE
#define MAPLE_RS_AT_for(...)		MAPLE_RS_CALL
#define MAPLE_RS_DECLARE(theirs, ours)	ours
#define MAPLE_RS_CALL(theirs, ours)	(__builtin_strcmp(MAPLE_RS_FILE, "linux/mm.h") ? ours : theirs)

/* The last ten characters of the file's name. */
#define MAPLE_RS_FILE			(&("0123456789" __FILE__)[sizeof(__FILE__) - 1])

#endif /* MAPLE_RS_H */
