// SPDX-License-Identifier: GPL-2.0
/* The checks behind lockdep.rs, which are made of macros. Built only with CONFIG_LOCKDEP. */

#include <linux/maple_tree.h>
#include <linux/sched/mm.h>

void maple_lockdep_reader(struct maple_tree *mt);
void maple_lockdep_writer(struct maple_tree *mt);
void maple_lockdep_begin(struct ma_state *mas);
void maple_lockdep_resume(struct ma_state *mas);
void maple_lockdep_may_sleep(void);
void maple_lockdep_lock_nested(struct maple_tree *mt);

/* Null for a tree whose external lock has not been named. */
static struct lockdep_map *lock_of(struct maple_tree *mt)
{
	return mt_external_lock(mt) ? mt->ma_external_lock : &mt->ma_lock.dep_map;
}

static bool is_locked(struct maple_tree *mt)
{
	return !lock_of(mt) || lock_is_held(lock_of(mt));
}

/* Tells one holding of the lock from the next. It is U32_MAX if the lock is not held. */
static u32 holding(struct maple_tree *mt)
{
	return lock_of(mt) ? lock_sequence(lock_of(mt)) : U32_MAX;
}

void maple_lockdep_reader(struct maple_tree *mt)
{
	RCU_LOCKDEP_WARN(!is_locked(mt) && !rcu_read_lock_held(),
			 "maple tree read without its lock or rcu_read_lock()");
}

void maple_lockdep_writer(struct maple_tree *mt)
{
	RCU_LOCKDEP_WARN(lock_of(mt) && !lock_is_held_type(lock_of(mt), 0),
			 "maple tree written without its lock");
}

void maple_lockdep_begin(struct ma_state *mas)
{
	mas->ld_seq = holding(mas->tree);
#ifdef CONFIG_RCU_STRICT_GRACE_PERIOD
	mas->rcu_gp = get_state_synchronize_rcu();
#endif
}

void maple_lockdep_resume(struct ma_state *mas)
{
	u32 now;

	if (!mas_is_active(mas))
		return maple_lockdep_begin(mas);

	now = holding(mas->tree);
	WARN_ONCE(now != mas->ld_seq && now != U32_MAX && mas->ld_seq != U32_MAX,
		  "maple state kept across an unlock: use mas_pause() or mas_reset()");
#ifdef CONFIG_RCU_STRICT_GRACE_PERIOD
	WARN_ONCE(!is_locked(mas->tree) && mt_in_rcu(mas->tree) &&
		  poll_state_synchronize_rcu(mas->rcu_gp),
		  "maple state kept across a grace period: use mas_pause() or mas_reset()");
#endif
}

void maple_lockdep_may_sleep(void)
{
	might_alloc(GFP_KERNEL);
}

void maple_lockdep_lock_nested(struct maple_tree *mt)
{
	spin_lock_nested(&mt->ma_lock, SINGLE_DEPTH_NESTING);
}
