// SPDX-License-Identifier: GPL-2.0

//! Filling a new inner node, and putting a new node into the tree.

use super::super::leaf::NewLeaf;
use super::super::node::{Blank, Tagged, INNER_TAG};
use super::super::summary::Summary;
use super::{Children, Edge, Inner, Link, HEADER, LEN, LINKS, MAX, PIVOTS, SUMMARIES};
use crate::tree::{Env, Word};
use core::cmp::Ordering;
use core::sync::atomic::Ordering::Release;

/// A node that has been sealed, with what its parent will keep of it.
///
/// # Invariants
///
/// If the node is an inner one, it has this `max`.
pub(in super::super) struct Child<'a, E: Env> {
    link: Link<'a, E>,
    max: u64,
    pub(in super::super) summary: Summary,
}

impl<'a, E: Env> Child<'a, E> {
    #[inline(always)]
    pub(in super::super) fn leaf(leaf: NewLeaf<'a, E>, max: u64, summary: Summary) -> Self {
        let link = Link::Leaf(leaf.leaf());
        Self { link, max, summary }
    }

    #[inline(always)]
    pub(in super::super) fn max(&self) -> u64 {
        self.max
    }

    #[inline(always)]
    pub(in super::super) fn link(&self) -> Link<'a, E> {
        self.link
    }
}

/// The items of a new node were not as they had been counted, or not in order. Only a bug does that.
pub(in super::super) struct Misfit;

/// An inner node that nobody else can see yet, and that gets its children in order.
///
/// # Invariants
///
/// `len` is at most 15, and that many children are as [`Inner`] needs them; or it is `SEALED`, and
/// the node is no longer the draft's.
pub(in super::super) struct InnerDraft<'a, E: Env> {
    node: Tagged<'a, E, INNER_TAG>,
    len: u32,
}

impl<'a, E: Env> InnerDraft<'a, E> {
    /// A length to which nothing can be added.
    const SEALED: u32 = 16;

    /// Begins a node whose first index is `min`.
    #[inline(always)]
    pub(in super::super) fn new(blank: Blank<E>, min: u64) -> Self {
        let node = Tagged::new(blank);
        node.set(PIVOTS, min.wrapping_sub(1));
        for rank in 0..15 {
            node.set(PIVOTS + 1 + rank, u64::MAX);
        }
        Self { node, len: 0 }
    }

    #[inline(always)]
    pub(in super::super) fn len(&self) -> u32 {
        self.len
    }

    /// Returns the rank for the first of `count` children, if they fit and that ends at `max`.
    #[inline(always)]
    fn admit(&self, count: u32, max: u64) -> Result<usize, Misfit> {
        let rank = self.len as usize;
        let fits = rank < 15 && count as usize <= 15 - rank;
        match fits && (rank == 0 || self.node.get(PIVOTS + rank) < max) {
            true => Ok(rank),
            false => Err(Misfit),
        }
    }

    #[inline(always)]
    pub(in super::super) fn push(&mut self, child: Child<'a, E>) -> Result<(), Misfit> {
        let rank = self.admit(1, child.max)?;
        self.node.set(PIVOTS + 1 + rank, child.max);
        self.node.set(LINKS + rank, child.link.to_word());
        self.node.set(SUMMARIES + rank, child.summary.0);
        // INVARIANT: The child has been admitted.
        self.len = self.len.wrapping_add(1);
        Ok(())
    }

    /// Takes from `children` until it has `quota`.
    #[inline(always)]
    pub(in super::super) fn extend(
        &mut self,
        children: &mut Children<'a, E>,
        quota: u32,
    ) -> Result<(), Misfit> {
        let Some(first) = children.peek(0) else {
            return Ok(());
        };
        let count = children
            .len()
            .min(quota.checked_sub(self.len).ok_or(Misfit)?);
        let start = self.admit(count, first.bounds().1)?;
        let (to, from, old) = (self.node, first.parent.0, first.rank());
        for step in 0..count as usize {
            let (rank, old) = (start.wrapping_add(step), old.wrapping_add(step));
            // SAFETY: The first has been admitted. The second is below the end of `children`, which
            // by its invariants is at most a node's length.
            unsafe { core::hint::assert_unchecked(rank < 15 && old < 15) };
            to.set(PIVOTS + 1 + rank, from.get(PIVOTS + 1 + old));
            to.set(LINKS + rank, from.get(LINKS + old));
            to.set(SUMMARIES + rank, from.get(SUMMARIES + old));
        }
        // INVARIANT: They have been admitted, and ascend as they did in their old parent.
        self.len = self.len.wrapping_add(count);
        children.start = children.start.wrapping_add(count);
        Ok(())
    }

    /// Ends the node with its last child.
    #[inline(always)]
    pub(in super::super) fn seal(
        &mut self,
        summarise: impl FnOnce(Inner<'a, E>) -> Summary,
    ) -> Result<Child<'a, E>, Misfit> {
        let len @ 1..=15 = core::mem::replace(&mut self.len, Self::SEALED) as usize else {
            return Err(Misfit);
        };
        let max = self.node.get(PIVOTS + len);
        self.node.set(MAX, max);
        self.node.set(HEADER, len as u64);
        // INVARIANT: The children are as they must be, by the draft's invariants.
        let inner = Inner(self.node);
        let (link, summary) = (Link::Inner(inner), summarise(inner));
        Ok(Child { link, max, summary })
    }
}

impl<'a, E: Env> Edge<'a, E> {
    /// Publishes a node in the place of the child. Its summary is still to be carried upward.
    ///
    /// # Safety
    ///
    /// `new` covers the same range, and belongs to the tree from now on.
    #[inline(always)]
    pub(in super::super) unsafe fn replace(self, new: &Child<'a, E>) {
        debug_assert_eq!(new.max, self.bounds().1);
        let word = self.parent.0.word(LINKS + self.rank());
        // Pairs with the acquire in `Edge::child`: who sees the link sees the node's contents.
        word.store(new.link.to_word(), Release);
    }
}

impl<'a, E: Env> Inner<'a, E> {
    /// Puts one or two leaves in the place of the siblings from `left` to `right`, in their parent. Its
    /// summary is still to be carried upward.
    ///
    /// # Safety
    ///
    /// The tree has no readers, and no edge of that parent is used afterwards. The leaves belong to
    /// the tree from now on.
    #[inline(always)]
    pub(in super::super) unsafe fn exchange(
        [left, right]: [Edge<'a, E>; 2],
        (first, last): (Option<Child<'a, E>>, Child<'a, E>),
    ) -> Result<(), Misfit> {
        let (node, len) = (left.parent.0, left.parent.len() as usize);
        let (start, from) = (left.rank(), right.rank() + 1);
        let to = start + 1 + usize::from(first.is_some());
        let new_len = len.wrapping_sub(from).wrapping_add(to);
        let is_inside = |child: &Child<'a, E>| (left.bounds().0..last.max).contains(&child.max);
        let fits = left.parent.is(right.parent)
            && start < from
            && (to..=15).contains(&new_len)
            && last.max == right.bounds().1
            && first.as_ref().is_none_or(is_inside);
        if !fits {
            return Err(Misfit);
        }

        let put = |rank: usize, words: [u64; 3]| {
            for (column, word) in [PIVOTS + 1, LINKS, SUMMARIES].into_iter().zip(words) {
                node.set(column + rank % 16, word);
            }
        };
        let shift = |step: usize| {
            let old = from.wrapping_add(step) % 16;
            let words = [PIVOTS + 1, LINKS, SUMMARIES].map(|column| node.get(column + old));
            put(to.wrapping_add(step), words);
        };
        match to.cmp(&from) {
            Ordering::Greater => (0..new_len - to).rev().for_each(shift),
            Ordering::Less => (0..new_len - to).for_each(shift),
            Ordering::Equal => {}
        }
        (new_len..len).for_each(|rank| node.set(PIVOTS + 1 + rank, u64::MAX));
        let words = |child: Child<'a, E>| [child.max, child.link.to_word(), child.summary.0];
        first.into_iter().for_each(|first| put(start, words(first)));
        put(to - 1, words(last));
        // INVARIANT: There are from 1 to 15 children, whose pivots ascend and end as they did.
        node.set(HEADER, (node.get(HEADER) & !LEN) | new_len as u64);
        Ok(())
    }
}
