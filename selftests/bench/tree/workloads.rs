// SPDX-License-Identifier: GPL-2.0

//! The workloads on one thread. `docs/benchmarks.md` says what each stands for.

use crate::{
    contest::{Contest, Turn},
    keys::{list, pointer, Layout, Random, HUGE, LONGEST, PACKED, PAGE},
    map::{Map, Mode, Move, Range, Search},
};
use kernel::prelude::*;

/// A round has this many reads for each write of another workload's round.
pub(crate) const READS: usize = 10;
/// What one spot costs depends on its place in its node, so a round dwells on several in turn.
const SPOTS: usize = 16;

/// Returns `pick`'s next choice `times` times in a row.
fn dwell<T: Copy>(times: usize, mut pick: impl FnMut() -> T) -> impl FnMut(usize) -> T {
    let mut choice = pick();
    move |i| {
        if i % times.max(1) == 0 {
            choice = pick();
        }
        choice
    }
}

pub(crate) fn loads(
    contest: &mut Contest<'_>,
    layout: &Layout,
    maps: &mut [KBox<dyn Map>],
    same: bool,
) -> Result {
    let count = contest.operations * READS;
    let times = if same { count.div_ceil(SPOTS) } else { 1 };
    contest.run(
        "ns",
        count,
        maps,
        |random| list(count, dwell(times, || layout.index(random))),
        |turn, map, indices| turn.time(|| map.load(indices)),
    )
}

pub(crate) fn lookup<const SAME: bool>(contest: &mut Contest<'_>) -> Result {
    let layout = contest.layout()?;
    let mut maps = contest.fill(&layout, Mode::SHARED)?;
    loads(contest, &layout, &mut maps, SAME)
}

pub(crate) fn lookup_chained(contest: &mut Contest<'_>) -> Result {
    let layout = contest.layout()?;
    let mut maps = contest.fill(&layout, Mode::SHARED)?;
    let count = contest.operations * READS;
    contest.run(
        "ns",
        count,
        &mut maps,
        |random| list(count, |_| layout.index(random)),
        |turn, map, indices| turn.time(|| map.chase(indices)),
    )
}

pub(crate) fn iterate<const BACK: bool>(contest: &mut Contest<'_>) -> Result {
    let layout = contest.layout()?;
    let mut maps = contest.fill(&layout, Mode::SHARED)?;
    let passes = contest.repeats(2 * READS, contest.entries);
    contest.run(
        "ns",
        passes * contest.entries,
        &mut maps,
        |_| Ok(()),
        |turn, map, ()| {
            turn.time(|| {
                if BACK {
                    map.iterate_back(passes)
                } else {
                    map.iterate(passes)
                }
            })
        },
    )
}

/// Stores that undo each other leave no trace, so the checksum comes from repeating a few, untimed.
fn witness(map: &dyn Map, stores: &[Range]) -> Result<u64> {
    stores.iter().take(16).try_fold(0u64, |sum, store| {
        map.store(&[*store])?;
        let around = map.load(&[store.first - 1, store.first, store.last, store.last + 1])?;
        Ok(sum.rotate_left(1).wrapping_add(around))
    })
}

/// Times operations that each consist of the `N` stores from `pick`, `times` times the same.
pub(crate) fn stores<const N: usize>(
    contest: &mut Contest<'_>,
    maps: &mut [KBox<dyn Map>],
    readers: bool,
    times: usize,
    mut pick: impl FnMut(&mut Random) -> [Range; N],
) -> Result {
    let count = contest.operations;
    contest.run(
        "ns",
        count,
        maps,
        |random| list(count, dwell(times, || pick(random))),
        |turn, map, stores| {
            let work = || map.store(stores.as_flattened());
            if readers {
                turn.time_with_freeing(work)
            } else {
                turn.time(work)
            }?;
            witness(&**map, stores.as_flattened())
        },
    )
}

pub(crate) fn map_and_unmap(layout: &Layout, random: &mut Random) -> [Range; 2] {
    let entry = layout.in_hole(random);
    [entry, entry.cleared()]
}

pub(crate) fn map_unmap(contest: &mut Contest<'_>, mode: Mode, same: bool) -> Result {
    let layout = contest.layout()?;
    let mut maps = contest.fill(&layout, mode)?;
    let times = if same {
        contest.operations.div_ceil(SPOTS)
    } else {
        1
    };
    stores(contest, &mut maps, mode.readers, times, |random| {
        map_and_unmap(&layout, random)
    })
}

pub(crate) fn overwrite(contest: &mut Contest<'_>) -> Result {
    let layout = contest.layout()?;
    let mut maps = contest.fill(&layout, Mode::SHARED)?;
    stores(contest, &mut maps, true, 1, |random| {
        let value = pointer(random.below(1 << 20));
        [Range {
            value,
            ..layout.entry(random)
        }]
    })
}

pub(crate) fn brk(contest: &mut Contest<'_>) -> Result {
    let layout = contest.layout()?;
    let mut maps = contest.fill(&layout, Mode::SHARED)?;
    stores(contest, &mut maps, true, 1, |random| {
        let (entry, _) = layout.before_hole(random);
        let grown = Range {
            last: entry.last + PAGE,
            ..entry
        };
        [
            grown,
            Range {
                first: entry.last + 1,
                ..grown.cleared()
            },
        ]
    })
}

pub(crate) fn grow_shrink(contest: &mut Contest<'_>) -> Result {
    let layout = contest.layout()?;
    let entries = contest.entries;
    let passes = contest.repeats(1, 2 * entries);
    contest.rebuilds();
    let mut maps = contest.each(|implementation| (implementation.create)(entries, Mode::SHARED))?;
    let starts = list(entries, |i| layout.entries[i].first)?;
    contest.run(
        "ns",
        passes * entries,
        &mut maps,
        |random| {
            let mut orders = KVVec::new();
            for _ in 0..passes {
                orders.push(
                    (random.shuffled(&layout.entries)?, random.shuffled(&starts)?),
                    GFP_KERNEL,
                )?;
            }
            Ok(orders)
        },
        |turn, map, orders| {
            turn.time_with_freeing(|| {
                orders.iter().try_fold(0u64, |sum, (inserts, erasures)| {
                    map.insert(inserts)?;
                    Ok(sum.wrapping_add(map.erase(erasures)?))
                })
            })
        },
    )
}

pub(crate) fn span(contest: &mut Contest<'_>) -> Result {
    let layout = contest.layout()?;
    let mut maps = contest.fill(&layout, Mode::SHARED)?;
    let width = (contest.entries / 2).min(100);
    let count = contest.repeats(1, width);
    let entries = &layout.entries;
    contest.run(
        "ns",
        count,
        &mut maps,
        |random| {
            list(count, |_| {
                &entries[random.position(entries.len() - width + 1)..][..width]
            })
        },
        |turn, map, spans| {
            let sum = turn.time_with_freeing(|| -> Result<u64> {
                spans.iter().try_fold(0u64, |sum, span| {
                    let cover = Range {
                        last: span[width - 1].last,
                        ..span[0]
                    };
                    map.store(&[cover])?;
                    let covered = map.load(&[cover.last])?;
                    map.store(&[cover.cleared()])?;
                    map.store_run(span)?;
                    Ok(sum.wrapping_add(covered))
                })
            })?;
            Ok(sum.wrapping_add(map.iterate(1)?))
        },
    )
}

pub(crate) fn gap(contest: &mut Contest<'_>) -> Result {
    let layout = contest.layout()?;
    // Most holes are too small.
    let size = |random: &mut Random| (1 + random.below(LONGEST)) * PAGE;
    searches(contest, &layout, size, |map, searches| map.search(searches))
}

pub(crate) fn gap_aligned(contest: &mut Contest<'_>) -> Result {
    let rarity = if contest.packed { PACKED } else { 1 };
    let layout = Layout::misaligned(contest.entries, rarity, &mut contest.random)?;
    searches(
        contest,
        &layout,
        |_| HUGE,
        |map, searches| map.search_aligned(searches, HUGE),
    )
}

/// Times searches that start at a random entry, upward or downward.
fn searches(
    contest: &mut Contest<'_>,
    layout: &Layout,
    size: impl Fn(&mut Random) -> u64,
    find: impl Fn(&dyn Map, &[Search]) -> Result<u64>,
) -> Result {
    let mut maps = contest.fill(layout, Mode::SHARED)?;
    let count = contest.operations * 2;
    let search = |random: &mut Random| {
        let (start, from_top) = (layout.entry(random).first, random.below(2) == 0);
        let (min, max) = if from_top {
            (0, start - 1)
        } else {
            (start, 2 * layout.top())
        };
        let size = size(random);
        Search {
            min,
            max,
            size,
            from_top,
        }
    };
    contest.run(
        "ns",
        count,
        &mut maps,
        |random| list(count, |_| search(random)),
        |turn, map, searches| turn.time(|| find(&**map, searches)),
    )
}

pub(crate) fn gap_churn(contest: &mut Contest<'_>) -> Result {
    let layout = contest.layout()?;
    let (count, entries) = (contest.operations, contest.entries);
    let order = contest.random.shuffled(&layout.entries)?;
    let mut states = contest.each(|implementation| {
        Ok((
            implementation.filled(&order, Mode::SHARED)?,
            list(entries, |i| order[i])?,
        ))
    })?;
    contest.run(
        "ns",
        count,
        &mut states,
        |random| {
            list(count, |_| Move {
                size: random.length(),
                victim: random.position(entries),
            })
        },
        |turn, (map, live), moves| turn.time_with_freeing(|| map.churn(moves, live, layout.top())),
    )
}

/// `count` empty maps.
pub(crate) fn forest(
    turn: &Turn<'_>,
    count: usize,
    capacity: usize,
    mode: Mode,
) -> Result<KVec<KBox<dyn Map>>> {
    let mut maps = KVec::new();
    for _ in 0..count {
        maps.push((turn.implementation.create)(capacity, mode)?, GFP_KERNEL)?;
    }
    Ok(maps)
}

pub(crate) fn append(contest: &mut Contest<'_>) -> Result {
    let layout = contest.layout()?;
    let entries = contest.entries;
    let count = contest.repeats(1, entries);
    contest.rebuilds();
    contest.run(
        "ns",
        count * entries,
        &mut contest.each(|_| Ok(()))?,
        |_| Ok(()),
        |turn, (), ()| {
            let maps = forest(turn, count, entries, Mode::PRIVATE)?;
            turn.time(|| maps.iter().try_for_each(|map| map.append(&layout.entries)))?;
            maps[0].iterate(1)
        },
    )
}

/// The first search of a tree that has just been built, and in which no hole fits.
pub(crate) fn gap_first(contest: &mut Contest<'_>) -> Result {
    let layout = contest.layout()?;
    let entries = contest.entries;
    let count = contest.repeats(1, entries);
    contest.rebuilds();
    let search = Search {
        min: layout.entries[0].first,
        max: 2 * layout.top(),
        size: 2 * LONGEST * PAGE,
        from_top: false,
    };
    contest.run(
        "ns",
        count,
        &mut contest.each(|_| Ok(()))?,
        |_| Ok(()),
        |turn, (), ()| {
            let maps = forest(turn, count, entries, Mode::PRIVATE)?;
            for map in &maps {
                map.append(&layout.entries)?;
            }
            turn.time(|| maps.iter().try_fold(0, |_, map| map.search(&[search])))
        },
    )
}

pub(crate) fn copies(
    contest: &mut Contest<'_>,
    layout: &Layout,
    maps: &mut [KBox<dyn Map>],
) -> Result {
    let times = contest.repeats(READS, contest.entries);
    contest.run(
        "ns",
        times * contest.entries,
        maps,
        |random| Ok(layout.index(random)),
        |turn, map, &probe| turn.time(|| map.dup(times, probe)),
    )
}

pub(crate) fn dup(contest: &mut Contest<'_>) -> Result {
    let layout = contest.layout()?;
    let mut maps = contest.fill(&layout, Mode::SHARED)?;
    copies(contest, &layout, &mut maps)
}

pub(crate) fn bytes(contest: &mut Contest<'_>) -> Result {
    let layout = contest.layout()?;
    let mut maps = contest.fill(&layout, Mode::SHARED)?;
    let churn = (contest.entries / 2).min(1 << 16);
    contest.run(
        "bytes",
        contest.entries,
        &mut maps,
        |random| {
            let victims = &random.shuffled(&layout.entries)?[..churn];
            Ok((
                list(churn, |i| victims[i].first)?,
                random.shuffled(victims)?,
            ))
        },
        |turn, map, (erasures, inserts)| {
            let sum = map.erase(erasures)?;
            map.insert(inserts)?;
            turn.total = map.bytes()?;
            Ok(sum)
        },
    )
}
