// SPDX-License-Identifier: GPL-2.0

//! Filling new nodes from left to right, with one open node on each level.

#![forbid(unsafe_code)]

use super::inner::{Child, Children, InnerDraft, Link, Misfit};
use super::leaf::{Cuts, Entries, LeafDraft, Shape};
use super::mark::Marks;
use super::meter::{Meter, Side, Spacing};
use super::node::Blank;
use super::pool::Pool;
use super::shares::Shares;
use super::stack::Stack;
use super::summary::Summary;
use super::RawEntry;
use crate::tree::{Entry, Env};
use core::convert::Infallible;

/// The open leaf.
pub(super) struct Leaves<'a, E: Env, S> {
    pub(super) draft: LeafDraft<'a, E>,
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
        (blank, shape): (Blank<E>, Shape),
        meter: Meter<S>,
    ) -> Self {
        Self {
            draft: LeafDraft::new(blank, shape),
            min,
            previous,
            meter,
        }
    }

    /// Gives the full leaf to its parent, and begins the next in `next`, for an entry that begins at
    /// `first`. A level either gives the summary of every leaf's holes as `known`, or of none.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn turn(
        &mut self,
        (next, shape): (Blank<E>, Shape),
        (first, known): (u64, Option<Summary>),
        above: &mut Levels<'a, E, S>,
        pool: &mut Pool<E>,
    ) -> Result<(), Misfit> {
        let max = self.draft.end(first);
        let full = core::mem::replace(&mut self.draft, LeafDraft::new(next, shape));
        let child = seal_leaf(full, (self.min, max), (self.previous, known), self.meter);
        if let (None, Link::Leaf(leaf)) = (known, child.link()) {
            self.previous = self.meter.end(leaf);
        }
        self.min = max.wrapping_add(1);
        above.push(0, child, pool)
    }

    /// Ends the level at `max`.
    #[inline(always)]
    pub(super) fn seal(self, max: u64) -> Child<'a, E> {
        seal_leaf(
            self.draft,
            (self.min, max),
            (self.previous, None),
            self.meter,
        )
    }
}

/// Ends a leaf that comes after the entry `previous`, or whose holes are `known`.
#[inline(always)]
pub(super) fn seal_leaf<'a, E: Env, S: Spacing>(
    draft: LeafDraft<'a, E>,
    bounds: (u64, u64),
    (previous, known): (Option<Side>, Option<Summary>),
    meter: Meter<S>,
) -> Child<'a, E> {
    let (summary, duties) = match known {
        Some(_) => meter.leaf_with(draft.entries(), bounds, || known),
        None => meter.leaf(draft.entries(), bounds, || previous),
    };
    let (leaf, marks) = draft.seal(duties);
    Child::leaf(leaf, bounds.1, summary.marked(marks))
}

/// The leaves of a splice, which follow its plan and take their nodes from its pool.
pub(super) struct Filling<'a, 'b, E: Env, S> {
    pub(super) leaves: Leaves<'a, E, S>,
    pub(super) cuts: &'b mut Cuts,
    pub(super) above: &'b mut Levels<'a, E, S>,
    pub(super) pool: &'b mut Pool<E>,
}

impl<'a, E: Env, S: Spacing> Filling<'a, '_, E, S> {
    #[inline(always)]
    pub(super) fn push(&mut self, entry: RawEntry, marks: Marks) -> Result<(), Misfit> {
        if !self.leaves.draft.has_room() {
            self.make_room(entry.first, entry.last)?;
        }
        self.leaves.draft.push(entry, marks);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn copy(&mut self, [a, b]: &[Option<Entries<'a, E>>; 2]) -> Result<(), Misfit> {
        a.map_or(Ok(()), |entries| self.copy_part(entries))?;
        b.map_or(Ok(()), |entries| self.copy_part(entries))
    }

    #[inline(never)]
    fn copy_part(&mut self, mut entries: Entries<'a, E>) -> Result<(), Misfit> {
        while !entries.is_empty() {
            if !self.leaves.draft.has_room() {
                let next = entries.peek().ok_or(Misfit)?;
                self.make_room(next.first, next.last)?;
            }
            let draft = &mut self.leaves.draft;
            let Ok(()) = draft.extend::<Infallible>(&mut entries, |entry| Ok(entry.value));
        }
        Ok(())
    }

    /// Makes the open leaf one that takes an entry of `first..=last`.
    #[inline(never)]
    fn make_room(&mut self, first: u64, last: u64) -> Result<(), Misfit> {
        let (leaves, entry) = (&mut self.leaves, Entry::new(first, last, 0));
        if leaves.draft.admit(entry) {
            return Ok(());
        }
        let shape = self.cuts.next::<E>(leaves.draft.len()).ok_or(Misfit)?;
        let next = (self.pool.take().ok_or(Misfit)?, shape);
        leaves.turn(next, (first, None), self.above, self.pool)?;
        leaves.draft.admit(entry).then_some(()).ok_or(Misfit)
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
    #[inline(always)]
    pub(super) fn copy(
        &mut self,
        level: usize,
        [a, b]: [Option<Children<'a, E>>; 2],
        pool: &mut Pool<E>,
    ) -> Result<(), Misfit> {
        a.map_or(Ok(()), |children| self.copy_part(level, children, pool))?;
        b.map_or(Ok(()), |children| self.copy_part(level, children, pool))
    }

    #[inline(never)]
    fn copy_part(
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
        behind: [Option<Children<'a, E>>; 2],
        pool: &mut Pool<E>,
    ) -> Result<Child<'a, E>, Misfit> {
        self.push(level, child, pool)?;
        self.copy(level, behind, pool)?;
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
