// SPDX-License-Identifier: GPL-2.0

//! The kernel as a tree's environment: a slab cache for nodes, and RCU.

// The drop-in kernel uses this file too, but has other tracepoints and is never unloaded.
#[cfg(MODULE)]
use super::{observe, unload};
use crate::tree::{Deferred, Env, Error, Node, Private, Refused};
use core::alloc::Layout;
use core::ptr::{self, NonNull};
use core::sync::atomic::{AtomicPtr, AtomicU64, Ordering::Relaxed};
use kernel::alloc::{allocator::Kmalloc, flags, Allocator, Flags, NumaNode};
use kernel::bindings;
use kernel::error::code;
use kernel::ffi::c_void;
use kernel::str::CStrExt;
use kernel::sync::{lock::spinlock::SpinLockGuard, rcu};

// The slab calls, which `nodes.c` counts.
#[allow(improper_ctypes)]
extern "C" {
    fn maple_rs_alloc_node(cache: *mut bindings::kmem_cache, gfp: bindings::gfp_t) -> *mut c_void;
    fn maple_rs_free_node(cache: *mut bindings::kmem_cache, node: *mut c_void);
    fn maple_rs_retire_node(head: *mut c_void, node: *mut c_void);
}

/// The environment of trees in the kernel.
pub struct Kernel;

type Callback<Head> = unsafe extern "C" fn(*mut Head);

/// The cache of a [`NodeCache`], or null while there is none.
static NODES: AtomicPtr<bindings::kmem_cache> = AtomicPtr::new(ptr::null_mut());

/// Keeps the slab cache for nodes in existence.
pub(crate) struct NodeCache(());

impl NodeCache {
    /// Creates the cache. This works as soon as the slab allocator does.
    ///
    /// # Safety
    ///
    /// It is called once, before any node is allocated, and the result outlives every node.
    pub(crate) unsafe fn new(name: &'static core::ffi::CStr) -> kernel::error::Result<Self> {
        let mut args = bindings::kmem_cache_args {
            align: align_of::<Node<Kernel>>() as u32,
            // With its header, a sheaf then fills 512 bytes.
            sheaf_capacity: 60,
            ..Default::default()
        };
        let size = size_of::<Node<Kernel>>() as u32;
        // A cache of its own shows in /proc/slabinfo, and reports leaks when it is destroyed.
        let flags = 1 << bindings::_slab_flag_bits__SLAB_NO_MERGE;
        // SAFETY: The name is a static C string, and the arguments are valid during the call.
        let cache = unsafe {
            bindings::__kmem_cache_create_args(name.as_char_ptr(), size, &mut args, flags)
        };
        NODES.store(cache, Relaxed);
        NonNull::new(cache).map(|_| Self(())).ok_or(code::ENOMEM)
    }

    /// Gives unused slabs back to the page allocator.
    #[cfg(CONFIG_DEBUG_MAPLE_TREE)]
    pub(crate) fn shrink() {
        // SAFETY: The cache exists while this code can run, by the contract of `new`.
        unsafe { bindings::kmem_cache_shrink(NODES.load(Relaxed)) };
    }
}

impl Drop for NodeCache {
    fn drop(&mut self) {
        // SAFETY: `new` created the cache, and no node is in use. This waits for retired ones.
        unsafe { bindings::kmem_cache_destroy(NODES.swap(ptr::null_mut(), Relaxed)) };
    }
}

impl Kernel {
    /// Converts C's `gfp_t`.
    #[inline(always)]
    pub const fn flags(gfp: bindings::gfp_t) -> Flags {
        // SAFETY: `Flags` is a `gfp_t` and nothing else, but has no public conversions.
        unsafe { core::mem::transmute(gfp) }
    }

    /// Converts to C's `gfp_t`.
    #[inline(always)]
    pub const fn gfp(flags: Flags) -> bindings::gfp_t {
        // SAFETY: As above.
        unsafe { core::mem::transmute(flags) }
    }

    /// Whether an allocation with these flags may sleep.
    #[inline(always)]
    pub const fn may_sleep(flags: Flags) -> bool {
        Self::gfp(flags) & (1 << bindings::___GFP_DIRECT_RECLAIM_BIT) != 0
    }
}

// SAFETY: Memory comes from the slab allocator, and grace periods are RCU's.
unsafe impl Env for Kernel {
    const NOWAIT: Flags = flags::GFP_NOWAIT;
    const DEFERS_EMPTY_SUBTREES: bool = true;

    type Word = AtomicU64;
    type Flags = Flags;
    type ReadGuard = rcu::Guard;
    type LockGuard<'a> = SpinLockGuard<'a, ()>;

    #[inline(always)]
    fn nowait(flags: Flags) -> Flags {
        const SLEEPS: u32 =
            1 << bindings::___GFP_DIRECT_RECLAIM_BIT | 1 << bindings::___GFP_NOFAIL_BIT;
        Self::flags(Self::gfp(flags) & !SLEEPS | bindings::__GFP_NOWARN)
    }

    #[inline]
    fn alloc_node(flags: Flags) -> Option<NonNull<Node<Self>>> {
        // SAFETY: The cache exists while this code can run, by the contract of `NodeCache::new`.
        let node = unsafe { maple_rs_alloc_node(NODES.load(Relaxed), Self::gfp(flags)) };
        NonNull::new(node.cast())
    }

    #[inline]
    unsafe fn free_node(node: NonNull<Node<Self>>) {
        // SAFETY: The node came from this cache, and is unused.
        unsafe { maple_rs_free_node(NODES.load(Relaxed), node.as_ptr().cast()) }
    }

    #[inline]
    unsafe fn retire_node(node: NonNull<Node<Self>>) {
        // SAFETY: The node is a slab object that only readers still use, and the head is inside it.
        unsafe { maple_rs_retire_node(Node::deferred(node).cast(), node.as_ptr().cast()) }
    }

    #[inline]
    fn alloc(layout: Layout, flags: Flags) -> Option<NonNull<u8>> {
        Kmalloc::alloc(layout, flags, NumaNode::NO_NODE)
            .ok()
            .map(NonNull::cast)
    }

    #[inline]
    unsafe fn free(memory: NonNull<u8>, layout: Layout) {
        // SAFETY: The memory came from `alloc`, with this layout.
        unsafe { Kmalloc::free(memory, layout) }
    }

    #[inline]
    unsafe fn defer(head: NonNull<Deferred>, callback: Callback<Deferred>) {
        // SAFETY: `Deferred` has the layout of an `rcu_head`, and its name, by which CFI
        // tells function types apart.
        // The callback's module waits for it before it goes; see `super::unload`.
        unsafe {
            let callback = core::mem::transmute::<Callback<Deferred>, Callback<_>>(callback);
            bindings::call_rcu(head.as_ptr().cast(), Some(callback));
        }
        #[cfg(MODULE)]
        unload::note_deferral();
    }

    #[cfg(MODULE)]
    #[inline]
    fn drop_deferred(drop: impl FnOnce()) {
        unload::watch_for_deferrals(drop);
    }

    fn synchronize() {
        rcu::synchronize_rcu();
    }

    #[cfg(MODULE)]
    #[inline(always)]
    fn trace(event: crate::tree::Event) {
        observe::trace(event);
    }

    #[cfg(all(MODULE, CONFIG_RUST_DEBUG_ASSERTIONS))]
    #[inline(never)]
    fn audit(find_flaw: impl FnOnce() -> Option<crate::tree::Flaw>) {
        let wanted = crate::module_parameters::validate.value();
        if let Some(flaw) = wanted.then(find_flaw).flatten() {
            kernel::pr_err!("after a write, {}\n", format_args!("{flaw}"));
            kernel::warn_on!(true);
        }
    }
}

impl From<Error> for kernel::error::Error {
    #[inline]
    fn from(error: Error) -> Self {
        match error {
            Error::InvalidRange => code::EINVAL,
            Error::Occupied => code::EEXIST,
            Error::Vacant => code::ENOENT,
            Error::NoRoom => code::EBUSY,
            Error::NoMemory => code::ENOMEM,
        }
    }
}

impl From<Private> for kernel::error::Error {
    #[inline]
    fn from(Private: Private) -> Self {
        code::EPERM
    }
}

impl<T> From<Refused<T>> for kernel::error::Error {
    #[inline]
    fn from(refused: Refused<T>) -> Self {
        refused.error.into()
    }
}
