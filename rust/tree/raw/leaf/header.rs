// SPDX-License-Identifier: GPL-2.0

//! A leaf's first word. The low half is the version, and the high half is the writer's own.
//!
//! ```text
//!      63       62     61 56     51    50  49     48      47     33   31   3     2        1       0
//! | closed | hidden | length | abuts | wait | watched | free slots | edits | marked | dense | dead |
//! ```

/// What an edit of a leaf owes to the summaries above it, and what it is spared.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Duties {
    /// They show the leaf as empty, so it takes no entry until they have been changed.
    pub(crate) hidden: bool,
    /// They tell of holes that its entries bound, so they must follow each edit.
    pub(crate) watched: bool,
    /// Its first hole is known to begin at its first index, so the leaf before need not be read.
    pub(crate) abuts: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Header(pub(super) u64);

/// The leaf is no longer in the tree.
pub(super) const DEAD: u32 = 1;
pub(super) const DENSE: u32 = 2;
/// An entry of the leaf has had a mark. A leaf that is neither this nor dense is *plain*.
pub(super) const MARKED: u32 = 4;
const EDIT: u32 = 8;

const WATCHED: u64 = 1 << 48;
const WAIT_SHIFT: u32 = 49;
const ABUTS: u64 = 1 << 51;
const LEN_SHIFT: u32 = 56;
/// These are just above the length; see [`Header::open_len`]. A dense leaf is closed.
const HIDDEN: u64 = 64 << LEN_SHIFT;
const CLOSED: u64 = 128 << LEN_SHIFT;

impl Header {
    /// The most that [`Header::wait`] can be.
    pub(super) const PATIENCE: u8 = 3;

    #[inline(always)]
    pub(super) fn of_ranges(len: u32, free: u32, wait: u8) -> Self {
        let (len, free, wait) = (u64::from(len), u64::from(free), u64::from(wait));
        Self((len << LEN_SHIFT) | (wait << WAIT_SHIFT) | (free << 32))
    }

    #[inline(always)]
    pub(super) fn of_dense(len: u32) -> Self {
        Self(CLOSED | (u64::from(len) << LEN_SHIFT) | u64::from(DENSE))
    }

    #[inline(always)]
    pub(super) fn version(self) -> u32 {
        self.0 as u32
    }

    /// Whether any of `flags` of the version is set.
    #[inline(always)]
    pub(super) fn is(self, flags: u32) -> bool {
        self.version() & flags != 0
    }

    #[inline(always)]
    pub(super) fn flagged(self, flags: u32) -> Self {
        Self(self.0 | u64::from(flags))
    }

    /// Returns a bit for each free slot of a leaf of ranges, and above them what is to be kept.
    #[inline(always)]
    pub(super) fn free(self) -> u32 {
        (self.0 >> 32) as u32
    }

    #[inline(always)]
    pub(super) fn len(self) -> u32 {
        self.open_len() % 64
    }

    /// Returns the length, or more than a leaf of ranges holds if this one is hidden or dense. So an
    /// edit learns with one comparison that it fits and may go ahead.
    #[inline(always)]
    pub(super) fn open_len(self) -> u32 {
        (self.0 >> LEN_SHIFT) as u32
    }

    /// Returns how many more times the entries here must split before they may be packed.
    #[inline(always)]
    pub(super) fn wait(self) -> u8 {
        (self.0 >> WAIT_SHIFT) as u8 & Self::PATIENCE
    }

    #[inline(always)]
    pub(super) fn is_dense_or_waits(self) -> bool {
        self.0 & (CLOSED | (u64::from(Self::PATIENCE) << WAIT_SHIFT)) != 0
    }

    #[inline(always)]
    pub(super) fn duties(self) -> Duties {
        Duties {
            hidden: self.0 & HIDDEN != 0,
            watched: self.0 & WATCHED != 0,
            abuts: self.0 & ABUTS != 0,
        }
    }

    #[inline(always)]
    pub(super) fn with(self, duties: Duties) -> Self {
        let flags = (u64::from(duties.hidden) * HIDDEN)
            | (u64::from(duties.watched) * WATCHED)
            | (u64::from(duties.abuts) * ABUTS);
        Self((self.0 & !(HIDDEN | WATCHED | ABUTS)) | flags)
    }

    /// Returns the header after an edit. `free` is [`Header::free`] with other slots.
    #[inline(always)]
    pub(super) fn edited(self, free: u32, added: u32, removed: u32) -> Self {
        let high = free.wrapping_add(added.wrapping_sub(removed) << (LEN_SHIFT - 32));
        Self((u64::from(high) << 32) | u64::from(self.version().wrapping_add(EDIT)))
    }
}
