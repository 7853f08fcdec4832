// SPDX-License-Identifier: GPL-2.0

//! Shows the trees at work: tracepoints, and counters in `maple_rs/counters` in debugfs.

use super::bindings;
use crate::tree::Event;
use kernel::debugfs::{Dir, File};
use kernel::{fmt, prelude::*};

/// Whether a tracepoint of `events.h` is on. While it is off, this is a single no-op.
#[cfg(CONFIG_TRACEPOINTS)]
macro_rules! enabled {
    ($key:ident) => {
        // SAFETY: The key is that of a tracepoint, and it is always safe to test one.
        unsafe {
            kernel::jump_label::static_branch_unlikely!(bindings::$key, bindings::tracepoint, key)
        }
    };
}

#[cfg(not(CONFIG_TRACEPOINTS))]
macro_rules! enabled {
    ($key:ident) => {
        false
    };
}

/// Fires the tracepoint for an event in a tree, if there is one.
#[inline(always)]
pub(super) fn trace(event: Event) {
    match event {
        Event::Load(index) if enabled!(__tracepoint_maple_rs_read) => {
            // SAFETY: A tracepoint may fire wherever a tree may be used.
            unsafe { bindings::trace_maple_rs_read(index) }
        }
        Event::Write { first, last, value } if enabled!(__tracepoint_maple_rs_write) => {
            let (stored, word) = (value.is_some(), value.unwrap_or(0));
            // SAFETY: As above. The word is printed and never followed.
            unsafe { bindings::trace_maple_rs_write(first, last, stored, word) }
        }
        _ => {}
    }
}

/// Fires the tracepoint for a batch that the page cache removed under one hold of its lock.
#[inline(always)]
pub(crate) fn trace_truncate_batch(pages: u64, shadows: u64) {
    if enabled!(__tracepoint_maple_rs_truncate_batch) {
        // SAFETY: A tracepoint may fire in any context in which a module's code runs.
        unsafe { bindings::trace_maple_rs_truncate_batch(pages, shadows) }
    }
}

/// What can happen to a node. `observe.c` has a per-CPU counter for each.
#[derive(Clone, Copy)]
pub(super) enum Counter {
    Allocated,
    Refused,
    Freed,
    Retired,
}

impl Counter {
    #[inline(always)]
    pub(super) fn increment(self) {
        // SAFETY: The array has an element for each variant.
        unsafe { bindings::counter_increment(self as u32) }
    }

    fn sum(self) -> u64 {
        // SAFETY: The array has an element for each variant.
        unsafe { bindings::counter_sum(self as u32) }
    }
}

fn show((): &(), f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let (freed, retired) = (Counter::Freed.sum(), Counter::Retired.sum());
    let allocated = Counter::Allocated.sum();
    writeln!(f, "nodes {}", allocated.saturating_sub(freed + retired))?;
    writeln!(f, "nodes_allocated {allocated}")?;
    writeln!(f, "nodes_freed {freed}")?;
    writeln!(f, "nodes_retired {retired}")?;
    writeln!(f, "allocations_failed {}", Counter::Refused.sum())
}

/// The debugfs file of the counters, which keeps its folder in existence.
pub(crate) type CountersFile = Pin<KBox<File<()>>>;

/// Creates the file.
pub(crate) fn counters_file() -> Result<CountersFile> {
    let folder = Dir::new(c"maple_rs");
    let data = pin_init::init_zeroed::<()>();
    KBox::pin_init(
        folder.read_callback_file(c"counters", data, &show),
        GFP_KERNEL,
    )
}
