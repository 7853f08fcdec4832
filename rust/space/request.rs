// SPDX-License-Identifier: GPL-2.0

//! What a caller asks of a new mapping, and the checked form in which a policy gets it.

use super::layout::{is_aligned, round_up};
use super::{Direction, Error, Layout};

/// Where a mapping should go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    /// Wherever a search finds room.
    Anywhere,
    /// At this address if there is room, and otherwise wherever a search finds some.
    Hint(u64),
    /// At this address, in place of what is there: `MAP_FIXED`.
    Fixed(u64),
    /// At this address, which must be free: `MAP_FIXED_NOREPLACE`.
    FixedNoReplace(u64),
}

/// The length and place of a new mapping.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Request {
    /// The length, which is rounded up to whole pages.
    pub len: u64,
    /// Where it should go.
    pub target: Target,
    /// A power of two that must divide its address.
    pub align: u64,
    /// The distance that a search or a hint keeps from both neighbours.
    pub guard: u64,
    /// The direction of a search, if not the layout's.
    pub direction: Option<Direction>,
}

impl Request {
    /// Asks for `len` bytes anywhere.
    pub const fn new(len: u64) -> Self {
        Self {
            len,
            target: Target::Anywhere,
            align: 1,
            guard: 0,
            direction: None,
        }
    }

    /// Sets [`Self::target`].
    pub const fn at(self, target: Target) -> Self {
        Self { target, ..self }
    }

    /// Sets [`Self::align`].
    pub const fn aligned(self, align: u64) -> Self {
        Self { align, ..self }
    }

    /// Sets [`Self::guard`].
    pub const fn guarded(self, guard: u64) -> Self {
        Self { guard, ..self }
    }

    /// Sets [`Self::direction`].
    pub const fn searching(self, direction: Direction) -> Self {
        Self {
            direction: Some(direction),
            ..self
        }
    }
}

/// A [`Request`] that has been checked against a [`Layout`] and rounded to pages.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Need {
    /// The length: a positive multiple of `page_size`.
    pub len: u64,
    /// The size of the mapping's pages.
    pub page_size: u64,
    /// A power of two, at least `page_size`, that must divide the address.
    pub align: u64,
    /// An aligned address from which `len` bytes lie between the layout's floor and `limit`.
    pub address: Option<u64>,
    /// Whether only `address` will do, free or not. Otherwise it is a hint.
    pub fixed: bool,
    /// The direction of a search.
    pub direction: Direction,
    /// The end of the layout's window, or of the address space if the request looks beyond it.
    pub limit: u64,
}

impl Need {
    #[inline]
    pub(super) fn new(request: &Request, page_size: u64, layout: &Layout) -> Result<Self, Error> {
        if request.len == 0 || !request.align.is_power_of_two() || !page_size.is_power_of_two() {
            return Err(Error::Invalid);
        }
        let mut need = Self {
            len: round_up(request.len, page_size).ok_or(Error::NoRoom)?,
            page_size,
            align: request.align.max(page_size),
            address: None,
            fixed: false,
            direction: request.direction.unwrap_or(layout.direction),
            limit: layout.window_end,
        };
        match request.target {
            Target::Anywhere => {}
            Target::Hint(hint) => need.prefer(hint & !(layout.page_size - 1), layout),
            Target::Fixed(start) | Target::FixedNoReplace(start) => need.fix(start, layout)?,
        }
        Ok(need)
    }

    /// Takes a hint as Linux does: zero is none, and one that cannot be met is dropped.
    #[inline]
    fn prefer(&mut self, hint: u64, layout: &Layout) {
        if hint == 0 {
            return;
        }
        let start = round_up(hint.max(layout.floor), self.align);
        if start.is_none_or(|start| start >= layout.window_end) {
            self.limit = layout.end;
        }
        self.address = start.filter(|start| self.len <= self.limit.saturating_sub(*start));
    }

    #[inline]
    fn fix(&mut self, start: u64, layout: &Layout) -> Result<(), Error> {
        if self.len > layout.end.saturating_sub(start) {
            return Err(Error::NoRoom);
        }
        if !is_aligned(start, self.align) {
            return Err(Error::Invalid);
        }
        if start < layout.floor {
            return Err(Error::BelowFloor);
        }
        if start + self.len > layout.window_end {
            self.limit = layout.end;
        }
        self.address = Some(start);
        self.fixed = true;
        Ok(())
    }
}
