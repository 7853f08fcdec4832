// SPDX-License-Identifier: GPL-2.0

//! What operations take and return: ranges, entries, errors and findings.

#![forbid(unsafe_code)]

use core::fmt;
use core::ops::{Bound, RangeBounds, RangeInclusive};

/// A value and the range that it occupies, both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<V> {
    /// The first index.
    pub first: u64,
    /// The last index.
    pub last: u64,
    /// The value.
    pub value: V,
}

/// An entry, or a whole hole between entries.
pub type Span<V> = Entry<Option<V>>;

impl<V> Entry<V> {
    /// Creates an entry.
    pub const fn new(first: u64, last: u64, value: V) -> Self {
        Self { first, last, value }
    }

    /// Returns the range.
    pub const fn range(&self) -> RangeInclusive<u64> {
        self.first..=self.last
    }

    /// Converts the value, and keeps the range.
    pub fn map<U>(self, convert: impl FnOnce(V) -> U) -> Entry<U> {
        Entry::new(self.first, self.last, convert(self.value))
    }
}

/// Why an operation was refused. The tree is as it was before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// A range is empty or reversed, or a size or an alignment makes no sense: `EINVAL`.
    InvalidRange,
    /// The range meets an entry: `EEXIST`.
    Occupied,
    /// There is no entry at the index: `ENOENT`.
    Vacant,
    /// No hole in the window is large enough: `EBUSY`.
    NoRoom,
    /// An allocation failed: `ENOMEM`.
    NoMemory,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InvalidRange => "invalid range",
            Self::Occupied => "the range is occupied",
            Self::Vacant => "no entry at the index",
            Self::NoRoom => "no free range is large enough",
            Self::NoMemory => "out of memory",
        })
    }
}

impl core::error::Error for Error {}

/// An error, with the value that was not stored because of it.
pub struct Refused<T> {
    /// The cause.
    pub error: Error,
    /// The value, which is the caller's again.
    pub value: T,
}

impl<T> fmt::Debug for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Refused").field(&self.error).finish()
    }
}

impl<T> fmt::Display for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.error, f)
    }
}

impl<T> core::error::Error for Refused<T> {}

impl<T> From<Refused<T>> for Error {
    fn from(refused: Refused<T>) -> Self {
        refused.error
    }
}

/// For a write that has no value, where a [`Refused`] is expected.
impl From<Error> for Refused<()> {
    fn from(error: Error) -> Self {
        Self { error, value: () }
    }
}

/// The tree is private, so it cannot be read without its lock: `EPERM`.
///
/// A tree is so if it came from `new`, a `Builder` or a copy, until it is told to allow readers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Private;

impl fmt::Display for Private {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the tree allows no lock-free readers")
    }
}

impl core::error::Error for Private {}

/// The size of a valid tree.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// The entries.
    pub entries: usize,
    /// The nodes, leaves included.
    pub nodes: usize,
    /// The leaves.
    pub leaves: usize,
    /// The levels of nodes.
    pub height: usize,
}

/// What is wrong with a tree. Only a bug or stray write causes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Flaw {
    /// The first index of the node where it was found.
    pub index: u64,
    /// The rule that is broken.
    pub rule: &'static str,
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "the node at {:#x} breaks a rule: {}",
            self.index, self.rule
        )
    }
}

/// Returns the first and the last index of a range that has any.
#[inline(always)]
pub(crate) fn ends(range: impl RangeBounds<u64>) -> Result<(u64, u64), Error> {
    let first = match range.start_bound() {
        Bound::Included(&first) => Some(first),
        Bound::Excluded(before) => before.checked_add(1),
        Bound::Unbounded => Some(0),
    };
    let last = match range.end_bound() {
        Bound::Included(&last) => Some(last),
        Bound::Excluded(after) => after.checked_sub(1),
        Bound::Unbounded => Some(u64::MAX),
    };
    match (first, last) {
        (Some(first), Some(last)) if first <= last => Ok((first, last)),
        _ => Err(Error::InvalidRange),
    }
}
