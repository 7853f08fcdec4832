// SPDX-License-Identifier: GPL-2.0

//! Going through entries in one direction, with as little state as that takes.

#![forbid(unsafe_code)]

use super::leaf::Leaf;
use super::node::{Inner, Kind, Link, Root, Top};
use super::order::Remaining;
use super::walk::{Parent, Walker};
use super::RawEntry;
use crate::tree::Env;

/// The entries that follow one that was found, as far as the end of its leaf's parent.
pub(crate) struct Scan<'a, E: Env, const BACK: bool> {
    leaf: Option<Leaf<'a, E>>,
    version: u32,
    slots: Remaining<BACK>,
    parent: Option<Inner<'a, E>>,
    /// The rank of `leaf` in `parent`.
    rank: u32,
}

impl<'a, E: Env, const BACK: bool> Scan<'a, E, BACK> {
    /// A scan that has no entries.
    pub(crate) const NONE: Self = Self {
        leaf: None,
        version: 0,
        slots: Remaining::NONE,
        parent: None,
        rank: 0,
    };

    /// Returns the first entry in this direction that meets `min..=max`, and a scan from there.
    #[inline(never)]
    pub(crate) fn find(root: &'a Root<E>, min: u64, max: u64) -> Option<(RawEntry, Self)> {
        let mut walker = Walker::<E, Parent<'a, E>>::new();
        let entry = match BACK {
            true => walker.last(root, min, max),
            false => walker.first(root, min, max),
        }?;
        let (place, parent) = (walker.place, walker.trail);
        let scan = Self {
            leaf: place.leaf,
            version: place.version,
            slots: Remaining::beyond(place.order, place.rank),
            parent,
            rank: parent.map_or(0, |parent| parent.search(place.min)),
        };
        Some((entry, scan))
    }

    /// Returns the next entry, unless it takes a new scan to find it.
    #[inline(always)]
    pub(crate) fn next(&mut self) -> Option<RawEntry> {
        let slot = match self.slots.next() {
            Some(slot) => slot,
            None => self.next_leaf()?,
        };
        let leaf = self.leaf?;
        let entry = leaf.entry(slot);
        leaf.is_still(self.version).then_some(entry)
    }

    /// Moves to the leaf's sibling, and returns its first slot.
    #[inline(always)]
    fn next_leaf(&mut self) -> Option<usize> {
        let parent = self.parent?;
        // Going back, the rank wraps to above the length.
        self.rank = self.rank.wrapping_add_signed(if BACK { -1 } else { 1 });
        if self.rank >= parent.len() {
            return None;
        }
        let leaf = Leaf::from_link(parent.child(self.rank))?;
        let (state, order) = leaf.begin_read();
        (self.leaf, self.version) = (Some(leaf), state.version());
        self.slots = Remaining::all(order);
        self.slots.next().filter(|_| !state.is_dead())
    }
}

impl<E: Env> Root<E> {
    /// See [`crate::tree::View::batch_end`].
    pub(crate) fn batch_end(&self, mut index: u64, entries: u32) -> Option<u64> {
        let mut later = (entries / Leaf::<E>::CAPACITY).checked_sub(1)?;
        while let Top::Node(Link::Inner(mut inner)) = self.get() {
            let rank = loop {
                match inner.descend(index) {
                    (_, Link::Inner(child)) => inner = child,
                    (rank, Link::Leaf(_)) => break rank,
                }
            };
            match (later.checked_sub(inner.len() - rank), inner.bounds().1) {
                (None, _) => return Some(inner.child_bounds(rank + later).1),
                (_, u64::MAX) => break,
                (Some(rest), max) => (later, index) = (rest, max + 1),
            }
        }
        Some(u64::MAX)
    }
}
