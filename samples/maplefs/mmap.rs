// SPDX-License-Identifier: GPL-2.0

//! Mappings of a file, and their page faults.

#![forbid(unsafe_code)]

use crate::{
    mount::Mount,
    vfs::{Fault, File, Handled, Mappings, Writes},
};

impl Mappings for Mount {
    fn map(file: File<'_, Self>) -> Writes {
        file.note_access();
        file.cache().prepare_to_map();
        // The kernel refuses long-term pins of a mapping whose writes are tracked.
        match file.cache().has_backing() {
            true => Writes::Tracked,
            false => Writes::Untracked,
        }
    }

    fn fault(mut fault: Fault<'_, Self>) -> Handled {
        let index = fault.index();
        if !fault.cache().fault_would_wait(index) {
            return fault.map();
        }
        fault.count_as_major();
        // The second attempt meets any error again, and reports it.
        let retry = fault.retry_after(|cache| drop(cache.fault(index)));
        retry.unwrap_or_else(Fault::map)
    }
}
