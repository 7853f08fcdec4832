// SPDX-License-Identifier: GPL-2.0

//! The workloads on many trees, as a system with many processes has them.

use crate::{
    contest::Contest,
    keys::{list, pointer, Layout, Random},
    map::{Map, Mode, Range, Search},
    shim,
};
use core::hint::black_box;
use kernel::prelude::*;

/// The mappings of a small, dynamically linked program.
const MAPPINGS: usize = 25;
/// The last address that a search may give.
const CEILING: u64 = 0x7fff_f7ff_efff;
/// Writing to this many bytes pushes all else out of the processor's caches.
const SWEEP: usize = 128 << 20;

pub(crate) fn lookup_cold(contest: &mut Contest<'_>) -> Result {
    let entries = contest.entries;
    // Instructions do not depend on the caches.
    let (count, sweep) = match contest.counting {
        true => (contest.repeats(10, entries), 0),
        false => (contest.repeats(40, entries), SWEEP),
    };
    let mut layouts: KVec<Layout> = KVec::new();
    let mut forests = contest.each(|_| Ok(KVec::new()))?;
    for tree in 1..=count {
        let layout = contest.layout()?;
        let order = contest.random.shuffled(&layout.entries)?;
        for (forest, implementation) in forests.iter_mut().zip(contest.implementations) {
            forest.push(implementation.filled(&order, Mode::SHARED)?, GFP_KERNEL)?;
        }
        layouts.push(layout, GFP_KERNEL)?;
        if tree % 512 == 0 {
            shim::settle();
        }
    }
    let mut sweep = KVVec::from_elem(0u8, sweep, GFP_KERNEL)?;
    contest.run(
        "ns",
        count,
        &mut forests,
        |random| {
            let lookups = list(count, |tree| (tree, layouts[tree].index(random)))?;
            random.shuffled(&lookups)
        },
        |turn, forest, lookups| {
            sweep.iter_mut().step_by(64).for_each(|byte| *byte ^= 1);
            black_box(&sweep);
            let lookups = list(count, |i| (&*forest[lookups[i].0], lookups[i].1))?;
            turn.time(|| {
                lookups.iter().try_fold(0u64, |sum, &(map, index)| {
                    Ok(sum.wrapping_add(map.load(&[index])?))
                })
            })
        },
    )
}

/// Maps a range of each size below the others, then copies the map and destroys both.
fn live(map: KBox<dyn Map>, sizes: &[u64; MAPPINGS]) -> Result<u64> {
    let mut first = 0;
    for &size in sizes {
        first = map.search(&[Search {
            min: 0,
            max: CEILING,
            size,
            from_top: true,
        }])?;
        let (last, value) = (first + size - 1, pointer(size));
        map.store(&[Range { first, last, value }])?;
    }
    Ok(first.wrapping_add(map.dup(1, first)?))
}

pub(crate) fn small(contest: &mut Contest<'_>) -> Result {
    let count = contest.repeats(1, MAPPINGS);
    let sizes = |random: &mut Random| core::array::from_fn(|_| random.length());
    contest.run(
        "ns",
        count,
        &mut contest.each(|_| Ok(()))?,
        |random| list(count, |_| sizes(random)),
        |turn, (), lives| {
            let create = turn.implementation.create;
            turn.time_with_freeing(|| {
                lives.iter().try_fold(0u64, |sum, sizes| {
                    Ok(sum.wrapping_add(live(create(MAPPINGS, Mode::SHARED)?, sizes)?))
                })
            })
        },
    )
}
