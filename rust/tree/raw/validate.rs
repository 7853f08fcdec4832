// SPDX-License-Identifier: GPL-2.0

//! Checks all that must hold of a tree between writes. Writers must be excluded.

#![forbid(unsafe_code)]

use super::leaf::Leaf;
use super::node::{Inner, Kind, Root, Top, UNMEASURED};
use super::order::END;
use super::visit::{Seat, Visit};
use crate::tree::Env;
use core::fmt;

/// The size of a valid tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// The entries.
    pub entries: usize,
    /// The nodes, leaves included.
    pub nodes: usize,
    /// The leaves.
    pub leaves: usize,
    /// The levels of nodes.
    pub height: usize,
}

/// What is wrong with a tree. Only a bug or stray write causes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flaw {
    /// The first index of the node where it was found.
    pub index: u64,
    /// The rule that is broken.
    pub rule: &'static str,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the node at {:#x} breaks a rule: {}",
            self.index, self.rule
        )
    }
}

#[derive(Default)]
struct Checker {
    stats: Stats,
    flaw: Option<Flaw>,
    index: u64,
    depth: usize,
    /// The hole that reaches the end of the last leaf: its size so far, and its leaves' best gap.
    hole: (u64, u64),
}

impl Checker {
    fn require(&mut self, holds: bool, rule: &'static str) {
        if !holds && self.flaw.is_none() {
            let index = self.index;
            self.flaw = Some(Flaw { index, rule });
        }
    }

    /// Counts a node, and returns its bounds and its gap as its parent has them.
    fn arrive<E: Env>(&mut self, seat: Seat<'_, E>) -> (u64, u64, u64) {
        let (min, max) = seat.map_or((0, u64::MAX), |(parent, rank)| parent.child_bounds(rank));
        self.index = min;
        self.stats.nodes += 1;
        self.require(min <= max, "pivots ascend");
        (
            min,
            max,
            seat.map_or(UNMEASURED, |(parent, rank)| parent.gap(rank)),
        )
    }

    fn inner<E: Env>(&mut self, inner: Inner<'_, E>, seat: Seat<'_, E>) {
        let ((min, max, gap), len) = (self.arrive(seat), inner.len());
        self.depth += 1;
        let least = if seat.is_some() { 1 } else { 2 };
        self.require(
            least <= len && len <= Inner::<E>::CAPACITY,
            "a node has enough children",
        );
        self.require(
            inner.bounds() == (min, max),
            "a node covers what its parent says",
        );
        for rank in 0..15 {
            let pivot = inner.child_bounds(rank).1;
            if rank < len {
                self.require(
                    (pivot == max) == (rank + 1 == len),
                    "the last child ends the node",
                );
                self.require(inner.gap(rank) <= gap, "a gap bounds the gaps below it");
            } else {
                self.require(pivot == u64::MAX, "unused pivots are above every index");
            }
        }
    }

    fn leaf<E: Env>(&mut self, leaf: Leaf<'_, E>, seat: Seat<'_, E>) {
        let (min, max, gap) = self.arrive(seat);
        let (state, order, len) = (leaf.state(), leaf.order(), leaf.len());
        let height = self.depth + 1;
        self.require(
            self.stats.leaves == 0 || self.stats.height == height,
            "leaves are level",
        );
        self.stats.height = height;
        self.stats.leaves += 1;
        self.stats.entries += len as usize;

        self.require(!state.is_dead(), "a leaf in the tree is alive");
        self.require(len <= Leaf::<E>::CAPACITY, "a leaf keeps a free slot");
        self.require(leaf.last(END) == u64::MAX, "the end is above every index");
        let mut slots = state.free();
        for rank in 0..16 {
            let slot = order.slot(rank);
            self.require(
                (slot == END) == (rank >= len),
                "the order has the leaf's length",
            );
            if slot != END {
                self.require(slots & (1 << slot) == 0, "a slot has one use");
                slots |= 1 << slot;
            }
        }
        self.require(slots == (1 << E::FANOUT) - 1, "a slot is used or free");
        let may_be_measured = state.is_measured() && len > 0;
        self.require(
            gap == UNMEASURED || may_be_measured,
            "a leaf knows that it is measured",
        );

        let mut next = Some(min);
        for entry in leaf.items(0, len) {
            let size = next.and_then(|next| entry.first.checked_sub(next));
            let in_order = size.is_some() && entry.first <= entry.last && entry.last <= max;
            self.require(in_order, "entries ascend inside their leaf");
            self.extend_hole(size.unwrap_or(0), gap);
            self.end_hole();
            next = entry.last.checked_add(1);
        }
        let rest = next.and_then(|next| max.checked_sub(next));
        self.extend_hole(rest.map_or(0, |rest| rest.saturating_add(1)), gap);
    }

    fn extend_hole(&mut self, size: u64, gap: u64) {
        self.require(size <= gap, "a gap bounds the holes of its leaf");
        if size > 0 {
            self.hole = (self.hole.0.saturating_add(size), self.hole.1.max(gap));
        }
    }

    fn end_hole(&mut self) {
        let (size, gap) = core::mem::take(&mut self.hole);
        self.require(
            size <= gap,
            "a hole across leaves is bounded by one of their gaps",
        );
    }
}

impl<E: Env> Root<E> {
    pub(crate) fn validate(&self) -> Result<Stats, Flaw> {
        let mut checker = Checker::default();
        match self.get() {
            Top::Bare(value) => checker.stats.entries = value.is_some().into(),
            Top::Node(top) => {
                top.visit_all(|visit| match visit {
                    Visit::Enter(inner, seat) => checker.inner(inner, seat),
                    Visit::Leaf(leaf, seat) => checker.leaf(leaf, seat),
                    Visit::Leave(_) => checker.depth -= 1,
                });
                checker.end_hole();
                checker.require(checker.stats.entries > 0, "an empty tree has no nodes");
            }
        }
        checker.flaw.map_or(Ok(checker.stats), Err)
    }
}
