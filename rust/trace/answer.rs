// SPDX-License-Identifier: GPL-2.0

//! The words of an answer: how they print, and how they compare with what a trace expects.

use super::parse::{number, words, Excerpt};
use crate::tree::{Entry, Mark};
use core::{fmt, ops::RangeInclusive};

/// What a command gives.
#[derive(Clone)]
pub(super) enum Answer {
    Word(Word),
    /// The entries in this window, or those with a mark, of which there is at least one.
    List(RangeInclusive<u64>, Option<Mark>),
}

/// One word of an answer. Only `list` and `mlist` answer with more than one.
#[derive(Clone, Copy)]
pub(super) enum Word {
    /// `ok`, `none`, `yes`, `no`, or the name of an error.
    Name(&'static str),
    Number(u64),
    /// The first index, the last, and the value.
    Entry([u64; 3]),
}

impl Word {
    pub(super) const OK: Self = Self::Name("ok");
    pub(super) const NONE: Self = Self::Name("none");
    pub(super) const INVALID: Self = Self::Name("EINVAL");

    /// Whether `text` says the same, in any letter case and any notation for numbers.
    pub(super) fn matches(self, text: &str) -> bool {
        match self {
            Self::Name(name) => text.eq_ignore_ascii_case(name),
            Self::Number(n) => number(text) == Some(n),
            Self::Entry(numbers) => entry(text) == Some(numbers),
        }
    }
}

fn entry(text: &str) -> Option<[u64; 3]> {
    let (first, rest) = text.split_once('-')?;
    let (last, value) = rest.split_once('=')?;
    Some([number(first)?, number(last)?, number(value)?])
}

impl From<Option<Entry<u64>>> for Word {
    fn from(entry: Option<Entry<u64>>) -> Self {
        entry.map_or(Self::NONE, |e| Self::Entry([e.first, e.last, e.value]))
    }
}

impl fmt::Display for Word {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(name),
            Self::Number(n) => write!(f, "{n}"),
            Self::Entry([first, last, value]) => write!(f, "{first}-{last}={value}"),
        }
    }
}

/// Two answers that differ. Of long ones, it shows the part around the first difference.
pub(super) struct Difference<'a, F> {
    expected: &'a str,
    got: F,
    position: usize,
}

impl<'a, I: Iterator<Item = Word>, F: Fn() -> I> Difference<'a, F> {
    /// The most words of an answer that a message shows.
    const SHOWN: usize = 16;

    pub(super) fn between(expected: &'a str, got: F) -> Option<Self> {
        let (mut wanted, mut given) = (words(expected), got());
        let mut position = 0;
        loop {
            match (wanted.next(), given.next()) {
                (None, None) => return None,
                (Some(text), Some(word)) if word.matches(text) => position += 1,
                _ => {
                    return Some(Self {
                        expected,
                        got,
                        position,
                    })
                }
            }
        }
    }

    fn show(
        &self,
        f: &mut fmt::Formatter<'_>,
        words: impl Iterator<Item = impl fmt::Display>,
    ) -> fmt::Result {
        let skipped = match self.position {
            position if position < Self::SHOWN => 0,
            position => position - Self::SHOWN / 2,
        };
        if skipped > 0 {
            f.write_str(" ...")?;
        }
        let mut words = words.skip(skipped);
        for word in words.by_ref().take(Self::SHOWN) {
            write!(f, " {word}")?;
        }
        words.next().map_or(Ok(()), |_| f.write_str(" ..."))
    }
}

impl<I: Iterator<Item = Word>, F: Fn() -> I> fmt::Display for Difference<'_, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("expected")?;
        self.show(f, words(self.expected).map(Excerpt))?;
        f.write_str(", got")?;
        self.show(f, (self.got)())
    }
}
