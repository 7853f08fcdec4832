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

    /// Runs `job`, in which alone stores are made and changed. The cache holds none of its locks.
    ///
    /// A backing that can be frozen keeps that from happening meanwhile. If it is frozen already,
    /// it waits if it `may_wait`, and otherwise returns without running `job`.
    fn with_write_access(&self, _may_wait: bool, job: &mut dyn FnMut()) {
        job();
    }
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

    /// Makes the pages that it has at `indices` read as zeros, and goes on having them.
    fn zero(&mut self, _indices: Range<u64>) -> Result {
        Err(EOPNOTSUPP)
    }
}
