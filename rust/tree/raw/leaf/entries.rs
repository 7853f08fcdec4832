// SPDX-License-Identifier: GPL-2.0

//! Going through entries of one leaf.

use super::super::cpu::unlikely;
use super::super::mark::{Mark, Marks};
use super::super::node::impl_copy;
use super::super::RawEntry;
use super::dense::{below, Dense};
use super::header::MARKED;
use super::layout::Leaf;
use super::order::{Order, Slot};
use crate::tree::Env;

/// Entries that follow each other in a leaf, in the order of their indices or against it.
pub(crate) struct Entries<'a, E: Env, const BACK: bool = false> {
    leaf: Leaf<'a, E>,
    /// Among ranges, a nibble for each slot, from the next one on. They are inverted, so that a
    /// shift fills in the end, where the word is zero. In a dense leaf, `DENSE` and a bit for each.
    slots: u64,
}

const DENSE: u64 = 1 << 63;

/// [`Entries`] for a reader, which end early if the leaf changes.
pub(crate) struct Stream<'a, E: Env, const BACK: bool> {
    pub(super) entries: Entries<'a, E, BACK>,
    pub(super) version: u32,
}

impl_copy!(Entries<BACK: bool>);

impl<'a, E: Env> Leaf<'a, E> {
    /// Returns all entries. Writers must be excluded.
    #[inline(always)]
    pub(crate) fn entries(self) -> Entries<'a, E> {
        Entries::new(self, self.order())
    }
}

impl<'a, E: Env, const BACK: bool> Entries<'a, E, BACK> {
    #[inline(always)]
    pub(super) fn new(leaf: Leaf<'a, E>, order: Order) -> Self {
        const LOW: u64 = 0x0f0f_0f0f_0f0f_0f0f;
        let slots = if unlikely(order.is_dense()) {
            DENSE | order.0
        } else if BACK {
            let bytes = (!order.0).swap_bytes();
            let nibbles = ((bytes & LOW) << 4) | ((bytes >> 4) & LOW);
            nibbles.wrapping_shr(nibbles.trailing_zeros() & !3)
        } else {
            !order.0
        };
        Self { leaf, slots }
    }

    /// Returns the entries before a place, or those from there on.
    #[inline(always)]
    pub(super) fn beside<const BEFORE: bool>(leaf: Leaf<'a, E>, order: Order, place: u32) -> Self {
        let order = match (unlikely(order.is_dense()), BEFORE) {
            (true, true) => Order(order.0 & below(place)),
            (true, false) => Order(order.0 & !below(place)),
            (false, true) => order.take(place),
            (false, false) => order.skip(place),
        };
        Self::new(leaf, order)
    }

    /// Leaves out those without `mark`.
    #[inline(always)]
    pub(super) fn only(mut self, mark: Mark) -> Self {
        let marked = self.leaf.mark_bits(self.dense().is_some(), mark);
        if self.dense().is_some() {
            self.slots &= DENSE | marked;
            return self;
        }
        let (mut kept, mut shift) = (0, 0u32);
        while self.slots != 0 {
            if u64::from(self.slot().bit()) & marked != 0 {
                kept |= (self.slots & 15).wrapping_shl(shift);
                shift = shift.wrapping_add(4);
            }
            self.slots >>= 4;
        }
        self.slots = kept;
        self
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.slots << 1 == 0
    }

    #[inline(always)]
    fn has_range(&self) -> bool {
        self.slots as i64 > 0
    }

    #[inline(always)]
    fn slot(&self) -> Slot {
        Order(!self.slots).slot(0)
    }

    #[inline(always)]
    fn dense(&self) -> Option<Dense<'a, E>> {
        let (leaf, present) = (self.leaf, self.slots & !DENSE);
        unlikely(self.slots & DENSE != 0).then_some(Dense { leaf, present })
    }

    #[inline(always)]
    fn next_range(&mut self) -> RawEntry {
        let slot = self.slot();
        self.slots >>= 4;
        self.leaf.entry(slot)
    }

    #[inline(always)]
    fn next_single(&mut self) -> Option<RawEntry> {
        let dense = self.dense()?;
        let slot = match BACK {
            true => dense.present.checked_ilog2(),
            false => dense.nth(0, 0),
        }?;
        self.slots ^= 1 << slot;
        Some(dense.entry(slot))
    }
}

impl<'a, E: Env> Entries<'a, E> {
    #[inline(always)]
    pub(crate) fn len(&self) -> u32 {
        match self.dense() {
            Some(dense) => dense.present.count_ones(),
            None => Order(!self.slots).len(),
        }
    }

    #[inline(always)]
    pub(crate) fn peek(&self) -> Option<RawEntry> {
        { *self }.next()
    }

    /// Returns the marks of the entry that comes next. Writers must be excluded.
    #[inline(always)]
    pub(crate) fn marks(&self) -> Marks {
        match (self.leaf.header().is(MARKED), self.dense()) {
            (false, _) => Marks::NONE,
            (true, Some(dense)) => self.leaf.marks_of(true, dense.present.trailing_zeros()),
            (true, None) => self.leaf.marks_of(false, self.slot().number() as u32),
        }
    }

    #[inline(always)]
    pub(super) fn leaf(&self) -> Leaf<'a, E> {
        self.leaf
    }

    /// Passes over at most `most` ranges, and returns their number and the order that begins with them.
    #[inline(always)]
    pub(super) fn split_off(&mut self, most: u32) -> (u32, Order) {
        debug_assert!(self.dense().is_none());
        let order = Order(!self.slots);
        let count = order.len().min(most);
        self.slots = !order.skip(count).0;
        (count, order)
    }

    /// Passes the indices on both sides of the hole before each entry to `each`, where there is a
    /// hole. The entry before them all ends at `end`.
    #[inline(always)]
    pub(crate) fn for_each_hole(mut self, end: u64, mut each: impl FnMut(u64, u64)) {
        let mut next = end.wrapping_add(1);
        if let Some(dense) = self.dense() {
            // Each run of entries is a bit where it starts, and one where it ends.
            let (mut starts, mut ends) = dense.runs();
            while starts != 0 {
                let first = dense.first(starts.trailing_zeros());
                if first != next {
                    each(next.wrapping_sub(1), first);
                }
                next = dense.last(ends.trailing_zeros()).wrapping_add(1);
                (starts, ends) = (starts & (starts - 1), ends & ends.wrapping_sub(1));
            }
            return;
        }
        while self.slots != 0 {
            let slot = self.slot();
            let first = self.leaf.first(slot);
            if first != next {
                each(next.wrapping_sub(1), first);
            }
            (next, self.slots) = (self.leaf.last(slot).wrapping_add(1), self.slots >> 4);
        }
    }
}

impl<E: Env, const BACK: bool> Iterator for Entries<'_, E, BACK> {
    type Item = RawEntry;

    #[inline(always)]
    fn next(&mut self) -> Option<RawEntry> {
        match self.has_range() {
            true => Some(self.next_range()),
            false => self.next_single(),
        }
    }
}

impl<E: Env, const BACK: bool> Stream<'_, E, BACK> {
    /// Returns the next entry, if there is one and the leaf has not changed. After the last, it goes
    /// on with the stream that `more` gives.
    #[inline(always)]
    pub(crate) fn next_or(&mut self, more: impl FnOnce() -> Option<Self>) -> Option<RawEntry> {
        if !self.entries.has_range() {
            if self.entries.is_empty() {
                *self = more()?;
            }
            if !self.entries.has_range() {
                let entry = self.entries.next_single()?;
                return self.entries.leaf.is_still(self.version).then_some(entry);
            }
        }
        let entry = self.entries.next_range();
        self.entries.leaf.is_still(self.version).then_some(entry)
    }
}
