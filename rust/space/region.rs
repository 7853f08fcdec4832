// SPDX-License-Identifier: GPL-2.0

//! Regions, their attributes, and how the tree holds them.

use crate::tree::{Entry, Env, Margins, Padded, RcuRef};
use core::fmt;
use core::ops::Range;

/// What the caller keeps for a region: its rights, its file and offset, and so on.
///
/// With the provided methods, all parts of a region have the same attributes, and equal neighbours
/// merge. The page size and the guard gaps must be the same for all parts.
///
/// Attributes are dropped a grace period after their last region, in the kernel in a softirq.
pub trait Attributes: Clone + PartialEq + Send + Sync + 'static {
    /// Whether the tree may keep the guard gaps in its nodes, which makes a search among them
    /// logarithmic. Otherwise it asks for them at each hole that would fit without them.
    ///
    /// Set it if they never change while their region is mapped, or call
    /// [`guards_changed`](super::AddressSpace::guards_changed) when they do. Until then a search may
    /// pass over room that the change made.
    const CACHE_GUARDS: bool = false;

    /// Returns the attributes of the part that starts `bytes` into a region with these.
    fn advance(&self, bytes: u64) -> Self {
        let _ = bytes;
        self.clone()
    }

    /// Tells whether a region of `len` bytes with these attributes may take in the one after it.
    fn merges_with(&self, len: u64, next: &Self) -> bool {
        self.advance(len) == *next
    }

    /// Returns the size of the region's pages if they are huge: a power of two.
    ///
    /// Such a region is placed, sized and split only at multiples of it, and cannot grow.
    fn page_size(&self) -> Option<u64> {
        None
    }

    /// Returns how many bytes below the region a search, a hint and the heap leave free.
    fn guard_below(&self) -> u64 {
        0
    }

    /// Returns how many bytes above the region a search and a hint leave free.
    fn guard_above(&self) -> u64 {
        0
    }
}

/// A region as it was first stored.
///
/// It never changes. The tree has the present bounds, which never start before `range`, so a split
/// leaves one record on both sides, and a region grows upward without a new one.
pub(super) struct Record<A> {
    pub(super) range: Range<u64>,
    pub(super) attributes: A,
}

impl<A: Attributes> Record<A> {
    #[inline]
    pub(super) fn attributes_at(&self, address: u64) -> A {
        self.attributes.advance(address - self.range.start)
    }
}

impl<A: Attributes> Margins for Record<A> {
    const ARE_CACHED: bool = A::CACHE_GUARDS;

    #[inline]
    fn margins(&self) -> (u64, u64) {
        (self.attributes.guard_below(), self.attributes.guard_above())
    }
}

/// The value of the tree, whose searches keep out of its guard gaps.
pub(super) type Shared<A, E> = Padded<Record<A>, E>;

/// An entry of the tree, as a lookup gives it.
pub(super) type Found<'a, A, E> = Entry<RcuRef<'a, Record<A>, E>>;

#[inline]
pub(super) fn addresses<V>(entry: &Entry<V>) -> Range<u64> {
    // An address space ends at `u64::MAX` at the latest, so no region holds that address.
    entry.first..entry.last + 1
}

/// A range of addresses that is mapped alike.
pub struct Region<'a, A> {
    pub(super) range: Range<u64>,
    pub(super) record: &'a Record<A>,
}

impl<'a, A: Attributes> Region<'a, A> {
    #[inline]
    pub(super) fn new<E: Env>(entry: Found<'a, A, E>) -> Self {
        Self {
            range: addresses(&entry),
            record: entry.value.get(),
        }
    }

    /// Returns the first address.
    #[inline]
    pub fn start(&self) -> u64 {
        self.range.start
    }

    /// Returns the address after the last.
    #[inline]
    pub fn end(&self) -> u64 {
        self.range.end
    }

    /// Returns the addresses.
    #[inline]
    pub fn range(&self) -> Range<u64> {
        self.range.clone()
    }

    /// Returns the attributes, as they are at the region's start.
    #[inline]
    pub fn attributes(&self) -> A {
        self.record.attributes_at(self.range.start)
    }
}

impl<A: Attributes + fmt::Debug> fmt::Debug for Region<'_, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:#x?} {:?}", self.range, self.attributes())
    }
}
