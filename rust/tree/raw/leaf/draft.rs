// SPDX-License-Identifier: GPL-2.0

//! Filling a new leaf.

use super::super::cpu::unlikely;
use super::super::mark::Marks;
use super::super::node::Blank;
use super::super::RawEntry;
use super::cuts::Shape;
use super::dense::{slot_for, Dense};
use super::entries::Entries;
use super::header::{Duties, Header, DENSE, MARKED};
use super::layout::{Leaf, Selection};
use super::order::{Order, Slot};
use crate::tree::{Entry, Env, Word};
use core::sync::atomic::Ordering::Relaxed;

/// A leaf that nobody else can see yet, and that gets its entries in order.
pub(crate) struct LeafDraft<'a, E: Env> {
    leaf: Leaf<'a, E>,
    len: u32,
    /// How many entries it takes as ranges. It is zero if the leaf is dense.
    ranges: u32,
    /// How many it takes if they are dense.
    singles: u32,
    /// [`DENSE`] and [`MARKED`].
    flags: u8,
    wait: u8,
    /// The order, if the leaf is dense.
    present: u64,
}

/// A leaf that has just been sealed, and that nothing links to.
pub(crate) struct NewLeaf<'a, E: Env>(Leaf<'a, E>);

impl<'a, E: Env> NewLeaf<'a, E> {
    #[inline(always)]
    pub(crate) fn leaf(&self) -> Leaf<'a, E> {
        self.0
    }
}

impl<'a, E: Env> Leaf<'a, E> {
    /// Returns a leaf with the same entries in the same slots, and the words that `share` makes for them
    /// in order. Writers must be excluded.
    #[inline(always)]
    pub(in super::super) fn mirror(
        self,
        blank: Blank<E>,
        mut share: impl FnMut(u64) -> u64,
    ) -> NewLeaf<'a, E> {
        let (new, header, order) = (Self::of_ranges(blank), self.header(), self.order());
        if unlikely(order.is_dense()) {
            new.make_dense(self.base());
            let mut slots = order.present();
            while slots != 0 {
                let slot = slots.trailing_zeros();
                let value = share(self.dense_word(slot).load(Relaxed));
                new.dense_word(slot).store(value, Relaxed);
                slots &= slots - 1;
            }
        } else {
            let mut rest = order;
            while rest.0 != 0 {
                new.put(rest.slot(0), self.entry(rest.slot(0)).map(&mut share));
                rest = rest.skip(1);
            }
        }
        if unlikely(header.is(MARKED)) {
            new.copy_marks(self, order.is_dense());
        }
        new.initialise(order, header);
        NewLeaf(new)
    }
}

impl<'a, E: Env> LeafDraft<'a, E> {
    #[inline(always)]
    pub(in super::super) fn new(blank: Blank<E>, shape: Shape) -> Self {
        let mut draft = Self {
            leaf: Leaf::of_ranges(blank),
            len: 0,
            ranges: shape.ranges,
            singles: shape.singles,
            flags: 0,
            wait: shape.wait,
            present: 0,
        };
        if let Some(base) = shape.base {
            draft.make_dense(base);
        }
        draft
    }

    #[inline(always)]
    fn make_dense(&mut self, base: u64) {
        self.leaf.make_dense(base);
        (self.len, self.ranges, self.flags) = (0, 0, DENSE as u8);
    }

    #[inline(always)]
    fn is_dense(&self) -> bool {
        unlikely(self.flags & DENSE as u8 != 0)
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> u32 {
        self.len
    }

    /// Returns the last index that the leaf should cover, if the entry after its own begins at `next`.
    /// It must have one.
    #[inline(always)]
    pub(crate) fn end(&self, next: u64) -> u64 {
        match self.is_dense() {
            true => (self
                .leaf
                .base()
                .saturating_add(u64::from(Leaf::<E>::WIDTH) - 1))
            .min(next.wrapping_sub(1)),
            false => self.leaf.last(Slot::new(self.len as usize)),
        }
    }

    /// Whether it takes one more entry, whichever that is.
    #[inline(always)]
    pub(crate) fn has_room(&self) -> bool {
        self.len < self.ranges
    }

    /// Whether it takes `count` more entries, whichever those are.
    #[inline(always)]
    pub(crate) fn has_room_for(&self, count: u32) -> bool {
        self.len.wrapping_add(count) <= self.ranges
    }

    /// Whether it takes `entry`. A leaf that is full of ranges turns dense for that, if it can.
    #[inline(always)]
    pub(crate) fn admit(&mut self, entry: RawEntry) -> bool {
        self.has_room()
            || (self.len < self.singles
                && entry.first == entry.last
                && match self.is_dense() {
                    true => slot_for::<E>(self.leaf.base(), &entry).is_some(),
                    false => self.pack(entry.first),
                })
    }

    /// Turns dense, if its entries and `next` are single indices of one window.
    #[inline(never)]
    fn pack(&mut self, next: u64) -> bool {
        let (leaf, len) = (self.leaf, self.len as usize);
        let base = leaf.first(Slot::sorted(0));
        let slot = |entry: RawEntry| slot_for::<E>(base, &entry);
        let mut kept = [(0, Marks::NONE, 0); 14];
        if slot(Entry::new(next, next, 0)).is_none() {
            return false;
        }
        for (number, kept) in kept.iter_mut().enumerate().take(len) {
            let old = Slot::sorted(number as u32);
            let entry = leaf.entry(old);
            let Some(slot) = slot(entry) else {
                return false;
            };
            *kept = (
                slot as u8,
                leaf.marks_of(false, old.number() as u32),
                entry.value,
            );
        }
        self.make_dense(base);
        for &(slot, marks, value) in kept.iter().take(len) {
            let index = base.wrapping_add(slot.into());
            self.push(Entry::new(index, index, value), marks);
        }
        true
    }

    /// Adds an entry that it has room for, or has admitted.
    #[inline(always)]
    pub(crate) fn push(&mut self, entry: RawEntry, marks: Marks) {
        let slot = if self.has_room() {
            let slot = Slot::sorted(self.len);
            self.leaf.put(slot, entry);
            slot.number() as u32
        } else {
            debug_assert!(self.is_dense() && entry.first == entry.last);
            let slot = entry.first.wrapping_sub(self.leaf.base()) as u32;
            self.leaf.dense_word(slot).store(entry.value, Relaxed);
            self.present |= 1u64.wrapping_shl(slot);
            slot
        };
        self.len = self.len.wrapping_add(1);
        if unlikely(marks != Marks::NONE) {
            self.flags |= MARKED as u8;
            let slots = Selection(1u64.wrapping_shl(slot));
            self.leaf.put_marks(self.is_dense(), slots, marks);
        }
    }

    /// Takes from `entries` as many as it has room for and admits, or at least one if there is any
    /// such, with the words that `convert` makes for them.
    #[inline(always)]
    pub(crate) fn extend<X>(
        &mut self,
        entries: &mut Entries<'_, E>,
        mut convert: impl FnMut(RawEntry) -> Result<u64, X>,
    ) -> Result<(), X> {
        if unlikely(!entries.is_plain() || !self.has_room()) {
            // A copy, so that the caller's can stay in registers.
            let mut rest = *entries;
            let result = self.extend_singly(&mut rest, convert);
            *entries = rest;
            return result;
        }
        let (leaf, end) = (self.leaf, self.ranges.min(Leaf::<E>::CAPACITY));
        let (mut len, mut rest, mut result) = (self.len, *entries, Ok(()));
        while len < end && rest.has_range() {
            let entry = rest.next_range();
            match convert(entry) {
                Ok(value) => leaf.put(Slot::sorted(len), Entry { value, ..entry }),
                Err(error) => {
                    result = Err(error);
                    break;
                }
            }
            len += 1;
        }
        (self.len, *entries) = (len, rest);
        result
    }

    #[inline(never)]
    fn extend_singly<X>(
        &mut self,
        entries: &mut Entries<'_, E>,
        mut convert: impl FnMut(RawEntry) -> Result<u64, X>,
    ) -> Result<(), X> {
        let (mut rest, is_marked) = (*entries, entries.leaf().header().is(MARKED));
        // A dense leaf that stays one keeps its window, and so its slots.
        let is_same = |from: &Dense<'_, E>| {
            (self.is_dense() && !is_marked && from.leaf.base() == self.leaf.base())
                && self.len + entries.len() <= self.singles
        };
        if let Some(from) = entries.dense().filter(is_same) {
            let (leaf, mut slots) = (self.leaf, from.present);
            let mut result = Ok(());
            while slots != 0 && result.is_ok() {
                let slot = slots.trailing_zeros();
                result = convert(from.entry(slot)).map(|value| {
                    leaf.dense_word(slot).store(value, Relaxed);
                    slots &= slots - 1;
                });
            }
            self.present |= from.present & !slots;
            self.len = self.present.count_ones();
            entries.finish();
            return result;
        }
        while let Some(entry) = rest.next().filter(|&entry| self.admit(entry)) {
            let value = convert(entry)?;
            let marks = if is_marked {
                entries.marks()
            } else {
                Marks::NONE
            };
            self.push(Entry { value, ..entry }, marks);
            *entries = rest;
        }
        Ok(())
    }

    #[inline(always)]
    fn order(&self) -> Order {
        match self.is_dense() {
            true => Order::dense(self.present),
            false => Order::sorted(self.len),
        }
    }

    #[inline(always)]
    pub(crate) fn entries(&self) -> Entries<'a, E> {
        Entries::new(self.leaf, self.order())
    }

    /// Returns the leaf, and the marks that its entries have.
    #[inline(always)]
    pub(crate) fn seal(self, duties: Duties) -> (NewLeaf<'a, E>, Marks) {
        let free = Leaf::<E>::SLOTS & (!1u32).wrapping_shl(self.len);
        let header = match self.is_dense() {
            true => Header::of_dense(self.len),
            false => Header::of_ranges(self.len, free, self.wait),
        };
        let header = header.flagged(self.flags.into()).with(duties);
        self.leaf.initialise(self.order(), header);
        let marks = match unlikely(header.is(MARKED)) {
            true => self.leaf.marks(),
            false => Marks::NONE,
        };
        (NewLeaf(self.leaf), marks)
    }
}

/// One or two leaves of ranges that nobody else can see yet, and that get entries without marks in order.
pub(crate) struct PairDraft<'a, E: Env> {
    /// The first of two, and the entries that it takes.
    first: Option<(Leaf<'a, E>, u32)>,
    last: Leaf<'a, E>,
    open: Leaf<'a, E>,
    len: u32,
    /// The entries that the open leaf takes.
    quota: u32,
    /// How often a leaf has been full.
    turns: u32,
}

/// A leaf that has all its entries, and the last of them.
type Full<'a, E> = (LeafDraft<'a, E>, RawEntry);

impl<'a, E: Env> PairDraft<'a, E> {
    #[inline(always)]
    pub(in super::super) fn new(first: Option<(Blank<E>, u32)>, last: Blank<E>) -> Self {
        let bounded = |quota: u32| quota.min(Leaf::<E>::CAPACITY);
        let first = first.map(|(blank, quota)| (Leaf::of_ranges(blank), bounded(quota)));
        let last = Leaf::of_ranges(last);
        let (open, quota) = first.unwrap_or((last, Leaf::<E>::CAPACITY));
        Self {
            first,
            last,
            open,
            len: 0,
            quota,
            turns: 0,
        }
    }

    #[inline(always)]
    fn make_room(&mut self) {
        if self.len >= self.quota {
            (self.open, self.len, self.quota) = (self.last, 0, Leaf::<E>::CAPACITY);
            self.turns = self.turns.wrapping_add(1);
        }
    }

    #[inline(always)]
    fn put(&mut self, entry: RawEntry) {
        self.open.put(Slot::sorted(self.len), entry);
        self.len = self.len.wrapping_add(1);
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, entry: RawEntry) {
        self.make_room();
        self.put(entry);
    }

    /// Adds entries that [are plain](Entries::is_plain).
    #[inline(always)]
    pub(crate) fn extend(&mut self, entries: Option<Entries<'_, E>>) {
        let Some(mut entries) = entries else { return };
        while entries.has_range() {
            self.make_room();
            // The bound that the compiler sees saves a mask for each entry.
            let end = self.quota.min(Leaf::<E>::CAPACITY);
            while self.len < end && entries.has_range() {
                self.put(entries.next_range());
            }
        }
    }

    /// Returns the leaves, if each got what it can hold.
    #[inline(always)]
    pub(crate) fn finish(self) -> Option<(Option<Full<'a, E>>, LeafDraft<'a, E>)> {
        let fits = |len| (1..=Leaf::<E>::CAPACITY).contains(&len);
        let draft = |leaf, len| LeafDraft {
            leaf,
            len,
            ranges: len,
            singles: 0,
            flags: 0,
            wait: 0,
            present: 0,
        };
        let first = match self.first {
            Some((_, len)) if !fits(len) => return None,
            Some((leaf, len)) => Some((draft(leaf, len), leaf.entry(Slot::new(len as usize)))),
            None => None,
        };
        (self.turns == u32::from(first.is_some()) && fits(self.len))
            .then(|| (first, draft(self.last, self.len)))
    }
}
