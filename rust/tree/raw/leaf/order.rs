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
    /// The slot that follows the last entry. In a plain leaf it compares as above every index.
    pub(super) const END: Self = Self(0);

    /// Returns the slot with a number, which must be that of one that holds entries.
    #[inline(always)]
    pub(super) fn new(number: usize) -> Self {
        debug_assert!((1..16).contains(&number));
        Self(number & 15)
    }

    /// Returns the slot of a rank in [`Order::sorted`].
    #[inline(always)]
    pub(super) fn sorted(rank: u32) -> Self {
        Self::new(rank as usize + 1)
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
/// So its top bit is clear. With that it is a dense leaf's, and has a bit for each slot in use.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Order(pub(super) u64);

const DENSE: u64 = 1 << 63;

impl Order {
    #[inline(always)]
    pub(super) fn dense(present: u64) -> Self {
        Self(DENSE | present)
    }

    /// Undoes [`Order::dense`].
    #[inline(always)]
    pub(super) fn present(self) -> u64 {
        self.0 & !DENSE
    }

    /// The order of `len` entries that are each in the slot of their rank.
    #[inline(always)]
    pub(super) fn sorted(len: u32) -> Self {
        Self(0x0fed_cba9_8765_4321).take(len)
    }

    #[inline(always)]
    pub(super) fn is_dense(self) -> bool {
        self.0 & DENSE != 0
    }

    /// Whether a leaf of either kind has no entry.
    #[inline(always)]
    pub(super) fn is_empty(self) -> bool {
        self.present() == 0
    }

    #[inline(always)]
    pub(super) fn len(self) -> u32 {
        // One more bit keeps the word from being zero, and the nibbles move up to make room for it.
        ((self.0 << 4) | 1).ilog2() / 4
    }

    /// Returns the slot at `rank`. Ranks wrap, so the one before the first is the end too.
    #[inline(always)]
    pub(super) fn slot(self, rank: u32) -> Slot {
        Slot::lowest(self.0.wrapping_shr(rank.wrapping_mul(4)))
    }

    /// Drops the first `count` ranks.
    #[inline(always)]
    pub(super) fn skip(self, count: u32) -> Self {
        Self(self.0.wrapping_shr(count.wrapping_mul(4)))
    }

    /// Keeps the first `count` ranks.
    #[inline(always)]
    pub(super) fn take(self, count: u32) -> Self {
        Self(self.0 & !above(count))
    }

    /// Turns the ranks round.
    #[inline(always)]
    pub(super) fn reverse(self) -> Self {
        const LOW: u64 = 0x0f0f_0f0f_0f0f_0f0f;
        let bytes = self.0.swap_bytes();
        let nibbles = ((bytes & LOW) << 4) | ((bytes >> 4) & LOW);
        Self(nibbles.wrapping_shr(nibbles.trailing_zeros() & !3))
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
