// SPDX-License-Identifier: GPL-2.0
/*
 * Makes the same random calls on the kernel's tree and on maple_rs, and compares
 * each result, index, last and status.
 *
 * A burst of calls runs on one tree and then, from the same seed, on the other.
 * The generator steers round the cases in which the C tree crashes or is wrong:
 * promises.c checks the right answer to each.
 */

#include <kunit/test.h>
#include <linux/maple_tree.h>
#include <linux/module.h>
#include <linux/prandom.h>
#include <linux/xarray.h>

static unsigned long seed = 1;
module_param(seed, ulong, 0444);
MODULE_PARM_DESC(seed, "The first seed of the differential test");

static unsigned int seeds = 60;
module_param(seeds, uint, 0444);
MODULE_PARM_DESC(seeds, "How many seeds to try, each with about 10,000 calls");

#define BURSTS	200
#define CALLS	40

#define FUNCTIONS(F)								\
	F(mas_walk) F(mas_find) F(mas_find_range) F(mas_find_rev)		\
	F(mas_find_range_rev) F(mas_next) F(mas_next_range) F(mas_prev)		\
	F(mas_prev_range) F(mas_pause) F(mas_empty_area) F(mas_empty_area_rev)	\
	F(mas_store) F(mas_store_gfp) F(mas_preallocate) F(mas_store_prealloc)	\
	F(mas_erase) F(mas_alloc_cyclic) F(mas_destroy) F(mtree_load)		\
	F(mtree_insert) F(mtree_insert_range) F(mtree_store)			\
	F(mtree_store_range) F(mtree_erase) F(mtree_alloc_range)		\
	F(mtree_alloc_rrange) F(mtree_alloc_cyclic) F(mtree_dup)		\
	F(mtree_destroy) F(mt_find) F(mt_find_after) F(mt_next) F(mt_prev)

#define DECLARE(name)	extern typeof(name) maple_rs_##name;
#define MEMBER(name)	typeof(name) *name;
#define THEIRS(name)	.name = name,
#define OURS(name)	.name = maple_rs_##name,

FUNCTIONS(DECLARE)

static const struct functions {
	FUNCTIONS(MEMBER)
} theirs = { FUNCTIONS(THEIRS) }, ours = { FUNCTIONS(OURS) };

/* A call, and all that its caller can see afterwards. */
struct outcome {
	const char *name;
	unsigned long args[3];
	unsigned long result, index, last, status;
};

struct side {
	const struct functions *f;
	struct maple_tree tree, copy;
	struct ma_state mas;
	struct rnd_state random;
	/* Indices are mostly below @space, and ranges mostly shorter than @width. */
	unsigned long space, width;
	unsigned long cyclic;
	/* The C tree's state holds a node; and it names only a part of a hole. */
	bool walked, partial;
	struct outcome log[4 * CALLS];
	unsigned int calls;
};

static unsigned long below(struct side *s, unsigned long limit)
{
	return prandom_u32_state(&s->random) % limit;
}

static unsigned long any_index(struct side *s)
{
	switch (below(s, 32)) {
	case 0:
		return 0;
	case 1:
		return ULONG_MAX - below(s, 3);
	default:
		return below(s, s->space);
	}
}

/* An end for a range from @first, which never makes it the whole space. */
static unsigned long any_last(struct side *s, unsigned long first)
{
	unsigned long more = below(s, below(s, 300) ? s->width : s->space);

	return first + min(more, ULONG_MAX - first);
}

static unsigned long any_max(struct side *s)
{
	return below(s, 2) ? ULONG_MAX : below(s, 2) ? any_index(s) : any_last(s, s->mas.last);
}

static bool only_root(struct side *s)
{
	return !mt_height(&s->tree) && !mtree_empty(&s->tree);
}

static unsigned long any_min(struct side *s)
{
	/* C returns an entry that sits in the root whatever the limit. */
	if (below(s, 2) || only_root(s))
		return 0;
	return below(s, 2) ? any_index(s) : s->mas.index - min(s->mas.index, below(s, s->width));
}

static void *any_entry(struct side *s)
{
	switch (below(s, 16)) {
	case 0:
		return XA_ZERO_ENTRY;
	case 1:
		return (void *)(MAPLE_RESERVED_RANGE + below(s, 1000));
	default:
		return xa_mk_value(below(s, 1000));
	}
}

static void *any_entry_or_null(struct side *s)
{
	return below(s, 4) ? any_entry(s) : NULL;
}

static unsigned long note(struct side *s, const char *name, unsigned long result,
			  unsigned long a, unsigned long b, unsigned long c)
{
	s->log[s->calls++] = (struct outcome){
		name, { a, b, c }, result, s->mas.index, s->mas.last, s->mas.status,
	};
	return result;
}

#define ARGS(a, b, c, ...)	(unsigned long)(a), (unsigned long)(b), (unsigned long)(c)
#define CALL(s, name, self, ...) \
	note(s, #name, (unsigned long)(s)->f->name(self, ##__VA_ARGS__), \
	     ARGS(__VA_ARGS__ __VA_OPT__(,) 0, 0, 0))
#define MAS(s, name, ...)	CALL(s, name, &(s)->mas, ##__VA_ARGS__)
#define TREE(s, name, ...)	CALL(s, name, &(s)->tree, ##__VA_ARGS__)

static void set_range(struct side *s, unsigned long first, unsigned long last)
{
	mas_set_range(&s->mas, first, last);
	note(s, "mas_set_range", 0, first, last, 0);
	s->walked = s->partial = false;
}

static void step(struct side *s)
{
	bool stopped = s->mas.status == ma_overflow || s->mas.status == ma_underflow;
	unsigned long max = any_max(s), min = any_min(s);
	unsigned int which = below(s, 8);

	/* C follows a null node here, or takes the hole's part for the whole. */
	if ((stopped && !s->walked) || (s->partial && which >= 4))
		which = 0;

	switch (which) {
	case 0: MAS(s, mas_find, max); break;
	case 1: MAS(s, mas_find_range, max); break;
	case 2: MAS(s, mas_next, max); break;
	case 3: MAS(s, mas_next_range, max); break;
	case 4: MAS(s, mas_find_rev, min); break;
	case 5: MAS(s, mas_find_range_rev, min); break;
	case 6: MAS(s, mas_prev, min); break;
	case 7: MAS(s, mas_prev_range, min); break;
	}
}

static void store(struct side *s)
{
	struct ma_state *mas = &s->mas;
	void *entry = any_entry_or_null(s);
	unsigned long first, last;

	if (mas_is_active(mas) && below(s, 2)) {
		/* Where the state stands, as mm/ does. */
		first = mas->index + below(s, min(mas->last - mas->index, s->width) + 1);
		last = below(s, 2) && first ? mas->last : any_last(s, first);
		__mas_set_range(mas, first, last);
		note(s, "__mas_set_range", 0, first, last, 0);
	} else {
		first = any_index(s);
		set_range(s, first, any_last(s, first));
	}
	s->partial = false;

	switch (below(s, 3)) {
	case 0:
		MAS(s, mas_store, entry);
		break;
	case 1:
		MAS(s, mas_store_gfp, entry, GFP_ATOMIC);
		break;
	case 2:
		/* Whether C widens a null range now or at the store depends on its nodes. */
		if (s->f->mas_preallocate(mas, entry, GFP_ATOMIC))
			break;
		s->f->mas_store_prealloc(mas, entry);
		note(s, "mas_store_prealloc", 0, ARGS(entry, 0, 0));
	}
}

static void find_gap(struct side *s)
{
	unsigned long min = any_index(s), max = any_max(s), size = below(s, 2 * s->width);
	int err;

	set_range(s, 0, 0);
	if (below(s, 2)) {
		err = MAS(s, mas_empty_area, min, max, size);
	} else {
		/* C's count of the free indices wraps round in the whole space. */
		err = MAS(s, mas_empty_area_rev, min, max - (max == ULONG_MAX), size);
		/* Whether C records its EBUSY in the state depends on its nodes. */
		if (err == -EBUSY)
			s->log[s->calls - 1].status = ma_error;
	}
	if (err || !mas_is_active(&s->mas))
		set_range(s, min, min);
	else
		s->partial = true;
}

static void alloc_cyclic(struct side *s)
{
	unsigned long start = 0, low = any_index(s), high = any_max(s);
	void *entry = any_entry(s);
	int ret;

	set_range(s, 0, 0);
	ret = s->f->mas_alloc_cyclic(&s->mas, &start, entry, low, high, &s->cyclic, GFP_ATOMIC);
	if (ret < 0)
		mas_set(&s->mas, start);
	note(s, "mas_alloc_cyclic", ret, low, high, start ^ s->cyclic << 32);
}

static void advanced_call(struct side *s)
{
	unsigned long index = any_index(s);
	bool had_nodes = mt_height(&s->tree);

	switch (below(s, 20)) {
	case 0 ... 1:
		set_range(s, index, index);
		break;
	case 2:
		MAS(s, mas_walk);
		s->partial = false;
		break;
	case 3:
		s->f->mas_pause(&s->mas);
		note(s, "mas_pause", 0, 0, 0, 0);
		break;
	case 4:
		MAS(s, mas_erase);
		s->partial = false;
		break;
	case 5:
		find_gap(s);
		break;
	case 6:
		alloc_cyclic(s);
		break;
	case 7 ... 11:
		store(s);
		break;
	default:
		step(s);
	}
	/* After the store that makes the first node, C has a stale length for it. */
	if (!had_nodes && mt_height(&s->tree))
		set_range(s, index, index);
	/* After the store that frees the last node, C keeps a pointer to it. */
	if (s->mas.status == ma_start)
		mas_reset(&s->mas);
	if (s->mas.status != ma_overflow && s->mas.status != ma_underflow)
		s->walked = mas_is_active(&s->mas);
}

static void plain_call(struct side *s)
{
	unsigned long first = any_index(s), last = any_last(s, first), max = any_max(s);
	unsigned long min = any_min(s), size = below(s, s->width + 1), *out = &s->mas.index;
	void *entry = any_entry(s), *maybe = any_entry_or_null(s), *value = xa_mk_value(first / 2);
	const struct functions *f = s->f;
	struct maple_tree *mt = &s->tree;

	/* What comes back through a pointer is logged as the state's index. */
	mas_set(&s->mas, first);
	switch (below(s, 13)) {
	case 0: TREE(s, mtree_load, first); break;
	case 1: TREE(s, mtree_insert, first, entry, GFP_KERNEL); break;
	case 2: TREE(s, mtree_insert_range, first, last, entry, GFP_KERNEL); break;
	case 3: TREE(s, mtree_store, first, maybe, GFP_KERNEL); break;
	case 4: TREE(s, mtree_store_range, first, last - !!last, maybe, GFP_KERNEL); break;
	case 5: TREE(s, mtree_erase, first); break;
	case 6: TREE(s, mt_next, first, max); break;
	case 7: TREE(s, mt_prev, first, min); break;
	case 8:
		note(s, "mt_find", (long)f->mt_find(mt, out, max), first, max, 0);
		break;
	case 9:
		note(s, "mt_find_after", (long)f->mt_find_after(mt, out, max), first, max, 0);
		break;
	case 10:
		note(s, "mtree_alloc_range",
		     f->mtree_alloc_range(mt, out, value, size, first, max, GFP_KERNEL),
		     size, first, max);
		break;
	case 11:
		max -= max == ULONG_MAX;
		note(s, "mtree_alloc_rrange",
		     f->mtree_alloc_rrange(mt, out, value, size, first, max, GFP_KERNEL),
		     size, first, max);
		break;
	case 12:
		note(s, "mtree_alloc_cyclic",
		     f->mtree_alloc_cyclic(mt, out, value, first, max, &s->cyclic, GFP_KERNEL),
		     first, max, 0);
	}
}

/* Logs a hash of every range of a copy of the tree. */
static void digest(struct side *s)
{
	MA_STATE(mas, &s->copy, 0, 0);
	unsigned long hash = 0;
	void *entry;
	int err;

	mt_init_flags(&s->copy, s->tree.ma_flags & ~MT_FLAGS_HEIGHT_MASK);
	err = s->f->mtree_dup(&s->tree, &s->copy, GFP_ATOMIC);
	rcu_read_lock();
	while ((entry = s->f->mas_find(&mas, ULONG_MAX)))
		hash = ((hash * 31 + mas.index) * 31 + mas.last) * 31 + (unsigned long)entry;
	rcu_read_unlock();
	note(s, "mtree_dup", err, hash, mtree_empty(&s->copy), 0);
	s->f->mtree_destroy(&s->copy);
}

static void burst(struct side *s)
{
	s->calls = 0;
	mas_init(&s->mas, &s->tree, any_index(s));
	s->walked = s->partial = false;

	mas_lock(&s->mas);
	for (int i = 0; i < CALLS; i++)
		advanced_call(s);
	s->f->mas_destroy(&s->mas);
	mas_unlock(&s->mas);

	for (int i = 0; i < CALLS / 4; i++)
		plain_call(s);
	if (!below(s, 16))
		digest(s);
	/* Small trees start again often, since that is where the root holds an entry. */
	if (!below(s, s->space))
		s->f->mtree_destroy(&s->tree);
}

static void begin(struct side *s, const struct functions *f, unsigned long seed)
{
	static const unsigned long spaces[] = { 2, 6, 100, 1000, 30000 };

	s->f = f;
	s->cyclic = 0;
	prandom_seed_state(&s->random, seed);
	s->space = spaces[seed % ARRAY_SIZE(spaces)];
	s->width = 1 + below(s, min(s->space, 12));
	mt_init_flags(&s->tree, MT_FLAGS_ALLOC_RANGE | (seed & 1 ? MT_FLAGS_USE_RCU : 0));
}

static void show(struct kunit *test, const char *who, const struct outcome *o)
{
	kunit_err(test, "%-5s %s(%#lx, %#lx, %#lx) = %#lx, at %#lx..%#lx, status %lu\n", who,
		  o->name, o->args[0], o->args[1], o->args[2], o->result, o->index, o->last,
		  o->status);
}

static bool agree(struct kunit *test, const struct side *c, const struct side *rust)
{
	for (int i = 0; i < c->calls; i++) {
		const struct outcome *a = &c->log[i], *b = &rust->log[i];

		if (!strcmp(a->name, b->name) &&
		    !memcmp(a->args, b->args, sizeof(*a) - offsetof(struct outcome, args)))
			continue;
		for (int j = max(i - 6, 0); j < i; j++)
			show(test, "both", &c->log[j]);
		show(test, "C", a);
		show(test, "Rust", b);
		return false;
	}
	return true;
}

static void both_trees_give_the_same_answers(struct kunit *test)
{
	struct side *c = kunit_kzalloc(test, sizeof(*c), GFP_KERNEL);
	struct side *rust = kunit_kzalloc(test, sizeof(*rust), GFP_KERNEL);
	unsigned long calls = 0;
	int failures = 0;

	if (IS_ENABLED(CONFIG_MAPLE_TREE_RS))
		kunit_skip(test, "this kernel has no C tree");
	KUNIT_ASSERT_NOT_NULL(test, c);
	KUNIT_ASSERT_NOT_NULL(test, rust);

	for (unsigned long n = seed; failures < 8 && n - seed < seeds; n++) {
		bool same = true;

		begin(c, &theirs, n);
		begin(rust, &ours, n);
		for (int i = 0; same && i < BURSTS; i++) {
			burst(c);
			burst(rust);
			same = agree(test, c, rust);
			KUNIT_EXPECT_TRUE_MSG(test, same, "seed=%lu, burst %d", n, i);
			calls += c->calls;
			cond_resched();
		}
		failures += !same;
		theirs.mtree_destroy(&c->tree);
		ours.mtree_destroy(&rust->tree);
	}
	kunit_info(test, "%lu calls compared\n", calls);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(both_trees_give_the_same_answers),
	{}
};

static struct kunit_suite suite = {
	.name = "maple_rs_capi_differential",
	.test_cases = cases,
};
kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of maple_rs's C interface");
MODULE_LICENSE("GPL");
