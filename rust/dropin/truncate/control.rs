// SPDX-License-Identifier: GPL-2.0

//! The folder `truncate_rs` in debugfs, with the switch and the counters, and the tracepoint.

use crate::{
    bindings,
    mapping::Mapping,
    pipeline::{Tally, Window},
};
use kernel::{
    debugfs::Scope,
    fmt::{self, Formatter},
    prelude::*,
    str::kstrtobool_bytes,
    uaccess::UserSliceReader,
};

/// Counts a batch that took the lock, and fires its tracepoint.
#[inline]
pub(crate) fn note_batch(mapping: Mapping<'_>, span: Window, tally: Tally) {
    let (first, last) = (span.first as c_ulong, span.last as c_ulong);
    // SAFETY: The mapping is valid, and has an inode.
    unsafe { bindings::note_batch(mapping.as_ptr(), first, last, tally.folios, tally.shadows) }
}

fn totals() -> bindings::truncate_rs_counters {
    // SAFETY: It only reads counters.
    unsafe { bindings::sum_counters() }
}

fn show_switch((): &(), f: &mut Formatter<'_>) -> fmt::Result {
    // SAFETY: It only reads a static key.
    let enabled = unsafe { bindings::is_enabled() };
    f.write_str(if enabled { "Y\n" } else { "N\n" })
}

/// Either loop is right at any moment, so a call that is under way needs no waiting for.
fn set_switch((): &(), text: &mut UserSliceReader) -> Result {
    let mut buffer = [0; 8];
    let bytes = buffer.get_mut(..text.len()).ok_or(EINVAL)?;
    text.read_slice(bytes)?;
    let enabled = kstrtobool_bytes(bytes)?;
    // SAFETY: It sleeps, as a write to a file may.
    unsafe { bindings::set_enabled(enabled) };
    Ok(())
}

/// Keeps the files in existence.
pub(crate) type Files = Pin<KBox<Scope<()>>>;

/// Creates the files.
pub(crate) fn files() -> Result<Files> {
    let scope = Scope::dir(
        pin_init::init_zeroed(),
        c"truncate_rs",
        |nothing, folder| {
            folder.read_write_callback_file(c"enabled", nothing, &show_switch, &set_switch);
            folder.read_callback_file(c"batches", nothing, &|(), f| {
                writeln!(f, "{}", totals().batches)
            });
            folder.read_callback_file(c"folios", nothing, &|(), f| {
                writeln!(f, "{}", totals().folios)
            });
            folder.read_callback_file(c"shadows", nothing, &|(), f| {
                writeln!(f, "{}", totals().shadows)
            });
        },
    );
    KBox::pin_init(scope, GFP_KERNEL)
}
