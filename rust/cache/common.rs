// SPDX-License-Identifier: GPL-2.0

//! What each file of a pool needs of it: settings, counters, space and the backing.

use super::{counters::Counters, store::Backing};
use crate::linux::mm::Wait;
use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

/// The settings of a [`Pool`](super::Pool).
#[derive(Clone, Copy)]
pub struct Config {
    /// The pages of space that its files may take together.
    pub limit: u64,
    /// The entries removed for one acquisition of the tree lock, from 1 to
    /// [`MAX_BATCH`](Self::MAX_BATCH). At most [`MAX_RUN`](super::MAX_RUN) of them are folios.
    pub batch: u64,
    /// A long write makes folios of 2<sup>`order`</sup> pages, up to
    /// [`MAX_ORDER`](Self::MAX_ORDER).
    pub order: u32,
    /// The shrinker prunes a shadow once this many pages have been evicted after it. The default
    /// is the size of the memory under pressure, which could not have kept the page either.
    pub shadows: Option<u64>,
}

impl Config {
    /// The largest batch, which bounds how long the tree lock is held.
    pub const MAX_BATCH: u64 = 4096;
    /// The largest order of a folio.
    pub const MAX_ORDER: u32 = 4;
}

impl Default for Config {
    fn default() -> Self {
        Self {
            limit: u64::MAX,
            batch: 2048,
            order: 0,
            shadows: None,
        }
    }
}

/// The part of a pool that its files refer to.
pub(super) struct Common {
    pub(super) counters: Counters,
    pub(super) backing: Option<KBox<dyn Backing>>,
    pub(super) order: u32,
    pub(super) horizon: Option<u64>,
    pub(super) limit: Atomic<u64>,
    pub(super) batch: Atomic<u64>,
    #[cfg(CONFIG_KUNIT)]
    pub(super) fail_in: Atomic<u64>,
    #[cfg(CONFIG_KUNIT)]
    pub(super) examined: Atomic<u64>,
}

impl Common {
    pub(super) fn new(config: Config, backing: Option<KBox<dyn Backing>>) -> Self {
        Self {
            counters: Counters::new(),
            backing,
            order: config.order,
            horizon: config.shadows,
            limit: Atomic::new(config.limit),
            batch: Atomic::new(config.batch),
            #[cfg(CONFIG_KUNIT)]
            fail_in: Atomic::new(0),
            #[cfg(CONFIG_KUNIT)]
            examined: Atomic::new(0),
        }
    }

    #[inline]
    pub(super) fn batch(&self) -> u64 {
        self.batch.load(Relaxed)
    }

    /// Takes `pages` of space, or fails with `ENOSPC`.
    pub(super) fn charge(&self, pages: u64) -> Result {
        let mut used = self.counters.used.load(Relaxed);
        while used + pages <= self.limit.load(Relaxed) {
            match self.counters.used.cmpxchg(used, used + pages, Relaxed) {
                Ok(_) => return Ok(()),
                Err(now) => used = now,
            }
        }
        Err(ENOSPC)
    }

    /// Runs `job` with the backing's leave to write, unless that takes a `wait` that is skipped.
    pub(super) fn with_write_access<R>(&self, wait: Wait, job: impl FnOnce() -> R) -> Option<R> {
        let (mut job, mut result) = (Some(job), None);
        let mut run = || result = job.take().map(|job| job());
        match &self.backing {
            Some(backing) => backing.with_write_access(matches!(wait, Wait::Block), &mut run),
            None => run(),
        }
        result
    }

    /// Counts, for tests, the entries that a search for dirty folios has looked at.
    #[inline]
    pub(super) fn note_examined(&self, _entries: u64) {
        #[cfg(CONFIG_KUNIT)]
        self.examined.add(_entries, Relaxed);
    }

    /// Fails where a test has asked for it.
    #[inline]
    pub(super) fn may_allocate(&self) -> Result {
        #[cfg(CONFIG_KUNIT)]
        if self.fail_in.load(Relaxed) != 0 && self.fail_in.fetch_sub(1, Relaxed) == 1 {
            return Err(ENOMEM);
        }
        Ok(())
    }
}
