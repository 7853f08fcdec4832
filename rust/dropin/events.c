// SPDX-License-Identifier: GPL-2.0
/* Defines the C tree's tracepoints, and fires them for rust/capi/events.rs. */

#include <linux/maple_tree.h>

#define CREATE_TRACE_POINTS
#include <trace/events/maple_tree.h>

typedef void event_fn(const char *fn, unsigned long index, unsigned long last, void *entry);
event_fn maple_rs_ma_op, maple_rs_ma_read, maple_rs_ma_write;

void maple_rs_ma_op(const char *fn, unsigned long index, unsigned long last, void *entry)
{
	MA_STATE(mas, NULL, index, last);

	trace_ma_op(fn, &mas);
}

void maple_rs_ma_read(const char *fn, unsigned long index, unsigned long last, void *entry)
{
	MA_STATE(mas, NULL, index, last);

	trace_ma_read(fn, &mas);
}

void maple_rs_ma_write(const char *fn, unsigned long index, unsigned long last, void *entry)
{
	MA_STATE(mas, NULL, index, last);

	trace_ma_write(fn, &mas, 0, entry);
}
