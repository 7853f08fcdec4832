// SPDX-License-Identifier: GPL-2.0

//! A plain model of an address space: an array with an element for each page.
//!
//! It needs only `core`, so the host tests and the KUnit suite share it.

use super::calls::{Call, Kind, Mapping, HUGE, PAGE};
use core::ops::Range;
use maple_rs::space::{Attributes, Direction, Error, Layout, Region, Relocate, Request, Target};

#[derive(Clone, Copy, Debug, PartialEq)]
struct Page {
    mapping: Mapping,
    /// Whether a region starts here.
    first: bool,
}

/// Regions, page by page.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pages<const N: usize>([Option<Page>; N]);

fn pages(range: Range<u64>) -> impl DoubleEndedIterator<Item = u64> {
    (range.start / PAGE..range.end / PAGE).map(|page| page * PAGE)
}

fn round_up(value: u64, unit: u64) -> Option<u64> {
    value.checked_next_multiple_of(unit)
}

fn require(condition: bool, error: Error) -> Result<(), Error> {
    condition.then_some(()).ok_or(error)
}

impl<const N: usize> Pages<N> {
    const END: u64 = N as u64 * PAGE;
    const EMPTY: Self = Self([None; N]);

    pub(crate) fn of<'a>(regions: impl Iterator<Item = Region<'a, Mapping>>) -> Self {
        let mut all = Self::EMPTY;
        for region in regions {
            all.fill(region.range(), region.attributes());
        }
        all
    }

    pub(crate) fn count(&self) -> usize {
        self.0.iter().flatten().filter(|page| page.first).count()
    }

    fn get(&self, address: u64) -> Option<Page> {
        *self.0.get((address / PAGE) as usize)?
    }

    fn set(&mut self, address: u64, page: Option<Page>) {
        self.0[(address / PAGE) as usize] = page;
    }

    fn fill(&mut self, range: Range<u64>, mapping: Mapping) {
        for address in pages(range.clone()) {
            let (mapping, first) = (
                mapping.advance(address - range.start),
                address == range.start,
            );
            self.set(address, Some(Page { mapping, first }));
        }
    }

    fn is_free(&self, range: Range<u64>) -> bool {
        range.end <= Self::END && pages(range).all(|address| self.get(address).is_none())
    }

    /// The region that holds `address`.
    pub(crate) fn region(&self, address: u64) -> Option<Range<u64>> {
        self.get(address)?;
        let continues = |address| self.get(address).is_some_and(|page| !page.first);
        let above = address / PAGE * PAGE + PAGE;
        let start = pages(0..above).rfind(|&address| !continues(address))?;
        Some(start..pages(above..Self::END + PAGE).find(|&address| !continues(address))?)
    }

    /// Makes a region end at `address`.
    fn cut(&mut self, address: u64) -> Result<(), Error> {
        if let Some(mut page) = self.get(address) {
            require(
                page.mapping.kind != Kind::Huge || address % HUGE == 0,
                Error::Invalid,
            )?;
            page.first = true;
            self.set(address, Some(page));
        }
        Ok(())
    }

    /// Merges all neighbours that may merge.
    fn merge(&mut self) {
        for address in pages(PAGE..Self::END) {
            if let (Some(low), Some(mut high)) = (self.get(address - PAGE), self.get(address)) {
                high.first &= !low.mapping.merges_with(PAGE, &high.mapping);
                self.set(address, Some(high));
            }
        }
    }

    /// Moves what is in `range` over to `removed`.
    fn take(&mut self, range: Range<u64>, removed: &mut Self) -> Result<(), Error> {
        self.cut(range.start)?;
        self.cut(range.end)?;
        for address in pages(range) {
            removed.set(address, self.get(address));
            self.set(address, None);
        }
        Ok(())
    }

    /// Whether `range` is free, and far enough from its two neighbours, or from all regions.
    fn has_room(&self, range: Range<u64>, guard: u64, from_all: bool) -> bool {
        let count = if from_all { N } else { 1 };
        let mapped = |address| Some((address, self.get(address)?.mapping));
        let mut below = pages(0..range.start).rev().filter_map(mapped).take(count);
        let mut above = pages(range.end..Self::END).filter_map(mapped).take(count);
        self.is_free(range.clone())
            && below.all(|(at, low)| at + PAGE + low.guard_above().max(guard) <= range.start)
            && above.all(|(at, high)| range.end + high.guard_below().max(guard) <= at)
    }
}

/// The state of the model, and what its latest call removed.
#[derive(Clone)]
pub(crate) struct Model<const N: usize> {
    pub(crate) layout: Layout,
    pub(crate) pages: Pages<N>,
    pub(crate) removed: Pages<N>,
    pub(crate) heap: Range<u64>,
}

impl<const N: usize> Model<N> {
    pub(crate) fn new(layout: Layout, heap: u64) -> Self {
        Self {
            layout,
            pages: Pages::EMPTY,
            removed: Pages::EMPTY,
            heap: heap..heap,
        }
    }

    /// Makes the call, and returns the address that it maps, or zero.
    ///
    /// A search may or may not use room that lies in the guard gap of a region beyond its
    /// neighbour, so the model is told which address was `chosen`, and agrees if it is right.
    pub(crate) fn apply(&mut self, call: &Call, chosen: Option<u64>) -> Result<u64, Error> {
        let (pages, heap) = (self.pages.clone(), self.heap.clone());
        self.removed = Pages::EMPTY;
        let result = match *call {
            Call::Map(request, mapping) => self.map(request, mapping, chosen),
            Call::Unmap(start, len) => self.unmap(start, len).map(|()| 0),
            Call::Protect(start, len, rights) => self.protect(start, len, rights).map(|()| 0),
            Call::Brk(to) => self.brk(to).map(|()| 0),
            Call::Remap(start, old, new, how) => self.remap(start, old, new, how, chosen),
        };
        self.pages.merge();
        let allowed = self.pages.count() <= self.layout.max_regions.max(pages.count());
        let result =
            result.and_then(|start| require(allowed, Error::TooManyRegions).map(|()| start));
        if result.is_err() {
            (self.pages, self.removed, self.heap) = (pages, Pages::EMPTY, heap);
        }
        result
    }

    fn place(&self, request: Request, unit: u64, chosen: Option<u64>) -> Result<Range<u64>, Error> {
        require(
            request.len > 0 && request.align.is_power_of_two(),
            Error::Invalid,
        )?;
        let len = round_up(request.len, unit).ok_or(Error::NoRoom)?;
        let (layout, align) = (&self.layout, request.align.max(unit));
        let ends_by = |start: u64, end| start.checked_add(len).is_some_and(|last| last <= end);
        let fits = |start, from_all| {
            self.pages
                .has_room(start..start + len, request.guard, from_all)
        };
        match request.target {
            Target::Fixed(start) | Target::FixedNoReplace(start) => {
                require(ends_by(start, layout.end), Error::NoRoom)?;
                require(start % align == 0, Error::Invalid)?;
                require(start >= layout.floor, Error::BelowFloor)?;
                return Ok(start..start + len);
            }
            Target::Hint(hint) if hint >= PAGE => {
                let start = round_up((hint / PAGE * PAGE).max(layout.floor), align);
                if let Some(start) = start.filter(|&at| ends_by(at, layout.end) && fits(at, false))
                {
                    return Ok(start..start + len);
                }
            }
            Target::Hint(_) | Target::Anywhere => {}
        }
        let top = match request.direction.unwrap_or(layout.direction) {
            Direction::TopDown => layout.top_down_from,
            Direction::BottomUp => 0,
        };
        let down = pages(layout.floor..top)
            .rev()
            .filter(|&at| ends_by(at, top));
        let up = pages(layout.bottom_up_from..layout.end).filter(|&at| ends_by(at, layout.end));
        let mut candidates = down.chain(up).filter(|at| at % align == 0);
        let start = candidates.find(|&at| fits(at, chosen != Some(at)));
        start.map(|start| start..start + len).ok_or(Error::NoRoom)
    }

    fn map(&mut self, request: Request, new: Mapping, chosen: Option<u64>) -> Result<u64, Error> {
        let range = self.place(request, new.page_size().unwrap_or(PAGE), chosen)?;
        if let Target::FixedNoReplace(_) = request.target {
            require(self.pages.is_free(range.clone()), Error::Occupied)?;
        }
        self.pages.take(range.clone(), &mut self.removed)?;
        self.pages.fill(range.clone(), new);
        Ok(range.start)
    }

    fn unmap(&mut self, start: u64, len: u64) -> Result<(), Error> {
        let end = round_up(len, PAGE).and_then(|len| start.checked_add(len));
        let end = end.filter(|&end| start % PAGE == 0 && start < end && end <= self.layout.end);
        self.pages
            .take(start..end.ok_or(Error::Invalid)?, &mut self.removed)
    }

    fn protect(&mut self, start: u64, len: u64, rights: u8) -> Result<(), Error> {
        require(start % PAGE == 0, Error::Invalid)?;
        let end = round_up(len, PAGE).and_then(|len| start.checked_add(len));
        let end = end.ok_or(Error::NoRoom)?;
        for address in pages(start..end) {
            let old = self.pages.get(address).ok_or(Error::Unmapped)?;
            let mapping = old.mapping.with_rights(rights)?;
            if mapping != old.mapping {
                if address == start {
                    self.pages.cut(start)?;
                }
                if address + PAGE == end {
                    self.pages.cut(end)?;
                }
                let first = old.first || address == start;
                self.pages.set(address, Some(Page { mapping, first }));
            }
        }
        Ok(())
    }

    fn brk(&mut self, to: u64) -> Result<(), Error> {
        require(
            self.heap.start <= to && to <= self.layout.end,
            Error::NoRoom,
        )?;
        let (old, new) = (
            self.heap.end.next_multiple_of(PAGE),
            to.next_multiple_of(PAGE),
        );
        if new < old {
            require(!self.pages.is_free(new..old), Error::Unmapped)?;
            self.pages.take(new..old, &mut self.removed)?;
        } else if new > old {
            let mapped = |at| Some((at, self.pages.get(at)?.mapping.guard_below()));
            let next = pages(old..self.layout.end).find_map(mapped);
            require(
                next.is_none_or(|(at, guard)| new + PAGE + guard <= at),
                Error::NoRoom,
            )?;
            self.pages.fill(old..new, Mapping::HEAP);
        }
        self.heap.end = to;
        Ok(())
    }

    fn remap(
        &mut self,
        start: u64,
        old: u64,
        new: u64,
        how: Relocate,
        chosen: Option<u64>,
    ) -> Result<u64, Error> {
        let end = self.layout.end;
        let sizes = round_up(old, PAGE).zip(round_up(new, PAGE));
        let (old, new) = sizes.ok_or(Error::Invalid)?;
        require(start % PAGE == 0 && 0 < new && new <= end, Error::Invalid)?;
        if let Relocate::To(to) = how {
            require(to % PAGE == 0 && to <= end - new, Error::Invalid)?;
            require(
                to + new <= start || start.saturating_add(old) <= to,
                Error::Invalid,
            )?;
        }
        let region = self.pages.region(start).ok_or(Error::NoSuchRegion)?;
        let mapping = self.pages.get(start).ok_or(Error::NoSuchRegion)?.mapping;
        let unit = mapping.page_size().unwrap_or(PAGE);
        let (old, new) = round_up(old, unit)
            .zip(round_up(new, unit))
            .ok_or(Error::Invalid)?;
        require(old > 0 && start % unit == 0, Error::Invalid)?;
        require(unit == PAGE || new <= old, Error::Invalid)?;
        if let Relocate::To(to) = how {
            let apart = to + new <= start || start.saturating_add(old) <= to;
            require(to % unit == 0 && apart, Error::Invalid)?;
        }
        if new > old || (new < old && matches!(how, Relocate::To(_))) {
            require(old.min(new) <= region.end - start, Error::NoSuchRegion)?;
        }
        require(old <= new || old <= end - start, Error::Invalid)?;

        let target = match how {
            Relocate::To(to) => Target::Fixed(to),
            _ if new == old => return Ok(start),
            _ if new < old => return self.unmap(start + new, old - new).map(|()| start),
            _ if self.pages.is_free(start + old..start + new) => {
                let whole = self.pages.get(region.start).ok_or(Error::NoSuchRegion)?;
                self.pages.fill(region.start..start + new, whole.mapping);
                return Ok(start);
            }
            Relocate::Never => return Err(Error::NoRoom),
            Relocate::IfNeeded => Target::Anywhere,
        };
        self.relocate(
            start..start.saturating_add(old).min(end),
            new,
            new == old,
            target,
            chosen,
        )
    }

    /// Moves `from` to `target`: all its regions if `whole`, or else the first with length `new`.
    fn relocate(
        &mut self,
        from: Range<u64>,
        new: u64,
        whole: bool,
        target: Target,
        chosen: Option<u64>,
    ) -> Result<u64, Error> {
        let head = self
            .pages
            .get(from.start)
            .ok_or(Error::NoSuchRegion)?
            .mapping;
        let (mut rest, mut source) = (self.pages.clone(), Pages::EMPTY);
        let kept = from.end.min(from.start + new);
        rest.take(from.start..kept, &mut source)?;
        let alike = |page: &Page| page.mapping.page_size() == head.page_size();
        require(source.0.iter().flatten().all(alike), Error::Invalid)?;
        rest.take(kept..from.end, &mut self.removed)?;

        let last = pages(from.clone()).rfind(|&at| source.get(at).is_some());
        let len = last
            .filter(|_| whole)
            .map_or(new, |last| last + PAGE - from.start);
        let unit = head.page_size().unwrap_or(PAGE);
        let to = self
            .place(Request::new(len).at(target), unit, chosen)?
            .start;
        for at in pages(from.clone()) {
            let page = source.get(at).filter(|page| page.first);
            if let Some((page, region)) = page.zip(source.region(at)) {
                let start = to + (at - from.start);
                let piece = start..start + if whole { region.end - at } else { new };
                rest.take(piece.clone(), &mut self.removed)?;
                rest.fill(piece, page.mapping);
            }
        }
        self.pages = rest;
        Ok(to)
    }
}
