// SPDX-License-Identifier: GPL-2.0

//! The grammar of one line of a trace.

use super::{MAX_ENTRIES, MAX_VALUE};
use core::fmt;

/// The end of a window that a search prefers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// `first`, `gap` and `alloc`.
    Lowest,
    /// `last`, `rgap` and `ralloc`.
    Highest,
}

/// One operation. Ranges and windows include both ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the fields are the operands in docs/traces.md")]
pub enum Command {
    /// Overwrites a range.
    Store { first: u64, last: u64, value: u64 },
    /// Stores only into a hole.
    Insert { first: u64, last: u64, value: u64 },
    /// Empties a range.
    Clear { first: u64, last: u64 },
    /// Removes the whole entry at an index.
    Erase { index: u64 },
    /// Looks up an index.
    Load { index: u64 },
    /// Finds one entry that touches a window.
    Find { end: End, min: u64, max: u64 },
    /// Finds all entries that touch a window.
    List { min: u64, max: u64 },
    /// Finds a free range.
    Gap {
        end: End,
        size: u64,
        min: u64,
        max: u64,
        align: u64,
    },
    /// Finds a free range and stores there.
    Alloc {
        end: End,
        size: u64,
        min: u64,
        max: u64,
        value: u64,
    },
    /// Allocates one index, at or after the last such allocation if it can.
    Cyclic { low: u64, high: u64, value: u64 },
    /// Stores `i` at `i * stride`, `length` long, for each `i` below `count`.
    Fill {
        count: u64,
        stride: u64,
        length: u64,
    },
    /// Counts the entries.
    Count,
    /// Replaces the tree by its copy.
    Dup,
    /// Empties the tree and rewinds the cyclic cursor.
    Reset,
}

impl Command {
    /// Whether it stores or copies.
    pub(super) fn grows(self) -> bool {
        use Command::*;
        matches!(
            self,
            Store { .. } | Insert { .. } | Alloc { .. } | Cyclic { .. } | Fill { .. } | Dup
        )
    }
}

/// A line that holds a command.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Line<'a> {
    /// What to do.
    pub command: Command,
    /// What stands after `=>`, trimmed.
    pub expected: Option<&'a str>,
}

/// Why a line cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Syntax<'a> {
    /// Bytes outside a comment are not UTF-8.
    NotText,
    /// The first word is no command.
    UnknownCommand(&'a str),
    /// There are too few or too many operands for this usage.
    Operands(&'static str),
    /// An operand is not a 64-bit number.
    NotNumber(&'a str),
    /// A value is above [`MAX_VALUE`].
    LargeValue(u64),
    /// The count of a `fill` is above [`MAX_ENTRIES`].
    LargeFill(u64),
    /// `=>` has nothing before it, or nothing after it.
    LoneArrow,
}

impl fmt::Display for Syntax<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::NotText => f.write_str("not UTF-8 text"),
            Self::UnknownCommand(word) => write!(f, "unknown command `{}`", Excerpt(word)),
            Self::Operands(usage) => write!(f, "wrong number of operands, expected `{usage}`"),
            Self::NotNumber(word) => write!(
                f,
                "`{}` is not a 64-bit number (decimal, 0x hex, or max)",
                Excerpt(word)
            ),
            Self::LargeValue(value) => write!(f, "value {value} is above the limit of {MAX_VALUE}"),
            Self::LargeFill(count) => {
                write!(
                    f,
                    "a fill of {count} entries is above the limit of {MAX_ENTRIES}"
                )
            }
            Self::LoneArrow => f.write_str("`=>` needs a command before it and an answer after it"),
        }
    }
}

/// A word of the input, made safe to print: short, and without control characters.
pub(super) struct Excerpt<'a>(pub(super) &'a str);

impl fmt::Display for Excerpt<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut chars = self.0.chars();
        for c in chars.by_ref().take(64) {
            if c.is_control() {
                write!(f, "{}", c.escape_default())?;
            } else {
                write!(f, "{c}")?;
            }
        }
        chars.next().map_or(Ok(()), |_| f.write_str("..."))
    }
}

/// Besides white space, editors leave byte-order marks, zero-width spaces and DOS's end of file.
fn is_blank(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\u{1a}')
}

pub(super) fn words(text: &str) -> impl Iterator<Item = &str> + Clone {
    text.split(is_blank).filter(|word| !word.is_empty())
}

/// Reads a decimal number, a hexadecimal one after `0x`, or `max`.
pub fn number(word: &str) -> Option<u64> {
    if word.eq_ignore_ascii_case("max") {
        return Some(u64::MAX);
    }
    let (digits, radix) = match word.strip_prefix("0x").or(word.strip_prefix("0X")) {
        Some(digits) => (digits, 16),
        None => (word, 10),
    };
    // `from_str_radix` would take a sign.
    if digits.starts_with('+') {
        return None;
    }
    u64::from_str_radix(digits, radix).ok()
}

fn value(number: u64) -> Result<u64, Syntax<'static>> {
    (number <= MAX_VALUE)
        .then_some(number)
        .ok_or(Syntax::LargeValue(number))
}

/// Reads the operands that `usage` names. One in brackets may be left out, and is then 1.
pub(super) fn operands<'a, const N: usize>(
    mut words: impl Iterator<Item = &'a str>,
    usage: &'static str,
) -> Result<[u64; N], Syntax<'a>> {
    let mut numbers = [1; N];
    for (slot, name) in numbers.iter_mut().zip(usage.split(' ').skip(1)) {
        match words.next() {
            Some(word) => *slot = number(word).ok_or(Syntax::NotNumber(word))?,
            None if name.starts_with('[') => {}
            None => return Err(Syntax::Operands(usage)),
        }
    }
    words
        .next()
        .map_or(Ok(numbers), |_| Err(Syntax::Operands(usage)))
}

pub(super) fn command<'a>(
    name: &'a str,
    rest: impl Iterator<Item = &'a str>,
) -> Result<Command, Syntax<'a>> {
    let is = |command: &str| name.eq_ignore_ascii_case(command);
    let either = |low: &'static str, high: &'static str| {
        [(End::Lowest, low), (End::Highest, high)]
            .into_iter()
            .find(|(_, usage)| usage.split(' ').next().is_some_and(is))
    };

    Ok(if is("store") {
        let [first, last, v] = operands(rest, "store FIRST LAST VALUE")?;
        Command::Store {
            first,
            last,
            value: value(v)?,
        }
    } else if is("insert") {
        let [first, last, v] = operands(rest, "insert FIRST LAST VALUE")?;
        Command::Insert {
            first,
            last,
            value: value(v)?,
        }
    } else if is("clear") {
        let [first, last] = operands(rest, "clear FIRST LAST")?;
        Command::Clear { first, last }
    } else if is("erase") {
        let [index] = operands(rest, "erase INDEX")?;
        Command::Erase { index }
    } else if is("load") {
        let [index] = operands(rest, "load INDEX")?;
        Command::Load { index }
    } else if let Some((end, usage)) = either("first MIN MAX", "last MIN MAX") {
        let [min, max] = operands(rest, usage)?;
        Command::Find { end, min, max }
    } else if is("list") {
        let [min, max] = operands(rest, "list MIN MAX")?;
        Command::List { min, max }
    } else if let Some((end, usage)) =
        either("gap SIZE MIN MAX [ALIGN]", "rgap SIZE MIN MAX [ALIGN]")
    {
        let [size, min, max, align] = operands(rest, usage)?;
        Command::Gap {
            end,
            size,
            min,
            max,
            align,
        }
    } else if let Some((end, usage)) =
        either("alloc SIZE MIN MAX VALUE", "ralloc SIZE MIN MAX VALUE")
    {
        let [size, min, max, v] = operands(rest, usage)?;
        Command::Alloc {
            end,
            size,
            min,
            max,
            value: value(v)?,
        }
    } else if is("cyclic") {
        let [low, high, v] = operands(rest, "cyclic LOW HIGH VALUE")?;
        Command::Cyclic {
            low,
            high,
            value: value(v)?,
        }
    } else if is("fill") {
        let [count, stride, length] = operands(rest, "fill COUNT STRIDE LENGTH")?;
        if count > MAX_ENTRIES {
            return Err(Syntax::LargeFill(count));
        }
        Command::Fill {
            count,
            stride,
            length,
        }
    } else if is("count") {
        operands(rest, "count").map(|[]| Command::Count)?
    } else if is("dup") {
        operands(rest, "dup").map(|[]| Command::Dup)?
    } else if is("reset") {
        operands(rest, "reset").map(|[]| Command::Reset)?
    } else {
        return Err(Syntax::UnknownCommand(name));
    })
}

/// Reads one line. A blank line or a comment gives `None`.
///
/// The commands for marks are unknown to it. Only a [`super::Replay`] runs those.
///
/// # Errors
///
/// The [`Syntax`] that the line breaks.
pub fn parse(line: &[u8]) -> Result<Option<Line<'_>>, Syntax<'_>> {
    let Some(Parts {
        name,
        rest,
        expected,
    }) = parts(line)?
    else {
        return Ok(None);
    };
    command(name, rest).map(|command| Some(Line { command, expected }))
}

/// The words of a line that holds a command.
pub(super) struct Parts<'a, I> {
    pub(super) name: &'a str,
    pub(super) rest: I,
    pub(super) expected: Option<&'a str>,
}

pub(super) fn parts(
    line: &[u8],
) -> Result<Option<Parts<'_, impl Iterator<Item = &str> + Clone>>, Syntax<'_>> {
    // A comment may be in any encoding.
    let code = line.split(|&byte| byte == b'#').next().unwrap_or(line);
    let text = core::str::from_utf8(code).map_err(|_| Syntax::NotText)?;
    let (text, expected) = match text.split_once("=>") {
        Some((text, expected)) => (text, Some(expected.trim_matches(is_blank))),
        None => (text, None),
    };
    let mut rest = words(text);
    match (rest.next(), expected) {
        (None, None) => Ok(None),
        (None, Some(_)) | (_, Some("")) => Err(Syntax::LoneArrow),
        (Some(name), _) => Ok(Some(Parts {
            name,
            rest,
            expected,
        })),
    }
}
