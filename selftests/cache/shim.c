// SPDX-License-Identifier: GPL-2.0
/* A file and user mappings for the cache's tests, which have no file system to fault through. */

#include <kunit/test-bug.h>
#include <kunit/test.h>
#include <linux/mman.h>
#include <linux/pagemap.h>
#include <linux/shmem_fs.h>

struct file *cache_test_file(void);
int cache_test_map(struct file *file, struct folio *folio);
bool cache_test_awaited(struct folio *folio);

struct file *cache_test_file(void)
{
	return shmem_file_setup("maple_rs", 0, EMPTY_VMA_FLAGS);
}

/* Gives the last page of @folio one more mapping, as a fault would. */
int cache_test_map(struct file *file, struct folio *folio)
{
	struct kunit *test = kunit_get_current_test();
	unsigned long last = folio_nr_pages(folio) - 1;
	struct vm_area_struct *vma;
	unsigned long address;
	int error;

	if (!test)
		return -EINVAL;
	address = kunit_vm_mmap(test, file, 0, PAGE_SIZE, PROT_READ, MAP_SHARED,
				folio_pos(folio) + last * PAGE_SIZE);
	if (!address || IS_ERR_VALUE(address))
		return -ENOMEM;

	mmap_write_lock(current->mm);
	vma = vma_lookup(current->mm, address);
	error = vma ? vm_insert_page(vma, address, folio_page(folio, last)) : -EFAULT;
	mmap_write_unlock(current->mm);
	return error;
}

bool cache_test_awaited(struct folio *folio)
{
	return folio_test_waiters(folio);
}
