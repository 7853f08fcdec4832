// SPDX-License-Identifier: GPL-2.0

//! Finding entries in a dense leaf. A position is a slot, and so an index of the leaf's window. A
//! place is any position, and stands for the first entry from there on.
//!
//! `ranges.rs` has the same methods, and says what each does.

use super::super::node::impl_copy;
use super::super::RawEntry;
use super::layout::Leaf;
use crate::tree::{Entry, Env, Word};
use core::sync::atomic::Ordering::Relaxed;

pub(super) struct Dense<'a, E: Env> {
    pub(super) leaf: Leaf<'a, E>,
    /// A bit for each slot that is in use.
    pub(super) present: u64,
}

impl_copy!(Dense);

/// The bits of the slots before a place.
#[inline(always)]
pub(super) fn below(place: u32) -> u64 {
    !u64::MAX.wrapping_shl(place)
}

/// Returns the slot for `entry` in a window that begins at `base`, if it is one index of that.
#[inline(always)]
pub(super) fn slot_for<E: Env>(base: u64, entry: &RawEntry) -> Option<u32> {
    let slot = entry.first.checked_sub(base)?;
    (slot < Leaf::<E>::WIDTH.into() && entry.first == entry.last).then_some(slot as u32)
}

impl<'a, E: Env> Dense<'a, E> {
    #[inline(always)]
    fn only(self, slots: u64) -> Self {
        let present = self.present & slots;
        Self { present, ..self }
    }

    #[inline(always)]
    pub(super) fn nth(self, place: u32, count: u32) -> Option<u32> {
        let mut rest = self.present & !below(place);
        (0..count).for_each(|_| rest &= rest.wrapping_sub(1));
        (rest != 0).then(|| rest.trailing_zeros())
    }

    #[inline(always)]
    pub(super) fn before(self, place: u32) -> Option<u32> {
        (self.present & below(place)).checked_ilog2()
    }

    #[inline(always)]
    pub(super) fn end(self) -> u32 {
        Leaf::<E>::WIDTH
    }

    #[inline(always)]
    pub(super) fn first(self, slot: u32) -> u64 {
        self.leaf.base().wrapping_add(slot.into())
    }

    #[inline(always)]
    pub(super) fn last(self, slot: u32) -> u64 {
        self.first(slot)
    }

    #[inline(always)]
    pub(super) fn entry(self, slot: u32) -> RawEntry {
        let index = self.first(slot);
        Entry::new(index, index, self.value_word(slot).load(Relaxed))
    }

    #[inline(always)]
    pub(super) fn value_word(self, slot: u32) -> &'a E::Word {
        self.leaf.dense_word(slot)
    }

    #[inline(always)]
    pub(super) fn slot(self, slot: u32) -> u32 {
        slot
    }

    #[inline(always)]
    pub(super) fn seek(self, index: u64) -> u32 {
        (index.saturating_sub(self.leaf.base())).min(self.end().into()) as u32
    }

    /// Returns the place after `index`.
    #[inline(always)]
    pub(super) fn pass(self, index: u64) -> u32 {
        let slot = index.checked_sub(self.leaf.base());
        slot.map_or(0, |slot| slot.min((self.end() - 1).into()) as u32 + 1)
    }

    /// Returns the position of the entry at `index`.
    #[inline(always)]
    pub(super) fn find(self, index: u64) -> Option<u32> {
        let slot = slot_for::<E>(self.leaf.base(), &Entry::new(index, index, 0))?;
        (self.present >> slot & 1 != 0).then_some(slot)
    }

    #[inline(always)]
    pub(super) fn nearest<const BACK: bool>(self, place: u32, slots: u64) -> Option<u32> {
        match BACK {
            true => self.only(slots).before(place),
            false => self.only(slots).nth(place, 0),
        }
    }

    #[inline(always)]
    pub(super) fn slots_until(self, place: u32, last: u64) -> u64 {
        self.present & !below(place) & below(self.pass(last))
    }

    #[inline(always)]
    pub(super) fn beyond<const BACK: bool>(
        self,
        _: u32,
        edge: u64,
    ) -> Option<(u32, RawEntry, bool)> {
        let slot = match BACK {
            true => self.before(self.seek(edge)),
            false => self.nth(self.pass(edge), 0),
        }?;
        Some((slot, self.entry(slot), self.find(edge).is_some()))
    }

    /// Returns a bit for each entry that begins a run of them, and one for each that ends one.
    #[inline(always)]
    pub(super) fn runs(self) -> (u64, u64) {
        let present = self.present;
        (present & !(present << 1), present & !(present >> 1))
    }

    #[inline(always)]
    pub(super) fn find_hole<const BACK: bool>(
        self,
        place: &mut u32,
        will_do: impl Fn(u64, u64) -> bool,
    ) -> Option<(u64, u64)> {
        let (here, _) = (self.nth(*place, 0)?, self.before(*place)?);
        // Each run but the first comes after a hole.
        let (starts, ahead) = (
            self.runs().0,
            if BACK { below(here + 1) } else { !below(here) },
        );
        let mut holes = starts & starts.wrapping_sub(1) & ahead;
        while holes != 0 {
            *place = if BACK {
                holes.ilog2()
            } else {
                holes.trailing_zeros()
            };
            let (before, after) = (self.last(self.before(*place)?), self.first(*place));
            if will_do(before, after) {
                return Some((before, after));
            }
            holes ^= 1 << *place;
        }
        *place = if BACK { 0 } else { self.end() };
        None
    }
}
