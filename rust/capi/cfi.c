// SPDX-License-Identifier: GPL-2.0
/*
 * With CONFIG_CFI, a call through a pointer checks the function's type, and no
 * Rust signature hashes as these prototypes do. So C defines each function, as
 * a jump to Rust's, whose symbol then ends in _untyped.
 */

#ifdef MODULE
#include "../../include/maple_rs.h"
#endif

#include <linux/maple_tree.h>

#include "../../include/maple_marks.h"

#define TYPED(type, name, parameters, arguments)			\
	extern typeof(name) __PASTE(name, _untyped);			\
	type name parameters						\
	{								\
		return __PASTE(name, _untyped) arguments;		\
	}

#define MAS	struct ma_state *mas
#define MT	struct maple_tree *mt

/* The signatures that several functions share. */
#define STATE(type, name)	TYPED(type, name, (MAS), (mas))
#define TREE(name)		TYPED(void, name, (MT), (mt))
#define STEP(name)		TYPED(void *, name, (MAS, ulong limit), (mas, limit))
#define AT(name)		TYPED(void *, name, (MT, ulong index), (mt, index))
#define STORE(type, name)	TYPED(type, name, (MAS, void *entry), (mas, entry))
#define STATE_MARK(name)	TYPED(bool, name, (MAS, uint mark), (mas, mark))
#define STORE_GFP(name) \
	TYPED(int, name, (MAS, void *entry, gfp_t gfp), (mas, entry, gfp))
#define AREA(name) \
	TYPED(int, name, (MAS, ulong min, ulong max, ulong size), (mas, min, max, size))
#define FIND(name) \
	TYPED(void *, name, (MT, ulong *index, ulong max), (mt, index, max))
#define BESIDE(name) \
	TYPED(void *, name, (MT, ulong index, ulong limit), (mt, index, limit))
#define PUT(name) \
	TYPED(int, name, (MT, ulong index, void *entry, gfp_t gfp), (mt, index, entry, gfp))
#define PUT_RANGE(name) \
	TYPED(int, name, (MT, ulong first, ulong last, void *entry, gfp_t gfp), \
	      (mt, first, last, entry, gfp))
#define ALLOC(name) \
	TYPED(int, name, \
	      (MT, ulong *start, void *entry, ulong size, ulong min, ulong max, gfp_t gfp), \
	      (mt, start, entry, size, min, max, gfp))
#define CYCLIC(name, owner) \
	TYPED(int, name, \
	      (owner *in, ulong *start, void *entry, ulong lo, ulong hi, ulong *next, gfp_t gfp), \
	      (in, start, entry, lo, hi, next, gfp))
#define DUP(name) \
	TYPED(int, name, (MT, struct maple_tree *new, gfp_t gfp), (mt, new, gfp))
#define TREE_MARK(name) \
	TYPED(bool, name, (MT, ulong index, uint mark), (mt, index, mark))
#define STEP_MARKED(name) \
	TYPED(void *, name, (MAS, ulong limit, uint mark), (mas, limit, mark))

AT(mtree_load)
AT(mtree_erase)
PUT(mtree_insert)
PUT(mtree_store)
PUT_RANGE(mtree_insert_range)
PUT_RANGE(mtree_store_range)
ALLOC(mtree_alloc_range)
ALLOC(mtree_alloc_rrange)
CYCLIC(mtree_alloc_cyclic, struct maple_tree)
DUP(mtree_dup)
DUP(__mt_dup)
TREE(mtree_destroy)
TREE(__mt_destroy)

FIND(mt_find)
FIND(mt_find_after)
BESIDE(mt_next)
BESIDE(mt_prev)

STATE(void *, mas_walk)
STATE(void, mas_pause)
STEP(mas_find)
STEP(mas_find_range)
STEP(mas_find_rev)
STEP(mas_find_range_rev)
STEP(mas_next)
STEP(mas_next_range)
STEP(mas_prev)
STEP(mas_prev_range)
AREA(mas_empty_area)
AREA(mas_empty_area_rev)

STORE(void *, mas_store)
STORE(void, mas_store_prealloc)
STORE_GFP(mas_store_gfp)
STORE_GFP(mas_preallocate)
STATE(void *, mas_erase)
STATE(void, mas_destroy)
CYCLIC(mas_alloc_cyclic, struct ma_state)
TYPED(bool, mas_nomem, (MAS, gfp_t gfp), (mas, gfp))
TYPED(bool, mas_nomem_nofail, (MAS, ulong index, ulong last), (mas, index, last))

TREE_MARK(mtree_set_mark)
TREE_MARK(mtree_clear_mark)
TREE_MARK(mtree_get_mark)
TYPED(bool, mtree_marked, (MT, uint mark), (mt, mark))
STATE_MARK(mas_set_mark)
STATE_MARK(mas_clear_mark)
TYPED(void, mas_copy_marks, (MAS, ulong max, uint from, uint to), (mas, max, from, to))
STEP_MARKED(mas_find_marked)
STEP_MARKED(mas_find_marked_rev)

#ifdef CONFIG_DEBUG_MAPLE_TREE
TREE(mt_validate)
TYPED(void, mt_dump, (const MT, enum mt_dump_format format), (mt, format))
TYPED(void, mt_cache_shrink, (void), ())
TYPED(void, mas_dump, (const MAS), (mas))
TYPED(void, mas_wr_dump, (const struct ma_wr_state *state), (state))
#endif
