// SPDX-License-Identifier: GPL-2.0

//! Sets of slices, and the search for room inside one.
//!
//! Slices are numbered in one row: the 16 low ones, then the high ones, of which the first starts
//! at 4 GiB. Every loop here runs over the words that a range touches, and no further.

use crate::space::{policy, Direction, Holes, Layout, Need};
use core::ops::Range;

const LOW_SHIFT: u32 = 28;
const HIGH_SHIFT: u32 = 40;
const LOW: usize = 16;
const HIGH: usize = 4096;
const BITS: usize = u64::BITS as usize;
const WORDS: usize = Mask::SLICES.div_ceil(BITS);

/// A set of slices. At 520 bytes, it is passed by reference and kept off the stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mask([u64; WORDS]);

impl Mask {
    /// The number of slices.
    pub const SLICES: usize = LOW + HIGH;
    /// The end of the last slice: 4 PiB.
    pub const END: u64 = Self::start_of(Self::SLICES);
    /// No slice.
    pub const EMPTY: Self = Self([0; WORDS]);
    /// Every slice.
    pub const FULL: Self = Self([u64::MAX; WORDS]);

    /// Returns the number of the slice that holds `address`.
    #[inline]
    pub const fn slice_of(address: u64) -> usize {
        if address >> LOW_SHIFT < LOW as u64 {
            (address >> LOW_SHIFT) as usize
        } else {
            LOW + (address >> HIGH_SHIFT) as usize
        }
    }

    /// Returns the first address of a slice.
    #[inline]
    pub const fn start_of(slice: usize) -> u64 {
        if slice <= LOW {
            (slice as u64) << LOW_SHIFT
        } else {
            ((slice - LOW) as u64) << HIGH_SHIFT
        }
    }

    /// Returns the slices that `addresses` touch.
    #[inline]
    pub fn slices_of(addresses: &Range<u64>) -> Range<usize> {
        let end = addresses.end.min(Self::END);
        if addresses.start >= end {
            return 0..0;
        }
        Self::slice_of(addresses.start)..Self::slice_of(end - 1) + 1
    }

    /// Tells whether `slice` is in the set.
    #[inline]
    pub fn contains(&self, slice: usize) -> bool {
        self.word(slice / BITS) >> (slice % BITS) & 1 != 0
    }

    /// Adds `slice` to the set, or takes it out.
    #[inline]
    pub fn set(&mut self, slice: usize, present: bool) {
        if let Some(word) = self.0.get_mut(slice / BITS) {
            *word = *word & !(1 << (slice % BITS)) | u64::from(present) << (slice % BITS);
        }
    }

    /// Finds room for `need` in the slices of this set, whatever its hint.
    pub fn find_room(&self, holes: &mut dyn Holes, layout: &Layout, need: &Need) -> Option<u64> {
        policy::search(layout, need, |window, from| {
            self.find_in(holes, need, window, from)
        })
    }

    /// Tries each run of neighbouring slices in `window`.
    fn find_in(
        &self,
        holes: &mut dyn Holes,
        need: &Need,
        window: Range<u64>,
        from: Direction,
    ) -> Option<u64> {
        let mut rest = Self::slices_of(&window);
        loop {
            let run = match from {
                Direction::BottomUp => self.take_lowest_run(&mut rest),
                Direction::TopDown => self.take_highest_run(&mut rest),
            }?;
            let start = Self::start_of(run.start).max(window.start);
            let end = Self::start_of(run.end).min(window.end);
            if let Some(found) = holes.find(start..end, need.len, need.align, from) {
                return Some(found);
            }
        }
    }

    fn take_lowest_run(&self, rest: &mut Range<usize>) -> Option<Range<usize>> {
        let start = self.lowest(rest.clone(), true)?;
        rest.start = self.lowest(start..rest.end, false).unwrap_or(rest.end);
        Some(start..rest.start)
    }

    fn take_highest_run(&self, rest: &mut Range<usize>) -> Option<Range<usize>> {
        let end = self.highest(rest.clone(), true)? + 1;
        let absent = self.highest(rest.start..end, false);
        rest.end = absent.map_or(rest.start, |slice| slice + 1);
        Some(rest.end..end)
    }

    /// Tells whether all of `slices` are in the set.
    #[inline]
    pub(super) fn covers(&self, slices: Range<usize>) -> bool {
        self.lowest(slices, false).is_none()
    }

    /// Adds all of `slices`.
    pub(super) fn insert(&mut self, slices: Range<usize>) {
        self.update(slices, |_, _| u64::MAX);
    }

    /// Becomes equal to `other` within `slices`.
    pub(super) fn copy_from(&mut self, other: &Self, slices: Range<usize>) {
        self.update(slices, |index, _| other.word(index));
    }

    /// Adds, or takes out, those of `slices` that are in `other`.
    pub(super) fn set_all(&mut self, other: &Self, slices: Range<usize>, present: bool) {
        self.update(slices, |index, word| match present {
            true => word | other.word(index),
            false => word & !other.word(index),
        });
    }

    #[inline]
    fn lowest(&self, slices: Range<usize>, present: bool) -> Option<usize> {
        words(slices).find_map(|(index, wanted)| {
            let bits = self.matching(index, present) & wanted;
            (bits != 0).then(|| index * BITS + bits.trailing_zeros() as usize)
        })
    }

    #[inline]
    fn highest(&self, slices: Range<usize>, present: bool) -> Option<usize> {
        words(slices).rev().find_map(|(index, wanted)| {
            let bit = (self.matching(index, present) & wanted).checked_ilog2()?;
            Some(index * BITS + bit as usize)
        })
    }

    #[inline]
    fn update(&mut self, slices: Range<usize>, new: impl Fn(usize, u64) -> u64) {
        for (index, wanted) in words(slices) {
            if let Some(word) = self.0.get_mut(index) {
                *word = *word & !wanted | new(index, *word) & wanted;
            }
        }
    }

    #[inline]
    fn matching(&self, index: usize, present: bool) -> u64 {
        self.word(index) ^ if present { 0 } else { u64::MAX }
    }

    #[inline]
    fn word(&self, index: usize) -> u64 {
        self.0.get(index).copied().unwrap_or(0)
    }
}

/// Yields the index of each word that `slices` touch, with the bits that stand for them.
#[inline]
fn words(slices: Range<usize>) -> impl DoubleEndedIterator<Item = (usize, u64)> {
    let (first, last) = (slices.start, slices.end.wrapping_sub(1));
    let end = if slices.is_empty() {
        0
    } else {
        last / BITS + 1
    };
    (first / BITS..end).map(move |index| {
        let mut wanted = u64::MAX;
        if index == first / BITS {
            wanted <<= first % BITS;
        }
        if index == last / BITS {
            wanted &= u64::MAX >> (BITS - 1 - last % BITS);
        }
        (index, wanted)
    })
}
