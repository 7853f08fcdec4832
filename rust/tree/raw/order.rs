// SPDX-License-Identifier: GPL-2.0

//! The order of a leaf's entries, packed into a word so that one store changes it.

#![forbid(unsafe_code)]

/// A *rank* counts entries in the order of their indices; a *slot* is where one is kept.
///
/// Nibble `r` holds the slot of the entry of rank `r`. The nibbles after the last entry, of which
/// there are at least two, hold [`END`].
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Order(pub(super) u64);

/// The slot that follows the last entry. It compares as above every index.
pub(super) const END: usize = 15;

impl Order {
    pub(super) const EMPTY: Self = Self(u64::MAX);

    /// The order of `len` entries that are each in the slot of their rank.
    #[inline(always)]
    pub(super) fn sorted(len: u32) -> Self {
        Self(0xfedc_ba98_7654_3210 | above(len))
    }

    /// Returns the slot at `rank`. Ranks wrap, so the one before the first holds [`END`] too.
    #[inline(always)]
    pub(super) fn slot(self, rank: u32) -> usize {
        (self.0.wrapping_shr(rank.wrapping_mul(4)) & 15) as usize
    }

    /// Drops the first `count` ranks.
    #[inline(always)]
    pub(super) fn skip(self, count: u32) -> Self {
        // The top nibble is `END`, so the sign fills in more of it.
        Self((self.0 as i64).wrapping_shr(count.wrapping_mul(4)) as u64)
    }

    /// Moves every rank down by `count`, and the lowest ones to the top.
    #[inline(always)]
    pub(super) fn rotate(self, count: u32) -> Self {
        Self(self.0.rotate_right(count.wrapping_mul(4)))
    }

    /// Puts the `count` lowest nibbles of `slots`, which has no others, before the first rank.
    #[inline(always)]
    pub(super) fn prepend(self, slots: u64, count: u32) -> Self {
        Self(self.0.wrapping_shl(count.wrapping_mul(4)) | slots)
    }

    /// Keeps the first `count` ranks, and continues with `rest`.
    #[inline(always)]
    pub(super) fn join(self, count: u32, rest: Self) -> Self {
        Self((self.0 & !above(count)) | rest.0.wrapping_shl(count.wrapping_mul(4)))
    }
}

/// The slots of an order that are still to come, in one direction.
///
/// The nibbles are inverted, so that shifting fills in [`END`], and the word is zero at the end.
pub(super) struct Remaining<const BACK: bool>(u64);

impl<const BACK: bool> Remaining<BACK> {
    pub(super) const NONE: Self = Self(0);

    #[inline(always)]
    pub(super) fn all(order: Order) -> Self {
        let unused = if BACK { order.0.leading_ones() & !3 } else { 0 };
        Self((!order.0).wrapping_shl(unused))
    }

    /// The slots after that of `rank`, or before it.
    #[inline(always)]
    pub(super) fn beyond(order: Order, rank: u32) -> Self {
        Self(match BACK {
            true => (!order.0 & !above(rank)).rotate_right(rank.wrapping_mul(4)),
            false => !order.skip(rank).0 >> 4,
        })
    }

    #[inline(always)]
    pub(super) fn next(&mut self) -> Option<usize> {
        let slots = Some(self.0).filter(|&slots| slots != 0)?;
        self.0 = if BACK { slots << 4 } else { slots >> 4 };
        Some(Order(!slots).slot(if BACK { 15 } else { 0 }))
    }
}

/// The bits of `rank` and of all ranks above it.
#[inline(always)]
fn above(rank: u32) -> u64 {
    u64::MAX.wrapping_shl(rank.wrapping_mul(4))
}
