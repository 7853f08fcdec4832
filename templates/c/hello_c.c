// SPDX-License-Identifier: GPL-2.0
/* A module to start from: it keeps ranges in a tree, and reads them without the lock. */

#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/maple_tree.h>
#include <linux/module.h>
#include <linux/xarray.h>

static struct maple_tree tree = MTREE_INIT(tree, MT_FLAGS_ALLOC_RANGE | MT_FLAGS_USE_RCU);

static int __init hello_init(void)
{
	MA_STATE(mas, &tree, 0, 0);
	unsigned long start;
	void *entry;
	int err;

	err = mtree_insert_range(&tree, 100, 199, xa_mk_value(1), GFP_KERNEL);
	if (!err)
		err = mtree_alloc_range(&tree, &start, xa_mk_value(2), 50, 100, ULONG_MAX,
					GFP_KERNEL);
	if (err) {
		mtree_destroy(&tree);
		return err;
	}

	rcu_read_lock();
	mas_for_each(&mas, entry, ULONG_MAX)
		pr_info("%lu-%lu holds %lu\n", mas.index, mas.last, xa_to_value(entry));
	rcu_read_unlock();
	return 0;
}

static void __exit hello_exit(void)
{
	mtree_destroy(&tree);
}

module_init(hello_init);
module_exit(hello_exit);
MODULE_DESCRIPTION("A first user of maple_rs");
MODULE_LICENSE("GPL");
