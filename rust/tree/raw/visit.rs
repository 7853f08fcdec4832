// SPDX-License-Identifier: GPL-2.0

//! Going through the nodes of a tree in order, without recursion. Writers must be excluded.

#![forbid(unsafe_code)]

use super::cpu::PREFETCHES;
use super::leaf::Leaf;
use super::node::{Inner, Kind, Link, Root, Top};
use super::stack::Stack;
use super::RawEntry;
use crate::tree::{Entry, Env};

/// One step of [`Link::visit`].
pub(crate) enum Visit<'a, E: Env> {
    /// An inner node, before its children, with its place in its parent.
    Enter(Inner<'a, E>, Seat<'a, E>),
    Leaf(Leaf<'a, E>, Seat<'a, E>),
    /// An inner node, after its children. It is not touched again.
    Leave(Inner<'a, E>),
}

/// A node's parent and its rank there, unless it is the top of the visit.
pub(crate) type Seat<'a, E> = Option<(Inner<'a, E>, u32)>;

/// How many leaves are on their way from memory while one is visited.
const AHEAD: u32 = 3;

#[inline(always)]
fn prefetch<E: Env>(parent: Inner<'_, E>, rank: u32, end: u32) {
    if let Some(Link::Leaf(leaf)) = (PREFETCHES && rank < end).then(|| parent.child(rank)) {
        leaf.0.prefetch::<0>();
        leaf.prefetch();
    }
}

impl<'a, E: Env> Link<'a, E> {
    /// Visits this node and, at each depth below it, the children of visited nodes that meet the
    /// range that `window` gives for that depth.
    #[inline(always)]
    pub(crate) fn visit(
        self,
        window: impl Fn(usize) -> (u64, u64),
        mut each: impl FnMut(Visit<'a, E>),
    ) {
        // Each level keeps its node, and the ranks of its children that are still to come.
        let mut levels = Stack::<(Inner<'a, E>, u32, u32)>::default();
        let (mut link, mut seat) = (self, None);
        loop {
            match link {
                Link::Leaf(leaf) => each(Visit::Leaf(leaf, seat)),
                Link::Inner(inner) => {
                    each(Visit::Enter(inner, seat));
                    let ((min, max), (low, high)) =
                        (inner.bounds(), window(levels.len().wrapping_add(1)));
                    let start = if low <= min {
                        0
                    } else {
                        inner.search(low.min(max))
                    };
                    let end = match high {
                        _ if low > max || high < min => start,
                        _ if high >= max => inner.len(),
                        _ => inner.search(high).wrapping_add(1),
                    };
                    (start..start + AHEAD).for_each(|rank| prefetch(inner, rank, end));
                    levels.push((inner, start, end));
                }
            }
            loop {
                match levels.last_mut() {
                    None => return,
                    Some((inner, next, end)) if *next < *end => {
                        (link, seat) = (inner.child(*next), Some((*inner, *next)));
                        prefetch(*inner, next.wrapping_add(AHEAD), *end);
                        *next = next.wrapping_add(1);
                        break;
                    }
                    Some(&mut (inner, ..)) => {
                        levels.pop();
                        each(Visit::Leave(inner));
                    }
                }
            }
        }
    }

    /// Visits this node and all below it.
    #[inline(always)]
    pub(crate) fn visit_all(self, each: impl FnMut(Visit<'a, E>)) {
        self.visit(|_| (0, u64::MAX), each);
    }
}

impl<E: Env> Root<E> {
    /// Passes all entries to `each`, in order.
    pub(crate) fn for_each(&self, mut each: impl FnMut(RawEntry)) {
        match self.get() {
            Top::Bare(None) => {}
            Top::Bare(Some(value)) => each(Entry::new(0, 0, value)),
            Top::Node(top) => top.visit_all(|visit| {
                if let Visit::Leaf(leaf, _) = visit {
                    leaf.items(0, leaf.len()).for_each(&mut each);
                }
            }),
        }
    }
}
