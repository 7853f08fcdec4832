/* SPDX-License-Identifier: GPL-2.0 */
/* What the peers need beyond the kernel's user-space headers. Every C file is compiled with it. */

#include "shared.h"
#include <assert.h>
#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <linux/init.h>
#include <linux/overflow.h>
#include <linux/slab.h>

#define kvzalloc(size, gfp) calloc(1, size)
#define kvfree free

/* Only the maple tree frees through RCU. */
void free_maple_node(struct rcu_head *head);
#define kfree_rcu(node, head) call_rcu(&(node)->head, free_maple_node)

/*
 * A rwlock that spins and serves in order, as the kernel's does; the C library's sleeps and starves
 * writers. Each word counts writers in its low half and readers in its high half.
 */
typedef struct {
	u64 entered, left;
} rwlock_t;

#define A_READER (1ULL << 32)

static inline void take_turn(rwlock_t *lock, u64 who, u64 wait_for)
{
	u64 ahead = __atomic_fetch_add(&lock->entered, who, __ATOMIC_RELAXED);

	/* Unlike in the kernel, whoever is ahead can lose its CPU to the one who waits. */
	for (int spins = 0; (__atomic_load_n(&lock->left, __ATOMIC_ACQUIRE) ^ ahead) & wait_for; spins++)
		if (spins < 10000)
			caa_cpu_relax();
		else
			sched_yield();
}

#define rwlock_init(lock) (*(lock) = (rwlock_t){})
#define read_lock(lock) take_turn(lock, A_READER, A_READER - 1)
#define read_unlock(lock) __atomic_fetch_add(&(lock)->left, A_READER, __ATOMIC_RELEASE)
#define write_lock(lock) take_turn(lock, 1, ~0ULL)
#define write_unlock(lock) __atomic_fetch_add(&(lock)->left, 1, __ATOMIC_RELEASE)
