// SPDX-License-Identifier: GPL-2.0

//! Answers a policy's questions from the tree, and keeps it out of guard gaps.

use super::access::{Cursor, Writer};
use super::{Attributes, Direction, Holes};
use crate::tree::{Clearance, Env, Margins};
use core::ops::Range;

/// Searches with the writer itself, so that the store which follows starts where this ended.
pub(super) struct Finder<'w, 'a, A: Attributes, E: Env> {
    pub(super) writer: &'w mut Writer<'a, A, E>,
    pub(super) clearance: Clearance,
}

impl<A: Attributes, E: Env> Holes for Finder<'_, '_, A, E> {
    fn find(&mut self, window: Range<u64>, len: u64, align: u64, from: Direction) -> Option<u64> {
        let (window, clearance) = (
            (window.start, window.end.checked_sub(1)?),
            Some(&self.clearance),
        );
        match from {
            Direction::BottomUp => self.writer.search::<false>(len, window, align, clearance),
            Direction::TopDown => self.writer.search::<true>(len, window, align, clearance),
        }
        .ok()
    }

    fn find_padded(
        &mut self,
        window: Range<u64>,
        len: u64,
        align: u64,
        from: Direction,
    ) -> Option<u64> {
        let Clearance { guard, widest } = self.clearance;
        if widest == (0, 0) {
            return self.find(window, len, align, from);
        }
        let padding = guard.checked_next_multiple_of(align)?;
        let len = len.checked_add(padding)?.checked_add(padding)?;
        let (writer, clearance) = (&mut *self.writer, Clearance { guard: 0, widest });
        let start = Finder { writer, clearance }.find(window, len, align, from)?;
        start.checked_add(padding)
    }

    fn is_free(&mut self, range: Range<u64>) -> bool {
        let (mut cursor, guard) = (Cursor::new(self.writer), self.clearance.guard);
        let neighbours = [
            cursor.next_from(range.start),
            cursor.last_below(range.start),
        ];
        neighbours.into_iter().flatten().all(|entry| {
            let (below, above) = entry.value.margins();
            let start = entry.first.saturating_sub(below.max(guard));
            let end = (entry.last + 1).saturating_add(above.max(guard));
            range.end <= start || end <= range.start
        })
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
