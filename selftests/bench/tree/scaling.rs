// SPDX-License-Identifier: GPL-2.0

//! How costs grow with the size. These trees are built in order, since millions of single stores
//! would take longer than all that is measured.

use crate::{
    contest::{Contest, Turn},
    keys::Layout,
    map::{Map, Mode, Range},
    workloads,
};
use kernel::prelude::*;

type Maps = KVec<KBox<dyn Map>>;

fn built(contest: &mut Contest<'_>) -> Result<(Layout, Maps)> {
    let layout = contest.layout()?;
    let maps = contest.each(|implementation| {
        let map = (implementation.create)(layout.entries.len(), Mode::PRIVATE)?;
        map.append(&layout.entries)?;
        Ok(map)
    })?;
    Ok((layout, maps))
}

pub(crate) fn lookup(contest: &mut Contest<'_>) -> Result {
    let (layout, mut maps) = built(contest)?;
    workloads::loads(contest, &layout, &mut maps, false)
}

pub(crate) fn store(contest: &mut Contest<'_>) -> Result {
    let (layout, mut maps) = built(contest)?;
    workloads::stores(contest, &mut maps, true, 1, |random| {
        workloads::map_and_unmap(&layout, random)
    })
}

pub(crate) fn copy(contest: &mut Contest<'_>) -> Result {
    let (layout, mut maps) = built(contest)?;
    workloads::copies(contest, &layout, &mut maps)
}

/// Gives `consume` new trees in each round, and divides what it times by their entries.
fn consuming(
    contest: &mut Contest<'_>,
    consume: impl Fn(&mut Turn<'_>, Maps, &Layout) -> Result<u64>,
) -> Result {
    let layout = contest.layout()?;
    let entries = contest.entries;
    let count = contest.repeats(10, entries);
    contest.run(
        "ns",
        count * entries,
        &mut contest.each(|_| Ok(()))?,
        |_| Ok(()),
        |turn, (), ()| {
            let maps = workloads::forest(turn, count, entries, Mode::PRIVATE)?;
            maps.iter()
                .try_for_each(|map| map.append(&layout.entries))?;
            consume(turn, maps, &layout)
        },
    )
}

pub(crate) fn destroy(contest: &mut Contest<'_>) -> Result {
    consuming(contest, |turn, maps, layout| {
        let sum = maps[0].load(&[layout.top()]);
        turn.time_with_freeing(|| drop(maps));
        sum
    })
}

pub(crate) fn truncate(contest: &mut Contest<'_>) -> Result {
    consuming(contest, |turn, maps, layout| {
        let rest = Range {
            last: u64::MAX,
            ..layout.entries[1].cleared()
        };
        turn.time_with_freeing(|| maps.iter().try_for_each(|map| map.store(&[rest])))?;
        maps[0].iterate(1)
    })
}
