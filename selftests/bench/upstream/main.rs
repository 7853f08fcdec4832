// SPDX-License-Identifier: GPL-2.0

//! Times the kernel's own benchmark loops on its tree and on this one's C interface when it is
//! loaded, and prints to the log.

#[path = "../tree/clock.rs"]
mod clock;
#[allow(dead_code, reason = "the loops bring their own entries")]
#[path = "../tree/keys.rs"]
mod keys;
#[allow(dead_code, reason = "only the keys need it")]
#[path = "../tree/map.rs"]
mod map;
#[path = "../tree/shim.rs"]
mod shim;

use kernel::{error::to_result, prelude::*};

module! {
    type: Bench,
    name: "bench_upstream",
    description: "Times the kernel's own benchmark loops on both maple trees",
    license: "GPL",
    params: {
        rounds: usize {
            default: 7,
            description: "Rounds that count, for each tree",
        },
        operations: u32 {
            default: 20000,
            description: "Passes in a round of a loop that writes; the others are scaled to match",
        },
    },
}

extern "C" {
    fn maple_loop(number: usize, times: c_int, sum: &mut u64) -> c_int;
    fn capi_loop(number: usize, times: c_int, sum: &mut u64) -> c_int;
    fn maple_regions(capacity: usize, sizes: *const u8, starts: *mut usize) -> usize;
    fn capi_regions(capacity: usize, sizes: *const u8, starts: *mut usize) -> usize;
}

type Loop = unsafe extern "C" fn(usize, c_int, &mut u64) -> c_int;
type Regions = unsafe extern "C" fn(usize, *const u8, *mut usize) -> usize;

const TREES: [(&str, Loop, Regions); 2] = [
    ("capi", capi_loop, capi_regions),
    ("c-maple", maple_loop, maple_regions),
];

/// The loops of `maple.c`, each with its passes for a hundred operations.
const LOOPS: [(&str, u32); 9] = [
    ("upstream-slot-store", 100),
    ("upstream-node-store", 100),
    ("upstream-awalk", 200),
    ("upstream-walk", 1000),
    ("upstream-load", 1000),
    ("upstream-mt-for-each", 2),
    ("upstream-mas-for-each", 4),
    ("upstream-mas-prev", 4),
    ("upstream-fork", 4),
];

/// The longest region that the kernel's benchmark allocates.
const LONGEST: u64 = 32;

/// What a turn did: its operations, their checksum and their time.
type Outcome = (usize, u64, u64);

/// Gives both trees a turn in each round. Round 0 warms up, and they take turns to go first.
fn contest(name: &str, mut play: impl FnMut(usize) -> Result<Outcome>) -> Result {
    for round in 0..=module_parameters::rounds.value() {
        for turn in [round % 2, 1 - round % 2] {
            let (tree, (count, sum, time)) = (TREES[turn].0, play(turn)?);
            if round > 0 {
                pr_info!("bench: {name} 0 {tree} ns {count} {sum} {time}\n");
            }
        }
    }
    Ok(())
}

fn run() -> Result {
    let [workloads, ..] = shim::List::parameters()?;
    let operations = module_parameters::operations.value().clamp(100, 1_000_000);
    // SAFETY: This is the only one, since the module is initialised once.
    let mut deferred = unsafe { clock::Deferred::new()? };

    for (number, &(name, share)) in LOOPS.iter().enumerate() {
        if !workloads.selects(name) {
            continue;
        }
        let passes = operations / 100 * share;
        contest(name, |turn| {
            let mut sum = 0;
            // SAFETY: Only this thread calls the loops, which share their variables.
            let mut go = |passes| unsafe { TREES[turn].1(number, passes as c_int, &mut sum) };
            // Building and destroying the tree is as good as nothing in the kernel's long runs.
            let (_, set_up) = clock::time(|| go(0));
            let (error, time) = clock::time(|| go(passes));
            to_result(error)?;
            let time = (time + deferred.collect()).saturating_sub(set_up);
            Ok((passes as usize, sum, time))
        })?;
    }

    if workloads.selects("upstream-regions") {
        let (capacity, mut random) = (operations as usize * 50, keys::Random(0));
        let sizes = keys::list(capacity + 1, |_| 1 + random.below(LONGEST) as u8)?;
        let mut starts = keys::list(capacity + 1, |_| 0)?;
        contest("upstream-regions", |turn| {
            // SAFETY: Only this thread calls it, and both arrays are longer than `capacity`.
            let go = || unsafe { TREES[turn].2(capacity, sizes.as_ptr(), starts.as_mut_ptr()) };
            let (count, time) = clock::time(go);
            let sum = starts.iter().take(count).sum::<usize>();
            Ok((count, sum as u64, time + deferred.collect()))
        })?;
    }
    Ok(())
}

struct Bench;

impl kernel::Module for Bench {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let result = run();
        // No callback may outlive the module.
        shim::settle();
        result.map(|()| Self)
    }
}
