// SPDX-License-Identifier: GPL-2.0
/* Calls the kernel's own benchmark loops, one at a time. */

#include <linux/maple_tree.h>
#include <linux/rwsem.h>
#include <linux/timekeeping.h>
#include <linux/xarray.h>

#ifndef NAMED
#define NAMED(name) maple_##name
#endif

int NAMED(loop)(size_t number, int times, u64 *sum);
unsigned long NAMED(regions)(unsigned long capacity, const u8 *sizes, unsigned long *starts);

/* What the loops expect of the files that they come from. */
static int passes;
static bool wrong;
static const u8 *reg_sz;
static unsigned long *reg_idx;

#undef MT_BUG_ON
#define MT_BUG_ON(tree, condition) do { if (condition) wrong = true; } while (0)
#undef mt_validate
#define mt_validate(tree) do {} while (0)
#undef pr_err
#define pr_err no_printk

#include "loops.h"

static void forking(struct maple_tree *unused)
{
	bench_forking();
}

/* In the order of LOOPS in main.rs. */
static void (*const loops[])(struct maple_tree *) = {
	bench_slot_store, bench_node_store, bench_awalk, bench_walk, bench_load,
	bench_mt_for_each, bench_mas_for_each, bench_mas_prev, forking,
};

/* Goes round a loop so many times, and adds the entries that it leaves to *sum. */
int NAMED(loop)(size_t number, int times, u64 *sum)
{
	struct maple_tree mt;
	MA_STATE(mas, &mt, 0, 0);
	void *entry;

	if (number >= ARRAY_SIZE(loops))
		return -EINVAL;
	passes = times;
	mt_init_flags(&mt, MT_FLAGS_ALLOC_RANGE);
	loops[number](&mt);

	rcu_read_lock();
	mas_for_each(&mas, entry, ULONG_MAX)
		*sum += mas.index + mas.last + xa_to_value(entry);
	rcu_read_unlock();
	mtree_destroy(&mt);
	return wrong ? -EINVAL : 0;
}

/* Allocates regions until none fits, frees them, and counts them. Both arrays exceed @capacity. */
unsigned long NAMED(regions)(unsigned long capacity, const u8 *sizes, unsigned long *starts)
{
	reg_sz = sizes;
	reg_idx = starts;
	return benchmark_maple_tree(capacity);
}
