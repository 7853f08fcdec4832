// SPDX-License-Identifier: GPL-2.0

//! The memory of a node, and the tagged pointer that a leaf or an inner node is known by.
//!
//! ```text
//!                 root word
//!                     |
//!         +-----------v-----------+        an inner node has, for each child:
//!         | pivot |  99 |  2^64-1 |          the last index that the child covers
//!         | link  |  *  |    *    |          its address, with its kind in the low bits
//!         | summ. |  s  |    s    |          what lies below it (summary.rs)
//!         +----------|-------|----+
//!          +---------+       +------+
//!   +------v--------------+  +------v--------------+     a leaf has:
//!   | version, free slots |  | version, free slots |
//!   | order: 1 0          |  | order: 0            |       its slots, by ascending index
//!   | slot 0: 40-99 = b   |  | slot 0: 120-129 = c |       first, last and value
//!   | slot 1: 10-19 = a   |  +---------------------+
//!   +---------------------+
//! ```
//!
//! A dense leaf has a value for each of 42 consecutive indices instead.
//!
//! All are 48 words. `inner/mod.rs` and `leaf/layout.rs` say which word holds what, and nothing else
//! knows. A node goes through these types in its life:
//!
//! `Blank` (owned by a pool) → a draft (being filled) → `Leaf` or `Inner` (shared) → freed.

use super::cpu;
use crate::tree::{Env, Node, Word};
use core::marker::PhantomData;
use core::ops::Range;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::Relaxed;

/// The low bits of a link to a leaf.
pub(super) const LEAF_TAG: u64 = 0b010;
/// The low bits of a link to an inner node.
pub(super) const INNER_TAG: u64 = 0b110;

/// Whether a root word links to a node. As in C, a value that looks so is kept in a leaf.
#[inline(always)]
pub(super) fn is_link(word: u64) -> bool {
    word & 3 == LEAF_TAG
}

/// The right to change which words a leaf of a tree holds as its values.
pub(crate) struct Licence(());

impl Licence {
    /// # Safety
    ///
    /// The caller is the tree's only writer. The tree may own each word that this is used to store,
    /// and the caller sees to each that it takes out.
    #[inline(always)]
    pub(super) unsafe fn new() -> Self {
        Self(())
    }
}

/// A node whose words mean nothing yet. Dropping it leaks the node.
///
/// # Invariants
///
/// It came from [`Env::alloc_node`], and nothing else refers to it.
pub(super) struct Blank<E: Env>(NonNull<Node<E>>);

impl<E: Env> Blank<E> {
    #[inline(always)]
    pub(super) fn allocate(flags: E::Flags) -> Option<Self> {
        // INVARIANT: The node has just been allocated.
        E::alloc_node(flags).map(Self)
    }

    /// # Safety
    ///
    /// `node` came from [`Blank::into_raw`], and is taken back only once.
    #[inline(always)]
    pub(super) unsafe fn from_raw(node: NonNull<Node<E>>) -> Self {
        Self(node)
    }

    #[inline(always)]
    pub(super) fn into_raw(self) -> NonNull<Node<E>> {
        self.0
    }

    #[inline(always)]
    pub(super) fn free(self) {
        // SAFETY: By the invariants.
        unsafe { E::free_node(self.0) }
    }
}

/// A shared pointer to a node. It keeps the tag of its link, which then costs nothing to take off.
///
/// # Invariants
///
/// The pointer is `TAG` bytes after a node from [`Env::alloc_node`], which is not freed while the
/// pointer is used, other than by [`Tagged::is`]. Freeing is `unsafe`, and whoever does it answers
/// for that.
#[repr(transparent)]
pub(super) struct Tagged<'a, E: Env, const TAG: u64>(NonNull<u8>, PhantomData<&'a Node<E>>);

impl<'a, E: Env, const TAG: u64> Tagged<'a, E, TAG> {
    #[inline(always)]
    pub(super) fn new(blank: Blank<E>) -> Self {
        // SAFETY: Nothing else refers to the node, so nothing can free it.
        unsafe { Self::of(blank.0) }
    }

    /// # Safety
    ///
    /// `node` came from [`Env::alloc_node`], and is not freed while the result is used.
    #[inline(always)]
    pub(super) unsafe fn of(node: NonNull<Node<E>>) -> Self {
        // SAFETY: A node is larger than any tag.
        Self(unsafe { node.cast().add(TAG as usize) }, PhantomData)
    }

    /// # Safety
    ///
    /// `link` came from [`Tagged::link`] with this tag, and its node is not freed while the result
    /// is used.
    #[inline(always)]
    pub(super) unsafe fn from_link(link: u64) -> Self {
        debug_assert_eq!(link & 7, TAG);
        let pointer = ptr::with_exposed_provenance_mut(link as usize);
        // SAFETY: The word was a pointer that is not null.
        Self(unsafe { NonNull::new_unchecked(pointer) }, PhantomData)
    }

    /// Returns the word that a parent or the root keeps.
    #[inline(always)]
    pub(super) fn link(self) -> u64 {
        self.0.as_ptr().expose_provenance() as u64
    }

    #[inline(always)]
    pub(super) fn node(self) -> NonNull<Node<E>> {
        // SAFETY: By the invariants, this is the start of the same allocation.
        unsafe { self.0.sub(TAG as usize).cast() }
    }

    /// Whether both are of one node, which may have been freed.
    #[inline(always)]
    pub(super) fn is(self, other: Self) -> bool {
        self.0 == other.0
    }

    /// Every index is a constant plus a slot or a rank, so no bounds check is left in the code.
    #[inline(always)]
    pub(super) fn word(self, index: usize) -> &'a E::Word {
        // SAFETY: By the invariants, the node is allocated.
        &unsafe { self.node().as_ref() }.words()[index]
    }

    #[inline(always)]
    pub(super) fn words(self, range: Range<usize>) -> &'a [E::Word] {
        // SAFETY: By the invariants, the node is allocated.
        &unsafe { self.node().as_ref() }.words()[range]
    }

    #[inline(always)]
    pub(super) fn get(self, index: usize) -> u64 {
        self.word(index).load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn set(self, index: usize, value: u64) {
        self.word(index).store(value, Relaxed)
    }

    /// Starts to fetch the cache line of a word, so that its miss overlaps with others.
    #[inline(always)]
    pub(super) fn prefetch<const INDEX: usize>(self) {
        cpu::prefetch::<INDEX>(self.0.as_ptr());
    }
}

/// Implements `Copy` for handles into a tree; deriving it would ask for `E: Copy`.
macro_rules! impl_copy {
    ($($name:ident $(<$constant:ident: $type:ty>)?),*) => {$(
        impl<E: Env $(, const $constant: $type)?> Copy for $name<'_, E $(, $constant)?> {}
        impl<E: Env $(, const $constant: $type)?> Clone for $name<'_, E $(, $constant)?> {
            #[inline(always)]
            fn clone(&self) -> Self {
                *self
            }
        }
    )*};
}

pub(super) use impl_copy;

impl_copy!(Tagged<TAG: u64>);
