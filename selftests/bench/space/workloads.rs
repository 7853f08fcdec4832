// SPDX-License-Identifier: GPL-2.0

//! A process with powerpc's layout, and what is done to it. Each workload returns a checksum.

use kernel::alloc::Flags;
use kernel::prelude::*;
use maple_rs::space::{AddressSpace, Attributes, Layout, Mask, Policy, Request, Target};
use maple_rs::tree::Env;

const BASE: u64 = 1 << 16;
const HUGE: u64 = 1 << 24;
const WINDOW: u64 = 1 << 47;
const PROGRAM: u64 = 1 << 28;
const HEAP: u64 = PROGRAM + 64 * BASE;

/// The regions of the process.
pub(crate) const REGIONS: u64 = 1000;

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Memory {
    pub(crate) huge: bool,
    /// Keeps neighbours apart.
    pub(crate) owner: u64,
}

impl Attributes for Memory {
    fn page_size(&self) -> Option<u64> {
        self.huge.then_some(HUGE)
    }
}

const ANONYMOUS: Memory = Memory {
    huge: false,
    owner: u64::MAX,
};

/// The `n`th mapping: one to eight pages, which for every tenth are huge.
pub(crate) fn mapping(n: u64) -> (Request, Memory) {
    let (huge, pages) = (
        n % 10 == 9,
        1 + (n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 61),
    );
    let len = pages * if huge { HUGE } else { BASE };
    (Request::new(len), Memory { huge, owner: n })
}

pub(crate) const LAYOUT: Layout = Layout {
    window_end: WINDOW,
    bottom_up_from: WINDOW / 4,
    top_down_from: WINDOW - (1 << 27),
    ..Layout::new(BASE, BASE, Mask::END)
};

/// Maps a program and its heap, and then the crowd.
pub(crate) fn process<E: Env<Flags = Flags>, P: Policy>(
    policy: P,
) -> Result<AddressSpace<Memory, E, P>> {
    let mut space = AddressSpace::with_policy(LAYOUT, policy, GFP_KERNEL)?;
    let program = Request::new(32 * BASE).at(Target::Fixed(PROGRAM));
    space.map(program, &ANONYMOUS, GFP_KERNEL)?;
    space.start_heap(HEAP)?;
    space.brk(HEAP + BASE, &ANONYMOUS, GFP_KERNEL)?;
    crowd(&mut space, |_, _, _| Ok(()))?;
    Ok(space)
}

/// Maps many ranges top-down, and tells `mapped` where. Then it unmaps every third, and lists those.
pub(crate) fn crowd<E: Env<Flags = Flags>, P: Policy>(
    space: &mut AddressSpace<Memory, E, P>,
    mut mapped: impl FnMut(Request, Memory, u64) -> Result,
) -> Result<KVec<(u64, u64)>> {
    let mut doomed = KVec::new();
    for n in 0..(REGIONS - 2) * 3 / 2 {
        let (request, memory) = mapping(n);
        let start = space.map(request, &memory, GFP_KERNEL)?.start;
        mapped(request, memory, start)?;
        if n % 3 == 0 {
            doomed.push((start, request.len), GFP_KERNEL)?;
        }
    }
    for &(start, len) in &doomed {
        space.unmap(start, len, GFP_KERNEL)?;
    }
    Ok(doomed)
}

/// Searches for room, which of all placements spends the least of its time on the mask.
pub(crate) fn place<E: Env, P: Policy>(
    space: &mut AddressSpace<Memory, E, P>,
    calls: u64,
) -> Result<u64> {
    (0..calls)
        .map(mapping)
        .try_fold(0u64, |sum, (request, memory)| {
            Ok(sum.wrapping_add(space.find_room(request, &memory)?))
        })
}

/// Raises the break by a page, and lowers it.
pub(crate) fn brk<E: Env<Flags = Flags>>(
    space: &mut AddressSpace<Memory, E>,
    calls: u64,
) -> Result<u64> {
    (0..calls / 2).try_fold(0, |removed, _| {
        space.brk(HEAP + 2 * BASE, &ANONYMOUS, GFP_KERNEL)?;
        Ok(removed + space.brk(HEAP + BASE, &ANONYMOUS, GFP_KERNEL)?.len() as u64)
    })
}

/// Maps a range wherever there is room, and unmaps it.
pub(crate) fn map_unmap<E: Env<Flags = Flags>>(
    space: &mut AddressSpace<Memory, E>,
    calls: u64,
) -> Result<u64> {
    (0..calls / 2)
        .map(mapping)
        .try_fold(0, |removed, (request, _)| {
            let start = space.map(request, &ANONYMOUS, GFP_KERNEL)?.start;
            Ok(removed + space.unmap(start, request.len, GFP_KERNEL)?.len() as u64)
        })
}
