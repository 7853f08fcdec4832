// SPDX-License-Identifier: GPL-2.0

//! Filling new nodes from left to right, with one open node on each level.

#![forbid(unsafe_code)]

use super::inner::{Child, Children, InnerDraft, Link, Misfit};
use super::leaf::{Cuts, LeafDraft};
use super::meter::{Meter, Side, Spacing};
use super::node::Blank;
use super::pool::Pool;
use super::shares::Shares;
use super::stack::Stack;
use crate::tree::Env;

/// The open leaf.
pub(super) struct Leaves<'a, E: Env, S> {
    pub(super) draft: LeafDraft<'a, E>,
    /// The leaves after it.
    cuts: Cuts,
    min: u64,
    /// The end of the entry before the open leaf, if the tree keeps its gaps.
    previous: Option<Side>,
    meter: Meter<S>,
}

/// The open inner nodes, from the leaf's parent upward. Each has room for the open node below it.
pub(super) struct Levels<'a, E: Env, S> {
    open: Stack<(InnerDraft<'a, E>, Shares)>,
    meter: Meter<S>,
}

impl<'a, E: Env, S: Spacing> Leaves<'a, E, S> {
    /// Begins the level at `min`, after the entry `previous`.
    #[inline(always)]
    pub(super) fn new(
        (min, previous): (u64, Option<Side>),
        mut cuts: Cuts,
        meter: Meter<S>,
        pool: &mut Pool<E>,
    ) -> Result<Self, Misfit> {
        let shape = cuts.next(0).ok_or(Misfit)?;
        Ok(Self {
            draft: LeafDraft::new(pool.take().ok_or(Misfit)?, shape),
            cuts,
            min,
            previous,
            meter,
        })
    }

    /// Gives the full leaf to its parent, and begins the next in `next`, for an entry that begins at
    /// `first`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn turn(
        &mut self,
        (next, first): (Blank<E>, u64),
        above: &mut Levels<'a, E, S>,
        pool: &mut Pool<E>,
    ) -> Result<(), Misfit> {
        let shape = self.cuts.next(self.draft.len()).ok_or(Misfit)?;
        let max = self.draft.end(first);
        let full = core::mem::replace(&mut self.draft, LeafDraft::new(next, shape));
        let child = Self::finish(full, (self.min, max), self.previous, self.meter);
        if let (true, Link::Leaf(leaf)) = (self.meter.keeps_gaps, child.link()) {
            self.previous = self.meter.end(leaf);
        }
        self.min = max.wrapping_add(1);
        above.push(0, child, pool)
    }

    /// Ends the level at `max`.
    #[inline(always)]
    pub(super) fn seal(self, max: u64) -> Child<'a, E> {
        Self::finish(self.draft, (self.min, max), self.previous, self.meter)
    }

    #[inline(always)]
    fn finish(
        draft: LeafDraft<'a, E>,
        bounds: (u64, u64),
        previous: Option<Side>,
        meter: Meter<S>,
    ) -> Child<'a, E> {
        let (summary, duties) = meter.leaf(draft.entries(), bounds, || previous);
        let (leaf, marks) = draft.seal(duties);
        Child::leaf(leaf, bounds.1, summary.marked(marks))
    }
}

impl<'a, E: Env, S: Spacing> Levels<'a, E, S> {
    #[inline(always)]
    pub(super) fn new(meter: Meter<S>) -> Self {
        let open = Stack::default();
        Self { open, meter }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.open.len()
    }

    /// Whether the lowest level takes one more leaf without getting full.
    #[inline(always)]
    pub(super) fn has_room(&self) -> bool {
        (self.open.first())
            .is_some_and(|(draft, shares)| draft.len().wrapping_add(1) < shares.quota())
    }

    /// Returns on how many levels one more leaf would fill the open node.
    #[inline(always)]
    pub(super) fn nearly_full(&self) -> usize {
        let fills = |(draft, shares): &&(InnerDraft<'a, E>, Shares)| {
            draft.len().wrapping_add(1) == shares.quota()
        };
        self.open.iter().take_while(fills).count()
    }

    /// Begins a level at `min`, above the others.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        min: u64,
        shares: Shares,
        pool: &mut Pool<E>,
    ) -> Result<(), Misfit> {
        let draft = InnerDraft::new(pool.take().ok_or(Misfit)?, min);
        self.open.push((draft, shares));
        Ok(())
    }

    #[inline(always)]
    fn finish(draft: &mut InnerDraft<'a, E>, meter: Meter<S>) -> Result<Child<'a, E>, Misfit> {
        draft.seal(
            #[inline(always)]
            |inner| meter.inner(inner),
        )
    }

    /// Gives a sealed node to a level.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn push(
        &mut self,
        level: usize,
        child: Child<'a, E>,
        pool: &mut Pool<E>,
    ) -> Result<(), Misfit> {
        let (draft, shares) = self.open.get_mut(level).ok_or(Misfit)?;
        draft.push(child)?;
        match draft.len() == shares.quota() && shares.nodes() != 1 {
            true => self.turn(level, pool),
            false => Ok(()),
        }
    }

    /// Gives old nodes to a level.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn copy(
        &mut self,
        level: usize,
        mut children: Children<'a, E>,
        pool: &mut Pool<E>,
    ) -> Result<(), Misfit> {
        while children.len() > 0 {
            let (draft, shares) = self.open.get_mut(level).ok_or(Misfit)?;
            draft.extend(&mut children, shares.quota())?;
            if draft.len() == shares.quota() && (shares.nodes() != 1 || children.len() > 0) {
                self.turn(level, pool)?;
            }
        }
        Ok(())
    }

    /// Gives the full node of a level to its parent and begins the next, and so on upward.
    #[inline(never)]
    fn turn(&mut self, level: usize, pool: &mut Pool<E>) -> Result<(), Misfit> {
        let mut full = None;
        for (draft, shares) in self.open.iter_mut().skip(level) {
            if let Some(child) = full.take() {
                draft.push(child)?;
                if draft.len() < shares.quota() || shares.nodes() == 1 {
                    return Ok(());
                }
            }
            *shares = shares.next().ok_or(Misfit)?;
            let child = Self::finish(draft, self.meter)?;
            *draft = InnerDraft::new(pool.take().ok_or(Misfit)?, child.max().wrapping_add(1));
            full = Some(child);
        }
        Err(Misfit)
    }

    /// Gives a level the last node of the one below, and then old nodes, and returns its last.
    #[inline(always)]
    pub(super) fn seal(
        &mut self,
        level: usize,
        child: Child<'a, E>,
        behind: impl IntoIterator<Item = Children<'a, E>>,
        pool: &mut Pool<E>,
    ) -> Result<Child<'a, E>, Misfit> {
        self.push(level, child, pool)?;
        for children in behind {
            self.copy(level, children, pool)?;
        }
        let (draft, _) = self.open.get_mut(level).ok_or(Misfit)?;
        Self::finish(draft, self.meter)
    }

    /// Ends every level with the last node of the one below, however full, and returns the top.
    #[inline(always)]
    pub(super) fn close(&mut self, mut child: Child<'a, E>) -> Result<Child<'a, E>, Misfit> {
        for (draft, _) in self.open.iter_mut() {
            draft.push(child)?;
            child = Self::finish(draft, self.meter)?;
        }
        self.open = Stack::default();
        Ok(child)
    }
}
