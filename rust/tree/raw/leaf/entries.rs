// SPDX-License-Identifier: GPL-2.0

//! Going through entries of one leaf.

use super::super::cpu::unlikely;
use super::super::mark::{Mark, Marks};
use super::super::node::impl_copy;
use super::super::RawEntry;
use super::dense::{below, Dense};
use super::header::{DENSE, MARKED};
use super::layout::Leaf;
use super::order::{Order, Slot};
use crate::tree::Env;

/// Entries that follow each other in a leaf, in the order of their indices or against it.
pub(crate) struct Entries<'a, E: Env, const BACK: bool = false> {
    leaf: Leaf<'a, E>,
    /// As a leaf's, but from the next entry on.
    order: Order,
}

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
        let order = if BACK && !unlikely(order.is_dense()) {
            order.reverse()
        } else {
            order
        };
        Self { leaf, order }
    }

    /// Returns the entries before a place, or those from there on.
    #[inline(always)]
    pub(super) fn beside<const BEFORE: bool>(leaf: Leaf<'a, E>, order: Order, place: u32) -> Self {
        let order = match (unlikely(order.is_dense()), BEFORE) {
            (true, true) => Order::dense(order.0 & below(place)),
            (true, false) => Order::dense(order.0 & !below(place)),
            (false, true) => order.take(place),
            (false, false) => order.skip(place),
        };
        Self::new(leaf, order)
    }

    /// Leaves out those without `mark`.
    #[inline(always)]
    pub(super) fn only(mut self, mark: Mark) -> Self {
        let marked = self.leaf.mark_bits(self.dense().is_some(), mark);
        if let Some(dense) = self.dense() {
            self.order = Order::dense(dense.present & marked);
            return self;
        }
        let (mut kept, mut count) = (Order(0), 0u32);
        while self.has_range() {
            if u64::from(self.slot().bit()) & marked != 0 {
                (kept, count) = (kept.join(count, self.order.take(1)), count.wrapping_add(1));
            }
            self.order = self.order.skip(1);
        }
        self.order = kept;
        self
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.order.0 << 1 == 0
    }

    #[inline(always)]
    pub(super) fn has_range(&self) -> bool {
        self.order.0 as i64 > 0
    }

    #[inline(always)]
    fn slot(&self) -> Slot {
        self.order.slot(0)
    }

    #[inline(always)]
    pub(super) fn dense(&self) -> Option<Dense<'a, E>> {
        let (leaf, present) = (self.leaf, self.order.present());
        unlikely(self.order.is_dense()).then_some(Dense { leaf, present })
    }

    #[inline(always)]
    pub(super) fn next_range(&mut self) -> RawEntry {
        let slot = self.slot();
        self.order = self.order.skip(1);
        self.leaf.entry(slot)
    }

    #[inline(always)]
    fn next_single(&mut self) -> Option<RawEntry> {
        let dense = self.dense()?;
        let slot = match BACK {
            true => dense.present.checked_ilog2(),
            false => dense.nth(0, 0),
        }?;
        self.order.0 ^= 1 << slot;
        Some(dense.entry(slot))
    }
}

impl<'a, E: Env> Entries<'a, E> {
    #[inline(always)]
    pub(crate) fn len(&self) -> u32 {
        match self.dense() {
            Some(dense) => dense.present.count_ones(),
            None => self.order.len(),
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
    pub(crate) fn leaf(&self) -> Leaf<'a, E> {
        self.leaf
    }

    /// Whether they are ranges without marks. Writers must be excluded.
    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        !self.leaf.header().is(DENSE | MARKED)
    }

    /// Passes over all that are left.
    #[inline(always)]
    pub(super) fn finish(&mut self) {
        self.order = Order(0);
    }

    /// Passes the indices on both sides of the hole before each entry to `each`, at least where there
    /// is one. The entry before them all ends at `end`.
    #[inline(always)]
    pub(crate) fn for_each_hole(mut self, mut end: u64, mut each: impl FnMut(u64, u64)) {
        if let Some(dense) = self.dense() {
            // Each run of entries is a bit where it starts, and one where it ends.
            let (mut starts, mut ends) = dense.runs();
            while starts != 0 {
                each(end, dense.first(starts.trailing_zeros()));
                end = dense.last(ends.trailing_zeros());
                (starts, ends) = (starts & (starts - 1), ends & ends.wrapping_sub(1));
            }
            return;
        }
        while self.order.0 != 0 {
            let slot = self.slot();
            each(end, self.leaf.first(slot));
            (end, self.order) = (self.leaf.last(slot), self.order.skip(1));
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
        let entry = if unlikely(!self.entries.has_range()) {
            if self.entries.is_empty() {
                *self = more()?;
            }
            self.entries.next()?
        } else {
            self.entries.next_range()
        };
        self.entries.leaf.is_still(self.version).then_some(entry)
    }
}
