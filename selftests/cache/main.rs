// SPDX-License-Identifier: GPL-2.0

//! KUnit tests of the page cache and its pipeline. Real page faults are tested on maplefs.

mod fixture;
mod pause;
mod race;
#[path = "../torture/race/threads.rs"]
pub mod threads;

use core::sync::atomic::Ordering::Relaxed;
use fixture::Fixture;
use kernel::prelude::*;
use maple_rs::{
    cache::{Config, Pool, END, MAX_SIZE, PAGE},
    linux::bindings,
};

module! {
    type: CacheTests,
    name: "maple_rs_cache_kunit",
    description: "KUnit tests of the maple_rs page cache",
    license: "GPL",
}

struct CacheTests;

impl kernel::Module for CacheTests {
    fn init(_: &'static ThisModule) -> Result<Self> {
        Ok(Self)
    }
}

fn file(pages: u64) -> Result<Fixture> {
    Fixture::new(Config::default(), pages)
}

/// 40 pages: ten clean, ten under one shadow, ten pruned, and ten dirty.
fn mixed() -> Result<Fixture> {
    let cache = file(40)?;
    cache.write_back(0..10)?;
    cache.swap_out(10..30)?;
    cache.invalidate(20..30);
    Ok(cache)
}

/// Runs `call` on a fresh [`mixed`] file with its first, second, … allocation failing, until it
/// needs fewer. `check` judges each result. Returns how many allocations the call made.
fn each_allocation<R>(
    call: impl Fn(&Fixture) -> Result<R>,
    check: impl Fn(&Fixture, Option<R>) -> Result<bool>,
) -> Result<u64> {
    for nth in 1.. {
        let cache = mixed()?;
        cache.pool.fail_allocation(nth);
        let result = call(&cache);
        let reached = cache.pool.fail_allocation(0) == 0;
        let result = match result {
            Err(ENOMEM) if reached => None,
            result => Some(result?),
        };
        let right = check(&cache, result)?;
        cache.truncate(0)?;
        if !right || cache.census() != [0; 3] {
            pr_err!("wrong after allocation {nth} failed\n");
            return Err(EINVAL);
        }
        if !reached {
            return Ok(nth - 1);
        }
    }
    Err(EINVAL)
}

#[kunit_tests(maple_rs_cache)]
mod tests {
    use super::*;

    #[test]
    fn truncation_takes_the_lock_once_a_batch() -> Result {
        for (batch, batches) in [(1, 150), (10, 15), (1024, 3)] {
            let cache = Fixture::new(
                Config {
                    batch,
                    ..Config::default()
                },
                150,
            )?;
            assert_eq!(cache.cost(|| cache.truncate(0))?, [batches, batches, 150]);
            assert_eq!(cache.census(), [0; 3]);
        }
        Ok(())
    }

    #[test]
    fn pages_and_shadows_share_a_batch() -> Result {
        let cache = file(100)?;
        for index in (0..100).step_by(2) {
            cache.swap_out(index..index + 1)?;
        }
        assert_eq!(cache.census(), [50, 50, 100]);
        assert_eq!(cache.cost(|| cache.punch_hole(0..100 * PAGE))?, [1, 1, 100]);
        assert_eq!(cache.census(), [0; 3]);
        Ok(())
    }

    #[test]
    fn a_file_of_shadows_goes_in_batches_of_whole_leaves() -> Result {
        // No batch is larger than asked for, and one of whole leaves is more than half of that.
        for (batch, expected) in [
            (1, 140..=140),
            (10, 14..=14),
            (14, 10..=20),
            (60, 3..=5),
            (1024, 1..=1),
        ] {
            let cache = Fixture::new(
                Config {
                    batch: 1,
                    ..Config::default()
                },
                150,
            )?;
            assert_eq!(cache.swap_out(0..END)?, 150);
            cache.pool.set_batch(batch)?;
            let [batches, locks, removed] =
                cache.cost(|| cache.punch_hole(5 * PAGE..145 * PAGE))?;
            assert!(expected.contains(&batches));
            assert_eq!((locks, removed), (batches, 140));
            assert_eq!(cache.census(), [0, 10, 10]);
        }
        // One shadow that reaches past both ends of a hole.
        let cache = file(30)?;
        cache.swap_out(0..END)?;
        cache.punch_hole(10 * PAGE..20 * PAGE)?;
        assert_eq!(cache.census(), [0, 20, 20]);
        Ok(())
    }

    #[test]
    fn both_invalidations_are_batched() -> Result {
        for hard in [false, true] {
            let cache = mixed()?;
            cache.write_back(0..END)?;
            let cost = cache.cost(|| match hard {
                true => cache.invalidate_hard(0..END),
                false => (cache.invalidate(0..END) == 20).then_some(()).ok_or(EBUSY),
            });
            assert_eq!(cost?, [1, 1, 30]);
            assert_eq!(cache.census(), [0, 0, 40]);
            assert!(cache.holds(0..40 * PAGE, 1)?);
        }
        Ok(())
    }

    #[test]
    fn neighbours_evicted_together_are_one_entry() -> Result {
        let cache = file(50)?;
        assert_eq!(cache.swap_out(0..END)?, 50);
        assert!(cache.holds(20 * PAGE..21 * PAGE, 1)?);
        cache.pool.set_batch(1)?;
        assert_eq!(cache.cost(|| cache.truncate(0))?, [3, 3, 50]);
        Ok(())
    }

    #[test]
    fn a_hole_zeroes_the_partial_pages_at_both_ends() -> Result {
        // Each kind of page is cut at each end.
        for (first, last) in [(2, 12), (12, 22), (22, 32), (32, 35), (5, 5), (15, 15)] {
            let (cache, hole) = (mixed()?, first * PAGE + 7..last * PAGE + 9);
            cache.punch_hole(hole.clone())?;
            for _ in 0..2 {
                assert!(cache.holds(0..hole.start, 1)? && cache.holds(hole.end..40 * PAGE, 1)?);
                assert!(cache.holds(hole.clone(), 0)?);
                assert_eq!(cache.used(), 40 - (last - first).saturating_sub(1));
                cache.invalidate_hard(0..END)?;
            }
        }
        Ok(())
    }

    #[test]
    fn a_large_folio_that_is_pinned_stays_with_the_part_zeroed() -> Result {
        let cache = Fixture::new(
            Config {
                order: 3,
                ..Config::default()
            },
            32,
        )?;
        assert_eq!(cache.find(11).map(|folio| folio.indices()), Some(8..16));
        cache.write_back(0..END)?;
        let pins = [0, 16, 24].map(|index| cache.find(index));
        cache.punch_hole(6 * PAGE..17 * PAGE)?;
        assert!(cache.find(7).is_some() && cache.find(8).is_none() && cache.find(16).is_some());
        assert_eq!(cache.invalidate_hard(25..27), Err(EBUSY));
        cache.truncate(26 * PAGE + 1)?;
        cache.truncate(32 * PAGE)?;
        drop(pins);
        assert_eq!(cache.census(), [24, 0, 24]);
        assert_eq!(cache.swap_out(0..END)?, 24);
        assert!(cache.holds(0..6 * PAGE, 1)? && cache.holds(6 * PAGE..17 * PAGE, 0)?);
        assert!(cache.holds(17 * PAGE..26 * PAGE + 1, 1)?);
        assert!(cache.holds(26 * PAGE + 1..32 * PAGE, 0)?);
        Ok(())
    }

    #[test]
    fn a_large_folio_that_is_cut_is_split_if_there_is_memory() -> Result {
        let config = Config {
            order: 3,
            ..Config::default()
        };
        for failing in 0..=8 {
            let cache = Fixture::new(config, 16)?;
            cache.write_back(0..8)?;
            cache.pool.fail_allocation(failing);
            cache.punch_hole(0..2 * PAGE + 1)?;
            cache.truncate(13 * PAGE)?;
            let pages = if failing == 0 { 11 } else { 13 };
            assert_eq!(cache.census(), [pages, 0, pages]);
            assert_eq!(cache.swap_out(0..END)?, pages);
            assert!(cache.holds(0..2 * PAGE + 1, 0)?);
            assert!(cache.holds(2 * PAGE + 1..13 * PAGE, 1)?);
        }
        Ok(())
    }

    #[test]
    fn locked_dirty_and_referenced_pages_survive_the_gentle_policies() -> Result {
        for evict in [false, true] {
            let cache = file(10)?;
            cache.write_back(0..9)?;
            let held = (cache.fault(2)?, cache.find(5));
            assert_eq!(
                if evict {
                    cache.evict(0..END)
                } else {
                    cache.invalidate(0..END)
                },
                7
            );
            assert!((0..10).all(|index| cache.find(index).is_some() == [2, 5, 9].contains(&index)));
            drop(held);
            assert_eq!(cache.census(), [3, if evict { 7 } else { 0 }, 10]);
            assert!(cache.holds(0..10 * PAGE, 1)?);
        }
        Ok(())
    }

    #[test]
    fn dirty_and_referenced_pages_yield_to_the_forcing_policies() -> Result {
        let cache = file(10)?;
        let held = cache.find(5).ok_or(ENOENT)?;
        cache.invalidate_hard(0..END)?;
        assert_eq!(cache.census(), [0, 0, 10]);
        assert!(cache.make_writable(held, 5)?.is_none());
        assert!(cache.holds(0..10 * PAGE, 1)?);
        let held = cache.find(5).ok_or(ENOENT)?;
        cache.punch_hole(0..10 * PAGE)?;
        assert!(cache.make_writable(held, 5)?.is_none());
        assert_eq!(cache.census(), [0; 3]);
        Ok(())
    }

    #[test]
    fn the_kernel_may_not_take_a_folio() -> Result {
        let cache = file(1)?;
        cache.write_back(0..END)?;
        let folio = cache.fault(0)?;
        // SAFETY: The folio is locked.
        assert!(!unsafe { bindings::filemap_release_folio(folio.as_ptr(), 0) });
        Ok(())
    }

    #[test]
    fn the_shrinker_spares_used_pages_once_and_prunes_old_shadows() -> Result {
        let cache = Fixture::new(
            Config {
                shadows: Some(15),
                ..Config::default()
            },
            40,
        )?;
        cache.write_back(0..END)?;
        assert!(cache.holds(0..20 * PAGE, 1)?);
        assert_eq!(cache.pool.shrink(40), 20);
        assert!(cache.find(0).is_some() && cache.find(20).is_none());
        cache.pool.shrink(200);
        assert_eq!(cache.census(), [0, 20, 40]);
        assert_eq!(cache.seek_hole(0), Ok(40 * PAGE));
        assert!(cache.holds(0..40 * PAGE, 1)?);
        Ok(())
    }

    #[test]
    fn the_shrinker_spares_a_page_once_however_often_it_is_mapped() -> Result {
        let cache = file(4)?;
        cache.write_back(0..END)?;
        for index in [1, 2, 2, 3, 3, 3] {
            cache.map(&cache.fault(index)?)?;
        }
        assert_eq!(cache.pool.shrink(4), 1);
        assert!(cache.find(0).is_none());
        assert_eq!(cache.pool.shrink(20), 3);
        Ok(())
    }

    #[test]
    fn a_file_grows_only_after_writeback_has_zeroed_its_end() -> Result {
        let truncated = pause::grow_during_writeback(|cache| cache.truncate(300))?;
        let written = pause::grow_during_writeback(|cache| cache.fill(200..300, 2).map(drop))?;
        assert_eq!([truncated, written], [[100, 300]; 2]);
        Ok(())
    }

    #[test]
    fn a_cut_folio_is_not_mapped_when_its_end_is_zeroed() -> Result {
        assert_eq!(pause::fault_during_truncation()?, [true, false]);
        Ok(())
    }

    #[test]
    fn writing_back_one_page_costs_the_same_in_any_file() -> Result {
        for size in [1 << 20, 256 << 20] {
            let cache = file(0)?;
            cache.truncate(size)?;
            (0..size / PAGE).try_for_each(|index| cache.fault(index).map(drop))?;
            cache.fill(9 * PAGE..10 * PAGE, 1)?;
            for examined in [1, 0] {
                cache.write_back(0..END)?;
                assert_eq!((cache.pool.take_examined(), cache.writes()), (examined, 1));
            }
        }
        Ok(())
    }

    #[test]
    fn a_page_that_the_kernel_dirties_is_written_back() -> Result {
        let cache = file(10)?;
        cache.write_back(0..END)?;
        let folio = cache.fault(5)?;
        // SAFETY: The folio is locked. This is what the end of a pin does.
        assert!(unsafe { bindings::folio_mark_dirty(folio.as_ptr()) });
        let folio = folio.unlock();
        // A range that leaves it out must not make the next call forget it.
        cache.write_back(0..3)?;
        assert!(folio.is_dirty());
        cache.pool.take_examined();
        cache.write_back(0..END)?;
        assert!(!folio.is_dirty() && cache.pool.take_examined() == 1);
        Ok(())
    }

    #[test]
    fn a_failing_store_loses_nothing() -> Result {
        let cache = mixed()?;
        cache.break_store(true);
        assert_eq!(cache.write_back(0..END), Err(EIO));
        assert_eq!(cache.invalidate_hard(30..END), Err(EIO));
        assert_eq!(cache.evict(30..END), 0);
        assert_eq!(cache.holds(10 * PAGE..11 * PAGE, 1), Err(EIO));
        assert_eq!(cache.truncate(5 * PAGE), Err(EIO));
        assert_eq!(cache.punch_hole(0..35 * PAGE), Err(EIO));
        assert_eq!(cache.zero_range(0..45 * PAGE), Err(EIO));
        assert_eq!(cache.used(), 40);
        cache.break_store(false);
        assert_eq!(cache.swap_out(0..END)?, 20);
        assert!(cache.holds(0..40 * PAGE, 1)?);
        cache.break_store(true);
        cache.truncate(0)?;
        assert_eq!(cache.census(), [0; 3]);
        Ok(())
    }

    #[test]
    fn the_last_index_does_not_wrap() -> Result {
        let cache = file(1)?;
        assert_eq!(cache.fill(MAX_SIZE - 2..MAX_SIZE + 2, 2), Ok(2));
        assert_eq!(cache.fill(MAX_SIZE..MAX_SIZE + 1, 2), Err(EFBIG));
        assert_eq!(cache.truncate(MAX_SIZE + 1), Err(EFBIG));
        assert_eq!(cache.fault(u64::MAX).err(), Some(ENXIO));
        assert_eq!(cache.invalidate(1..u64::MAX), 0);
        cache.punch_hole(MAX_SIZE - 1..u64::MAX)?;
        assert!(
            cache.holds(MAX_SIZE - 2..MAX_SIZE - 1, 2)?
                && cache.holds(MAX_SIZE - 1..MAX_SIZE, 0)?
        );
        cache.punch_hole(PAGE..u64::MAX)?;
        assert_eq!(cache.census(), [1, 0, 1]);
        Ok(())
    }

    #[test]
    fn files_share_the_limit_and_dropping_one_frees_its_part() -> Result {
        let cache = Fixture::new(
            Config {
                limit: 10,
                ..Config::default()
            },
            4,
        )?;
        let other = cache.sibling()?;
        assert_eq!(other.fill(0..8 * PAGE, 1), Ok(6 * PAGE));
        other.swap_out(0..3)?;
        assert_eq!(cache.allocate(0..5 * PAGE), Err(ENOSPC));
        drop(other);
        assert_eq!(cache.census(), [4, 0, 4]);
        assert!(Pool::new(
            Config {
                batch: 0,
                ..Config::default()
            },
            None
        )
        .is_err());
        Ok(())
    }

    #[test]
    fn a_failed_allocation_loses_nothing() -> Result {
        let intact = |cache: &Fixture| Ok(cache.holds(0..40 * PAGE, 1)? && cache.used() == 40);
        let (start, end) = (27 * PAGE + 1, 43 * PAGE);
        let write = each_allocation(
            |cache| cache.fill(start..end, 2),
            |cache, written| {
                let done = start + written.unwrap_or(0);
                let size = done.max(40 * PAGE);
                let rest = cache.holds(0..start, 1)? && cache.holds(done..size, 1)?;
                Ok(rest && cache.holds(start..done, 2)? && cache.used() == size / PAGE)
            },
        );
        assert_eq!(write, Ok(12));
        let read = |cache: &Fixture| cache.holds(18 * PAGE..22 * PAGE, 1);
        assert_eq!(each_allocation(read, |cache, _| intact(cache)), Ok(8));
        let fault = |cache: &Fixture| cache.fault(15).map(drop);
        assert_eq!(each_allocation(fault, |cache, _| intact(cache)), Ok(2));
        let sibling = |cache: &Fixture| cache.sibling().map(drop);
        assert_eq!(each_allocation(sibling, |cache, _| intact(cache)), Ok(2));
        let allocate = each_allocation(
            |cache| cache.allocate(38 * PAGE..42 * PAGE),
            |cache, done| {
                Ok(cache.holds(0..40 * PAGE, 1)? && cache.used() == done.map_or(40, |()| 42))
            },
        );
        assert_eq!(allocate, Ok(4));
        let zero = each_allocation(
            |cache| cache.zero_range(12 * PAGE + 1..42 * PAGE),
            |cache, done| match done {
                Some(()) => Ok(cache.holds(12 * PAGE + 1..40 * PAGE, 0)? && cache.used() == 42),
                None => intact(cache),
            },
        );
        assert_eq!(zero, Ok(6));
        // Only to cut an evicted page does a hole need memory.
        let hole = 12 * PAGE + 1..25 * PAGE + 1;
        let punch = each_allocation(
            |cache| cache.punch_hole(hole.clone()),
            |cache, done| {
                if done.is_some() {
                    cache.holds(hole.clone(), 0)
                } else {
                    intact(cache)
                }
            },
        );
        assert_eq!(punch, Ok(4));
        Ok(())
    }

    #[test]
    fn the_pipeline_needs_no_memory() -> Result {
        // A shadow that cannot be split goes whole.
        let cache = mixed()?;
        cache.punch_hole(11 * PAGE..12 * PAGE)?;
        assert_eq!(cache.census(), [20, 9, 39]);
        cache.pool.fail_allocation(1);
        cache.punch_hole(14 * PAGE..15 * PAGE)?;
        assert_eq!(cache.census(), [20, 1, 38]);
        assert!(cache.holds(12 * PAGE..14 * PAGE, 1)? && cache.holds(14 * PAGE..15 * PAGE, 0)?);

        // Shadows that cannot be joined stay apart.
        cache.pool.fail_allocation(1);
        assert_eq!(cache.evict(0..10), 10);
        assert_eq!(cache.pool.fail_allocation(1), 0);
        cache.pool.set_batch(1)?;
        assert_eq!(cache.cost(|| cache.punch_hole(0..10 * PAGE))?, [10; 3]);
        cache.truncate(0)?;
        assert_eq!((cache.pool.fail_allocation(0), cache.census()), (1, [0; 3]));
        Ok(())
    }

    #[test]
    fn readers_and_eviction_race_a_writer() -> Result {
        let (seen, census) = race::run()?;
        assert_eq!(seen.wrong.load(Relaxed), 0);
        assert!(seen.data.load(Relaxed) != 0 && seen.evictions.load(Relaxed) != 0);
        assert_eq!(census, [0; 3]);
        Ok(())
    }
}
