// SPDX-License-Identifier: GPL-2.0

//! The order of a leaf's entries, packed into a word so that one store changes it.

/// Where in its leaf an entry is kept. A *rank* counts entries in the order of their indices.
///
/// # Invariants
///
/// It is one nibble.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Slot(usize);

impl Slot {
    /// The slot that follows the last entry. It compares as above every index.
    pub(super) const END: Self = Self(15);

    /// Returns the slot with a number, which must be that of one that holds entries.
    #[inline(always)]
    pub(super) fn new(number: usize) -> Self {
        debug_assert!(number < 15);
        Self(number & 15)
    }

    #[inline(always)]
    fn lowest(nibbles: u64) -> Self {
        Self((nibbles & 15) as usize)
    }

    #[inline(always)]
    pub(super) fn number(self) -> usize {
        self.0
    }

    #[inline(always)]
    pub(super) fn bit(self) -> u32 {
        1 << self.0
    }
}

/// Nibble `r` holds the slot of the entry of rank `r`. The nibbles after the last entry, of which
/// there are at least two, hold [`Slot::END`].
///
/// So its top bit is set. Without that it is a dense leaf's, and only [`Order::is_dense`] applies.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Order(pub(super) u64);

impl Order {
    /// The order of `len` entries that are each in the slot of their rank.
    #[inline(always)]
    pub(super) fn sorted(len: u32) -> Self {
        Self(0xfedc_ba98_7654_3210 | above(len))
    }

    #[inline(always)]
    pub(super) fn is_dense(self) -> bool {
        self.0 as i64 >= 0
    }

    #[inline(always)]
    pub(super) fn len(self) -> u32 {
        // One more bit keeps the word from being zero, and the nibbles move up to make room for it.
        (((!self.0) << 4) | 1).ilog2() / 4
    }

    /// Returns the slot at `rank`. Ranks wrap, so the one before the first is the end too.
    #[inline(always)]
    pub(super) fn slot(self, rank: u32) -> Slot {
        Slot::lowest(self.0.wrapping_shr(rank.wrapping_mul(4)))
    }

    /// Drops the first `count` ranks.
    #[inline(always)]
    pub(super) fn skip(self, count: u32) -> Self {
        // The top nibble is `END`, so the sign fills in more of it.
        Self((self.0 as i64).wrapping_shr(count.wrapping_mul(4)) as u64)
    }

    /// Keeps the first `count` ranks.
    #[inline(always)]
    pub(super) fn take(self, count: u32) -> Self {
        Self(self.0 | above(count))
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

/// The bits of `rank` and of all ranks above it.
#[inline(always)]
fn above(rank: u32) -> u64 {
    u64::MAX.wrapping_shl(rank.wrapping_mul(4))
}
