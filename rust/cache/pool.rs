// SPDX-License-Identifier: GPL-2.0

//! The caches of one file system, as their owner sees them.

use super::{
    common::{Common, Config},
    counters::Counters,
    reclaim::Clock,
    store::Backing,
    END,
};
use crate::linux::mm::{Contents, Effort, Folio, Shrinker};
use kernel::{
    prelude::*,
    sync::{atomic::Relaxed, Arc},
};

/// The caches of one file system.
pub struct Pool {
    shrinker: Option<Shrinker<Clock>>,
    pub(super) clock: Arc<Clock>,
    pub(super) common: Arc<Common>,
}

impl Pool {
    /// Makes a pool. Without a `backing`, nothing is evicted under memory pressure.
    ///
    /// # Errors
    ///
    /// `EINVAL` if a setting is out of range, or `ENOMEM`.
    pub fn new(config: Config, backing: Option<KBox<dyn Backing>>) -> Result<Arc<Self>> {
        if config.order > Config::MAX_ORDER {
            return Err(EINVAL);
        }
        let common = Arc::new(Common::new(config, backing), GFP_KERNEL)?;
        let clock = Clock::new(common.clone())?;
        let shrinker = match common.backing {
            Some(_) => Some(Shrinker::register(clock.clone())?),
            None => None,
        };
        let pool = Self {
            shrinker,
            clock,
            common,
        };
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

    /// Changes [`Config::batch`].
    ///
    /// # Errors
    ///
    /// `EINVAL` if it is out of range.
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

    /// Writes back every file.
    ///
    /// # Errors
    ///
    /// The first that [`Cache::write_back`](super::Cache::write_back) returns. It goes on after one.
    pub fn write_back(&self) -> Result {
        let (mut from, mut result) = (0, Ok(()));
        while let Some((id, file)) = self.clock.file_from(from) {
            result = result.and(file.write_back(0..END));
            from = id + 1;
        }
        result
    }

    /// For tests: does what pressure on the root cgroup would, and moves the evicting hand over
    /// `steps` pages and shadows. Returns the pages freed.
    #[cfg(CONFIG_KUNIT)]
    pub fn shrink(&self, steps: u64) -> u64 {
        use crate::linux::mm::{Cgroup, Reclaim};
        self.clock.scan(steps, Cgroup::ROOT).freed
    }

    /// For tests: fails the `nth` next request for a folio or for nodes; none, if it is 0.
    ///
    /// Returns what was left of the previous count, which is 0 if its failure happened.
    #[cfg(CONFIG_KUNIT)]
    pub fn fail_allocation(&self, nth: u64) -> u64 {
        self.common.fail_in.xchg(nth, Relaxed)
    }

    /// For tests: how many entries writeback has looked at since the last call.
    #[cfg(CONFIG_KUNIT)]
    pub fn take_examined(&self) -> u64 {
        self.common.examined.xchg(0, Relaxed)
    }

    /// Allocates a folio that pressure on its cgroup can evict.
    pub(super) fn new_folio(
        &self,
        order: u32,
        contents: Contents,
        effort: Effort,
    ) -> Result<Folio> {
        self.common.may_allocate()?;
        self.persist(effort, |effort| {
            let folio = Folio::new(order, contents, effort)?;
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
