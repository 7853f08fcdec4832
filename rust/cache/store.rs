// SPDX-License-Identifier: GPL-2.0

//! Where dirty pages go, so that they can be evicted.

use crate::linux::mm::{FolioBatch, LockedFolio};
use core::ops::Range;
use kernel::prelude::*;

/// The most folios that one read or write of a [`Store`] is given.
pub const MAX_RUN: usize = FolioBatch::CAPACITY;

/// Makes the stores of a pool's files.
pub trait Backing: Send + Sync {
    /// Makes an empty store, when a file is first written back.
    fn create(&self) -> Result<KBox<dyn Store>>;
}

/// A sparse array of pages: the record of what one file has written back.
///
/// Its methods may sleep, and are called from page faults too. Dropping it discards it.
pub trait Store: Send {
    /// The first run of pages that it has among `indices`.
    fn find(&mut self, indices: Range<u64>) -> Result<Option<Range<u64>>>;

    /// Fills `folios` with the consecutive pages from `index` on.
    fn read(&mut self, index: u64, folios: &[LockedFolio]) -> Result;

    /// Keeps `folios` as the consecutive pages from `index` on. After `Ok` they may be freed.
    fn write(&mut self, index: u64, folios: &[LockedFolio]) -> Result;

    /// Forgets the pages at `indices`.
    fn discard(&mut self, indices: Range<u64>) -> Result;
}
