/* SPDX-License-Identifier: GPL-2.0 */
/* The prototypes of shim.c, which shim.rs mirrors and documents. */

extern char *bench_workloads, *bench_implementations, *bench_sizes;

void bench_queue_marker(void);
bool bench_marker_ran(void);
void bench_settle(void);
int bench_pin(unsigned int cpu);
