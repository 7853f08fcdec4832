// SPDX-License-Identifier: GPL-2.0

//! The words of a leaf, and the order in which they are read and written.
//!
//! ```text
//!   0        1       2 .. 31                          32 .. 46           47
//! | header | order | first and value of slots 0..14 | last of each slot | u64::MAX |
//! ```

use super::super::node::{impl_copy, Tagged, LEAF_TAG};
use super::super::RawEntry;
use super::order::{Order, Slot};
use crate::tree::{Entry, Env, Word};
use core::sync::atomic::Ordering::{Acquire, Release};

/// A node that holds entries. The holes between them take no room.
#[repr(transparent)]
pub(crate) struct Leaf<'a, E: Env>(pub(in super::super) Tagged<'a, E, LEAF_TAG>);

impl_copy!(Leaf);

const HEADER: usize = 0;
const ORDER: usize = 1;
const PAIRS: usize = 2;
/// All that a search reads.
const LASTS: usize = 32;

/// What an edit of a leaf owes to the summaries above it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Duties {
    /// They show the leaf as empty, so it takes no entry until they have been changed.
    pub(crate) hidden: bool,
    /// They tell of holes that its entries bound, so they must follow each edit.
    pub(crate) watched: bool,
}

/// A leaf's first word. The low half is the version, and the high half is the writer's own.
#[derive(Clone, Copy)]
pub(super) struct Header(u64);

impl Header {
    /// Set in the version of a leaf that is no longer in the tree.
    pub(super) const DEAD: u32 = 1;
    const FREE_SHIFT: u32 = 32;
    const LEN_SHIFT: u32 = 48;
    /// Just above the length; see [`Header::open_len`].
    const HIDDEN: u64 = 16 << Self::LEN_SHIFT;
    /// Just above the free slots, with which an edit carries it along.
    const WATCHED: u64 = 1 << (Self::FREE_SHIFT + 15);

    #[inline(always)]
    pub(super) fn new(version: u32, free: u32, len: u32) -> Self {
        let (free, len) = (u64::from(free), u64::from(len));
        Self(u64::from(version) | (free << Self::FREE_SHIFT) | (len << Self::LEN_SHIFT))
    }

    #[inline(always)]
    pub(super) fn version(self) -> u32 {
        self.0 as u32
    }

    /// Returns a bit for each free slot, and above them one that is to be kept.
    #[inline(always)]
    pub(super) fn free(self) -> u32 {
        u32::from((self.0 >> Self::FREE_SHIFT) as u16)
    }

    #[inline(always)]
    pub(super) fn len(self) -> u32 {
        self.open_len() % 16
    }

    /// Returns the length, or more than any leaf holds if this one is hidden. So an edit learns with
    /// one comparison that it fits and may go ahead.
    #[inline(always)]
    pub(super) fn open_len(self) -> u32 {
        (self.0 >> Self::LEN_SHIFT) as u32
    }

    #[inline(always)]
    pub(super) fn duties(self) -> Duties {
        let (hidden, watched) = (self.0 & Self::HIDDEN != 0, self.0 & Self::WATCHED != 0);
        Duties { hidden, watched }
    }

    #[inline(always)]
    fn with(self, Duties { hidden, watched }: Duties) -> Self {
        let flags = (u64::from(hidden) * Self::HIDDEN) | (u64::from(watched) * Self::WATCHED);
        Self((self.0 & !(Self::HIDDEN | Self::WATCHED)) | flags)
    }

    /// Returns the header after an edit.
    #[inline(always)]
    pub(super) fn edited(self, free: u32, len: u32) -> Self {
        Self::new(self.version().wrapping_add(2 * Self::DEAD), free, len)
    }
}

impl<E: Env> Leaf<'_, E> {
    /// The most entries. One slot stays free, so that an entry can always be replaced in place.
    pub(crate) const CAPACITY: u32 = E::FANOUT as u32 - 1;
    /// A leaf with fewer entries is *sparse*, and is merged with a neighbour if memory allows.
    pub(crate) const MINIMUM: u32 = Self::CAPACITY / 3 + 1;
    /// A bit for each slot.
    pub(super) const SLOTS: u32 = (1 << E::FANOUT) - 1;

    /// Returns the number of entries. Writers must be excluded.
    #[inline(always)]
    pub(crate) fn len(self) -> u32 {
        self.header().len()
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
        self.publish_header(Header(self.header().0 | u64::from(Header::DEAD)));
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
    pub(super) fn publish_value(self, slot: Slot, value: u64) {
        let word = self.0.word(PAIRS + 2 * slot.number() + 1);
        // Pairs with the fence in `is_still`: who read the value sees what it points to.
        word.store(value, Release);
    }

    /// Makes a leaf that nobody can see yet hold the entries in its first `len` slots.
    #[inline(always)]
    pub(super) fn initialise(self, len: u32, duties: Duties) {
        let free = Self::SLOTS & u32::MAX.wrapping_shl(len);
        self.0.set(HEADER, Header::new(0, free, len).with(duties).0);
        self.0.set(ORDER, Order::sorted(len).0);
        self.0.set(LASTS + Slot::END.number(), u64::MAX);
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

    #[inline(always)]
    pub(super) fn first(self, slot: Slot) -> u64 {
        self.0.get(PAIRS + 2 * slot.number())
    }

    #[inline(always)]
    pub(super) fn last(self, slot: Slot) -> u64 {
        self.0.get(LASTS + slot.number())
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

    /// Passes each rule of the layout to `require`, with whether it holds.
    pub(crate) fn check(self, mut require: impl FnMut(bool, &'static str)) {
        let (header, order) = (self.header(), self.order());
        let is_alive = header.version() & Header::DEAD == 0;
        require(is_alive, "a leaf in the tree is alive");
        require(header.len() <= Self::CAPACITY, "a leaf keeps a free slot");
        let end = self.last(Slot::END);
        require(end == u64::MAX, "the end is above every index");
        let mut slots = header.free() & !(1 << 15);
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
