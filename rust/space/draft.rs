// SPDX-License-Identifier: GPL-2.0

//! Splitting and merging: works out, without changing anything, what a call must store.
//!
//! Regions are counted by their starts. A call adds those of the pieces that merge with nothing
//! before them, and takes away those that it covers.

use super::access::{add_range, Cursor, Writer};
use super::layout::is_aligned;
use super::region::{Found, Record, Shared};
use super::store::{Content, Store};
use super::{Attributes, Error};
use crate::tree::{Builder, Env, Padded, RcuArc, RcuRef, Tree};
use core::ops::Range;

/// A region to be, or a part of one that is.
pub(super) struct Piece<'a, A, E: Env> {
    pub(super) range: Range<u64>,
    origin: Origin<'a, A, E>,
}

enum Origin<'a, A, E: Env> {
    Old(RcuRef<'a, Record<A>, E>),
    New(A),
}

impl<'a, A: Attributes, E: Env> Piece<'a, A, E> {
    #[inline]
    pub(super) fn new(range: Range<u64>, attributes: A) -> Self {
        let origin = Origin::New(attributes);
        Self { range, origin }
    }

    /// Returns `range` with the attributes of `entry`, which must not start after it.
    #[inline]
    pub(super) fn like(range: Range<u64>, entry: &Found<'a, A, E>) -> Self {
        let origin = Origin::Old(entry.value);
        Self { range, origin }
    }

    #[inline]
    pub(super) fn attributes(&self) -> A {
        match &self.origin {
            Origin::Old(record) => record.attributes_at(self.range.start),
            Origin::New(attributes) => attributes.clone(),
        }
    }

    #[inline]
    fn merges_with(&self, next: &Self) -> bool {
        let len = self.range.end - self.range.start;
        self.range.end == next.range.start && self.attributes().merges_with(len, &next.attributes())
    }

    /// Returns a record for this piece: the one that it has, or else a new one.
    #[inline]
    pub(super) fn into_record(self, flags: E::Flags) -> Result<Shared<A, E>, Error> {
        let attributes = match self.origin {
            Origin::New(attributes) => attributes,
            Origin::Old(record) => match record.try_share() {
                Some(shared) => return Ok(Padded(shared)),
                None => record.attributes_at(self.range.start),
            },
        };
        let range = self.range;
        Ok(Padded(RcuArc::new(Record { range, attributes }, flags)?))
    }

    /// Returns a record that has the range of this piece.
    pub(super) fn into_exact_record(mut self, flags: E::Flags) -> Result<Shared<A, E>, Error> {
        if matches!(self.origin, Origin::Old(record) if record.range != self.range) {
            self.origin = Origin::New(self.attributes());
        }
        self.into_record(flags)
    }
}

/// Goes over the regions that a call covers, with the writer's own cursor.
pub(super) struct Coverage<'a, A: Attributes, E: Env> {
    /// For searches that cover nothing.
    pub(super) cursor: Cursor<'a, A, E>,
    /// How many regions start in what has been covered.
    pub(super) starts: usize,
    /// Whether the last region that was covered goes on beyond that.
    pub(super) goes_on: bool,
}

impl<'a, A: Attributes, E: Env> Coverage<'a, A, E> {
    #[inline]
    pub(super) fn new(writer: &'a mut Writer<'_, A, E>) -> Self {
        Self {
            cursor: Cursor::new(writer),
            starts: 0,
            goes_on: false,
        }
    }

    /// Covers the first piece of a region in `rest`, and leaves in `rest` what comes after it.
    pub(super) fn take(&mut self, rest: &mut Range<u64>) -> Result<Option<Piece<'a, A, E>>, Error> {
        let Some(entry) = self.cursor.first(rest.clone()) else {
            return Ok(None);
        };
        let range = entry.first.max(rest.start)..(entry.last + 1).min(rest.end);
        let page_size = entry.value.attributes.page_size();
        if page_size.is_some_and(|size| !is_aligned(range.start | range.end, size)) {
            return Err(Error::Invalid);
        }
        self.starts += usize::from(range.start == entry.first);
        self.goes_on = range.end <= entry.last;
        rest.start = range.end;
        Ok(Some(Piece::like(range, &entry)))
    }

    /// Covers `range`, and passes each piece of a region there to `each`.
    #[inline]
    pub(super) fn cover(
        &mut self,
        mut range: Range<u64>,
        mut each: impl FnMut(Piece<'a, A, E>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        while let Some(piece) = self.take(&mut range)? {
            each(piece)?;
        }
        Ok(())
    }
}

/// The most regions that a move stores again to stay one write. It leaves a longer run alone.
///
/// Each further write reserves about as much memory as it takes to store this many.
const fn longest_kept<E: Env>() -> usize {
    E::FANOUT * E::FANOUT
}

/// Collects new regions in ascending order, and merges them with each other and their neighbours.
pub(super) struct Draft<'a, A: Attributes, E: Env> {
    pub(super) coverage: Coverage<'a, A, E>,
    /// Regions here are about to be unmapped, so they are no neighbours.
    leaving: Range<u64>,
    /// Where the latest write starts.
    start: u64,
    /// The latest piece, which the next may yet merge into.
    open: Option<Piece<'a, A, E>>,
    /// The pieces before it. Most calls have none.
    closed: Option<Builder<Shared<A, E>, E>>,
    /// The ranges of the writes before the latest. Only a move over many other regions has any.
    earlier: Tree<u64, E>,
    starts: usize,
    flags: E::Flags,
}

impl<'a, A: Attributes, E: Env> Draft<'a, A, E> {
    #[inline(always)]
    pub(super) fn new(coverage: Coverage<'a, A, E>, leaving: Range<u64>, flags: E::Flags) -> Self {
        Self {
            coverage,
            leaving,
            start: 0,
            open: None,
            closed: None,
            earlier: Tree::new(),
            starts: 0,
            flags,
        }
    }

    /// Puts `piece` in the place of what is there, which goes to `removed`.
    #[inline]
    pub(super) fn put(
        &mut self,
        piece: Piece<'a, A, E>,
        removed: impl FnMut(Piece<'a, A, E>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let range = piece.range.clone();
        if let Some(open) = &self.open {
            let mut between = open.range.end..range.start;
            while let Some(kept) = self.coverage.take(&mut between)? {
                self.append(kept)?;
            }
            self.append(piece)?;
        } else {
            self.begin(piece);
        }
        self.coverage.cover(range, removed)
    }

    /// Ends the latest write if many regions lie between it and `next`, where another will begin.
    pub(super) fn skip_to(&mut self, next: u64) -> Result<(), Error> {
        let Some(open) = &self.open else {
            return Ok(());
        };
        if !self
            .coverage
            .cursor
            .has_more_than(longest_kept::<E>(), open.range.end..next)
        {
            return Ok(());
        }
        if let Some(last) = self.take_last() {
            let range = self.start..last.range.end;
            self.close(last)?;
            add_range(&mut self.earlier, range, self.flags)?;
        }
        Ok(())
    }

    #[inline]
    fn neighbour(&mut self, address: u64) -> Option<Found<'a, A, E>> {
        let stays = !self.leaving.contains(&address);
        stays.then(|| self.coverage.cursor.at(address))?
    }

    /// Opens the first piece, or lets the region before it grow.
    fn begin(&mut self, piece: Piece<'a, A, E>) {
        let Range { start, end } = piece.range;
        let before = start.checked_sub(1).and_then(|last| self.neighbour(last));
        let before = before.map(|entry| Piece::like(entry.first..start, &entry));
        let before = before.filter(|before| before.merges_with(&piece));
        self.starts += usize::from(before.is_none());
        let open = self.open.insert(before.unwrap_or(piece));
        (self.start, open.range.end) = (open.range.start, end);
    }

    fn append(&mut self, piece: Piece<'a, A, E>) -> Result<(), Error> {
        if let Some(open) = self.open.as_mut().filter(|open| open.merges_with(&piece)) {
            open.range.end = piece.range.end;
        } else if let Some(done) = self.open.replace(piece) {
            self.starts += 1;
            self.close(done)?;
        }
        Ok(())
    }

    fn close(&mut self, piece: Piece<'a, A, E>) -> Result<(), Error> {
        let closed = self.closed.get_or_insert_with(|| Builder::new(self.flags));
        Ok(closed.push(piece.range.clone(), piece.into_record(self.flags)?)?)
    }

    /// Returns the open piece, after it has taken in the region that follows it if it can.
    #[inline]
    fn take_last(&mut self) -> Option<Piece<'a, A, E>> {
        let mut last = self.open.take()?;
        let end = last.range.end;
        if let Some(entry) = self.neighbour(end) {
            self.coverage.starts += usize::from(entry.first == end);
            if last.merges_with(&Piece::like(end..entry.last + 1, &entry)) {
                last.range.end = entry.last + 1;
            } else {
                self.starts += 1;
            }
        }
        Some(last)
    }

    /// Returns the store, if there is any.
    pub(super) fn finish(&mut self) -> Result<Option<Store<A, E>>, Error> {
        let Some(last) = self.take_last() else {
            return Ok(None);
        };
        let (range, record) = (last.range.clone(), last.into_record(self.flags)?);
        let content = match self.closed.take() {
            None => Content::One(record),
            Some(mut run) => {
                run.push(range.clone(), record)?;
                let earlier = core::mem::take(&mut self.earlier);
                Content::Run(run.finish(), earlier)
            }
        };
        Ok(Some(Store {
            range: self.start..range.end,
            content,
            gained: self.starts,
            lost: self.coverage.starts,
        }))
    }
}
