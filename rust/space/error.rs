// SPDX-License-Identifier: GPL-2.0

//! Why a call was refused, and the error number that Linux gives for the same reason.

use crate::tree;
use core::fmt;

/// Why a call on an address space was refused. The address space is then as it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Error {
    /// An unaligned address, a zero length, or a range that the call cannot take (`EINVAL`).
    Invalid,
    /// No free range will do, or the range overflows or leaves the address space (`ENOMEM`).
    NoRoom,
    /// The call would leave more regions than the limit allows (`ENOMEM`).
    TooManyRegions,
    /// An allocation failed (`ENOMEM`).
    NoMemory,
    /// The range to protect has a hole, or the heap to give back is not there (`ENOMEM`).
    Unmapped,
    /// The range to remap is not inside one region (`EFAULT`).
    NoSuchRegion,
    /// The range is in use, and the request may not replace what is there (`EEXIST`).
    Occupied,
    /// The range touches a slice that is in use with another page size (`EBUSY`).
    SliceInUse,
    /// The range starts below the lowest address that may be mapped (`EPERM`).
    BelowFloor,
    /// The caller's own check refused a region its new attributes (`EACCES`).
    Denied,
}

impl Error {
    /// Returns Linux's error number, which is positive and the same on every architecture.
    pub const fn errno(self) -> i32 {
        match self {
            Self::BelowFloor => 1,
            Self::NoRoom | Self::TooManyRegions | Self::NoMemory | Self::Unmapped => 12,
            Self::Denied => 13,
            Self::NoSuchRegion => 14,
            Self::SliceInUse => 16,
            Self::Occupied => 17,
            Self::Invalid => 22,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Invalid => "unaligned address or invalid length",
            Self::NoRoom => "no room in the address space",
            Self::TooManyRegions => "too many regions",
            Self::NoMemory => "out of memory",
            Self::Unmapped => "part of the range is not mapped",
            Self::NoSuchRegion => "the range is not inside one region",
            Self::Occupied => "the range is already mapped",
            Self::SliceInUse => "a slice is in use with another page size",
            Self::BelowFloor => "the address is below the lowest that may be mapped",
            Self::Denied => "a region may not have these attributes",
        })
    }
}

impl core::error::Error for Error {}

impl From<tree::Error> for Error {
    fn from(error: tree::Error) -> Self {
        match error {
            tree::Error::InvalidRange => Self::Invalid,
            tree::Error::Occupied => Self::Occupied,
            tree::Error::Vacant => Self::Unmapped,
            tree::Error::NoRoom => Self::NoRoom,
            tree::Error::NoMemory => Self::NoMemory,
        }
    }
}

impl<T> From<tree::Refused<T>> for Error {
    fn from(refused: tree::Refused<T>) -> Self {
        refused.error.into()
    }
}
