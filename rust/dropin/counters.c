// SPDX-License-Identifier: GPL-2.0
/* Counts the kernel's nodes from the first one on, and shows the counts once there is a debugfs. */

#include <linux/init.h>

#include "../linux/nodes.c"

int maple_rs_show_counters(void);

static int __init maple_rs_counters_init(void)
{
	return maple_rs_show_counters();
}
fs_initcall(maple_rs_counters_init);
