// SPDX-License-Identifier: GPL-2.0

//! Does an operation to a tree and to the model, and compares what they say.

use super::{equal, Checked, Fill, Item, Model, Op, Rng, Sample, Search, Source};
use core::ops::DerefMut;
use maple_rs::tree::{Builder, Entry, Env, Error, Mark, Refused, Writer};

/// How an operation ended, given that the tree did nothing wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The tree gave the model's answer, which may be an error.
    Done,
    /// The tree lacked memory, and the model is as it was.
    NoMemory,
}

/// The model, and what the operations remember.
#[derive(Clone)]
pub struct Checker<S> {
    /// What the tree should hold.
    pub model: Model<S>,
    /// The ranges of the entries that have marks, with a bit for each mark as the value.
    pub(super) marked: Model<S>,
    /// The number of the next value. Each is used once, so that a stale value shows.
    value: u64,
    /// Where `alloc_cyclic` looks first.
    cursor: u64,
}

/// Checks the entries that a write hands back against those that it should.
struct Removed<'a> {
    expected: core::slice::Iter<'a, Item>,
    seen: usize,
    result: Checked,
}

impl<'a> Removed<'a> {
    fn new(expected: &'a [Item]) -> Self {
        Self {
            expected: expected.iter(),
            seen: 0,
            result: Ok(()),
        }
    }

    /// Expects the entries that lie wholly inside a range.
    fn inside(mut items: &'a [Item], first: u64, last: u64) -> Self {
        if let [(from, ..), rest @ ..] = items {
            items = if *from < first { rest } else { items };
        }
        if let [rest @ .., (_, to, _)] = items {
            items = if *to > last { rest } else { items };
        }
        Self::new(items)
    }

    fn take<T: Sample>(&mut self, entry: Entry<T>) {
        self.seen += 1;
        if self.result.is_ok() {
            self.result = equal(&Some(&owned(entry)), &self.expected.next());
        }
    }

    fn finish(mut self, happened: bool) -> Checked {
        self.result?;
        match happened {
            true => equal(&None, &self.expected.next()),
            false => equal(&self.seen, &0),
        }
    }
}

fn owned<T: Sample>(entry: Entry<T>) -> Item {
    (entry.first, entry.last, entry.value.number())
}

/// Checks that a refused value is the one that was offered.
fn handed_back<T: Sample, R>(
    result: Result<R, Refused<T>>,
    value: u64,
) -> Checked<Result<R, Error>> {
    match result {
        Ok(result) => Ok(Ok(result)),
        Err(refused) => equal(&refused.value.number(), &value).map(|()| Err(refused.error)),
    }
}

fn in_order(first: u64, last: u64) -> Result<(), Error> {
    (first <= last).then_some(()).ok_or(Error::InvalidRange)
}

/// Up to `most` ranges from `first` on. Now and then the last one reaches beyond `last`.
fn places(first: u64, last: u64, most: u64, seed: u64) -> impl Iterator<Item = (u64, u64)> + Clone {
    let (mut rng, mut next, singles) = (
        Rng(seed),
        Some(first),
        matches!(seed % super::op::SINGLES, 0),
    );
    (0..most).map_while(move |_| {
        let from = next?.checked_add(rng.pick([0, 0, 1, 3]))?;
        let to = from.saturating_add(if singles { 0 } else { rng.pick([0, 0, 1, 2]) });
        next = to.checked_add(1).filter(|_| to < last);
        (to <= last || rng.one_in(8)).then_some((from, to))
    })
}

impl<S: DerefMut<Target = [Item]>> Checker<S> {
    /// A checker for an empty tree. Both storages have the same length.
    pub fn new(storage: S, for_marks: S) -> Self {
        Self {
            model: Model::new(storage),
            marked: Model::new(for_marks),
            value: 0,
            cursor: 0,
        }
    }

    /// Overwrites a range of the model with a value, or with a hole.
    pub fn set(&mut self, first: u64, last: u64, value: Option<u64>) {
        let is_exact =
            (self.model.load(first)).is_some_and(|item| (item.0, item.1) == (first, last));
        if !is_exact || value.is_none() {
            self.marked.set(first, last, None);
        }
        self.model.set(first, last, value);
    }

    fn drain(&mut self, first: u64, last: u64) {
        self.marked.drain(first, last);
        self.model.drain(first, last);
    }

    /// Compares the start of a range that was stored to, and stores there in the model too.
    fn settle(
        &mut self,
        got: Result<u64, Error>,
        expected: Result<u64, Error>,
        extent: u64,
        value: Option<u64>,
    ) -> Checked<Outcome> {
        if got == Err(Error::NoMemory) && expected.is_ok() {
            return Ok(Outcome::NoMemory);
        }
        ensure_eq!(got, expected);
        if let Ok(first) = got {
            self.set(first, first + extent, value);
            self.value += 1;
        }
        Ok(Outcome::Done)
    }

    /// Does `op` to both. It does not compare their contents: see [`Checker::compare`].
    pub fn apply<T: Sample, E: Env>(
        &mut self,
        op: Op,
        writer: &mut Writer<'_, T, E>,
        flags: E::Flags,
    ) -> Checked<Outcome> {
        let (model, value) = (&self.model, self.value);
        match op {
            _ if model.is_full() => {
                return self.apply_drain(0, model.items()[model.items().len() / 2].0, writer)
            }
            Op::Insert(first, last) => {
                let expected = match model.touching(first, last) {
                    [] => in_order(first, last).map(|()| first),
                    _ => Err(Error::Occupied),
                };
                let got = handed_back(writer.insert(first..=last, T::new(value), flags), value)?;
                return self.settle(
                    got.map(|()| first),
                    expected,
                    last.wrapping_sub(first),
                    Some(value),
                );
            }
            Op::Set(first, last, fill) => {
                return self.apply_set(first, last, fill, None, writer, flags)
            }
            Op::Prepare(first, last, fill, commit) => {
                return self.apply_set(first, last, fill, Some(commit), writer, flags)
            }
            Op::Graft(first, last, most, seed) => {
                let most = most.min(model.room() as u64 - 1);
                return self.graft(
                    (first, last),
                    places(first, last, most, seed),
                    writer,
                    flags,
                );
            }
            Op::Replace(index) => {
                let expected = model.load(index).ok_or(Error::Vacant);
                let got = handed_back(writer.replace(index, T::new(value)), value)?.map(owned);
                // A lone entry at index 0 lives in the root, where not every word fits.
                if got == Err(Error::NoMemory) && matches!(model.items(), [(0, 0, _)]) {
                    return Ok(Outcome::NoMemory);
                }
                ensure_eq!(got, expected);
                if let Ok((first, last, _)) = expected {
                    return self.settle(Ok(first), Ok(first), last - first, Some(value));
                }
            }
            Op::Erase(index) => {
                ensure_eq!(writer.erase(index).map(owned), model.load(index));
                self.drain(index, index);
            }
            Op::Drain(first, last) => return self.apply_drain(first, last, writer),
            Op::Gap(
                Search {
                    back,
                    size,
                    window: (first, last),
                },
                align,
            ) => {
                let got = match back {
                    false => writer.gap(size, first..=last, align),
                    true => writer.gap_back(size, first..=last, align),
                };
                ensure_eq!(got, model.gap(back, size, first, last, align));
            }
            Op::Alloc(Search {
                back,
                size,
                window: (first, last),
            }) => {
                let got = match back {
                    false => writer.alloc(size, first..=last, T::new(value), flags),
                    true => writer.alloc_back(size, first..=last, T::new(value), flags),
                };
                let expected = model.gap(back, size, first, last, 1);
                return self.settle(
                    handed_back(got, value)?,
                    expected,
                    size.wrapping_sub(1),
                    Some(value),
                );
            }
            Op::Cyclic(low, high) => {
                let from = |first| model.gap(false, 1, first, high, 1);
                let expected = from(low.max(self.cursor)).or(from(low));
                let mut next = self.cursor;
                let got = handed_back(
                    writer.alloc_cyclic(&mut next, low..=high, T::new(value), flags),
                    value,
                )?;
                self.cursor = got.map_or(self.cursor, |index| index.wrapping_add(1));
                ensure_eq!(next, self.cursor);
                return self.settle(got, expected, 0, Some(value));
            }
            Op::Duplicate => match writer.duplicate(flags) {
                Ok(copy) => {
                    self.compare(writer)?;
                    writer.replace_all(copy);
                }
                Err(error) => return equal(&error, &Error::NoMemory).map(|()| Outcome::NoMemory),
            },
            Op::Rebuild(end) => return self.rebuild(end, writer, flags),
            Op::Read(first, last, seed) => model.read(writer.view(), first, last, seed)?,
            Op::Walk(index, seed) => model.walk(writer, index, seed)?,
            Op::Mark(index, mark, on) => self.apply_mark((index, mark, on), writer)?,
            Op::CopyMarks(first, last, from, to) => {
                writer.copy_marks(first..=last, from, to);
                self.copy_marks((first, last), from, to);
            }
            Op::ReadMarks(first, last, mark, seed) => {
                self.read_marks(writer.view(), (first, last), mark, seed)?
            }
        }
        Ok(Outcome::Done)
    }

    fn apply_drain<T: Sample, E: Env>(
        &mut self,
        first: u64,
        last: u64,
        writer: &mut Writer<'_, T, E>,
    ) -> Checked<Outcome> {
        let mut removed = Removed::new(self.model.touching(first, last));
        writer.drain(first..=last, |entry| removed.take(entry));
        removed.finish(true)?;
        self.drain(first, last);
        Ok(Outcome::Done)
    }

    /// `commit` is `None` for a write in one step.
    fn apply_set<T: Sample, E: Env>(
        &mut self,
        first: u64,
        last: u64,
        fill: Fill,
        commit: Option<bool>,
        writer: &mut Writer<'_, T, E>,
        flags: E::Flags,
    ) -> Checked<Outcome> {
        let (range, value) = (first..=last, self.value);
        let mut removed = Removed::inside(self.model.touching(first, last), first, last);
        let take = |entry| removed.take(entry);
        let got = match (fill, commit) {
            (Fill::Value, None) => {
                handed_back(writer.store_with(range, T::new(value), flags, take), value)?
            }
            (Fill::Hole, None) => writer.clear_with(range, flags, take),
            (_, Some(commit)) => match fill {
                Fill::Value => {
                    handed_back(writer.prepare_store(range, T::new(value), flags), value)?
                }
                Fill::Hole => writer.prepare_clear(range, flags),
            }
            .map(|prepared| {
                if commit {
                    prepared.commit(take);
                }
            }),
        };
        let abandoned = got.is_ok() && commit == Some(false);
        removed.finish(got.is_ok() && !abandoned)?;
        if abandoned {
            return equal(&got, &in_order(first, last)).map(|()| Outcome::Done);
        }
        let expected = in_order(first, last).map(|()| first);
        let value = (fill == Fill::Value).then_some(value);
        let outcome = self.settle(
            got.map(|()| first),
            expected,
            last.wrapping_sub(first),
            value,
        )?;
        if got.is_ok() {
            // The writer now stands on the range.
            let next = last
                .checked_add(1)
                .and_then(|after| self.model.touching(after, u64::MAX).first());
            ensure_eq!(
                writer.cursor().fork().next(u64::MAX).map(T::item),
                next.copied()
            );
        }
        Ok(outcome)
    }

    fn graft<T: Sample, E: Env>(
        &mut self,
        (first, last): (u64, u64),
        places: impl Iterator<Item = (u64, u64)> + Clone,
        writer: &mut Writer<'_, T, E>,
        flags: E::Flags,
    ) -> Checked<Outcome> {
        let (items, mut builder) = (places.zip(self.value..), Builder::new(flags));
        for ((from, to), value) in items.clone() {
            if let Err(error) = handed_back(builder.push(from..=to, T::new(value)), value)? {
                return equal(&error, &Error::NoMemory).map(|()| Outcome::NoMemory);
            }
        }
        let expected = items
            .clone()
            .try_fold((), |(), ((_, to), _)| in_order(to, last));
        let expected = expected.and(in_order(first, last)).map(|()| first);
        // Now and then, every third entry brings a mark along.
        let marks = matches!(self.value % 4, 0);
        let marked = items.clone().filter(|(_, value)| marks && value % 3 == 0);
        let mut other = builder.finish();
        for ((from, _), _) in marked.clone() {
            ensure!(other.write().set_mark(from, Mark::One));
        }
        let got = match writer.store_all(first..=last, other, flags) {
            Ok(()) => Ok(first),
            Err(Refused { error, mut value }) => {
                ensure_eq!(value.view().iter(..).count(), items.clone().count());
                Err(error)
            }
        };
        let outcome = self.settle(got, expected, last.wrapping_sub(first), None)?;
        for ((from, to), value) in items.filter(|_| got.is_ok()) {
            self.model.set(from, to, Some(value));
            self.value = value + 1;
        }
        for ((from, _), _) in marked.filter(|_| got.is_ok()) {
            self.mark(from, Mark::One, true);
        }
        Ok(outcome)
    }

    fn rebuild<T: Sample, E: Env>(
        &mut self,
        end: u64,
        writer: &mut Writer<'_, T, E>,
        flags: E::Flags,
    ) -> Checked<Outcome> {
        let mut builder = Builder::new(flags);
        for &(first, last, value) in self.model.items().iter().take_while(|item| item.1 <= end) {
            if let Err(error) = handed_back(builder.push(first..=last, T::new(value)), value)? {
                // What was pushed so far still makes a tree.
                let mut part = builder.finish();
                let pushed = self.model.items().partition_point(|item| item.0 < first);
                ensure_eq!(
                    part.write().validate().map(|stats| stats.entries),
                    Ok(pushed)
                );
                return equal(&error, &Error::NoMemory).map(|()| Outcome::NoMemory);
            }
        }
        writer.replace_all(builder.finish());
        self.marked.drain(0, u64::MAX);
        if let Some(after) = end.checked_add(1) {
            self.model.drain(after, u64::MAX);
        }
        Ok(Outcome::Done)
    }
}
