// SPDX-License-Identifier: GPL-2.0

//! One file's tree, and the lookups in it, which take no lock.

use super::{
    common::{Common, Config},
    counters::{add, subtract},
    readahead::Streams,
    store::Store,
    END,
};
use crate::{
    linux::mm::{reschedule, Folio, FolioBatch, LockedFolio, Mapping, Seen, Slot, Wait},
    tree::{Entry, Tree},
    MapleTree,
};
use core::{
    ops::Range,
    sync::atomic::{AtomicBool, Ordering},
};
use kernel::{
    new_mutex,
    prelude::*,
    sync::{
        atomic::{Acquire, Atomic, Release},
        rcu, Arc, Mutex,
    },
};

/// What a [`Cache`](super::Cache) shares with the hands that sweep it.
#[pin_data]
pub(super) struct File {
    pub(super) common: Arc<Common>,
    pub(super) mapping: Mapping,
    /// Its pages of space: those in the store, and the folios that are not.
    pub(super) used: Atomic<u64>,
    /// The pages of its folios. It changes only under the tree lock.
    resident: Atomic<u64>,
    /// Goes up whenever a page that could be evicted is written, by a call or through a mapping.
    pub(super) changes: Atomic<u64>,
    /// Whether its folios are listed in the XArray too. It is set once, under the I/O lock.
    listed: AtomicBool,
    /// Whether the holder of the I/O lock is reading or writing the store.
    transferring: AtomicBool,
    #[pin]
    pub(super) tree: MapleTree<Slot>,
    #[pin]
    pub(super) io: Mutex<Io>,
}

/// What the I/O lock guards.
#[derive(Default)]
pub(super) struct Io {
    pub(super) store: Option<KBox<dyn Store>>,
    /// How many pages the store has.
    pub(super) stored: u64,
    pub(super) streams: Streams,
}

impl Io {
    /// The first run of stored pages among `indices`.
    pub(super) fn find(&mut self, indices: Range<u64>) -> Result<Option<Range<u64>>> {
        match &mut self.store {
            Some(store) if !indices.is_empty() => store.find(indices),
            _ => Ok(None),
        }
    }
}

/// What one lookup of a batch came across.
pub(super) struct Found {
    /// The part of the window that it covered. The next batch starts at its end.
    pub(super) span: Range<u64>,
    /// The pages of all its entries.
    pub(super) pages: u64,
    /// The age of its oldest shadow, or `u64::MAX`.
    pub(super) oldest: u64,
    /// Whether an entry reaches outside the window.
    pub(super) ragged: bool,
    /// How many such entries are folios. They are not in the batch.
    pub(super) left_out: u64,
}

impl Found {
    #[inline]
    pub(super) fn nothing_in(span: Range<u64>) -> Self {
        Self {
            span,
            pages: 0,
            oldest: u64::MAX,
            ragged: false,
            left_out: 0,
        }
    }
}

/// The indices that an entry covers.
#[inline]
pub(super) fn indices<V>(entry: &Entry<V>) -> Range<u64> {
    entry.first..entry.last.wrapping_add(1)
}

/// How many indices two ranges share.
pub(super) fn overlap(a: &Range<u64>, b: &Range<u64>) -> u64 {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}

impl File {
    pub(super) fn new(common: Arc<Common>, mapping: Mapping) -> Result<Arc<Self>> {
        common.may_allocate()?;
        let file = pin_init!(Self {
            common,
            mapping,
            used: Atomic::new(0),
            resident: Atomic::new(0),
            changes: Atomic::new(0),
            listed: AtomicBool::new(false),
            transferring: AtomicBool::new(false),
            tree <- MapleTree::from_tree(Tree::with_readers().merging_with(GFP_KERNEL_ACCOUNT)),
            io <- new_mutex!(Io::default()),
        });
        Arc::pin_init(file, GFP_KERNEL_ACCOUNT)
    }

    /// The pages of its folios. The acquire pairs with `set_resident`: one that has been taken off
    /// the count is out of the tree.
    #[inline]
    pub(super) fn resident(&self) -> u64 {
        self.resident.load(Acquire)
    }

    /// The caller holds the tree lock, and has changed the tree.
    #[inline]
    pub(super) fn set_resident(&self, pages: u64) {
        self.resident.store(pages, Release);
    }

    /// Whether its folios are listed. The I/O lock, or the lock of a listed folio, orders this.
    #[inline]
    pub(super) fn is_listed(&self) -> bool {
        self.listed.load(Ordering::Relaxed)
    }

    /// Lists its folios in the XArray, now and from now on.
    pub(super) fn list(&self) {
        let _io = self.io.lock();
        if !self.listed.swap(true, Ordering::Relaxed) {
            self.for_each_locked(0..END, |folio| self.mapping.list(folio));
        }
    }

    pub(super) fn is_transferring(&self) -> bool {
        self.transferring.load(Ordering::Relaxed)
    }

    /// Runs a read or a write of the store, under the I/O lock.
    pub(super) fn transfer(&self, job: impl FnOnce() -> Result) -> Result {
        self.transferring.store(true, Ordering::Relaxed);
        let result = job();
        self.transferring.store(false, Ordering::Relaxed);
        result
    }

    /// Runs `job` under the I/O lock, and with leave to change the store if there is one.
    pub(super) fn changing(&self, job: impl FnOnce(&mut Io) -> Result) -> Result {
        let mut io = self.io.lock();
        if io.store.is_none() {
            return job(&mut io);
        }
        drop(io);
        let job = || job(&mut self.io.lock());
        let result = self.common.with_write_access(Wait::Block, job);
        result.unwrap_or(Err(EIO))
    }

    /// Takes `pages` of the pool's space for what `add_them` adds, and gives them back if that fails.
    #[inline]
    pub(super) fn charge<R>(&self, pages: u64, add_them: impl FnOnce() -> Result<R>) -> Result<R> {
        self.common.charge(pages)?;
        add(&self.used, pages);
        add_them().inspect_err(|_| self.uncharge(pages))
    }

    #[inline]
    pub(super) fn uncharge(&self, pages: u64) {
        subtract(&self.used, pages);
        subtract(&self.common.counters.used, pages);
    }

    /// The folio at `index`.
    pub(super) fn find(&self, index: u64) -> Option<Folio> {
        let guard = rcu::read_lock();
        let entry = self.tree.try_read(&guard).ok()?.load(index)?;
        if entry.value.age().is_some() {
            return None;
        }
        let folio = self.mapping.try_get(entry.value, entry.first, &guard);
        folio.or_else(|| self.find_locked(index, &guard))
    }

    /// A folio is frozen, or detached and still in the tree, only under the tree lock. Spinning on
    /// it instead would starve a holder that `PREEMPT_RT` has let this task preempt.
    #[cold]
    pub(super) fn find_locked(&self, index: u64, guard: &rcu::Guard) -> Option<Folio> {
        add(&self.common.counters.lock_acquisitions, 1);
        let tree = self.tree.lock();
        let entry = tree.view().load(index)?;
        self.mapping.try_get(entry.value, entry.first, guard)
    }

    /// The indices of the first folio in `window` that is `wanted`.
    pub(super) fn first_folio(
        &self,
        mut window: Range<u64>,
        wanted: impl Fn(Seen) -> bool,
    ) -> Option<Range<u64>> {
        let mut first = None;
        while let Some(next) = self.survey(window.clone(), |indices, folio| {
            first = wanted(folio).then_some(indices);
            first.is_none()
        }) {
            window.start = next;
            reschedule();
        }
        first
    }

    /// Locks each folio that lies within `window`, for `visit`. The caller holds the I/O lock.
    pub(super) fn for_each_locked(&self, mut window: Range<u64>, visit: impl Fn(&LockedFolio)) {
        while !window.is_empty() {
            let mut batch = FolioBatch::new();
            window.start = self.gather(&window, Config::MAX_BATCH, &mut batch).span.end;
            let folios = batch.lock(Wait::Block, |_| true, |folio| self.mapping.holds(folio));
            folios.iter().for_each(&visit);
            drop(batch);
            reschedule();
        }
    }

    /// Calls `visit` with each folio in `window`, and its indices, until it returns `false`.
    ///
    /// Looks at a bounded number of entries, and returns where it would go on.
    pub(super) fn survey(
        &self,
        window: Range<u64>,
        mut visit: impl FnMut(Range<u64>, Seen) -> bool,
    ) -> Option<u64> {
        const ENTRIES: usize = 4096;
        let guard = rcu::read_lock();
        for (nth, entry) in self.tree.try_read(&guard).ok()?.iter(window).enumerate() {
            if nth == ENTRIES {
                return Some(entry.first);
            }
            if entry.value.age().is_none() && !visit(indices(&entry), entry.value) {
                break;
            }
        }
        None
    }

    /// Looks up the first `limit` entries of `window`, and takes their folios into `batch`.
    #[inline]
    pub(super) fn gather(&self, window: &Range<u64>, limit: u64, batch: &mut FolioBatch) -> Found {
        let mut found = Found::nothing_in(window.clone());
        let guard = rcu::read_lock();
        let Ok(view) = self.tree.try_read(&guard) else {
            return found;
        };
        let mut left = limit;
        for entry in view.iter(window.clone()) {
            let Range { start, end } = indices(&entry);
            let ragged = start < window.start || end > window.end;
            found.ragged |= ragged;
            if let Some(age) = entry.value.age() {
                found.oldest = found.oldest.min(age);
            } else if ragged {
                found.left_out += 1;
            } else if let Some(folio) = self.mapping.try_get(entry.value, start, &guard) {
                batch.push(folio);
                if batch.is_full() {
                    left = 1;
                }
            } else {
                // It is being removed, or is frozen and may stay: the next batch will see.
                self.find_locked(start, &guard);
                found.span.end = start;
                break;
            }
            found.pages = found.pages.wrapping_add(end.wrapping_sub(start));
            if left <= 1 {
                found.span.end = end.min(window.end);
                break;
            }
            left -= 1;
        }
        found
    }

    /// Finds where a batch of whole leaves ends, without a look at them, if `limit` allows for one.
    ///
    /// For a caller that removes any shadow, and knows that there is no folio to take. It gets an
    /// upper bound for their pages, and no age. The leaves are then read just once, as they go.
    pub(super) fn measure(&self, window: &Range<u64>, limit: u64) -> Option<Found> {
        let guard = rcu::read_lock();
        let view = self.tree.try_read(&guard).ok()?;
        let last = view.batch_end(window.start, limit.try_into().ok()?)?;
        let span = window.start..window.end.min(last.saturating_add(1));
        let ends = view.first(span.clone()).zip(view.last(span.clone()));
        let extent = ends.map_or(span.start..span.start, |(first, last)| {
            first.first..indices(&last).end
        });
        Some(Found {
            span,
            pages: extent.end.saturating_sub(extent.start),
            oldest: 0,
            ragged: extent.start < window.start || extent.end > window.end,
            left_out: 0,
        })
    }
}
