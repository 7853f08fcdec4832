// SPDX-License-Identifier: GPL-2.0

//! Answers a policy's questions from the tree, and keeps it out of guard gaps.

use super::access::{Cursor, Writer};
use super::{Attributes, Direction, Holes};
use crate::tree::Env;
use core::ops::Range;

/// Searches with the writer itself, so that the store which follows starts where this ended.
pub(super) struct Finder<'w, 'a, A: Attributes, E: Env> {
    pub(super) writer: &'w mut Writer<'a, A, E>,
    /// The least distance from any region.
    pub(super) guard: u64,
}

impl<A: Attributes, E: Env> Finder<'_, '_, A, E> {
    /// Returns a neighbour that `range` meets or is too near to, widened by the gaps it keeps.
    fn obstacle(&mut self, range: Range<u64>) -> Option<Range<u64>> {
        let mut cursor = Cursor::new(self.writer);
        let neighbours = [
            cursor.next_from(range.start),
            cursor.last_below(range.start),
        ];
        neighbours.into_iter().flatten().find_map(|entry| {
            let attributes = &entry.value.attributes;
            let start = entry
                .first
                .saturating_sub(attributes.guard_below().max(self.guard));
            let end = (entry.last + 1).saturating_add(attributes.guard_above().max(self.guard));
            (start < range.end && range.start < end).then_some(start..end)
        })
    }
}

impl<A: Attributes, E: Env> Holes for Finder<'_, '_, A, E> {
    fn find(
        &mut self,
        mut window: Range<u64>,
        len: u64,
        align: u64,
        from: Direction,
    ) -> Option<u64> {
        loop {
            let start = match from {
                Direction::BottomUp => self.writer.gap(len, window.clone(), align),
                Direction::TopDown => self.writer.gap_back(len, window.clone(), align),
            };
            let start = start.ok()?;
            let Some(obstacle) = self.obstacle(start..start + len) else {
                return Some(start);
            };
            match from {
                Direction::BottomUp => window.start = obstacle.end,
                Direction::TopDown => window.end = obstacle.start,
            }
        }
    }

    fn is_free(&mut self, range: Range<u64>) -> bool {
        self.obstacle(range).is_none()
    }

    fn next_taken(&mut self, address: u64) -> Option<Range<u64>> {
        let entry = Cursor::new(self.writer).next_from(address)?;
        Some(
            entry
                .first
                .saturating_sub(entry.value.attributes.guard_below())..entry.last + 1,
        )
    }
}
