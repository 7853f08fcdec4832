// SPDX-License-Identifier: GPL-2.0

//! Where a write cuts into a leaf's entries, and doing it there if it fits.
//!
//! Everything here is for the writer, whose snapshot is current. `PLAIN` says that the leaf is known
//! to be so, which leaves little code.

use super::super::content::Content;
use super::super::mark::Marks;
use super::super::node::{impl_copy, Licence};
use super::super::RawEntry;
use super::dense::{below, slot_for, Dense};
use super::entries::Entries;
use super::header::Header;
use super::layout::{Leaf, Selection};
use super::order::{Order, Slot};
use super::snapshot::Snapshot;
use crate::tree::{Entry, Env, Word};
use core::sync::atomic::Ordering::Relaxed;

/// The entries of a leaf that a range meets.
pub(crate) struct Cut<'a, E: Env> {
    /// Stands on the first of them, or else after the range.
    from: Snapshot<'a, E>,
    /// The place after the last of them.
    end: u32,
    len: u32,
    /// Whether a part of the first of them stays, before the range.
    has_head: bool,
    /// Whether a part of the last of them stays, after the range.
    has_tail: bool,
    /// Among ranges, a bit for the slot of each of them.
    slots: u32,
    is_exact: bool,
    is_solid: bool,
}

/// An edit that has been made in place. The old entries can be read until the leaf's next edit.
pub(crate) struct Change<'a, E: Env> {
    cut: Cut<'a, E>,
    /// The leaf as it is now, standing on the range.
    pub(crate) now: Snapshot<'a, E>,
    /// The entries that took the place of those of the cut.
    added: u32,
    /// The entries that the leaf has now.
    pub(crate) len: u32,
    /// Whether the summaries above the leaf must follow.
    pub(crate) is_watched: bool,
}

impl_copy!(Cut, Change);

impl<'a, E: Env> Snapshot<'a, E> {
    /// Cuts from the place on.
    #[inline(always)]
    pub(crate) fn cut(self, first: u64, last: u64) -> Cut<'a, E> {
        match self.dense() {
            Some(dense) => self.cut_dense(dense, first, last),
            None => self.cut_ranges(first, last),
        }
    }

    #[inline(always)]
    fn cut_dense(self, dense: Dense<'a, E>, first: u64, last: u64) -> Cut<'a, E> {
        let (end, len) = match first == last {
            true => dense
                .find(first)
                .map_or((self.place, 0), |slot| (slot + 1, 1)),
            false => (
                dense.pass(last),
                dense.slots_until(self.place, last).count_ones(),
            ),
        };
        Cut {
            end,
            len,
            is_exact: first == last && len == 1,
            ..Cut::before(self)
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn cut_ranges(self, first: u64, last: u64) -> Cut<'a, E> {
        let (mut cut, mut rest) = (Cut::before(self), self.order.skip(self.place));
        let (mut next, mut has_hole) = (first, false);
        while rest.slot(0) != Slot::END {
            let slot = rest.slot(0);
            let start = self.leaf.first(slot);
            if start > last {
                break;
            }
            cut = cut.over(slot);
            cut.has_head |= start < first;
            has_hole |= start > next;
            let end = self.leaf.last(slot);
            if end >= last {
                (cut.has_tail, cut.is_solid) = (end > last, !has_hole);
                break;
            }
            (next, rest) = (end.wrapping_add(1), rest.skip(1));
        }
        cut
    }

    /// Cuts before the first entry, and meets none.
    #[inline(always)]
    pub(crate) fn before_all(self) -> Cut<'a, E> {
        Cut::before(Self { place: 0, ..self })
    }

    /// Passes the [`Snapshot::cut`] of a plain leaf to `then`. Most writes meet no entry or exactly
    /// one, and `then` is compiled apart for those, where it folds to little.
    #[inline(always)]
    pub(crate) fn with_cut<R>(
        self,
        first: u64,
        last: u64,
        then: impl FnOnce(Cut<'a, E>) -> R,
    ) -> R {
        debug_assert!(self.is_plain());
        let slot = self.order.slot(self.place);
        if slot == Slot::END {
            return then(Cut::before(self));
        }
        let start = self.leaf.first(slot);
        if start > last {
            then(Cut::before(self))
        } else if start == first && self.leaf.last(slot) == last {
            then(Cut {
                is_exact: true,
                ..Cut::before(self).over(slot)
            })
        } else {
            then(self.cut_ranges(first, last))
        }
    }

    /// Returns how many more entries of any size fit, unless the snapshot is no longer current.
    #[inline(always)]
    pub(crate) fn room(&self) -> Option<u32> {
        let header = self.leaf.header();
        (header.version() == self.version).then(|| match self.dense() {
            Some(_) => 0,
            None => Leaf::<E>::CAPACITY.wrapping_sub(header.len()),
        })
    }

    /// Whether the snapshot is current, and any store of one entry is known to fit: at worst it cuts
    /// one in three. A leaf that may have been abandoned is hidden, and so has no room.
    #[inline(always)]
    pub(crate) fn fits_any_store(&self) -> bool {
        let header = self.leaf.header();
        header.version() == self.version && header.open_len() + 2 <= Leaf::<E>::CAPACITY
    }
}

impl<'a, E: Env> Cut<'a, E> {
    /// Meets no entry, and lies before the place.
    #[inline(always)]
    fn before(from: Snapshot<'a, E>) -> Self {
        Self {
            from,
            end: from.place,
            len: 0,
            has_head: false,
            has_tail: false,
            slots: 0,
            is_exact: false,
            is_solid: false,
        }
    }

    /// Goes on over one more range, which is in `slot`.
    #[inline(always)]
    fn over(mut self, slot: Slot) -> Self {
        (self.end, self.len) = (self.end.wrapping_add(1), self.len.wrapping_add(1));
        self.slots |= slot.bit();
        self
    }

    #[inline(always)]
    pub(crate) fn leaf(self) -> Leaf<'a, E> {
        self.from.leaf
    }

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Whether this is known to be one whole entry of just the range.
    #[inline(always)]
    pub(crate) fn is_exact(self) -> bool {
        self.is_exact
    }

    /// Whether every index of the range is known to be in an entry.
    #[inline(always)]
    pub(crate) fn is_solid(self) -> bool {
        self.is_solid
    }

    /// Returns the last index of the old entry that the range begins in, at `first`, among ranges.
    #[inline(always)]
    pub(crate) fn solid_until(self, first: u64) -> Option<u64> {
        let (ranges, rank) = (self.from.ranges(), self.from.place);
        (self.slots != 0 && ranges.first(rank) <= first).then(|| ranges.last(rank))
    }

    /// Whether a part of an entry stays before the range.
    #[inline(always)]
    pub(crate) fn has_head(self) -> bool {
        self.has_head
    }

    /// Whether a part of an entry stays after it.
    #[inline(always)]
    pub(crate) fn has_tail(self) -> bool {
        self.has_tail
    }

    /// Returns the entries before those that the range meets.
    #[inline(always)]
    pub(crate) fn ahead(self) -> Entries<'a, E> {
        Entries::beside::<true>(self.from.leaf, self.from.order, self.from.place)
    }

    /// Returns the entries after those that the range meets.
    #[inline(always)]
    pub(crate) fn behind(self) -> Entries<'a, E> {
        Entries::beside::<false>(self.from.leaf, self.from.order, self.end)
    }

    /// Returns the part of an entry that stays before a range that begins at `first`.
    #[inline(always)]
    pub(crate) fn head(self, first: u64) -> Option<RawEntry> {
        let (from, last) = (self.from, first.wrapping_sub(1));
        let entry = || from.ranges().entry(from.place);
        self.has_head.then(|| Entry { last, ..entry() })
    }

    /// Returns the part of an entry that stays after `first..=last`. If another stays before the
    /// range, `share` makes the word for this one.
    #[inline(always)]
    pub(crate) fn tail(
        self,
        (first, last): (u64, u64),
        share: impl FnOnce(u64) -> u64,
    ) -> Option<RawEntry> {
        let rank = self.has_tail.then_some(self.end.wrapping_sub(1))?;
        let mut entry = self.from.ranges().entry(rank);
        if entry.first < first {
            entry.value = share(entry.value);
        }
        entry.first = last.wrapping_add(1);
        Some(entry)
    }

    /// Returns the marks of the head, or those of the tail, if there is one.
    #[inline(always)]
    pub(crate) fn marks<const TAIL: bool>(self) -> Marks {
        let (exists, place) = match TAIL {
            true => (self.has_tail, self.end.wrapping_sub(1)),
            false => (self.has_head, self.from.place),
        };
        match exists && self.from.is_marked() {
            true => Snapshot { place, ..self.from }.marks(),
            false => Marks::NONE,
        }
    }

    /// Whether the edit that this was cut for can be done inside the leaf.
    #[inline(always)]
    pub(crate) fn fits<C: Content>(self, edit: Entry<C>) -> bool {
        match self.from.dense() {
            Some(_) if self.is_exact && edit.value.word().is_some() => true,
            Some(dense) => self.slots_for(dense, edit).is_some(),
            None => self.has_slots(self.from.leaf.len(), edit.value),
        }
    }

    /// Marks take a splice, which shows them in the summaries before it publishes them.
    #[inline(always)]
    fn has_slots(self, len: u32, content: impl Content) -> bool {
        // The old entries keep their slots until the new ones have been published.
        let slots = len + u32::from(self.has_head) + content.len() + u32::from(self.has_tail);
        slots <= E::FANOUT as u32
            && slots.wrapping_sub(self.len) <= Leaf::<E>::CAPACITY
            && !content.has_marks()
    }

    /// Returns the slots that the entries of `edit` take in a dense leaf, if all are free.
    #[inline(always)]
    fn slots_for<C: Content>(self, dense: Dense<'a, E>, edit: Entry<C>) -> Option<u64> {
        let may_fit = edit.value.len() <= Leaf::<E>::WIDTH && !edit.value.has_marks();
        let (base, mut slots) = (dense.leaf.base(), Some(may_fit.then_some(0)?));
        C::for_each(
            edit,
            #[inline(always)]
            |entry| slots = (slots.zip(slot_for::<E>(base, &entry))).map(|(all, it)| all | 1 << it),
        );
        slots.filter(|slots| slots & dense.present == 0)
    }

    /// Gives the one entry of a plain leaf that [is exactly](Cut::is_exact) the range another value,
    /// and returns the old one.
    #[inline(always)]
    pub(crate) fn swap(self, value: u64, _: Licence) -> u64 {
        debug_assert!(self.is_exact && self.from.is_plain());
        let word = self.from.ranges().value_word(self.from.place);
        let old = word.load(Relaxed);
        Leaf::<E>::publish_value(word, value);
        old
    }

    /// Makes the edit that this was cut for. It changes nothing if that does not fit, or if the leaf
    /// is hidden.
    #[inline(always)]
    pub(crate) fn apply<const PLAIN: bool, C: Content>(
        self,
        edit: Entry<C>,
        share: impl FnOnce(u64) -> u64,
        _: Licence,
    ) -> Option<Change<'a, E>> {
        let Snapshot {
            leaf, order, place, ..
        } = self.from;
        let header = leaf.header();
        debug_assert!(header.version() == self.from.version);
        if let (false, Some(dense)) = (PLAIN, self.from.dense()) {
            return self.apply_dense(dense, header, edit);
        } else if !self.has_slots(header.open_len(), edit.value) {
            return None;
        }

        Leaf::<E>::begin_reuse();
        let mut added = Additions {
            slots: 0,
            count: 0,
            free: header.free(),
            is_marked: !PLAIN && self.from.is_marked(),
        };
        if let Some(head) = self.head(edit.first) {
            added.put(leaf, head, || self.marks::<false>());
        }
        C::for_each(
            edit,
            #[inline(always)]
            |entry| added.put(leaf, entry, || Marks::NONE),
        );
        if let Some(tail) = self.tail((edit.first, edit.last), share) {
            added.put(leaf, tail, || self.marks::<true>());
        }
        let rest = order.skip(self.end).prepend(added.slots, added.count);
        let free = added.free | self.slots;
        Some(self.publish(order.join(place, rest), header, free, added.count))
    }

    #[inline(always)]
    fn apply_dense<C: Content>(
        self,
        dense: Dense<'a, E>,
        header: Header,
        edit: Entry<C>,
    ) -> Option<Change<'a, E>> {
        let slots = (self.slots_for(dense, edit)).filter(|_| !header.duties().hidden)?;
        Leaf::<E>::begin_reuse();
        C::for_each(
            edit,
            #[inline(always)]
            |entry| (dense.value_word(dense.seek(entry.first))).store(entry.value, Relaxed),
        );
        if slots != 0 && self.from.is_marked() {
            dense.leaf.put_marks(true, Selection(slots), Marks::NONE);
        }
        let kept = dense.present & (below(self.from.place) | !below(self.end));
        Some(self.publish(
            Order::dense(kept | slots),
            header,
            header.free(),
            edit.value.len(),
        ))
    }

    #[inline(always)]
    fn publish(self, order: Order, old: Header, free: u32, added: u32) -> Change<'a, E> {
        let (leaf, header) = (self.from.leaf, old.edited(free, added, self.len));
        leaf.publish(order, header);
        let now = Snapshot {
            leaf,
            order,
            version: header.version(),
            place: self.from.place.wrapping_add(self.has_head.into()),
        };
        Change {
            cut: self,
            now,
            added,
            len: old.len().wrapping_add(added).wrapping_sub(self.len),
            is_watched: old.duties().watched,
        }
    }
}

/// The slots that an edit has filled, a nibble each in order, and a bit for each that is left.
struct Additions {
    slots: u64,
    count: u32,
    free: u32,
    is_marked: bool,
}

impl Additions {
    #[inline(always)]
    fn put<E: Env>(&mut self, leaf: Leaf<'_, E>, entry: RawEntry, marks: impl FnOnce() -> Marks) {
        let slot = Slot::new(self.free.trailing_zeros() as usize);
        leaf.put(slot, entry);
        if self.is_marked {
            leaf.put_marks(false, Selection(slot.bit().into()), marks());
        }
        self.free &= self.free.wrapping_sub(1);
        self.slots |= (slot.number() as u64).wrapping_shl(self.count.wrapping_mul(4));
        self.count = self.count.wrapping_add(1);
    }
}

impl<E: Env> Change<'_, E> {
    /// Whether the leaf has fewer entries than before.
    #[inline(always)]
    pub(crate) fn has_shrunk(self) -> bool {
        self.added < self.cut.len
    }

    /// Passes the entries that have left the leaf whole to `each`.
    #[inline(always)]
    pub(crate) fn for_each_removed<const PLAIN: bool>(self, mut each: impl FnMut(RawEntry)) {
        let Cut { from, end, len, .. } = self.cut;
        if let (false, Some(dense)) = (PLAIN, from.dense()) {
            let mut place = from.place;
            for _ in 0..len {
                let Some(slot) = dense.nth(place, 0) else {
                    break;
                };
                each(dense.entry(slot));
                place = slot + 1;
            }
            return;
        }
        for rank in self.now.place..end.wrapping_sub(self.cut.has_tail.into()) {
            each(from.ranges().entry(rank));
        }
    }
}
