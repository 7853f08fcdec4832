// SPDX-License-Identifier: GPL-2.0
/* The calling process's address space, and powerpc's own placement in it. main.rs mirrors these. */

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/mman.h>

struct request {
	unsigned long length;
	bool huge;
};

long bench_mmap_base(void);
bool bench_next_mapping(unsigned long from, unsigned long *start, unsigned long *end);
long bench_map(const struct request *request);
long bench_place(const struct request *request, size_t n, u64 *sum);

long bench_mmap_base(void)
{
	return radix_enabled() ? -ENODEV : current->mm->mmap_base;
}

bool bench_next_mapping(unsigned long from, unsigned long *start, unsigned long *end)
{
	struct vm_area_struct *vma;

	mmap_read_lock(current->mm);
	vma = find_vma(current->mm, from);
	if (vma) {
		*start = vma->vm_start;
		*end = vma->vm_end;
	}
	mmap_read_unlock(current->mm);
	return vma;
}

/* A shared mapping merges with no other. run.sh has made the file. */
long bench_map(const struct request *request)
{
	struct file *file = request->huge ? filp_open("/huge/file", O_RDONLY, 0) : NULL;
	long start;

	if (IS_ERR(file))
		return PTR_ERR(file);
	start = vm_mmap(file, 0, request->length, PROT_READ,
			MAP_SHARED | MAP_NORESERVE | (file ? 0 : MAP_ANONYMOUS), 0);
	if (file)
		filp_close(file, NULL);
	return start;
}

/* As place() in main.rs. */
long bench_place(const struct request *request, size_t n, u64 *sum)
{
	long start = 0;

	mmap_write_lock(current->mm);
	for (; n && start >= 0; n--, request++) {
		start = slice_get_unmapped_area(0, request->length, 0,
						request->huge ? MMU_PAGE_16M : MMU_PAGE_64K, 1);
		if (!request->huge)
			*sum += start;
	}
	mmap_write_unlock(current->mm);
	return start;
}
