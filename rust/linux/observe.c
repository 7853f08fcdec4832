// SPDX-License-Identifier: GPL-2.0
/* What observe.rs cannot define in Rust: tracepoints and per-CPU counters. Part of helpers.c. */

#include <linux/percpu.h>
#include <asm/local.h>

#ifndef __BINDGEN__
#define CREATE_TRACE_POINTS
#endif
#include "events.h"

/* Other modules test the keys, in the tree's generic code. */
EXPORT_TRACEPOINT_SYMBOL_GPL(maple_rs_read);
EXPORT_TRACEPOINT_SYMBOL_GPL(maple_rs_write);
EXPORT_TRACEPOINT_SYMBOL_GPL(maple_rs_truncate_batch);

void maple_rs_helper_trace_maple_rs_read(u64 index)
{
	trace_maple_rs_read(index);
}

void maple_rs_helper_trace_maple_rs_write(u64 first, u64 last, bool stored, u64 value)
{
	trace_maple_rs_write(first, last, stored, value);
}

void maple_rs_helper_trace_maple_rs_truncate_batch(u64 pages, u64 shadows)
{
	trace_maple_rs_truncate_batch(pages, shadows);
}

/* One for each Counter. A local_t is safe from interrupts without turning them off. */
static DEFINE_PER_CPU(local_t, counters[4]);

void maple_rs_helper_counter_increment(unsigned int which)
{
	local_inc(&get_cpu_var(counters[which]));
	put_cpu_var(counters[which]);
}

u64 maple_rs_helper_counter_sum(unsigned int which)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += local_read(&per_cpu(counters[which], cpu));
	return sum;
}
