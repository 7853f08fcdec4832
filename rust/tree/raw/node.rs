// SPDX-License-Identifier: GPL-2.0

//! Nodes, the links between them, and the root: all that turns a word into a reference.
//!
//! A reference with the lifetime `'a` comes from a [`Root`] or a pool. It is for whoever frees
//! nodes to see that no such reference is used afterwards; see [`super::Editor::new`].

use super::cpu::{self, add_below};
use super::leaf::Leaf;
use super::RawEntry;
use crate::tree::{Deferred, Env, Word};
use core::marker::PhantomData;
use core::ops::Deref;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The memory of a leaf or an inner node: six cache lines.
#[repr(C, align(64))]
pub struct Node<E: Env>([E::Word; WORDS]);

const WORDS: usize = 48;

impl<E: Env> Node<E> {
    /// Returns the part of a retired node that an [`Env`] may use to queue it.
    ///
    /// Readers never read that part of an inner node, and discard what they read from a dead leaf.
    pub fn deferred(node: NonNull<Self>) -> *mut Deferred {
        node.as_ptr().cast::<E::Word>().wrapping_add(GAPS).cast()
    }

    /// Undoes [`Node::deferred`].
    pub(super) fn of_deferred(head: *mut Deferred) -> *mut Self {
        head.cast::<E::Word>().wrapping_sub(GAPS).cast()
    }

    #[inline(always)]
    pub(super) fn word(&self, index: usize) -> &E::Word {
        // Every index is a constant plus a slot of four bits, so this folds away where it counts.
        &self.0[index.min(WORDS - 1)]
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> u64 {
        self.word(index).load(Relaxed)
    }

    #[inline(always)]
    pub(super) fn set(&self, index: usize, value: u64) {
        self.word(index).store(value, Relaxed)
    }
}

impl<E: Env> Default for Node<E> {
    fn default() -> Self {
        Self(core::array::from_fn(|_| E::Word::new(0)))
    }
}

/// What leaves and inner nodes have in common: they are sorted lists that can be built anew.
pub(crate) trait Kind<'a>: Copy {
    type Env: Env;
    type Item: Copy;

    /// The most items in a node.
    const CAPACITY: u32;

    /// A node with fewer items than this is merged with a neighbour, if memory allows.
    const MINIMUM: u32 = Self::CAPACITY / 3 + 1;

    fn from_link(link: Link<'a, Self::Env>) -> Option<Self>;
    fn len(self) -> u32;
    /// Returns the items from `start` up to `end`. Writers must be excluded.
    fn items(self, start: u32, end: u32) -> impl Iterator<Item = Self::Item>;

    /// Begins a node, which gets its items with `put` and is of no other use until `seal`.
    fn draft(node: &'a Node<Self::Env>) -> Self;
    fn put(self, rank: u32, item: Self::Item);
    /// Returns the last index of the item that was put at `rank`.
    fn end_of(self, rank: u32) -> u64;
    fn seal(self, len: u32, min: u64, max: u64) -> Child<'a, Self::Env>;
}

/// A reference to a sealed node of either kind.
pub(crate) enum Link<'a, E: Env> {
    Leaf(Leaf<'a, E>),
    Inner(Inner<'a, E>),
}

/// The low bits of a link.
pub(super) const LEAF_TAG: u64 = 0b010;
const INNER_TAG: u64 = 0b110;

/// Whether a root word links to a node. As in C, a value that looks so is kept in a leaf.
#[inline(always)]
pub(crate) fn is_link(word: u64) -> bool {
    word & 3 == LEAF_TAG
}

/// A reference to a node that keeps the tag of its link, which then costs nothing to take off.
///
/// # Invariants
///
/// The pointer is `TAG` bytes after a `&'a Node<E>`.
#[repr(transparent)]
pub(super) struct Tagged<'a, E: Env, const TAG: u64>(NonNull<u8>, PhantomData<&'a Node<E>>);

impl<'a, E: Env, const TAG: u64> From<&'a Node<E>> for Tagged<'a, E, TAG> {
    fn from(node: &'a Node<E>) -> Self {
        // SAFETY: A node is larger than any tag.
        Self(
            unsafe { NonNull::from(node).cast().add(TAG as usize) },
            PhantomData,
        )
    }
}

impl<E: Env, const TAG: u64> Tagged<'_, E, TAG> {
    /// Starts to fetch the cache line of a word, so that its miss overlaps with others.
    #[inline(always)]
    pub(super) fn prefetch<const INDEX: usize>(self) {
        cpu::prefetch::<INDEX>(self.0.as_ptr());
    }
}

impl<E: Env, const TAG: u64> Deref for Tagged<'_, E, TAG> {
    type Target = Node<E>;

    fn deref(&self) -> &Node<E> {
        // SAFETY: By the invariants.
        unsafe { self.0.sub(TAG as usize).cast().as_ref() }
    }
}

impl<E: Env> Link<'_, E> {
    fn to_word(self) -> u64 {
        let (Self::Leaf(Leaf(Tagged(link, _))) | Self::Inner(Inner(Tagged(link, _)))) = self;
        link.as_ptr().expose_provenance() as u64
    }

    /// # Safety
    ///
    /// `word` came from [`Link::to_word`], and that node is not freed while the result is used.
    #[inline(always)]
    unsafe fn from_word(word: u64) -> Self {
        // SAFETY: The word was a pointer that is not null, and the caller vouches for its node.
        let link =
            unsafe { NonNull::new_unchecked(ptr::with_exposed_provenance_mut(word as usize)) };
        match word & (INNER_TAG ^ LEAF_TAG) {
            0 => Self::Leaf(Leaf(Tagged(link, PhantomData))),
            _ => Self::Inner(Inner(Tagged(link, PhantomData))),
        }
    }
}

/// A link as its parent keeps it.
pub(crate) struct Child<'a, E: Env> {
    pub(super) link: Link<'a, E>,
    /// The last index that the child covers.
    max: u64,
    /// No hole below the child is larger; see [`super::gap`].
    gap: u64,
}

/// The gap of a child whose holes may have any size.
pub(super) const UNMEASURED: u64 = u64::MAX;

impl<'a, E: Env> Child<'a, E> {
    /// Describes a node that has just been sealed.
    pub(super) fn new(link: Link<'a, E>, max: u64) -> Self {
        let gap = UNMEASURED;
        Self { link, max, gap }
    }
}

/// An inner node. Once it is sealed, only its gaps change, and a child for one of the same range.
///
/// # Invariants
///
/// Each of the first `len` children is a link. The pivots after them are `u64::MAX`.
pub(crate) struct Inner<'a, E: Env>(pub(super) Tagged<'a, E, INNER_TAG>);

/// The index before the node's first, then the last index of each child: two cache lines.
const PIVOTS: usize = 0;
const CHILDREN: usize = 16;
const MAX: usize = 31;
const GAPS: usize = 32;
const LEN: usize = 47;

impl<'a, E: Env> Inner<'a, E> {
    /// Returns the first and the last index that the node covers.
    pub(crate) fn bounds(self) -> (u64, u64) {
        (self.0.get(PIVOTS).wrapping_add(1), self.0.get(MAX))
    }

    pub(super) fn covers(self, index: u64) -> bool {
        let (min, max) = self.bounds();
        min <= index && index <= max
    }

    /// Returns the first and the last index that a child covers.
    #[inline(always)]
    pub(crate) fn child_bounds(self, rank: u32) -> (u64, u64) {
        let before = PIVOTS + rank as usize % 16;
        (self.0.get(before).wrapping_add(1), self.0.get(before + 1))
    }

    /// Returns the rank of the child that covers `index`, which the node must cover.
    #[inline(always)]
    pub(super) fn search(self, index: u64) -> u32 {
        let pivot = |rank| self.0.get(PIVOTS + 1 + rank);
        let base = 4 * add_below(0, [3, 7, 11].map(pivot), index);
        add_below(base, [0, 1, 2].map(|rank| pivot(base + rank)), index) as u32
    }

    /// As [`Inner::search`], for a node that may not be in the cache, and with the child.
    #[inline(always)]
    pub(super) fn descend(self, index: u64) -> (u32, Link<'a, E>) {
        self.0.prefetch::<CHILDREN>();
        self.0.prefetch::<{ CHILDREN + 8 }>();
        let rank = self.search(index);
        (rank, self.child(rank))
    }

    /// Returns the child at `rank`, which comes from [`Inner::search`] or is below the length.
    #[inline(always)]
    pub(super) fn child(self, rank: u32) -> Link<'a, E> {
        // Pairs with the release in `replace_child`.
        let word = self.0.word(CHILDREN + rank as usize % 16).load(Acquire);
        // SAFETY: The rank is that of a child, which is a link by the invariants. A child is freed
        // no sooner than a node that it has been reached through could be.
        unsafe { Link::from_word(word) }
    }

    /// Publishes a node in the place of a child that covers the same range.
    pub(super) fn replace_child(self, rank: u32, link: Link<'a, E>) {
        // Pairs with the acquire in `child`: who sees the link sees the node's contents.
        let word = self.0.word(CHILDREN + rank as usize);
        word.store(link.to_word(), Release);
    }

    #[inline(always)]
    pub(crate) fn gap(self, rank: u32) -> u64 {
        self.0.get(GAPS + rank as usize % 16)
    }

    #[inline(always)]
    pub(super) fn set_gap(self, rank: u32, gap: u64) {
        self.0.set(GAPS + rank as usize % 16, gap)
    }
}

impl<'a, E: Env> Kind<'a> for Inner<'a, E> {
    type Env = E;
    type Item = Child<'a, E>;

    const CAPACITY: u32 = {
        assert!(4 <= E::FANOUT && E::FANOUT <= 15);
        E::FANOUT as u32
    };

    fn from_link(link: Link<'a, E>) -> Option<Self> {
        match link {
            Link::Inner(inner) => Some(inner),
            Link::Leaf(_) => None,
        }
    }

    fn len(self) -> u32 {
        self.0.get(LEN) as u32 % 16
    }

    #[inline(always)]
    fn items(self, start: u32, end: u32) -> impl Iterator<Item = Child<'a, E>> {
        (start as usize..end as usize % 16).map(move |rank| {
            let [link, max, gap] = [CHILDREN, PIVOTS + 1, GAPS].map(|at| self.0.get(at + rank));
            // SAFETY: As in `child`.
            let link = unsafe { Link::from_word(link) };
            Child { link, max, gap }
        })
    }

    #[inline(always)]
    fn end_of(self, rank: u32) -> u64 {
        self.child_bounds(rank).1
    }

    #[inline(always)]
    fn draft(node: &'a Node<E>) -> Self {
        for rank in 0..15 {
            node.set(PIVOTS + 1 + rank, u64::MAX);
        }
        Self(node.into())
    }

    #[inline(always)]
    fn put(self, rank: u32, child: Child<'a, E>) {
        let rank = rank as usize % 16;
        self.0.set(PIVOTS + 1 + rank, child.max);
        self.0.set(CHILDREN + rank, child.link.to_word());
        self.0.set(GAPS + rank, child.gap);
    }

    #[inline(always)]
    fn seal(self, len: u32, min: u64, max: u64) -> Child<'a, E> {
        self.0.set(PIVOTS, min.wrapping_sub(1));
        self.0.set(MAX, max);
        self.0.set(LEN, len.into());
        Child::new(Link::Inner(self), max)
    }
}

/// The word that a tree hangs from. It is zero while the tree is empty.
#[repr(transparent)]
pub(crate) struct Root<E: Env>(E::Word);

/// What a [`Root`] holds.
pub(crate) enum Top<'a, E: Env> {
    /// No node: either no entry, or this value at index 0 alone.
    Bare(Option<u64>),
    Node(Link<'a, E>),
}

impl<'a, E: Env> Top<'a, E> {
    /// Returns the tree of one entry, if that needs no node.
    pub(crate) fn bare(only: RawEntry) -> Option<Self> {
        let fits = only.last == 0 && only.value != 0 && !is_link(only.value);
        fits.then_some(Self::Bare(Some(only.value)))
    }

    fn to_word(self) -> u64 {
        match self {
            Self::Bare(value) => value.unwrap_or(0),
            Self::Node(link) => link.to_word(),
        }
    }
}

impl<E: Env> Root<E> {
    pub(crate) fn new(top: Top<'_, E>) -> Self {
        Self(E::Word::new(top.to_word()))
    }

    /// Returns the word, which changes whenever the height does.
    #[inline(always)]
    pub(crate) fn word(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.word() == 0
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Top<'_, E> {
        // Pairs with the release in `set`.
        Self::decode(self.0.load(Acquire))
    }

    /// Empties the root. Its nodes live until the caller or the tree that they join frees them.
    pub(crate) fn take<'a>(&mut self) -> Top<'a, E> {
        Self::decode(core::mem::replace(&mut self.0, E::Word::new(0)).load(Relaxed))
    }

    fn decode<'a>(word: u64) -> Top<'a, E> {
        if is_link(word) {
            // SAFETY: `Top::bare` refuses values that look like this, so the word is a link. Who
            // frees the node answers for its readers.
            Top::Node(unsafe { Link::from_word(word) })
        } else {
            Top::Bare((word != 0).then_some(word))
        }
    }

    /// Publishes a whole tree. The old one is the caller's to free.
    #[inline(always)]
    pub(crate) fn set(&self, top: Top<'_, E>) {
        // Pairs with the acquire in `get`: who sees the word sees what it points to.
        self.0.store(top.to_word(), Release);
    }
}

/// Implements `Copy` for references into a tree; deriving it would ask for `E: Copy`.
macro_rules! impl_copy {
    ($($name:ident $(<$tag:ident>)?),*) => {$(
        impl<E: Env $(, const $tag: u64)?> Copy for $name<'_, E $(, $tag)?> {}
        impl<E: Env $(, const $tag: u64)?> Clone for $name<'_, E $(, $tag)?> {
            fn clone(&self) -> Self {
                *self
            }
        }
    )*};
}

impl_copy!(Tagged<TAG>, Leaf, Inner, Link, Child, Top);
