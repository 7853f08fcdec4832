// SPDX-License-Identifier: GPL-2.0
/* The clock of the tree's benchmarks, and anonymous mappings in the calling process. */

#include <linux/mm.h>
#include <linux/mman.h>

#include "../tree/shim.c"

long bench_map(unsigned long length, bool executable);

long bench_map(unsigned long length, bool executable)
{
	return vm_mmap(NULL, 0, length, PROT_READ | (executable ? PROT_EXEC : PROT_WRITE),
		       MAP_PRIVATE | MAP_ANONYMOUS, 0);
}
