// SPDX-License-Identifier: GPL-2.0

//! The simplest environment: the global allocator, and no lock-free readers.

use crate::tree::{Deferred, Env, Node};
use core::alloc::Layout;
use core::convert::Infallible;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU64;

/// An environment that needs only `alloc`. Its trees are read through their writer.
pub struct Heap<const FANOUT: usize = 15>;

// SAFETY: Memory comes from the global allocator. No read guard can exist, so a grace period is
// over as soon as it begins.
unsafe impl<const FANOUT: usize> Env for Heap<FANOUT> {
    const FANOUT: usize = FANOUT;
    const NOWAIT: () = ();

    type Word = AtomicU64;
    type Flags = ();
    type ReadGuard = Infallible;
    type LockGuard<'a> = Infallible;

    unsafe fn retire_node(node: NonNull<Node<Self>>) {
        // SAFETY: There are no readers.
        unsafe { Self::free_node(node) }
    }

    fn alloc(layout: Layout, (): ()) -> Option<NonNull<u8>> {
        let nonzero = (layout.size() > 0).then_some(layout)?;
        // SAFETY: The size is not zero.
        NonNull::new(unsafe { alloc::alloc::alloc(nonzero) })
    }

    unsafe fn free(memory: NonNull<u8>, layout: Layout) {
        // SAFETY: The memory came from `alloc`, with this layout.
        unsafe { alloc::alloc::dealloc(memory.as_ptr(), layout) }
    }

    unsafe fn defer(head: NonNull<Deferred>, callback: unsafe extern "C" fn(*mut Deferred)) {
        // SAFETY: There are no readers.
        unsafe { callback(head.as_ptr()) }
    }

    fn synchronize() {}
}
