// SPDX-License-Identifier: GPL-2.0

//! A leaf, and the protocol by which it is edited in place under lock-free readers.
//!
//! Entries lie in slots in any order, and an [`Order`] sorts them. A writer never touches a slot
//! that the order names. It fills free ones, publishes the new order, and then moves the version,
//! after which the next edit may reuse the slots that fell out. So the leaf is whole after every
//! single store, and a reader never waits: it only discards what it read if the version moved.

#![forbid(unsafe_code)]

use super::cpu::add_below;
use super::node::{Child, Kind, Link, Node, Tagged, LEAF_TAG};
use super::order::{Order, END};
use super::RawEntry;
use crate::tree::{Entry, Env, Word};
use core::sync::atomic::Ordering::{Acquire, Release};

/// A node that holds entries. The holes between them take no room.
#[repr(transparent)]
pub(crate) struct Leaf<'a, E: Env>(pub(super) Tagged<'a, E, LEAF_TAG>);

const STATE: usize = 0;
const ORDER: usize = 1;
/// The first index and the value of each slot.
const PAIRS: usize = 2;
/// The last index of each slot, and `u64::MAX` for [`END`]: all that a search reads.
const LASTS: usize = 32;

/// A leaf's first word. The low half is the version, and the high half is the writers' own.
#[derive(Clone, Copy)]
pub(super) struct State(u64);

impl State {
    /// Set in the version of a leaf that is no longer in the tree.
    const DEAD: u32 = 1;
    const FREE_SHIFT: u32 = 32;
    const LEN_SHIFT: u32 = 48;
    const MEASURED: u64 = 1 << 63;
    const FENCED: u64 = 1 << 62;
    const FLAGS: u64 = Self::MEASURED | Self::FENCED;

    #[inline(always)]
    fn new(version: u32, free: u32, len: u32) -> Self {
        let (free, len) = (u64::from(free), u64::from(len));
        Self(u64::from(version) | (free << Self::FREE_SHIFT) | (len << Self::LEN_SHIFT))
    }

    #[inline(always)]
    pub(super) fn version(self) -> u32 {
        self.0 as u32
    }

    #[inline(always)]
    pub(super) fn is_dead(self) -> bool {
        self.version() & Self::DEAD != 0
    }

    /// Returns a bit for each free slot.
    #[inline(always)]
    pub(super) fn free(self) -> u32 {
        u32::from((self.0 >> Self::FREE_SHIFT) as u16)
    }

    #[inline(always)]
    pub(super) fn len(self) -> u32 {
        (self.0 >> Self::LEN_SHIFT) as u32 % 16
    }

    /// Whether a gap above this leaf may be less than `UNMEASURED`.
    #[inline(always)]
    pub(super) fn is_measured(self) -> bool {
        self.0 & Self::MEASURED != 0
    }

    /// Whether no hole came in from the leaf before when this one was measured. If one does now,
    /// it is for the gaps of that leaf to tell.
    #[inline(always)]
    pub(super) fn is_fenced(self) -> bool {
        self.0 & Self::FENCED != 0
    }

    /// Returns the state after an edit.
    #[inline(always)]
    pub(super) fn edited(self, free: u32, len: u32) -> Self {
        let version = self.version().wrapping_add(2 * Self::DEAD);
        Self(Self::new(version, free, len).0 | (self.0 & Self::FLAGS))
    }
}

/// The slots that an edit has filled, a nibble each in order, and a bit for each that is left.
pub(super) struct Additions {
    pub(super) slots: u64,
    pub(super) count: u32,
    pub(super) free: u32,
}

impl<E: Env> Leaf<'_, E> {
    /// Starts to fetch the rest of the leaf, since each step of a search depends on the one before.
    pub(super) fn prefetch(self) {
        self.0.prefetch::<LASTS>();
        self.0.prefetch::<{ LASTS + 8 }>();
        self.0.prefetch::<8>();
        self.0.prefetch::<16>();
        self.0.prefetch::<24>();
    }

    /// Begins a read, which counts only if the leaf is alive and then [`Leaf::is_still`] the same.
    #[inline(always)]
    pub(super) fn begin_read(self) -> (State, Order) {
        self.prefetch();
        // Pairs with the releases of the state in `publish` and `kill`: the order is no older than
        // the version, and who finds the leaf dead finds its successor from the root.
        let state = State(self.0.word(STATE).load(Acquire));
        // Pairs with the release of the order in `publish`: the slots that it names are filled.
        (state, Order(self.0.word(ORDER).load(Acquire)))
    }

    /// Whether all that was read since `begin_read` returned `version` belongs together.
    pub(super) fn is_still(self, version: u32) -> bool {
        // Pairs with the fences in `begin_edit` and `kill`: who read from a slot that was reused
        // sees the version that gave it up.
        E::Word::fence(Acquire);
        self.state().version() == version
    }

    pub(super) fn state(self) -> State {
        State(self.0.get(STATE))
    }

    /// Returns the order, for one who excludes writers.
    pub(super) fn order(self) -> Order {
        Order(self.0.get(ORDER))
    }

    #[inline(always)]
    pub(super) fn first(self, slot: usize) -> u64 {
        self.0.get(PAIRS + 2 * slot)
    }

    #[inline(always)]
    pub(super) fn last(self, slot: usize) -> u64 {
        self.0.get(LASTS + slot)
    }

    #[inline(always)]
    pub(super) fn entry(self, slot: usize) -> RawEntry {
        let value = self.0.get(PAIRS + 2 * slot + 1);
        Entry::new(self.first(slot), self.last(slot), value)
    }

    /// Returns the entry at `rank`, if there is one.
    #[inline(always)]
    pub(super) fn entry_at(self, order: Order, rank: u32) -> Option<RawEntry> {
        let slot = order.slot(rank);
        (slot != END).then(|| self.entry(slot))
    }

    /// Returns the rank of the first entry that ends at `index` or later, or else the length.
    #[inline(always)]
    pub(super) fn search(self, order: Order, index: u64) -> u32 {
        let base = 4 * add_below(0, [3, 7, 11].map(|rank| self.last(order.slot(rank))), index);
        let rest = order.skip(base as u32);
        add_below(
            base,
            [0, 1, 2].map(|rank| self.last(rest.slot(rank))),
            index,
        ) as u32
    }

    /// Allows the free slots to be filled.
    #[inline(always)]
    pub(super) fn begin_edit(self, state: State) -> Additions {
        // Pairs with the fence in `is_still`.
        E::Word::fence(Release);
        let (free, slots, count) = (state.free(), 0, 0);
        Additions { free, slots, count }
    }

    /// Puts the next entry of an edit into a free slot.
    #[inline(always)]
    pub(super) fn add(self, added: &mut Additions, entry: RawEntry) {
        let slot = added.free.trailing_zeros() % 16;
        self.put(slot, entry);
        added.free &= added.free.wrapping_sub(1);
        added.slots |= u64::from(slot).wrapping_shl(added.count.wrapping_mul(4));
        added.count = added.count.wrapping_add(1);
    }

    /// Changes the value of a slot that is in use. Either value is right for a reader of the slot,
    /// so the version stays.
    #[inline(always)]
    pub(super) fn set_value(self, slot: usize, value: u64) {
        // Pairs with the fence in `is_still`: who read the value sees what it points to.
        self.0.word(PAIRS + 2 * slot + 1).store(value, Release);
    }

    /// Makes an edit take effect.
    pub(super) fn publish(self, order: Order, state: State) {
        // Each pairs with the acquire of the same word in `begin_read`.
        self.0.word(ORDER).store(order.0, Release);
        self.0.word(STATE).store(state.0, Release);
    }

    pub(super) fn set_measured(self, measured: bool, fenced: bool) {
        let others = self.state().0 & !State::FLAGS;
        let flag = (u64::from(measured) * State::MEASURED) | (u64::from(fenced) * State::FENCED);
        // Readers may take the version from this store, so it pairs as the one in `publish` does.
        self.0.word(STATE).store(others | flag, Release);
    }

    /// Sends readers back to the root, once the leaf's successor has been published.
    pub(super) fn kill(self) {
        let state = self.state().0 | u64::from(State::DEAD);
        // Pairs with the acquire of the state in `begin_read`.
        self.0.word(STATE).store(state, Release);
        // Pairs with the fence in `is_still`, since retiring the node overwrites some slots.
        E::Word::fence(Release);
    }
}

impl<'a, E: Env> Kind<'a> for Leaf<'a, E> {
    type Env = E;
    type Item = RawEntry;

    /// One slot stays free, so that an entry can always be replaced in place.
    const CAPACITY: u32 = E::FANOUT as u32 - 1;

    fn from_link(link: Link<'a, E>) -> Option<Self> {
        match link {
            Link::Leaf(leaf) => Some(leaf),
            Link::Inner(_) => None,
        }
    }

    fn len(self) -> u32 {
        self.state().len()
    }

    #[inline(always)]
    fn items(self, start: u32, end: u32) -> impl Iterator<Item = RawEntry> {
        let mut rest = self.order().skip(start);
        (start..end).map(move |_| {
            let slot = rest.slot(0);
            rest = rest.skip(1);
            self.entry(slot)
        })
    }

    #[inline(always)]
    fn end_of(self, rank: u32) -> u64 {
        self.last(rank as usize % 16)
    }

    fn draft(node: &'a Node<E>) -> Self {
        Self(node.into())
    }

    #[inline(always)]
    fn put(self, rank: u32, entry: RawEntry) {
        let slot = rank as usize % 16;
        self.0.set(PAIRS + 2 * slot, entry.first);
        self.0.set(PAIRS + 2 * slot + 1, entry.value);
        self.0.set(LASTS + slot, entry.last);
    }

    #[inline(always)]
    fn seal(self, len: u32, _min: u64, max: u64) -> Child<'a, E> {
        let free = ((1 << E::FANOUT) - 1) & u32::MAX.wrapping_shl(len);
        self.0.set(STATE, State::new(0, free, len).0);
        self.0.set(ORDER, Order::sorted(len).0);
        self.0.set(LASTS + END, u64::MAX);
        Child::new(Link::Leaf(self), max)
    }
}
