// SPDX-License-Identifier: GPL-2.0
/* The clock is that of the tree's benchmarks. The trace is a file that a parameter names. */

#include <linux/kernel_read_file.h>

#include "../tree/shim.c"

static char *trace = "";
module_param(trace, charp, 0);
MODULE_PARM_DESC(trace, "The path of the trace");

/* Returns the length of the trace, which it leaves in memory from vmalloc(), or an error. */
ssize_t bench_read_trace(void **text);

ssize_t bench_read_trace(void **text)
{
	*text = NULL;
	return kernel_read_file_from_path(trace, 0, text, INT_MAX, NULL, READING_UNKNOWN);
}
