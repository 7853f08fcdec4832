// SPDX-License-Identifier: GPL-2.0
/* The maple tree through its C interface. */

#include <linux/maple_tree.h>
#include <linux/slab.h>

#include "peer.h"

static void *create(size_t capacity, bool readers, bool gaps)
{
	struct maple_tree *mt = kmalloc(sizeof(*mt), GFP_KERNEL);

	if (mt)
		mt_init_flags(mt, (gaps ? MT_FLAGS_ALLOC_RANGE : 0) |
				  (readers ? MT_FLAGS_USE_RCU : 0));
	return mt;
}

/* With no reader left, nodes need not wait for a grace period. */
static void empty(struct maple_tree *mt)
{
	mt_clear_in_rcu(mt);
	mtree_destroy(mt);
}

static void destroy(void *mt)
{
	empty(mt);
	kfree(mt);
}

static u64 load(void *mt, const unsigned long *indices, size_t n)
{
	u64 sum = 0;

	while (n--)
		sum += (unsigned long)mtree_load(mt, *indices++);
	return sum;
}

static u64 chase(void *mt, const unsigned long *indices, size_t n, u64 zero)
{
	u64 sum = 0;

	while (n--)
		sum += (unsigned long)mtree_load(mt, *indices++ | (sum & zero));
	return sum;
}

static u64 iterate(void *mt, size_t passes)
{
	u64 sum = 0;
	void *value;

	while (passes--) {
		MA_STATE(mas, mt, 0, 0);

		rcu_read_lock();
		mas_for_each(&mas, value, ULONG_MAX)
			sum += entry_sum(mas.index, mas.last, value);
		rcu_read_unlock();
	}
	return sum;
}

static u64 iterate_back(void *mt, size_t passes)
{
	u64 sum = 0;
	void *value;

	while (passes--) {
		MA_STATE(mas, mt, ULONG_MAX, ULONG_MAX);

		rcu_read_lock();
		mas_for_each_rev(&mas, value, 0)
			sum += entry_sum(mas.index, mas.last, value);
		rcu_read_unlock();
	}
	return sum;
}

static int store(void *mt, const struct extent *range, size_t n)
{
	int err = 0;

	for (; n && !err; n--, range++)
		err = mtree_store_range(mt, range->first, range->last, range->value, GFP_KERNEL);
	return err;
}

/*
 * One state serves the whole run. The ranges ascend, so it is reset only when one leaves its leaf,
 * and the store does that by itself.
 */
static int store_run(void *mt, const struct extent *range, size_t n)
{
	MA_STATE(mas, mt, 0, 0);
	int err = 0;

	mas_lock(&mas);
	for (; n && !err; n--, range++) {
		mas.index = range->first;
		mas.last = range->last;
		err = mas_store_gfp(&mas, range->value, GFP_KERNEL);
	}
	mas_unlock(&mas);
	return err;
}

static int insert(void *mt, const struct extent *range, size_t n)
{
	int err = 0;

	for (; n && !err; n--, range++)
		err = mtree_insert_range(mt, range->first, range->last, range->value, GFP_KERNEL);
	return err;
}

static u64 erase(void *mt, const unsigned long *indices, size_t n)
{
	u64 sum = 0;

	while (n--)
		sum += (unsigned long)mtree_erase(mt, *indices++);
	return sum;
}

static int search(void *mt, const struct search *s, size_t n, u64 *total)
{
	u64 sum = 0;
	int err = 0;

	for (; n && !err; n--, s++) {
		MA_STATE(mas, mt, 0, 0);

		mas_lock(&mas);
		if (s->from_top)
			err = mas_empty_area_rev(&mas, s->min, s->max, s->size);
		else
			err = mas_empty_area(&mas, s->min, s->max, s->size);
		mas_unlock(&mas);
		sum += mas.index;
	}
	*total += sum;
	return err;
}

/* As unmapped_area() does, this asks for a range that has room however it is aligned. */
static int aligned(void *mt, const struct search *s, size_t n, unsigned long align,
		   unsigned long page, u64 *total)
{
	unsigned long slack = align - page;
	u64 sum = 0;
	int err = 0;

	for (; n && !err; n--, s++) {
		MA_STATE(mas, mt, 0, 0);

		mas_lock(&mas);
		if (s->from_top)
			err = mas_empty_area_rev(&mas, s->min, s->max, s->size + slack);
		else
			err = mas_empty_area(&mas, s->min, s->max, s->size + slack);
		mas_unlock(&mas);
		sum += (mas.index + slack) & -align;
	}
	*total += sum;
	return err;
}

static int churn(void *mt, const struct move *move, size_t n, struct extent *live, size_t entries,
		 unsigned long top, u64 *sum)
{
	for (; n && move->victim < entries; n--, move++) {
		struct extent *old = &live[move->victim];
		unsigned long first;
		int err;

		err = mtree_alloc_rrange(mt, &first, old->value, move->size, 0, top, GFP_KERNEL) ?:
		      mtree_store_range(mt, old->first, old->last, NULL, GFP_KERNEL);
		if (err)
			return err;
		old->first = first;
		old->last = first + move->size - 1;
		*sum += first;
	}
	return n ? -EINVAL : 0;
}

static int recycle(void *mt, const size_t *victim, size_t n, unsigned long *live, size_t entries,
		   unsigned long *next, void *value, u64 *sum)
{
	for (; n && *victim < entries; n--, victim++) {
		unsigned long id;
		int err = mtree_alloc_cyclic(mt, &id, value, 0, INT_MAX, next, GFP_KERNEL);

		if (err < 0)
			return err;
		*sum += id + (unsigned long)mtree_erase(mt, live[*victim]);
		live[*victim] = id;
	}
	return n ? -EINVAL : 0;
}

static int append(void *mt, const struct extent *ranges, size_t n)
{
	int err = store_run(mt, ranges, n);

	mt_set_in_rcu(mt);
	return err;
}

static int duplicate(void *map, size_t times, unsigned long probe, u64 *sum)
{
	struct maple_tree *mt = map, copy;

	while (times--) {
		int err;

		mt_init_flags(&copy, mt->ma_flags);
		err = mtree_dup(mt, &copy, GFP_NOWAIT);
		if (err)
			return err;
		if (!times)
			*sum += (unsigned long)mtree_load(&copy, probe);
		empty(&copy);
	}
	return 0;
}

#ifdef PEER
/* The nodes behind the C interface are those that the Rust side counts. */
#define bytes NULL

static void mark(void *mt, const unsigned long *indices, size_t n)
{
	while (n--)
		mtree_set_mark(mt, *indices++, MT_MARK_0);
}

static u64 iterate_marked(void *mt, size_t passes)
{
	u64 sum = 0;
	void *value;

	while (passes--) {
		MA_STATE(mas, mt, 0, 0);

		rcu_read_lock();
		mas_for_each_marked(&mas, value, ULONG_MAX, MT_MARK_0)
			sum += entry_sum(mas.index, mas.last, value);
		rcu_read_unlock();
	}
	return sum;
}
#else
#define PEER maple_peer
/* The C tree has no marks. */
#define mark NULL
#define iterate_marked NULL

/* Visits every slot, and counts a node whenever the path up to the root passes a new one. */
static size_t bytes(void *mt)
{
	unsigned long path[MAPLE_HEIGHT_MAX] = {};
	MA_STATE(mas, mt, 0, 0);
	size_t nodes = 0;

	mas_lock(&mas);
	for (mas_walk(&mas); mas_is_active(&mas); mas_next_range(&mas, ULONG_MAX)) {
		unsigned long link = (unsigned long)mas.node;

		for (int level = 0; path[level] != (link & ~MAPLE_NODE_MASK); level++) {
			path[level] = link & ~MAPLE_NODE_MASK;
			nodes++;
			link = (unsigned long)((struct maple_node *)path[level])->parent;
			/* The root's parent is the tree, marked by its lowest bit. */
			if (link & 1)
				break;
		}
	}
	mas_unlock(&mas);
	return nodes * sizeof(struct maple_node);
}
#endif

const struct peer PEER = {
	create, destroy, load, iterate, iterate_back, store, store_run,
	insert, erase, search, churn, append, duplicate, bytes, chase, aligned,
	recycle, mark, iterate_marked,
};
