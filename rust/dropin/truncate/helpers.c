// SPDX-License-Identifier: GPL-2.0
/*
 * Shims for the macros and inline functions of mm/, and what only C can define: a static key, a
 * boot parameter, per-CPU counters and a tracepoint.
 *
 * Rust sees truncate_rs_helper_NAME() as bindings::NAME(), and TRUNCATE_RS_CONST_NAME as NAME.
 */

#include <linux/folio_batch.h>
#include <linux/leafops.h>
#include <linux/memcontrol.h>
#include <linux/pagemap.h>
#include <linux/shmem_fs.h>
#include <linux/swap.h>
#include <linux/swapops.h>
#include <trace/events/filemap.h>

#include "internal.h"
#include "truncate_rs.h"

#ifndef __BINDGEN__
#define CREATE_TRACE_POINTS
#endif
#include "events.h"

static const unsigned int TRUNCATE_RS_CONST_AS_KERNEL_FILE = AS_KERNEL_FILE;
static const unsigned int TRUNCATE_RS_CONST_AS_RELEASE_ALWAYS = AS_RELEASE_ALWAYS;
static const unsigned long TRUNCATE_RS_CONST_PAGE_FLAGS_PRIVATE = PAGE_FLAGS_PRIVATE;
static const unsigned long TRUNCATE_RS_CONST_XA_CHUNK_SIZE = XA_CHUNK_SIZE;
static const unsigned long TRUNCATE_RS_CONST_XAS_RESTART = (unsigned long)XAS_RESTART;

DEFINE_STATIC_KEY_TRUE(truncate_rs_enabled);

bool truncate_rs_helper_is_enabled(void)
{
	return static_key_enabled(&truncate_rs_enabled);
}

void truncate_rs_helper_set_enabled(bool enabled)
{
	if (enabled)
		static_branch_enable(&truncate_rs_enabled);
	else
		static_branch_disable(&truncate_rs_enabled);
}

static int __init truncate_rs_setup(char *text)
{
	bool enabled;

	if (kstrtobool(text, &enabled))
		pr_warn("truncate_rs=%s is ignored: expected on or off\n", text);
	else
		truncate_rs_helper_set_enabled(enabled);
	return 1;
}
__setup("truncate_rs=", truncate_rs_setup);

struct truncate_rs_counters {
	u64 batches;
	u64 folios;
	u64 shadows;
};

static DEFINE_PER_CPU(struct truncate_rs_counters, truncate_rs_counters);

void truncate_rs_helper_note_batch(struct address_space *mapping, unsigned long first,
				   unsigned long last, u64 folios, u64 shadows)
{
	this_cpu_inc(truncate_rs_counters.batches);
	this_cpu_add(truncate_rs_counters.folios, folios);
	this_cpu_add(truncate_rs_counters.shadows, shadows);
	trace_truncate_rs_batch(mapping->host, first, last, folios, shadows);
}

struct truncate_rs_counters truncate_rs_helper_sum_counters(void)
{
	struct truncate_rs_counters sum = {};
	int cpu;

	for_each_possible_cpu(cpu) {
		sum.batches += READ_ONCE(per_cpu(truncate_rs_counters, cpu).batches);
		sum.folios += READ_ONCE(per_cpu(truncate_rs_counters, cpu).folios);
		sum.shadows += READ_ONCE(per_cpu(truncate_rs_counters, cpu).shadows);
	}
	return sum;
}

void truncate_rs_helper_trace_deletions(struct folio *const *folios, size_t count)
{
	if (trace_mm_filemap_delete_from_page_cache_enabled())
		while (count--)
			trace_mm_filemap_delete_from_page_cache(*folios++);
}

bool truncate_rs_helper_shmem_mapping(struct address_space *mapping)
{
	return shmem_mapping(mapping);
}

void truncate_rs_helper_lock_mapping(struct address_space *mapping)
{
	spin_lock(&mapping->host->i_lock);
	xa_lock_irq(&mapping->i_pages);
}

/* An inode that only its pages kept off the LRU list goes there now. */
void truncate_rs_helper_unlock_mapping(struct address_space *mapping)
{
	xa_unlock_irq(&mapping->i_pages);
	if (mapping_shrinkable(mapping))
		inode_lru_list_add(mapping->host);
	spin_unlock(&mapping->host->i_lock);
}

bool truncate_rs_helper_folio_try_get(struct folio *folio)
{
	return folio_try_get(folio);
}

void truncate_rs_helper_folio_put(struct folio *folio)
{
	folio_put(folio);
}

bool truncate_rs_helper_folio_trylock(struct folio *folio)
{
	return folio_trylock(folio);
}

bool truncate_rs_helper_folio_ref_freeze(struct folio *folio, int count)
{
	return folio_ref_freeze(folio, count);
}

void truncate_rs_helper_folio_ref_unfreeze(struct folio *folio, int count)
{
	folio_ref_unfreeze(folio, count);
}

unsigned long truncate_rs_helper_folio_nr_pages(struct folio *folio)
{
	return folio_nr_pages(folio);
}

bool truncate_rs_helper_folio_mapped(struct folio *folio)
{
	return folio_mapped(folio);
}

bool truncate_rs_helper_folio_test_hugetlb(struct folio *folio)
{
	return folio_test_hugetlb(folio);
}

bool truncate_rs_helper_folio_test_pmd_mappable(struct folio *folio)
{
	return folio_test_pmd_mappable(folio);
}

void truncate_rs_helper_folio_clear_dirty(struct folio *folio)
{
	folio_clear_dirty(folio);
}

bool truncate_rs_helper_folios_share_lruvec(struct folio *a, struct folio *b)
{
#ifdef CONFIG_MEMCG
	if (a->memcg_data != b->memcg_data)
		return false;
#endif
	return folio_nid(a) == folio_nid(b);
}

void truncate_rs_helper_lruvec_stat_mod_folio(struct folio *folio, enum node_stat_item item,
					      int change)
{
	lruvec_stat_mod_folio(folio, item, change);
}

void truncate_rs_helper_mod_node_state_of(struct folio *folio, enum node_stat_item item, int change)
{
	mod_node_page_state(folio_pgdat(folio), item, change);
}

/* Returns false for the marker of a failed read, which has no slots. */
bool truncate_rs_helper_put_swap_entries(unsigned long value, int count)
{
	swp_entry_t entry = radix_to_swp_entry((void *)value);

	if (!softleaf_is_swap(entry))
		return false;
	swap_put_entries_direct(entry, count);
	return true;
}

void truncate_rs_helper_cond_resched_tasks_rcu_qs(void)
{
	cond_resched_tasks_rcu_qs();
}
