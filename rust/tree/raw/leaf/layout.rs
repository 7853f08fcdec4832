// SPDX-License-Identifier: GPL-2.0

//! The words of a leaf, and the order in which they are read and written.
//!
//! ```text
//!             0        1       2 .. 31                          32       33 .. 47
//! ranges:  | header | order | first and value of slots 1..15 | !marks | last of each slot |
//!
//!             0        1       2      3 .. 44                 45 .. 47
//! dense:   | header | order | base | value of slots 0..41 | slots with each mark |
//! ```
//!
//! A search among ranges reads word 32 as the last index of slot 0, which follows the last entry. While
//! there are no marks it is `u64::MAX`, so that slot is above every index.

use super::super::mark::{Mark, Marks};
use super::super::node::{impl_copy, Blank, Tagged, LEAF_TAG};
use super::super::RawEntry;
use super::header::{Duties, Header, DEAD, DENSE, MARKED};
use super::order::{Order, Slot};
use crate::tree::{Entry, Env, Word};
use core::sync::atomic::Ordering::{Acquire, Release};

/// A node that holds entries. Among ranges, the holes take no room.
#[repr(transparent)]
pub(crate) struct Leaf<'a, E: Env>(Tagged<'a, E, LEAF_TAG>);

impl_copy!(Leaf);

const HEADER: usize = 0;
const ORDER: usize = 1;

const PAIRS: usize = 0;
/// All that a search reads.
const LASTS: usize = 32;
/// Each mark has a quarter of it.
const UNMARKED: usize = LASTS;

const BASE: usize = 2;
const VALUES: usize = 3;
const MARKS: usize = 45;

/// Some entries of one leaf, as a bit for the slot of each.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Selection(pub(super) u64);

impl Selection {
    #[inline(always)]
    pub(crate) fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Adds the entries of `other`, or takes them away.
    #[inline(always)]
    pub(crate) fn with(self, other: Self, on: bool) -> Self {
        Self(if on {
            self.0 | other.0
        } else {
            self.0 & !other.0
        })
    }

    #[inline(always)]
    pub(crate) fn among(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl<'a, E: Env> Leaf<'a, E> {
    /// The most ranges. One slot stays free, so that an entry can always be trimmed in place.
    pub(crate) const CAPACITY: u32 = E::FANOUT as u32 - 1;
    /// A leaf with fewer entries is *sparse*, and is merged with a neighbour if memory allows.
    pub(crate) const MINIMUM: u32 = Self::CAPACITY / 3 + 1;
    /// The indices in the window of a dense leaf.
    pub(super) const WIDTH: u32 = 3 * Self::CAPACITY;
    /// A bit for each slot of a leaf of ranges.
    pub(super) const SLOTS: u32 = ((1 << E::FANOUT) - 1) << 1;

    /// Every word of a leaf may hold anything, so any node will do for one.
    #[inline(always)]
    pub(in super::super) fn at(node: Tagged<'a, E, LEAF_TAG>) -> Self {
        Self(node)
    }

    #[inline(always)]
    pub(in super::super) fn link(self) -> u64 {
        self.0.link()
    }

    #[inline(always)]
    pub(in super::super) fn node(self) -> core::ptr::NonNull<crate::tree::Node<E>> {
        self.0.node()
    }

    /// Returns the number of entries. Writers must be excluded.
    #[inline(always)]
    pub(crate) fn len(self) -> u32 {
        self.header().len()
    }

    #[inline(always)]
    pub(crate) fn is_dense(self) -> bool {
        self.header().is(DENSE)
    }

    /// Whether it has too many entries to share them with a leaf of ranges.
    #[inline(always)]
    pub(crate) fn is_large(self) -> bool {
        self.len() > Self::CAPACITY
    }

    /// Returns the most entries that it can ever hold.
    #[inline(always)]
    pub(crate) fn capacity(self) -> u32 {
        match self.is_dense() {
            true => Self::WIDTH,
            false => Self::CAPACITY,
        }
    }

    /// Returns how far a window from `first` on can go and meet no more than `entries` of this leaf.
    pub(crate) fn reach(self, first: u64, entries: u32) -> u64 {
        let (base, entries) = (self.base(), u64::from(entries));
        let passed = first.saturating_sub(base);
        match self.is_dense() && passed.saturating_add(entries) < Self::WIDTH.into() {
            true => first.max(base).saturating_add(entries.saturating_sub(1)),
            false => u64::MAX,
        }
    }

    #[inline(always)]
    pub(crate) fn duties(self) -> Duties {
        self.header().duties()
    }

    #[inline(always)]
    pub(crate) fn set_duties(self, duties: Duties) {
        let header = self.header();
        if header.duties() != duties {
            self.publish_header(header.with(duties));
        }
    }

    /// Sends readers back to the root, once the leaf's successor has been published.
    #[inline(always)]
    pub(crate) fn kill(self) {
        self.publish_header(self.header().flagged(DEAD));
        // Retiring the node overwrites some slots.
        Self::begin_reuse();
    }

    /// Starts to fetch a leaf that will soon be read.
    #[inline(always)]
    pub(crate) fn prefetch(self) {
        self.0.prefetch::<HEADER>();
        self.prefetch_slots();
    }

    /// Starts to fetch the slots, since each step of a search depends on the one before.
    #[inline(always)]
    pub(super) fn prefetch_slots(self) {
        self.0.prefetch::<LASTS>();
        self.0.prefetch::<{ LASTS + 8 }>();
        self.0.prefetch::<8>();
        self.0.prefetch::<16>();
        self.0.prefetch::<24>();
    }

    /// Begins a read, which counts only if the version is alive and then [`Leaf::is_still`] there.
    #[inline(always)]
    pub(super) fn begin_read(self) -> (u32, Order) {
        // Pairs with the release in `publish_header`: the order is no older than the version, and
        // who finds the leaf dead finds its successor from the root.
        let header = Header(self.0.word(HEADER).load(Acquire));
        // Pairs with the release in `publish`: the slots that the order names are filled.
        (header.version(), Order(self.0.word(ORDER).load(Acquire)))
    }

    /// Whether all that was read since `begin_read` returned `version` belongs together.
    #[inline(always)]
    pub(super) fn is_still(self, version: u32) -> bool {
        // Pairs with the fence in `begin_reuse`: who read from a slot that was reused sees the
        // version that gave it up.
        E::Word::fence(Acquire);
        self.header().version() == version
    }

    /// Allows the words that a header has just given up to be written to, in any kind of node.
    #[inline(always)]
    pub(crate) fn begin_reuse() {
        // Pairs with the fences in `is_still` and `Inner::is_alive`.
        E::Word::fence(Release);
    }

    /// Makes an edit take effect.
    #[inline(always)]
    pub(super) fn publish(self, order: Order, header: Header) {
        // Pairs with the acquire of the order in `begin_read`.
        self.0.word(ORDER).store(order.0, Release);
        self.publish_header(header);
    }

    #[inline(always)]
    fn publish_header(self, header: Header) {
        // Pairs with the acquire of the header in `begin_read`.
        self.0.word(HEADER).store(header.0, Release);
    }

    /// Changes the value of a slot that is in use. Either value is right for a reader of the slot,
    /// so the version stays.
    #[inline(always)]
    pub(super) fn publish_value(word: &E::Word, value: u64) {
        // Pairs with the fence in `is_still`: who read the value sees what it points to.
        word.store(value, Release);
    }

    /// Gives a leaf that nobody can see yet its entries, which are in their slots.
    #[inline(always)]
    pub(super) fn initialise(self, order: Order, header: Header) {
        self.0.set(HEADER, header.0);
        self.0.set(ORDER, order.0);
    }

    #[inline(always)]
    pub(super) fn header(self) -> Header {
        Header(self.0.get(HEADER))
    }

    /// Returns the order, for one who excludes writers.
    #[inline(always)]
    pub(super) fn order(self) -> Order {
        Order(self.0.get(ORDER))
    }
}

/// The slots of a leaf of ranges.
impl<'a, E: Env> Leaf<'a, E> {
    /// Begins one, without marks.
    #[inline(always)]
    pub(super) fn of_ranges(blank: Blank<E>) -> Self {
        let leaf = Self(Tagged::new(blank));
        leaf.0.set(UNMARKED, u64::MAX);
        leaf
    }

    #[inline(always)]
    pub(super) fn first(self, slot: Slot) -> u64 {
        self.0.get(PAIRS + 2 * slot.number())
    }

    #[inline(always)]
    pub(super) fn last(self, slot: Slot) -> u64 {
        self.0.get(LASTS + slot.number())
    }

    #[inline(always)]
    pub(super) fn value_word(self, slot: Slot) -> &'a E::Word {
        self.0.word(PAIRS + 2 * slot.number() + 1)
    }

    #[inline(always)]
    pub(super) fn entry(self, slot: Slot) -> RawEntry {
        let value = self.0.get(PAIRS + 2 * slot.number() + 1);
        Entry::new(self.first(slot), self.last(slot), value)
    }

    /// Fills a slot that the order does not name.
    #[inline(always)]
    pub(super) fn put(self, slot: Slot, entry: RawEntry) {
        self.0.set(PAIRS + 2 * slot.number(), entry.first);
        self.0.set(PAIRS + 2 * slot.number() + 1, entry.value);
        self.0.set(LASTS + slot.number(), entry.last);
    }
}

/// The slots of a dense leaf.
impl<'a, E: Env> Leaf<'a, E> {
    /// Makes a leaf that nobody can see yet a dense one, without marks.
    #[inline(always)]
    pub(super) fn make_dense(self, base: u64) {
        self.0.set(BASE, base);
        (MARKS..MARKS + 3).for_each(|word| self.0.set(word, 0));
    }

    /// Returns the index of the first slot.
    #[inline(always)]
    pub(super) fn base(self) -> u64 {
        self.0.get(BASE)
    }

    #[inline(always)]
    pub(super) fn dense_word(self, slot: u32) -> &'a E::Word {
        debug_assert!(slot < Self::WIDTH);
        self.0
            .word(VALUES + (slot as usize).min(MARKS - VALUES - 1))
    }
}

/// Marks. The bits of a free slot mean nothing, and are written when it is filled.
impl<E: Env> Leaf<'_, E> {
    /// Returns a bit for each slot that has `mark`.
    #[inline(always)]
    pub(super) fn mark_bits(self, is_dense: bool, mark: Mark) -> u64 {
        match is_dense {
            true => self.0.get(MARKS + mark as usize),
            false => (!self.0.get(UNMARKED) >> (16 * mark as u32)) & u64::from(Self::SLOTS),
        }
    }

    #[inline(always)]
    fn set_mark_bits(self, is_dense: bool, mark: Mark, bits: u64) {
        let shift = 16 * mark as u32;
        match is_dense {
            true => self.0.set(MARKS + mark as usize, bits),
            false => (self.0).set(
                UNMARKED,
                (self.0.get(UNMARKED) | (0xffff << shift)) & !(bits << shift),
            ),
        }
    }

    #[inline]
    pub(super) fn marks_of(self, is_dense: bool, slot: u32) -> Marks {
        Marks::those(|mark| self.mark_bits(is_dense, mark).wrapping_shr(slot) & 1 != 0)
    }

    /// Gives `marks` to slots that the order does not name.
    #[inline]
    pub(super) fn put_marks(self, is_dense: bool, slots: Selection, marks: Marks) {
        for mark in Mark::ALL {
            let bits = Selection(self.mark_bits(is_dense, mark)).with(slots, marks.has(mark));
            self.set_mark_bits(is_dense, mark, bits.0);
        }
    }

    /// Gives each slot of a leaf that nobody can see yet the marks of the same slot of `other`.
    #[inline]
    pub(super) fn copy_marks(self, other: Self, is_dense: bool) {
        for mark in Mark::ALL {
            self.set_mark_bits(is_dense, mark, other.mark_bits(is_dense, mark));
        }
    }

    /// Returns the entries that have `mark`. Writers must be excluded.
    #[inline]
    pub(crate) fn marked(self, mark: Mark) -> Selection {
        let header = self.header();
        let used = match header.is(DENSE) {
            true => self.order().present(),
            false => (!header.free()).into(),
        };
        Selection(self.mark_bits(header.is(DENSE), mark) & used)
    }

    /// Returns the marks that any entry has. Writers must be excluded.
    #[inline(always)]
    pub(crate) fn marks(self) -> Marks {
        match self.header().is(MARKED) {
            true => Marks::those(|mark| !self.marked(mark).is_empty()),
            false => Marks::NONE,
        }
    }

    /// Makes `entries` the ones that have `mark`, with one store.
    #[inline]
    pub(crate) fn set_marked(self, mark: Mark, entries: Selection) {
        let header = self.header();
        if !header.is(MARKED) {
            // This moves the version, for a reader that is searching by the word of the marks.
            self.publish_header(header.flagged(MARKED));
        }
        // Who sees the mark also sees the summaries that lead to it.
        Self::begin_reuse();
        self.set_mark_bits(header.is(DENSE), mark, entries.0);
    }
}

impl<E: Env> Leaf<'_, E> {
    /// Passes each rule of the layout to `require`, with whether it holds.
    pub(crate) fn check(self, mut require: impl FnMut(bool, &'static str)) {
        let (header, order) = (self.header(), self.order());
        require(!header.is(DEAD), "a leaf in the tree is alive");
        let is_dense = header.is(DENSE);
        require(is_dense == order.is_dense(), "a leaf is of one kind");
        let has_no_marks = match is_dense {
            true => (Mark::ALL.iter()).all(|&mark| self.mark_bits(true, mark) == 0),
            false => self.0.get(UNMARKED) == u64::MAX,
        };
        let is_told = header.is(MARKED) || has_no_marks;
        require(is_told, "a leaf with marks says so");
        if is_dense {
            let is_inside = order.present().wrapping_shr(Self::WIDTH) == 0;
            require(is_inside, "a dense leaf keeps to its window");
            let agrees = order.present().count_ones() == header.len();
            return require(agrees, "the order has the leaf's length");
        }
        require(header.len() <= Self::CAPACITY, "a leaf keeps a free slot");
        let mut slots = header.free() & 0xffff;
        for rank in 0..16 {
            let slot = order.slot(rank);
            let agrees = (slot == Slot::END) == (rank >= header.len());
            require(agrees, "the order has the leaf's length");
            if slot != Slot::END {
                require(slots & slot.bit() == 0, "a slot has one use");
                slots |= slot.bit();
            }
        }
        require(slots == Self::SLOTS, "a slot is used or free");
    }
}
