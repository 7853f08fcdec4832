// SPDX-License-Identifier: GPL-2.0
/*
 * Shims for the C macros and inline functions that the kernel crate lacks.
 * Rust sees maple_rs_helper_NAME() as linux::bindings::NAME().
 */

#include "bindings.h"
#include "fs_helpers.c"
#include "mm/helpers.c"
#include "nodes.c"
/* Last, since it creates the tracepoints of every header that follows. */
#include "observe.c"

void maple_rs_helper_cond_resched(void)
{
	cond_resched();
}

/* Lets an RCU callback, which stays on its CPU, tell whether it queued another. */
static DEFINE_PER_CPU(unsigned long, deferrals);

void maple_rs_helper_note_deferral(void)
{
	this_cpu_inc(deferrals);
}

unsigned long maple_rs_helper_deferrals(void)
{
	return this_cpu_read(deferrals);
}
