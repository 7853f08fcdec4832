// SPDX-License-Identifier: GPL-2.0

//! What each command does to the tree.

use super::answer::{Answer, Word};
use super::{Command, Console, End, Stop, MAX_ENTRIES};
use crate::tree::{Env, Error, Tree, Writer};
use core::ops::RangeInclusive;

/// A tree, and what the commands remember about it.
pub(super) struct Machine<E: Env> {
    pub(super) tree: Tree<u64, E>,
    flags: E::Flags,
    /// Where `cyclic` looks first.
    cursor: u64,
    /// The entries in the tree, kept only to enforce the limit: `count` walks the tree.
    entries: u64,
}

/// Lets the console pause or end a long command, once in so many steps.
pub(super) fn pace(step: u64, console: &mut impl Console) -> Result<(), Stop> {
    match step % 1024 {
        1023 => console.ready(),
        _ => Ok(()),
    }
}

/// Errors are answers, except a lack of memory, which a trace cannot expect.
fn word(result: Result<Word, Error>) -> Result<Word, Stop> {
    result.or_else(|error| match error {
        Error::InvalidRange => Ok(Word::INVALID),
        Error::Occupied => Ok(Word::Name("EEXIST")),
        Error::Vacant => Ok(Word::NONE),
        Error::NoRoom => Ok(Word::Name("EBUSY")),
        Error::NoMemory => Err(Stop::NoMemory),
    })
}

fn within_limit(entries: u64) -> Result<u64, Stop> {
    (entries <= MAX_ENTRIES)
        .then_some(entries)
        .ok_or(Stop::TooManyEntries)
}

/// Stores `value`, or clears the range if there is none, and keeps `entries` true.
fn overwrite<E: Env>(
    writer: &mut Writer<'_, u64, E>,
    entries: &mut u64,
    range: RangeInclusive<u64>,
    value: Option<u64>,
    flags: E::Flags,
    console: &mut impl Console,
) -> Result<Word, Stop> {
    let mut after = *entries + u64::from(value.is_some());
    for (step, entry) in (0..).zip(writer.view().iter(range.clone())) {
        let remnants =
            u64::from(entry.first < *range.start()) + u64::from(entry.last > *range.end());
        after = after + remnants - 1;
        pace(step, console)?;
    }
    if within_limit(after)? > *entries || value.is_some() {
        console.may_grow()?;
    }
    let result = match value {
        Some(value) => writer
            .store(range, value, flags)
            .map_err(|refused| refused.error),
        None => writer.clear(range, flags),
    };
    word(result.map(|()| {
        *entries = after;
        Word::OK
    }))
}

impl<E: Env> Machine<E> {
    /// `tree` is emptied, and keeps its mode.
    pub(super) fn new(mut tree: Tree<u64, E>, flags: E::Flags) -> Self {
        tree.write().replace_all(Tree::new());
        Self {
            tree,
            flags,
            cursor: 0,
            entries: 0,
        }
    }

    /// After an error the tree is as it was, but for the entries that a `fill` has stored.
    pub(super) fn run(
        &mut self,
        command: Command,
        console: &mut impl Console,
    ) -> Result<Answer, Stop> {
        let Self {
            tree,
            flags,
            cursor,
            entries,
        } = self;
        let (flags, mut writer) = (*flags, tree.write());
        let mut added = None;

        let answer = match command {
            Command::Store { first, last, .. } | Command::Clear { first, last } if first > last => {
                Word::INVALID
            }
            Command::Find { min, max, .. } | Command::List { min, max } if min > max => {
                Word::INVALID
            }
            Command::Store { first, last, value } => overwrite(
                &mut writer,
                entries,
                first..=last,
                Some(value),
                flags,
                console,
            )?,
            Command::Clear { first, last } => {
                overwrite(&mut writer, entries, first..=last, None, flags, console)?
            }
            Command::Insert { first, last, value } => {
                let result = writer
                    .insert(first..=last, value, flags)
                    .map_err(|r| r.error);
                added = result.ok().map(|()| first);
                word(result.map(|()| Word::OK))?
            }
            Command::Erase { index } => {
                let erased = writer.erase(index);
                *entries -= u64::from(erased.is_some());
                erased.into()
            }
            Command::Load { index } => writer.view().load(index).into(),
            Command::Find {
                end: End::Lowest,
                min,
                max,
            } => writer.view().first(min..=max).into(),
            Command::Find {
                end: End::Highest,
                min,
                max,
            } => writer.view().last(min..=max).into(),
            Command::List { min, max } => match writer.view().first(min..=max) {
                Some(_) => return Ok(Answer::List(min..=max, None)),
                None => Word::NONE,
            },
            Command::Gap {
                end,
                size,
                min,
                max,
                align,
            } => {
                let found = match end {
                    End::Lowest => writer.gap(size, min..=max, align),
                    End::Highest => writer.gap_back(size, min..=max, align),
                };
                word(found.map(Word::Number))?
            }
            Command::Alloc {
                end,
                size,
                min,
                max,
                value,
            } => {
                let result = match end {
                    End::Lowest => writer.alloc(size, min..=max, value, flags),
                    End::Highest => writer.alloc_back(size, min..=max, value, flags),
                };
                added = result.as_ref().ok().copied();
                word(result.map(Word::Number).map_err(|r| r.error))?
            }
            Command::Cyclic { low, high, value } => {
                let mut next = *cursor;
                let result = writer.alloc_cyclic(&mut next, low..=high, value, flags);
                added = result.as_ref().ok().copied();
                if *entries < MAX_ENTRIES {
                    *cursor = next;
                }
                word(result.map(Word::Number).map_err(|r| r.error))?
            }
            Command::Fill {
                count,
                stride,
                length,
            } => {
                let highest = count.saturating_sub(1).checked_mul(stride);
                match highest
                    .zip(length.checked_sub(1))
                    .and_then(|(at, rest)| at.checked_add(rest))
                {
                    None => Word::INVALID,
                    Some(_) => {
                        for i in 0..count {
                            let range = i * stride..=i * stride + (length - 1);
                            overwrite(&mut writer, entries, range, Some(i), flags, console)?;
                            pace(i, console)?;
                        }
                        Word::OK
                    }
                }
            }
            Command::Count => Word::Number(
                writer
                    .view()
                    .iter(..)
                    .try_fold(0, |count, _| pace(count, console).map(|()| count + 1))?,
            ),
            Command::Dup => {
                let mut step = 0;
                let copy = writer.duplicate_with(flags, |entry| {
                    step += 1;
                    console.may_grow()?;
                    pace(step, console).map(|()| entry.value)
                })?;
                writer.replace_all(copy);
                Word::OK
            }
            Command::Reset => {
                writer.replace_all(Tree::new());
                (*cursor, *entries) = (0, 0);
                Word::OK
            }
        };

        // A full tree still answers EEXIST and EBUSY, so the limit is applied by undoing.
        if let Some(index) = added {
            *entries = within_limit(*entries + 1).inspect_err(|_| {
                writer.erase(index);
            })?;
        }
        Ok(Answer::Word(answer))
    }
}
