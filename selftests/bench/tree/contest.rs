// SPDX-License-Identifier: GPL-2.0

//! Runs the implementations through one workload in interleaved rounds, and prints the results.

use crate::{
    clock::{self, Deferred},
    keys::{Layout, Random, PACKED},
    map::{Map, Mode, Range},
    shim,
};
use kernel::{fmt, prelude::*};

/// One of the maps under test.
pub(crate) struct Implementation {
    pub(crate) name: &'static str,
    /// Takes the most entries that the map will hold.
    pub(crate) create: fn(usize, Mode) -> Result<KBox<dyn Map>>,
    /// Whether it frees through RCU.
    pub(crate) defers: bool,
    /// It takes no part with more entries than this.
    pub(crate) limit: usize,
}

impl Implementation {
    /// A map that was filled by single stores, in the order of `entries`.
    pub(crate) fn filled(&self, entries: &[Range], mode: Mode) -> Result<KBox<dyn Map>> {
        let map = (self.create)(entries.len(), mode)?;
        for chunk in entries.chunks(4096) {
            map.store(chunk)?;
            kernel::task::might_sleep();
        }
        Ok(map)
    }
}

/// One workload at one size.
pub(crate) struct Contest<'a> {
    pub(crate) name: &'a str,
    /// Whether the layout is a process's, with few holes.
    pub(crate) packed: bool,
    /// 0 where the workload brings its own.
    pub(crate) entries: usize,
    /// How many writes make a round. Cheaper operations come in multiples of this.
    pub(crate) operations: usize,
    pub(crate) rounds: usize,
    /// Whether the clock counts emulated instructions, which are slow but repeat exactly.
    pub(crate) counting: bool,
    pub(crate) implementations: &'a [&'static Implementation],
    pub(crate) deferred: &'a mut Deferred,
    pub(crate) random: Random,
}

/// One implementation's go in one round. Only what it wraps is counted.
pub(crate) struct Turn<'a> {
    pub(crate) implementation: &'static Implementation,
    deferred: &'a mut Deferred,
    pub(crate) total: u64,
}

impl Turn<'_> {
    /// Times work that leaves nothing to RCU.
    pub(crate) fn time<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let (result, elapsed) = clock::time(work);
        self.total += elapsed;
        result
    }

    /// Times work, and the freeing that it defers.
    pub(crate) fn time_with_freeing<T>(&mut self, work: impl FnOnce() -> T) -> T {
        let result = self.time(work);
        if self.implementation.defers {
            self.total += self.deferred.collect();
        }
        result
    }
}

impl Contest<'_> {
    pub(crate) fn layout(&mut self) -> Result<Layout> {
        let rarity = if self.packed { PACKED } else { 2 };
        Layout::new(self.entries, rarity, &mut self.random)
    }

    /// How often a job of `size` operations must be done to fill `rounds` rounds of writes.
    pub(crate) fn repeats(&self, rounds: usize, size: usize) -> usize {
        (rounds * self.operations).div_ceil(size.max(1))
    }

    /// Says that each round builds the whole tree. A large one is counted only once.
    pub(crate) fn rebuilds(&mut self) {
        if self.counting && self.entries > 16 * self.operations {
            self.rounds = 1;
        }
    }

    /// Something for each implementation to keep from round to round.
    pub(crate) fn each<S>(&self, make: impl Fn(&Implementation) -> Result<S>) -> Result<KVec<S>> {
        let mut states = KVec::new();
        for implementation in self.implementations {
            states.push(make(implementation)?, GFP_KERNEL)?;
        }
        shim::settle();
        Ok(states)
    }

    /// A map for each implementation, all filled in the same random order.
    pub(crate) fn fill(&mut self, layout: &Layout, mode: Mode) -> Result<KVec<KBox<dyn Map>>> {
        let entries = self.random.shuffled(&layout.entries)?;
        self.each(|implementation| implementation.filled(&entries, mode))
    }

    /// Plays a round to warm up, and then those that count.
    ///
    /// Each round has new keys from `prepare`, which no branch predictor has seen, and another
    /// implementation goes first. `play` does `operations` operations and returns a checksum.
    pub(crate) fn run<S, K>(
        &mut self,
        unit: &str,
        operations: usize,
        states: &mut [S],
        mut prepare: impl FnMut(&mut Random) -> Result<K>,
        mut play: impl FnMut(&mut Turn<'_>, &mut S, &K) -> Result<u64>,
    ) -> Result {
        let mut scores = self.each(|_| Ok(Score::default()))?;
        for round in 0..=self.rounds {
            let keys = prepare(&mut self.random)?;
            let count = states.len();
            for i in (round..round + count).map(|i| i % count.max(1)) {
                let mut turn = Turn {
                    implementation: self.implementations[i],
                    deferred: self.deferred,
                    total: 0,
                };
                let sum = play(&mut turn, &mut states[i], &keys)?;
                scores[i].checksum = scores[i].checksum.rotate_left(1).wrapping_add(sum);
                if round > 0 {
                    scores[i].totals.push(turn.total, GFP_KERNEL)?;
                }
                kernel::task::might_sleep();
            }
        }
        for (implementation, score) in self.implementations.iter().zip(&scores) {
            self.report(implementation, unit, operations, score);
        }
        if scores
            .iter()
            .any(|score| score.checksum != scores[0].checksum)
        {
            pr_err!("{}: the implementations' answers differ\n", self.name);
            return Err(EINVAL);
        }
        Ok(())
    }

    pub(crate) fn report(&self, of: &Implementation, unit: &str, operations: usize, score: &Score) {
        let (workload, entries, name) = (self.name, self.entries, of.name);
        // The log cuts long lines. The checksums of several are added up, so only one has it.
        let mut checksum = score.checksum;
        for totals in score.totals.chunks(32) {
            pr_info!(
                "bench: {} {} {} {} {} {}{}\n",
                workload,
                entries,
                name,
                unit,
                operations,
                checksum,
                Spaced(totals)
            );
            checksum = 0;
        }
    }
}

/// What one implementation took in each round.
#[derive(Default)]
pub(crate) struct Score {
    pub(crate) totals: KVec<u64>,
    pub(crate) checksum: u64,
}

struct Spaced<'a>(&'a [u64]);

impl fmt::Display for Spaced<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|total| write!(f, " {total}"))
    }
}
