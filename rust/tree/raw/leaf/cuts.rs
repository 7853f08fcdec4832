// SPDX-License-Identifier: GPL-2.0

//! How a run of entries is cut into leaves, and of which kinds they are.
//!
//! - What a write leaves of a dense leaf stays one, if a leaf of ranges could not hold it.
//! - A single index just beyond such a leaf begins the next one.
//! - The other entries are *packed* into dense leaves if they overflow, and that saves a leaf.
//! - Where a write has broken a dense leaf up, the entries *wait*. They are packed again only after
//!   they have split three times with no merge between, so a spot does not change its kind by turns.

use super::super::cpu::unlikely;
use super::super::shares::Shares;
use super::super::RawEntry;
use super::dense::slot_for;
use super::entries::Entries;
use super::header::Header;
use super::layout::Leaf;
use crate::tree::{Entry, Env};

/// What one new leaf is to hold.
#[derive(Clone, Copy)]
pub(crate) struct Shape {
    /// The first index of its window, if it is dense from the start.
    pub(super) base: Option<u64>,
    /// The entries that it takes as ranges, and the most that it takes if they are dense.
    pub(super) ranges: u32,
    pub(super) singles: u32,
    pub(super) wait: u8,
}

impl Shape {
    /// A full leaf, which is packed if it can be.
    pub(crate) const fn full<E: Env>() -> Self {
        Self {
            base: None,
            ranges: Leaf::<E>::CAPACITY,
            singles: Leaf::<E>::WIDTH,
            wait: 0,
        }
    }

    /// A leaf that takes all entries of `old`, and is dense only if it has to be.
    #[inline(always)]
    pub(crate) fn like<E: Env>(old: Leaf<'_, E>) -> Self {
        match unlikely(old.is_large()) {
            true => Self::dense(old.base(), old.len()),
            false => Self::full::<E>(),
        }
    }

    #[inline(always)]
    fn dense(base: u64, len: u32) -> Self {
        Self {
            base: Some(base),
            ranges: 0,
            singles: len,
            wait: 0,
        }
    }
}

/// A dense leaf, or none if it has no entries.
#[derive(Clone, Copy)]
struct Window {
    base: u64,
    len: u32,
}

impl Window {
    const NONE: Self = Self { base: 0, len: 0 };

    fn take(&mut self) -> Option<Shape> {
        let Self { base, len } = core::mem::replace(self, Self::NONE);
        (len > 0).then_some(Shape::dense(base, len))
    }

    /// Returns the leaf for entries that stay dense.
    fn of<E: Env>(entries: Option<Entries<'_, E>>) -> Self {
        let window = |entries: Entries<'_, E>| Self {
            base: entries.leaf().base(),
            len: entries.len(),
        };
        (entries.map(window))
            .filter(|window| window.len > Leaf::<E>::CAPACITY)
            .unwrap_or(Self::NONE)
    }
}

/// The leaves of a run that are still to be filled: a dense one, others, and a dense one.
#[derive(Clone, Copy)]
pub(crate) struct Cuts {
    front: Window,
    back: Window,
    /// The others, unless they are packed.
    shares: Option<Shares>,
    /// If they are, how many entries come before `back`.
    packed: u32,
    wait: u8,
    /// Whether there may be more to it than `shares`.
    is_mixed: bool,
}

/// What a splice has to cut: new entries between the parts of old leaves.
pub(crate) struct Source<'a, E: Env> {
    pub(crate) ahead: Option<Entries<'a, E>>,
    pub(crate) added: u32,
    pub(crate) behind: Option<Entries<'a, E>>,
    /// The first and the last index that the leaves are to cover.
    pub(crate) bounds: (u64, u64),
}

/// Leaves that [`Cuts::choose`] has settled on.
pub(crate) struct Choice {
    pub(crate) leaves: u32,
    /// An index of one that has too few entries.
    pub(crate) sparse: Option<u64>,
}

impl Cuts {
    /// Leaves of ranges, whose shares are still to be set.
    pub(crate) const PLAIN: Self = Self {
        front: Window::NONE,
        back: Window::NONE,
        shares: None,
        packed: 0,
        wait: 0,
        is_mixed: false,
    };

    /// Whether [`Cuts::choose`] has anything to learn from an old leaf.
    #[inline(always)]
    pub(crate) fn heeds<E: Env>(leaf: Leaf<'_, E>) -> bool {
        leaf.header().is_dense_or_waits()
    }

    /// Makes [`Cuts::PLAIN`] cut a run so that it has dense leaves, if it should have any. `new` passes
    /// the added entries to a closure.
    #[cold]
    pub(crate) fn choose<E: Env>(
        &mut self,
        run: Source<'_, E>,
        new: impl FnOnce(&mut dyn FnMut(RawEntry)),
    ) -> Option<Choice> {
        let (capacity, parts) = (Leaf::<E>::CAPACITY, [run.ahead, run.behind]);
        [self.front, self.back] = parts.map(Window::of);
        let ahead = run.ahead.filter(|_| self.front.len == 0);
        let behind = run.behind.filter(|_| self.back.len == 0);
        let count = |part: Option<Entries<'_, E>>| part.map_or(0, |part| part.len());
        let len = count(ahead) + run.added + count(behind);

        let leaves = || parts.iter().flatten().map(Entries::leaf);
        self.wait = leaves().map(|leaf| leaf.header().wait()).max().unwrap_or(0);
        let breaks = run.added > 0 && leaves().any(Leaf::is_dense);
        let mut trial = Trial::default();
        if run.added > 0 && (breaks || (self.wait == 0 && len > capacity)) {
            let mut add = |entry| trial.add::<E>(entry);
            ahead.into_iter().for_each(|part| part.for_each(&mut add));
            new(&mut add);
            behind.into_iter().for_each(|part| part.for_each(&mut add));
        }
        // Single indices that only go on beyond a dense leaf break nothing.
        if breaks && (len > run.added || trial.has_range) {
            self.wait = BROKEN;
        }

        let even = Shares::even(len, capacity);
        let packs = self.wait == 0 && (1..even.nodes()).contains(&trial.leaves);
        let mut leaves = if len > 0 { even.nodes() } else { 0 };
        if len == 1 && run.added == 1 && self.wait == 0 && self.continues::<E>(trial.first) {
            leaves = 0;
        } else if packs && trial.leaves == 1 && self.front.len == 0 {
            let base = trial.base::<E>(run.bounds, count(ahead) == 0);
            (self.front, leaves) = (Window { base, len }, 0);
        } else if packs {
            (self.packed, leaves) = (self.front.len + len, trial.leaves);
        } else if self.front.len == 0 && self.back.len == 0 {
            return None;
        } else {
            self.shares = Some(even).filter(|_| len > 0);
            self.wait = self.wait.min(Header::PATIENCE);
        }
        self.is_mixed = true;
        let kept = |part: Option<Entries<'_, E>>| Some(part?.peek()?.first);
        let first = match run.added {
            0 => kept(ahead).or(kept(behind)),
            _ => Some(trial.first),
        };
        Some(Choice {
            leaves: leaves + u32::from(self.front.len > 0) + u32::from(self.back.len > 0),
            sparse: first.filter(|_| len < Leaf::<E>::MINIMUM),
        })
    }

    /// Gives `index` the window next to that of the only dense leaf, if it lies there.
    fn continues<E: Env>(&mut self, index: u64) -> bool {
        let width = u64::from(Leaf::<E>::WIDTH);
        let (base, window) = match (self.front.len, self.back.len) {
            (1.., 0) => (self.front.base.saturating_add(width), &mut self.back),
            (0, 1..) => (self.back.base.saturating_sub(width), &mut self.front),
            _ => return false,
        };
        let is_inside = slot_for::<E>(base, &Entry::new(index, index, 0)).is_some();
        if is_inside {
            *window = Window { base, len: 1 };
        }
        is_inside
    }

    /// Cuts a run for which nothing was chosen. `overflows` is whether one leaf could not have held
    /// what the write left, and `splits` whether there are more leaves now.
    #[inline(always)]
    pub(crate) fn share(&mut self, shares: Shares, overflows: bool, splits: bool) {
        self.shares = Some(shares);
        self.wait = match self.wait {
            0 => 0,
            _ if !overflows => Header::PATIENCE,
            wait => (wait - u8::from(splits)).min(Header::PATIENCE),
        };
    }

    /// Returns the next leaf, after one that got `filled` entries.
    #[inline(always)]
    pub(crate) fn next<E: Env>(&mut self, filled: u32) -> Option<Shape> {
        match unlikely(self.is_mixed) {
            true => self.next_mixed::<E>(filled),
            false => self.next_share(),
        }
    }

    #[inline(always)]
    fn next_share(&mut self) -> Option<Shape> {
        let shares = self.shares?;
        self.shares = shares.next();
        Some(Shape {
            base: None,
            ranges: shares.quota(),
            singles: 0,
            wait: self.wait,
        })
    }

    #[inline(never)]
    fn next_mixed<E: Env>(&mut self, filled: u32) -> Option<Shape> {
        self.packed = self.packed.saturating_sub(filled);
        let packed = Shape {
            ranges: self.packed.min(Leaf::<E>::CAPACITY),
            singles: self.packed,
            ..Shape::full::<E>()
        };
        (self.front.take())
            .or((self.packed > 0).then_some(packed))
            .or_else(|| self.next_share())
            .or_else(|| self.back.take())
    }
}

/// A wait that the split which begins it does not shorten.
const BROKEN: u8 = Header::PATIENCE + 1;

/// Counts the leaves that entries would take if they were packed, as drafts would take them.
#[derive(Default)]
struct Trial {
    leaves: u32,
    has_range: bool,
    /// The last leaf: its entries, its first and last index, and whether they are all of one window.
    len: u32,
    first: u64,
    last: u64,
    is_dense: bool,
}

impl Trial {
    fn add<E: Env>(&mut self, entry: RawEntry) {
        let goes_on = self.is_dense && slot_for::<E>(self.first, &entry).is_some();
        self.is_dense = goes_on;
        if self.leaves == 0 || (self.len >= Leaf::<E>::CAPACITY && !goes_on) {
            (self.leaves, self.len, self.first) = (self.leaves + 1, 0, entry.first);
            self.is_dense = entry.first == entry.last;
        }
        (self.len, self.last) = (self.len + 1, entry.last);
        self.has_range |= entry.first != entry.last;
    }

    /// Returns where the window of the only leaf begins. Its free slots lie inside `min..=max` as far
    /// as they can, and on the side where the entries grow.
    fn base<E: Env>(&self, (min, max): (u64, u64), downward: bool) -> u64 {
        let extent = u64::from(Leaf::<E>::WIDTH - 1);
        let lowest = self.last.saturating_sub(extent).max(min);
        match downward {
            true => lowest,
            false => self.first.min(max.saturating_sub(extent)).max(lowest),
        }
    }
}
