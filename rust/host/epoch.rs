// SPDX-License-Identifier: GPL-2.0

//! An environment with lock-free readers, on `crossbeam-epoch` in the place of RCU.

use super::Heap;
use crate::tree::{Deferred, Env, Node};
use core::alloc::Layout;
use core::convert::Infallible;
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Release};
use core::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::Arc;

/// An environment for threads. Readers hold the guard of [`Epoch::pin`].
pub struct Epoch<const FANOUT: usize = 15>;

/// A pin of the default collector. A bare `Guard` could be one of any collector, or of none.
pub struct Pinned(#[expect(dead_code, reason = "held for its drop")] crossbeam_epoch::Guard);

impl<const FANOUT: usize> Epoch<FANOUT> {
    /// Enters a read-side critical section. The pin serves trees of every fan-out.
    #[inline]
    pub fn pin() -> Pinned
    where
        dyn Usual<Epoch, Holds = ()>: Usual<Self, Holds = ()>,
    {
        Pinned(crossbeam_epoch::pin())
    }
}

/// A bound that always holds. In `Epoch::pin()` the default of `FANOUT` does not apply, and the
/// compiler takes it from the trait object instead.
pub trait Usual<E> {
    type Holds;
}

impl<T: ?Sized, E> Usual<E> for T {
    type Holds = ();
}

// SAFETY: Memory comes from the global allocator. The default collector runs a deferred function
// only after the pins of its time are gone, and every read guard is such a pin.
unsafe impl<const FANOUT: usize> Env for Epoch<FANOUT> {
    const FANOUT: usize = FANOUT;
    const NOWAIT: () = ();
    const DEFERS_EMPTY_SUBTREES: bool = true;

    type Word = AtomicU64;
    type Flags = ();
    type ReadGuard = Pinned;
    type LockGuard<'a> = Infallible;

    unsafe fn retire_node(node: NonNull<Node<Self>>) {
        // SAFETY: Once its readers are done, any thread may free the node.
        unsafe { crossbeam_epoch::pin().defer_unchecked(move || Self::free_node(node)) }
    }

    fn alloc(layout: Layout, (): ()) -> Option<NonNull<u8>> {
        Heap::<FANOUT>::alloc(layout, ())
    }

    unsafe fn free(memory: NonNull<u8>, layout: Layout) {
        // SAFETY: The memory came from `Heap::alloc`, with this layout.
        unsafe { Heap::<FANOUT>::free(memory, layout) }
    }

    unsafe fn defer(head: NonNull<Deferred>, callback: unsafe extern "C" fn(*mut Deferred)) {
        // SAFETY: The caller says that any thread may make the call after a grace period.
        unsafe { crossbeam_epoch::pin().defer_unchecked(move || callback(head.as_ptr())) }
    }

    fn synchronize() {
        let over = Arc::new(AtomicBool::new(false));
        let signal = Arc::clone(&over);
        crossbeam_epoch::pin().defer(move || signal.store(true, Release));
        while !over.load(Acquire) {
            crossbeam_epoch::pin().flush();
            std::thread::yield_now();
        }
    }
}
