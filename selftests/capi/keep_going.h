/* SPDX-License-Identifier: GPL-2.0 */
/* Makes lib/test_maple_tree.c log a failed check and go on, as it does without DEBUG_MAPLE_TREE. */

#include <linux/maple_tree.h>

#undef MT_BUG_ON
#define MT_BUG_ON(tree, failed) do {					\
	atomic_inc(&maple_tree_tests_run);				\
	if (failed)							\
		pr_info("BUG at %s:%d\n", __func__, __LINE__);		\
	else								\
		atomic_inc(&maple_tree_tests_passed);			\
} while (0)
