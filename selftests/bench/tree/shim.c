// SPDX-License-Identifier: GPL-2.0
/* What the benchmark needs and the kernel crate lacks: string parameters and an RCU callback. */

#include <linux/module.h>
#include <linux/rcupdate.h>
#include <linux/sched.h>

#include "shim.h"

char *bench_workloads = "", *bench_implementations = "", *bench_sizes = "";
module_param_named(workloads, bench_workloads, charp, 0);
MODULE_PARM_DESC(workloads, "Workloads to run, separated by commas (default: all)");
module_param_named(implementations, bench_implementations, charp, 0);
MODULE_PARM_DESC(implementations, "Implementations to run, separated by commas (default: all)");
module_param_named(sizes, bench_sizes, charp, 0);
MODULE_PARM_DESC(sizes, "Numbers of entries, separated by commas (default: each workload's own)");

static struct rcu_head marker;
static bool marker_ran;

static void note_marker(struct rcu_head *head)
{
	WRITE_ONCE(marker_ran, true);
}

void bench_queue_marker(void)
{
	WRITE_ONCE(marker_ran, false);
	call_rcu(&marker, note_marker);
}

bool bench_marker_ran(void)
{
	/* Not cond_resched(), which is empty on a preemptible um that no interrupt ever preempts. */
	if (need_resched())
		schedule();
	return READ_ONCE(marker_ran);
}

void bench_settle(void)
{
	rcu_barrier();
}

int bench_pin(unsigned int cpu)
{
	return set_cpus_allowed_ptr(current, cpumask_of(cpu));
}
