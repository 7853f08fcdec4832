// SPDX-License-Identifier: GPL-2.0

//! The workloads on single indices, which is what an XArray or an IDR holds.

use crate::{
    contest::{Contest, Implementation},
    keys::{list, pointer},
    map::{Ids, Map, Mode, Range},
    workloads::READS,
};
use kernel::{prelude::*, task::might_sleep};

/// A map whose entries are the indices below `count`, stored upward.
fn consecutive(of: &Implementation, count: usize, mode: Mode) -> Result<KBox<dyn Map>> {
    let entry = |i| Range {
        first: i as u64,
        last: i as u64,
        value: pointer(i as u64),
    };
    of.filled(&list(count, entry)?, mode)
}

pub(crate) fn ids(contest: &mut Contest<'_>) -> Result {
    let (count, entries) = (contest.operations, contest.entries);
    // After this, the old IDs have thinned out and the new ones are dense, as they go on to be.
    let ageing = list(entries, |_| contest.random.position(entries))?;
    let mut states = contest.each(|implementation| {
        let map = consecutive(implementation, entries, Mode::SHARED)?;
        let mut ids = Ids {
            live: list(entries, |i| i as u64)?,
            next: entries as u64,
        };
        for victims in ageing.chunks(4096) {
            map.recycle(victims, &mut ids, pointer(0))?;
            might_sleep();
        }
        Ok((map, ids))
    })?;
    contest.run(
        "ns",
        count,
        &mut states,
        |random| list(count, |_| random.position(entries)),
        |turn, (map, ids), victims| {
            turn.time_with_freeing(|| map.recycle(victims, ids, pointer(0)))
        },
    )
}

pub(crate) fn lookup(contest: &mut Contest<'_>) -> Result {
    let (count, entries) = (contest.operations * READS, contest.entries);
    let mut maps = contest.each(|one| consecutive(one, entries, Mode::PLAIN))?;
    contest.run(
        "ns",
        count,
        &mut maps,
        |random| list(count, |_| random.below(entries as u64)),
        |turn, map, indices| turn.time(|| map.load(indices)),
    )
}

pub(crate) fn marked(contest: &mut Contest<'_>) -> Result {
    let entries = contest.entries;
    let all = contest.random.shuffled(&list(entries, |i| i as u64)?)?;
    let marked = &all[..entries.div_ceil(100)];
    let mut maps = contest.each(|implementation| {
        let map = consecutive(implementation, entries, Mode::PLAIN)?;
        map.mark(marked)?;
        Ok(map)
    })?;
    let passes = contest.repeats(READS / 2, marked.len());
    contest.run(
        "ns",
        passes * marked.len(),
        &mut maps,
        |_| Ok(()),
        |turn, map, ()| turn.time(|| map.iterate_marked(passes)),
    )
}

pub(crate) fn bytes(contest: &mut Contest<'_>) -> Result {
    let entries = contest.entries;
    let mut maps = contest.each(|one| consecutive(one, entries, Mode::PLAIN))?;
    contest.run(
        "bytes",
        entries,
        &mut maps,
        |random| Ok(random.below(entries as u64)),
        |turn, map, &probe| {
            turn.total = map.bytes()?;
            map.load(&[probe])
        },
    )
}
