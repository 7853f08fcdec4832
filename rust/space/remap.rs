// SPDX-License-Identifier: GPL-2.0

//! Resizing and moving a mapping, as `mremap` does.

use super::access::{Cursor, Writer};
use super::address_space::Books;
use super::draft::{Coverage, Draft, Piece};
use super::layout::{is_aligned, round_up};
use super::removed::Gather;
use super::sink::{Now, Sink};
use super::{AddressSpace, Attributes, Error, Layout, Mapped, Policy, Removed, Request, Target};
use crate::tree::Env;
use core::ops::Range;

/// Whether [`AddressSpace::remap`] moves a mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Relocate {
    /// It stays where it is.
    Never,
    /// It moves if it cannot grow where it is: `MREMAP_MAYMOVE`.
    IfNeeded,
    /// It moves to this address, in place of what is there: `MREMAP_FIXED`.
    To(u64),
}

/// The arguments of a remap.
#[derive(Clone, Copy)]
pub(super) struct Remap {
    pub(super) start: u64,
    pub(super) old_len: u64,
    pub(super) new_len: u64,
    pub(super) how: Relocate,
}

impl Remap {
    /// Rounds the lengths up to `page_size`, and checks what can be checked without the regions.
    fn in_pages(self, page_size: u64, layout: &Layout) -> Result<Self, Error> {
        let lens = round_up(self.old_len, page_size).zip(round_up(self.new_len, page_size));
        let (old_len, new_len) = lens.ok_or(Error::Invalid)?;
        let sound = is_aligned(self.start, page_size)
            && (1..=layout.end).contains(&new_len)
            && match self.how {
                Relocate::To(to) => {
                    is_aligned(to, page_size)
                        && to <= layout.end - new_len
                        && (to + new_len <= self.start || self.start.saturating_add(old_len) <= to)
                }
                Relocate::Never | Relocate::IfNeeded => true,
            };
        let rounded = Self {
            old_len,
            new_len,
            ..self
        };
        sound.then_some(rounded).ok_or(Error::Invalid)
    }
}

impl<A: Attributes, E: Env, P: Policy> AddressSpace<A, E, P> {
    /// Resizes or moves the `old_len` bytes from `start`, as `mremap` does.
    ///
    /// The part that is kept must lie in one region, except in a move that keeps the length. That
    /// takes any regions of one page size, and leaves alone what lies under the holes between them.
    ///
    /// Readers see the mapping at its new address before it goes from the old one.
    ///
    /// # Errors
    ///
    /// - [`Error::Invalid`] for an unaligned address, a length of 0, a target that overlaps the source
    ///   or leaves the address space, or huge pages that would grow, be split or be mixed with others.
    /// - [`Error::NoSuchRegion`] if `start` is unmapped, or the part to keep is not in one region.
    /// - [`Error::NoRoom`] if it can neither grow nor move.
    /// - Those of [`Self::map`] at the target.
    pub fn remap(
        &mut self,
        start: u64,
        old_len: u64,
        new_len: u64,
        how: Relocate,
        flags: E::Flags,
    ) -> Result<Mapped<A, E>, Error> {
        let (mut writer, books) = self.open()?;
        let call = Remap {
            start,
            old_len,
            new_len,
            how,
        };
        books.remap(&mut writer, &mut Now, call, flags)
    }
}

impl<P: Policy> Books<P> {
    #[inline(always)]
    pub(super) fn remap<A: Attributes, E: Env>(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        sink: &mut impl Sink<A, E>,
        call: Remap,
        flags: E::Flags,
    ) -> Result<Mapped<A, E>, Error> {
        let Remap { start, how, .. } = call;
        let call = call.in_pages(self.layout.page_size, &self.layout)?;
        let entry = Cursor::new(writer).at(start);
        let entry = entry.ok_or(Error::NoSuchRegion)?;
        let region = entry.first..entry.last + 1;
        let page_size = self.page_size_of(&entry.value.attributes);

        let call = call.in_pages(page_size, &self.layout)?;
        let Remap {
            old_len, new_len, ..
        } = call;
        let (grows, shrinks) = (new_len > old_len, new_len < old_len);
        if old_len == 0 || (grows && page_size != self.layout.page_size) {
            return Err(Error::Invalid);
        }
        let needs_one_region = grows || (shrinks && matches!(how, Relocate::To(_)));
        if needs_one_region && old_len.min(new_len) > region.end - start {
            return Err(Error::NoSuchRegion);
        }
        if shrinks && old_len > self.layout.end - start {
            return Err(Error::Invalid);
        }

        let mut removed = Removed::default();
        if let Relocate::To(to) = how {
            return self.relocate(writer, sink, call, Target::Fixed(to), page_size, flags);
        } else if shrinks {
            removed = self.unmap(writer, sink, start + new_len..start + old_len, flags)?;
        } else if grows {
            let extra = start + old_len..start.saturating_add(new_len);
            if !self.extend(writer, sink, region.start, extra, flags)? {
                return match how {
                    Relocate::Never => Err(Error::NoRoom),
                    _ => self.relocate(writer, sink, call, Target::Anywhere, page_size, flags),
                };
            }
        }
        Ok(Mapped { start, removed })
    }

    /// Grows the region at `start` over `extra`, unless that is in use or out of its reach.
    #[inline(never)]
    fn extend<A: Attributes, E: Env>(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        sink: &mut impl Sink<A, E>,
        start: u64,
        extra: Range<u64>,
        flags: E::Flags,
    ) -> Result<bool, Error> {
        if Cursor::new(writer).first(extra.clone()).is_some() {
            return Ok(false);
        }
        let request = Request::new(extra.end - start).at(Target::Fixed(start));
        let Ok(range) = self.place(writer, &request, self.layout.page_size) else {
            return Ok(false);
        };
        let mut draft = Draft::new(Coverage::new(writer), 0..0, flags);
        let entry = draft
            .coverage
            .cursor
            .first(range.clone())
            .ok_or(Error::NoSuchRegion)?;
        draft.put(Piece::like(range, &entry), |_| Ok(()))?;
        self.store(draft.finish()?, writer, sink, flags)?;
        sink.placed(&mut self.policy);
        Ok(true)
    }

    /// Stores at the target, which may fail, and then clears the source, which cannot.
    #[inline(never)]
    fn relocate<A: Attributes, E: Env>(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        sink: &mut impl Sink<A, E>,
        call: Remap,
        target: Target,
        page_size: u64,
        flags: E::Flags,
    ) -> Result<Mapped<A, E>, Error> {
        let mut removed = Gather::new(flags);
        let source = self.survey(writer, call, page_size, &mut removed)?;
        let resized = call.new_len != call.old_len;
        let len = if resized {
            call.new_len
        } else {
            source.kept_end - call.start
        };
        let to = self.place(writer, &Request::new(len).at(target), page_size)?;
        if target == Target::Anywhere && Cursor::new(writer).first(to.clone()).is_some() {
            return Err(Error::Occupied);
        }

        let moved = |address: u64| to.start + (address - call.start);
        let mut draft = Draft::new(Coverage::new(writer), source.range.clone(), flags);
        let end = if resized {
            to.end
        } else {
            moved(source.first_end)
        };
        draft.put(Piece::new(to.start..end, source.attributes), |old| {
            removed.push(old)
        })?;
        let mut rest = source.first_end..source.kept_end;
        while let Some(entry) = draft.coverage.cursor.first(rest.clone()) {
            rest.start = rest.end.min(entry.last + 1);
            let attributes = entry.value.attributes_at(entry.first);
            let piece = Piece::new(moved(entry.first)..moved(rest.start), attributes);
            draft.skip_to(piece.range.start)?;
            draft.put(piece, |old| removed.push(old))?;
        }
        let store = draft.finish()?.ok_or(Error::NoSuchRegion)?;

        let goes_on = source.goes_on && to.start != source.range.end;
        let count = self.count(
            store.gained + usize::from(goes_on),
            store.lost + source.starts,
        )?;
        let cuts = goes_on && source.starts == 0 && to.end != call.start;
        sink.relocate(writer, store, source.range, cuts, flags)?;
        self.len = count;
        sink.placed(&mut self.policy);
        let (start, removed) = (to.start, removed.finish());
        Ok(Mapped { start, removed })
    }

    /// Goes over the source of a move, and gathers the tail that it loses.
    fn survey<A: Attributes, E: Env>(
        &self,
        writer: &mut Writer<'_, A, E>,
        call: Remap,
        page_size: u64,
        removed: &mut Gather<A, E>,
    ) -> Result<Source<A>, Error> {
        let end = call.start.saturating_add(call.old_len);
        let tail = end.min(call.start.saturating_add(call.new_len))..end;
        let (mut coverage, mut kept) = (Coverage::new(writer), call.start..tail.start);
        let first = coverage.take(&mut kept)?.ok_or(Error::NoSuchRegion)?;
        let mut kept_end = first.range.end;
        coverage.cover(kept, |piece| {
            kept_end = piece.range.end;
            let alike = self.page_size_of(&piece.attributes()) == page_size;
            alike.then_some(()).ok_or(Error::Invalid)
        })?;
        let mut range = call.start..kept_end;
        coverage.cover(tail, |old| {
            range.end = old.range.end;
            removed.push(old)
        })?;
        Ok(Source {
            range,
            attributes: first.attributes(),
            first_end: first.range.end,
            kept_end,
            starts: coverage.starts,
            goes_on: coverage.goes_on,
        })
    }
}

/// What a move takes away.
struct Source<A> {
    /// From its first mapped address to its last.
    range: Range<u64>,
    /// The attributes and the end of the first piece that moves, and the end of the last.
    attributes: A,
    first_end: u64,
    kept_end: u64,
    /// As in [`Coverage`].
    starts: usize,
    goes_on: bool,
}
