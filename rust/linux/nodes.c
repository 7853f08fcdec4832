// SPDX-License-Identifier: GPL-2.0
/*
 * The slab calls for nodes, each with its count. Only C can define per-CPU
 * counters, and the tag that allocation profiling needs. The module and the
 * drop-in kernel each build this file, and so count their own nodes.
 */

#include <linux/percpu.h>
#include <linux/rcupdate.h>
#include <linux/slab.h>
#include <asm/local.h>

/* As Counter in counters.rs. */
enum node_counter { NODE_ALLOCATED, NODE_REFUSED, NODE_FREED, NODE_RETIRED, NODE_COUNTERS };

#ifdef CONFIG_UML
/* this_cpu_inc() would block and unblock signals. */
static DEFINE_PER_CPU(local_t, node_counters[NODE_COUNTERS]);

#define read_node_counter(which, cpu) local_read(&per_cpu(node_counters[which], cpu))
#define count_node(which) do {				\
	local_inc(&get_cpu_var(node_counters[which]));	\
	put_cpu_var(node_counters[which]);		\
} while (0)
#else
static DEFINE_PER_CPU(unsigned long, node_counters[NODE_COUNTERS]);

#define read_node_counter(which, cpu) READ_ONCE(per_cpu(node_counters[which], cpu))
#define count_node(which) this_cpu_inc(node_counters[which])
#endif

void *maple_rs_alloc_node(struct kmem_cache *cache, gfp_t gfp);
void maple_rs_free_node(struct kmem_cache *cache, void *node);
void maple_rs_retire_node(void *head, void *node);
u64 maple_rs_sum_counter(enum node_counter which);

void *maple_rs_alloc_node(struct kmem_cache *cache, gfp_t gfp)
{
	void *node = kmem_cache_alloc(cache, gfp);

	if (unlikely(!node)) {
		count_node(NODE_REFUSED);
		return NULL;
	}
	count_node(NODE_ALLOCATED);
	return node;
}

void maple_rs_free_node(struct kmem_cache *cache, void *node)
{
	count_node(NODE_FREED);
	kmem_cache_free(cache, node);
}

void maple_rs_retire_node(void *head, void *node)
{
	count_node(NODE_RETIRED);
	kvfree_call_rcu(head, node);
}

u64 maple_rs_sum_counter(enum node_counter which)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += read_node_counter(which, cpu);
	return sum;
}
