// SPDX-License-Identifier: GPL-2.0

//! Finding free ranges, and storing into them.

use super::entry::ends;
use super::raw::{check_gap, GapRequest};
use super::value::meter;
use super::{Env, Error, Refused, Value, Writer};
use core::ops::RangeBounds;

/// The distance that a search keeps from both neighbours, in a tree whose values have margins.
#[derive(Clone, Copy)]
pub(crate) struct Clearance {
    pub(crate) guard: u64,
    /// No entry's margin below it is larger than the first, and none above it than the second.
    pub(crate) widest: (u64, u64),
}

const NO_GUARD: Option<&Clearance> = None;

impl<T: Value, E: Env> Writer<'_, T, E> {
    /// Makes the tree keep its gaps from now on, as its first search does.
    ///
    /// That reads every leaf, once. Afterwards each write brings the gaps up to date, so no search has
    /// to. A copy of such a tree keeps its gaps too.
    #[inline]
    pub fn keep_gaps(&mut self) {
        if !self.keeps_gaps() {
            // INVARIANT: The holes are measured before this writer does anything else.
            self.tree.note_gaps_kept();
            self.measure_gaps();
        }
    }

    /// Reads every leaf, and asks each value for its margins again.
    pub(crate) fn measure_gaps(&mut self) {
        self.editor(E::NOWAIT).measure_all();
    }

    /// Whether the tree keeps its gaps.
    #[inline(always)]
    pub fn keeps_gaps(&self) -> bool {
        self.tree.keeps_gaps()
    }

    /// Returns the lowest multiple of `align` at which `size` indices inside `window` are free.
    ///
    /// The tree keeps its gaps from then on, and a search is logarithmic. With an alignment that
    /// holds if `size` is 1 or `align`, and also if all entries begin and end at multiples of some
    /// power of two that is at least `size` or `align`. Otherwise the search may try each hole on its
    /// way that has `size` indices; [`Writer::gap_padded`] never does.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidRange`] if `size` is 0 or larger than `window`, or `align` is no power of two.
    /// - [`Error::NoRoom`] if no hole will do.
    ///
    /// # Examples
    ///
    /// ```
    /// use maple_rs::host::Heap;
    /// use maple_rs::tree::{Error, Tree};
    ///
    /// let mut tree = Tree::<u64, Heap>::new();
    /// let mut writer = tree.write();
    /// writer.insert(0..10, 1, ())?;
    /// writer.insert(20..30, 2, ())?;
    ///
    /// assert_eq!(writer.gap(4, ..40, 8), Ok(16));
    /// assert_eq!(writer.gap_back(4, ..40, 8), Ok(32));
    /// assert_eq!(writer.gap_padded(4, ..40, 8), Err(Error::NoRoom));
    ///
    /// assert_eq!(writer.alloc(4, ..40, 3, ())?, 10);
    /// assert_eq!(writer.alloc_back(4, ..40, 4, ())?, 36);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn gap(
        &mut self,
        size: u64,
        window: impl RangeBounds<u64>,
        align: u64,
    ) -> Result<u64, Error> {
        self.search::<false>(size, ends(window)?, align, NO_GUARD)
    }

    /// As [`Writer::gap`], but returns the highest.
    ///
    /// # Errors
    ///
    /// As for [`Writer::gap`].
    #[inline]
    pub fn gap_back(
        &mut self,
        size: u64,
        window: impl RangeBounds<u64>,
        align: u64,
    ) -> Result<u64, Error> {
        self.search::<true>(size, ends(window)?, align, NO_GUARD)
    }

    /// As [`Writer::gap`], but takes only a hole that would do however it were aligned, as Linux
    /// does: one with `size + align - 1` indices inside `window`. It is logarithmic for every size.
    ///
    /// # Errors
    ///
    /// As for [`Writer::gap`].
    #[inline]
    pub fn gap_padded(
        &mut self,
        size: u64,
        window: impl RangeBounds<u64>,
        align: u64,
    ) -> Result<u64, Error> {
        self.search_padded::<false>(size, ends(window)?, align)
    }

    /// As [`Writer::gap_padded`], but returns the highest.
    ///
    /// # Errors
    ///
    /// As for [`Writer::gap`].
    #[inline]
    pub fn gap_back_padded(
        &mut self,
        size: u64,
        window: impl RangeBounds<u64>,
        align: u64,
    ) -> Result<u64, Error> {
        self.search_padded::<true>(size, ends(window)?, align)
    }

    /// Stores `value` in the lowest `size` free indices inside `window`, and returns the first.
    ///
    /// # Errors
    ///
    /// Those of [`Writer::gap`], and [`Error::NoMemory`] if an allocation fails.
    pub fn alloc(
        &mut self,
        size: u64,
        window: impl RangeBounds<u64>,
        value: T,
        flags: E::Flags,
    ) -> Result<u64, Refused<T>> {
        let first = self.gap(size, window, 1);
        // SAFETY: The search has just found them free.
        unsafe { self.claim(first, size, value, flags) }
    }

    /// Stores `value` in the highest `size` free indices inside `window`, and returns the first.
    ///
    /// # Errors
    ///
    /// Those of [`Writer::gap`], and [`Error::NoMemory`] if an allocation fails.
    pub fn alloc_back(
        &mut self,
        size: u64,
        window: impl RangeBounds<u64>,
        value: T,
        flags: E::Flags,
    ) -> Result<u64, Refused<T>> {
        let first = self.gap_back(size, window, 1);
        // SAFETY: The search has just found them free.
        unsafe { self.claim(first, size, value, flags) }
    }

    /// Stores `value` at the first free index of `window` from `next` on, or else from the start of
    /// the window. Returns that index, and moves `next` past it.
    ///
    /// # Errors
    ///
    /// Those of [`Writer::gap`], and [`Error::NoMemory`] if an allocation fails.
    pub fn alloc_cyclic(
        &mut self,
        next: &mut u64,
        window: impl RangeBounds<u64>,
        value: T,
        flags: E::Flags,
    ) -> Result<u64, Refused<T>> {
        let index = ends(window).and_then(|window| self.gap_cyclic(*next, 1, window, 1));
        // SAFETY: The search has just found it free.
        let index = unsafe { self.claim(index, 1, value, flags) }?;
        *next = index.wrapping_add(1);
        Ok(index)
    }

    /// Returns the first start of a free range from `next` on, or else the lowest.
    #[inline(always)]
    pub(super) fn gap_cyclic(
        &mut self,
        next: u64,
        size: u64,
        (min, max): (u64, u64),
        align: u64,
    ) -> Result<u64, Error> {
        let from = min.max(next);
        self.keep_gaps();
        // Mostly the next index is free, which takes less to see than a search.
        if (size, align) == (1, 1) && from <= max && self.meet(from, from).is_none() {
            return Ok(from);
        }
        let onward = self.gap(size, from..=max, align);
        onward.or_else(|_| self.gap(size, min..=max, align))
    }

    /// Returns the lowest or the highest start of a free range.
    #[inline(never)]
    pub(crate) fn search<const BACK: bool>(
        &mut self,
        size: u64,
        window: (u64, u64),
        align: u64,
        clearance: Option<&Clearance>,
    ) -> Result<u64, Error> {
        // SAFETY: This is the only writer, and lends no value until the search is over.
        let meter = unsafe { meter::<T>(self.keeps_gaps()) };
        let mut request = GapRequest::new(meter.spacing.for_search(), size, window, align)?;
        if let Some(clearance) = clearance.filter(|_| T::HAS_GAP_MARGINS) {
            request = request.guarded(clearance.guard, clearance.widest, T::CACHES_GAP_MARGINS);
        }
        if !meter.keeps_gaps {
            self.keep_gaps();
        }
        let start = self
            .position
            .walker()
            .gap::<BACK, _>(&self.tree.root, request);
        start.ok_or(Error::NoRoom)
    }

    /// Returns the aligned start in a free range that has room for `size` at any alignment.
    fn search_padded<const BACK: bool>(
        &mut self,
        size: u64,
        window: (u64, u64),
        align: u64,
    ) -> Result<u64, Error> {
        check_gap(size, window, align)?;
        let slack = align.wrapping_sub(1);
        let padded = size.checked_add(slack).ok_or(Error::NoRoom)?;
        let start = self.search::<BACK>(padded, window, 1, NO_GUARD);
        Ok(start.map_err(|_| Error::NoRoom)?.wrapping_add(slack) & !slack)
    }

    /// Stores in the `size` indices that a search found free.
    ///
    /// # Safety
    ///
    /// They are still free.
    pub(super) unsafe fn claim(
        &mut self,
        first: Result<u64, Error>,
        size: u64,
        value: T,
        flags: E::Flags,
    ) -> Result<u64, Refused<T>> {
        let range = first.map(|first| (first, first.wrapping_add(size.wrapping_sub(1))));
        // SAFETY: The write meets no entry.
        unsafe { self.put(range, value, flags, ()) }?;
        Ok(first.unwrap_or_default())
    }
}
