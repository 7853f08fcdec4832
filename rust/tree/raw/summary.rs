// SPDX-License-Identifier: GPL-2.0

//! All that a parent knows of a child, in one word.
//!
//! ```text
//!  63           18 17   12 11    6 5     3     2        1         0
//! | largest hole  | block | align | marks | padded | sparse | occupied |
//! ```
//!
//! An inner node's summary is the [`join`](Summary::join) of its children's: the largest of each
//! number, and each flag that any of them has. So a walk can pass over a whole subtree that has
//! nothing for it, be that an entry, a mark, a hole or a leaf to merge.

#![forbid(unsafe_code)]

use super::mark::{Mark, Marks};

/// What lies below a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Summary(pub(super) u64);

/// There may be an entry.
const OCCUPIED: u64 = 1;
/// There may be a leaf that should have been merged.
const SPARSE: u64 = 2;
/// An entry's margin has been taken off a hole.
const PADDED: u64 = 4;
/// The marks that an entry may have.
const MARKS_SHIFT: u32 = 3;
const MARKS: u64 = (Marks::MASK as u64) << MARKS_SHIFT;
const FLAGS: u64 = OCCUPIED | SPARSE | PADDED | MARKS;

/// The most trailing zeros of any free index.
const ALIGN_SHIFT: u32 = 6;
/// The logarithm of the largest free block that is aligned to its own size.
const BLOCK_SHIFT: u32 = 12;
const SIZE_SHIFT: u32 = 18;

const ALIGN: u64 = 63 << ALIGN_SHIFT;
const BLOCK: u64 = 63 << BLOCK_SHIFT;
const SIZE: u64 = u64::MAX << SIZE_SHIFT;

/// Smaller sizes are kept exactly, and the others without their `COARSE` lowest bits.
const EXACT: u64 = 1 << 45;
const COARSE: u32 = 19;

impl Summary {
    /// No entry and no hole.
    pub(super) const NOTHING: Self = Self(0);
    /// Entries, and holes that have not been measured.
    pub(super) const ANYTHING: Self = Self(SIZE | BLOCK | ALIGN | OCCUPIED);

    /// Describes holes of up to `size` indices.
    #[inline(always)]
    pub(super) fn of_size(size: u64) -> Self {
        let code = match size {
            ..EXACT => size,
            _ => EXACT | (size >> COARSE),
        };
        Self(code << SIZE_SHIFT)
    }

    /// Adds the best alignment and the largest aligned block, each as its highest bit.
    #[inline(always)]
    pub(super) fn aligned(self, align: u64, block: u64) -> Self {
        let (align, block) = (
            u64::from((align | 1).ilog2()),
            u64::from((block | 1).ilog2()),
        );
        Self(self.0 | (align << ALIGN_SHIFT) | (block << BLOCK_SHIFT))
    }

    #[inline(always)]
    pub(super) fn padded(self, padded: bool) -> Self {
        Self(self.0 | (u64::from(padded) * PADDED))
    }

    #[inline(always)]
    pub(super) fn sparse(self, sparse: bool) -> Self {
        Self((self.0 & !SPARSE) | (u64::from(sparse) * SPARSE))
    }

    #[inline(always)]
    pub(super) fn marked(self, marks: Marks) -> Self {
        Self((self.0 & !MARKS) | (u64::from(marks.bits()) << MARKS_SHIFT))
    }

    /// Takes from `known` what measuring a leaf does not tell: whether it is sparse, and its marks.
    #[inline(always)]
    pub(super) fn keeping(self, known: Self) -> Self {
        Self(self.0 | (known.0 & (SPARSE | MARKS)))
    }

    /// Adds what a reader must not pass over in `other`: its entries, and their marks.
    #[inline(always)]
    pub(super) fn showing(self, other: Self) -> Self {
        Self(self.0 | (other.0 & (OCCUPIED | MARKS)))
    }

    #[inline(always)]
    pub(super) fn has(self, mark: Mark) -> bool {
        self.0 >> MARKS_SHIFT >> mark as u32 & 1 != 0
    }

    #[inline(always)]
    pub(super) fn occupied(self) -> Self {
        Self(self.0 | OCCUPIED)
    }

    #[inline(always)]
    pub(super) fn is_occupied(self) -> bool {
        self.0 & OCCUPIED != 0
    }

    #[inline(always)]
    pub(super) fn is_sparse(self) -> bool {
        self.0 & SPARSE != 0
    }

    #[inline(always)]
    pub(super) fn is_padded(self) -> bool {
        self.0 & PADDED != 0
    }

    /// Returns a size that no hole exceeds, if they have been measured.
    pub(crate) fn largest_hole(self) -> Option<u64> {
        match self.0 >> SIZE_SHIFT {
            code @ ..EXACT => Some(code),
            code => Some(((code - EXACT) << COARSE) | ((1 << COARSE) - 1)),
        }
        .filter(|&size| size < u64::MAX)
    }

    /// Whether a hole may be as large as `size`, which is [`Summary::of_size`] and no more.
    #[inline(always)]
    pub(super) fn has_size(self, size: Self) -> bool {
        self.0 >= size.0
    }

    /// Whether the holes may be as well aligned as those of `other`.
    #[inline(always)]
    pub(super) fn has_alignment(self, other: Self) -> bool {
        self.0 & ALIGN >= other.0 & ALIGN && self.0 & BLOCK >= other.0 & BLOCK
    }

    #[inline(always)]
    pub(super) fn exceeds_size(self, other: Self) -> bool {
        self.0 > other.0 | !SIZE
    }

    #[inline(always)]
    pub(super) fn exceeds_alignment(self, other: Self) -> bool {
        self.0 & ALIGN > other.0 & ALIGN && self.0 & BLOCK > other.0 & BLOCK
    }

    /// Describes all of `parts` together. Unless `aligns`, none that is measured tells of alignment.
    #[inline(always)]
    pub(super) fn join(parts: impl Iterator<Item = Self>, aligns: bool) -> Self {
        let mut all = Join::default();
        for part in parts {
            all.add(part);
        }
        all.finish(aligns)
    }

    /// As [`Summary::join`], for two.
    #[inline(always)]
    pub(super) fn with(self, other: Self, aligns: bool) -> Self {
        let mut all = Join::default();
        all.add(self);
        all.add(other);
        all.finish(aligns)
    }

    /// As [`Summary::join`], for parts whose holes are all either unmeasured or absent.
    #[inline(always)]
    pub(super) fn join_unmeasured(parts: impl Iterator<Item = Self>) -> Self {
        let mut all = 0;
        for part in parts {
            all |= part.0;
        }
        Self(all)
    }

    /// Returns the summary after one of its parts has changed from `old` to `new`. It reads all the
    /// `parts` only if that one may have been alone to have something.
    #[inline(always)]
    pub(super) fn replace<Parts: Iterator<Item = Self>>(
        self,
        (old, new): (Self, Self),
        aligns: bool,
        parts: impl FnOnce() -> Parts,
    ) -> Self {
        let loses = |field: u64| (old.0 ^ self.0) & field == 0 && new.0 & field < old.0 & field;
        if old.0 & !new.0 & FLAGS != 0 || (aligns && (loses(BLOCK) || loses(ALIGN))) {
            Self::join(parts(), aligns)
        } else if loses(SIZE) {
            let largest = parts().fold(0, |largest, part| part.0.max(largest));
            match aligns {
                true => Self((self.0 & !SIZE) | (largest & SIZE)).with(new, aligns),
                false => Self(largest | ((self.0 | new.0) & FLAGS)),
            }
        } else {
            self.with(new, aligns)
        }
    }
}

/// Summaries that are being joined.
#[derive(Default)]
struct Join {
    largest: u64,
    block: u64,
    align: u64,
    flags: u64,
}

impl Join {
    #[inline(always)]
    fn add(&mut self, Summary(part): Summary) {
        self.largest = self.largest.max(part);
        self.block = self.block.max(part & BLOCK);
        self.align = self.align.max(part & ALIGN);
        self.flags |= part;
    }

    #[inline(always)]
    fn finish(self, aligns: bool) -> Summary {
        let holes = match aligns {
            true => (self.largest & SIZE) | self.block | self.align,
            false => self.largest,
        };
        Summary(holes | (self.flags & FLAGS))
    }
}
