// SPDX-License-Identifier: GPL-2.0

//! Marks, and where those of an entry without a node are kept.

#![forbid(unsafe_code)]

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// One of the three bits that each entry has, and that a search can find in logarithmic time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mark {
    /// As `XA_MARK_0`.
    Zero,
    /// As `XA_MARK_1`.
    One,
    /// As `XA_MARK_2`.
    Two,
}

impl Mark {
    /// The marks, by their numbers.
    pub const ALL: [Self; 3] = [Self::Zero, Self::One, Self::Two];

    /// Returns the mark with a number, if that is below 3.
    #[inline]
    pub fn new(number: u64) -> Option<Self> {
        Self::ALL.get(usize::try_from(number).ok()?).copied()
    }
}

/// A set of marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Marks(u8);

impl Marks {
    pub(crate) const NONE: Self = Self(0);
    /// What [`Marks::bits`] is for all of them.
    pub(super) const MASK: u32 = 7;

    /// Returns the marks that `has` accepts.
    #[inline(always)]
    pub(super) fn those(has: impl Fn(Mark) -> bool) -> Self {
        let [a, b, c] = Mark::ALL;
        Self::NONE.with(a, has(a)).with(b, has(b)).with(c, has(c))
    }

    #[inline(always)]
    pub(crate) fn has(self, mark: Mark) -> bool {
        self.0 & (1 << mark as u8) != 0
    }

    #[inline(always)]
    pub(super) fn with(self, mark: Mark, on: bool) -> Self {
        Self((self.0 & !(1 << mark as u8)) | (u8::from(on) << mark as u8))
    }

    #[inline(always)]
    pub(super) fn bits(self) -> u32 {
        self.0.into()
    }
}

/// The marks of the entry in a root word, which has no room for them. They are three bits of a word
/// of the tree's owner, and mean nothing while the root holds anything else.
#[derive(Clone, Copy)]
pub(crate) struct Lone<'a>(pub(crate) &'a AtomicU32);

impl Lone<'_> {
    const SHIFT: u32 = 24;
    /// The bits, which C's `ma_flags` has to spare.
    pub(crate) const BITS: u32 = Marks::MASK << Self::SHIFT;

    #[inline(always)]
    pub(super) fn get(self) -> Marks {
        Marks(((self.0.load(Relaxed) & Self::BITS) >> Self::SHIFT) as u8)
    }

    /// Only for the writer. For an entry that comes into the root, this goes first.
    #[inline(always)]
    pub(super) fn set(self, marks: Marks) {
        if self.get() != marks {
            let others = self.0.load(Relaxed) & !Self::BITS;
            self.0
                .store(others | (marks.bits() << Self::SHIFT), Relaxed);
        }
    }
}
