// SPDX-License-Identifier: GPL-2.0

//! An inner node, and the handles that lead through it to its children.
//!
//! ```text
//!   0         1 .. 15                 16 .. 30   31    32 .. 46    47
//! | min - 1 | last index of a child | links    | max | summaries | header |
//! ```
//!
//! Once it is sealed, only its summaries and its header change, and a child for one of the same
//! range. In a tree without readers, leaves may also be [exchanged](Inner::exchange) for others.

mod draft;

pub(super) use draft::{Child, InnerDraft, Misfit};

use super::cpu::add_below;
use super::leaf::Leaf;
use super::node::{impl_copy, Tagged, INNER_TAG, LEAF_TAG};
use super::summary::Summary;
use crate::tree::{Env, Node, Word};
use core::ptr::NonNull;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const PIVOTS: usize = 0;
const LINKS: usize = 16;
const MAX: usize = 31;
const SUMMARIES: usize = 32;
const HEADER: usize = 47;

/// The header's low bits are the number of children.
const LEN: u64 = 15;
/// The node is no longer in the tree, so its summaries mean nothing.
const DEAD: u64 = 16;
/// The node is the root, and a child's summary is sparse.
const OWES_MERGE: u64 = 32;

/// A sealed inner node.
///
/// # Invariants
///
/// - It has from 1 to 15 children. Each is a link to a sealed node that is freed no sooner than this
///   one could be, unless a writer has unlinked it, after which only its readers still reach it.
/// - Their pivots ascend and end with `max`, and those after them are `u64::MAX`.
/// - A child that is an inner node has its pivot for its `max`.
pub(crate) struct Inner<'a, E: Env>(Tagged<'a, E, INNER_TAG>);

/// A sealed node of either kind.
pub(crate) enum Link<'a, E: Env> {
    Leaf(Leaf<'a, E>),
    Inner(Inner<'a, E>),
}

/// One child of an inner node.
///
/// # Invariants
///
/// `rank` is below the length of `parent`.
pub(crate) struct Edge<'a, E: Env> {
    parent: Inner<'a, E>,
    rank: u32,
}

/// Children that follow each other in an inner node.
///
/// # Invariants
///
/// `start <= end`, which is at most the length of `parent`.
pub(super) struct Children<'a, E: Env> {
    parent: Inner<'a, E>,
    start: u32,
    end: u32,
}

/// A node on the way down to an index.
///
/// # Invariants
///
/// If the node is an inner one, `index` is at most its `max`.
pub(super) struct Descent<'a, E: Env> {
    link: Link<'a, E>,
    index: u64,
}

impl_copy!(Inner, Link, Edge, Children);

impl<E: Env> Link<'_, E> {
    #[inline(always)]
    pub(super) fn to_word(self) -> u64 {
        match self {
            Self::Leaf(leaf) => leaf.link(),
            Self::Inner(inner) => inner.0.link(),
        }
    }

    /// # Safety
    ///
    /// `word` came from [`Link::to_word`], and that node is not freed while the result is used.
    #[inline(always)]
    pub(super) unsafe fn from_word(word: u64) -> Self {
        // SAFETY: The caller vouches for the node, and the word has its tag.
        unsafe {
            match word & (INNER_TAG ^ LEAF_TAG) {
                0 => Self::Leaf(Leaf::at(Tagged::from_link(word))),
                _ => Self::Inner(Inner(Tagged::from_link(word))),
            }
        }
    }
}

impl<'a, E: Env> Inner<'a, E> {
    /// The most children.
    pub(super) const CAPACITY: u32 = {
        assert!(4 <= E::FANOUT && E::FANOUT <= 15);
        E::FANOUT as u32
    };
    /// A node that a splice leaves with fewer children takes in a neighbour.
    pub(super) const MINIMUM: u32 = Self::CAPACITY / 3 + 1;

    /// # Safety
    ///
    /// `node` came from [`Inner::node`], and neither it nor a child is freed while it is used.
    pub(super) unsafe fn of(node: NonNull<Node<E>>) -> Self {
        // SAFETY: The caller vouches for the node.
        Self(unsafe { Tagged::of(node) })
    }

    #[inline(always)]
    pub(super) fn node(self) -> NonNull<Node<E>> {
        self.0.node()
    }

    /// Whether both are one node, which may have been freed.
    #[inline(always)]
    pub(super) fn is(self, other: Self) -> bool {
        self.0.is(other.0)
    }

    #[inline(always)]
    pub(crate) fn len(self) -> u32 {
        (self.0.get(HEADER) & LEN) as u32
    }

    /// Returns the first and the last index that the node covers.
    #[inline(always)]
    pub(super) fn bounds(self) -> (u64, u64) {
        (self.0.get(PIVOTS).wrapping_add(1), self.0.get(MAX))
    }

    #[inline(always)]
    pub(super) fn covers(self, index: u64) -> bool {
        let (min, max) = self.bounds();
        min <= index && index <= max
    }

    /// Begins the way down to `index`, if the node covers it.
    #[inline(always)]
    pub(super) fn descent(self, index: u64) -> Option<Descent<'a, E>> {
        // INVARIANT: The index is at most `max`.
        let link = Link::Inner(self);
        self.covers(index).then_some(Descent { link, index })
    }

    /// Returns the child that covers `index`, or else the one that is nearest to it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn edge(self, index: u64) -> Edge<'a, E> {
        // SAFETY: The index is at most `max`.
        unsafe { self.search(index.min(self.0.get(MAX))) }
    }

    /// # Safety
    ///
    /// `index` is at most the node's `max`.
    #[inline(always)]
    unsafe fn search(self, index: u64) -> Edge<'a, E> {
        let base = 4 * add_below(0, self.pivots([3, 7, 11]), index);
        let rank = add_below(base, self.pivots([base, base + 1, base + 2]), index) as u32;
        // INVARIANT: This counts the pivots below the index, and the last child's is not.
        Edge { parent: self, rank }
    }

    #[inline(always)]
    fn pivots(self, [a, b, c]: [usize; 3]) -> [u64; 3] {
        let first = PIVOTS + 1;
        [
            self.0.get(first + a),
            self.0.get(first + b),
            self.0.get(first + c),
        ]
    }

    /// Returns the first child, or the last.
    #[inline(always)]
    pub(super) fn end<const LAST: bool>(self) -> Edge<'a, E> {
        // INVARIANT: The node has a child.
        let rank = if LAST { self.len().wrapping_sub(1) } else { 0 };
        Edge { parent: self, rank }
    }

    #[inline(always)]
    pub(super) fn summaries(self) -> impl Iterator<Item = Summary> + use<'a, E> {
        Summaries(
            self.0
                .words(SUMMARIES..SUMMARIES + self.len() as usize)
                .iter(),
        )
    }

    #[inline(always)]
    pub(super) fn children(self) -> Children<'a, E> {
        // INVARIANT: These are all of them.
        let (parent, start, end) = (self, 0, self.len());
        Children { parent, start, end }
    }

    /// Whether the summaries that have been read so far count. A reader that rests in a replaced
    /// node would otherwise pass over a child that has been stored to since.
    #[inline(always)]
    pub(super) fn is_alive(self) -> bool {
        // Pairs with the fence in `kill`: who read what retiring wrote finds the node dead. And with
        // its release: who has found it dead, and comes here again, then finds its successor.
        E::Word::fence(Acquire);
        self.0.get(HEADER) & DEAD == 0
    }

    /// Voids the summaries, once the node's successor has been published.
    #[inline(always)]
    pub(super) fn kill(self) {
        // Pairs with the fence in `is_alive`.
        self.0
            .word(HEADER)
            .store(self.0.get(HEADER) | DEAD, Release);
        // Retiring the node overwrites two summaries, as it does some slots of a leaf.
        Leaf::<E>::begin_reuse();
    }

    /// Whether this root has a leaf below it that should have been merged.
    #[inline(always)]
    pub(super) fn owes_merge(self) -> bool {
        self.0.get(HEADER) & OWES_MERGE != 0
    }

    #[inline(always)]
    pub(super) fn set_owes_merge(self, owes: bool) {
        let others = self.0.get(HEADER) & !OWES_MERGE;
        self.0.set(HEADER, others | (u64::from(owes) * OWES_MERGE));
    }

    /// Passes each rule of the layout to `require`, with whether it holds.
    pub(super) fn check(self, mut require: impl FnMut(bool, &'static str)) {
        let (len, max) = (self.len() as usize, self.bounds().1);
        require(
            self.0.get(HEADER) & DEAD == 0,
            "a node in the tree is alive",
        );
        require((1..=E::FANOUT).contains(&len), "a node has its children");
        for rank in 0..15 {
            let pivot = self.0.get(PIVOTS + 1 + rank);
            if rank < len {
                let ends = (pivot == max) == (rank + 1 == len);
                require(ends, "the last child ends the node");
            } else {
                require(pivot == u64::MAX, "unused pivots are above every index");
            }
        }
    }
}

impl<'a, E: Env> Descent<'a, E> {
    /// # Safety
    ///
    /// `link` covers every index.
    #[inline(always)]
    pub(super) unsafe fn from_top(link: Link<'a, E>, index: u64) -> Self {
        Self { link, index }
    }

    /// Goes down to the leaf, and passes each inner node on the way to `enter`. Also returns the
    /// leaf's place in its parent, unless the way began at the leaf.
    #[inline(always)]
    pub(super) fn finish(
        self,
        mut enter: impl FnMut(Inner<'a, E>),
    ) -> (Leaf<'a, E>, Option<Edge<'a, E>>) {
        let mut inner = match self.link {
            Link::Leaf(leaf) => return (leaf, None),
            Link::Inner(inner) => inner,
        };
        loop {
            inner.0.prefetch::<LINKS>();
            inner.0.prefetch::<{ LINKS + 8 }>();
            // SAFETY: By the invariants, the index is at most the first node's `max`. It is at most
            // the pivot of the child that a search finds, which is that child's `max`.
            let edge = unsafe { inner.search(self.index) };
            let child = edge.child();
            enter(inner);
            match child {
                Link::Leaf(leaf) => return (leaf, Some(edge)),
                Link::Inner(child) => inner = child,
            }
        }
    }
}

impl<E: Env> PartialEq for Edge<'_, E> {
    #[inline(always)]
    fn eq(&self, other: &Self) -> bool {
        self.parent.is(other.parent) && self.rank == other.rank
    }
}

impl<'a, E: Env> Edge<'a, E> {
    #[inline(always)]
    fn rank(self) -> usize {
        debug_assert!(self.rank < self.parent.len());
        // SAFETY: By the invariants, the rank is below a length, which is at most 15.
        unsafe { core::hint::assert_unchecked(self.rank < 15) };
        self.rank as usize
    }

    #[inline(always)]
    pub(super) fn parent(self) -> Inner<'a, E> {
        self.parent
    }

    /// Returns the first and the last index that the child covers.
    #[inline(always)]
    pub(crate) fn bounds(self) -> (u64, u64) {
        let (node, before) = (self.parent.0, PIVOTS + self.rank());
        (node.get(before).wrapping_add(1), node.get(before + 1))
    }

    #[inline(always)]
    pub(super) fn child(self) -> Link<'a, E> {
        // Pairs with the release in `replace`.
        let word = self.parent.0.word(LINKS + self.rank()).load(Acquire);
        // SAFETY: The rank is that of a child, which lives long enough by the parent's invariants.
        unsafe { Link::from_word(word) }
    }

    /// Beside a writer, this counts only if the parent then [`Inner::is_alive`].
    #[inline(always)]
    pub(crate) fn summary(self) -> Summary {
        Summary(self.parent.0.get(SUMMARIES + self.rank()))
    }

    #[inline(always)]
    pub(super) fn set_summary(self, summary: Summary) {
        self.parent.0.set(SUMMARIES + self.rank(), summary.0);
    }

    /// Returns the next child of the same parent, or the one before.
    #[inline(always)]
    pub(super) fn sibling<const BACK: bool>(self) -> Option<Self> {
        let rank = match BACK {
            true => self.rank.checked_sub(1)?,
            false => Some(self.rank.wrapping_add(1)).filter(|&rank| rank < self.parent.len())?,
        };
        // INVARIANT: The rank is lower than before, or has been checked.
        Some(Self { rank, ..self })
    }

    /// Returns the nearest child from this one on whose summary is `wanted`.
    #[inline(always)]
    pub(super) fn find<const BACK: bool>(self, wanted: impl Fn(Summary) -> bool) -> Option<Self> {
        let (parent, mut rank) = (self.parent, self.rank());
        let len = if BACK { 0 } else { parent.len() as usize };
        while !wanted(Summary(parent.0.get(SUMMARIES + rank))) {
            rank = match BACK {
                true => rank.checked_sub(1)?,
                false if rank + 1 < len => rank + 1,
                false => return None,
            };
        }
        // INVARIANT: The rank is lower than before, or has been checked.
        let rank = rank as u32;
        Some(Self { parent, rank })
    }

    /// Returns the children before this one.
    #[inline(always)]
    pub(super) fn ahead(self) -> Children<'a, E> {
        let (parent, start, end) = (self.parent, 0, self.rank);
        Children { parent, start, end }
    }

    /// Returns the children after this one.
    #[inline(always)]
    pub(super) fn behind(self) -> Children<'a, E> {
        let start = self.rank.wrapping_add(1);
        Children {
            start,
            ..self.parent.children()
        }
    }
}

impl<'a, E: Env> Children<'a, E> {
    #[inline(always)]
    pub(super) fn parent(&self) -> Inner<'a, E> {
        self.parent
    }

    #[inline(always)]
    pub(super) fn len(&self) -> u32 {
        self.end.wrapping_sub(self.start)
    }

    /// Returns the child that would come after `count` others.
    #[inline(always)]
    pub(super) fn peek(&self, count: u32) -> Option<Edge<'a, E>> {
        let (parent, rank) = (self.parent, self.start.wrapping_add(count));
        // INVARIANT: The rank is below `end`.
        (rank < self.end).then_some(Edge { parent, rank })
    }

    #[inline(always)]
    pub(super) fn none(self) -> Self {
        Self {
            end: self.start,
            ..self
        }
    }

    /// Leaves out those before `first` and those after `last`, for each that has the same parent.
    #[inline(always)]
    pub(super) fn between(mut self, [first, last]: [Edge<'a, E>; 2]) -> Self {
        // INVARIANT: The end only falls, and neither passes the other.
        if last.parent.is(self.parent) {
            self.end = last.rank.wrapping_add(1).min(self.end).max(self.start);
        }
        if first.parent.is(self.parent) {
            self.start = first.rank.min(self.end);
        }
        self
    }

    /// Returns the children of `parent` that meet `low..=high`.
    #[inline(always)]
    pub(super) fn meeting(parent: Inner<'a, E>, (low, high): (u64, u64)) -> Self {
        let ((min, max), mut children) = (parent.bounds(), parent.children());
        if low > max || high < min {
            children.end = 0;
            return children;
        }
        if high < max {
            children.end = parent.edge(high).rank.wrapping_add(1);
        }
        if low > min {
            // INVARIANT: The start stays at most the end.
            children.start = parent.edge(low).rank.min(children.end);
        }
        children
    }
}

impl<'a, E: Env> Iterator for Children<'a, E> {
    type Item = Edge<'a, E>;

    #[inline(always)]
    fn next(&mut self) -> Option<Edge<'a, E>> {
        let edge = self.peek(0)?;
        self.start = self.start.wrapping_add(1);
        Some(edge)
    }
}

/// The summaries of a node's children.
struct Summaries<'a, W>(core::slice::Iter<'a, W>);

impl<W: Word> Iterator for Summaries<'_, W> {
    type Item = Summary;

    #[inline(always)]
    fn next(&mut self) -> Option<Summary> {
        Some(Summary(self.0.next()?.load(Relaxed)))
    }
}
