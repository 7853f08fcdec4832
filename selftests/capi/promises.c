// SPDX-License-Identifier: GPL-2.0
/*
 * What C callers rely on beyond the answers that differential.c compares, and the
 * right answer in each case where the C tree has another. Built with maple_rs.h.
 */

#define pr_fmt(fmt) "maple_rs: " fmt

#include <kunit/test.h>
#include <linux/maple_tree.h>
#include <linux/mm.h>
#include <linux/mman.h>
#include <linux/xarray.h>

#include "../../include/maple_marks.h"
#include "fixture.h"

static void the_reverse_search_sees_the_whole_space(struct kunit *test)
{
	MA_STATE(mas, test->priv, 100, ULONG_MAX);

	KUNIT_ASSERT_EQ(test, mas_store_gfp(&mas, VALUE(1), GFP_KERNEL), 0);
	mas_reset(&mas);
	KUNIT_EXPECT_EQ(test, mas_empty_area_rev(&mas, 0, ULONG_MAX, 1), 0);
	KUNIT_EXPECT_EQ(test, mas.index, 99);
}

static void a_gap_search_needs_no_reset_and_no_flag(struct kunit *test)
{
	MA_STATE(mas, test->priv, 0, 0);

	mas.tree->ma_flags &= ~MT_FLAGS_ALLOC_RANGE;
	fill(test, mas.tree, 500);
	KUNIT_EXPECT_EQ(test, mas_empty_area(&mas, 0, 4000, 6), -EBUSY);
	KUNIT_EXPECT_EQ(test, mas_empty_area(&mas, 3000, 4000, 5), 0);
	KUNIT_EXPECT_EQ(test, mas.index, 3005);
	KUNIT_EXPECT_EQ(test, mas_empty_area(&mas, 0, 4000, 5), 0);
	KUNIT_EXPECT_EQ(test, mas.index, 5);
}

static void the_entry_before_a_gap_has_its_own_range(struct kunit *test)
{
	MA_STATE(mas, test->priv, 0, 0);

	fill(test, mas.tree, 3);
	KUNIT_ASSERT_EQ(test, mas_empty_area_rev(&mas, 0, 19, 1), 0);
	KUNIT_EXPECT_PTR_EQ(test, mas_prev(&mas, 0), VALUE(1));
	KUNIT_EXPECT_EQ(test, mas.last, 14);
}

static void a_limit_hides_the_entry_in_the_root(struct kunit *test)
{
	MA_STATE(mas, test->priv, 0, 0);

	KUNIT_ASSERT_EQ(test, mas_store_gfp(&mas, VALUE(1), GFP_KERNEL), 0);
	mas_set(&mas, 9);
	KUNIT_EXPECT_NULL(test, mas_prev(&mas, 3));
	mas_set(&mas, 9);
	KUNIT_EXPECT_NULL(test, mas_find_rev(&mas, 3));
}

static void a_store_returns_the_entry_in_the_root(struct kunit *test)
{
	MA_STATE(mas, test->priv, 0, 0);

	KUNIT_EXPECT_NULL(test, mas_store(&mas, VALUE(1)));
	KUNIT_EXPECT_PTR_EQ(test, mas_walk(&mas), VALUE(1));
	KUNIT_EXPECT_PTR_EQ(test, mas_store(&mas, VALUE(2)), VALUE(1));
}

static void a_state_steps_on_from_the_store_that_made_the_first_node(struct kunit *test)
{
	MA_STATE(mas, test->priv, 0, 2);

	mas_store(&mas, VALUE(1));
	KUNIT_EXPECT_NULL(test, mas_next_range(&mas, 4));
	KUNIT_EXPECT_EQ(test, mas.index, 3);
}

static void a_state_stopped_before_its_first_walk_goes_on(struct kunit *test)
{
	MA_STATE(mas, test->priv, 12, 12);

	fill(test, mas.tree, 3);
	KUNIT_EXPECT_NULL(test, mas_next(&mas, 12));
	KUNIT_EXPECT_PTR_EQ(test, mas_next(&mas, 99), VALUE(2));
	mas_set(&mas, 12);
	KUNIT_EXPECT_NULL(test, mas_prev(&mas, 12));
	KUNIT_EXPECT_PTR_EQ(test, mas_find_rev(&mas, 0), VALUE(0));
}

static void a_state_forgets_the_last_node_that_it_freed(struct kunit *test)
{
	MA_STATE(mas, test->priv, 0, 24);

	fill(test, mas.tree, 3);
	mas_store(&mas, NULL);
	KUNIT_EXPECT_NULL(test, mas_prev(&mas, 0));
	fill(test, mas.tree, 1);
	KUNIT_EXPECT_PTR_EQ(test, mas_find(&mas, ULONG_MAX), VALUE(0));
}

static void an_error_is_never_taken_for_a_node(struct kunit *test)
{
	MA_STATE(mas, test->priv, 0, 0);

	fill(test, mas.tree, 3);
	KUNIT_EXPECT_EQ(test, mas_empty_area(&mas, 0, 12, 9), -EBUSY);
	KUNIT_EXPECT_EQ(test, xa_err(mas.node), -EBUSY);
	KUNIT_EXPECT_NULL(test, mas_next(&mas, 12));
	KUNIT_EXPECT_PTR_EQ(test, mas_next(&mas, 99), VALUE(2));
}

static void a_reversed_range_is_refused(struct kunit *test)
{
	MA_STATE(mas, test->priv, 9, 8);

	KUNIT_EXPECT_EQ(test, mas_store_gfp(&mas, VALUE(1), GFP_KERNEL), -EINVAL);
	KUNIT_EXPECT_EQ(test, mas_preallocate(&mas, VALUE(1), GFP_KERNEL), -EINVAL);
	KUNIT_EXPECT_NULL(test, mas_store(&mas, VALUE(1)));
	KUNIT_EXPECT_EQ(test, xa_err(mas.node), -EINVAL);
	KUNIT_EXPECT_TRUE(test, mtree_empty(mas.tree));
}

static void the_whole_space_is_a_range_like_another(struct kunit *test)
{
	struct maple_tree mt;

	mt_init(&mt);
	KUNIT_EXPECT_EQ(test, mtree_store(&mt, 7, VALUE(1), GFP_KERNEL), 0);
	KUNIT_EXPECT_EQ(test, mtree_insert_range(&mt, 0, ULONG_MAX, VALUE(2), GFP_KERNEL), -EEXIST);
	KUNIT_EXPECT_EQ(test, mtree_store_range(&mt, 0, ULONG_MAX, VALUE(2), GFP_KERNEL), 0);
	KUNIT_EXPECT_PTR_EQ(test, mtree_erase(&mt, 5), VALUE(2));
	KUNIT_EXPECT_TRUE(test, mtree_empty(&mt));
	mtree_destroy(&mt);
}

/* Each store splits an entry, so that leaves and their parents fill and split. */
static void a_preallocation_survives_a_pause_and_another_entry(struct kunit *test)
{
	MA_STATE(mas, test->priv, 0, 0);

	fill(test, mas.tree, 500);
	for (unsigned long i = 0; i < 500; i++) {
		void *stored = i % 2 ? VALUE(999) : NULL;

		mas_set(&mas, 10 * i + 2);
		KUNIT_ASSERT_EQ(test, mas_preallocate(&mas, stored ? NULL : VALUE(9), GFP_KERNEL), 0);
		mas_pause(&mas);
		mas_store_prealloc(&mas, stored);
		KUNIT_EXPECT_PTR_EQ(test, mtree_load(mas.tree, 10 * i + 2), stored);
		KUNIT_EXPECT_PTR_EQ(test, mtree_load(mas.tree, 10 * i + 3), VALUE(i));
	}
}

static void a_state_outlives_writes_made_through_another(struct kunit *test)
{
	MA_STATE(reader, test->priv, 0, 0);
	MA_STATE(writer, test->priv, 0, 0);

	fill(test, reader.tree, 500);
	rcu_read_lock();
	for (unsigned long i = 0; i < 500; i++) {
		KUNIT_EXPECT_PTR_EQ(test, mas_find(&reader, ULONG_MAX), VALUE(i));
		mas_set(&writer, 10 * i + 1);
		mas_store(&writer, VALUE(999));
	}
	KUNIT_EXPECT_NULL(test, mas_find(&reader, ULONG_MAX));
	rcu_read_unlock();
	mas_destroy(&writer);
}

static void the_inlines_of_mm_h_still_search_the_kernels_tree(struct kunit *test)
{
	unsigned long at = kunit_vm_mmap(test, NULL, 0, PAGE_SIZE, PROT_READ,
					 MAP_ANONYMOUS | MAP_PRIVATE, 0);
	struct vm_area_struct *vma;

	KUNIT_ASSERT_FALSE(test, !at || IS_ERR_VALUE(at));
	VMA_ITERATOR(vmi, current->mm, 0);

	mmap_read_lock(current->mm);
	vma = vma_lookup(current->mm, at);
	KUNIT_EXPECT_TRUE(test, vma && vma->vm_start == at);
	KUNIT_EXPECT_PTR_EQ(test, vma_next(&vmi), vma);
	KUNIT_EXPECT_NULL(test, vma_iter_next_range(&vmi));
	KUNIT_EXPECT_PTR_EQ(test, vma_prev(&vmi), vma);
	mmap_read_unlock(current->mm);
}

static void the_inlines_of_mm_h_still_write_the_kernels_tree(struct kunit *test)
{
	struct maple_tree tree = MTREE_INIT(tree, MT_FLAGS_ALLOC_RANGE | MT_FLAGS_LOCK_EXTERN);
	struct vm_area_struct *vmas = kunit_kcalloc(test, 40, sizeof(*vmas), GFP_KERNEL);
	struct vma_iterator vmi;

	KUNIT_ASSERT_NOT_NULL(test, vmas);
	KUNIT_ASSERT_EQ(test, kunit_attach_mm(), 0);
	mt_set_external_lock(&tree, &current->mm->mmap_lock);
	mas_init(&vmi.mas, &tree, 0);

	mmap_write_lock(current->mm);
	for (int i = 0; i < 40; i++) {
		vmas[i].vm_mm = current->mm;
		vmas[i].vm_start = 2 * i * PAGE_SIZE;
		vmas[i].vm_end = vmas[i].vm_start + PAGE_SIZE;
#ifdef CONFIG_PER_VMA_LOCK
		vmas[i].vm_lock_seq = current->mm->mm_lock_seq.sequence;
#endif
		vma_iter_set(&vmi, vmas[i].vm_start);
		KUNIT_EXPECT_EQ(test, vma_iter_bulk_store(&vmi, &vmas[i]), 0);
	}
	vma_iter_set(&vmi, 0);
	for (int i = 0; i < 40; i++) {
		KUNIT_EXPECT_PTR_EQ(test, vma_next(&vmi), &vmas[i]);
		vma_iter_invalidate(&vmi);
	}
	vma_iter_set(&vmi, 0);
	KUNIT_EXPECT_EQ(test, vma_iter_clear_gfp(&vmi, 0, 0, GFP_KERNEL), 0);
	vma_iter_free(&vmi);
	KUNIT_EXPECT_TRUE(test, mtree_empty(&tree));
	mmap_write_unlock(current->mm);
}

static void a_name_that_mm_h_uses_is_still_a_plain_name(struct kunit *test)
{
	static const struct {
		void *(*mas_store)(struct ma_state *mas, void *entry);
	} calls = { .mas_store = &mas_store };
	MA_STATE(mas, test->priv, 3, 4);

	calls.mas_store(&mas, VALUE(1));
	KUNIT_EXPECT_PTR_EQ(test, maple_rs_mtree_load(test->priv, 4), VALUE(1));
}

static void marks_are_found_in_both_directions(struct kunit *test)
{
	static DEFINE_MTREE(locked);
	MA_STATE(mas, test->priv, 0, 0);
	unsigned long next = 0;
	void *entry;

	fill(test, mas.tree, 500);
	mas_for_each(&mas, entry, ULONG_MAX)
		if (xa_to_value(entry) % 100 == 0)
			KUNIT_EXPECT_TRUE(test, mas_set_mark(&mas, MT_MARK_1));
	mas_set(&mas, 4004);
	KUNIT_EXPECT_TRUE(test, mas_clear_mark(&mas, MT_MARK_1));
	mas_set(&mas, 5);
	KUNIT_EXPECT_FALSE(test, mas_set_mark(&mas, MT_MARK_1));
	mas_copy_marks(&mas, ULONG_MAX, MT_MARK_1, MT_MARK_2);

	mas_set(&mas, 0);
	mas_for_each_marked(&mas, entry, ULONG_MAX, MT_MARK_1) {
		KUNIT_EXPECT_PTR_EQ(test, entry, VALUE(next));
		next += 100;
	}
	KUNIT_EXPECT_EQ(test, next, 400);
	mas_set(&mas, ULONG_MAX);
	mas_for_each_marked_rev(&mas, entry, 0, MT_MARK_2) {
		next -= 100;
		KUNIT_EXPECT_EQ(test, mas.index, 10 * next);
	}
	KUNIT_EXPECT_EQ(test, next, 100);

	KUNIT_ASSERT_EQ(test, mtree_store(&locked, 0, VALUE(1), GFP_KERNEL), 0);
	KUNIT_EXPECT_TRUE(test, mtree_set_mark(&locked, 0, MT_MARK_0));
	KUNIT_EXPECT_TRUE(test, mtree_get_mark(&locked, 0, MT_MARK_0));
	KUNIT_EXPECT_TRUE(test, mtree_clear_mark(&locked, 0, MT_MARK_0));
	KUNIT_EXPECT_FALSE(test, mtree_marked(&locked, MT_MARK_0));
	mtree_destroy(&locked);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(marks_are_found_in_both_directions),
	KUNIT_CASE(the_reverse_search_sees_the_whole_space),
	KUNIT_CASE(a_gap_search_needs_no_reset_and_no_flag),
	KUNIT_CASE(the_entry_before_a_gap_has_its_own_range),
	KUNIT_CASE(a_limit_hides_the_entry_in_the_root),
	KUNIT_CASE(a_store_returns_the_entry_in_the_root),
	KUNIT_CASE(a_state_steps_on_from_the_store_that_made_the_first_node),
	KUNIT_CASE(a_state_stopped_before_its_first_walk_goes_on),
	KUNIT_CASE(a_state_forgets_the_last_node_that_it_freed),
	KUNIT_CASE(an_error_is_never_taken_for_a_node),
	KUNIT_CASE(a_reversed_range_is_refused),
	KUNIT_CASE(the_whole_space_is_a_range_like_another),
	KUNIT_CASE(a_preallocation_survives_a_pause_and_another_entry),
	KUNIT_CASE(a_state_outlives_writes_made_through_another),
	KUNIT_CASE(the_inlines_of_mm_h_still_search_the_kernels_tree),
	KUNIT_CASE(the_inlines_of_mm_h_still_write_the_kernels_tree),
	KUNIT_CASE(a_name_that_mm_h_uses_is_still_a_plain_name),
	{}
};

static struct kunit_suite suite = {
	.name = "maple_rs_capi_promises",
	.init = tree_init,
	.test_cases = cases,
};
kunit_test_suite(suite);
