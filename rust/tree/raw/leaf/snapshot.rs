// SPDX-License-Identifier: GPL-2.0

//! Reading a leaf, with or without its writer excluded.

use super::super::cpu::add_below;
use super::super::node::impl_copy;
use super::super::RawEntry;
use super::layout::{Header, Leaf};
use super::order::{Order, Remaining, Slot};
use crate::tree::Env;

/// A leaf as it was at one moment, and a place in it: an entry, or the end.
///
/// Beside a writer, what is read from it counts only if it [`is_valid`](Self::is_valid) afterwards.
/// A place also stands for the hole before it.
#[repr(C)]
pub(crate) struct Snapshot<'a, E: Env> {
    pub(super) leaf: Leaf<'a, E>,
    pub(super) order: Order,
    pub(super) version: u32,
    pub(super) rank: u32,
}

/// Entries that follow each other in a leaf.
pub(crate) struct Entries<'a, E: Env, const BACK: bool = false> {
    leaf: Leaf<'a, E>,
    slots: Remaining<BACK>,
}

/// [`Entries`] for a reader, which end early if the leaf changes.
pub(crate) struct Stream<'a, E: Env, const BACK: bool> {
    entries: Entries<'a, E, BACK>,
    version: u32,
}

impl_copy!(Snapshot, Entries<BACK: bool>);

impl<'a, E: Env> Leaf<'a, E> {
    /// Begins to read at the first entry.
    #[inline(always)]
    pub(crate) fn read(self) -> Snapshot<'a, E> {
        self.prefetch_slots();
        self.peek()
    }

    /// As [`Leaf::read`], for one who wants only one entry.
    #[inline(always)]
    pub(crate) fn peek(self) -> Snapshot<'a, E> {
        let (version, order) = self.begin_read();
        Snapshot {
            leaf: self,
            order,
            version,
            rank: 0,
        }
    }

    /// Returns all entries. Writers must be excluded.
    #[inline(always)]
    pub(crate) fn entries(self) -> Entries<'a, E> {
        Entries::new(self, self.order())
    }

    /// Returns the last entry. Writers must be excluded.
    #[inline(always)]
    pub(crate) fn last_entry(self) -> Option<RawEntry> {
        let slot = self.order().slot(self.len().wrapping_sub(1));
        (slot != Slot::END).then(|| self.entry(slot))
    }
}

impl<'a, E: Env> Snapshot<'a, E> {
    #[inline(always)]
    pub(crate) fn leaf(&self) -> Leaf<'a, E> {
        self.leaf
    }

    /// Whether the leaf had been replaced when this was taken. Nothing in it counts then.
    #[inline(always)]
    pub(crate) fn is_dead(&self) -> bool {
        self.version & Header::DEAD != 0
    }

    /// Whether it is worth reading from this again.
    #[inline(always)]
    pub(crate) fn is_current(&self) -> bool {
        self.leaf.header().version() == self.version
    }

    /// Whether all that has been read so far belongs together.
    #[inline(always)]
    pub(crate) fn is_valid(&self) -> bool {
        self.leaf.is_still(self.version)
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.order.slot(0) == Slot::END
    }

    /// Returns the entry at the place.
    #[inline(always)]
    pub(crate) fn entry(&self) -> Option<RawEntry> {
        self.entry_at(self.rank)
    }

    /// Returns the entry before the place.
    #[inline(always)]
    pub(crate) fn previous(&self) -> Option<RawEntry> {
        self.entry_at(self.rank.wrapping_sub(1))
    }

    /// Returns the last index of the entry before the place.
    #[inline(always)]
    pub(crate) fn previous_end(&self) -> Option<u64> {
        let slot = self.order.slot(self.rank.wrapping_sub(1));
        (slot != Slot::END).then(|| self.leaf.last(slot))
    }

    #[inline(always)]
    pub(super) fn entry_at(&self, rank: u32) -> Option<RawEntry> {
        let slot = self.order.slot(rank);
        (slot != Slot::END).then(|| self.leaf.entry(slot))
    }

    /// Returns the first index of the entry that comes `count` after the one at the place.
    #[inline(always)]
    pub(crate) fn start(&self, count: u32) -> Option<u64> {
        let slot = self.order.slot(self.rank.wrapping_add(count));
        (slot != Slot::END).then(|| self.leaf.first(slot))
    }

    /// Moves to the first entry that ends at `index` or later, or else to the end.
    #[inline(always)]
    pub(crate) fn seek(&mut self, index: u64) {
        let base = 4 * add_below(0, self.lasts(self.order, [3, 7, 11]), index);
        let rest = self.order.skip(base as u32);
        self.rank = add_below(base, self.lasts(rest, [0, 1, 2]), index) as u32;
    }

    #[inline(always)]
    fn lasts(&self, order: Order, [a, b, c]: [u32; 3]) -> [u64; 3] {
        let leaf = self.leaf;
        [
            leaf.last(order.slot(a)),
            leaf.last(order.slot(b)),
            leaf.last(order.slot(c)),
        ]
    }

    /// Whether [`Snapshot::seek`] would stay at the place.
    #[inline(always)]
    pub(crate) fn is_at(&self, index: u64) -> bool {
        self.leaf.last(self.order.slot(self.rank)) >= index
            && self.previous_end().is_none_or(|end| end < index)
    }

    /// Moves to the last entry, or stays if there is none.
    #[inline(always)]
    pub(crate) fn seek_last(&mut self) {
        self.rank = self.order.len().saturating_sub(1);
    }

    /// Moves to the next place or the one before, and says whether there is one.
    #[inline(always)]
    pub(crate) fn advance<const BACK: bool>(&mut self) -> bool {
        let passed = self.rank.wrapping_sub(BACK.into());
        let can = self.order.slot(passed) != Slot::END;
        if can {
            self.rank = passed.wrapping_add((!BACK).into());
        }
        can
    }

    /// Moves to the next entry or the one before, if there is one and the leaf has not changed.
    #[inline(always)]
    pub(crate) fn step<const BACK: bool>(&mut self) -> Option<RawEntry> {
        let rank = self.rank.wrapping_add_signed(if BACK { -1 } else { 1 });
        self.step_to(rank, |_| true)
    }

    /// Moves to the entry beyond `edge`, an index of the place's entry or hole, if there is one and
    /// the leaf has not changed. Also says whether an entry ends at `edge`, or begins there if this
    /// goes back.
    #[inline(always)]
    pub(crate) fn step_beyond<const BACK: bool>(&mut self, edge: u64) -> Option<(RawEntry, bool)> {
        let (slot, rank) = (self.order.slot(self.rank), self.rank);
        let (rank, on_entry) = match BACK {
            false if self.leaf.last(slot) == edge => (rank.wrapping_add(1), true),
            false => (rank, false),
            true if slot == Slot::END => (rank.wrapping_sub(1), false),
            true => match self.leaf.first(slot) {
                first if first < edge => return None,
                first => (rank.wrapping_sub(1), first == edge),
            },
        };
        let is_beyond = |entry: RawEntry| match BACK {
            true => entry.last < edge,
            false => entry.first > edge,
        };
        Some((self.step_to(rank, is_beyond)?, on_entry))
    }

    #[inline(always)]
    fn step_to(&mut self, rank: u32, accept: impl FnOnce(RawEntry) -> bool) -> Option<RawEntry> {
        let entry = self.entry_at(rank)?;
        (accept(entry) && self.is_valid()).then(|| {
            self.rank = rank;
            entry
        })
    }

    /// Moves on to the first hole between two entries for which `will_do` accepts the indices on both
    /// sides, and returns those. Without one, it stops at the first place or at the end.
    #[inline(always)]
    pub(crate) fn find_hole<const BACK: bool>(
        &mut self,
        will_do: impl Fn(u64, u64) -> bool,
    ) -> Option<(u64, u64)> {
        let mut pair = self.order.rotate(self.rank.wrapping_sub(1));
        if self.rank == 0 || pair.slot(1) == Slot::END {
            return None;
        }
        let (by, end) = if BACK { (-1, 0) } else { (1, self.order.len()) };
        loop {
            let (before, after) = (self.leaf.last(pair.slot(0)), self.leaf.first(pair.slot(1)));
            if will_do(before, after) {
                return Some((before, after));
            }
            (self.rank, pair) = (self.rank.wrapping_add_signed(by), pair.rotate(by as u32));
            if self.rank == end {
                return None;
            }
        }
    }

    /// Returns the last index of the last entry, if there is one and the leaf is alive and unchanged.
    #[inline(always)]
    pub(crate) fn final_index(&self) -> Option<u64> {
        let last = self.leaf.last(Remaining::<true>::all(self.order).next()?);
        (!self.is_dead() && self.is_valid()).then_some(last)
    }

    /// Returns the entries after the place, or before it.
    #[inline(always)]
    pub(crate) fn stream_beyond<const BACK: bool>(&self) -> Stream<'a, E, BACK> {
        self.stream_of(Remaining::beyond(self.order, self.rank))
    }

    /// Returns all entries.
    #[inline(always)]
    pub(crate) fn stream<const BACK: bool>(&self) -> Stream<'a, E, BACK> {
        self.stream_of(Remaining::all(self.order))
    }

    #[inline(always)]
    fn stream_of<const BACK: bool>(&self, slots: Remaining<BACK>) -> Stream<'a, E, BACK> {
        let (leaf, version) = (self.leaf, self.version);
        let entries = Entries { leaf, slots };
        Stream { entries, version }
    }
}

impl<'a, E: Env> Entries<'a, E> {
    #[inline(always)]
    pub(super) fn new(leaf: Leaf<'a, E>, order: Order) -> Self {
        let slots = Remaining::all(order);
        Self { leaf, slots }
    }

    #[inline(always)]
    pub(crate) fn len(&self) -> u32 {
        self.slots.order().len()
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.slots.is_empty()
    }

    /// Passes over `count` entries, and returns the leaf and the order that begins with them.
    #[inline(always)]
    pub(super) fn split_off(&mut self, count: u32) -> (Leaf<'a, E>, Order) {
        let order = self.slots.order();
        self.slots = Remaining::all(order.skip(count));
        (self.leaf, order)
    }

    /// Passes the indices on both sides of the hole before each entry to `each`, where there is a
    /// hole. The entry before them all ends at `end`.
    #[inline(always)]
    pub(crate) fn for_each_hole(mut self, end: u64, mut each: impl FnMut(u64, u64)) {
        let mut next = end.wrapping_add(1);
        while let Some(slot) = self.slots.next() {
            let first = self.leaf.first(slot);
            if first != next {
                each(next.wrapping_sub(1), first);
            }
            next = self.leaf.last(slot).wrapping_add(1);
        }
    }
}

impl<E: Env, const BACK: bool> Iterator for Entries<'_, E, BACK> {
    type Item = RawEntry;

    #[inline(always)]
    fn next(&mut self) -> Option<RawEntry> {
        self.slots.next().map(|slot| self.leaf.entry(slot))
    }
}

impl<E: Env, const BACK: bool> Stream<'_, E, BACK> {
    /// Whether every entry has been taken.
    #[inline(always)]
    pub(crate) fn is_done(&self) -> bool {
        self.entries.slots.is_empty()
    }

    /// Returns the next entry, if there is one and the leaf has not changed.
    #[inline(always)]
    pub(crate) fn next(&mut self) -> Option<RawEntry> {
        let entry = self.entries.next()?;
        self.entries.leaf.is_still(self.version).then_some(entry)
    }
}
