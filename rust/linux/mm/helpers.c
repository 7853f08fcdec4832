// SPDX-License-Identifier: GPL-2.0
/* Shims for folios, memory cgroups and shrinkers. */

#include <linux/folio_batch.h>
#include <linux/highmem.h>
#include <linux/list_lru.h>
#include <linux/memcontrol.h>
#include <linux/pagemap.h>
#include <linux/rmap.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/shrinker.h>
#include <linux/swap.h>

static const gfp_t MAPLE_RS_CONST___GFP_NOMEMALLOC = __GFP_NOMEMALLOC;
static const gfp_t MAPLE_RS_CONST___GFP_NORETRY = __GFP_NORETRY;
static const gfp_t MAPLE_RS_CONST___GFP_RETRY_MAYFAIL = __GFP_RETRY_MAYFAIL;
static const gfp_t MAPLE_RS_CONST___GFP_HARDWALL = __GFP_HARDWALL;
static const unsigned int MAPLE_RS_CONST_SHRINKER_MEMCG_AWARE = SHRINKER_MEMCG_AWARE;

struct folio *maple_rs_helper_folio_alloc(gfp_t gfp, unsigned int order)
{
	return folio_alloc(gfp, order);
}

void maple_rs_helper_folio_get(struct folio *folio)
{
	folio_get(folio);
}

bool maple_rs_helper_folio_try_get(struct folio *folio)
{
	return folio_try_get(folio);
}

void maple_rs_helper_folio_put(struct folio *folio)
{
	folio_put(folio);
}

bool maple_rs_helper_folio_ref_freeze(struct folio *folio, int count)
{
	return folio_ref_freeze(folio, count);
}

void maple_rs_helper_folio_ref_unfreeze(struct folio *folio, int count)
{
	folio_ref_unfreeze(folio, count);
}

int maple_rs_helper_folio_ref_count(struct folio *folio)
{
	return folio_ref_count(folio);
}

void maple_rs_helper_folio_lock(struct folio *folio)
{
	folio_lock(folio);
}

bool maple_rs_helper_folio_trylock(struct folio *folio)
{
	return folio_trylock(folio);
}

unsigned long maple_rs_helper_folio_nr_pages(struct folio *folio)
{
	return folio_nr_pages(folio);
}

struct page *maple_rs_helper_folio_page(struct folio *folio, unsigned long n)
{
	return folio_page(folio, n);
}

struct folio *maple_rs_helper_page_folio(struct page *page)
{
	return page_folio(page);
}

bool maple_rs_helper_folio_mapped(struct folio *folio)
{
	return folio_mapped(folio);
}

int maple_rs_helper_folio_mkclean(struct folio *folio)
{
	return folio_mkclean(folio);
}

bool maple_rs_helper_folio_test_set_flag(struct folio *folio, unsigned int flag)
{
	return test_and_set_bit(flag, folio_flags(folio, 0));
}

bool maple_rs_helper_folio_test_clear_flag(struct folio *folio, unsigned int flag)
{
	return test_and_clear_bit(flag, folio_flags(folio, 0));
}

void maple_rs_helper_folio_zero_range(struct folio *folio, size_t start, size_t length)
{
	folio_zero_range(folio, start, length);
}

void maple_rs_helper_copy_highpage(struct page *to, struct page *from)
{
	copy_highpage(to, from);
}

void maple_rs_helper_flush_dcache_folio(struct folio *folio)
{
	flush_dcache_folio(folio);
}

bool maple_rs_helper_folio_page_is_poisoned(struct folio *folio, unsigned long n)
{
	return PageHWPoison(folio_page(folio, n));
}

void maple_rs_helper_folio_count_as_file(struct folio *folio, int pages)
{
	lruvec_stat_mod_folio(folio, NR_FILE_PAGES, pages);
	lruvec_stat_mod_folio(folio, NR_SHMEM, pages);
}

bool maple_rs_helper_folios_share_counters(struct folio *a, struct folio *b)
{
#ifdef CONFIG_MEMCG
	if (a->memcg_data != b->memcg_data)
		return false;
#endif
	return folio_nid(a) == folio_nid(b);
}

/* An XArray without entries of several indices gets one for each page. */
static unsigned int listed_order(struct folio *folio)
{
	return IS_ENABLED(CONFIG_XARRAY_MULTI) ? folio_order(folio) : 0;
}

/* Stores @entry, which is @folio or NULL, at the indices of @folio. */
void maple_rs_helper_mapping_store(struct address_space *mapping, struct folio *folio,
				   struct folio *entry, gfp_t gfp)
{
	unsigned int order = listed_order(folio);
	pgoff_t index;

	for (index = folio->index; index < folio_next_index(folio); index += 1UL << order) {
		XA_STATE_ORDER(xas, &mapping->i_pages, index, order);

		do {
			xas_lock_irq(&xas);
			xas_store(&xas, entry);
			xas_unlock_irq(&xas);
		} while (xas_nomem(&xas, gfp));
	}
}

int maple_rs_helper_folio_nid(struct folio *folio)
{
	return folio_nid(folio);
}

struct mem_cgroup *maple_rs_helper_folio_memcg(struct folio *folio)
{
	return folio_memcg(folio);
}

struct mem_cgroup *maple_rs_helper_current_memcg(void)
{
#ifdef CONFIG_MEMCG
	if (!mem_cgroup_disabled())
		return mem_cgroup_from_task(current);
#endif
	return NULL;
}

struct mem_cgroup *maple_rs_helper_parent_mem_cgroup(struct mem_cgroup *memcg)
{
	return parent_mem_cgroup(memcg);
}

bool maple_rs_helper_mem_cgroup_tryget(struct mem_cgroup *memcg)
{
	return mem_cgroup_tryget(memcg);
}

void maple_rs_helper_mem_cgroup_put(struct mem_cgroup *memcg)
{
	mem_cgroup_put(memcg);
}

struct mem_cgroup *maple_rs_helper_set_active_memcg(struct mem_cgroup *memcg)
{
	return set_active_memcg(memcg);
}

unsigned long maple_rs_helper_memcg_limit(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	return min(READ_ONCE(memcg->memory.max), READ_ONCE(memcg->memory.high));
#else
	return ULONG_MAX;
#endif
}

unsigned long maple_rs_helper_memcg_margin(struct mem_cgroup *memcg)
{
#ifdef CONFIG_MEMCG
	unsigned long limit = READ_ONCE(memcg->memory.max);

	return limit - min(limit, page_counter_read(&memcg->memory));
#else
	return ULONG_MAX;
#endif
}

unsigned long maple_rs_helper_totalram_pages(void)
{
	return totalram_pages();
}

void maple_rs_helper_mm_account_reclaimed_pages(unsigned long pages)
{
	mm_account_reclaimed_pages(pages);
}

/* kmalloc() has no variant that prepares a list_lru for the caller's cgroup. */
struct list_head *maple_rs_helper_list_lru_alloc_item(struct list_lru *lru, gfp_t gfp)
{
	return kmem_cache_alloc_lru(
		kmalloc_caches[KMALLOC_CGROUP][kmalloc_index(sizeof(struct list_head))], lru, gfp);
}

void maple_rs_helper_mapping_set_release_always(struct address_space *mapping)
{
	mapping_set_release_always(mapping);
}

loff_t maple_rs_helper_i_size_read(struct inode *inode)
{
	return i_size_read(inode);
}

void maple_rs_helper_i_size_write(struct inode *inode, loff_t size)
{
	i_size_write(inode, size);
}

bool maple_rs_helper_current_is_dying(void)
{
	return fatal_signal_pending(current);
}

struct workqueue_struct *maple_rs_helper_alloc_freezable_workqueue(const char *name)
{
	return alloc_workqueue("%s", WQ_UNBOUND | WQ_MEM_RECLAIM | WQ_FREEZABLE, 1, name);
}

void maple_rs_helper_init_work(struct work_struct *work, work_func_t func)
{
	INIT_WORK(work, func);
}

bool maple_rs_helper_queue_work(struct workqueue_struct *queue, struct work_struct *work)
{
	return queue_work(queue, work);
}
