// SPDX-License-Identifier: GPL-2.0

//! Placement policies, which choose the address of a new mapping.

use super::{Direction, Error, Layout, Need};
use core::ops::Range;

/// What a [`Policy`] may ask about the free parts of an address space.
pub trait Holes {
    /// Finds `len` free bytes in `window` that start at a multiple of `align` and keep out of
    /// their neighbours' guard gaps.
    fn find(&mut self, window: Range<u64>, len: u64, align: u64, from: Direction) -> Option<u64>;

    /// As [`Holes::find`], but it may want the request's guard on top of its neighbours' guard gaps.
    /// So it need not try the holes that have room only for the larger of the two.
    fn find_padded(
        &mut self,
        window: Range<u64>,
        len: u64,
        align: u64,
        from: Direction,
    ) -> Option<u64> {
        self.find(window, len, align, from)
    }

    /// Tells whether `range` is free and keeps out of its neighbours' guard gaps.
    fn is_free(&mut self, range: Range<u64>) -> bool;

    /// Returns the first region that ends above `address`, widened by the guard gap below it.
    fn next_taken(&mut self, address: u64) -> Option<Range<u64>>;
}

/// Chooses the addresses of new mappings.
pub trait Policy {
    /// Returns the address for `need`, and changes nothing that a later call could notice.
    ///
    /// Unless `need` is fixed, the range must be free.
    ///
    /// # Errors
    ///
    /// The reason that no address will do, which the call then returns.
    fn place(&mut self, holes: &mut dyn Holes, layout: &Layout, need: &Need) -> Result<u64, Error>;

    /// Learns that the range which [`Self::place`] returned last is now mapped.
    fn commit(&mut self) {}
}

/// The policy of most MMUs: any page size may go anywhere.
#[derive(Clone, Copy, Debug, Default)]
pub struct Flat;

impl Policy for Flat {
    #[inline]
    fn place(&mut self, holes: &mut dyn Holes, layout: &Layout, need: &Need) -> Result<u64, Error> {
        if let Some(start) = named(holes, need) {
            return Ok(start);
        }
        search(layout, need, |window, from| {
            holes.find(window, need.len, need.align, from)
        })
        .ok_or(Error::NoRoom)
    }
}

/// As [`Flat`], but a search takes only a hole that would do however it were aligned, as in Linux.
///
/// So it is logarithmic for every length, alignment and guard, but may pass over a hole that fits.
/// Among lasting guard gaps that also takes [`CACHE_GUARDS`](super::Attributes::CACHE_GUARDS).
#[derive(Clone, Copy, Debug, Default)]
pub struct Padding;

impl Policy for Padding {
    fn place(&mut self, holes: &mut dyn Holes, layout: &Layout, need: &Need) -> Result<u64, Error> {
        if let Some(start) = named(holes, need) {
            return Ok(start);
        }
        let slack = need.align.saturating_sub(layout.page_size);
        let len = need.len.checked_add(slack).ok_or(Error::NoRoom)?;
        let start = search(layout, need, |window, from| {
            holes.find_padded(window, len, layout.page_size, from)
        });
        Ok((start.ok_or(Error::NoRoom)? + slack) & !(need.align - 1))
    }
}

/// Returns the address that `need` names, if it must or can be used.
#[inline]
pub(super) fn named(holes: &mut dyn Holes, need: &Need) -> Option<u64> {
    (need.address).filter(|&start| need.fixed || holes.is_free(start..start + need.len))
}

/// Offers `find` the windows that `need` may use, in Linux's order, until it finds an address.
#[inline]
pub(super) fn search(
    layout: &Layout,
    need: &Need,
    mut find: impl FnMut(Range<u64>, Direction) -> Option<u64>,
) -> Option<u64> {
    if need.direction == Direction::TopDown {
        // What is kept free below the end of the window is kept free below a higher limit too.
        let top = need.limit - (layout.window_end - layout.top_down_from);
        if let Some(start) = find(layout.floor..top, Direction::TopDown) {
            return Some(start);
        }
    }
    find(layout.bottom_up_from..need.limit, Direction::BottomUp)
}
