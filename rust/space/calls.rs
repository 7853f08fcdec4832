// SPDX-License-Identifier: GPL-2.0

//! Mapping, unmapping, protecting and moving the break.

use super::access::{clear, Cursor, Writer};
use super::address_space::Books;
use super::draft::{Coverage, Draft, Piece};
use super::layout::{is_aligned, round_up};
use super::removed::Gather;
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
    pub fn find_room(&mut self, request: Request, attributes: &A) -> Result<u64, Error> {
        let (mut writer, books) = self.open()?;
        Ok(books.find_room(&mut writer, &request, attributes)?.start)
    }

    /// Maps a range, and merges it with its neighbours where it can, as `mmap` does.
    pub fn map(
        &mut self,
        request: Request,
        attributes: &A,
        flags: E::Flags,
    ) -> Result<Mapped<A, E>, Error> {
        let (mut writer, books) = self.open()?;
        let range = books.find_room(&mut writer, &request, attributes)?;
        let start = range.start;
        books.admit(attributes);
        let mut removed = Gather::new(flags);
        let mut draft = Draft::new(Coverage::new(&mut writer), 0..0, flags);
        draft.put(Piece::new(range, attributes.clone()), |old| {
            removed.push(old)
        })?;
        books.store(draft.finish()?, &mut writer, flags)?;
        books.policy.commit();
        let removed = removed.finish();
        Ok(Mapped { start, removed })
    }

    /// Unmaps whatever lies in `len` bytes from `start`, as `munmap` does, and returns it.
    pub fn unmap(&mut self, start: u64, len: u64, flags: E::Flags) -> Result<Removed<A, E>, Error> {
        let (mut writer, books) = self.open()?;
        let range = books
            .pages(start, len)?
            .filter(|range| range.end <= books.layout.end);
        let range = range.filter(|range| !range.is_empty());
        books.unmap(&mut writer, range.ok_or(Error::Invalid)?, flags)
    }

    /// Gives new attributes to `len` bytes from `start`, all mapped, as `mprotect` does.
    ///
    /// `change` gets the attributes of each region's part, in order, and returns the new ones,
    /// which must keep the page size. It may refuse the whole call, say with [`Error::Denied`].
    pub fn protect(
        &mut self,
        start: u64,
        len: u64,
        flags: E::Flags,
        mut change: impl FnMut(&A) -> Result<A, Error>,
    ) -> Result<(), Error> {
        let (mut writer, books) = self.open()?;
        let mut rest = books.pages(start, len)?.ok_or(Error::NoRoom)?;
        let mut draft = Draft::new(Coverage::new(&mut writer), 0..0, flags);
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
                books.admit(&new);
                draft.put(Piece::new(part, new), |_| Ok(()))?;
            }
        }
        books.store(draft.finish()?, &mut writer, flags)
    }

    /// Moves the program break to `to`, as `brk` does, and returns what that unmapped.
    ///
    /// `attributes` are those at the start of the heap. A growing heap stays a page away from the
    /// next region and its guard gap.
    pub fn brk(
        &mut self,
        to: u64,
        attributes: &A,
        flags: E::Flags,
    ) -> Result<Removed<A, E>, Error> {
        let (mut writer, books) = self.open()?;
        let (page_size, heap) = (books.page_size_of(attributes), books.heap.clone());
        let ends = round_up(heap.end, page_size).zip(round_up(to, page_size));
        let ends = ends.filter(|&(_, new)| heap.start <= to && new <= books.layout.end);
        let (old, new) = ends.ok_or(Error::NoRoom)?;

        let mut removed = Removed::default();
        if new < old {
            Cursor::new(&mut writer)
                .first(new..old)
                .ok_or(Error::Unmapped)?;
            removed = books.unmap(&mut writer, new..old, flags)?;
        } else if new > old {
            if let Some(next) = Cursor::new(&mut writer).next_from(old) {
                let limit = next
                    .first
                    .saturating_sub(next.value.attributes.guard_below());
                if limit.saturating_sub(new) < books.layout.page_size {
                    return Err(Error::NoRoom);
                }
            }
            let request = Request::new(new - old).at(Target::Fixed(old));
            let range = books.place(&mut writer, &request, page_size)?;
            books.admit(attributes);
            let mut draft = Draft::new(Coverage::new(&mut writer), 0..0, flags);
            draft.put(
                Piece::new(range, attributes.advance(old - heap.start)),
                |_| Ok(()),
            )?;
            books.store(draft.finish()?, &mut writer, flags)?;
            books.policy.commit();
        }
        books.heap.end = to;
        Ok(removed)
    }
}

impl<P: Policy> Books<P> {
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
        attributes: &A,
    ) -> Result<Range<u64>, Error> {
        let range = self.place(writer, request, self.page_size_of(attributes))?;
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
        flags: E::Flags,
    ) -> Result<(), Error> {
        if let Some(store) = store {
            let len = self.count(store.gained, store.lost)?;
            store.apply(writer, flags)?;
            self.len = len;
        }
        Ok(())
    }

    pub(super) fn unmap<A: Attributes, E: Env>(
        &mut self,
        writer: &mut Writer<'_, A, E>,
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
            clear(writer, mapped, flags)?;
        }
        self.len = len;
        Ok(removed.finish())
    }
}
