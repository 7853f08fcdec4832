// SPDX-License-Identifier: GPL-2.0

//! The plain model: a sorted array of entries, searched from one end.

use core::ops::{DerefMut, Range};
use maple_rs::tree::Error;

/// The first index, the last, and the value.
pub type Item = (u64, u64, u64);

/// An entry or a whole hole.
pub type Stretch = (u64, u64, Option<u64>);

/// What a tree should hold. `S` is its storage, since the kernel and the host share no `Vec`.
#[derive(Clone)]
pub struct Model<S> {
    storage: S,
    len: usize,
}

impl<S: DerefMut<Target = [Item]>> Model<S> {
    /// An empty model.
    pub fn new(storage: S) -> Self {
        Self { storage, len: 0 }
    }

    /// All entries, in order.
    pub fn items(&self) -> &[Item] {
        &self.storage[..self.len]
    }

    /// How many more entries the storage takes.
    pub fn room(&self) -> usize {
        self.storage.len() - self.len
    }

    /// Whether the storage is too full for a write of one entry, which adds two at most.
    pub fn is_full(&self) -> bool {
        self.room() < 2
    }

    fn positions(&self, first: u64, last: u64) -> Range<usize> {
        let start = self.items().partition_point(|item| item.1 < first);
        let end = self.items().partition_point(|item| item.0 <= last);
        start..if first <= last { end } else { start }
    }

    /// The entries that touch a window.
    pub fn touching(&self, first: u64, last: u64) -> &[Item] {
        &self.items()[self.positions(first, last)]
    }

    /// The entry at `index`.
    pub fn load(&self, index: u64) -> Option<Item> {
        self.touching(index, index).first().copied()
    }

    /// The entry or the whole hole at `index`.
    pub fn stretch(&self, index: u64) -> Stretch {
        match self.load(index) {
            Some((first, last, value)) => (first, last, Some(value)),
            None => (
                self.touching(0, index).last().map_or(0, |item| item.1 + 1),
                self.touching(index, u64::MAX)
                    .first()
                    .map_or(u64::MAX, |item| item.0 - 1),
                None,
            ),
        }
    }

    /// Overwrites a range with a value, or with a hole.
    pub fn set(&mut self, first: u64, last: u64, value: Option<u64>) {
        let touched = self.touching(first, last);
        let pieces = [
            touched
                .first()
                .filter(|item| item.0 < first)
                .map(|item| (item.0, first - 1, item.2)),
            value.map(|value| (first, last, value)),
            touched
                .last()
                .filter(|item| item.1 > last)
                .map(|item| (last + 1, item.1, item.2)),
        ];
        let Range { start, end } = self.positions(first, last);
        let count = pieces.iter().flatten().count();
        self.storage.copy_within(end..self.len, start + count);
        self.len = self.len + count - (end - start);
        for (slot, piece) in self.storage[start..]
            .iter_mut()
            .zip(pieces.into_iter().flatten())
        {
            *slot = piece;
        }
    }

    /// Removes the whole entries that touch a window.
    pub fn drain(&mut self, first: u64, last: u64) {
        let touched = self.touching(first, last);
        if let Some((low, high)) = touched.first().zip(touched.last()) {
            self.set(low.0, high.1, None);
        }
    }

    /// The lowest or the highest aligned start of `size` free indices inside a window.
    pub fn gap(
        &self,
        back: bool,
        size: u64,
        first: u64,
        last: u64,
        align: u64,
    ) -> Result<u64, Error> {
        if first > last || size == 0 || size - 1 > last - first || !align.is_power_of_two() {
            return Err(Error::InvalidRange);
        }
        // In 128 bits nothing wraps, and ends can be exclusive.
        let (size, align) = (u128::from(size), u128::from(align));
        let items = self.touching(first, last);
        let mut starts = (0..=items.len()).filter_map(|i| {
            let from = i
                .checked_sub(1)
                .map_or(first.into(), |i| u128::from(items[i].1) + 1);
            let to = items
                .get(i)
                .map_or(u128::from(last) + 1, |item| item.0.into());
            let start = match back {
                false => (from + align - 1) & !(align - 1),
                true => to.checked_sub(size)? & !(align - 1),
            };
            (from <= start && start + size <= to).then_some(start as u64)
        });
        if back {
            starts.next_back()
        } else {
            starts.next()
        }
        .ok_or(Error::NoRoom)
    }
}
