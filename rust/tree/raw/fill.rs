// SPDX-License-Identifier: GPL-2.0

//! Filling new nodes from left to right, with one open node on each level.

#![forbid(unsafe_code)]

use super::node::{Child, Inner, Kind};
use super::plan::Part;
use super::pool::Pool;
use crate::tree::Env;

/// The node that is being filled on a level. Once it has its quota, the next one begins.
#[derive(Clone, Copy)]
pub(super) struct Open<K> {
    pub(super) node: K,
    pub(super) len: u32,
    min: u64,
    quota: u32,
    /// The nodes that are to follow, and the items that they share evenly, if that is known.
    later: u32,
    rest: u32,
}

/// The open nodes above a level, from the lowest on. Each has room for the one below it.
pub(super) type Above<'a, E> = [Open<Inner<'a, E>>];

impl<'a, K: Kind<'a>> Open<K> {
    /// Begins a level at `min`, whose nodes are to be full.
    pub(super) fn new(pool: &mut Pool<K::Env>, min: u64) -> Option<Self> {
        Some(Self {
            node: K::draft(pool.take()?),
            len: 0,
            min,
            quota: K::CAPACITY,
            later: 0,
            rest: 0,
        })
    }

    /// Makes the level `pieces` nodes of `len` items, of which the first node takes `first`.
    pub(super) fn divided(mut self, len: u32, pieces: u32, first: u32) -> Self {
        (self.later, self.rest) = (pieces.wrapping_sub(1), len.wrapping_sub(first));
        self.quota = if pieces > 1 { first } else { u32::MAX };
        self
    }

    /// Adds an item, for which there must be room.
    pub(super) fn put(&mut self, item: K::Item) {
        self.node.put(self.len, item);
        self.len = self.len.wrapping_add(1);
    }

    /// Adds an item. This and `copy` begin further nodes from `pool`, which must have enough.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        item: K::Item,
        above: &mut Above<'a, K::Env>,
        pool: &mut Pool<K::Env>,
    ) {
        self.put(item);
        self.spill(above, pool);
    }

    #[inline(always)]
    pub(super) fn copy(
        &mut self,
        parts: &[Option<Part<K>>; 2],
        above: &mut Above<'a, K::Env>,
        pool: &mut Pool<K::Env>,
    ) {
        for &(from, mut start, end) in parts.iter().flatten() {
            while start < end {
                let stop = start + self.quota.wrapping_sub(self.len).min(end - start);
                from.items(start, stop).for_each(|item| self.put(item));
                start = stop;
                self.spill(above, pool);
            }
        }
    }

    /// Begins the next node if this one has its quota, and so on upward.
    #[inline(always)]
    fn spill(&mut self, above: &mut Above<'a, K::Env>, pool: &mut Pool<K::Env>) {
        if let Some(full) = self.turn(pool) {
            carry(full, above, pool);
        }
    }

    /// If this node has its quota, seals and returns it, and begins the next.
    #[inline(always)]
    pub(super) fn turn(&mut self, pool: &mut Pool<K::Env>) -> Option<Child<'a, K::Env>> {
        let next = (self.len == self.quota).then(|| pool.take())??;
        // A node ends with its last item, so the hole between two is in the second.
        let max = self.node.end_of(self.len.wrapping_sub(1));
        let full = self.seal(max);
        (self.node, self.len, self.min) = (K::draft(next), 0, max.wrapping_add(1));
        if let Some(later) = self.later.checked_sub(1) {
            *self = self.divided(self.rest, later + 1, self.rest / (later + 1));
        }
        Some(full)
    }

    /// Ends the level at `max`.
    pub(super) fn seal(self, max: u64) -> Child<'a, K::Env> {
        self.node.seal(self.len, self.min, max)
    }
}

/// Gives a node that has been sealed to its parent.
#[inline]
pub(super) fn carry<'a, E: Env>(
    mut child: Child<'a, E>,
    above: &mut Above<'a, E>,
    pool: &mut Pool<E>,
) {
    for open in above {
        open.put(child);
        let Some(full) = open.turn(pool) else { return };
        child = full;
    }
}
