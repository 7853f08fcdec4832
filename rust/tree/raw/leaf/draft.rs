// SPDX-License-Identifier: GPL-2.0

//! Filling a new leaf.

use super::super::node::{Blank, Tagged};
use super::super::RawEntry;
use super::layout::{Duties, Leaf};
use super::order::{Order, Slot};
use super::snapshot::Entries;
use crate::tree::{Entry, Env};

/// A leaf that nobody else can see yet, and that gets its entries in order.
pub(crate) struct LeafDraft<'a, E: Env> {
    leaf: Leaf<'a, E>,
    len: u32,
}

impl<'a, E: Env> LeafDraft<'a, E> {
    #[inline(always)]
    pub(in super::super) fn new(blank: Blank<E>) -> Self {
        let leaf = Leaf(Tagged::new(blank));
        Self { leaf, len: 0 }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> u32 {
        self.len
    }

    /// Returns the last index of the last entry, of which there must be one.
    #[inline(always)]
    pub(crate) fn end(&self) -> u64 {
        self.leaf.last(Slot::new(self.len.wrapping_sub(1) as usize))
    }

    /// Adds an entry, for which there must be room.
    #[inline(always)]
    pub(crate) fn push(&mut self, entry: RawEntry) {
        debug_assert!(self.len < Leaf::<E>::CAPACITY);
        self.leaf.put(Slot::new(self.len as usize), entry);
        self.len = self.len.wrapping_add(1);
    }

    /// Takes from `entries` until it has `quota`, with the words that `convert` makes for them.
    #[inline(always)]
    pub(crate) fn extend<X>(
        &mut self,
        entries: &mut Entries<'_, E>,
        quota: u32,
        mut convert: impl FnMut(RawEntry) -> Result<u64, X>,
    ) -> Result<(), X> {
        let (leaf, start) = (self.leaf, self.len);
        let end = (start.wrapping_add(entries.len()))
            .min(quota)
            .min(Leaf::<E>::CAPACITY);
        let (from, mut order) = entries.split_off(end.saturating_sub(start));
        for number in start as usize..end as usize {
            let entry = from.entry(order.slot(0));
            let value = convert(entry).inspect_err(|_| self.len = number as u32)?;
            leaf.put(Slot::new(number), Entry { value, ..entry });
            order = order.skip(1);
        }
        self.len = end.max(start);
        Ok(())
    }

    #[inline(always)]
    pub(crate) fn entries(&self) -> Entries<'a, E> {
        Entries::new(self.leaf, Order::sorted(self.len))
    }

    #[inline(always)]
    pub(crate) fn seal(self, duties: Duties) -> Leaf<'a, E> {
        self.leaf.initialise(self.len, duties);
        self.leaf
    }
}
