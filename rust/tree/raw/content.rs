// SPDX-License-Identifier: GPL-2.0

//! What an edit puts into its range, and where that range cuts into the entries that are there.

#![forbid(unsafe_code)]

use super::edit::Values;
use super::leaf::Leaf;
use super::node::{Kind, Root};
use super::order::END;
use super::walk::Place;
use super::RawEntry;
use crate::tree::{Entry, Env};

/// What a range is to hold. An edit is an [`Entry`] with this for its value.
pub(crate) trait Content: Copy {
    /// Returns the number of entries, which is below 2³¹.
    fn len(self) -> u32;
    /// Returns the word of the one entry that is known to fill the range.
    fn word(self) -> Option<u64>;
    /// Passes the entries of `edit` to `each`, in order.
    fn for_each(edit: Entry<Self>, each: impl FnMut(RawEntry));
}

/// One entry over the whole range, or none.
impl Content for Option<u64> {
    #[inline(always)]
    fn len(self) -> u32 {
        self.is_some().into()
    }

    #[inline(always)]
    fn word(self) -> Option<u64> {
        self
    }

    #[inline(always)]
    fn for_each(edit: Entry<Self>, mut each: impl FnMut(RawEntry)) {
        if let Some(value) = edit.value {
            each(edit.map(|_| value));
        }
    }
}

/// The entries of another tree, which has no writer, and their number. They lie inside the range.
impl<E: Env> Content for (&Root<E>, u32) {
    fn len(self) -> u32 {
        self.1
    }

    fn word(self) -> Option<u64> {
        None
    }

    fn for_each(edit: Entry<Self>, each: impl FnMut(RawEntry)) {
        edit.value.0.for_each(each);
    }
}

/// Where an edit cuts into the entries: of one leaf, or of the leaves at its two ends.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    /// The rank of the first entry that the edit meets.
    pub(super) start: u32,
    /// The rank after the last entry that it meets.
    pub(super) end: u32,
    /// Whether a part of the first of them stays, before the edit.
    pub(super) head: bool,
    /// Whether a part of the last of them stays, after the edit.
    pub(super) tail: bool,
    /// A bit for the slot of each of them.
    pub(super) slots: u32,
}

impl Cut {
    /// Meets no entry, and lies before the one at `rank`.
    #[inline(always)]
    pub(super) const fn before(rank: u32) -> Self {
        Self {
            start: rank,
            end: rank,
            head: false,
            tail: false,
            slots: 0,
        }
    }

    /// Goes on over one more entry, which is in `slot`.
    #[inline(always)]
    pub(super) fn over(mut self, slot: usize) -> Self {
        (self.end, self.slots) = (self.end.wrapping_add(1), self.slots | (1 << slot));
        self
    }

    /// Cuts into the leaf of `place`, from its rank on.
    #[inline(always)]
    pub(super) fn new<E: Env, C>(leaf: Leaf<'_, E>, place: &Place<'_, E>, edit: Entry<C>) -> Self {
        let (mut cut, mut rest) = (Self::before(place.rank), place.order.skip(place.rank));
        while rest.slot(0) != END {
            let slot = rest.slot(0);
            let first = leaf.first(slot);
            if first > edit.last {
                break;
            }
            cut = cut.over(slot);
            cut.head |= first < edit.first;
            let last = leaf.last(slot);
            if last >= edit.last {
                cut.tail = last > edit.last;
                break;
            }
            rest = rest.skip(1);
        }
        cut
    }

    /// Returns how many entries take the place of those that the edit meets.
    pub(super) fn added(self, content: impl Content) -> u32 {
        u32::from(self.head) + content.len() + u32::from(self.tail)
    }

    /// Returns the part that stays before the edit.
    #[inline(always)]
    pub(super) fn head<E: Env, C>(self, leaf: Leaf<'_, E>, edit: Entry<C>) -> Option<RawEntry> {
        let entry = self
            .head
            .then(|| leaf.entry(leaf.order().slot(self.start)))?;
        let last = edit.first.wrapping_sub(1);
        Some(Entry { last, ..entry })
    }

    /// Returns the part that stays after the edit.
    #[inline(always)]
    pub(super) fn tail<E: Env, C>(
        self,
        leaf: Leaf<'_, E>,
        edit: Entry<C>,
        values: &mut impl Values,
    ) -> Option<RawEntry> {
        let rank = self.tail.then_some(self.end.wrapping_sub(1))?;
        let mut entry = leaf.entry(leaf.order().slot(rank));
        if entry.first < edit.first {
            entry.value = values.share(entry.value);
        }
        let first = edit.last.wrapping_add(1);
        Some(Entry { first, ..entry })
    }

    /// Returns the length of the leaf after the edit, if that can be done in place.
    #[inline(always)]
    pub(super) fn fit<E: Env>(self, leaf_len: u32, content: impl Content) -> Option<u32> {
        // The old entries keep their slots until the new ones have been published.
        let slots = leaf_len + self.added(content);
        let len = slots.wrapping_sub(self.end.wrapping_sub(self.start));
        (slots <= E::FANOUT as u32 && len <= Leaf::<E>::CAPACITY).then_some(len)
    }
}
