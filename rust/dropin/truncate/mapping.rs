// SPDX-License-Identifier: GPL-2.0

//! A file's `address_space`, and the two locks under which entries leave it.

use crate::{bindings, pipeline::Window};
use core::{
    marker::PhantomData,
    mem::ManuallyDrop,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};
use kernel::types::NotThreadSafe;

/// A file system's hook for each folio that has left one of its files.
pub(crate) type FreeFolio = unsafe extern "C" fn(*mut bindings::folio);

/// A file's page cache.
///
/// # Invariants
///
/// It and its inode are valid for `'a`. It is not DAX, so its XArray holds folios, and values that
/// are swap entries if it is shmem's and shadows if not.
#[derive(Clone, Copy)]
pub(crate) struct Mapping<'a> {
    raw: *mut bindings::address_space,
    is_shmem: bool,
    lifetime: PhantomData<&'a ()>,
}

impl<'a> Mapping<'a> {
    /// # Safety
    ///
    /// `raw` is the mapping of an inode, valid for `'a` and not DAX. The caller may sleep, and does
    /// not hold its `i_mmap_rwsem`.
    #[inline]
    pub(crate) unsafe fn from_raw(raw: *mut bindings::address_space) -> Self {
        Self {
            raw,
            // SAFETY: The mapping is valid.
            is_shmem: unsafe { bindings::shmem_mapping(raw) },
            lifetime: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn as_ptr(self) -> *mut bindings::address_space {
        self.raw
    }

    #[inline]
    pub(crate) fn is_shmem(self) -> bool {
        self.is_shmem
    }

    /// Whether the file system wants to hear of folios that have no private data, too.
    #[inline]
    pub(crate) fn releases_always(self) -> bool {
        self.test(bindings::AS_RELEASE_ALWAYS)
    }

    /// Whether its pages count as `NR_KERNEL_FILE_PAGES`.
    #[inline]
    pub(crate) fn is_kernel_file(self) -> bool {
        self.test(bindings::AS_KERNEL_FILE)
    }

    #[inline]
    fn test(self, flag: u32) -> bool {
        // SAFETY: The mapping is valid, and C changes its flags atomically.
        let flags = unsafe { AtomicUsize::from_ptr(&raw mut (*self.raw).flags) };
        flags.load(Relaxed) & 1 << flag != 0
    }

    /// Removes `window` from every user mapping, and keeps the private copies.
    pub(crate) fn unmap(self, window: Window) {
        // A count that wraps to zero means the rest of the file, to C as well.
        let count = window.last.wrapping_sub(window.first).wrapping_add(1);
        // SAFETY: The mapping is valid.
        unsafe {
            bindings::unmap_mapping_pages(self.raw, window.first as usize, count as usize, false);
        }
    }

    /// Takes the inode's lock and then the XArray's, which turns interrupts off.
    #[inline]
    pub(crate) fn lock(self) -> Locked<'a> {
        // SAFETY: The mapping and its inode are valid.
        unsafe { bindings::lock_mapping(self.raw) };
        // INVARIANT: That took both locks.
        Locked(self, NotThreadSafe)
    }
}

/// A mapping whose entries nobody else can change.
///
/// # Invariants
///
/// It owns `i_lock` and the XArray's lock.
pub(crate) struct Locked<'a>(Mapping<'a>, NotThreadSafe);

impl<'a> Locked<'a> {
    #[inline]
    pub(crate) fn mapping(&self) -> Mapping<'a> {
        self.0
    }

    /// Takes `pages` off the mapping's count.
    ///
    /// # Safety
    ///
    /// Folios of that many pages have left the XArray, and are not yet taken off.
    #[inline]
    pub(crate) unsafe fn subtract(&mut self, pages: u64) {
        // SAFETY: The mapping is valid, and only the holder of the lock writes the count.
        let count = unsafe { AtomicUsize::from_ptr(&raw mut (*self.0.raw).nrpages) };
        count.store(count.load(Relaxed) - pages as usize, Relaxed);
    }

    /// Unlocks, and returns the hook for the folios that left. As elsewhere in Linux, that is read
    /// under `i_lock` and called outside it.
    #[inline]
    pub(crate) fn unlock(self) -> Option<FreeFolio> {
        let raw = ManuallyDrop::new(self).0.raw;
        // SAFETY: The mapping is valid and has operations. `self` owned the locks, and is not
        // dropped.
        unsafe {
            let hook = (*(*raw).a_ops).free_folio;
            bindings::unlock_mapping(raw);
            hook
        }
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        // SAFETY: By the invariant the locks are ours.
        unsafe { bindings::unlock_mapping(self.0.raw) };
    }
}
