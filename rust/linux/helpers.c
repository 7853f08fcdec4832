// SPDX-License-Identifier: GPL-2.0
/*
 * Shims for the C macros and inline functions that the kernel crate lacks.
 * Rust sees maple_rs_helper_NAME() as linux::bindings::NAME().
 */

#include "bindings.h"
#include "fs_helpers.c"
#include "mm/helpers.c"
/* Last, since it creates the tracepoints of every header that follows. */
#include "observe.c"

void maple_rs_helper_cond_resched(void)
{
	cond_resched();
}
