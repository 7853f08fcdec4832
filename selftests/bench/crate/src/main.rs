// SPDX-License-Identifier: GPL-2.0

//! `crate-bench ROUNDS OPERATIONS SIZES WORKLOADS IMPLEMENTATIONS` times the crate's two maps, each
//! beside the peer that does its job.

#![forbid(unsafe_code)]

mod maps;

use fastrand::Rng;
use maps::{Entry, Map};
use std::{env, error::Error, hint::black_box, time::Instant};

/// A round has this many reads for each write of another workload's round.
const READS: usize = 10;
/// A map with more entries than this is built and emptied only once, since that takes seconds.
const LARGE: usize = 100_000;

struct Settings<'a> {
    rounds: usize,
    operations: usize,
    workloads: &'a str,
    implementations: &'a str,
}

fn selects(list: &str, name: &str) -> bool {
    list.is_empty() || list.split(',').any(|word| word == name)
}

/// One layout at one size.
struct Contest<'a> {
    settings: &'a Settings<'a>,
    /// Whether the entries are consecutive single indices, which come and go in ascending order.
    dense: bool,
    entries: Vec<Entry>,
    maps: Vec<(&'static str, Box<dyn Map>)>,
    random: Rng,
}

/// What one map took in a round, and the sum of its answers.
#[derive(Clone, Copy, Default)]
struct Score {
    nanoseconds: u128,
    checksum: u64,
}

impl Score {
    fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        self.nanoseconds += start.elapsed().as_nanos();
        result
    }
}

impl<'a> Contest<'a> {
    fn new(settings: &'a Settings<'a>, dense: bool, count: usize) -> Self {
        let (mut random, mut next) = (Rng::with_seed(count as u64), 0);
        // No two values are equal, so no map joins its entries.
        let entry = |value| {
            let (hole, length) = match dense {
                true => (0, 1),
                false => (random.u64(0..2) * random.u64(1..=64), random.u64(1..=64)),
            };
            let first = next + hole;
            next = first + length;
            let last = next - 1;
            Entry { first, last, value }
        };
        let entries = (1..=count as u64).map(entry).collect();
        let mut maps = maps::all(dense);
        maps.retain(|(name, _)| selects(settings.implementations, name));
        Self {
            settings,
            dense,
            entries,
            maps,
            random,
        }
    }

    fn name(&self, operation: &str) -> String {
        let suffix = if self.dense { "-dense" } else { "" };
        format!("crate-{operation}{suffix}")
    }

    fn wants(&self, operations: [&str; 2]) -> bool {
        let wanted = |operation| selects(self.settings.workloads, &self.name(operation));
        operations.into_iter().any(wanted)
    }

    fn order(&mut self) -> Vec<Entry> {
        let mut entries = self.entries.clone();
        if !self.dense {
            self.random.shuffle(&mut entries);
        }
        entries
    }

    fn blank(&self) -> Vec<Score> {
        vec![Score::default(); self.maps.len()]
    }

    /// Gives each map a turn. Another one goes first in each round.
    fn play(
        &mut self,
        round: usize,
        scores: &mut [Score],
        turn: impl Fn(&mut dyn Map, &mut Score) -> u64,
    ) {
        let count = self.maps.len();
        for i in (round..round + count).map(|i| i % count) {
            let sum = turn(&mut *self.maps[i].1, &mut scores[i]);
            scores[i].checksum = scores[i].checksum.wrapping_add(sum);
        }
    }

    /// Round 0 warms up, and is not reported.
    fn report(&self, round: usize, operation: &str, count: usize, scores: &[Score]) {
        let (workload, entries) = (self.name(operation), self.entries.len());
        if round > 0 && selects(self.settings.workloads, &workload) {
            for ((name, _), score) in self.maps.iter().zip(scores) {
                let (sum, total) = (score.checksum, score.nanoseconds);
                println!("bench: {workload} {entries} {name} ns {count} {sum} {total}");
            }
        }
    }

    fn writes(&mut self) {
        let entries = self.entries.len();
        let passes = self.settings.operations.div_ceil(entries);
        let rounds = match entries > LARGE {
            true => 1..=1,
            false => 0..=self.settings.rounds,
        };
        for round in rounds {
            let (mut inserting, mut erasing) = (self.blank(), self.blank());
            for _ in 0..passes {
                let (inserts, erasures) = (self.order(), self.order());
                self.play(round, &mut inserting, |map, score| {
                    score.time(|| map.insert(&inserts));
                    map.iterate()
                });
                self.play(round, &mut erasing, |map, score| {
                    score.time(|| map.erase(&erasures));
                    map.iterate()
                });
            }
            self.report(round, "insert", passes * entries, &inserting);
            self.report(round, "erase", passes * entries, &erasing);
        }
    }

    fn reads(&mut self) {
        let order = self.order();
        self.maps.iter_mut().for_each(|(_, map)| map.insert(&order));
        let count = READS * self.settings.operations;
        let passes = count.div_ceil(order.len());
        for round in 0..=self.settings.rounds {
            let index = |_| {
                let entry = order[self.random.usize(..order.len())];
                self.random.u64(entry.first..=entry.last)
            };
            let indices: Vec<_> = (0..count).map(index).collect();
            let (mut looking, mut iterating) = (self.blank(), self.blank());
            self.play(round, &mut looking, |map, score| {
                score.time(|| map.lookup(&indices))
            });
            self.play(round, &mut iterating, |map, score| {
                score.time(|| (0..passes).fold(0, |_, _| black_box(map.iterate())))
            });
            self.report(round, "lookup", count, &looking);
            self.report(round, "iterate", passes * order.len(), &iterating);
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [rounds, operations, sizes, workloads, implementations] = &arguments[..] else {
        return Err("usage: crate-bench ROUNDS OPERATIONS SIZES WORKLOADS IMPLEMENTATIONS".into());
    };
    let settings = Settings {
        rounds: rounds.parse()?,
        operations: operations.parse::<usize>()?.max(1),
        workloads,
        implementations,
    };
    for word in sizes.split(',') {
        let size = word.parse().ok().filter(|n| (2..=20_000_000).contains(n));
        let size = size.ok_or(format!("`{word}` is not a size from 2 to 20000000"))?;
        for dense in [false, true] {
            let mut contest = Contest::new(&settings, dense, size);
            if contest.wants(["insert", "erase"]) {
                contest.writes();
            }
            if contest.wants(["lookup", "iterate"]) {
                contest.reads();
            }
        }
    }
    Ok(())
}
