// SPDX-License-Identifier: GPL-2.0
/*
 * The XArray, as two peers. One has a slot for each page of a range, which is how the page cache
 * would hold it. The other has a slot for each index.
 */

#include <linux/slab.h>
#include <linux/xarray.h>

#include "peer.h"

/* The benchmark's pages have this size on every architecture. */
#define SHIFT 12

static void *create(size_t capacity, bool readers, bool gaps)
{
	struct xarray *xa = kmalloc(sizeof(*xa), GFP_KERNEL);

	if (xa)
		xa_init(xa);
	return xa;
}

static void destroy(void *xa)
{
	xa_destroy(xa);
	kfree(xa);
}

static u64 load(void *xa, const unsigned long *indices, size_t n)
{
	u64 sum = 0;

	while (n--)
		sum += (unsigned long)xa_load(xa, *indices++ >> SHIFT);
	return sum;
}

static int store_pages(struct xarray *xa, unsigned long first, unsigned long last, void *value)
{
	XA_STATE(xas, xa, first);

	do {
		xas_lock(&xas);
		for (;;) {
			xas_store(&xas, value);
			if (xas_error(&xas) || xas.xa_index == last)
				break;
			xas_next(&xas);
		}
		xas_unlock(&xas);
	} while (xas_nomem(&xas, GFP_KERNEL));
	return xas_error(&xas);
}

static int store(void *xa, const struct extent *range, size_t n)
{
	int err = 0;

	for (; n && !err; n--, range++)
		err = store_pages(xa, range->first >> SHIFT, range->last >> SHIFT, range->value);
	return err;
}

const struct peer xarray_peer = {
	.create = create,
	.destroy = destroy,
	.load = load,
	.store = store,
};

static void *create_indexed(size_t capacity, bool readers, bool gaps)
{
	struct xarray *xa = kmalloc(sizeof(*xa), GFP_KERNEL);

	if (xa)
		xa_init_flags(xa, gaps ? XA_FLAGS_ALLOC : 0);
	return xa;
}

static u64 load_indices(void *xa, const unsigned long *indices, size_t n)
{
	u64 sum = 0;

	while (n--)
		sum += (unsigned long)xa_load(xa, *indices++);
	return sum;
}

static int store_indices(void *xa, const struct extent *range, size_t n)
{
	int err = 0;

	for (; n && !err; n--, range++) {
		if (range->first != range->last)
			return -EINVAL;
		err = xa_err(xa_store(xa, range->first, range->value, GFP_KERNEL));
	}
	return err;
}

static int recycle(void *xa, const size_t *victim, size_t n, unsigned long *live, size_t entries,
		   unsigned long *after, void *value, u64 *sum)
{
	u32 id, next = *after;

	for (; n && *victim < entries; n--, victim++) {
		int err = xa_alloc_cyclic(xa, &id, value, xa_limit_31b, &next, GFP_KERNEL);

		if (err < 0)
			return err;
		*sum += id + (unsigned long)xa_erase(xa, live[*victim]);
		live[*victim] = id;
	}
	*after = next;
	return n ? -EINVAL : 0;
}

static void mark(void *xa, const unsigned long *indices, size_t n)
{
	while (n--)
		xa_set_mark(xa, *indices++, XA_MARK_1);
}

static u64 iterate_marked(void *xa, size_t passes)
{
	u64 sum = 0;
	void *value;

	while (passes--) {
		XA_STATE(xas, xa, 0);

		rcu_read_lock();
		xas_for_each_marked(&xas, value, ULONG_MAX, XA_MARK_1) {
			if (xas_retry(&xas, value))
				continue;
			sum += entry_sum(xas.xa_index, xas.xa_index, value);
		}
		rcu_read_unlock();
	}
	return sum;
}

static size_t nodes_under(void *entry)
{
	size_t nodes = 1;

	if (!xa_is_node(entry))
		return 0;
	for (int i = 0; i < XA_CHUNK_SIZE; i++)
		nodes += nodes_under(rcu_dereference_raw(xa_to_node(entry)->slots[i]));
	return nodes;
}

static size_t bytes(void *map)
{
	struct xarray *xa = map;
	size_t nodes;

	xa_lock(xa);
	nodes = nodes_under(xa_head_locked(xa));
	xa_unlock(xa);
	/* The nodes leave a remainder in their slab, which is counted as it is for rust.rs. */
	return nodes * 8192 / (8192 / sizeof(struct xa_node));
}

const struct peer xarray_index_peer = {
	.create = create_indexed,
	.destroy = destroy,
	.load = load_indices,
	.store = store_indices,
	.bytes = bytes,
	.recycle = recycle,
	.mark = mark,
	.iterate_marked = iterate_marked,
};
