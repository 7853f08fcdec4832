// SPDX-License-Identifier: GPL-2.0

//! Fires the module's tracepoints.

use super::bindings;
use crate::tree::Event;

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
