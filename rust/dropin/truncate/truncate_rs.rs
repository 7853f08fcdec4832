// SPDX-License-Identifier: GPL-2.0

//! Linux's page cache on the batched pipeline: what `mm/truncate_rs.h` declares.
//!
//! Each entry point stands for one loop of `mm/truncate.c` or `mm/shmem.c`, and never sleeps on a
//! folio's lock or its writeback. Where the caller needs every folio gone, its own loop follows,
//! and waits for those that were skipped.
//!
//! `pass` is safe code, between the pipeline and the types that own the kernel's references and
//! locks: `batch`, `folio`, `mapping`, `values` and `xarray`.

mod batch;
mod bindings;
mod control;
mod folio;
mod geometry;
mod mapping;
mod pass;
#[expect(dead_code, reason = "Linux evicts by its own code")]
#[path = "../../pipeline/mod.rs"]
mod pipeline;
mod values;
mod xarray;

use kernel::prelude::*;
use mapping::Mapping;
use pipeline::{Policy, Window};

module! {
    type: TruncateRs,
    name: "truncate_rs",
    description: "Batched truncation of the page cache",
    license: "GPL",
}

struct TruncateRs {
    _files: control::Files,
}

impl kernel::Module for TruncateRs {
    fn init(_: &'static ThisModule) -> Result<Self> {
        control::files().map(|_files| Self { _files })
    }
}

fn window(first: c_ulong, last: c_ulong) -> Window {
    Window {
        first: first as u64,
        last: last as u64,
    }
}

/// The first pass of `truncate_inode_pages_range()`.
///
/// # Safety
///
/// As for [`Mapping::from_raw`].
#[no_mangle]
unsafe extern "C" fn truncate_rs_discard(
    mapping: *mut bindings::address_space,
    first: c_ulong,
    last: c_ulong,
) {
    // SAFETY: The caller's promise is the same.
    let mapping = unsafe { Mapping::from_raw(mapping) };
    pass::remove(mapping, window(first, last), Policy::DISCARD);
}

/// The first pass of `shmem_undo_range()`. Returns how many pages of swap it freed.
///
/// # Safety
///
/// As for [`Mapping::from_raw`], and the mapping is shmem's.
#[no_mangle]
unsafe extern "C" fn truncate_rs_discard_shmem(
    mapping: *mut bindings::address_space,
    first: c_ulong,
    last: c_ulong,
) -> c_long {
    // SAFETY: The caller's promise is the same.
    let mapping = unsafe { Mapping::from_raw(mapping) };
    pass::discard_with_swap(mapping, window(first, last)) as c_long
}

/// All of `mapping_try_invalidate()`, and it counts as that does.
///
/// It also takes the folios that this CPU has only just added, which C's first batch misses.
///
/// # Safety
///
/// As for [`Mapping::from_raw`], and `failed` is null or the caller's own counter.
#[no_mangle]
unsafe extern "C" fn truncate_rs_invalidate(
    mapping: *mut bindings::address_space,
    first: c_ulong,
    last: c_ulong,
    failed: *mut c_ulong,
) -> c_ulong {
    // SAFETY: The caller's promise is the same.
    let mapping = unsafe { Mapping::from_raw(mapping) };
    let report = pass::remove(mapping, window(first, last), Policy::INVALIDATE);
    // SAFETY: Nothing else uses the counter during this call.
    if let Some(failed) = unsafe { failed.as_mut() } {
        *failed += report.outcome.kept as c_ulong;
    }
    (report.outcome.freed + report.values) as c_ulong
}

/// A pass ahead of the loop of `invalidate_inode_pages2_range()`, which reports what stays.
/// Returns whether it found anything, since otherwise that loop need not look again.
///
/// # Safety
///
/// As for [`Mapping::from_raw`].
#[no_mangle]
unsafe extern "C" fn truncate_rs_invalidate_hard(
    mapping: *mut bindings::address_space,
    first: c_ulong,
    last: c_ulong,
) -> bool {
    // SAFETY: The caller's promise is the same.
    let mapping = unsafe { Mapping::from_raw(mapping) };
    // Direct I/O asks twice for each write, and mostly finds nothing.
    if pass::is_empty(mapping, window(first, last)) {
        return false;
    }
    pass::remove(mapping, window(first, last), Policy::INVALIDATE_HARD);
    true
}

// Each entry point has the type that the header gives it.
const _: () = {
    _ = [truncate_rs_discard, bindings::truncate_rs_discard];
    _ = [
        truncate_rs_discard_shmem,
        bindings::truncate_rs_discard_shmem,
    ];
    _ = [truncate_rs_invalidate, bindings::truncate_rs_invalidate];
    _ = [
        truncate_rs_invalidate_hard,
        bindings::truncate_rs_invalidate_hard,
    ];
};
