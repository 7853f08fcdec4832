// SPDX-License-Identifier: GPL-2.0
/*
 * Fails each allocation of each C call in turn: the call returns ENOMEM, and the
 * tree is as it was. maple_rs.ko reports any node that leaked when it is unloaded.
 * Built with maple_rs.h.
 */

#include <linux/sched.h>

#include "fixture.h"

#define ENTRIES 450

typedef int call_t(struct maple_tree *mt, unsigned long at);

/*
 * Returns zero if the last allocation that was to fail was reached. The suite's
 * script sees to it that only nodes count, and not kmemleak's records of them.
 */
static unsigned int fail_allocation(unsigned int nth)
{
#ifdef CONFIG_FAILSLAB
	unsigned int left = current->fail_nth;

	WRITE_ONCE(current->fail_nth, nth);
	return left;
#else
	return 1;
#endif
}

static unsigned long digest(struct maple_tree *mt)
{
	MA_STATE(mas, mt, 0, 0);
	unsigned long hash = 0;
	void *entry;

	guard(rcu)();
	mas_for_each(&mas, entry, ULONG_MAX)
		hash = ((hash * 31 + mas.index) * 31 + mas.last) * 31 + (unsigned long)entry;
	return hash;
}

static int store_range(struct maple_tree *mt, unsigned long at)
{
	return mtree_store_range(mt, at + 2, at + 2, VALUE(1), GFP_NOWAIT);
}

static int clear_range(struct maple_tree *mt, unsigned long at)
{
	return mtree_store_range(mt, at + 2, at + 302, NULL, GFP_NOWAIT);
}

static int insert_range(struct maple_tree *mt, unsigned long at)
{
	return mtree_insert_range(mt, at + 6, at + 7, VALUE(1), GFP_NOWAIT);
}

static int alloc_range(struct maple_tree *mt, unsigned long at)
{
	return mtree_alloc_range(mt, &at, VALUE(1), 2, at, ULONG_MAX, GFP_NOWAIT);
}

static int alloc_rrange(struct maple_tree *mt, unsigned long at)
{
	return mtree_alloc_rrange(mt, &at, VALUE(1), 2, 0, at + 9, GFP_NOWAIT);
}

static int alloc_cyclic(struct maple_tree *mt, unsigned long at)
{
	unsigned long next = at, index;
	int ret = mtree_alloc_cyclic(mt, &index, VALUE(1), 0, ULONG_MAX, &next, GFP_NOWAIT);

	return ret && next != at ? -EFAULT : ret;
}

static int store(struct maple_tree *mt, unsigned long at)
{
	MA_STATE(mas, mt, at + 2, at + 2);

	guard(spinlock)(&mt->ma_lock);
	mas_store(&mas, VALUE(1));
	/* As in C, a failure leaves nothing for mas_destroy(). */
	return mas_is_err(&mas) ? xa_err(mas.node) : 0;
}

static int nomem(struct maple_tree *mt, unsigned long at)
{
	MA_STATE(mas, mt, at + 2, at + 2);
	unsigned int nth = fail_allocation(1);

	guard(spinlock)(&mt->ma_lock);
	mas_store(&mas, VALUE(1));
	fail_allocation(nth);
	if (mas_nomem(&mas, GFP_NOWAIT))
		mas_store(&mas, VALUE(1));
	return mas_is_err(&mas) ? xa_err(mas.node) : 0;
}

static int preallocate(struct maple_tree *mt, unsigned long at)
{
	MA_STATE(mas, mt, at + 2, at + 2);
	int err;

	guard(spinlock)(&mt->ma_lock);
	err = mas_preallocate(&mas, VALUE(1), GFP_NOWAIT);
	if (!err)
		mas_store_prealloc(&mas, VALUE(1));
	return err;
}

static int duplicate(struct maple_tree *mt, unsigned long at)
{
	struct maple_tree copy;
	int err;

	mt_init_flags(&copy, MT_FLAGS_ALLOC_RANGE);
	err = mtree_dup(mt, &copy, GFP_NOWAIT);
	if (err ? !mtree_empty(&copy) : digest(&copy) != digest(mt))
		err = -EFAULT;
	mtree_destroy(&copy);
	return err;
}

static struct maple_tree *full_tree(struct kunit *test)
{
	struct maple_tree *mt = test->priv;

	if (!IS_ENABLED(CONFIG_FAILSLAB))
		kunit_skip(test, "needs CONFIG_FAILSLAB");
	fill(test, mt, ENTRIES);
	/* From here on it has its own lock, until done() hands it back to the fixture. */
	mt->ma_flags = MT_FLAGS_ALLOC_RANGE;
	spin_lock_init(&mt->ma_lock);
	return mt;
}

static void done(struct maple_tree *mt)
{
	mtree_destroy(mt);
	mt_init_flags(mt, TREE_FLAGS);
	mt_on_stack(*mt);
}

static const struct call {
	const char *name;
	call_t *call;
	unsigned long stride;
} calls[] = {
	{ "mtree_store_range", store_range, 30 },
	{ "mtree_store_range of null", clear_range, 450 },
	{ "mtree_insert_range", insert_range, 30 },
	{ "mtree_alloc_range", alloc_range, 30 },
	{ "mtree_alloc_rrange", alloc_rrange, 30 },
	{ "mtree_alloc_cyclic", alloc_cyclic, 30 },
	{ "mas_store", store, 30 },
	{ "mas_nomem", nomem, 30 },
	{ "mas_preallocate", preallocate, 30 },
	{ "mtree_dup", duplicate, 10 * ENTRIES },
};
KUNIT_ARRAY_PARAM_DESC(calls, calls, name);

static void a_failed_allocation_changes_nothing(struct kunit *test)
{
	const struct call *call = test->param_value;
	struct maple_tree *mt = full_tree(test);
	unsigned int later_failures = 0;

	for (unsigned long at = 0; at < 10 * ENTRIES; at += call->stride) {
		unsigned long before = digest(mt);
		int err = -ENOMEM;

		for (unsigned int nth = 1; err == -ENOMEM; nth++) {
			KUNIT_ASSERT_EQ(test, digest(mt), before);
			fail_allocation(nth);
			err = call->call(mt, at);
			if (fail_allocation(0))
				break;
			later_failures += err == -ENOMEM && nth > 1;
		}
		KUNIT_EXPECT_EQ(test, err, 0);
#ifdef CONFIG_DEBUG_MAPLE_TREE
		mt_validate(mt);
#endif
	}
	KUNIT_EXPECT_GT(test, later_failures, 0);
	done(mt);
}

static void a_store_that_may_sleep_tries_again(struct kunit *test)
{
	struct maple_tree *mt = full_tree(test);
	unsigned int retries = 0;

	for (unsigned long at = 2; at < 10 * ENTRIES; at += 10) {
		MA_STATE(mas, mt, at + 1, at + 1);

		fail_allocation(1);
		KUNIT_EXPECT_EQ(test, mtree_store(mt, at, VALUE(1), GFP_KERNEL), 0);
		retries += !fail_allocation(1);
		mas_lock(&mas);
		do
			mas_store(&mas, VALUE(2));
		while (mas_nomem(&mas, GFP_KERNEL));
		mas_unlock(&mas);
		retries += !fail_allocation(0);
		KUNIT_EXPECT_PTR_EQ(test, mtree_load(mt, at), VALUE(1));
		KUNIT_EXPECT_PTR_EQ(test, mtree_load(mt, at + 1), VALUE(2));
	}
	KUNIT_EXPECT_GT(test, retries, 0);
	done(mt);
}

static void erasing_needs_no_memory(struct kunit *test)
{
	struct maple_tree *mt = full_tree(test);

	for (unsigned long i = 0; i < ENTRIES; i++) {
		void *entry;

		fail_allocation(1);
		entry = mtree_erase(mt, 10 * i);
		fail_allocation(0);
		KUNIT_EXPECT_PTR_EQ(test, entry, VALUE(i));
		KUNIT_EXPECT_NULL(test, mtree_load(mt, 10 * i));
	}
	KUNIT_EXPECT_TRUE(test, mtree_empty(mt));
	done(mt);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(a_failed_allocation_changes_nothing, calls_gen_params),
	KUNIT_CASE(a_store_that_may_sleep_tries_again),
	KUNIT_CASE(erasing_needs_no_memory),
	{}
};

static struct kunit_suite suite = {
	.name = "maple_rs_capi_no_memory",
	.init = tree_init,
	.test_cases = cases,
};
kunit_test_suite(suite);
