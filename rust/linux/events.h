/* SPDX-License-Identifier: GPL-2.0 */
/* The tracepoints, under events/maple_rs/ in tracefs. observe.rs fires them. */

#undef TRACE_SYSTEM
#define TRACE_SYSTEM maple_rs

#if !defined(MAPLE_RS_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define MAPLE_RS_EVENTS_H

#include <linux/tracepoint.h>

TRACE_EVENT(maple_rs_read,
	TP_PROTO(u64 index),
	TP_ARGS(index),
	TP_STRUCT__entry(__field(u64, index)),
	TP_fast_assign(__entry->index = index;),
	TP_printk("index=%llu", __entry->index)
);

TRACE_EVENT(maple_rs_write,
	TP_PROTO(u64 first, u64 last, bool stored, u64 value),
	TP_ARGS(first, last, stored, value),
	TP_STRUCT__entry(
		__field(u64, first)
		__field(u64, last)
		__field(void *, value)
		__field(bool, stored)
	),
	TP_fast_assign(
		__entry->first = first;
		__entry->last = last;
		__entry->value = (void *)value;
		__entry->stored = stored;
	),
	TP_printk("first=%llu last=%llu %s value=%p", __entry->first, __entry->last,
		  __entry->stored ? "store" : "clear", __entry->value)
);

TRACE_EVENT(maple_rs_truncate_batch,
	TP_PROTO(u64 pages, u64 shadows),
	TP_ARGS(pages, shadows),
	TP_STRUCT__entry(
		__field(u64, pages)
		__field(u64, shadows)
	),
	TP_fast_assign(
		__entry->pages = pages;
		__entry->shadows = shadows;
	),
	TP_printk("pages=%llu shadows=%llu", __entry->pages, __entry->shadows)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE events
#include <trace/define_trace.h>
