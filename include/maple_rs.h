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
#define mas_empty_area		maple_rs_mas_empty_area
#define mas_empty_area_rev	maple_rs_mas_empty_area_rev

#define mas_preallocate		maple_rs_mas_preallocate
#define mas_store_prealloc	maple_rs_mas_store_prealloc
#define mas_erase		maple_rs_mas_erase
#define mas_alloc_cyclic	maple_rs_mas_alloc_cyclic
#define mas_nomem		maple_rs_mas_nomem
#define mas_nomem_nofail	maple_rs_mas_nomem_nofail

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
 * vma_lookup(), vma_find() and their kin in <linux/mm.h> are inline, and work on
 * a process's mappings, which are the kernel's own tree. So in that file the
 * names that they use stand for the kernel's functions.
 */
#define mtree_load		MAPLE_RS_SHARED(mtree_load)
#define mas_find		MAPLE_RS_SHARED(mas_find)
#define mas_next_range		MAPLE_RS_SHARED(mas_next_range)
#define mas_prev		MAPLE_RS_SHARED(mas_prev)
#define mas_pause		MAPLE_RS_SHARED(mas_pause)
#define mas_store		MAPLE_RS_SHARED(mas_store)
#define mas_store_gfp		MAPLE_RS_SHARED(mas_store_gfp)
#define mas_destroy		MAPLE_RS_SHARED(mas_destroy)

struct maple_tree;
struct ma_state;

void *kernel_mtree_load(struct maple_tree *mt, unsigned long index) __asm__("mtree_load");
void *kernel_mas_find(struct ma_state *mas, unsigned long max) __asm__("mas_find");
void *kernel_mas_next_range(struct ma_state *mas, unsigned long max) __asm__("mas_next_range");
void *kernel_mas_prev(struct ma_state *mas, unsigned long min) __asm__("mas_prev");
void kernel_mas_pause(struct ma_state *mas) __asm__("mas_pause");
void *kernel_mas_store(struct ma_state *mas, void *entry) __asm__("mas_store");
int kernel_mas_store_gfp(struct ma_state *mas, void *entry, unsigned int gfp)
	__asm__("mas_store_gfp");
void kernel_mas_destroy(struct ma_state *mas) __asm__("mas_destroy");

/*
 * The preprocessor is at those functions once <linux/mm.h> has begun and
 * <linux/maple_tree.h> has defined its last macro, until mm.h defines one that
 * follows them all.
 */
#define MAPLE_RS_SHARED(name)						\
	MAPLE_RS_UNTIL(_LINUX_MM_H, maple_rs_##name,			\
	MAPLE_RS_UNTIL(mt_for_each(0, 0, 0, 0), maple_rs_##name,	\
	MAPLE_RS_UNTIL(VMEMMAP_RESERVE_NR, kernel_##name, maple_rs_##name)))

/* Expands to @before until @macro is defined, in the way of IS_ENABLED(). */
#define MAPLE_RS_UNTIL(macro, before, after) \
	MAPLE_RS_SECOND(__PASTE(MAPLE_RS_NO_, macro) before, after)
#define MAPLE_RS_SECOND(...)		__take_second_arg(__VA_ARGS__)
#define MAPLE_RS_NO__LINUX_MM_H		0,
#define MAPLE_RS_NO_mt_for_each(...)	0,
#define MAPLE_RS_NO_VMEMMAP_RESERVE_NR	0,

#endif /* MAPLE_RS_H */
