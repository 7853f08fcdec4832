// SPDX-License-Identifier: GPL-2.0

//! The shape of an address space: its page size, its bounds and where searches start.

use super::Error;
use core::ops::Range;

/// The end from which a search for room starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Take the lowest range that will do.
    BottomUp,
    /// Take the highest range that will do.
    TopDown,
}

/// The shape of an address space.
///
/// Every address here is a multiple of `page_size`, with `floor < window_end <= end`, and both
/// searches start within `floor..=window_end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The unit of addresses and lengths: a power of two.
    pub page_size: u64,
    /// The lowest address that may be mapped, as `vm.mmap_min_addr`.
    pub floor: u64,
    /// The end of the address space, as `TASK_SIZE`.
    pub end: u64,
    /// Only a request that names an address above this gets one, as with `DEFAULT_MAP_WINDOW`.
    pub window_end: u64,
    /// Where a bottom-up search starts, as `TASK_UNMAPPED_BASE`.
    pub bottom_up_from: u64,
    /// Where a top-down search starts, as `mmap_base`. If it fails, a bottom-up search follows.
    pub top_down_from: u64,
    /// The direction for requests that name none, and for a region that must move to grow.
    pub direction: Direction,
    /// The most regions that there may be, as `vm.max_map_count`.
    pub max_regions: usize,
}

impl Layout {
    /// Describes the addresses `floor..end`, searched top-down, with Linux's limit on regions.
    pub const fn new(page_size: u64, floor: u64, end: u64) -> Self {
        Self {
            page_size,
            floor,
            end,
            window_end: end,
            bottom_up_from: floor,
            top_down_from: end,
            direction: Direction::TopDown,
            max_regions: 65530,
        }
    }

    /// Returns the layout of the whole pages of this one that lie in `window`.
    pub(super) fn within(&self, window: Range<u64>) -> Result<Self, Error> {
        if window.is_empty() {
            return Err(Error::Invalid);
        }
        let floor = round_up(window.start.max(self.floor), self.page_size);
        let end = window.end.min(self.end) & !(self.page_size - 1);
        let floor = floor.filter(|&floor| floor < end).ok_or(Error::NoRoom)?;
        Ok(Self {
            direction: self.direction,
            max_regions: self.max_regions,
            ..Self::new(self.page_size, floor, end)
        })
    }

    pub(super) fn check(&self) -> Result<(), Error> {
        let starts = [self.bottom_up_from, self.top_down_from];
        let addresses = self.floor | self.end | self.window_end | starts[0] | starts[1];
        let window = self.floor..=self.window_end;
        let sound = self.page_size.is_power_of_two()
            && is_aligned(addresses, self.page_size)
            && self.floor < self.window_end
            && self.window_end <= self.end
            && starts.iter().all(|start| window.contains(start));
        sound.then_some(()).ok_or(Error::Invalid)
    }
}

/// Tells whether `value` is a multiple of the power of two `unit`.
#[inline]
pub(super) fn is_aligned(value: u64, unit: u64) -> bool {
    value & unit.wrapping_sub(1) == 0
}

/// Rounds `value` up to a multiple of the power of two `unit`, unless that overflows.
#[inline]
pub(super) fn round_up(value: u64, unit: u64) -> Option<u64> {
    let mask = unit.wrapping_sub(1);
    Some(value.checked_add(mask)? & !mask)
}
