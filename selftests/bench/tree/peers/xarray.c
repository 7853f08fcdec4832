// SPDX-License-Identifier: GPL-2.0
/* An XArray with a slot for each page of a range, which is how the page cache would hold it. */

#include <linux/slab.h>
#include <linux/xarray.h>

#include "peer.h"

/* The benchmark's pages have this size on every architecture. */
#define SHIFT 12

static void *create(size_t capacity, bool readers)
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
