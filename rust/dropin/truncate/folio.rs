// SPDX-License-Identifier: GPL-2.0

//! A locked folio of the page cache, and the statistics that count it.

use crate::{
    bindings,
    mapping::{Locked, Mapping},
};
use core::{
    marker::PhantomData,
    ptr,
    sync::atomic::{AtomicI32, AtomicPtr, AtomicUsize, Ordering::Relaxed},
};
use kernel::{page::PAGE_SHIFT, prelude::*};

const DIRTY: usize = 1 << bindings::pageflags_PG_dirty;
const HEAD: usize = 1 << bindings::pageflags_PG_head;
const SWAP_BACKED: usize = 1 << bindings::pageflags_PG_swapbacked;
const WRITEBACK: usize = 1 << bindings::pageflags_PG_writeback;
const PRIVATE: usize = bindings::PAGE_FLAGS_PRIVATE;

/// A folio whose lock and reference are borrowed for `'a`.
///
/// # Invariants
///
/// For `'a` the holder of this has the folio's lock and a reference, so the folio is neither freed
/// nor split, nobody else attaches or detaches it, and once unmapped it stays so.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Folio<'a>(*mut bindings::folio, PhantomData<&'a ()>);

impl Folio<'_> {
    /// # Safety
    ///
    /// The caller has the folio's lock and a reference for as long as the result lives.
    #[inline(always)]
    pub(crate) unsafe fn from_raw(folio: *mut bindings::folio) -> Self {
        Self(folio, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn as_ptr(self) -> *mut bindings::folio {
        self.0
    }

    #[inline(always)]
    fn flags(self) -> usize {
        // SAFETY: A folio starts with its word of flags, which C changes atomically.
        unsafe { AtomicUsize::from_ptr(self.0.cast()) }.load(Relaxed)
    }

    /// The address of its `mapping` field: an aligned word, which C reads and writes whole.
    #[inline(always)]
    fn owner(self) -> *mut *mut bindings::address_space {
        // SAFETY: The folio is alive.
        unsafe { &raw mut (*self.0).__bindgen_anon_1.__bindgen_anon_1.mapping }
    }

    #[inline(always)]
    fn belongs_to(self, mapping: Mapping<'_>) -> bool {
        // SAFETY: The folio is alive, and the field is accessed whole.
        unsafe { AtomicPtr::from_ptr(self.owner()) }.load(Relaxed) == mapping.as_ptr()
    }

    /// The index in its file of its first page.
    #[inline(always)]
    pub(crate) fn index(self) -> u64 {
        // SAFETY: The folio is alive, and its lock keeps the index from changing.
        unsafe {
            (*self.0)
                .__bindgen_anon_1
                .__bindgen_anon_1
                .__bindgen_anon_2
                .index as u64
        }
    }

    #[inline(always)]
    fn is_large(self) -> bool {
        self.flags() & HEAD != 0
    }

    #[inline(always)]
    pub(crate) fn pages(self) -> u64 {
        if !self.is_large() {
            return 1;
        }
        // SAFETY: The folio is alive.
        unsafe { bindings::folio_nr_pages(self.0) as u64 }
    }

    #[inline(always)]
    pub(crate) fn is_dirty(self) -> bool {
        self.flags() & DIRTY != 0
    }

    #[inline(always)]
    pub(crate) fn is_under_writeback(self) -> bool {
        self.flags() & WRITEBACK != 0
    }

    /// Whether the file system has attached something to it.
    #[inline(always)]
    pub(crate) fn has_private(self) -> bool {
        self.flags() & PRIVATE != 0
    }

    #[inline(always)]
    pub(crate) fn is_mapped(self) -> bool {
        if self.is_large() {
            // SAFETY: The folio is alive.
            return unsafe { bindings::folio_mapped(self.0) };
        }
        // SAFETY: The folio is alive, and the field is an `atomic_t`.
        let count = unsafe {
            let fields = &raw mut (*self.0).__bindgen_anon_1.__bindgen_anon_1;
            AtomicI32::from_ptr((&raw mut (*fields)._mapcount).cast())
        };
        // It counts from minus one.
        count.load(Relaxed) >= 0
    }

    /// The references of the page cache, one for each page, and the one of the lock's holder.
    #[inline(always)]
    pub(crate) fn own_references(self) -> c_int {
        (self.pages() as c_int).wrapping_add(1)
    }

    /// Whether it has references other than its own and its file system's.
    #[inline(always)]
    pub(crate) fn is_held(self) -> bool {
        // SAFETY: The folio is alive, and the field is an `atomic_t`.
        let count = unsafe {
            let fields = &raw mut (*self.0).__bindgen_anon_1.__bindgen_anon_1;
            AtomicI32::from_ptr((&raw mut (*fields)._refcount).cast())
        };
        count.load(Relaxed) - c_int::from(self.has_private()) > self.own_references()
    }

    /// Whether [`detach`] can account for it. Linux's own code takes the others: hugetlb's, and
    /// those that it has a complaint about.
    #[inline(always)]
    pub(crate) fn is_ordinary(self) -> bool {
        // SAFETY: The folio is alive.
        let is_hugetlb = || unsafe { bindings::folio_test_hugetlb(self.0) };
        !(self.is_dirty() || self.is_mapped() || self.is_large() && is_hugetlb())
    }

    /// Whether the same counters count both.
    #[inline(always)]
    fn counts_with(self, other: Self) -> bool {
        let kind = |folio: Self| (folio.flags() & SWAP_BACKED, folio.is_huge());
        // SAFETY: Both folios are alive, and their locks keep their cgroups.
        kind(self) == kind(other) && unsafe { bindings::folios_share_lruvec(self.0, other.0) }
    }

    /// Whether a PMD could map it.
    #[inline(always)]
    fn is_huge(self) -> bool {
        // SAFETY: The folio is alive.
        self.is_large() && unsafe { bindings::folio_test_pmd_mappable(self.0) }
    }

    /// Takes `pages` off each counter that counts this folio of `mapping`.
    #[inline]
    fn uncount(self, mapping: Mapping<'_>, pages: u64) {
        let change = (pages as c_int).wrapping_neg();
        // SAFETY: The folio is alive, and these items are kept for each cgroup and node.
        let subtract = |item| unsafe { bindings::lruvec_stat_mod_folio(self.0, item, change) };
        let is_shmem = self.flags() & SWAP_BACKED != 0;
        subtract(bindings::node_stat_item_NR_FILE_PAGES);
        if is_shmem {
            subtract(bindings::node_stat_item_NR_SHMEM);
        }
        match (self.is_huge(), is_shmem) {
            (true, true) => subtract(bindings::node_stat_item_NR_SHMEM_THPS),
            (true, false) => subtract(bindings::node_stat_item_NR_FILE_THPS),
            (false, _) => {}
        }
        if mapping.is_kernel_file() {
            let item = bindings::node_stat_item_NR_KERNEL_FILE_PAGES;
            // SAFETY: The folio is alive.
            unsafe { bindings::mod_node_state_of(self.0, item, change) };
        }
    }
}

/// Parts folios from their file, with one update of the statistics for each run that shares them.
/// Returns their pages.
///
/// # Safety
///
/// They are ordinary folios of the mapping that have just left its XArray, under this hold of its
/// lock.
#[inline]
pub(crate) unsafe fn detach(locked: &mut Locked<'_>, folios: &[Folio<'_>]) -> u64 {
    // SAFETY: A `Folio` is a transparent pointer, and each still has its mapping.
    unsafe { bindings::trace_deletions(folios.as_ptr().cast(), folios.len()) };
    let mut total = 0u64;
    for run in folios.chunk_by(|a, b| a.counts_with(*b)) {
        let mut pages = 0u64;
        for folio in run {
            pages = pages.wrapping_add(folio.pages());
            // The index stays, since those who looked the folio up earlier rely on it.
            // SAFETY: The folio is alive and has left its XArray, and the field is accessed whole.
            unsafe { AtomicPtr::from_ptr(folio.owner()) }.store(ptr::null_mut(), Relaxed);
        }
        if let Some(folio) = run.first() {
            folio.uncount(locked.mapping(), pages);
        }
        total += pages;
    }
    // SAFETY: Folios of that many pages have left.
    unsafe { locked.subtract(total) };
    total
}

/// A locked folio that is still in its file, and is not under writeback.
///
/// # Invariants
///
/// The folio belongs to the mapping, and is not under writeback.
#[derive(Clone, Copy)]
pub(crate) struct Attached<'a> {
    folio: Folio<'a>,
    mapping: Mapping<'a>,
}

impl<'a> Attached<'a> {
    /// Writeback needs the folio's lock to start, so the answer holds.
    #[inline(always)]
    pub(crate) fn new(folio: Folio<'a>, mapping: Mapping<'a>) -> Option<Self> {
        let attached = folio.belongs_to(mapping) && !folio.is_under_writeback();
        attached.then_some(Self { folio, mapping })
    }

    /// # Safety
    ///
    /// [`new`](Self::new) has accepted the folio, which has stayed locked and attached since.
    #[inline(always)]
    pub(crate) unsafe fn new_unchecked(folio: Folio<'a>, mapping: Mapping<'a>) -> Self {
        Self { folio, mapping }
    }

    #[inline(always)]
    pub(crate) fn folio(self) -> Folio<'a> {
        self.folio
    }

    #[inline(always)]
    pub(crate) fn mapping(self) -> Mapping<'a> {
        self.mapping
    }

    /// Removes it from every page table, and keeps the private copies.
    #[inline]
    pub(crate) fn unmap(self) {
        // SAFETY: The folio is locked, and has a mapping.
        unsafe { bindings::unmap_mapping_folio(self.folio.0) };
    }

    #[inline(always)]
    fn concerns_file_system(self) -> bool {
        self.folio.has_private() || self.mapping.releases_always()
    }

    /// Asks the file system to drop what it has attached, if it can do so without waiting.
    #[inline(always)]
    pub(crate) fn release(self) -> bool {
        // SAFETY: The folio is locked, and has a mapping.
        let ask = || unsafe { bindings::filemap_release_folio(self.folio.0, 0) };
        !self.concerns_file_system() || ask() && !self.folio.has_private()
    }

    /// Tells the file system that all of the folio is cut off.
    #[inline(always)]
    pub(crate) fn invalidate(self) {
        if self.concerns_file_system() {
            let bytes = (self.folio.pages() as usize) << PAGE_SHIFT;
            // SAFETY: The folio is locked, has a mapping and is not under writeback.
            unsafe { bindings::folio_invalidate(self.folio.0, 0, bytes) };
        }
    }

    /// Marks it clean without writing it.
    #[inline(always)]
    pub(crate) fn cancel_dirty(self) {
        if !self.folio.is_dirty() {
            return;
        }
        if self.mapping.is_shmem() {
            // SAFETY: The folio is alive, and no counter has shmem's dirty pages.
            unsafe { bindings::folio_clear_dirty(self.folio.0) };
        } else {
            // SAFETY: The folio is locked, and has a mapping.
            unsafe { bindings::__folio_cancel_dirty(self.folio.0) };
        }
    }
}
