// SPDX-License-Identifier: GPL-2.0

//! Attributes that use every rule of merging and splitting, and seeded random calls with them.

use crate::rng::{Rng, Source};
use maple_rs::space::{
    AddressSpace, Attributes, Direction, Error, Layout, Relocate, Removed, Request, Target,
};
use maple_rs::tree::Env;

pub(crate) const PAGE: u64 = 4096;
pub(crate) const HUGE: u64 = 4 * PAGE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    /// Merges with its like.
    Anonymous,
    /// Has an offset, which must continue for two to merge. Refuses [`Mapping::EXECUTE`].
    File,
    /// Has a guard gap below.
    Stack,
    /// Has a guard gap above.
    RisingStack,
    /// Never merges.
    Device,
    /// Never merges, and has pages of size [`HUGE`].
    Huge,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Mapping {
    pub(crate) kind: Kind,
    pub(crate) rights: u8,
    /// In pages, and zero unless this is a file.
    pub(crate) offset: u16,
}

impl Mapping {
    pub(crate) const HEAP: Self = Self::new(Kind::Anonymous, 0);
    pub(crate) const EXECUTE: u8 = 2;

    pub(crate) const fn new(kind: Kind, rights: u8) -> Self {
        Self {
            kind,
            rights,
            offset: 0,
        }
    }

    pub(crate) fn with_rights(self, rights: u8) -> Result<Self, Error> {
        match (self.kind, rights) {
            (Kind::File, Self::EXECUTE) => Err(Error::Denied),
            _ => Ok(Self { rights, ..self }),
        }
    }
}

impl Attributes for Mapping {
    const CACHE_GUARDS: bool = true;

    fn advance(&self, bytes: u64) -> Self {
        let pages = if self.kind == Kind::File {
            bytes / PAGE
        } else {
            0
        };
        let offset = self.offset.wrapping_add(pages as u16);
        Self { offset, ..*self }
    }

    fn merges_with(&self, len: u64, next: &Self) -> bool {
        !matches!(self.kind, Kind::Device | Kind::Huge) && self.advance(len) == *next
    }

    fn page_size(&self) -> Option<u64> {
        (self.kind == Kind::Huge).then_some(HUGE)
    }

    fn guard_below(&self) -> u64 {
        3 * PAGE * u64::from(self.kind == Kind::Stack)
    }

    fn guard_above(&self) -> u64 {
        2 * PAGE * u64::from(self.kind == Kind::RisingStack)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) enum Call {
    Map(Request, Mapping),
    Unmap(u64, u64),
    Protect(u64, u64, u8),
    Brk(u64),
    Remap(u64, u64, u64, Relocate),
}

/// The address that a call mapped, or zero, and what it removed.
pub(crate) type Outcome<E> = Result<(u64, Removed<Mapping, E>), Error>;

impl Call {
    pub(crate) fn run<E: Env>(
        self,
        space: &mut AddressSpace<Mapping, E>,
        flags: E::Flags,
    ) -> Outcome<E> {
        let mapped = match self {
            Self::Map(request, mapping) => space.map(request, &mapping, flags)?,
            Self::Remap(start, old, new, how) => space.remap(start, old, new, how, flags)?,
            Self::Unmap(start, len) => return Ok((0, space.unmap(start, len, flags)?)),
            Self::Brk(to) => return Ok((0, space.brk(to, &Mapping::HEAP, flags)?)),
            Self::Protect(start, len, rights) => {
                space.protect(start, len, flags, |old| old.with_rights(rights))?;
                return Ok((0, Removed::default()));
            }
        };
        Ok((mapped.start, mapped.removed))
    }
}

/// Seeded layouts and calls for an address space of so many pages. One call in ten has bad input.
pub(crate) struct Generator {
    rng: Rng,
    pages: u64,
}

impl Source for Generator {
    fn below(&mut self, bound: u64) -> u64 {
        self.rng.below(bound)
    }
}

impl Generator {
    pub(crate) fn new(seed: u64, pages: usize) -> Self {
        Self {
            rng: Rng(seed),
            pages: pages as u64,
        }
    }

    pub(crate) fn layout(&mut self) -> Layout {
        let end = self.pages * PAGE;
        let floor = self.pick([0, 2 * PAGE]);
        Layout {
            bottom_up_from: self.pick([floor, end / 4]),
            top_down_from: self.pick([end, end / 4 * 3]),
            direction: self.pick([Direction::TopDown, Direction::BottomUp]),
            max_regions: self.pages as usize / self.pick([1, 1, 8]),
            ..Layout::new(PAGE, floor, end)
        }
    }

    fn spoil(&mut self, good: u64) -> u64 {
        let end = self.pages * PAGE;
        match self.below(25) {
            0 => self.pick([0, good + 1, end - PAGE, end, 1 << 63, !(PAGE - 1), u64::MAX]),
            _ => good,
        }
    }

    fn address(&mut self) -> u64 {
        let unit = self.pick([PAGE, PAGE, HUGE]);
        let good = (self.below(self.pages) * PAGE) & !(unit - 1);
        self.spoil(good)
    }

    fn len(&mut self) -> u64 {
        let most = match self.below(40) {
            0 => self.pages / 4,
            1..=8 => 12,
            _ => 3,
        };
        let good = (1 + self.below(most)) * PAGE;
        self.spoil(good)
    }

    fn request(&mut self) -> Request {
        let at = self.address();
        let (fixed, free) = (Target::Fixed(at), Target::FixedNoReplace(at));
        let align = self.pick([1, 1, 1, 1, 2 * PAGE, 8 * PAGE]);
        Request {
            len: self.len(),
            target: self.pick([Target::Anywhere, Target::Hint(at), fixed, fixed, free]),
            align: self.spoil(align),
            guard: self.pick([0, 0, 0, PAGE, 4 * PAGE]),
            direction: self.pick([None, Some(Direction::TopDown), Some(Direction::BottomUp)]),
        }
    }

    fn mapping(&mut self, request: &Request) -> Mapping {
        use Kind::*;
        let rare = self.pick([Stack, RisingStack, Device, Device, Huge]);
        let kind = self.pick([Anonymous, Anonymous, File, rare]);
        let mapping = Mapping::new(kind, self.below(2) as u8);
        match request.target {
            // An offset that follows the address lets files merge.
            Target::Fixed(start) => mapping.advance(start),
            _ => mapping,
        }
    }

    pub(crate) fn call(&mut self, program_break: u64) -> Call {
        match self.below(16) {
            0..=5 => {
                let request = self.request();
                Call::Map(request, self.mapping(&request))
            }
            6..=7 => Call::Unmap(self.address(), self.len()),
            8..=11 => Call::Protect(self.address(), self.len(), self.pick([0, 0, 1, 1, 2])),
            12 => {
                let near = (program_break + self.below(6 * PAGE)).saturating_sub(3 * PAGE);
                Call::Brk(self.spoil(near))
            }
            _ => {
                let (old, other, to) = (self.len(), self.len(), Relocate::To(self.address()));
                let how = self.pick([Relocate::Never, Relocate::IfNeeded, to, to]);
                Call::Remap(self.address(), old, self.pick([old, other, other]), how)
            }
        }
    }
}
