// SPDX-License-Identifier: GPL-2.0

//! References to folios, and the folio lock.
//!
//! These folios are kernel memory, charged to the allocating cgroup, and on no LRU list: the
//! kernel neither reclaims nor migrates them.

use super::Effort;
use crate::linux::bindings;
use core::{
    mem::{self, ManuallyDrop},
    ops::{Deref, Range},
    ptr::{self, NonNull},
    sync::atomic::{AtomicPtr, AtomicUsize, Ordering},
};
use kernel::{
    iov::{IovIterDest, IovIterSource},
    page::PAGE_SHIFT,
    prelude::*,
};

const DIRTY: u32 = bindings::pageflags_PG_dirty;
const HEAD: u32 = bindings::pageflags_PG_head;
const LOCKED: u32 = bindings::pageflags_PG_locked;
const MLOCKED: u32 = bindings::pageflags_PG_mlocked;
const REFERENCED: u32 = bindings::pageflags_PG_referenced;
/// Clear in a folio that is only allocated, which the kernel then neither maps nor reports.
const WRITTEN: u32 = bindings::pageflags_PG_uptodate;
/// The kernel leaves this flag to the owner of a folio.
const STORED: u32 = bindings::pageflags_PG_checked;

/// The references to a folio that only the cache and one caller have.
const UNUSED: c_int = 2;

/// What a new folio holds.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Contents {
    Zeros,
    /// What its last owner left. The caller overwrites all of it before anyone can find it.
    Stale,
}

/// A counted reference to a folio of the page cache.
///
/// # Invariants
///
/// It owns one reference to a folio that `Folio::new` made.
#[repr(transparent)]
pub struct Folio(NonNull<bindings::folio>);

// SAFETY: Any thread may drop a reference, and the folio's fields are accessed atomically.
unsafe impl Send for Folio {}
// SAFETY: As above.
unsafe impl Sync for Folio {}

/// The `mapping` field of a folio.
///
/// # Safety
///
/// `folio` points into the memory map, and does for `'a`.
#[inline]
pub(super) unsafe fn mapping_of<'a>(
    folio: *mut bindings::folio,
) -> &'a AtomicPtr<bindings::address_space> {
    // SAFETY: The field is an aligned word, which C too reads and writes whole.
    unsafe { AtomicPtr::from_ptr(&raw mut (*folio).__bindgen_anon_1.__bindgen_anon_1.mapping) }
}

/// The `index` field of a folio.
///
/// # Safety
///
/// As for [`mapping_of`].
#[inline]
pub(super) unsafe fn index_of<'a>(folio: *mut bindings::folio) -> &'a AtomicUsize {
    // SAFETY: The field is an aligned word, which C too reads and writes whole.
    unsafe {
        let fields = &raw mut (*folio).__bindgen_anon_1.__bindgen_anon_1;
        AtomicUsize::from_ptr(&raw mut (*fields).__bindgen_anon_2.index)
    }
}

/// # Safety
///
/// `folio` points into the memory map.
#[inline]
unsafe fn has_flag(folio: *mut bindings::folio, flag: u32) -> bool {
    // SAFETY: A folio starts with its word of flags, which C changes atomically.
    let flags = unsafe { AtomicUsize::from_ptr(folio.cast()) };
    flags.load(Ordering::Relaxed) & (1 << flag) != 0
}

/// # Safety
///
/// `folio` points into the memory map.
#[inline]
pub(super) unsafe fn is_written(folio: *mut bindings::folio) -> bool {
    // SAFETY: The contracts are the same.
    unsafe { has_flag(folio, WRITTEN) }
}

impl Folio {
    /// Allocates 2<sup>`order`</sup> pages.
    pub(crate) fn new(order: u32, contents: Contents, effort: Effort) -> Result<Self> {
        let mut gfp = effort.gfp() | bindings::__GFP_HIGHMEM | bindings::__GFP_HARDWALL;
        if contents == Contents::Zeros {
            gfp |= bindings::__GFP_ZERO;
        }
        // SAFETY: The allocator takes any flags, and refuses an order that is too large.
        let folio = unsafe { bindings::folio_alloc(gfp, order) };
        // INVARIANT: A new folio comes with one reference.
        NonNull::new(folio).map(Self).ok_or(ENOMEM)
    }

    /// Takes over a reference.
    ///
    /// # Safety
    ///
    /// The caller gives up one reference to a folio that `Folio::new` made.
    #[inline]
    pub(super) unsafe fn from_raw(folio: *mut bindings::folio) -> Self {
        // SAFETY: A folio is not at address zero.
        Self(unsafe { NonNull::new_unchecked(folio) })
    }

    /// Takes a new reference to the folio that `page` is part of.
    ///
    /// # Safety
    ///
    /// `page` came from [`LockedFolio::into_page`], and the caller holds a reference to it.
    pub unsafe fn of_page(page: *mut bindings::page) -> Self {
        // SAFETY: The caller's reference keeps the folio, and its mapping refuses to split it.
        unsafe {
            let folio = bindings::page_folio(page);
            bindings::folio_get(folio);
            Self::from_raw(folio)
        }
    }

    /// The C folio, which stays valid while `self` lives.
    #[inline]
    pub fn as_ptr(&self) -> *mut bindings::folio {
        self.0.as_ptr()
    }

    /// The index in its file of the folio's first page.
    #[inline]
    pub fn index(&self) -> u64 {
        // SAFETY: By the invariant the folio is alive.
        unsafe { index_of(self.as_ptr()) }.load(Ordering::Relaxed) as u64
    }

    /// How many pages it has.
    #[inline]
    pub fn pages(&self) -> u64 {
        if !self.test(HEAD) {
            return 1;
        }
        // SAFETY: By the invariant the folio is alive.
        unsafe { bindings::folio_nr_pages(self.as_ptr()) as u64 }
    }

    /// How many bytes it has.
    #[inline]
    pub fn size(&self) -> usize {
        (self.pages() as usize) << PAGE_SHIFT
    }

    /// The indices that it covers in its file.
    #[inline]
    pub fn indices(&self) -> Range<u64> {
        self.index()..self.index() + self.pages()
    }

    /// The offset in its file of its first byte.
    #[inline]
    pub fn position(&self) -> u64 {
        self.index() << PAGE_SHIFT
    }

    /// Whether it holds data that the backing store lacks.
    #[inline]
    pub fn is_dirty(&self) -> bool {
        self.test(DIRTY)
    }

    /// Whether the backing store has a copy of it, current or not.
    #[inline]
    pub(crate) fn is_stored(&self) -> bool {
        self.test(STORED)
    }

    /// Whether it was written, mapped or read in. If not, it was only allocated, and holds zeros.
    #[inline]
    pub(crate) fn is_written(&self) -> bool {
        self.test(WRITTEN)
    }

    #[inline]
    pub(crate) fn is_locked(&self) -> bool {
        self.test(LOCKED)
    }

    /// Whether nobody refers to it but `self` and the cache.
    pub(crate) fn is_unused(&self) -> bool {
        // SAFETY: By the invariant the folio is alive.
        unsafe { bindings::folio_ref_count(self.as_ptr()) == UNUSED }
    }

    /// The part of `bytes` that lies before the first page whose memory has failed.
    #[inline]
    pub(crate) fn before_poison(&self, bytes: Range<usize>) -> Range<usize> {
        if !cfg!(CONFIG_MEMORY_FAILURE) {
            return bytes;
        }
        let bytes = self.clip(bytes);
        let mut pages = bytes.start >> PAGE_SHIFT..bytes.end.div_ceil(1 << PAGE_SHIFT);
        // SAFETY: The folio is alive, and has these pages.
        let bad =
            pages.find(|&nth| unsafe { bindings::folio_page_is_poisoned(self.as_ptr(), nth) });
        bytes.start..bad.map_or(bytes.end, |nth| bytes.start.max(nth << PAGE_SHIFT))
    }

    /// Whether the memory of any of its pages has failed.
    #[inline]
    pub(crate) fn is_poisoned(&self) -> bool {
        cfg!(CONFIG_MEMORY_FAILURE) && self.before_poison(0..self.size()).end < self.size()
    }

    /// Keeps a large folio for ever if the memory of one of its pages has failed. The page
    /// allocator would hand that out again, as it holds back only a page that is freed alone.
    pub(crate) fn retire_if_poisoned(&self) {
        if self.pages() > 1 && self.is_poisoned() {
            mem::forget(self.clone());
        }
    }

    /// Adds `pages` to the file data of its node and its cgroup, as the kernel counts tmpfs's.
    #[inline]
    pub(super) fn count(&self, pages: c_int) {
        // SAFETY: By the invariant the folio is alive.
        unsafe { bindings::folio_count_as_file(self.as_ptr(), pages) };
    }

    /// Whether [`count`](Self::count) changes the same counters for both.
    #[inline]
    pub(super) fn shares_counters(&self, other: &Self) -> bool {
        // SAFETY: By the invariant both are alive.
        unsafe { bindings::folios_share_counters(self.as_ptr(), other.as_ptr()) }
    }

    #[inline]
    pub(crate) fn is_mlocked(&self) -> bool {
        self.test(MLOCKED)
    }

    #[inline]
    pub(crate) fn is_mapped(&self) -> bool {
        // SAFETY: By the invariant the folio is alive.
        unsafe { bindings::folio_mapped(self.as_ptr()) }
    }

    /// Notes a use, which saves the folio from one round of eviction.
    pub(crate) fn touch(&self) {
        self.set(REFERENCED);
    }

    /// Whether it was used since the last call.
    pub(crate) fn take_touch(&self) -> bool {
        self.clear(REFERENCED)
    }

    /// Waits for the folio lock.
    #[inline]
    pub fn lock(self) -> LockedFolio {
        // SAFETY: By the invariant the folio is alive.
        unsafe { bindings::folio_lock(self.as_ptr()) };
        // INVARIANT: It was just locked.
        LockedFolio(self)
    }

    /// Takes the folio lock if it is free, or else drops the reference.
    #[inline]
    pub(super) fn try_lock(self) -> Option<LockedFolio> {
        // SAFETY: By the invariant the folio is alive.
        if !unsafe { bindings::folio_trylock(self.as_ptr()) } {
            return None;
        }
        // INVARIANT: It was just locked.
        Some(LockedFolio(self))
    }

    /// Copies out as much of `bytes` as the folio has and `to` takes, and says how much that was.
    pub fn copy_to(&self, bytes: Range<usize>, to: &mut IovIterDest<'_>) -> usize {
        let bytes = self.clip(bytes);
        let page = self.as_ptr().cast::<bindings::page>();
        // SAFETY: A folio starts with its first page, and `bytes` lies inside it. C does the
        // copy, so a racing writer is no data race in Rust.
        unsafe { bindings::copy_page_to_iter(page, bytes.start, bytes.len(), to.as_raw()) }
    }

    fn clip(&self, bytes: Range<usize>) -> Range<usize> {
        let end = bytes.end.min(self.size());
        bytes.start.min(end)..end
    }

    #[inline]
    fn test(&self, flag: u32) -> bool {
        // SAFETY: By the invariant the folio is alive.
        unsafe { has_flag(self.as_ptr(), flag) }
    }

    /// Sets a flag, and says whether that changed it.
    fn set(&self, flag: u32) -> bool {
        // SAFETY: The folio is alive, and the flags above are its owner's to set.
        !self.test(flag) && !unsafe { bindings::folio_test_set_flag(self.as_ptr(), flag) }
    }

    /// Clears a flag, and says whether that changed it.
    fn clear(&self, flag: u32) -> bool {
        // SAFETY: The folio is alive, and the flags above are its owner's to clear.
        self.test(flag) && unsafe { bindings::folio_test_clear_flag(self.as_ptr(), flag) }
    }
}

impl Clone for Folio {
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: By the invariant the folio is alive.
        unsafe { bindings::folio_get(self.as_ptr()) };
        // INVARIANT: That took the reference.
        Self(self.0)
    }
}

impl Drop for Folio {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: By the invariant there is a reference to drop.
        unsafe { bindings::folio_put(self.as_ptr()) };
    }
}

/// A reference to a folio, and its lock. A locked folio neither leaves its cache nor gets mapped.
///
/// # Invariants
///
/// It owns the folio's lock.
#[repr(transparent)]
pub struct LockedFolio(Folio);

impl LockedFolio {
    /// Releases the lock, and keeps the reference.
    pub fn unlock(self) -> Folio {
        let folio = ManuallyDrop::new(self).as_ptr();
        // SAFETY: `self` owned the lock and a reference, and is not dropped.
        unsafe {
            bindings::folio_unlock(folio);
            Folio::from_raw(folio)
        }
    }

    /// Hands the lock and the reference to the fault handler, as the page nearest to `index`.
    pub fn into_page(self, index: u64) -> *mut bindings::page {
        let nth = index.saturating_sub(self.index()).min(self.pages() - 1);
        // SAFETY: The folio has that page.
        unsafe { bindings::folio_page(ManuallyDrop::new(self).as_ptr(), nth as usize) }
    }

    /// Copies in as much of `bytes` as it can without a page fault, and says how much that was.
    ///
    /// A fault could need this very lock. The caller marks the folio dirty.
    pub fn copy_from(&self, bytes: Range<usize>, from: &mut IovIterSource<'_>) -> usize {
        let bytes = self.clip(bytes);
        let folio = self.as_ptr();
        // SAFETY: The folio is alive, and `bytes` lies inside it.
        unsafe {
            let copied = bindings::copy_folio_from_iter_atomic(
                folio,
                bytes.start,
                bytes.len(),
                from.as_raw(),
            );
            bindings::flush_dcache_folio(folio);
            copied
        }
    }

    /// Fills a new folio: `bytes` as [`copy_from`](Self::copy_from) does, and the rest with zeros.
    ///
    /// Then it tells `keep` how much it copied. If that fails, `from` goes back to where it was.
    pub(crate) fn fill_from(
        &self,
        bytes: Range<usize>,
        from: &mut IovIterSource<'_>,
        keep: impl FnOnce(usize) -> Result,
    ) -> Result<usize> {
        let copied = self.copy_from(bytes.clone(), from);
        self.zero_within(0..bytes.start);
        self.zero_within(bytes.start + copied..self.size());
        // SAFETY: That many bytes were just taken from the iterator.
        keep(copied).inspect_err(|_| unsafe { from.revert(copied) })?;
        Ok(copied)
    }

    /// Makes its first page a copy of the `nth` of `other`, and takes on the state of that.
    pub(crate) fn copy_page_of(&self, other: &LockedFolio, nth: u64) {
        let (to, nth) = (self.as_ptr(), nth.min(other.pages() - 1) as usize);
        // SAFETY: Both folios are alive, and have these pages.
        unsafe {
            bindings::copy_highpage(to.cast(), bindings::folio_page(other.as_ptr(), nth));
            bindings::flush_dcache_folio(to);
        }
        for flag in [DIRTY, REFERENCED, STORED, WRITTEN] {
            if other.test(flag) {
                self.set(flag);
            }
        }
    }

    /// Zeroes the part of the folio that lies within `bytes` of its file.
    pub(crate) fn zero(&self, bytes: Range<u64>) {
        let offset = |position: u64| position.saturating_sub(self.position()) as usize;
        self.zero_within(offset(bytes.start)..offset(bytes.end));
    }

    fn zero_within(&self, bytes: Range<usize>) {
        let bytes = self.clip(bytes);
        if !bytes.is_empty() {
            // SAFETY: The folio is alive, and `bytes` lies inside it.
            unsafe { bindings::folio_zero_range(self.as_ptr(), bytes.start, bytes.len()) };
        }
    }

    /// Notes that it is more than allocated space.
    #[inline]
    pub(crate) fn mark_written(&self) {
        self.set(WRITTEN);
    }

    /// Marks it dirty, and says whether it was clean.
    pub(crate) fn mark_dirty(&self) -> bool {
        self.set(DIRTY)
    }

    /// Marks it clean, and makes the next write through a mapping fault.
    pub(crate) fn mark_clean(&self) {
        // SAFETY: The folio is locked, so its mapping, if it has one, is alive.
        unsafe { bindings::folio_mkclean(self.as_ptr()) };
        self.clear(DIRTY);
    }

    /// Notes that the backing store has a copy, and says whether it had none.
    pub(crate) fn mark_stored(&self) -> bool {
        self.set(STORED)
    }

    /// Parts it from its file, which makes lookups of it fail.
    #[inline]
    pub(crate) fn detach(&self) {
        // SAFETY: The folio is alive.
        unsafe { mapping_of(self.as_ptr()) }.store(ptr::null_mut(), Ordering::Relaxed);
    }

    /// Detaches it if it is clean and only `self` and the cache refer to it.
    ///
    /// Lookups fail meanwhile, and wait for the tree lock, which the caller holds.
    pub(crate) fn detach_if_unused(&self) -> bool {
        // SAFETY: The folio is alive, and a frozen count is restored below.
        if !unsafe { bindings::folio_ref_freeze(self.as_ptr(), UNUSED) } {
            return false;
        }
        // Whoever pinned the folio dirties it before letting go, so test only now.
        let clean = !self.is_dirty();
        if clean {
            self.detach();
        }
        // SAFETY: It was frozen at this count. The release publishes the null mapping.
        unsafe { bindings::folio_ref_unfreeze(self.as_ptr(), UNUSED) };
        clean
    }
}

impl Deref for LockedFolio {
    type Target = Folio;

    #[inline]
    fn deref(&self) -> &Folio {
        &self.0
    }
}

impl Drop for LockedFolio {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: By the invariant the lock is ours.
        unsafe { bindings::folio_unlock(self.as_ptr()) };
    }
}
