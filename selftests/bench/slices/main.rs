// SPDX-License-Identifier: GPL-2.0

//! Times placement in slices beside powerpc's `slice_get_unmapped_area`, and prints to the log.
//!
//! The process that loads it gets the mappings of `slicemask`, and an address space gets the same.

#[allow(dead_code, reason = "it has the other workloads of that suite too")]
#[path = "../space/workloads.rs"]
mod workloads;

use kernel::time::{Instant, Monotonic};
use kernel::{bindings, error::to_result, prelude::*};
use maple_rs::linux::Kernel;
use maple_rs::space::{AddressSpace, Layout, Request, Slices, Target};
use workloads::{mapping, Memory, REGIONS};

module! {
    type: Bench,
    name: "bench_slices",
    description: "Times maple_rs's placement in slices beside powerpc's",
    license: "GPL",
    params: {
        rounds: usize {
            default: 7,
            description: "Rounds that count, for each implementation",
        },
        operations: u64 {
            default: 2000,
            description: "Calls in a round",
        },
    },
}

/// `struct request`.
#[repr(C)]
struct Wanted {
    length: u64,
    huge: bool,
}

impl From<(Request, Memory)> for Wanted {
    fn from((request, memory): (Request, Memory)) -> Self {
        let (length, huge) = (request.len, memory.huge);
        Self { length, huge }
    }
}

unsafe extern "C" {
    safe fn bench_mmap_base() -> i64;
    safe fn bench_next_mapping(from: u64, start: &mut u64, end: &mut u64) -> bool;
    safe fn bench_map(wanted: &Wanted) -> i64;
    fn bench_place(wanted: *const Wanted, count: usize, sum: &mut u64) -> i64;
}

type Space = AddressSpace<Memory, Kernel, KBox<Slices>>;

fn address(answer: i64) -> Result<u64> {
    u64::try_from(answer).map_err(|_| Error::from_errno(answer as i32))
}

/// An address space with the mappings that the calling process has.
fn mirror() -> Result<Space> {
    let layout = Layout {
        top_down_from: address(bench_mmap_base())?,
        ..workloads::LAYOUT
    };
    let slices = KBox::new(Slices::BASE_64K, GFP_KERNEL)?;
    let mut space = Space::with_policy(layout, slices, GFP_KERNEL)?;
    let (mut start, mut end) = (0, 0);
    while bench_next_mapping(end, &mut start, &mut end) {
        let request = Request::new(end - start).at(Target::Fixed(start));
        let (huge, owner) = (false, start);
        space.map(request, &Memory { huge, owner }, GFP_KERNEL)?;
    }
    Ok(space)
}

/// Searches for room, and sums the places of base pages. Those of huge pages may differ from Linux's,
/// which passes over a hole that fits only because it happens to be aligned.
fn place(space: &mut Space, requests: &[Wanted]) -> Result<u64> {
    let mut sum = 0u64;
    for &Wanted { length, huge } in requests {
        let start = space.find_room(Request::new(length), &Memory { huge, owner: 0 })?;
        sum = sum.wrapping_add(if huge { 0 } else { start });
    }
    Ok(sum)
}

fn run() -> Result {
    let mut space = mirror()?;
    let unmapped = workloads::crowd(&mut space, |request, memory, start| {
        let theirs = address(bench_map(&(request, memory).into()))?;
        if theirs != start {
            pr_err!("Linux maps at {theirs:#x}, and the address space at {start:#x}\n");
            return Err(EINVAL);
        }
        Ok(())
    })?;
    for (start, length) in unmapped {
        // SAFETY: The function checks its arguments, and a module's `init` runs in a process.
        to_result(unsafe { bindings::vm_munmap(start as usize, length as usize) })?;
    }

    let calls = module_parameters::operations.value();
    let mut requests = KVVec::new();
    for n in 0..calls {
        requests.push(Wanted::from(mapping(n)), GFP_KERNEL)?;
    }
    let theirs = || {
        let mut sum = 0;
        // SAFETY: The first two arguments describe a slice, and `mirror` has seen the hash MMU.
        address(unsafe { bench_place(requests.as_ptr(), requests.len(), &mut sum) }).map(|_| sum)
    };
    // Round 0 warms up.
    for round in 0..=module_parameters::rounds.value() {
        for (name, ours) in [("rust", true), ("powerpc", false)] {
            let start = Instant::<Monotonic>::now();
            let sum = match ours {
                true => place(&mut space, &requests),
                false => theirs(),
            }?;
            let time = start.elapsed().as_nanos();
            if round > 0 {
                pr_info!("bench: slice-placement {REGIONS} {name} ns {calls} {sum} {time}\n");
            }
        }
    }
    Ok(())
}

struct Bench;

impl kernel::Module for Bench {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        run().map(|()| Self)
    }
}
