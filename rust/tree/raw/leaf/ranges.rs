// SPDX-License-Identifier: GPL-2.0

//! Finding entries in a leaf of ranges. A position is a rank.
//!
//! `dense.rs` has the same methods, and a snapshot calls either.

use super::super::cpu::add_below;
use super::super::node::impl_copy;
use super::super::RawEntry;
use super::layout::Leaf;
use super::order::{Order, Slot};
use crate::tree::Env;

pub(super) struct Ranges<'a, E: Env> {
    pub(super) leaf: Leaf<'a, E>,
    pub(super) order: Order,
}

impl_copy!(Ranges);

impl<'a, E: Env> Ranges<'a, E> {
    /// Returns the position of the entry that comes `count` after the one at a place.
    #[inline(always)]
    pub(super) fn nth(self, place: u32, count: u32) -> Option<u32> {
        let rank = place.wrapping_add(count);
        (self.order.slot(rank) != Slot::END).then_some(rank)
    }

    /// Returns the position of the entry before a place.
    #[inline(always)]
    pub(super) fn before(self, place: u32) -> Option<u32> {
        self.nth(place, u32::MAX)
    }

    /// Returns the place after the last entry.
    #[inline(always)]
    pub(super) fn end(self) -> u32 {
        self.order.len()
    }

    #[inline(always)]
    pub(super) fn first(self, rank: u32) -> u64 {
        self.leaf.first(self.order.slot(rank))
    }

    #[inline(always)]
    pub(super) fn last(self, rank: u32) -> u64 {
        self.leaf.last(self.order.slot(rank))
    }

    #[inline(always)]
    pub(super) fn entry(self, rank: u32) -> RawEntry {
        self.leaf.entry(self.order.slot(rank))
    }

    #[inline(always)]
    pub(super) fn value_word(self, rank: u32) -> &'a E::Word {
        self.leaf.value_word(self.order.slot(rank))
    }

    #[inline(always)]
    pub(super) fn slot(self, rank: u32) -> u32 {
        self.order.slot(rank).number() as u32
    }

    /// Returns the place of the first entry that ends at `index` or later.
    #[inline(always)]
    pub(super) fn seek(self, index: u64) -> u32 {
        let (mut rank, mut rest) = (0u32, self.order);
        while rest.slot(0) != Slot::END && self.leaf.last(rest.slot(0)) < index {
            (rank, rest) = (rank.wrapping_add(1), rest.skip(1));
        }
        rank
    }

    /// As [`Ranges::seek`], without a branch, in a leaf that is plain.
    #[inline(always)]
    pub(super) fn search(self, index: u64) -> u32 {
        let base = 4 * add_below(0, self.lasts(self.order, [3, 7, 11]), index);
        let rest = self.order.skip(base as u32);
        add_below(base, self.lasts(rest, [0, 1, 2]), index) as u32
    }

    #[inline(always)]
    fn lasts(self, order: Order, [a, b, c]: [u32; 3]) -> [u64; 3] {
        let leaf = self.leaf;
        [
            leaf.last(order.slot(a)),
            leaf.last(order.slot(b)),
            leaf.last(order.slot(c)),
        ]
    }

    /// Returns the position of the nearest entry, after a place or before it, whose slot is among
    /// `slots`.
    #[inline(always)]
    pub(super) fn nearest<const BACK: bool>(self, mut place: u32, slots: u64) -> Option<u32> {
        loop {
            let rank = self.nth(place, if BACK { u32::MAX } else { 0 })?;
            if slots >> self.slot(rank) & 1 != 0 {
                return Some(rank);
            }
            place = rank.wrapping_add((!BACK).into());
        }
    }

    /// Returns a bit for the slot of each entry that begins at `last` or before, from a place on.
    #[inline(always)]
    pub(super) fn slots_until(self, place: u32, last: u64) -> u64 {
        let (mut slots, mut rest) = (0, self.order.skip(place));
        while rest.slot(0) != Slot::END && self.leaf.first(rest.slot(0)) <= last {
            (slots, rest) = (slots | rest.slot(0).bit(), rest.skip(1));
        }
        slots.into()
    }

    /// Returns the position and the entry beyond `edge`, an index of the place's entry or hole. Also
    /// says whether an entry ends at `edge`, or begins there if this goes back.
    #[inline(always)]
    pub(super) fn beyond<const BACK: bool>(
        self,
        rank: u32,
        edge: u64,
    ) -> Option<(u32, RawEntry, bool)> {
        let (slot, before) = (self.order.slot(rank), rank.wrapping_sub(1));
        let (rank, next, on_entry) = match BACK {
            false if self.leaf.last(slot) == edge => {
                let next = Some(self.order.skip(rank).slot(1)).filter(|&it| it != Slot::END)?;
                return Some((rank.wrapping_add(1), self.leaf.entry(next), true));
            }
            false => (rank, slot, false),
            true if slot == Slot::END => (before, self.order.slot(before), false),
            true => match self.leaf.first(slot) {
                first if first < edge => return None,
                first => (before, self.order.slot(before), first == edge),
            },
        };
        (next != Slot::END).then(|| (rank, self.leaf.entry(next), on_entry))
    }

    /// See [`super::Snapshot::find_hole`].
    #[inline(always)]
    pub(super) fn find_hole<const BACK: bool>(
        self,
        rank: &mut u32,
        will_do: impl Fn(u64, u64) -> bool,
    ) -> Option<(u64, u64)> {
        let mut pair = self.order.rotate(rank.wrapping_sub(1));
        if *rank == 0 || pair.slot(1) == Slot::END {
            return None;
        }
        let by = if BACK { -1 } else { 1 };
        loop {
            let (before, after) = (self.leaf.last(pair.slot(0)), self.leaf.first(pair.slot(1)));
            if will_do(before, after) {
                return Some((before, after));
            }
            (*rank, pair) = (rank.wrapping_add_signed(by), pair.rotate(by as u32));
            if pair.slot((!BACK).into()) == Slot::END {
                return None;
            }
        }
    }
}
