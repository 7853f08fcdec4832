// SPDX-License-Identifier: GPL-2.0

//! Benchmarks of the address space: placement in slices, and what a call costs.

#[path = "../tree/clock.rs"]
mod clock;
mod counted;
mod recomputed;
#[path = "../tree/shim.rs"]
mod shim;
mod workloads;

use core::sync::atomic::Ordering::Relaxed;
use counted::{Counted, NODES, WALKS};
use kernel::alloc::Flags;
use kernel::prelude::*;
use maple_rs::linux::Kernel;
use maple_rs::space::{AddressSpace, Flat, Slices};
use maple_rs::tree::Env;
use recomputed::Recomputed;
use workloads::{brk, map_unmap, place, process, Memory, REGIONS};

module! {
    type: Bench,
    name: "bench_space",
    description: "Benchmarks of maple_rs's address space",
    license: "GPL",
    params: {
        rounds: usize {
            default: 7,
            description: "Rounds that count, for each implementation",
        },
        operations: u64 {
            default: 20000,
            description: "Calls in a round",
        },
    },
}

type Workload<E> = fn(&mut AddressSpace<Memory, E>, u64) -> Result<u64>;

struct Bench {
    rounds: usize,
    calls: u64,
}

impl Bench {
    /// Round 0 warms up, and is not reported.
    fn report(&self, round: usize, name: &str, who: &str, unit: &str, (sum, total): (u64, u64)) {
        if round > 0 {
            pr_info!(
                "bench: {name} {REGIONS} {who} {unit} {} {sum} {total}\n",
                self.calls
            );
        }
    }

    fn slicemask(&self) -> Result {
        let mut cached = process::<Kernel, _>(KBox::new(Slices::BASE_64K, GFP_KERNEL)?)?;
        // Both search a tree that was built in the same way.
        let mut baseline =
            cached.fork_with(Recomputed::like(cached.policy())?, GFP_KERNEL, |_| true)?;
        let slices = KBox::new(Slices::clone(cached.policy()), GFP_KERNEL)?;
        cached = cached.fork_with(slices, GFP_KERNEL, |_| true)?;
        for round in 0..=self.rounds {
            let (sum, time) = clock::time(|| place(&mut cached, self.calls));
            self.report(round, "slicemask", "cached", "ns", (sum? >> 16, time));
            let (sum, time) = clock::time(|| place(&mut baseline, self.calls));
            self.report(round, "slicemask", "recomputed", "ns", (sum? >> 16, time));
        }
        Ok(())
    }

    fn calls(&self, name: &str, timed: Workload<Kernel>, counted: Workload<Counted>) -> Result {
        // SAFETY: The workloads run one after another, and each drops its own.
        let mut deferred = unsafe { clock::Deferred::new() }?;
        let (mut space, mut twin) = (flat::<Kernel>()?, flat::<Counted>()?);
        for round in 0..=self.rounds {
            shim::settle();
            let (sum, time) = clock::time(|| timed(&mut space, self.calls));
            self.report(round, name, "rust", "ns", (sum?, time + deferred.collect()));
            NODES.store(0, Relaxed);
            WALKS.store(0, Relaxed);
            counted(&mut twin, self.calls)?;
            self.report(round, name, "rust", "nodes", (0, NODES.load(Relaxed)));
            self.report(round, name, "rust", "walks", (0, WALKS.load(Relaxed)));
        }
        Ok(())
    }
}

fn flat<E: Env<Flags = Flags>>() -> Result<AddressSpace<Memory, E>> {
    process(Flat)
}

impl kernel::Module for Bench {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let bench = Self {
            rounds: module_parameters::rounds.value(),
            calls: module_parameters::operations.value().next_multiple_of(2),
        };
        let [workloads, ..] = shim::List::parameters()?;
        if workloads.selects("slicemask") {
            bench.slicemask()?;
        }
        if workloads.selects("space-brk") {
            bench.calls("space-brk", brk, brk)?;
        }
        if workloads.selects("space-map-unmap") {
            bench.calls("space-map-unmap", map_unmap, map_unmap)?;
        }
        Ok(bench)
    }
}
