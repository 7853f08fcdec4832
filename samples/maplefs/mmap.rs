// SPDX-License-Identifier: GPL-2.0

//! Mappings of a file, and their page faults.

use crate::inode::cache_of;
use kernel::prelude::*;
use maple_rs::{
    cache::Folio,
    linux::bindings::{
        self, vm_fault, vm_fault_reason_VM_FAULT_LOCKED as LOCKED,
        vm_fault_reason_VM_FAULT_NOPAGE as AGAIN, vm_fault_reason_VM_FAULT_OOM as OOM,
        vm_fault_reason_VM_FAULT_SIGBUS as SIGBUS, vm_fault_t,
    },
};

const OPERATIONS: &bindings::vm_operations_struct = &bindings::vm_operations_struct {
    fault: Some(fault),
    page_mkwrite: Some(page_mkwrite),
    ..pin_init::zeroed()
};

/// # Safety
///
/// The kernel calls it as `file_operations::mmap`.
pub(crate) unsafe extern "C" fn mmap(
    file: *mut bindings::file,
    area: *mut bindings::vm_area_struct,
) -> c_int {
    // SAFETY: The area is being set up for this file, and the operations are static.
    unsafe {
        bindings::file_accessed(file);
        (*area).vm_ops = OPERATIONS;
    }
    0
}

/// The file and the index of a fault.
///
/// # Safety
///
/// `fault` is being handled, in an area that [`mmap`] set up.
unsafe fn place(fault: *mut vm_fault) -> (*mut bindings::file, u64) {
    // SAFETY: The fault holds the lock of its area, which keeps the file.
    unsafe {
        let place = &(*fault).__bindgen_anon_1;
        ((*place.vma).vm_file, place.pgoff as u64)
    }
}

fn failure(error: Error) -> vm_fault_t {
    match error {
        ENOMEM => OOM,
        // The end of the file, a full mount or a failed store. A task that was interrupted is
        // being killed, and a copy to or from it would retry `AGAIN` for ever.
        _ => SIGBUS,
    }
}

/// # Safety
///
/// The kernel calls it as `vm_operations_struct::fault`.
unsafe extern "C" fn fault(fault: *mut vm_fault) -> vm_fault_t {
    // SAFETY: The memory manager calls this for such a fault, and takes over the locked page.
    unsafe {
        let (file, index) = place(fault);
        cache_of((*file).f_inode)
            .fault(index)
            .map_or_else(failure, |folio| {
                (*fault).page = folio.into_page(index);
                LOCKED
            })
    }
}

/// # Safety
///
/// The kernel calls it as `vm_operations_struct::page_mkwrite`.
unsafe extern "C" fn page_mkwrite(fault: *mut vm_fault) -> vm_fault_t {
    // SAFETY: The memory manager calls this for such a fault, with a reference to a page that
    // `fault` gave it. It takes over the lock, and needs no second reference.
    unsafe {
        let (file, index) = place(fault);
        bindings::file_update_time(file);
        match cache_of((*file).f_inode).make_writable(Folio::of_page((*fault).page), index) {
            Ok(Some(folio)) => {
                bindings::folio_put(bindings::page_folio(folio.into_page(index)));
                LOCKED
            }
            Ok(None) => AGAIN,
            Err(error) => failure(error),
        }
    }
}
