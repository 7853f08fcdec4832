// SPDX-License-Identifier: GPL-2.0

//! A tree that writers churn by rules which let a reader judge what it sees.
//!
//! The tree is cut into zones. The first index of each always has an entry of its own, whose value
//! alone changes. The rest of an odd zone is only ever overwritten, so it never has a hole.
//! Those first entries, and no others, have the mark `FIRST`; the other marks come and go.

use crate::model::{Checked, Rng, Source};
use crate::{ensure, ensure_eq};
use core::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use kernel::{
    prelude::*,
    sync::rcu,
    time::{delay::fsleep, Delta},
};
use maple_rs::{
    linux::Kernel,
    tree::{self, Entry, Mark, RcuRef, Refused, View},
    MapleTree, RcuArc,
};

/// The values that exist.
pub(super) static LIVE_VALUES: AtomicUsize = AtomicUsize::new(0);

const FIRST: Mark = Mark::Zero;

const ALIVE: u64 = 0x600d_600d_600d_600d;

/// A value that knows where it was stored, and whether it has been dropped.
struct Cell {
    first: u64,
    last: u64,
    mark: AtomicU64,
}

impl Cell {
    fn new(first: u64, last: u64) -> Result<RcuArc<Self>, tree::Error> {
        LIVE_VALUES.fetch_add(1, Relaxed);
        let mark = AtomicU64::new(ALIVE);
        Ok(RcuArc::new(Self { first, last, mark }, GFP_KERNEL)?)
    }
}

impl Drop for Cell {
    fn drop(&mut self) {
        self.mark.store(0, Relaxed);
        LIVE_VALUES.fetch_sub(1, Relaxed);
    }
}

type Found<'a> = Entry<RcuRef<'a, Cell, Kernel>>;

/// The tree and its zones.
pub(super) struct Arena {
    tree: Pin<KBox<MapleTree<RcuArc<Cell>>>>,
    zones: u64,
    width: u64,
    /// Whether nearly all writes are of one index.
    singles: bool,
}

impl Arena {
    /// Makes `zones` zones of `width` indices.
    pub(super) fn new(zones: u64, width: u64) -> Result<Self> {
        let tree = KBox::pin_init(MapleTree::with_readers(), GFP_KERNEL)?;
        // An injected failure is tried again.
        let store = |first, last| {
            (0..100).any(|_| {
                Cell::new(first, last)
                    .is_ok_and(|cell| tree.store(first..=last, cell, GFP_KERNEL).is_ok())
            })
        };
        for (zone, base) in (0..zones).map(|zone| (zone, zone * width)) {
            if !store(base, base) || (zone % 2 == 1 && !store(base + 1, base + width - 1)) {
                return Err(ENOMEM);
            }
        }
        (0..zones).for_each(|zone| _ = tree.lock().set_mark(zone * width, FIRST));
        Ok(Self {
            tree,
            zones,
            width,
            singles: false,
        })
    }

    /// As [`Arena::new`], for a tree whose leaves keep turning dense and being broken up.
    pub(super) fn dense(zones: u64, width: u64) -> Result<Self> {
        Ok(Self {
            singles: true,
            ..Self::new(zones, width)?
        })
    }

    /// Does one write, which may be refused.
    pub(super) fn write(&self, rng: &mut Rng) -> Result<(), tree::Error> {
        let (tree, zone) = (&self.tree, rng.below(self.zones));
        let (base, end) = (zone * self.width, (zone + 1) * self.width - 1);
        let (first, last) = match (base + 1 + rng.below(self.width - 1), rng.below(64)) {
            (first, _) if self.singles && !rng.one_in(200) => (first, first),
            (_, 0) => (base + 1, end),
            (first, 1) => (first, first + rng.below(end - first + 1)),
            (first, _) => (first, end.min(first + rng.below(3))),
        };
        if rng.one_in(8) {
            let mut writer = tree.lock();
            match rng.below(8) {
                0 => writer.copy_marks(first..=end, Mark::One, Mark::Two),
                1..=3 => _ = writer.set_mark(first, Mark::One),
                _ => _ = writer.clear_mark(first, rng.pick([Mark::One, Mark::Two])),
            }
        }
        match rng.below(if zone % 2 == 1 { 8 } else { 16 }) {
            0 => {
                let cell = Cell::new(base, base)?;
                drop(tree.lock().replace(base, cell)?);
            }
            1 if rng.one_in(100) => {
                let mut writer = tree.lock();
                let copy = writer.duplicate(GFP_NOWAIT)?;
                writer.replace_all(copy);
            }
            1..=7 => tree.store(first..=last, Cell::new(first, last)?, GFP_KERNEL)?,
            8 => tree.insert(first..=last, Cell::new(first, last)?, GFP_KERNEL)?,
            9 => drop(tree.alloc(1, first..=end, Cell::new(first, end)?, GFP_KERNEL)?),
            10 | 11 => tree.clear(first..=last, GFP_KERNEL)?,
            12 | 13 => tree.lock().drain(first..=last, drop),
            _ => drop(tree.erase(first)),
        }
        Ok(())
    }

    /// Checks the tree's invariants.
    pub(super) fn validate(&self) -> Checked {
        ensure_eq!(self.tree.lock().validate().err(), None);
        Ok(())
    }

    /// Goes private, so that nodes are freed at once for a moment.
    pub(super) fn switch_modes(&self) {
        self.tree.make_private();
        fsleep(Delta::from_millis(5));
        self.tree.lock().allow_readers();
    }

    /// Checks that an entry is one that a writer made, and that its value has not been dropped.
    fn check_entry(&self, entry: &Found<'_>) -> Checked {
        ensure_eq!(entry.value.mark.load(Relaxed), ALIVE);
        ensure!(
            entry.value.first <= entry.first
                && entry.first <= entry.last
                && entry.last <= entry.value.last
        );
        Ok(())
    }

    /// Checks that the indices from `start` up to `end` may all be free.
    fn check_hole(&self, start: u64, end: u64) -> Checked {
        let (zone, end) = (start / self.width, end.min(self.zones * self.width));
        if start < end {
            ensure!(zone % 2 == 0 && start % self.width != 0 && end <= (zone + 1) * self.width);
        }
        Ok(())
    }

    fn index(&self, rng: &mut Rng) -> u64 {
        match rng.one_in(4) {
            true => rng.below(self.zones) * self.width,
            false => rng.below(self.zones * self.width),
        }
    }

    /// Checks the marks at `index`, and the nearest ones on both sides.
    fn check_marks(&self, view: View<'_, RcuArc<Cell>, Kernel>, index: u64) -> Checked {
        let (base, end) = (index - index % self.width, self.zones * self.width);
        ensure_eq!(view.is_marked(index, FIRST), index == base);
        ensure!(view.any_marked(FIRST));
        let start = |entry: Found<'_>| entry.first;
        ensure_eq!(view.last_marked(..=index, FIRST).map(start), Some(base));
        let mut later = view.iter_marked(index + 1.., FIRST).map(start);
        for next in (1..3).map(|zones| base + zones * self.width) {
            ensure_eq!(later.next(), (next < end).then_some(next));
        }
        (view.iter_marked(index.., Mark::Two).take(3)).try_for_each(|entry| {
            ensure!(entry.first % self.width != 0);
            self.check_entry(&entry)
        })
    }

    /// Looks one index up, and scans up to `reach` from there. It never sleeps, and says whether
    /// the tree allowed it to read.
    pub(super) fn read(&self, rng: &mut Rng, reach: u64) -> Checked<bool> {
        let guard = rcu::read_lock();
        let Ok(view) = self.tree.try_read(&guard) else {
            return Ok(false);
        };
        let index = self.index(rng);
        let held = view.load(index);
        match &held {
            Some(entry) => ensure!(entry.range().contains(&index)),
            None => self.check_hole(index, index + 1)?,
        }

        self.check_marks(view, index)?;

        // What has not been passed yet lies from `low` up to `high`.
        let (mut low, mut high) = (index, index + 1 + rng.below(reach));
        let (mut entries, backward) = (view.iter(low..high), rng.pick([0, 1, 2]));
        let (mut front, mut back) = (None, None);
        loop {
            let from_back = rng.below(2) < backward;
            let Some(entry) = (if from_back {
                entries.next_back()
            } else {
                entries.next()
            }) else {
                break;
            };
            self.check_entry(&entry)?;
            ensure!(
                front.is_none_or(|last| last < entry.first)
                    && back.is_none_or(|first| entry.last < first)
            );
            if from_back {
                self.check_hole(entry.last + 1, high)?;
                (high, back) = (entry.first, Some(entry.first));
            } else {
                self.check_hole(low, entry.first)?;
                (low, front) = (entry.last + 1, Some(entry.last));
            }
        }
        self.check_hole(low, high)?;
        // The value may have been removed long ago by now.
        held.map_or(Ok(()), |entry| self.check_entry(&entry))
            .map(|()| true)
    }

    /// Moves a cursor that rests between its steps: under its guard, or paused and asleep.
    pub(super) fn stroll(&self, rng: &mut Rng) -> Checked {
        let (mut paused, start) = (None, self.index(rng));
        let (back, mut on) = (rng.one_in(2), (start, start));
        for _ in 0..3 {
            let guard = rcu::read_lock();
            let Ok(view) = self.tree.try_read(&guard) else {
                break;
            };
            let mut cursor = paused.map_or(view.cursor(), |paused| view.resume(paused));
            if paused.is_none() {
                let span = cursor.seek(start);
                on = (span.first, span.last.min(self.zones * self.width));
            }
            for _ in 0..rng.below(20) {
                for _ in 0..rng.pick([0, 0, 0, 2000]) {
                    core::hint::black_box(());
                }
                let entry = if back {
                    cursor.prev(0)
                } else {
                    cursor.next(u64::MAX)
                };
                match (&entry, back) {
                    (Some(entry), true) => ensure!(entry.first < on.0),
                    (Some(entry), false) => ensure!(entry.last > on.1),
                    (None, _) => {}
                }
                match back {
                    true => self.check_hole(entry.map_or(0, |entry| entry.last + 1), on.0)?,
                    false => {
                        self.check_hole(on.1 + 1, entry.map_or(u64::MAX, |entry| entry.first))?
                    }
                }
                if let Some(entry) = entry {
                    self.check_entry(&entry)?;
                    on = (entry.first, entry.last);
                }
            }
            paused = Some(cursor.pause());
            drop(guard);
            fsleep(Delta::from_micros(50));
        }
        Ok(())
    }
}

/// A tree in which each writer has every `n`th index to itself, so that all share every leaf.
///
/// A write that drops the lock to allocate must not undo what another writer stored meanwhile.
pub(super) struct Ledger {
    /// The first of this writer's indices.
    start: u64,
    stride: u64,
    /// What this writer last stored at each.
    values: KVec<Option<u64>>,
}

impl Ledger {
    /// The ledger of writer `number` out of `writers`.
    pub(super) fn new(number: u64, writers: u64) -> Result<Self> {
        let values = KVec::from_elem(None, 64, GFP_KERNEL)?;
        Ok(Self {
            start: number,
            stride: writers,
            values,
        })
    }

    /// Checks one index, and writes to it. Says whether there was memory for that.
    pub(super) fn step(&mut self, tree: &MapleTree<u64>, rng: &mut Rng) -> Checked<bool> {
        let rank = rng.below(self.values.len() as u64);
        let (index, known) = (
            self.start + rank * self.stride,
            &mut self.values[rank as usize],
        );
        ensure_eq!(
            tree.lock().view().load(index).map(|entry| entry.value),
            *known
        );
        let value = rng.one_in(2).then(|| rng.below(u64::MAX));
        let result = match value {
            Some(value) => tree
                .store(index..=index, value, GFP_KERNEL)
                .map_err(|Refused { error, .. }| error),
            None => tree.clear(index..=index, GFP_KERNEL),
        };
        if result.is_ok() {
            *known = value;
        }
        Ok(result.is_ok())
    }
}
