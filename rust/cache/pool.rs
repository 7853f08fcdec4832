// SPDX-License-Identifier: GPL-2.0

//! What the caches of one file system share: settings, counters, space and the shrinker.

use super::{file::File, reclaim::Hand, Backing};
use crate::{
    linux::mm::{Effort, Folio, Shrinker},
    MapleTree,
};
use kernel::{
    new_mutex,
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc, Mutex,
    },
};

/// The settings of a [`Pool`].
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

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What a [`Pool`] holds and has done. All but the last two count pages.
        pub struct Counters {
            $($(#[$doc])* pub $name: Atomic<u64>,)*
        }

        impl Counters {
            fn new() -> Self {
                Self { $($name: Atomic::new(0),)* }
            }

            /// Each counter, with its name.
            pub fn iter(&self) -> impl Iterator<Item = (&'static CStr, &Atomic<u64>)> {
                [$((kernel::c_str!(stringify!($name)), &self.$name),)*].into_iter()
            }
        }
    };
}

counters! {
    /// In memory now.
    pages,
    /// Remembered by a shadow now.
    shadows,
    /// Counted against the limit now: in memory, in a store, or both.
    used,
    /// Replaced by a shadow.
    evictions,
    /// Brought back in place of a shadow.
    refaults,
    /// Read from a store.
    reads,
    /// Written to a store.
    writes,
    /// Removed by the pipeline, shadows included.
    removed,
    /// Batches that the pipeline has removed.
    batches,
    /// Acquisitions of a file's tree lock, for any purpose.
    lock_acquisitions,
}

/// Adds to a counter, and saves the atomic operation where there is nothing to add.
#[inline]
pub(super) fn add(counter: &Atomic<u64>, amount: u64) {
    if amount != 0 {
        counter.add(amount, Relaxed);
    }
}

#[inline]
pub(super) fn subtract(counter: &Atomic<u64>, amount: u64) {
    add(counter, amount.wrapping_neg());
}

/// The caches of one file system.
pub struct Pool {
    shrinker: Option<Shrinker<Common>>,
    pub(super) common: Arc<Common>,
}

/// The part of a pool that its files and its shrinker refer to.
#[pin_data]
pub(super) struct Common {
    pub(super) counters: Counters,
    pub(super) backing: Option<KBox<dyn Backing>>,
    pub(super) order: u32,
    pub(super) horizon: Option<u64>,
    limit: Atomic<u64>,
    batch: Atomic<u64>,
    /// Pages dirtied that no cleaning has answered yet.
    pub(super) debt: Atomic<u64>,
    /// How many files `files` has.
    pub(super) enrolled: Atomic<u64>,
    next_id: Atomic<u64>,
    #[cfg(CONFIG_KUNIT)]
    fail_in: Atomic<u64>,
    /// The files that the hands sweep; none, without a backing.
    #[pin]
    pub(super) files: MapleTree<Arc<File>>,
    #[pin]
    pub(super) evictor: Mutex<Hand>,
    #[pin]
    pub(super) cleaner: Mutex<Hand>,
}

impl Pool {
    /// Makes a pool. Without a `backing`, nothing is evicted under memory pressure.
    ///
    /// Fails with `EINVAL` if a setting is out of range.
    pub fn new(config: Config, backing: Option<KBox<dyn Backing>>) -> Result<Arc<Self>> {
        if config.order > Config::MAX_ORDER {
            return Err(EINVAL);
        }
        let common = pin_init!(Common {
            counters: Counters::new(),
            backing,
            order: config.order,
            horizon: config.shadows,
            limit: Atomic::new(config.limit),
            batch: Atomic::new(1),
            debt: Atomic::new(0),
            enrolled: Atomic::new(0),
            next_id: Atomic::new(0),
            #[cfg(CONFIG_KUNIT)]
            fail_in: Atomic::new(0),
            files <- MapleTree::new(),
            evictor <- new_mutex!(Hand::default()),
            cleaner <- new_mutex!(Hand::default()),
        });
        let common = Arc::pin_init(common, GFP_KERNEL)?;
        let shrinker = match common.backing {
            Some(_) => Some(Shrinker::register(common.clone())?),
            None => None,
        };
        let pool = Self { shrinker, common };
        pool.set_batch(config.batch)?;
        Ok(Arc::new(pool, GFP_KERNEL)?)
    }

    /// The settings in force.
    pub fn config(&self) -> Config {
        Config {
            limit: self.common.limit.load(Relaxed),
            batch: self.common.batch(),
            order: self.common.order,
            shadows: self.common.horizon,
        }
    }

    /// Changes [`Config::batch`], or fails with `EINVAL`.
    pub fn set_batch(&self, batch: u64) -> Result {
        if !(1..=Config::MAX_BATCH).contains(&batch) {
            return Err(EINVAL);
        }
        self.common.batch.store(batch, Relaxed);
        Ok(())
    }

    /// Changes [`Config::limit`]. Below what is used, it only stops the files from growing.
    pub fn set_limit(&self, pages: u64) {
        self.common.limit.store(pages, Relaxed);
    }

    /// What the pool holds and has done.
    pub fn counters(&self) -> &Counters {
        &self.common.counters
    }

    /// For tests: fails the `nth` next request for a folio or for nodes; none, if it is 0.
    ///
    /// Returns what was left of the previous count, which is 0 if its failure happened.
    #[cfg(CONFIG_KUNIT)]
    pub fn fail_allocation(&self, nth: u64) -> u64 {
        self.common.fail_in.xchg(nth, Relaxed)
    }

    /// Allocates a folio of zeros, which pressure on its cgroup can evict.
    pub(super) fn new_folio(&self, order: u32, effort: Effort) -> Result<Folio> {
        self.common.may_allocate()?;
        self.persist(effort, |effort| {
            let folio = Folio::zeroed(order, effort)?;
            if let Some(shrinker) = &self.shrinker {
                shrinker.watch(&folio, effort)?;
            }
            Ok(folio)
        })
    }

    /// Repeats an allocation for as long as it fails but makes the pool evict.
    ///
    /// The page allocator judges by its LRU lists whether more reclaim would help. These folios are
    /// on none, so it would give up, or kill, with most of memory clean.
    pub(super) fn persist<T>(
        &self,
        effort: Effort,
        mut allocate: impl FnMut(Effort) -> Result<T>,
    ) -> Result<T> {
        const ATTEMPTS: u32 = 16;
        if self.shrinker.is_some() && matches!(effort, Effort::Patient | Effort::Insistent) {
            let evictions = || self.counters().evictions.load(Relaxed);
            for _ in 0..ATTEMPTS {
                let before = evictions();
                match allocate(Effort::Patient) {
                    Err(_) if evictions() != before => {}
                    Err(_) if effort == Effort::Insistent => break,
                    result => return result,
                }
            }
        }
        allocate(effort)
    }
}

impl Common {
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

    /// Fails where a test has asked for it.
    #[inline]
    pub(super) fn may_allocate(&self) -> Result {
        #[cfg(CONFIG_KUNIT)]
        if self.fail_in.load(Relaxed) != 0 && self.fail_in.fetch_sub(1, Relaxed) == 1 {
            return Err(ENOMEM);
        }
        Ok(())
    }

    /// Lists a file for the hands to sweep, if there is a backing to sweep it into.
    pub(super) fn enrol(&self, file: &Arc<File>) -> Result<Option<u64>> {
        if self.backing.is_none() {
            return Ok(None);
        }
        self.may_allocate()?;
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
}
