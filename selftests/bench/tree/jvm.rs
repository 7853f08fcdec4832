// SPDX-License-Identifier: GPL-2.0

//! Replays the mappings of a real JVM, and checks every answer.

use crate::{
    contest::Contest,
    keys::pointer,
    map::{Map, Range, Search},
    workloads,
};
use kernel::prelude::*;
use maple_rs::trace::{self, Command, End};

const TRACE: &[u8] = include_bytes!("../../cases/jvm.trace");

/// The trace, parsed beforehand.
#[derive(Default)]
struct Script {
    stores: KVVec<Range>,
    /// Each search, after how many stores it comes, and its answer.
    searches: KVVec<(Search, usize, u64)>,
    /// How many entries are left at the end.
    count: u64,
}

impl Script {
    fn parse() -> Result<Self> {
        let mut script = Self::default();
        for text in TRACE.split(|&byte| byte == b'\n') {
            let Some(line) = trace::parse(text).map_err(|_| EINVAL)? else {
                continue;
            };
            let answer = line.expected.and_then(trace::number).ok_or(EINVAL);
            match line.command {
                Command::Store { first, last, value } => {
                    let value = pointer(value);
                    script
                        .stores
                        .push(Range { first, last, value }, GFP_KERNEL)?;
                }
                Command::Clear { first, last } => {
                    script.stores.push(
                        Range {
                            first,
                            last,
                            value: 0,
                        },
                        GFP_KERNEL,
                    )?;
                }
                Command::Gap {
                    end,
                    size,
                    min,
                    max,
                    align: 1,
                } => {
                    let from_top = end == End::Highest;
                    let search = Search {
                        min,
                        max,
                        size,
                        from_top,
                    };
                    script
                        .searches
                        .push((search, script.stores.len(), answer?), GFP_KERNEL)?;
                }
                Command::Count => script.count = answer?,
                _ => return Err(ENOTSUPP),
            }
        }
        Ok(script)
    }

    fn replay(&self, map: &dyn Map) -> Result {
        let mut done = 0;
        for &(search, stores, answer) in &self.searches {
            map.store(&self.stores[done..stores])?;
            done = stores;
            check("a search", map.search(&[search])?, answer)?;
        }
        map.store(&self.stores[done..])
    }

    /// Empties the map to count its entries, each of which starts at an end of some store.
    fn check_count(&self, map: &dyn Map) -> Result {
        let mut count = 0;
        for index in self
            .stores
            .iter()
            .flat_map(|store| [store.first, store.last + 1])
        {
            count += u64::from(map.erase(&[index])? != 0);
        }
        check("the count", count, self.count)
    }
}

fn check(what: &str, answer: u64, expected: u64) -> Result {
    if answer != expected {
        pr_err!("jvm.trace: {} gave {}, not {}\n", what, answer, expected);
        return Err(EINVAL);
    }
    Ok(())
}

pub(crate) fn jvm(contest: &mut Contest<'_>) -> Result {
    let script = Script::parse()?;
    let lines = script.stores.len() + script.searches.len();
    let replays = contest.repeats(1, lines);
    contest.run(
        "ns",
        replays * lines,
        &mut contest.each(|_| Ok(()))?,
        |_| Ok(()),
        |turn, (), ()| {
            let maps = workloads::forest(turn, replays, lines, true)?;
            turn.time_with_freeing(|| maps.iter().try_for_each(|map| script.replay(&**map)))?;
            let sum = maps[0].iterate(1)?;
            script.check_count(&*maps[0])?;
            drop(maps);
            crate::shim::settle();
            Ok(sum)
        },
    )
}
