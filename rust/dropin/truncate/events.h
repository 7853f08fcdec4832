/* SPDX-License-Identifier: GPL-2.0 */
/* The tracepoint, under events/truncate_rs/ in tracefs. */

#undef TRACE_SYSTEM
#define TRACE_SYSTEM truncate_rs

#if !defined(TRUNCATE_RS_EVENTS_H) || defined(TRACE_HEADER_MULTI_READ)
#define TRUNCATE_RS_EVENTS_H

#include <linux/tracepoint.h>

TRACE_EVENT(truncate_rs_batch,
	TP_PROTO(struct inode *inode, pgoff_t first, pgoff_t last, u64 folios, u64 shadows),
	TP_ARGS(inode, first, last, folios, shadows),
	TP_STRUCT__entry(
		__field(u64, ino)
		__field(pgoff_t, first)
		__field(pgoff_t, last)
		__field(u64, folios)
		__field(u64, shadows)
		__field(dev_t, dev)
	),
	TP_fast_assign(
		__entry->ino = inode->i_ino;
		__entry->first = first;
		__entry->last = last;
		__entry->folios = folios;
		__entry->shadows = shadows;
		__entry->dev = inode->i_sb ? inode->i_sb->s_dev : inode->i_rdev;
	),
	TP_printk("dev=%d:%d ino=%llu first=%lu last=%lu folios=%llu shadows=%llu",
		  MAJOR(__entry->dev), MINOR(__entry->dev), __entry->ino, __entry->first,
		  __entry->last, __entry->folios, __entry->shadows)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE events
#include <trace/define_trace.h>
