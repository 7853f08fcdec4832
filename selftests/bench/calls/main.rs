// SPDX-License-Identifier: GPL-2.0

//! Times `vm_mmap` and `vm_munmap` in the process that loads it, and prints to the log.
//!
//! In User-Mode Linux a system call costs far more than either, so no program can time them there.

#[path = "../tree/clock.rs"]
mod clock;
#[allow(dead_code, reason = "there are no implementations to choose from")]
#[path = "../tree/shim.rs"]
mod shim;

use kernel::{bindings, error::to_result, page::PAGE_SIZE, prelude::*};

module! {
    type: Bench,
    name: "bench_calls",
    description: "Times the kernel's mapping calls from inside",
    license: "GPL",
    params: {
        rounds: usize {
            default: 7,
            description: "Rounds that count",
        },
        operations: usize {
            default: 20000,
            description: "Pairs of calls in a round",
        },
    },
}

unsafe extern "C" {
    safe fn bench_map(length: usize, executable: bool) -> isize;
}

const KERNEL: &str = match cfg!(CONFIG_MAPLE_TREE_RS) {
    true => "dropin",
    false => "stock",
};
const CROWD: usize = 1000;

/// An anonymous mapping of the calling process, which nothing touches.
struct Mapping {
    start: usize,
    length: usize,
}

impl Mapping {
    fn new(length: usize, executable: bool) -> Result<Self> {
        let start = bench_map(length, executable);
        let start = usize::try_from(start).map_err(|_| Error::from_errno(start as i32))?;
        Ok(Self { start, length })
    }

    fn unmap(&self) -> Result {
        // SAFETY: The function checks its arguments, and a module's `init` runs in a process.
        to_result(unsafe { bindings::vm_munmap(self.start, self.length) })
    }
}

/// Times `operation`, which takes its number and returns a checksum.
fn measure(
    name: &str,
    entries: usize,
    mut operation: impl FnMut(usize) -> Result<usize>,
) -> Result {
    let count = module_parameters::operations.value();
    // SAFETY: The workloads run one after another, and each drops its own.
    let mut deferred = unsafe { clock::Deferred::new() }?;
    // Round 0 warms up.
    for round in 0..=module_parameters::rounds.value() {
        let add = |sum: usize, i| operation(i).map(|answer| sum.wrapping_add(answer));
        let (sum, time) = clock::time(|| (0..count).try_fold(0, add));
        let (sum, time) = (sum?, time + deferred.collect());
        if round > 0 {
            pr_info!("bench: {name} {entries} {KERNEL} ns {count} {sum} {time}\n");
        }
    }
    Ok(())
}

/// As `mmap1`. Addresses are summed from the first one, since um's depend on its host.
fn alone(name: &str) -> Result {
    let mut origin = None;
    measure(name, 0, |_| {
        let mapping = Mapping::new(128 << 20, false)?;
        mapping.unmap()?;
        Ok((origin.get_or_insert(mapping.start)).wrapping_sub(mapping.start))
    })
}

/// Unmaps one of many mappings, and has the kernel find its hole again. Every other one is
/// executable, so that none merge.
fn crowded(name: &str) -> Result {
    let map = |i: usize| Mapping::new(3 * PAGE_SIZE, i & 1 == 0);
    let mut crowd = KVec::new();
    for i in 0..CROWD {
        crowd.push(map(i)?, GFP_KERNEL)?;
    }
    let origin = crowd[CROWD - 1].start;
    measure(name, CROWD, |step| {
        // A stride that shares no factor with their number visits them all, far apart.
        let i = step * 617 % CROWD;
        crowd[i].unmap()?;
        crowd[i] = map(i)?;
        Ok(crowd[i].start.wrapping_sub(origin))
    })?;
    crowd.iter().try_for_each(Mapping::unmap)
}

struct Bench;

impl kernel::Module for Bench {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let [workloads, ..] = shim::List::parameters()?;
        if workloads.selects("vm-mmap") {
            alone("vm-mmap")?;
        }
        if workloads.selects("vm-mmap-crowded") {
            crowded("vm-mmap-crowded")?;
        }
        Ok(Self)
    }
}
