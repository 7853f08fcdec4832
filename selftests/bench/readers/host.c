// SPDX-License-Identifier: GPL-2.0
/* The kernel's maple tree on liburcu, and the way in to the peers for src/peers.rs. */

#include "maple_tree.c"

#include "../tree/peers/peer.h"

void kmem_cache_set_non_kernel(struct kmem_cache *cache, unsigned int allocations);

void free_maple_node(struct rcu_head *head)
{
	kmem_cache_free(maple_node_cache, container_of(head, struct maple_node, rcu));
}

static void __attribute__((constructor)) start(void)
{
	maple_tree_init();
	/* This allocator is made for tests, and fails what may not sleep unless it is told not to. */
	kmem_cache_set_non_kernel(maple_node_cache, UINT_MAX);
}

void enter_thread(void)
{
	rcu_register_thread();
}

void leave_thread(void)
{
	rcu_unregister_thread();
}

/* The next contender is not to share its CPUs with this one's callbacks. */
void settle(void)
{
	rcu_barrier();
}
