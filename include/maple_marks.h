/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Search marks, which the kernel's own maple tree lacks. Include this in a
 * module that is built with maple_rs.h, or in one for the drop-in kernel.
 *
 * Each entry has three marks. Setting or clearing one needs no memory. A new
 * entry has none, unless it takes the place of one of exactly its range; what
 * is left of a trimmed entry keeps them, and so does a copy of the tree.
 */
#ifndef MAPLE_MARKS_H
#define MAPLE_MARKS_H

#include <linux/maple_tree.h>

#if !defined(MAPLE_RS_H) && !defined(CONFIG_MAPLE_TREE_RS)
#error "marks need maple_rs.h, passed with -include, or a kernel with CONFIG_MAPLE_TREE_RS"
#endif

/* No entry has or gets a mark with another number. */
#define MT_MARK_0	0U
#define MT_MARK_1	1U
#define MT_MARK_2	2U

/* These take the tree's own lock, and return whether there is an entry at @index. */
bool mtree_set_mark(struct maple_tree *mt, unsigned long index, unsigned int mark);
bool mtree_clear_mark(struct maple_tree *mt, unsigned long index, unsigned int mark);

/* Whether the entry at @index has the mark, and whether any has. They take the RCU read lock. */
bool mtree_get_mark(struct maple_tree *mt, unsigned long index, unsigned int mark);
bool mtree_marked(struct maple_tree *mt, unsigned int mark);

/* The same for the entry at @mas->index, with the lock held. The state stays where it is. */
bool mas_set_mark(struct ma_state *mas, unsigned int mark);
bool mas_clear_mark(struct ma_state *mas, unsigned int mark);

/* Sets @to on each entry from @mas->index to @max that has @from, with the lock held. */
void mas_copy_marks(struct ma_state *mas, unsigned long max, unsigned int from, unsigned int to);

/*
 * As mas_find() and mas_find_rev(), for the entries with a mark, under the lock
 * or rcu_read_lock(). A call that finds none leaves the state where it was.
 */
void *mas_find_marked(struct ma_state *mas, unsigned long max, unsigned int mark);
void *mas_find_marked_rev(struct ma_state *mas, unsigned long min, unsigned int mark);

#define mas_for_each_marked(mas, entry, max, mark) \
	while (((entry) = mas_find_marked(mas, max, mark)) != NULL)

#define mas_for_each_marked_rev(mas, entry, min, mark) \
	while (((entry) = mas_find_marked_rev(mas, min, mark)) != NULL)

#endif /* MAPLE_MARKS_H */
