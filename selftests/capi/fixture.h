/* SPDX-License-Identifier: GPL-2.0 */
/* A tree for each test case, in test->priv, that only the case's thread uses. */

#include <kunit/test.h>
#include <linux/maple_tree.h>
#include <linux/xarray.h>

#define VALUE(n)	xa_mk_value(n)
#define TREE_FLAGS	(MT_FLAGS_ALLOC_RANGE | MT_FLAGS_USE_RCU | MT_FLAGS_LOCK_EXTERN)

KUNIT_DEFINE_ACTION_WRAPPER(tree_exit, __mt_destroy, struct maple_tree *);

static int tree_init(struct kunit *test)
{
	test->priv = kunit_kzalloc(test, sizeof(struct maple_tree), GFP_KERNEL);
	if (!test->priv)
		return -ENOMEM;
	mt_init_flags(test->priv, TREE_FLAGS);
	return kunit_add_action_or_reset(test, tree_exit, test->priv);
}

/* Stores VALUE(i) at 10 * i to 10 * i + 4, for each i below @entries. */
static void fill(struct kunit *test, struct maple_tree *mt, unsigned long entries)
{
	for (unsigned long i = 0; i < entries; i++) {
		MA_STATE(mas, mt, 10 * i, 10 * i + 4);

		KUNIT_ASSERT_EQ(test, mas_store_gfp(&mas, VALUE(i), GFP_KERNEL), 0);
	}
}
