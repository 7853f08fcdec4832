// SPDX-License-Identifier: GPL-2.0

//! Stops an open file from growing shortly before memory runs out.
//!
//! To go on until an allocation fails would be too late. A page fault cannot fail, so the file's
//! user, or anyone else in its cgroup, would meet the OOM killer in that moment or soon after.

use crate::flags;
use kernel::{page::PAGE_SIZE, prelude::*, sync::rcu};
use maple_rs::{linux::mm, trace::Stop};

/// What is left to others: 4 MiB, and at least twice what a CPU charges to a cgroup in advance.
const PAGES: usize = if PAGE_SIZE > 32 << 10 {
    128
} else {
    (4 << 20) / PAGE_SIZE
};

/// Comes before the file grows, by much less than the headroom.
pub(crate) fn check() -> Result<(), Stop> {
    if !is_there() {
        // What the user has just cleared is freed only after a grace period.
        rcu::rcu_barrier();
        return is_there().then_some(()).ok_or(Stop::NoMemory);
    }
    Ok(())
}

fn is_there() -> bool {
    mm::available_pages() >= PAGES as u64 && (mm::cgroup_margin() >= PAGES as u64 || reclaim())
}

/// A cgroup may be full of what it can give up, and only a charge makes it do so. One block is
/// charged whole or not at all, so that its failure takes nothing from anyone.
fn reclaim() -> bool {
    const BYTES: usize = PAGES * PAGE_SIZE;
    let block = |flags| KVec::<u8>::with_capacity(BYTES, flags).is_ok();
    let page_by_page = || KVVec::<u8>::with_capacity(BYTES, flags()).is_ok();
    // If not even a block that is not charged can be had, it says nothing of the cgroup.
    block(flags()) || (!block(GFP_NOWAIT) && page_by_page())
}
