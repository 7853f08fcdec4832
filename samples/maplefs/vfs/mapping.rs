// SPDX-License-Identifier: GPL-2.0

//! Mappings of a regular file, and their page faults.

use super::{File, FileSystem};
use kernel::{error::from_result, prelude::*};
use maple_rs::{
    cache::{Cache, Folio},
    linux::bindings::{
        self, vm_fault, vm_fault_reason_VM_FAULT_LOCKED as LOCKED,
        vm_fault_reason_VM_FAULT_MAJOR as MAJOR, vm_fault_reason_VM_FAULT_NOPAGE as AGAIN,
        vm_fault_reason_VM_FAULT_OOM as OOM, vm_fault_reason_VM_FAULT_RETRY as RETRY,
        vm_fault_reason_VM_FAULT_SIGBUS as SIGBUS, vm_fault_t,
    },
};

/// Whether the cache hears of the first write through a mapping to each clean page.
pub(crate) enum Writes {
    Tracked,
    Untracked,
}

/// A file system's mappings.
pub(crate) trait Mappings: FileSystem {
    /// A mapping of `file` is being set up.
    fn map(file: File<'_, Self>) -> Writes;

    /// Handles a fault that the kernel could not, by mapping the cached pages around it.
    fn fault(fault: Fault<'_, Self>) -> Handled;
}

/// A page fault that is being handled.
///
/// # Invariants
///
/// `raw` is ours for `'a`. It has the lock of its area, which is a mapping of `file` and keeps that.
pub(crate) struct Fault<'a, F> {
    raw: *mut vm_fault,
    file: File<'a, F>,
    /// [`MAJOR`], or nothing.
    cost: vm_fault_t,
}

/// What became of a [`Fault`].
///
/// # Invariants
///
/// It says truly whether the fault has a locked page, and whether it has given up its lock.
#[must_use]
pub(crate) struct Handled(vm_fault_t);

impl<F: FileSystem> Fault<'_, F> {
    /// # Safety
    ///
    /// `raw` is being handled, in an area that [`prepare`] set up for `F`.
    unsafe fn from_raw(raw: *mut vm_fault) -> Result<Self> {
        // SAFETY: The fault has the lock of its area, which keeps the file.
        let file = unsafe { File::from_raw((*(*raw).__bindgen_anon_1.vma).vm_file) }?;
        Ok(Self { raw, file, cost: 0 })
    }

    /// The index in the file that it is for.
    pub(crate) fn index(&self) -> u64 {
        // SAFETY: By the invariants the fault is ours.
        unsafe { (*self.raw).__bindgen_anon_1.pgoff as u64 }
    }

    pub(crate) fn cache(&self) -> &Cache {
        self.file.cache()
    }

    fn has(&self, flag: bindings::fault_flag) -> bool {
        // SAFETY: By the invariants the fault is ours.
        unsafe { (*self.raw).flags & flag != 0 }
    }

    /// Says that it waits for I/O.
    pub(crate) fn count_as_major(&mut self) {
        self.cost = MAJOR;
        if !self.has(bindings::fault_flag_FAULT_FLAG_TRIED) {
            // SAFETY: It only counts.
            unsafe { bindings::count_major_fault() };
        }
    }

    /// Maps the cache's page.
    pub(crate) fn map(self) -> Handled {
        let index = self.index();
        Handled(self.cache().fault(index).map_or_else(failure, |folio| {
            // SAFETY: By the invariants the fault is ours. It takes over the locked page.
            unsafe { (*self.raw).page = folio.into_page(index) };
            LOCKED | self.cost
        }))
    }

    /// Gives up the lock of the area, runs `wait`, and has the fault start again.
    ///
    /// Only a first attempt may do that, and not each one. Any other comes back as the error.
    pub(crate) fn retry_after(self, wait: impl FnOnce(&Cache)) -> Result<Handled, Self> {
        if !self.has(bindings::fault_flag_FAULT_FLAG_ALLOW_RETRY)
            || self.has(bindings::fault_flag_FAULT_FLAG_TRIED)
            || self.has(bindings::fault_flag_FAULT_FLAG_RETRY_NOWAIT)
        {
            return Err(self);
        }
        // SAFETY: The fault has the lock, and may give it up since it then says `RETRY`. A
        // reference keeps the file, and so the cache, in place of the area.
        unsafe {
            let file = bindings::get_file(self.file.as_raw());
            bindings::release_fault_lock(self.raw);
            wait(self.file.cache());
            bindings::fput(file);
        }
        Ok(Handled(RETRY | self.cost))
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

const fn operations<F: Mappings>(writes: Writes) -> bindings::vm_operations_struct {
    bindings::vm_operations_struct {
        fault: Some(fault::<F>),
        // Having it also lets a fault lock only its area, and not the whole address space.
        map_pages: Some(bindings::filemap_map_pages),
        page_mkwrite: match writes {
            Writes::Tracked => Some(page_mkwrite::<F>),
            Writes::Untracked => None,
        },
        ..pin_init::zeroed()
    }
}

/// # Safety
///
/// The kernel calls it as `file_operations::mmap_prepare`, for a file of `F`.
pub(super) unsafe extern "C" fn prepare<F: Mappings>(area: *mut bindings::vm_area_desc) -> c_int {
    from_result(|| {
        // SAFETY: The description is ours for the call, and its file is referenced.
        let operations: &'static _ = match F::map(unsafe { File::from_raw((*area).file) }?) {
            Writes::Tracked => &const { operations::<F>(Writes::Tracked) },
            Writes::Untracked => &const { operations::<F>(Writes::Untracked) },
        };
        // SAFETY: As above, and the operations are static.
        unsafe { (*area).vm_ops = operations };
        Ok(0)
    })
}

/// # Safety
///
/// The kernel calls it as `vm_operations_struct::fault`, in an area that [`prepare`] set up.
unsafe extern "C" fn fault<F: Mappings>(fault: *mut vm_fault) -> vm_fault_t {
    // SAFETY: The contracts are the same.
    unsafe { Fault::from_raw(fault) }.map_or_else(failure, |fault| F::fault(fault).0)
}

/// # Safety
///
/// The kernel calls it as `vm_operations_struct::page_mkwrite`, in an area that [`prepare`] set up.
unsafe extern "C" fn page_mkwrite<F: Mappings>(raw: *mut vm_fault) -> vm_fault_t {
    // SAFETY: The fault has a reference to a page of the cache. It takes over the lock of that, and
    // needs no second reference.
    let result = unsafe {
        Fault::<F>::from_raw(raw).and_then(|fault| {
            bindings::file_update_time(fault.file.as_raw());
            let (folio, index) = (Folio::of_page((*raw).page), fault.index());
            Ok(fault
                .cache()
                .make_writable(folio, index)?
                .map_or(AGAIN, |folio| {
                    bindings::folio_put(bindings::page_folio(folio.into_page(index)));
                    LOCKED
                }))
        })
    };
    result.unwrap_or_else(failure)
}
