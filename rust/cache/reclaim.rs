// SPDX-License-Identifier: GPL-2.0

//! Keeping a pool within memory, with two clock hands that go round all its files.
//!
//! The shrinker moves the evicting hand. Whoever dirties pages moves the cleaning hand, fast enough
//! to get round before an eighth of memory is dirty, so that there is always something to evict.

use super::{
    common::Common,
    counters::{add, subtract},
    file::{File, Found},
    removal::Sweep,
    END,
};
use crate::{
    linux::mm::{reschedule, Cgroup, Reclaim, Scan, Wait},
    MapleTree,
};
use core::ops::Range;
use kernel::{
    new_mutex,
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        rcu, Arc, Mutex,
    },
};

/// At most one page of memory in this many is dirty.
const DIRTY_SHARE: u64 = 8;

/// The pages that are dirtied between two moves of the cleaning hand.
const CREDIT: u64 = 32;

/// The steps that the worker takes before it lets a writer have the cleaning hand.
const STRIDE: u64 = 256;

/// A place in a pool: a file, and an index in it.
#[derive(Clone, Copy, Default)]
struct Hand {
    file: u64,
    index: u64,
}

/// The files of a pool that can be evicted, and the hands that go round them.
#[pin_data]
pub(super) struct Clock {
    common: Arc<Common>,
    /// Pages dirtied that no cleaning has answered yet.
    debt: Atomic<u64>,
    /// How many files `files` has.
    enrolled: Atomic<u64>,
    next_id: Atomic<u64>,
    /// Empty without a backing.
    #[pin]
    files: MapleTree<Arc<File>>,
    #[pin]
    evictor: Mutex<Hand>,
    #[pin]
    cleaner: Mutex<Hand>,
}

impl Clock {
    pub(super) fn new(common: Arc<Common>) -> Result<Arc<Self>> {
        let clock = pin_init!(Self {
            common,
            debt: Atomic::new(0),
            enrolled: Atomic::new(0),
            next_id: Atomic::new(0),
            files <- MapleTree::new(),
            evictor <- new_mutex!(Hand::default()),
            cleaner <- new_mutex!(Hand::default()),
        });
        Arc::pin_init(clock, GFP_KERNEL)
    }

    /// Lists a file for the hands to sweep, if there is a backing to sweep it into.
    pub(super) fn enrol(&self, file: &Arc<File>) -> Result<Option<u64>> {
        if self.common.backing.is_none() {
            return Ok(None);
        }
        self.common.may_allocate()?;
        let id = self.next_id.fetch_add(1, Relaxed);
        self.files
            .insert(id..=id, file.clone(), GFP_KERNEL_ACCOUNT)?;
        add(&self.enrolled, 1);
        Ok(Some(id))
    }

    pub(super) fn dismiss(&self, id: u64) {
        self.files.erase(id);
        subtract(&self.enrolled, 1);
    }

    /// The first file whose id is at least `id`.
    pub(super) fn file_from(&self, id: u64) -> Option<(u64, Arc<File>)> {
        let files = self.files.lock();
        let entry = files.view().first(id..)?;
        Some((entry.first, entry.value.into()))
    }

    /// Moves `hand` by about `steps` pages. `visit` handles a batch of a file, given the rest of
    /// the file and the steps that are left; if it returns `None` the hand stays.
    fn sweep(
        &self,
        hand: &mut Hand,
        mut steps: u64,
        mut visit: impl FnMut(&File, &Range<u64>, u64) -> Option<Found>,
    ) {
        while steps != 0 {
            let Some((id, file)) = self.file_from(hand.file).or_else(|| {
                hand.index = 0;
                self.file_from(0)
            }) else {
                return;
            };
            let start = if id == hand.file { hand.index } else { 0 };
            let Some(found) = visit(&file, &(start..END), steps) else {
                return;
            };
            *hand = match found.span.end {
                END => Hand {
                    file: id + 1,
                    index: 0,
                },
                index => Hand { file: id, index },
            };
            steps = steps.saturating_sub(found.pages.max(1));
            reschedule();
        }
    }

    /// Notes that `pages` have become dirty.
    pub(super) fn owe(&self, pages: u64) {
        if self.common.backing.is_some() {
            add(&self.debt, pages);
        }
    }

    /// Cleans pages in return for those dirtied. Called with no folio or I/O lock held.
    ///
    /// If the store fails, writers go on until the pool has half of memory, then get its error.
    /// `wait` says what to do if the backing is frozen.
    #[inline]
    pub(super) fn balance(&self, wait: Wait) -> Result {
        if self.debt.load(Relaxed) < CREDIT {
            return Ok(());
        }
        self.settle(wait)
    }

    fn settle(&self, wait: Wait) -> Result {
        let memory = Cgroup::current(&rcu::read_lock()).pages().max(1);
        let pages = self.common.counters.pages.load(Relaxed);
        if pages <= memory / DIRTY_SHARE {
            self.debt.store(0, Relaxed);
            return Ok(());
        }
        let clean = || self.clean(pages, memory);
        self.common.with_write_access(wait, clean).unwrap_or(Ok(()))
    }

    /// Moves the cleaning hand as far as the debt asks, for a pool of `pages` in that much `memory`.
    fn clean(&self, pages: u64, memory: u64) -> Result {
        let mut hand = self.cleaner.lock();
        let debt = self.debt.xchg(0, Relaxed);
        let steps = (debt * DIRTY_SHARE)
            .saturating_mul(self.count())
            .div_ceil(memory);
        let mut result = Ok(());
        self.sweep(&mut hand, steps.min(self.count()), |file, rest, steps| {
            let (found, written) = file.write_batch(rest, steps.min(STRIDE));
            if pages > memory / 2 {
                result = written;
            }
            result.is_ok().then_some(found)
        });
        result.inspect_err(|_| add(&self.debt, debt))
    }
}

impl Reclaim for Clock {
    fn count(&self) -> u64 {
        let load = |counter: &Atomic<u64>| counter.load(Relaxed);
        // A counter is behind the tree for a moment, and may then be below zero.
        match load(&self.common.counters.pages).wrapping_add(load(&self.common.counters.shadows))
            as i64
        {
            ..=0 => 0,
            entries => entries as u64 + load(&self.enrolled),
        }
    }

    fn scan(&self, steps: u64, cgroup: Cgroup<'_>) -> Scan {
        let horizon = self.common.horizon.unwrap_or_else(|| cgroup.pages());
        let mut scan = Scan {
            freed: 0,
            met_dirty: false,
        };
        self.sweep(&mut self.evictor.lock(), steps, |file, rest, steps| {
            let now = self.common.counters.evictions.load(Relaxed);
            let sweep = Sweep {
                cgroup,
                prune_below: (now + 1).saturating_sub(horizon),
            };
            Some(file.reclaim(rest, steps.min(self.common.batch()), sweep, &mut scan))
        });
        scan
    }

    fn launder(&self) {
        let stride = || {
            self.sweep(&mut self.cleaner.lock(), STRIDE, |file, rest, steps| {
                // A folio that fails stays dirty, and `fsync` will report it.
                Some(file.write_batch(rest, steps).0)
            });
        };
        for _ in 0..self.count().div_ceil(STRIDE) {
            // Suspending freezes file systems, and then waits for this worker.
            if self.common.with_write_access(Wait::Skip, stride).is_none() {
                break;
            }
        }
    }
}
