// SPDX-License-Identifier: GPL-2.0

//! Short cuts for a caller that keeps only a range beside its [`Walker`], as C's `ma_state` does.
//!
//! Each looks no further than the walker's leaf, and declines if that is not enough.

#![forbid(unsafe_code)]
#![allow(dead_code, reason = "the C interface is built only in the kernel")]

use super::leaf::Leaf;
use super::node::{Kind, Link, Root, Top};
use super::order::END;
use super::walk::Walker;
use super::RawEntry;
use crate::tree::Env;

impl<'a, E: Env> Walker<'a, E, ()> {
    /// Whether the last search ended in a leaf, and no write has replaced that since.
    pub(crate) fn has_leaf(&self) -> bool {
        self.place.leaf.is_some()
    }

    /// Moves to the entry beyond `edge`, which is in the entry or hole that was last found.
    /// Also says whether an entry ends at `edge`, or begins there if this goes back.
    #[inline(always)]
    pub(crate) fn beyond<const BACK: bool>(&mut self, edge: u64) -> Option<(RawEntry, bool)> {
        let (leaf, rank) = (self.place.leaf?, self.place.rank);
        let slot = self.place.order.slot(rank);
        let (before, after) = (rank.wrapping_sub(1), rank.wrapping_add(1));
        match BACK {
            false if leaf.last(slot) == edge => Some((self.take::<BACK>(leaf, after, edge)?, true)),
            false => Some((self.take::<BACK>(leaf, rank, edge)?, false)),
            true if slot == END => Some((self.take::<BACK>(leaf, before, edge)?, false)),
            true => match leaf.first(slot) {
                first if first < edge => None,
                first => Some((self.take::<BACK>(leaf, before, edge)?, first == edge)),
            },
        }
    }

    /// Moves to the entry at `rank`, if it lies beyond `edge` and the leaf has not changed.
    #[inline(always)]
    fn take<const BACK: bool>(
        &mut self,
        leaf: Leaf<'a, E>,
        rank: u32,
        edge: u64,
    ) -> Option<RawEntry> {
        let entry = leaf.entry_at(self.place.order, rank)?;
        let is_beyond = match BACK {
            true => entry.last < edge,
            false => entry.first > edge,
        };
        if !is_beyond || !leaf.is_still(self.place.version) {
            return None;
        }
        self.place.rank = rank;
        Some(entry)
    }

    /// Moves from the entry that was last found into the hole after it.
    pub(crate) fn enter_hole(&mut self) {
        self.place.rank = self.place.rank.wrapping_add(1);
    }

    /// Whether any write to `first..=last` can be done in this leaf. Writers must be excluded.
    #[inline(always)]
    pub(crate) fn has_room(&self, first: u64, last: u64) -> bool {
        let place = &self.place;
        place.leaf.is_some_and(|leaf| {
            let state = leaf.state();
            // At worst an entry is cut in three.
            state.version() == place.version
                && state.len() + 2 <= Leaf::<E>::CAPACITY
                && place.min <= first
                && last <= place.max
        })
    }

    /// Gives the entry that was last found a new value if its range is that of `new`, and returns
    /// the old one. Other writers must be excluded.
    #[inline(always)]
    pub(crate) fn swap(&mut self, new: RawEntry) -> Option<u64> {
        let place = &self.place;
        let leaf = place.leaf?;
        let old = leaf.entry_at(place.order, place.rank)?;
        let is_current = leaf.state().version() == place.version;
        (is_current && old.first == new.first && old.last == new.last).then(|| {
            leaf.set_value(place.order.slot(place.rank), new.value);
            old.value
        })
    }
}

impl<E: Env> Root<E> {
    /// Returns the number of levels of nodes. Writers must be excluded.
    pub(crate) fn height(&self) -> u32 {
        let Top::Node(mut link) = self.get() else {
            return 0;
        };
        let mut height = 1;
        while let Link::Inner(inner) = link {
            (link, height) = (inner.child(0), height + 1);
        }
        height
    }
}
