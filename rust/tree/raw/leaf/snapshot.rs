// SPDX-License-Identifier: GPL-2.0

//! Reading a leaf of either kind, with or without its writer excluded.

use super::super::cpu::unlikely;
use super::super::mark::{Mark, Marks};
use super::super::node::{impl_copy, Licence};
use super::super::RawEntry;
use super::dense::Dense;
use super::entries::{Entries, Stream};
use super::header::{DEAD, DENSE, MARKED};
use super::layout::{Leaf, Selection};
use super::order::Order;
use super::ranges::Ranges;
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
    pub(super) place: u32,
}

impl_copy!(Snapshot);

/// Evaluates an expression on the [`Ranges`] or the [`Dense`] of a snapshot.
macro_rules! either {
    ($snapshot:expr, |$leaf:ident| $body:expr) => {
        match ($snapshot.dense(), $snapshot.ranges()) {
            (Some($leaf), _) => $body,
            (None, $leaf) => $body,
        }
    };
}

/// A leaf gives no answer: it is dead, or has changed meanwhile, or is not of the kind.
pub(crate) struct Declined;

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
            place: 0,
        }
    }

    /// Returns the entry at `index`, if the leaf is plain.
    #[inline(always)]
    pub(crate) fn load_plain(self, index: u64) -> Result<Option<RawEntry>, Declined> {
        let at = self.read();
        if unlikely(at.version & (DEAD | DENSE | MARKED) != 0) {
            return Err(Declined);
        }
        let ranges = at.ranges();
        let Some(rank) = ranges.nth(ranges.search(index), 0) else {
            return at.is_valid().then_some(None).ok_or(Declined);
        };
        let entry = ranges.entry(rank);
        match at.is_valid() {
            true => Ok((entry.first <= index).then_some(entry)),
            false => Err(Declined),
        }
    }

    /// Returns the entry at `index`.
    #[inline(always)]
    pub(crate) fn load(self, index: u64) -> Result<Option<RawEntry>, Declined> {
        let at = self.peek();
        let entry = match (at.dense(), at.ranges()) {
            (Some(dense), _) => dense.find(index).map(|slot| dense.entry(slot)),
            (None, leaf) => (leaf.nth(leaf.seek(index), 0))
                .map(|rank| leaf.entry(rank))
                .filter(|entry| entry.first <= index),
        };
        (!at.is_dead() && at.is_valid())
            .then_some(entry)
            .ok_or(Declined)
    }

    /// Returns the last entry. Writers must be excluded.
    #[inline(always)]
    pub(crate) fn last_entry(self) -> Option<RawEntry> {
        let at = self.peek();
        either!(at, |leaf| leaf.before(leaf.end()).map(|it| leaf.entry(it)))
    }
}

impl<'a, E: Env> Snapshot<'a, E> {
    #[inline(always)]
    pub(crate) fn leaf(&self) -> Leaf<'a, E> {
        self.leaf
    }

    #[inline(always)]
    pub(super) fn dense(&self) -> Option<Dense<'a, E>> {
        let (leaf, present) = (self.leaf, self.order.present());
        unlikely(self.version & DENSE != 0).then_some(Dense { leaf, present })
    }

    #[inline(always)]
    pub(super) fn ranges(&self) -> Ranges<'a, E> {
        let (leaf, order) = (self.leaf, self.order);
        Ranges { leaf, order }
    }

    /// Whether it is a leaf of ranges that has never had a mark.
    #[inline(always)]
    pub(crate) fn is_plain(&self) -> bool {
        !unlikely(self.version & (DENSE | MARKED) != 0)
    }

    /// Whether it is plain, and a splice owes it no thought of dense leaves. Writers must be excluded.
    #[inline(always)]
    pub(crate) fn is_ordinary(&self) -> bool {
        // The order says no more than the version, but tells the compiler how to read it.
        self.is_plain() && !self.order.is_dense() && !self.leaf.header().is_dense_or_waits()
    }

    #[inline(always)]
    pub(crate) fn is_dense(&self) -> bool {
        self.version & DENSE != 0
    }

    /// Whether an entry may have a mark.
    #[inline(always)]
    pub(crate) fn is_marked(&self) -> bool {
        self.version & MARKED != 0
    }

    /// Whether the leaf had been replaced when this was taken. Nothing in it counts then.
    #[inline(always)]
    pub(crate) fn is_dead(&self) -> bool {
        self.version & DEAD != 0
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
        self.order.is_empty()
    }

    /// Returns the entry at the place.
    #[inline(always)]
    pub(crate) fn entry(&self) -> Option<RawEntry> {
        either!(self, |leaf| Some(leaf.entry(leaf.nth(self.place, 0)?)))
    }

    /// Returns the entry before the place.
    #[inline(always)]
    pub(crate) fn previous(&self) -> Option<RawEntry> {
        either!(self, |leaf| Some(leaf.entry(leaf.before(self.place)?)))
    }

    /// Returns the last index of the entry before the place.
    #[inline(always)]
    pub(crate) fn previous_end(&self) -> Option<u64> {
        either!(self, |leaf| Some(leaf.last(leaf.before(self.place)?)))
    }

    /// Returns the first index of the entry that comes `count` after the one at the place.
    #[inline(always)]
    pub(crate) fn start(&self, count: u32) -> Option<u64> {
        either!(self, |leaf| Some(leaf.first(leaf.nth(self.place, count)?)))
    }

    /// Moves to the first entry that ends at `index` or later, or else to the end.
    #[inline(always)]
    pub(crate) fn seek(&mut self, index: u64) {
        self.place = match self.is_plain() {
            true => self.ranges().search(index),
            false => either!(self, |leaf| leaf.seek(index)),
        };
    }

    /// Whether [`Snapshot::seek`] is known to stay at the place.
    #[inline(always)]
    pub(crate) fn is_at(&self, index: u64) -> bool {
        let leaf = self.ranges();
        self.is_plain()
            && leaf.last(self.place) >= index
            && (leaf.before(self.place)).is_none_or(|rank| leaf.last(rank) < index)
    }

    /// Moves to the last entry, or stays if there is none.
    #[inline(always)]
    pub(crate) fn seek_last(&mut self) {
        self.place = match self.dense() {
            Some(dense) => dense.before(dense.end()).unwrap_or(0),
            None => self.order.len().saturating_sub(1),
        };
    }

    /// Moves to the next place or the one before, and says whether there is one.
    #[inline(always)]
    pub(crate) fn advance<const BACK: bool>(&mut self) -> bool {
        let next = either!(self, |leaf| match BACK {
            true => leaf.before(self.place),
            false => leaf.nth(self.place, 0).map(|it| it.wrapping_add(1)),
        });
        next.map(|place| self.place = place).is_some()
    }

    /// Moves to the next entry or the one before, if there is one and the leaf has not changed.
    #[inline(always)]
    pub(crate) fn step<const BACK: bool>(&mut self) -> Option<RawEntry> {
        either!(self, |leaf| {
            let next = match BACK {
                true => leaf.before(self.place),
                false => leaf.nth(self.place, 1),
            }?;
            self.arrive(next, leaf.entry(next))
        })
    }

    /// Moves to the entry beyond `edge`, an index of the place's entry or hole, if there is one and
    /// the leaf has not changed. Also says whether an entry ends at `edge`, or begins there if this
    /// goes back.
    #[inline(always)]
    pub(crate) fn step_beyond<const BACK: bool>(&mut self, edge: u64) -> Option<(RawEntry, bool)> {
        either!(self, |leaf| {
            let (next, entry, on_entry) = leaf.beyond::<BACK>(self.place, edge)?;
            let entry = Some(entry).filter(|entry| match BACK {
                true => entry.last < edge,
                false => entry.first > edge,
            })?;
            Some((self.arrive(next, entry)?, on_entry))
        })
    }

    #[inline(always)]
    fn arrive(&mut self, place: u32, entry: RawEntry) -> Option<RawEntry> {
        self.is_valid().then(|| {
            self.place = place;
            entry
        })
    }

    /// Moves on to the first hole between two entries for which `will_do` accepts the indices on both
    /// sides, and returns those. Without one, it stops at the first place or at the end. `will_do`
    /// accepts no indices that are next to each other.
    #[inline(always)]
    pub(crate) fn find_hole<const BACK: bool>(
        &mut self,
        will_do: impl Fn(u64, u64) -> bool,
    ) -> Option<(u64, u64)> {
        either!(self, |leaf| leaf
            .find_hole::<BACK>(&mut self.place, will_do))
    }

    /// Returns the last index of the last entry, if there is one and the leaf is alive and unchanged.
    #[inline(always)]
    pub(crate) fn final_index(&self) -> Option<u64> {
        let last = either!(self, |leaf| leaf.last(leaf.before(leaf.end())?));
        (!self.is_dead() && self.is_valid()).then_some(last)
    }

    /// Whether the leaf is unchanged, and its last entry ends at `edge`, or its first begins there.
    #[inline(always)]
    pub(crate) fn ends_at<const BACK: bool>(&self, edge: u64) -> bool {
        match BACK {
            true => Self { place: 0, ..*self }.start(0) == Some(edge) && self.is_valid(),
            false => self.final_index() == Some(edge),
        }
    }

    /// Gives the entry at the place the value of `new` if it has its range, and returns the old one.
    #[inline(always)]
    pub(crate) fn swap(&self, new: RawEntry, _: Licence) -> Option<u64> {
        either!(self, |leaf| {
            let here = leaf.nth(self.place, 0)?;
            let old = leaf.entry(here);
            (self.is_current() && old.first == new.first && old.last == new.last).then(|| {
                Leaf::<E>::publish_value(leaf.value_word(here), new.value);
                old.value
            })
        })
    }

    /// Returns the entries after the one at the place, or before it, that have `mark` if there is one.
    #[inline(always)]
    pub(crate) fn stream_beyond<const BACK: bool>(
        &self,
        mark: Option<Mark>,
    ) -> Stream<'a, E, BACK> {
        let mut from = *self;
        if !BACK {
            from.advance::<false>();
        }
        let entries = Entries::beside::<BACK>(self.leaf, self.order, from.place);
        self.stream_of(entries, mark)
    }

    /// Returns all entries, or those that have `mark`.
    #[inline(always)]
    pub(crate) fn stream<const BACK: bool>(&self, mark: Option<Mark>) -> Stream<'a, E, BACK> {
        self.stream_of(Entries::new(self.leaf, self.order), mark)
    }

    #[inline(always)]
    fn stream_of<const BACK: bool>(
        &self,
        entries: Entries<'a, E, BACK>,
        mark: Option<Mark>,
    ) -> Stream<'a, E, BACK> {
        let entries = match mark {
            Some(mark) => entries.only(mark),
            None => entries,
        };
        let version = self.version;
        Stream { entries, version }
    }

    /// Returns the marks of the entry at the place.
    #[inline]
    pub(crate) fn marks(&self) -> Marks {
        let slot = either!(self, |leaf| leaf.nth(self.place, 0).map(|it| leaf.slot(it)));
        match slot.filter(|_| self.is_marked()) {
            Some(slot) => self.leaf.marks_of(self.dense().is_some(), slot),
            None => Marks::NONE,
        }
    }

    /// Moves to the first entry with `mark` from the place on, or to the last before it, and returns it.
    #[inline(always)]
    pub(crate) fn seek_marked<const BACK: bool>(&mut self, mark: Mark) -> Option<RawEntry> {
        let marked = self.leaf.mark_bits(self.dense().is_some(), mark);
        either!(self, |leaf| {
            self.place = leaf.nearest::<BACK>(self.place, marked)?;
            Some(leaf.entry(self.place))
        })
    }

    /// Returns the entries from the place on that begin at `last` or before.
    #[inline]
    pub(crate) fn select(&self, last: u64) -> Selection {
        Selection(either!(self, |leaf| leaf.slots_until(self.place, last)))
    }
}
