// SPDX-License-Identifier: GPL-2.0

//! Where a write cuts into a leaf's entries, and doing it there if it fits.
//!
//! Everything here is for the writer, whose snapshot is current.

use super::super::content::Content;
use super::super::node::impl_copy;
use super::super::RawEntry;
use super::layout::Leaf;
use super::order::Slot;
use super::snapshot::{Entries, Snapshot};
use crate::tree::{Entry, Env};

/// The entries of a leaf that a range meets.
pub(crate) struct Cut<'a, E: Env> {
    /// Stands on the first of them, or else after the range.
    from: Snapshot<'a, E>,
    /// The rank after the last of them.
    end: u32,
    /// Whether a part of the first of them stays, before the range.
    has_head: bool,
    /// Whether a part of the last of them stays, after the range.
    has_tail: bool,
    /// A bit for the slot of each of them.
    slots: u32,
    is_exact: bool,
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
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn cut(self, first: u64, last: u64) -> Cut<'a, E> {
        let (mut cut, mut rest) = (Cut::before(self), self.order.skip(self.rank));
        while rest.slot(0) != Slot::END {
            let slot = rest.slot(0);
            let start = self.leaf.first(slot);
            if start > last {
                break;
            }
            cut = cut.over(slot);
            cut.has_head |= start < first;
            let end = self.leaf.last(slot);
            if end >= last {
                cut.has_tail = end > last;
                break;
            }
            rest = rest.skip(1);
        }
        cut
    }

    /// Cuts before the first entry, and meets none.
    #[inline(always)]
    pub(crate) fn before_all(self) -> Cut<'a, E> {
        Cut::before(Self { rank: 0, ..self })
    }

    /// Passes [`Snapshot::cut`] to `then`. Most writes meet no entry or exactly one, and `then` is
    /// compiled apart for those, where it folds to little.
    #[inline(always)]
    pub(crate) fn with_cut<R>(
        self,
        first: u64,
        last: u64,
        then: impl FnOnce(Cut<'a, E>) -> R,
    ) -> R {
        let slot = self.order.slot(self.rank);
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
            then(self.cut(first, last))
        }
    }

    /// Returns how many more entries fit, unless the snapshot is no longer current.
    #[inline(always)]
    pub(crate) fn room(&self) -> Option<u32> {
        let header = self.leaf.header();
        (header.version() == self.version).then(|| Leaf::<E>::CAPACITY.wrapping_sub(header.len()))
    }

    /// Whether the snapshot is current, and any store of one entry fits: at worst it cuts one in
    /// three.
    #[inline(always)]
    pub(crate) fn fits_any_store(&self) -> bool {
        let header = self.leaf.header();
        header.version() == self.version && header.len() + 2 <= Leaf::<E>::CAPACITY
    }

    /// Gives the entry at the place the value of `new` if it has its range, and returns the old one.
    #[inline(always)]
    pub(crate) fn swap(&self, new: RawEntry) -> Option<u64> {
        let old = self.entry()?;
        (self.is_current() && old.first == new.first && old.last == new.last).then(|| {
            let slot = self.order.slot(self.rank);
            self.leaf.publish_value(slot, new.value);
            old.value
        })
    }
}

impl<'a, E: Env> Cut<'a, E> {
    /// Meets no entry, and lies before the place.
    #[inline(always)]
    fn before(from: Snapshot<'a, E>) -> Self {
        Self {
            from,
            end: from.rank,
            has_head: false,
            has_tail: false,
            slots: 0,
            is_exact: false,
        }
    }

    /// Goes on over one more entry, which is in `slot`.
    #[inline(always)]
    fn over(mut self, slot: Slot) -> Self {
        (self.end, self.slots) = (self.end.wrapping_add(1), self.slots | slot.bit());
        self
    }

    #[inline(always)]
    fn len(self) -> u32 {
        self.end.wrapping_sub(self.from.rank)
    }

    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.end == self.from.rank
    }

    /// Whether this is known to be one whole entry of just the range.
    #[inline(always)]
    pub(crate) fn is_exact(self) -> bool {
        self.is_exact
    }

    /// Returns the entries before those that the range meets.
    #[inline(always)]
    pub(crate) fn ahead(self) -> Entries<'a, E> {
        Entries::new(self.from.leaf, self.from.order.take(self.from.rank))
    }

    /// Returns the entries after those that the range meets.
    #[inline(always)]
    pub(crate) fn behind(self) -> Entries<'a, E> {
        Entries::new(self.from.leaf, self.from.order.skip(self.end))
    }

    /// Returns the part of an entry that stays before a range that begins at `first`.
    #[inline(always)]
    pub(crate) fn head(self, first: u64) -> Option<RawEntry> {
        let (from, last) = (self.from, first.wrapping_sub(1));
        let entry = || from.leaf.entry(from.order.slot(from.rank));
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
        let mut entry = self.from.leaf.entry(self.from.order.slot(rank));
        if entry.first < first {
            entry.value = share(entry.value);
        }
        entry.first = last.wrapping_add(1);
        Some(entry)
    }

    /// Whether `entries` new ones can take the place of what the range holds, inside the leaf.
    #[inline(always)]
    pub(crate) fn fits(self, entries: u32) -> bool {
        self.len_after(self.from.leaf.len(), entries).is_some()
    }

    #[inline(always)]
    fn len_after(self, len: u32, entries: u32) -> Option<u32> {
        // The old entries keep their slots until the new ones have been published.
        let slots = len + u32::from(self.has_head) + entries + u32::from(self.has_tail);
        let len = slots.wrapping_sub(self.len());
        (slots <= E::FANOUT as u32 && len <= Leaf::<E>::CAPACITY).then_some(len)
    }

    /// Makes the edit that this was cut for. It changes nothing if that does not fit, or if the leaf
    /// is hidden.
    #[inline(always)]
    pub(crate) fn apply<C: Content>(
        self,
        edit: Entry<C>,
        share: impl FnOnce(u64) -> u64,
    ) -> Option<Change<'a, E>> {
        let Snapshot {
            leaf, order, rank, ..
        } = self.from;
        let header = leaf.header();
        debug_assert!(header.version() == self.from.version);
        let len = self.len_after(header.open_len(), edit.value.len())?;

        Leaf::<E>::begin_reuse();
        let mut added = Additions {
            slots: 0,
            count: 0,
            free: header.free(),
        };
        if let Some(head) = self.head(edit.first) {
            added.put(leaf, head);
        }
        C::for_each(
            edit,
            #[inline(always)]
            |entry| added.put(leaf, entry),
        );
        if let Some(tail) = self.tail((edit.first, edit.last), share) {
            added.put(leaf, tail);
        }
        let order = order.join(rank, order.skip(self.end).prepend(added.slots, added.count));
        let is_watched = header.duties().watched;
        let header = header.edited(added.free | self.slots, len);
        leaf.publish(order, header);

        let now = Snapshot {
            leaf,
            order,
            version: header.version(),
            rank: rank.wrapping_add(self.has_head.into()),
        };
        Some(Change {
            cut: self,
            now,
            added: added.count,
            len,
            is_watched,
        })
    }
}

/// The slots that an edit has filled, a nibble each in order, and a bit for each that is left.
struct Additions {
    slots: u64,
    count: u32,
    free: u32,
}

impl Additions {
    #[inline(always)]
    fn put<E: Env>(&mut self, leaf: Leaf<'_, E>, entry: RawEntry) {
        let slot = Slot::new(self.free.trailing_zeros() as usize);
        leaf.put(slot, entry);
        self.free &= self.free.wrapping_sub(1);
        self.slots |= (slot.number() as u64).wrapping_shl(self.count.wrapping_mul(4));
        self.count = self.count.wrapping_add(1);
    }
}

impl<'a, E: Env> Change<'a, E> {
    /// Whether the leaf has fewer entries than before.
    #[inline(always)]
    pub(crate) fn has_shrunk(self) -> bool {
        self.added < self.cut.len()
    }

    /// Returns the entries that have left the leaf whole.
    #[inline(always)]
    pub(crate) fn removed(self) -> impl Iterator<Item = RawEntry> + use<'a, E> {
        let Cut { from, end, .. } = self.cut;
        let end = end.wrapping_sub(self.cut.has_tail.into());
        (self.now.rank..end).map(move |rank| from.leaf.entry(from.order.slot(rank)))
    }
}
