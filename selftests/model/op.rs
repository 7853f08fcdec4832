// SPDX-License-Identifier: GPL-2.0

//! The operations of the tree's interface, and how a test chooses the next one.

use super::{Item, Source};
use maple_rs::tree::Mark;

/// A graft whose seed is a multiple of this has only single indices.
pub(super) const SINGLES: u64 = 3;

/// One call, with its arguments. A pair of numbers is a range or a window, and may be reversed.
#[derive(Clone, Copy, Debug)]
pub enum Op {
    /// `insert`.
    Insert(u64, u64),
    /// `store_with`, or `clear_with` if there is no value.
    Set(u64, u64, Fill),
    /// `prepare_store` or `prepare_clear`, then `commit` if true.
    Prepare(u64, u64, Fill, bool),
    /// `store_all` of at most this many entries; the last number seeds their places.
    Graft(u64, u64, u64, u64),
    /// `replace` at an index.
    Replace(u64),
    /// `erase` at an index.
    Erase(u64),
    /// `drain`.
    Drain(u64, u64),
    /// `gap` or `gap_back`, with an alignment.
    Gap(Search, u64),
    /// `alloc` or `alloc_back`.
    Alloc(Search),
    /// `alloc_cyclic`.
    Cyclic(u64, u64),
    /// `duplicate`, then `replace_all` with the copy.
    Duplicate,
    /// A `Builder` fed with the entries that end at an index or before, then `replace_all`.
    Rebuild(u64),
    /// `load`, `first`, `last` and `iter`; the third number seeds the choice of ends.
    Read(u64, u64, u64),
    /// Moves of the writer's cursor from an index; the second number seeds them.
    Walk(u64, u64),
    /// `set_mark` at an index if true, else `clear_mark`.
    Mark(u64, Mark, bool),
    /// `copy_marks`, from the first mark to the second.
    CopyMarks(u64, u64, Mark, Mark),
    /// Every call that reads a mark; the last number seeds the choice of ends.
    ReadMarks(u64, u64, Mark, u64),
}

/// What a range is overwritten with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fill {
    /// A new value.
    Value,
    /// A hole.
    Hole,
}

/// A search for a free range.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    /// Whether the highest is wanted.
    pub back: bool,
    /// How many indices.
    pub size: u64,
    /// The window.
    pub window: (u64, u64),
}

/// The habits of a run of operations. Uniform choices would keep a tree tiny and never meet an
/// edge, so a run grows or shrinks the tree, and aims near its entries or near its last index.
#[derive(Clone, Copy, Debug)]
pub struct Habit {
    /// Out of 100 writes, how many add an entry.
    growth: u64,
    /// Random indices lie this near to 0, to the middle, or to 2⁶⁴−1.
    reach: u64,
    /// Added to the previous index to give the next, if not 0.
    stride: i64,
    previous: u64,
    /// Whether nearly all writes are of single indices, and so close that leaves turn dense.
    singles: bool,
    /// Out of 16 operations, how many are on marks.
    marking: u64,
}

impl Habit {
    /// Chooses habits that keep a tree of `len` entries around `target`, passing through empty.
    pub fn choose(source: &mut impl Source, len: usize, target: usize) -> Self {
        let singles = source.one_in(3);
        let (reach, stride) = match singles {
            true => (source.pick([1, 2]), source.pick([0, 1, 1, -1, -1, 2, -2])),
            false => (
                source.pick([4, 8, 8, 32]),
                source.pick([0, 0, 0, 0, 1, -1, 3, -3, 8, -8]),
            ),
        };
        Self {
            growth: match len < target {
                true => source.pick([100, 100, 100, 95, 80, 50, 10]),
                false => source.pick([0, 20, 50]),
            },
            reach: reach * target as u64,
            stride,
            previous: match source.one_in(8) {
                true => u64::MAX - source.below(2 * target as u64),
                false => source.below(reach.min(8) * target as u64),
            },
            singles,
            marking: source.pick([0, 0, singles.into(), 2 * u64::from(singles), 1, 4]),
        }
    }

    fn index(&self, source: &mut impl Source, items: &[Item]) -> u64 {
        if self.singles && source.one_in(2) {
            return self
                .previous
                .wrapping_add(source.below(41))
                .wrapping_sub(20);
        }
        match source.below(16) {
            0 => source.pick([0, 0, 1, u64::MAX - 1, u64::MAX, u64::MAX]),
            1 | 2 => u64::MAX - source.below(self.reach),
            3 => (1 << 63) - 32 + source.below(64),
            4 | 5 => self.previous.wrapping_add(source.below(17)).wrapping_sub(8),
            6..=10 if !items.is_empty() => {
                let (first, last, _) = items[source.below(items.len() as u64) as usize];
                source.pick([
                    first,
                    first,
                    last,
                    last,
                    first.wrapping_sub(1),
                    last.wrapping_add(1),
                ])
            }
            _ => source.below(self.reach),
        }
    }

    /// A range from `first`: mostly short, or, once in `wide` times, across many entries.
    fn range(&self, source: &mut impl Source, items: &[Item], first: u64, wide: u64) -> (u64, u64) {
        let ahead = &items[items.partition_point(|item| item.1 < first)..];
        if source.one_in(64) {
            (first, first.saturating_sub(1))
        } else if !source.one_in(wide) {
            if self.singles && !source.one_in(100) {
                return (first, first);
            }
            (first, first.saturating_add(source.pick([0, 0, 0, 1, 2, 5])))
        } else if source.one_in(4) || ahead.is_empty() {
            let other = self.index(source, items);
            (first.min(other), first.max(other))
        } else {
            let most = source.pick([2, 6, 20, 80]).min(ahead.len() as u64);
            let (from, to, _) = ahead[source.below(most) as usize];
            (
                first,
                source
                    .pick([to, to, from, from.saturating_sub(1), to.saturating_add(1)])
                    .max(first),
            )
        }
    }

    fn search(&self, source: &mut impl Source, items: &[Item], largest: u64) -> Search {
        let first = self.index(source, items);
        let window = match source.below(4) {
            0 => (0, u64::MAX),
            1 => (0, first),
            2 => (first, u64::MAX),
            _ => self.range(source, items, first, 1),
        };
        // The size of a hole that exists, or just more, tells whether the recorded gaps are right.
        let size = match items.len() as u64 {
            len @ 2.. if source.one_in(2) => {
                let i = source.below(len - 1) as usize;
                items[i + 1].0 - items[i].1 - source.pick([1, 1, 0])
            }
            _ => source.pick([1, 1, 1, 2, 3, 4, 9, 30, 0, 1 << 63, u64::MAX]),
        };
        Search {
            back: source.one_in(2),
            size: size.min(largest),
            window,
        }
    }

    /// An operation that gives an empty tree about `target` single indices, in dense leaves.
    pub fn dense_start(source: &mut impl Source, target: usize) -> Op {
        let most = target as u64;
        Op::Graft(0, 4 * most, most, SINGLES * source.below(1 << 16))
    }

    /// The next operation on a tree that holds `items`.
    pub fn next(&mut self, source: &mut impl Source, items: &[Item]) -> Op {
        let index = match self.stride {
            0 => self.index(source, items),
            _ if source.one_in(8) => self.index(source, items),
            stride => self.previous.wrapping_add_signed(stride),
        };
        if source.below(16) + self.marking >= 16 {
            return self.mark(source, items);
        } else if source.one_in(5) {
            return self.look(source, items, index);
        } else if !self.singles || index == self.previous.wrapping_add_signed(self.stride) {
            self.previous = index;
        }
        let wide = if self.growth > 90 { 200 } else { 6 };
        let (first, last) = self.range(source, items, index, wide);
        if self.singles && self.growth > 50 && source.one_in(12) {
            let most = source.pick([5, 16, 30, 60]);
            let last = first.saturating_add(2 * most);
            Op::Graft(first, last, most, SINGLES * source.below(1 << 16))
        } else if source.one_in(24) {
            let most = match source.below(100) < self.growth {
                true => source.pick([1, 2, 2, 3, 3, 5, 9, 40]),
                false => source.below(3),
            };
            let last = last.saturating_add(source.pick([0, 1, 2]) * most);
            Op::Graft(first, last, most, source.below(1 << 16))
        } else if source.below(100) < self.growth {
            match source.below(16) {
                0..=4 => Op::Insert(first, last),
                5..=10 => Op::Set(first, last, Fill::Value),
                11 | 12 => Op::Prepare(first, last, Fill::Value, !source.one_in(4)),
                13 => Op::Alloc(self.search(source, items, 40)),
                14 => Op::Cyclic(
                    first,
                    first.saturating_add(source.pick([0, 3, 50, u64::MAX])),
                ),
                _ => Op::Replace(index),
            }
        } else {
            match source.below(16) {
                0..=7 => Op::Erase(index),
                8..=10 => Op::Set(first, last, Fill::Hole),
                11 => Op::Prepare(first, last, Fill::Hole, !source.one_in(4)),
                12 | 13 => Op::Drain(first, last),
                14 => Op::Cyclic(first, last),
                _ => Op::Alloc(self.search(source, items, u64::MAX)),
            }
        }
    }

    fn mark(&self, source: &mut impl Source, items: &[Item]) -> Op {
        let (index, mark) = (self.index(source, items), source.pick(Mark::ALL));
        let (first, last) = self.range(source, items, index, 1);
        match source.below(16) {
            0..=7 => Op::Mark(index, mark, true),
            8..=11 => Op::Mark(index, mark, false),
            12 => Op::CopyMarks(first, last, mark, source.pick(Mark::ALL)),
            _ => Op::ReadMarks(first, last, mark, source.below(256)),
        }
    }

    fn look(&self, source: &mut impl Source, items: &[Item], index: u64) -> Op {
        match source.below(64) {
            0 => Op::Duplicate,
            1 if self.growth < 50 => Op::Rebuild(index),
            1 => Op::Rebuild(u64::MAX),
            2..=31 => {
                let align = source.pick([1, 1, 1, 1, 1, 1, 2, 4, 16, 1 << 63, 0, 3]);
                Op::Gap(self.search(source, items, u64::MAX), align)
            }
            32..=43 => {
                let (first, last) = self.range(source, items, index, 1);
                Op::Read(first, last, source.below(256))
            }
            _ => Op::Walk(index, source.below(1 << 16)),
        }
    }
}
