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

    /// Returns the number of entries.
    #[inline(always)]
    pub(super) fn len(self) -> u32 {
        16 - self.0.leading_ones() / 4
    }

    /// Drops the first `count` ranks.
    #[inline(always)]
    pub(super) fn skip(self, count: u32) -> Self {
        // The top nibble is `END`, so the sign fills in more of it.
        Self((self.0 as i64).wrapping_shr(count.wrapping_mul(4)) as u64)
    }

    /// Puts `slot` before the first rank.
    #[inline(always)]
    pub(super) fn prepend(self, slot: usize) -> Self {
        Self((self.0 << 4) | slot as u64)
    }

    /// Keeps the first `count` ranks, and continues with `rest`.
    #[inline(always)]
    pub(super) fn join(self, count: u32, rest: Self) -> Self {
        Self((self.0 & !above(count)) | rest.0.wrapping_shl(count.wrapping_mul(4)))
    }
}

/// The bits of `rank` and of all ranks above it.
#[inline(always)]
fn above(rank: u32) -> u64 {
    u64::MAX.wrapping_shl(rank.wrapping_mul(4))
}
