// SPDX-License-Identifier: GPL-2.0

//! The kernel's `Env` with counters, for rounds that are not timed.

use core::alloc::Layout;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use kernel::alloc::Flags;
use maple_rs::linux::Kernel;
use maple_rs::tree::{Deferred, Env, Event, Node};

pub(crate) static NODES: AtomicU64 = AtomicU64::new(0);
pub(crate) static WALKS: AtomicU64 = AtomicU64::new(0);

pub(crate) struct Counted;

// SAFETY: Each method is `Kernel`'s, whose nodes are arrays of the same words.
unsafe impl Env for Counted {
    const NOWAIT: Flags = Kernel::NOWAIT;
    const DEFERS_EMPTY_SUBTREES: bool = true;

    type Word = <Kernel as Env>::Word;
    type Flags = Flags;
    type ReadGuard = <Kernel as Env>::ReadGuard;
    type LockGuard<'a> = <Kernel as Env>::LockGuard<'a>;

    fn nowait(flags: Flags) -> Flags {
        Kernel::nowait(flags)
    }

    fn alloc_node(flags: Flags) -> Option<NonNull<Node<Self>>> {
        NODES.fetch_add(1, Relaxed);
        Kernel::alloc_node(flags).map(NonNull::cast)
    }

    unsafe fn free_node(node: NonNull<Node<Self>>) {
        // SAFETY: The contract is the same, and the node came from `Kernel`.
        unsafe { Kernel::free_node(node.cast()) }
    }

    unsafe fn retire_node(node: NonNull<Node<Self>>) {
        // SAFETY: The contract is the same, and the node came from `Kernel`.
        unsafe { Kernel::retire_node(node.cast()) }
    }

    fn alloc(layout: Layout, flags: Flags) -> Option<NonNull<u8>> {
        Kernel::alloc(layout, flags)
    }

    unsafe fn free(memory: NonNull<u8>, layout: Layout) {
        // SAFETY: The contract is the same, and the memory came from `Kernel`.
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

    fn trace(event: Event) {
        if event == Event::Walk {
            WALKS.fetch_add(1, Relaxed);
        }
    }
}
