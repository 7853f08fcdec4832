// SPDX-License-Identifier: GPL-2.0
/*
 * A red-black tree of ranges, augmented with gaps and threaded on a list, under a rwlock.
 *
 * Its users embed the node in an object that they have anyway, so nodes come from a list that is
 * filled beforehand, and no operation pays for an allocation.
 */

#include <linux/rbtree_augmented.h>
#include <linux/slab.h>
#include <linux/spinlock.h>

#include "peer.h"

struct area {
	unsigned long first, last;
	struct rb_node rb;
	/* The widest hole in front of any area of this subtree. */
	unsigned long widest;
	struct area *prev, *next;
	void *value;
};

struct areas {
	struct rb_root root;
	struct area *head, *tail;
};

struct map {
	rwlock_t lock;
	struct areas areas;
	struct area *unused;
	size_t touched, capacity;
	struct area pool[];
};

#define to_area(node) rb_entry(node, struct area, rb)

static unsigned long start_after(const struct area *area)
{
	return area ? area->last + 1 : 0;
}

static unsigned long hole_before(struct area *area)
{
	return area->first - start_after(area->prev);
}

RB_DECLARE_CALLBACKS_MAX(static, gaps, struct area, rb, unsigned long, widest, hole_before)

static void hole_changed(struct area *area)
{
	if (area)
		gaps_propagate(&area->rb, NULL);
}

/* Adds an area between two neighbours. One of them always has a free link on the inner side. */
static int add(struct map *map, struct areas *areas, struct area *prev, struct area *next,
	       const struct extent *range)
{
	struct area *area = map->unused;

	if (area)
		map->unused = area->next;
	else if (map->touched < map->capacity)
		area = &map->pool[map->touched++];
	else
		return -ENOMEM;

	area->first = range->first;
	area->last = range->last;
	area->value = range->value;
	area->widest = 0;
	area->prev = prev;
	area->next = next;
	*(prev ? &prev->next : &areas->head) = area;
	*(next ? &next->prev : &areas->tail) = area;
	hole_changed(next);

	if (prev && !prev->rb.rb_right)
		rb_link_node(&area->rb, &prev->rb, &prev->rb.rb_right);
	else if (next)
		rb_link_node(&area->rb, &next->rb, &next->rb.rb_left);
	else
		rb_link_node(&area->rb, NULL, &areas->root.rb_node);
	hole_changed(area);
	rb_insert_augmented(&area->rb, &areas->root, &gaps);
	return 0;
}

static void unlink_area(struct map *map, struct area *area)
{
	struct areas *areas = &map->areas;

	rb_erase_augmented(&area->rb, &areas->root, &gaps);
	*(area->prev ? &area->prev->next : &areas->head) = area->next;
	*(area->next ? &area->next->prev : &areas->tail) = area->prev;
	hole_changed(area->next);
	area->next = map->unused;
	map->unused = area;
}

/* The area at @index, or else the next one. */
static struct area *find(struct areas *areas, unsigned long index)
{
	struct rb_node *node = areas->root.rb_node;
	struct area *found = NULL;

	while (node) {
		struct area *area = to_area(node);

		if (index > area->last) {
			node = node->rb_right;
			continue;
		}
		found = area;
		if (index >= area->first)
			break;
		node = node->rb_left;
	}
	return found;
}

static struct area *find_exact(struct areas *areas, unsigned long index)
{
	struct area *area = find(areas, index);

	return area && area->first <= index ? area : NULL;
}

static int add_before(struct map *map, struct area *next, const struct extent *range)
{
	return add(map, &map->areas, next ? next->prev : map->areas.tail, next, range);
}

/* Overwrites a range. *@at is what find() gives for its start, and then for the index after it. */
static int overwrite(struct map *map, struct area **at, const struct extent *range)
{
	struct area *area = *at, *next;

	if (area && area->first < range->first) {
		struct extent rest = { range->last + 1, area->last, area->value };

		area->last = range->first - 1;
		if (rest.last <= range->last)
			hole_changed(area->next);
		else if (add_before(map, area->next, &rest))
			return -ENOMEM;
		area = area->next;
	}

	/* An area that starts in the right place and is covered whole is only edited. */
	if (area && range->value && area->first == range->first && area->last <= range->last &&
	    (!area->next || area->next->first > range->last)) {
		area->value = range->value;
		if (area->last != range->last) {
			area->last = range->last;
			hole_changed(area->next);
		}
		*at = area->next;
		return 0;
	}

	for (; area && area->last <= range->last; area = next) {
		next = area->next;
		unlink_area(map, area);
	}
	if (area && area->first <= range->last) {
		area->first = range->last + 1;
		hole_changed(area);
	}
	*at = area;
	return range->value ? add_before(map, area, range) : 0;
}

/* The area after (@up) or before @from that is nearest to it and has a hole of @size in front. */
static __always_inline struct area *next_hole(struct area *from, unsigned long size, bool up)
{
	struct rb_node *node = &from->rb, *child;

#define ahead(node) (up ? (node)->rb_right : (node)->rb_left)
#define behind(node) (up ? (node)->rb_left : (node)->rb_right)
#define fits(node) ((node) && to_area(node)->widest >= size)
	do {
		if (fits(ahead(node))) {
			for (node = ahead(node); fits(behind(node)); node = behind(node))
				;
			continue;
		}
		do {
			child = node;
			node = rb_parent(child);
		} while (node && child == ahead(node));
	} while (node && hole_before(to_area(node)) < size);
#undef ahead
#undef behind
#undef fits
	return node ? to_area(node) : NULL;
}

/* Finds room in the hole before *@next, which is NULL for the one after the last area. */
static int find_room(struct areas *areas, const struct search *s, unsigned long *first,
		     struct area **next)
{
	struct area *area = find(areas, s->from_top ? s->max : s->min);

	for (;;) {
		unsigned long low = max(s->min, start_after(area ? area->prev : areas->tail));
		unsigned long end = area ? min(s->max + 1, area->first) : s->max + 1;

		if (low < end && end - low >= s->size) {
			*first = s->from_top ? end - s->size : low;
			*next = area;
			return 0;
		}
		if (s->from_top ? low == s->min : end > s->max)
			return -EBUSY;
		if (!s->from_top) {
			area = next_hole(area, s->size, true);
			continue;
		}
		area = area ? next_hole(area, s->size, false) : areas->tail;
		if (!area)
			return -EBUSY;
	}
}

static void *create(size_t capacity, bool readers, bool gaps)
{
	struct map *map;

	/* Room for a copy, and for the pieces of a store. */
	capacity = 2 * capacity + 2;
	map = kvzalloc(struct_size(map, pool, capacity), GFP_KERNEL);
	if (map) {
		rwlock_init(&map->lock);
		map->capacity = capacity;
	}
	return map;
}

static void destroy(void *map)
{
	kvfree(map);
}

static __always_inline u64 chase(void *data, const unsigned long *indices, size_t n, u64 zero)
{
	struct map *map = data;
	u64 sum = 0;

	while (n--) {
		struct area *area;

		read_lock(&map->lock);
		area = find_exact(&map->areas, *indices++ | (sum & zero));
		if (area)
			sum += (unsigned long)area->value;
		read_unlock(&map->lock);
	}
	return sum;
}

static u64 load(void *map, const unsigned long *indices, size_t n)
{
	return chase(map, indices, n, 0);
}

static __always_inline u64 walk(struct map *map, size_t passes, bool up)
{
	struct area *area;
	u64 sum = 0;

	while (passes--) {
		read_lock(&map->lock);
		for (area = up ? map->areas.head : map->areas.tail; area;
		     area = up ? area->next : area->prev)
			sum += entry_sum(area->first, area->last, area->value);
		read_unlock(&map->lock);
	}
	return sum;
}

static u64 iterate(void *map, size_t passes)
{
	return walk(map, passes, true);
}

static u64 iterate_back(void *map, size_t passes)
{
	return walk(map, passes, false);
}

static int store_run(void *data, const struct extent *range, size_t n)
{
	struct map *map = data;
	struct area *area;
	int err = 0;

	write_lock(&map->lock);
	area = n ? find(&map->areas, range->first) : NULL;
	for (; n && !err; n--, range++) {
		while (area && area->last < range->first)
			area = area->next;
		err = overwrite(map, &area, range);
	}
	write_unlock(&map->lock);
	return err;
}

static int store(void *data, const struct extent *range, size_t n)
{
	struct map *map = data;
	int err = 0;

	for (; n && !err; n--, range++) {
		struct area *area;

		write_lock(&map->lock);
		area = find(&map->areas, range->first);
		err = overwrite(map, &area, range);
		write_unlock(&map->lock);
	}
	return err;
}

static int insert(void *data, const struct extent *range, size_t n)
{
	struct map *map = data;
	int err = 0;

	for (; n && !err; n--, range++) {
		struct area *next;

		write_lock(&map->lock);
		next = find(&map->areas, range->first);
		err = next && next->first <= range->last ? -EEXIST : add_before(map, next, range);
		write_unlock(&map->lock);
	}
	return err;
}

static unsigned long erase_one(struct map *map, unsigned long index)
{
	struct area *area;
	void *value = NULL;

	write_lock(&map->lock);
	area = find_exact(&map->areas, index);
	if (area) {
		value = area->value;
		unlink_area(map, area);
	}
	write_unlock(&map->lock);
	return (unsigned long)value;
}

static u64 erase(void *map, const unsigned long *indices, size_t n)
{
	u64 sum = 0;

	while (n--)
		sum += erase_one(map, *indices++);
	return sum;
}

static int search(void *data, const struct search *s, size_t n, u64 *sum)
{
	struct map *map = data;
	int err = 0;

	for (; n && !err; n--, s++) {
		unsigned long first = 0;
		struct area *next;

		write_lock(&map->lock);
		err = find_room(&map->areas, s, &first, &next);
		write_unlock(&map->lock);
		*sum += first;
	}
	return err;
}

static int churn(void *data, const struct move *move, size_t n, struct extent *live, size_t entries,
		 unsigned long top, u64 *sum)
{
	struct map *map = data;

	for (; n && move->victim < entries; n--, move++) {
		struct search s = { .max = top, .size = move->size, .from_top = true };
		struct extent *old = &live[move->victim], new = *old;
		struct area *next;
		int err;

		write_lock(&map->lock);
		err = find_room(&map->areas, &s, &new.first, &next);
		new.last = new.first + move->size - 1;
		err = err ?: add_before(map, next, &new);
		write_unlock(&map->lock);
		if (err)
			return err;
		erase_one(map, old->first);
		*old = new;
		*sum += new.first;
	}
	return n ? -EINVAL : 0;
}

static int duplicate(void *data, size_t times, unsigned long probe, u64 *sum)
{
	struct map *map = data;
	int err = 0;

	write_lock(&map->lock);
	while (times-- && !err) {
		struct areas copy = {};
		struct area *area;

		for (area = map->areas.head; area && !err; area = area->next)
			err = add(map, &copy, copy.tail, NULL,
				  &(struct extent){ area->first, area->last, area->value });
		area = times ? NULL : find_exact(&copy, probe);
		if (area)
			*sum += (unsigned long)area->value;
		if (copy.tail) {
			copy.tail->next = map->unused;
			map->unused = copy.head;
		}
	}
	write_unlock(&map->lock);
	return err;
}

static size_t bytes(void *data)
{
	struct map *map = data;
	size_t total = 0;

	for (struct area *area = map->areas.head; area; area = area->next)
		total += sizeof(*area);
	return total;
}

const struct peer rbtree_peer = {
	create, destroy, load, iterate, iterate_back, store, store_run,
	insert, erase, search, churn, store_run, duplicate, bytes, chase,
};
