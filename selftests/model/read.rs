// SPDX-License-Identifier: GPL-2.0

//! Compares lookups, iterators and cursors with the model.

use super::{Checked, Item, Model, Rng, Sample, Source};
use core::ops::DerefMut;
use maple_rs::tree::{Env, View, Writer};

impl<S: DerefMut<Target = [Item]>> Model<S> {
    /// Checks that the tree is valid, and holds what the model does.
    pub fn compare<T: Sample, E: Env>(&self, writer: &Writer<'_, T, E>) -> Checked {
        ensure_eq!(
            writer.validate().map(|stats| stats.entries),
            Ok(self.items().len())
        );
        let mut entries = writer.view().iter(..).map(T::item);
        for &item in self.items() {
            ensure_eq!(entries.next(), Some(item));
        }
        ensure_eq!(entries.next(), None);
        Ok(())
    }

    /// Checks every way to read a window. `seed` decides which end of the iterator moves when.
    pub fn read<T: Sample, E: Env>(
        &self,
        view: View<'_, T, E>,
        first: u64,
        last: u64,
        seed: u64,
    ) -> Checked {
        let mut items = self.touching(first, last).iter().copied();
        ensure_eq!(view.load(first).map(T::item), self.load(first));
        ensure_eq!(view.load(last).map(T::item), self.load(last));
        ensure_eq!(view.first(first..=last).map(T::item), items.clone().next());
        ensure_eq!(
            view.last(first..=last).map(T::item),
            items.clone().next_back()
        );

        let (mut entries, mut rng) = (view.iter(first..=last), Rng(seed));
        let most = rng.below(100) as usize;
        let batch = view.batch_end(first, most as u32);
        let fits = |end| first <= end && self.touching(first, end).len() <= most;
        ensure_eq!(batch.map(fits), (most >= E::FANOUT - 1).then_some(true));

        let backward = rng.pick([0, 1, 2, 4]);
        // The extra steps show that both ends stay finished.
        for _ in 0..items.len() + 3 {
            if rng.below(4) < backward {
                ensure_eq!(entries.next_back().map(T::item), items.next_back());
            } else {
                ensure_eq!(entries.next().map(T::item), items.next());
            }
        }
        Ok(())
    }

    /// Moves the writer's cursor about, and now and then a reader's that resumes from it.
    pub(super) fn walk<T: Sample, E: Env>(
        &self,
        writer: &mut Writer<'_, T, E>,
        index: u64,
        seed: u64,
    ) -> Checked {
        let mut rng = Rng(seed);
        ensure_eq!(T::stretch(writer.cursor().seek(index)), self.stretch(index));
        let mut on = self.stretch(index);
        let mut back = rng.one_in(2);
        for _ in 0..rng.pick([0, 1, 5, 40]) {
            back ^= rng.one_in(6);
            let (before, after) = (on.0.checked_sub(1), on.1.checked_add(1));
            let (min, max) = match rng.one_in(4) {
                true => (
                    on.0.saturating_sub(rng.below(6)),
                    on.1.saturating_add(rng.below(6)),
                ),
                false => (0, u64::MAX),
            };
            let entry = |item: &Item| (item.0, item.1, Some(item.2));
            let (by_range, by_search) = (rng.one_in(3), rng.one_in(8));
            let expected = match back {
                true if by_search => self.touching(min, on.1).last().map(entry),
                false if by_search => self.touching(on.0, max).first().map(entry),
                true if by_range => before.filter(|&i| i >= min).map(|i| self.stretch(i)),
                false if by_range => after.filter(|&i| i <= max).map(|i| self.stretch(i)),
                true => before.and_then(|i| self.touching(min, i).last().map(entry)),
                false => after.and_then(|i| self.touching(i, max).first().map(entry)),
            };
            // A macro, because the two cursors differ in type.
            macro_rules! step {
                ($cursor:expr) => {
                    match back {
                        true if by_search => $cursor.find_back(min..=on.1).map(|e| e.map(Some)),
                        false if by_search => $cursor.find(on.0..=max).map(|e| e.map(Some)),
                        true if by_range => $cursor.prev_range(min),
                        false if by_range => $cursor.next_range(max),
                        true => $cursor.prev(min).map(|e| e.map(Some)),
                        false => $cursor.next(max).map(|e| e.map(Some)),
                    }
                    .map(T::stretch)
                };
            }
            if rng.one_in(4) {
                let paused = writer.cursor().pause();
                ensure_eq!(step!(writer.view().resume(paused)), expected);
            }
            ensure_eq!(step!(writer.cursor()), expected);
            on = expected.unwrap_or(on);
        }
        Ok(())
    }
}
