// SPDX-License-Identifier: GPL-2.0

//! Nodes that were allocated ahead of a write, so that the write itself cannot fail.

use super::node::Node;
use super::Shortage;
use crate::tree::Env;
use core::ptr::{self, NonNull};

/// A list of unused nodes, which it frees when it is dropped. Empty, it is a null pointer.
///
/// # Invariants
///
/// The pool owns each node of the list. A node's word `NEXT` is the address of the next one, or
/// zero, and its word `COUNT` is the length of the list from there on.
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

    fn head(&self) -> Option<&Node<E>> {
        // SAFETY: The pool owns the node, by the invariants.
        self.0.map(|node| unsafe { node.as_ref() })
    }

    pub(crate) fn len(&self) -> usize {
        self.head().map_or(0, |node| node.get(COUNT) as usize)
    }

    #[allow(dead_code, reason = "the C interface is built only in the kernel")]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    /// Allocates until the pool holds `count` nodes.
    #[inline]
    pub(crate) fn provide(&mut self, count: usize, flags: E::Flags) -> Result<(), Shortage> {
        for _ in self.len()..count {
            let node = E::alloc_node(flags).ok_or(Shortage(count))?;
            // SAFETY: The node has just been allocated.
            self.give(unsafe { node.as_ref() });
        }
        Ok(())
    }

    /// Allocates what a write lacked, and says whether that worked.
    pub(crate) fn mend(&mut self, shortage: Shortage, flags: E::Flags) -> bool {
        shortage != Shortage::HOPELESS && self.provide(shortage.0, flags).is_ok()
    }

    /// Moves all nodes of `other` into this pool.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        if self.len() < other.len() {
            core::mem::swap(self, &mut other);
        }
        while let Some(node) = other.take() {
            self.give(node);
        }
    }

    #[inline(always)]
    fn give(&mut self, node: &Node<E>) {
        // INVARIANT: Both callers own the node, and it is linked here.
        let next = self.0.map_or(0, |next| next.as_ptr().expose_provenance());
        node.set(NEXT, next as u64);
        node.set(COUNT, (self.len() as u64).wrapping_add(1));
        self.0 = Some(node.into());
    }

    /// Gives up a node, which lives until the caller or the tree that it joins frees it.
    #[inline(always)]
    pub(super) fn take<'a>(&mut self) -> Option<&'a Node<E>> {
        // SAFETY: The pool owns the node, by the invariants, and forgets it below.
        let node = unsafe { self.0?.as_ref() };
        self.0 = NonNull::new(ptr::with_exposed_provenance_mut(node.get(NEXT) as usize));
        Some(node)
    }

    #[cold]
    #[inline(never)]
    fn free_all(head: NonNull<Node<E>>) {
        let mut pool = core::mem::ManuallyDrop::new(Self(Some(head)));
        while let Some(node) = pool.take() {
            // SAFETY: The node was the pool's alone, and it came from `alloc_node`.
            unsafe { E::free_node(node.into()) };
        }
    }
}

impl<E: Env> Drop for Pool<E> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Some(head) = self.0 {
            Self::free_all(head);
        }
    }
}
