// SPDX-License-Identifier: GPL-2.0

//! Does the calls on marks to a tree and to the model, and compares what they say.

use super::{Checked, Checker, Item, Rng, Sample, Source};
use core::ops::DerefMut;
use maple_rs::tree::{Env, Mark, View, Writer};

impl<S: DerefMut<Target = [Item]>> Checker<S> {
    /// Whether the model has `mark` at `index`.
    pub fn has_mark(&self, index: u64, mark: Mark) -> bool {
        (self.marked.load(index)).is_some_and(|item| item.2 >> mark as u8 & 1 != 0)
    }

    /// The entries with `mark` that touch a window.
    pub fn with_mark(
        &self,
        (first, last): (u64, u64),
        mark: Mark,
    ) -> impl DoubleEndedIterator<Item = Item> + Clone + use<'_, S> {
        let ranges = self.marked.touching(first, last).iter();
        (ranges.filter(move |item| item.2 >> mark as u8 & 1 != 0))
            .filter_map(|item| self.model.load(item.0))
    }

    /// Sets or clears a mark in the model, and says whether there is an entry.
    pub(super) fn mark(&mut self, index: u64, mark: Mark, on: bool) -> bool {
        let Some((first, last, _)) = self.model.load(index) else {
            return false;
        };
        let others = self.marked.load(index).map_or(0, |item| item.2) & !(1 << mark as u8);
        let marks = others | u64::from(on) << mark as u8;
        self.marked.set(first, last, (marks != 0).then_some(marks));
        true
    }

    pub(super) fn apply_mark<T: Sample, E: Env>(
        &mut self,
        (index, mark, on): (u64, Mark, bool),
        writer: &mut Writer<'_, T, E>,
    ) -> Checked {
        let got = match on {
            true => writer.set_mark(index, mark),
            false => writer.clear_mark(index, mark),
        };
        ensure_eq!(got, self.mark(index, mark, on));
        Ok(())
    }

    pub(super) fn copy_marks(&mut self, (first, last): (u64, u64), from: Mark, to: Mark) {
        for rank in 0..self.marked.touching(first, last).len() {
            let index = self.marked.touching(first, last)[rank].0;
            if self.has_mark(index, from) {
                self.mark(index, to, true);
            }
        }
    }

    /// Checks every way to read a mark in a window. `seed` decides which end of the iterator moves when.
    pub(super) fn read_marks<T: Sample, E: Env>(
        &self,
        view: View<'_, T, E>,
        (first, last): (u64, u64),
        mark: Mark,
        seed: u64,
    ) -> Checked {
        let (mut items, mut rng) = (self.with_mark((first, last), mark), Rng(seed));
        let is_any = self.with_mark((0, u64::MAX), mark).next().is_some();
        ensure_eq!(view.any_marked(mark), is_any);
        ensure_eq!(view.is_marked(first, mark), self.has_mark(first, mark));
        ensure_eq!(view.is_marked(last, mark), self.has_mark(last, mark));
        ensure_eq!(
            view.first_marked(first..=last, mark).map(T::item),
            items.clone().next()
        );
        ensure_eq!(
            view.last_marked(first..=last, mark).map(T::item),
            items.clone().next_back()
        );
        let (mut entries, backward) = (view.iter_marked(first..=last, mark), rng.pick([0, 1, 2]));
        for _ in 0..items.clone().count() + 3 {
            if rng.below(2) < backward {
                ensure_eq!(entries.next_back().map(T::item), items.next_back());
            } else {
                ensure_eq!(entries.next().map(T::item), items.next());
            }
        }
        Ok(())
    }

    /// Checks that the tree is valid, and holds the entries and the marks that the model does.
    pub fn compare<T: Sample, E: Env>(&self, writer: &Writer<'_, T, E>) -> Checked {
        self.model.compare(writer)?;
        for mark in Mark::ALL {
            let mut entries = writer.view().iter_marked(.., mark).map(T::item);
            for item in self.with_mark((0, u64::MAX), mark) {
                ensure_eq!(entries.next(), Some(item));
            }
            ensure_eq!(entries.next(), None);
        }
        Ok(())
    }
}
