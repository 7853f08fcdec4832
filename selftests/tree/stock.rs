// SPDX-License-Identifier: GPL-2.0

//! The kernel as an environment, but with nodes that come from a static block.
//!
//! How deep the slab allocator goes depends on what it has in stock, so it cannot be part of a
//! stack measurement that is to repeat.

use core::{
    alloc::Layout,
    cell::UnsafeCell,
    mem::MaybeUninit,
    ptr::NonNull,
    sync::atomic::{AtomicU64, Ordering::AcqRel, Ordering::Acquire},
};
use kernel::alloc::Flags;
use maple_rs::{
    linux::Kernel,
    tree::{Deferred, Env, Event, Node},
};

const NODES: usize = 4096;

struct Block(UnsafeCell<MaybeUninit<[Node<Stocked>; NODES]>>);

// SAFETY: `STATE` gives each node to one owner at a time.
unsafe impl Sync for Block {}

static BLOCK: Block = Block(UnsafeCell::new(MaybeUninit::zeroed()));

/// The nodes that were handed out, in units of `TAKEN`, plus those of them that are still in use.
static STATE: AtomicU64 = AtomicU64::new(0);
const TAKEN: u64 = 1 << 32;

/// For private trees of some 50,000 entries.
pub(crate) struct Stocked;

// SAFETY: A node is handed out again only once all have been freed. The rest is the kernel's.
unsafe impl Env for Stocked {
    const NOWAIT: Flags = Kernel::NOWAIT;
    const DEFERS_EMPTY_SUBTREES: bool = true;

    type Word = AtomicU64;
    type Flags = Flags;
    type ReadGuard = <Kernel as Env>::ReadGuard;
    type LockGuard<'a> = ();

    #[inline(never)]
    fn alloc_node(_: Flags) -> Option<NonNull<Node<Self>>> {
        let take = |state| (state / TAKEN < NODES as u64).then_some(state + TAKEN + 1);
        let index = STATE.fetch_update(AcqRel, Acquire, take).ok()? / TAKEN;
        let nodes = BLOCK.0.get().cast::<Node<Self>>();
        NonNull::new(nodes.wrapping_add(index as usize))
    }

    #[inline(never)]
    unsafe fn free_node(_: NonNull<Node<Self>>) {
        let give = |state| Some(if state % TAKEN == 1 { 0 } else { state - 1 });
        let _ = STATE.fetch_update(AcqRel, Acquire, give);
    }

    /// Keeps the node for good.
    unsafe fn retire_node(_: NonNull<Node<Self>>) {}

    fn alloc(layout: Layout, flags: Flags) -> Option<NonNull<u8>> {
        Kernel::alloc(layout, flags)
    }

    unsafe fn free(memory: NonNull<u8>, layout: Layout) {
        // SAFETY: The memory came from `Kernel::alloc`.
        unsafe { Kernel::free(memory, layout) }
    }

    unsafe fn defer(head: NonNull<Deferred>, callback: unsafe extern "C" fn(*mut Deferred)) {
        // SAFETY: The contract is the same.
        unsafe { Kernel::defer(head, callback) }
    }

    fn drop_deferred(drop: impl FnOnce()) {
        Kernel::drop_deferred(drop);
    }

    fn synchronize() {
        Kernel::synchronize();
    }

    #[inline(always)]
    fn trace(event: Event) {
        Kernel::trace(event);
    }
}
