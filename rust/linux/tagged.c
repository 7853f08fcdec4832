// SPDX-License-Identifier: GPL-2.0
/*
 * With allocation profiling, every allocation needs a tag, and only C's macros
 * can define one. Both the module and the drop-in kernel build this file.
 */

#include <linux/slab.h>

#ifdef CONFIG_MEM_ALLOC_PROFILING
void *maple_rs_alloc_node(struct kmem_cache *cache, gfp_t gfp);

void *maple_rs_alloc_node(struct kmem_cache *cache, gfp_t gfp)
{
	return kmem_cache_alloc(cache, gfp);
}
#endif
