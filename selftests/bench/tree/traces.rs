// SPDX-License-Identifier: GPL-2.0

//! Replays the mappings of real programs, and checks every answer.

use crate::{
    contest::Contest,
    keys::pointer,
    map::{Map, Mode, Range, Search},
    workloads,
};
use kernel::prelude::*;
use maple_rs::trace::{self, Command, End};

/// Its searches all end in the empty space above the mappings.
const JVM: &[u8] = include_bytes!("../../cases/jvm.trace");
/// Their searches start where the kernel's did.
const RECORDED: [&[u8]; 3] = [
    include_bytes!("../../cases/jvm-pools.trace"),
    include_bytes!("../../cases/node.trace"),
    include_bytes!("../../cases/gcc.trace"),
];

/// The life of one address space, parsed beforehand.
#[derive(Default)]
struct Script {
    stores: KVVec<Range>,
    /// Each search, after how many stores it comes, and its answer.
    searches: KVVec<(Search, usize, u64)>,
    /// How many entries are left at the end.
    count: u64,
}

impl Script {
    /// Adds a script for each address space of `trace`.
    fn parse(trace: &[u8], scripts: &mut KVec<Self>) -> Result {
        let mut script = Self::default();
        for text in trace.split(|&byte| byte == b'\n') {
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
                Command::Reset => scripts.push(core::mem::take(&mut script), GFP_KERNEL)?,
                _ => return Err(ENOTSUPP),
            }
        }
        Ok(scripts.push(script, GFP_KERNEL)?)
    }

    fn lines(&self) -> usize {
        self.stores.len() + self.searches.len()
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
        pr_err!("{} gave {}, not {}\n", what, answer, expected);
        return Err(EINVAL);
    }
    Ok(())
}

fn replay(contest: &mut Contest<'_>, traces: &[&[u8]]) -> Result {
    let mut scripts = KVec::new();
    for trace in traces {
        Script::parse(trace, &mut scripts)?;
    }
    let lines = scripts.iter().map(Script::lines).sum();
    let longest = scripts.iter().map(Script::lines).max().unwrap_or(0);
    let replays = contest.repeats(1, lines);
    contest.run(
        "ns",
        replays * lines,
        &mut contest.each(|_| Ok(()))?,
        |_| Ok(()),
        |turn, (), ()| {
            let maps = workloads::forest(turn, replays * scripts.len(), longest, Mode::SHARED)?;
            let mut all = scripts.iter().cycle().zip(&maps);
            turn.time_with_freeing(|| all.try_for_each(|(script, map)| script.replay(&**map)))?;
            let mut sum = 0u64;
            for (script, map) in scripts.iter().zip(&maps) {
                sum = sum.wrapping_add(map.iterate(1)?);
                script.check_count(&**map)?;
            }
            drop(maps);
            crate::shim::settle();
            Ok(sum)
        },
    )
}

pub(crate) fn jvm(contest: &mut Contest<'_>) -> Result {
    replay(contest, &[JVM])
}

pub(crate) fn recorded(contest: &mut Contest<'_>) -> Result {
    replay(contest, &RECORDED)
}
