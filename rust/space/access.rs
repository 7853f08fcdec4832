// SPDX-License-Identifier: GPL-2.0

//! The tree's searches and writes, each compiled once for an address space.
//!
//! The tree inlines them into their callers, which at some thirty places here would only add bulk.

use super::region::{Found, Shared};
use super::{Attributes, Error};
use crate::tree::{self, Env, Position, Tree};
use core::ops::Range;

pub(super) type Writer<'a, A, E> = tree::Writer<'a, Shared<A, E>, E>;

/// The cursor that moves a writer, so that a write starts where the last search ended.
pub(super) struct Cursor<'a, A: Attributes, E: Env>(
    tree::Cursor<'a, Shared<A, E>, E, &'a mut Position<'a, E>>,
);

impl<'a, A: Attributes, E: Env> Cursor<'a, A, E> {
    #[inline]
    pub(super) fn new(writer: &'a mut Writer<'_, A, E>) -> Self {
        Self(writer.cursor())
    }

    /// Returns the lowest region that meets `range`.
    #[inline(never)]
    pub(super) fn first(&mut self, range: Range<u64>) -> Option<Found<'a, A, E>> {
        self.0.find(range)
    }

    /// Returns the region that holds `address`. None holds the highest.
    #[inline]
    pub(super) fn at(&mut self, address: u64) -> Option<Found<'a, A, E>> {
        self.first(address..address.saturating_add(1))
    }

    /// Returns the lowest region that ends above `address`.
    #[inline]
    pub(super) fn next_from(&mut self, address: u64) -> Option<Found<'a, A, E>> {
        self.first(address..u64::MAX)
    }

    /// Tells whether more than `count` regions meet `range`, and reads no more than that.
    #[inline(never)]
    pub(super) fn has_more_than(&mut self, count: usize, mut range: Range<u64>) -> bool {
        (0..=count).all(|_| {
            let entry = self.first(range.clone());
            entry.map(|entry| range.start = entry.last + 1).is_some()
        })
    }

    /// Returns the highest region that starts below `address`.
    #[inline]
    pub(super) fn last_below(&mut self, address: u64) -> Option<Found<'a, A, E>> {
        self.0.find_back(..address)
    }
}

#[inline(never)]
pub(super) fn store<A: Attributes, E: Env>(
    writer: &mut Writer<'_, A, E>,
    range: Range<u64>,
    record: Shared<A, E>,
    flags: E::Flags,
) -> Result<(), Error> {
    Ok(writer.store(range, record, flags)?)
}

#[inline(never)]
pub(super) fn store_all<A: Attributes, E: Env>(
    writer: &mut Writer<'_, A, E>,
    range: Range<u64>,
    records: Tree<Shared<A, E>, E>,
    flags: E::Flags,
) -> Result<(), Error> {
    Ok(writer.store_all(range, records, flags)?)
}

/// Adds a range to a set of them.
#[inline(never)]
pub(super) fn add_range<E: Env>(
    ranges: &mut Tree<u64, E>,
    range: Range<u64>,
    flags: E::Flags,
) -> Result<(), Error> {
    Ok(ranges.write().insert(range, 0, flags)?)
}

#[inline(never)]
pub(super) fn store_parts<A: Attributes, E: Env>(
    writer: &mut Writer<'_, A, E>,
    ranges: &mut Tree<u64, E>,
    records: Tree<Shared<A, E>, E>,
    flags: E::Flags,
) -> Result<(), Error> {
    Ok(writer.store_parts(ranges, records, flags)?)
}

#[inline(never)]
pub(super) fn clear<A: Attributes, E: Env>(
    writer: &mut Writer<'_, A, E>,
    range: Range<u64>,
    flags: E::Flags,
) -> Result<(), Error> {
    Ok(writer.clear(range, flags)?)
}
