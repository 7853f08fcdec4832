// SPDX-License-Identifier: GPL-2.0
/* What observe.rs cannot define in Rust: the tracepoints. Part of helpers.c. */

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
