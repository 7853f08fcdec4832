// SPDX-License-Identifier: GPL-2.0

//! A file's `address_space`, of which the cache uses the size and the list of user mappings.

use super::{
    folio::{index_of, mapping_of},
    Effort, Folio, LockedFolio, Seen,
};
use crate::linux::bindings;
use core::{
    ops::Range,
    ptr,
    sync::atomic::{AtomicUsize, Ordering},
};
use kernel::{
    iov::{IovIterDest, IovIterSource},
    prelude::*,
    sync::rcu,
};

/// The memory manager may dirty a folio. All else is the cache's business.
const OPERATIONS: &bindings::address_space_operations = &bindings::address_space_operations {
    dirty_folio: Some(dirty_folio),
    release_folio: Some(never_release),
    ..pin_init::zeroed()
};

/// Counts the clean folios that the kernel has dirtied. The word is for a mapping's own writeback.
///
/// # Safety
///
/// `mapping` is a cache's, and is valid for `'a`.
unsafe fn strays<'a>(mapping: *mut bindings::address_space) -> &'a AtomicUsize {
    // SAFETY: The field is an aligned word, which C uses only in the writeback that it does not do here.
    unsafe { AtomicUsize::from_ptr(&raw mut (*mapping).writeback_index) }
}

/// Whoever had a folio pinned dirties it afterwards, when writeback may have cleaned it. That can
/// be in any context, so the tree is left alone.
///
/// # Safety
///
/// The kernel calls it as `address_space_operations::dirty_folio`.
unsafe extern "C" fn dirty_folio(
    mapping: *mut bindings::address_space,
    folio: *mut bindings::folio,
) -> bool {
    // SAFETY: The caller keeps the folio in the mapping.
    unsafe {
        let was_clean = bindings::noop_dirty_folio(mapping, folio);
        if was_clean {
            // Pairs with the load in `take_strays`, after which the folio must be seen dirty.
            strays(mapping).fetch_add(1, Ordering::Release);
        }
        was_clean
    }
}

/// The kernel asks before it splits a folio, or evicts one. It would then take the folio out of
/// the XArray, and drop a reference that is the tree's.
extern "C" fn never_release(_: *mut bindings::folio, _: bindings::gfp_t) -> bool {
    false
}

/// The `address_space` that a cache's folios belong to.
///
/// Its XArray is the only place where `mincore` and fault-around look. So it lists the folios of a
/// file that has been mapped, without a reference of its own, and otherwise stays empty.
///
/// # Invariants
///
/// It is valid while the [`Cache`](crate::cache::Cache) that was given it lives, and so while any
/// folio is attached to it. After that it is only compared.
pub struct Mapping(*mut bindings::address_space);

// SAFETY: Each function called on it does its own locking.
unsafe impl Send for Mapping {}
// SAFETY: As above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Takes over the mapping of `inode`.
    ///
    /// # Safety
    ///
    /// `inode` is new, keeps nothing in the kernel's page cache, has no other cache, and outlives
    /// the cache that is given the result.
    pub unsafe fn of_inode(inode: *mut bindings::inode) -> Self {
        // SAFETY: Nobody else uses the mapping yet, and the operations are static.
        unsafe {
            let mapping = (*inode).i_mapping;
            (*mapping).a_ops = OPERATIONS;
            bindings::mapping_set_release_always(mapping);
            Self(mapping)
        }
    }

    /// The size of the file in bytes.
    #[inline]
    pub(crate) fn size(&self) -> u64 {
        // SAFETY: By the invariant the mapping and its inode are valid.
        unsafe { bindings::i_size_read((*self.0).host) as u64 }
    }

    #[inline]
    pub(crate) fn set_size(&self, size: u64) {
        // SAFETY: By the invariant the mapping and its inode are valid.
        unsafe { bindings::i_size_write((*self.0).host, size as i64) };
    }

    /// Whether the kernel has dirtied a folio that [`take_strays`](Self::take_strays) has not seen to.
    pub(crate) fn has_strays(&self) -> bool {
        // SAFETY: By the invariant the mapping is valid. The acquire pairs with `take_strays`.
        unsafe { strays(self.0) }.load(Ordering::Acquire) != 0
    }

    /// Runs `search` if there are such folios, and then forgets them. The caller serialises calls.
    pub(crate) fn take_strays(&self, search: impl FnOnce()) {
        // SAFETY: By the invariant the mapping is valid.
        let strays = unsafe { strays(self.0) };
        let count = strays.load(Ordering::Acquire);
        if count != 0 {
            search();
            strays.fetch_sub(count, Ordering::Release);
        }
    }

    /// Removes `indices` from every user mapping, and keeps the private copies.
    pub(crate) fn unmap(&self, indices: Range<u64>) {
        self.zap(indices, false);
    }

    /// Removes `indices` from every user mapping, private copies too.
    pub(crate) fn unmap_with_copies(&self, indices: Range<u64>) {
        self.zap(indices, true);
    }

    fn zap(&self, indices: Range<u64>, copies: bool) {
        // To C, a length of zero means the rest of the file.
        if !indices.is_empty() {
            let (first, count) = (indices.start, indices.end - indices.start);
            // SAFETY: By the invariant the mapping is valid.
            unsafe {
                bindings::unmap_mapping_pages(self.0, first as usize, count as usize, copies);
            }
        }
    }

    /// Makes a new folio part of the file, at `index`.
    pub(crate) fn attach(&self, folio: &LockedFolio, index: u64) {
        // SAFETY: The folio is alive.
        let (at, mapping) = unsafe { (index_of(folio.as_ptr()), mapping_of(folio.as_ptr())) };
        at.store(index as usize, Ordering::Relaxed);
        // Pairs with the load in `try_get`, which must see the index and the data.
        mapping.store(self.0, Ordering::Release);
    }

    /// Counts a folio that has entered the tree in the kernel's statistics.
    #[inline]
    pub(crate) fn count(&self, folio: &LockedFolio) {
        folio.count(folio.pages() as c_int);
    }

    /// Lists a folio of the file in the XArray, unless there is no memory for that.
    pub(crate) fn list(&self, folio: &LockedFolio) {
        let (folio, gfp) = (folio.as_ptr(), Effort::Light.gfp());
        // SAFETY: By the invariant the mapping is valid. The kernel takes only speculative
        // references through the XArray, as `try_get` does, and `never_release` makes it leave the
        // entry alone.
        unsafe { bindings::mapping_store(self.0, folio, folio, gfp) };
    }

    /// Undoes [`list`](Self::list), before another folio can take the place of this one.
    pub(crate) fn unlist(&self, folio: &LockedFolio) {
        // SAFETY: By the invariant the mapping is valid. Erasing allocates nothing.
        unsafe { bindings::mapping_store(self.0, folio.as_ptr(), ptr::null_mut(), 0) };
    }

    /// Undoes [`count`](Self::count), with one update for each run that shares its counters.
    #[inline]
    pub(crate) fn uncount<'a>(&self, mut folios: impl Iterator<Item = &'a LockedFolio>) {
        let Some(mut first) = folios.next() else {
            return;
        };
        let mut pages = first.pages() as c_int;
        for folio in folios {
            if !folio.shares_counters(first) {
                first.count(-pages);
                (first, pages) = (folio, 0);
            }
            pages += folio.pages() as c_int;
        }
        first.count(-pages);
    }

    /// Whether `folio` is part of the file. Only the folio lock keeps the answer true.
    #[inline]
    pub(crate) fn holds(&self, folio: &Folio) -> bool {
        // SAFETY: The folio is alive.
        unsafe { mapping_of(folio.as_ptr()) }.load(Ordering::Relaxed) == self.0
    }

    /// Whether `seen`, found under the tree lock, is a folio that has been detached.
    #[inline]
    pub(crate) fn has_lost(&self, seen: Seen) -> bool {
        // SAFETY: A `Seen` points into the memory map.
        seen.folio()
            .is_some_and(|folio| unsafe { mapping_of(folio) }.load(Ordering::Relaxed) != self.0)
    }

    /// Takes a reference to the folio that was `seen` starting at `index`, if it is still there.
    ///
    /// Folios are freed without a grace period, so this one may have become anything. A failure
    /// means that the tree has changed or is changing: look again.
    #[inline]
    pub(crate) fn try_get(&self, seen: Seen, index: u64, _: &rcu::Guard) -> Option<Folio> {
        let folio = seen.folio()?;
        // SAFETY: Under RCU any page of the memory map allows a speculative reference, as the
        // kernel's own cache takes them. With the reference held the page is not reused, so if it
        // is attached here it is one of ours.
        unsafe {
            if !bindings::folio_try_get(folio) {
                return None;
            }
            if mapping_of(folio).load(Ordering::Acquire) == self.0
                && index_of(folio).load(Ordering::Relaxed) as u64 == index
            {
                return Some(Folio::from_raw(folio));
            }
            bindings::folio_put(folio);
        }
        None
    }

    /// Reads up to `bytes` of a hole, and says how many `to` took.
    pub(crate) fn copy_zeros(bytes: usize, to: &mut IovIterDest<'_>) -> usize {
        // SAFETY: The iterator is a valid destination.
        unsafe { bindings::iov_iter_zero(bytes, to.as_raw()) }
    }

    /// Faults in the next `bytes` of `from`, and says whether any of them can be read.
    pub(crate) fn fault_in(bytes: usize, from: &mut IovIterSource<'_>) -> bool {
        // SAFETY: The iterator is a valid source.
        unsafe { bindings::fault_in_iov_iter_readable(from.as_raw(), bytes) < bytes }
    }
}
