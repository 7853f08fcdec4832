// SPDX-License-Identifier: GPL-2.0

//! A page cache over the tree, with batched truncation.
//!
//! Each file has a [`Cache`], in which an index holds a folio, a *shadow* that says when its page
//! was evicted, or nothing. The caches of a file system share a [`Pool`]: its limit on space, its
//! counters, and, if it has a [`Backing`], its shrinker. A shadow is only a hint. What is evicted
//! is in the file's [`Store`], at the same offsets, and a clean folio that is not there is zeros.
//!
//! Truncation, holes, invalidation and eviction are one pipeline, which takes the tree lock once
//! a batch. The drop-in kernel runs Linux's own page cache through the same one.
//!
//! # Locks, outermost first
//!
//! 1. The backing's leave to write. Whoever keeps the backing from freezing may need any of the
//!    others, in a page fault, so none of them is held while waiting for it to thaw.
//! 2. The pool's cleaning hand.
//! 3. A file's I/O lock. It serialises all that adds folios or touches the store, and whoever waits
//!    for a folio while holding another has it. A hit needs only RCU, and reclaim never takes it.
//! 4. Folio locks. Reclaim, under the pool's evicting hand, only tries them.
//! 5. A file's tree lock.
//! 6. The lock of its XArray.

#![forbid(unsafe_code)]

mod allocate;
mod common;
mod counters;
mod dirty;
mod fault;
mod file;
mod fill;
mod io;
mod pool;
mod readahead;
mod reclaim;
mod removal;
mod resize;
mod seek;
mod split;
mod store;
mod writeback;

pub use crate::linux::mm::{Folio, LockedFolio, Mapping};
pub use common::Config;
pub use counters::Counters;
pub use pool::Pool;
pub use store::{Backing, Store, MAX_RUN};

use crate::pipeline::Policy;
use core::ops::Range;
use file::File;
use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    sync::{atomic::Relaxed, Arc},
};

/// The size that no file may pass: the largest `loff_t`.
pub const MAX_SIZE: u64 = i64::MAX as u64;

/// One past the last index of the largest file. Far from `u64::MAX`, so no index wraps.
pub const END: u64 = MAX_SIZE.div_ceil(PAGE);

/// The bytes at one index.
pub const PAGE: u64 = PAGE_SIZE as u64;

/// The data of one file. Dropping it frees everything.
///
/// Any calls may race. For a size that makes sense, the caller serialises those that change it
/// ([`write`](Self::write), [`truncate`](Self::truncate)) and those that allocate, as the inode lock
/// does.
pub struct Cache {
    pool: Arc<Pool>,
    file: Arc<File>,
    /// Its place in the pool's list, if it can be evicted.
    id: Option<u64>,
}

impl Cache {
    /// Makes an empty cache for the file that has `mapping`.
    ///
    /// # Errors
    ///
    /// `ENOMEM`.
    pub fn new(pool: Arc<Pool>, mapping: Mapping) -> Result<Self> {
        let file = File::new(pool.common.clone(), mapping)?;
        let id = pool.clock.enrol(&file)?;
        Ok(Self { pool, file, id })
    }

    /// The size of the file in bytes, which is its inode's.
    pub fn size(&self) -> u64 {
        self.file.mapping.size()
    }

    /// The pages of space that the file takes, in memory or in its store.
    pub fn used(&self) -> u64 {
        self.file.used.load(Relaxed)
    }

    /// Whether its pages can be written to a store, and evicted.
    pub fn has_backing(&self) -> bool {
        self.pool.common.backing.is_some()
    }

    /// The folio at `index`, if it is in memory. Takes no lock, unless that folio is just leaving.
    pub fn find(&self, index: u64) -> Option<Folio> {
        self.file.find(index)
    }

    /// Drops the shadows at `indices`, and the folios that are clean and not in use.
    ///
    /// Returns how many pages it freed.
    pub fn invalidate(&self, indices: Range<u64>) -> u64 {
        self.file.remove(clip(indices), Policy::INVALIDATE).freed
    }

    /// Drops all that is cached at `indices`, mapped or referenced, after writing it back.
    ///
    /// # Errors
    ///
    /// The store's error, or `EBUSY`, if a folio stays: one that is dirty again or has no store to
    /// go to, or a large one that reaches outside `indices`.
    pub fn invalidate_hard(&self, indices: Range<u64>) -> Result {
        let indices = clip(indices);
        let written = self.write_back(indices.clone());
        let _io = self.file.io.lock();
        match self.file.remove(indices, Policy::INVALIDATE_HARD).kept {
            0 => Ok(()),
            _ => written.and(Err(EBUSY)),
        }
    }

    /// Replaces the clean folios at `indices` with shadows, unless they are pinned or in use.
    ///
    /// Returns how many pages it freed.
    pub fn evict(&self, indices: Range<u64>) -> u64 {
        self.file.remove(clip(indices), Policy::EVICT).freed
    }
}

impl Drop for Cache {
    fn drop(&mut self) {
        if let Some(id) = self.id {
            self.pool.clock.dismiss(id);
        }
        // A sweep may still hold the file, but finds nothing in it, and so leaves the inode alone.
        let mut io = self.file.io.lock();
        self.file.close_store(&mut io);
        self.file.remove(0..END, Policy::DISCARD);
    }
}

fn clip(indices: Range<u64>) -> Range<u64> {
    indices.start.min(END)..indices.end.min(END)
}

/// The indices of the pages that `bytes` touches.
fn touched(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / PAGE..bytes.end.div_ceil(PAGE)
}
