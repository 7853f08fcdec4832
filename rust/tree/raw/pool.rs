// SPDX-License-Identifier: GPL-2.0

//! Nodes that were allocated ahead of a write, so that the write itself cannot fail.

use super::node::Blank;
use crate::tree::{Env, Node, Word};
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::Relaxed;

/// Why a write changed nothing.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Shortage {
    /// It needs a pool of this many nodes.
    Nodes(u32),
    /// No number of nodes would help: the tree would grow too deep.
    Hopeless,
}

/// A list of unused nodes, which it frees when it is dropped. Empty, it is a null pointer.
///
/// # Invariants
///
/// Each node of the list is a [`Blank`] that the pool owns. Its word `NEXT` is the address of the
/// next one, or zero, and its word `COUNT` is the length of the list from there on.
#[repr(transparent)]
pub(crate) struct Pool<E: Env>(Option<NonNull<Node<E>>>);

const NEXT: usize = 0;
const COUNT: usize = 1;

// SAFETY: The pool owns its nodes, which any thread may use and free.
unsafe impl<E: Env> Send for Pool<E> {}
// SAFETY: A shared pool only tells its length.
unsafe impl<E: Env> Sync for Pool<E> {}

impl<E: Env> Pool<E> {
    pub(crate) const fn new() -> Self {
        Self(None)
    }

    #[inline(always)]
    fn head(&self) -> Option<&[E::Word]> {
        // SAFETY: The pool owns the node, by the invariants.
        self.0.map(|node| &unsafe { node.as_ref() }.words()[..])
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> usize {
        self.head().map_or(0, |node| node[COUNT].load(Relaxed)) as usize
    }

    #[allow(dead_code, reason = "the C interface is built only in the kernel")]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Allocates until the pool holds `count` nodes, if there are `flags`, and says whether it does.
    #[inline]
    #[must_use]
    pub(crate) fn provide(&mut self, count: usize, flags: Option<E::Flags>) -> bool {
        for len in self.len()..count {
            let Some(blank) = flags.and_then(Blank::allocate) else {
                return false;
            };
            self.give(blank, len);
        }
        true
    }

    /// Allocates what a write lacked, and says whether that worked.
    #[must_use]
    pub(crate) fn mend(&mut self, shortage: Shortage, flags: E::Flags) -> bool {
        matches!(shortage, Shortage::Nodes(count) if self.provide(count as usize, Some(flags)))
    }

    /// Moves all nodes of `other` into this pool.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        if self.len() < other.len() {
            core::mem::swap(self, &mut other);
        }
        while let Some(blank) = other.take() {
            self.give(blank, self.len());
        }
    }

    /// Moves `most` nodes into a pool of their own, or all if there are fewer.
    #[cold]
    pub(super) fn split_off(&mut self, most: usize) -> Self {
        let mut other = Self::new();
        for (len, blank) in (0..most).zip(core::iter::from_fn(|| self.take())) {
            other.give(blank, len);
        }
        other
    }

    /// Adds a node to the `len` that the pool has.
    #[inline(always)]
    fn give(&mut self, blank: Blank<E>, len: usize) {
        let next = self.0.map_or(0, |next| next.as_ptr().expose_provenance());
        // INVARIANT: The node is a blank, and is linked below.
        self.0 = Some(blank.into_raw());
        if let Some(node) = self.head() {
            node[NEXT].store(next as u64, Relaxed);
            node[COUNT].store((len as u64).wrapping_add(1), Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn take(&mut self) -> Option<Blank<E>> {
        let next = self.head()?[NEXT].load(Relaxed) as usize;
        let next = NonNull::new(ptr::with_exposed_provenance_mut(next));
        let node = core::mem::replace(&mut self.0, next)?;
        // SAFETY: By the invariants, the node is a blank, which the pool has just forgotten.
        Some(unsafe { Blank::from_raw(node) })
    }

    #[cold]
    #[inline(never)]
    fn free_all(mut pool: core::mem::ManuallyDrop<Self>) {
        while let Some(blank) = pool.take() {
            blank.free();
        }
    }
}

impl<E: Env> Drop for Pool<E> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0.is_some() {
            Self::free_all(core::mem::ManuallyDrop::new(Self(self.0)));
        }
    }
}
