// SPDX-License-Identifier: GPL-2.0

//! Mapping, unmapping, protecting and moving the break.

use super::access::{Cursor, Writer};
use super::address_space::Books;
use super::draft::{Coverage, Draft, Piece};
use super::layout::{is_aligned, round_up};
use super::removed::Gather;
use super::sink::{Now, Sink};
use super::store::Store;
use super::{AddressSpace, Attributes, Error, Policy, Removed, Request, Target};
use crate::tree::Env;
use core::ops::Range;

/// The result of [`AddressSpace::map`] and [`AddressSpace::remap`].
pub struct Mapped<A: Attributes, E: Env> {
    /// The address of the mapping.
    pub start: u64,
    /// What it replaced, and what was cut off its end.
    pub removed: Removed<A, E>,
}

impl<A: Attributes, E: Env, P: Policy> AddressSpace<A, E, P> {
    /// Returns the address at which [`Self::map`] would put `request`, as `get_unmapped_area` does.
    ///
    /// # Errors
    ///
    /// - [`Error::Invalid`] for a length of 0, an alignment that is no power of two, or a fixed address
    ///   that lacks it.
    /// - [`Error::NoRoom`] if no free range will do, or a fixed one leaves the address space.
    /// - [`Error::BelowFloor`] for a fixed address below the layout's floor.
    /// - [`Error::Occupied`] if [`Target::FixedNoReplace`] meets a region.
    /// - Those of the policy, such as [`Error::SliceInUse`].
    pub fn find_room(&mut self, request: Request, attributes: &A) -> Result<u64, Error> {
        let (mut writer, books) = self.open()?;
        Ok(books
            .find_room(&mut writer, &request, None, attributes)?
            .start)
    }

    /// Returns the address at which [`Self::map_within`] would put `request`.
    ///
    /// # Errors
    ///
    /// Those of [`Self::find_room`], and of the window as for [`Self::map_within`].
    pub fn find_room_within(
        &mut self,
        request: Request,
        window: Range<u64>,
        attributes: &A,
    ) -> Result<u64, Error> {
        let (mut writer, books) = self.open()?;
        Ok(books
            .find_room(&mut writer, &request, Some(window), attributes)?
            .start)
    }

    /// Maps a range, and merges it with its neighbours where it can, as `mmap` does.
    ///
    /// # Errors
    ///
    /// - Those of [`Self::find_room`].
    /// - [`Error::Invalid`] if it would split a huge page.
    /// - [`Error::TooManyRegions`] or [`Error::NoMemory`].
    pub fn map(
        &mut self,
        request: Request,
        attributes: &A,
        flags: E::Flags,
    ) -> Result<Mapped<A, E>, Error> {
        let (mut writer, books) = self.open()?;
        books.map(&mut writer, &mut Now, &request, None, attributes, flags)
    }

    /// As [`Self::map`], but inside `window`, as with `MAP_32BIT`.
    ///
    /// The window takes the place of the layout's: a search starts at its own end, and it may reach
    /// beyond [`Layout::window_end`](super::Layout::window_end). A hint below it counts as its start,
    /// and one above it is dropped.
    ///
    /// # Errors
    ///
    /// Those of [`Self::map`]; [`Error::Invalid`] if `window` is empty; and [`Error::NoRoom`] if the
    /// mapping cannot lie inside it.
    pub fn map_within(
        &mut self,
        request: Request,
        window: Range<u64>,
        attributes: &A,
        flags: E::Flags,
    ) -> Result<Mapped<A, E>, Error> {
        let (mut writer, books) = self.open()?;
        books.map(
            &mut writer,
            &mut Now,
            &request,
            Some(window),
            attributes,
            flags,
        )
    }

    /// Unmaps whatever lies in `len` bytes from `start`, as `munmap` does, and returns it.
    ///
    /// # Errors
    ///
    /// - [`Error::Invalid`] if `start` is unaligned, or the range is empty, leaves the address space or
    ///   would split a huge page.
    /// - [`Error::TooManyRegions`] or [`Error::NoMemory`].
    pub fn unmap(&mut self, start: u64, len: u64, flags: E::Flags) -> Result<Removed<A, E>, Error> {
        let (mut writer, books) = self.open()?;
        books.unmap(&mut writer, &mut Now, books.unmappable(start, len)?, flags)
    }

    /// Gives new attributes to `len` bytes from `start`, all mapped, as `mprotect` does.
    ///
    /// `change` gets the attributes of each region's part, in order, and returns the new ones,
    /// which must keep the page size. It may refuse the whole call, say with [`Error::Denied`].
    ///
    /// # Errors
    ///
    /// - [`Error::Invalid`] if `start` is unaligned, or a huge page would be split or resized.
    /// - [`Error::NoRoom`] if the range overflows, and [`Error::Unmapped`] if it has a hole.
    /// - That of `change`; [`Error::TooManyRegions`] or [`Error::NoMemory`].
    pub fn protect(
        &mut self,
        start: u64,
        len: u64,
        flags: E::Flags,
        change: impl FnMut(&A) -> Result<A, Error>,
    ) -> Result<(), Error> {
        let (mut writer, books) = self.open()?;
        books.protect(&mut writer, &mut Now, start, len, flags, change)
    }

    /// Moves the program break to `to`, as `brk` does, and returns what that unmapped.
    ///
    /// `attributes` are those at the start of the heap. A growing heap stays a page away from the
    /// next region and its guard gap.
    ///
    /// # Errors
    ///
    /// - [`Error::NoRoom`] if `to` is below the heap, or the heap cannot grow that far.
    /// - [`Error::Unmapped`] if nothing is mapped in the part to give back.
    /// - Those of [`Self::map`] at a fixed address, or of [`Self::unmap`].
    pub fn brk(
        &mut self,
        to: u64,
        attributes: &A,
        flags: E::Flags,
    ) -> Result<Removed<A, E>, Error> {
        let (mut writer, books) = self.open()?;
        books.brk(&mut writer, &mut Now, to, attributes, flags)
    }
}

impl<P: Policy> Books<P> {
    #[inline(always)]
    pub(super) fn map<A: Attributes, E: Env>(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        sink: &mut impl Sink<A, E>,
        request: &Request,
        window: Option<Range<u64>>,
        attributes: &A,
        flags: E::Flags,
    ) -> Result<Mapped<A, E>, Error> {
        let range = self.find_room(writer, request, window, attributes)?;
        let start = range.start;
        self.admit(attributes);
        let mut removed = Gather::new(flags);
        let mut draft = Draft::new(Coverage::new(writer), 0..0, flags);
        draft.put(Piece::new(range, attributes.clone()), |old| {
            removed.push(old)
        })?;
        self.store(draft.finish()?, writer, sink, flags)?;
        sink.placed(&mut self.policy);
        let removed = removed.finish();
        Ok(Mapped { start, removed })
    }

    #[inline(always)]
    pub(super) fn protect<A: Attributes, E: Env>(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        sink: &mut impl Sink<A, E>,
        start: u64,
        len: u64,
        flags: E::Flags,
        mut change: impl FnMut(&A) -> Result<A, Error>,
    ) -> Result<(), Error> {
        let mut rest = self.pages(start, len)?.ok_or(Error::NoRoom)?;
        let mut draft = Draft::new(Coverage::new(writer), 0..0, flags);
        while !rest.is_empty() {
            let entry = draft
                .coverage
                .cursor
                .at(rest.start)
                .ok_or(Error::Unmapped)?;
            let part = rest.start..rest.end.min(entry.last + 1);
            rest.start = part.end;
            let old = entry.value.attributes_at(part.start);
            let new = change(&old)?;
            if new.page_size() != old.page_size() {
                return Err(Error::Invalid);
            }
            if new != old {
                self.admit(&new);
                draft.put(Piece::new(part, new), |_| Ok(()))?;
            }
        }
        self.store(draft.finish()?, writer, sink, flags)
    }

    #[inline(always)]
    pub(super) fn brk<A: Attributes, E: Env>(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        sink: &mut impl Sink<A, E>,
        to: u64,
        attributes: &A,
        flags: E::Flags,
    ) -> Result<Removed<A, E>, Error> {
        let (page_size, heap) = (self.page_size_of(attributes), self.heap.clone());
        let ends = round_up(heap.end, page_size).zip(round_up(to, page_size));
        let ends = ends.filter(|&(_, new)| heap.start <= to && new <= self.layout.end);
        let (old, new) = ends.ok_or(Error::NoRoom)?;

        let mut removed = Removed::default();
        if new < old {
            Cursor::new(writer).first(new..old).ok_or(Error::Unmapped)?;
            removed = self.unmap(writer, sink, new..old, flags)?;
        } else if new > old {
            if let Some(next) = Cursor::new(writer).next_from(old) {
                let limit = next
                    .first
                    .saturating_sub(next.value.attributes.guard_below());
                if limit.saturating_sub(new) < self.layout.page_size {
                    return Err(Error::NoRoom);
                }
            }
            let request = Request::new(new - old).at(Target::Fixed(old));
            let range = self.place(writer, &request, page_size)?;
            self.admit(attributes);
            let mut draft = Draft::new(Coverage::new(writer), 0..0, flags);
            draft.put(
                Piece::new(range, attributes.advance(old - heap.start)),
                |_| Ok(()),
            )?;
            self.store(draft.finish()?, writer, sink, flags)?;
            sink.placed(&mut self.policy);
        }
        self.heap.end = to;
        Ok(removed)
    }

    /// Returns the pages that an unmap of `len` bytes from `start` takes.
    #[inline]
    pub(super) fn unmappable(&self, start: u64, len: u64) -> Result<Range<u64>, Error> {
        let range = self.pages(start, len)?;
        let range = range.filter(|range| !range.is_empty() && range.end <= self.layout.end);
        range.ok_or(Error::Invalid)
    }

    /// Returns `len` bytes from the aligned `start` as whole pages, unless that overflows.
    #[inline]
    fn pages(&self, start: u64, len: u64) -> Result<Option<Range<u64>>, Error> {
        if !is_aligned(start, self.layout.page_size) {
            return Err(Error::Invalid);
        }
        let len = round_up(len, self.layout.page_size);
        Ok(len.and_then(|len| Some(start..start.checked_add(len)?)))
    }

    #[inline]
    fn find_room<A: Attributes, E: Env>(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        request: &Request,
        window: Option<Range<u64>>,
        attributes: &A,
    ) -> Result<Range<u64>, Error> {
        let page_size = self.page_size_of(attributes);
        let range = match window {
            Some(window) => self.place_within(writer, request, window, page_size),
            None => self.place(writer, request, page_size),
        }?;
        let replaces = matches!(request.target, Target::Fixed(_));
        if !replaces && Cursor::new(writer).first(range.clone()).is_some() {
            return Err(Error::Occupied);
        }
        Ok(range)
    }

    #[inline]
    pub(super) fn store<A: Attributes, E: Env>(
        &mut self,
        store: Option<Store<A, E>>,
        writer: &mut Writer<'_, A, E>,
        sink: &mut impl Sink<A, E>,
        flags: E::Flags,
    ) -> Result<(), Error> {
        if let Some(store) = store {
            let len = self.count(store.gained, store.lost)?;
            sink.store(writer, store, flags)?;
            self.len = len;
        }
        Ok(())
    }

    pub(super) fn unmap<A: Attributes, E: Env>(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        sink: &mut impl Sink<A, E>,
        range: Range<u64>,
        flags: E::Flags,
    ) -> Result<Removed<A, E>, Error> {
        let (mut coverage, mut removed) = (Coverage::new(writer), Gather::new(flags));
        // The holes at both ends are left out of the store, so that it stays in one leaf if it can.
        let mut mapped = range.end..range.start;
        coverage.cover(range, |old| {
            mapped = mapped.start.min(old.range.start)..old.range.end;
            removed.push(old)
        })?;
        let len = self.count(coverage.goes_on.into(), coverage.starts)?;
        if !mapped.is_empty() {
            sink.clear(writer, mapped, flags)?;
        }
        self.len = len;
        Ok(removed.finish())
    }
}
