/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a C peer offers to the benchmark. Each function is a whole loop, so that C is called from
 * C. map.rs says what each must do, and peer.rs mirrors these layouts.
 */
#ifndef BENCH_PEER_H
#define BENCH_PEER_H

#include <linux/types.h>

struct extent {
	unsigned long first, last;
	void *value;
};

struct search {
	unsigned long min, max, size;
	bool from_top;
};

struct move {
	unsigned long size;
	size_t victim;
};

/* A loop that can fail returns an error number, and adds its answers to *sum. Any may be missing. */
struct peer {
	void *(*create)(size_t capacity, bool readers, bool gaps);
	void (*destroy)(void *map);
	u64 (*load)(void *map, const unsigned long *indices, size_t n);
	u64 (*iterate)(void *map, size_t passes);
	u64 (*iterate_back)(void *map, size_t passes);
	int (*store)(void *map, const struct extent *ranges, size_t n);
	int (*store_run)(void *map, const struct extent *ranges, size_t n);
	int (*insert)(void *map, const struct extent *ranges, size_t n);
	u64 (*erase)(void *map, const unsigned long *indices, size_t n);
	int (*search)(void *map, const struct search *searches, size_t n, u64 *sum);
	int (*churn)(void *map, const struct move *moves, size_t n, struct extent *live,
		     size_t entries, unsigned long top, u64 *sum);
	int (*append)(void *map, const struct extent *ranges, size_t n);
	int (*dup)(void *map, size_t times, unsigned long probe, u64 *sum);
	size_t (*bytes)(void *map);
	u64 (*chase)(void *map, const unsigned long *indices, size_t n, u64 zero);
	int (*aligned)(void *map, const struct search *searches, size_t n, unsigned long align,
		       unsigned long page, u64 *sum);
	int (*recycle)(void *map, const size_t *victims, size_t n, unsigned long *live,
		       size_t entries, unsigned long *next, void *value, u64 *sum);
	void (*mark)(void *map, const unsigned long *indices, size_t n);
	u64 (*iterate_marked)(void *map, size_t passes);
};

extern const struct peer maple_peer, capi_peer, rbtree_peer, xarray_peer, xarray_index_peer;

static inline u64 entry_sum(unsigned long first, unsigned long last, void *value)
{
	return first + last + (unsigned long)value;
}

#endif
