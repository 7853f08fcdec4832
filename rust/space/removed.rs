// SPDX-License-Identifier: GPL-2.0

//! The regions that a call unmapped, gathered in a side tree before it changes anything.

use super::draft::Piece;
use super::region::Shared;
use super::{Attributes, Error, Region};
use crate::tree::{Builder, Env, Tree};
use core::ops::Range;

/// The regions, and parts of regions, that a call unmapped.
pub struct Removed<A: Attributes, E: Env> {
    /// Indexed by count and not by address, since a lone entry at index 0 takes no node.
    records: Tree<Shared<A, E>, E>,
    /// The addresses of the first region. Each of the others has those of its record.
    first: Range<u64>,
    len: usize,
}

impl<A: Attributes, E: Env> Removed<A, E> {
    /// Returns how many regions there are.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Tells whether nothing was unmapped.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Iterates over the regions in the order of their addresses, except that the tail which a
    /// move cuts off comes first.
    pub fn iter(&mut self) -> impl DoubleEndedIterator<Item = Region<'_, A>> {
        let first = &self.first;
        self.records.view().iter(..).map(move |entry| {
            let record = entry.value.get();
            let range = if entry.first == 0 {
                first
            } else {
                &record.range
            }
            .clone();
            Region { range, record }
        })
    }
}

impl<A: Attributes, E: Env> Default for Removed<A, E> {
    fn default() -> Self {
        Self {
            records: Tree::new(),
            first: 0..0,
            len: 0,
        }
    }
}

/// A [`Removed`] that is being filled.
pub(super) struct Gather<A: Attributes, E: Env> {
    records: Builder<Shared<A, E>, E>,
    first: Range<u64>,
    len: usize,
    flags: E::Flags,
}

impl<A: Attributes, E: Env> Gather<A, E> {
    #[inline(always)]
    pub(super) fn new(flags: E::Flags) -> Self {
        Self {
            records: Builder::new(flags),
            first: 0..0,
            len: 0,
            flags,
        }
    }

    #[inline]
    pub(super) fn push(&mut self, piece: Piece<'_, A, E>) -> Result<(), Error> {
        let index = self.len as u64;
        let record = if index == 0 {
            self.first = piece.range.clone();
            piece.into_record(self.flags)?
        } else {
            piece.into_exact_record(self.flags)?
        };
        self.records.push(index..=index, record)?;
        self.len += 1;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn finish(self) -> Removed<A, E> {
        Removed {
            records: self.records.finish(),
            first: self.first,
            len: self.len,
        }
    }
}
