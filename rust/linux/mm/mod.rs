// SPDX-License-Identifier: GPL-2.0

//! What the page cache needs of memory management: folios, mappings, cgroups and a shrinker.

mod batch;
mod folio;
mod mapping;
mod memory;
mod shrinker;
mod slot;

pub(crate) use batch::{FolioBatch, Wait};
pub(crate) use folio::Contents;
pub use folio::{Folio, LockedFolio};
pub use mapping::Mapping;
pub use memory::{available_pages, cgroup_margin, total_pages};
pub(crate) use memory::{Cgroup, Effort};
pub(crate) use shrinker::{Reclaim, Scan, Shrinker};
pub(crate) use slot::{Seen, Slot};

use super::bindings;
use kernel::prelude::*;

/// Lets other tasks run.
#[inline]
pub(crate) fn reschedule() {
    // SAFETY: There is no requirement but a context that may sleep, which the kernel checks.
    unsafe { bindings::cond_resched() };
}

/// Lets other tasks run, and fails with `EINTR` if this one is being killed.
pub(crate) fn checkpoint() -> Result {
    reschedule();
    // SAFETY: It only reads the current task's signals.
    if unsafe { bindings::current_is_dying() } {
        return Err(EINTR);
    }
    Ok(())
}
