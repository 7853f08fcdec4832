// SPDX-License-Identifier: GPL-2.0
/* The steps of a trace on the kernel's maple tree. step.rs says what each must answer. */

#include <linux/maple_tree.h>
#include <linux/sched.h>
#include <linux/xarray.h>

enum op {
	STORE, INSERT, CLEAR, ERASE, LOAD, FIRST, LAST, LIST, GAP, RGAP, ALLOC, RALLOC, CYCLIC,
	FILL, DUP, RESET,
};

struct step {
	enum op op;
	u32 line;
	unsigned long min, max, size, value;
};

struct replay {
	/* A copy is made in the one that is not in use. */
	struct maple_tree trees[2], *mt;
	unsigned long next;
	unsigned int flags;
};

void bench_replay_in_c(const struct step *steps, size_t n, bool searches, u64 *answers);

static u64 found(void *entry)
{
	return entry ? xa_to_value(entry) + 1 : 0;
}

static u64 whole(struct ma_state *mas, void *entry)
{
	return entry ? mas->index + mas->last + found(entry) : 0;
}

static u64 find(struct maple_tree *mt, const struct step *s)
{
	MA_STATE(mas, mt, s->min, s->min);
	u64 sum = 0;
	void *entry;

	rcu_read_lock();
	if (s->op == LIST) {
		mas_for_each(&mas, entry, s->max)
			sum += whole(&mas, entry);
	} else if (s->op == FIRST) {
		sum = whole(&mas, mas_find(&mas, s->max));
	} else {
		mas_set(&mas, s->max);
		sum = whole(&mas, mas_find_rev(&mas, s->min));
	}
	rcu_read_unlock();
	return sum;
}

/* The C tree takes no alignment, so this searches on from each free range that lacks it. */
static u64 gap(struct maple_tree *mt, const struct step *s)
{
	unsigned long min = s->min, max = s->max, mask = s->value - 1, start;
	MA_STATE(mas, mt, 0, 0);
	int err;

	if (!is_power_of_2(s->value))
		return -EINVAL;
	mas_lock(&mas);
	for (;;) {
		err = s->op == GAP ? mas_empty_area(&mas, min, max, s->size) :
				     mas_empty_area_rev(&mas, min, max, s->size);
		start = mas.index;
		if (err || !(start & mask))
			break;
		if (s->op == GAP)
			min = (start | mask) + 1;
		else
			max = (start & ~mask) + s->size - 1;
		if (min < s->min || (s->op == GAP && !min) || min > max || max - min < s->size - 1) {
			err = -EBUSY;
			break;
		}
		mas_reset(&mas);
	}
	mas_unlock(&mas);
	return err ?: start;
}

static int fill(struct maple_tree *mt, const struct step *s)
{
	int err = 0;

	for (unsigned long i = 0; i < s->value && !err; i++) {
		err = mtree_store_range(mt, i * s->size, i * s->size + s->max, xa_mk_value(i),
					GFP_KERNEL);
		if (i % 1024 == 1023)
			cond_resched();
	}
	return err;
}

/* As at exit_mmap(), no reader is left, so nodes need not wait for a grace period. */
static void destroy(struct maple_tree *mt)
{
	mt_clear_in_rcu(mt);
	mtree_destroy(mt);
}

static int duplicate(struct replay *r)
{
	struct maple_tree *copy = &r->trees[r->mt == r->trees];
	int err;

	mt_init_flags(copy, r->flags);
	err = mtree_dup(r->mt, copy, GFP_NOWAIT);
	if (!err) {
		destroy(r->mt);
		r->mt = copy;
	}
	return err;
}

static u64 answer(struct replay *r, const struct step *s)
{
	void *value = xa_mk_value(s->value & LONG_MAX);
	struct maple_tree *mt = r->mt;
	unsigned long start = 0;
	int err;

	if (s->min > s->max)
		return -EINVAL;
	switch (s->op) {
	case STORE:
		return mtree_store_range(mt, s->min, s->max, value, GFP_KERNEL);
	case INSERT:
		return mtree_insert_range(mt, s->min, s->max, value, GFP_KERNEL);
	case CLEAR:
		return mtree_store_range(mt, s->min, s->max, NULL, GFP_KERNEL);
	case ERASE:
		return found(mtree_erase(mt, s->min));
	case LOAD:
		return found(mtree_load(mt, s->min));
	case FIRST:
	case LAST:
	case LIST:
		return find(mt, s);
	case GAP:
	case RGAP:
		return gap(mt, s);
	case ALLOC:
		err = mtree_alloc_range(mt, &start, value, s->size, s->min, s->max, GFP_KERNEL);
		return err ?: start;
	case RALLOC:
		err = mtree_alloc_rrange(mt, &start, value, s->size, s->min, s->max, GFP_KERNEL);
		return err ?: start;
	case CYCLIC:
		err = mtree_alloc_cyclic(mt, &start, value, s->min, s->max, &r->next, GFP_KERNEL);
		return err < 0 ? err : start;
	case FILL:
		return fill(mt, s);
	case DUP:
		return duplicate(r);
	case RESET:
		destroy(mt);
		mt_init_flags(mt, r->flags);
		r->next = 0;
	}
	return 0;
}

void bench_replay_in_c(const struct step *steps, size_t n, bool searches, u64 *answers)
{
	struct replay r = {
		.mt = r.trees,
		.flags = MT_FLAGS_USE_RCU | (searches ? MT_FLAGS_ALLOC_RANGE : 0),
	};

	mt_init_flags(r.mt, r.flags);
	for (size_t i = 0; i < n; i++) {
		answers[i] = answer(&r, &steps[i]);
		if (i % 1024 == 1023)
			cond_resched();
	}
	destroy(r.mt);
}
