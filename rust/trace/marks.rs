// SPDX-License-Identifier: GPL-2.0

//! The commands for marks, and what each does. A [`super::Command`] is never one of them.

use super::answer::{Answer, Word};
use super::parse::{operands, Syntax};
use crate::tree::{Env, Mark, Writer};

/// Marks are as the line numbers them.
#[derive(Clone, Copy)]
pub(super) enum Marking {
    Set {
        index: u64,
        mark: u64,
        on: bool,
    },
    Test {
        index: u64,
        mark: u64,
    },
    First {
        min: u64,
        max: u64,
        mark: u64,
    },
    Last {
        min: u64,
        max: u64,
        mark: u64,
    },
    List {
        min: u64,
        max: u64,
        mark: u64,
    },
    Copy {
        min: u64,
        max: u64,
        from: u64,
        to: u64,
    },
}

impl Marking {
    pub(super) fn parse<'a>(
        name: &'a str,
        rest: impl Iterator<Item = &'a str>,
    ) -> Result<Self, Syntax<'a>> {
        let is = |command: &str| name.eq_ignore_ascii_case(command);
        if is("mark") || is("unmark") {
            let on = is("mark");
            let usage = if on {
                "mark INDEX MARK"
            } else {
                "unmark INDEX MARK"
            };
            operands(rest, usage).map(|[index, mark]| Self::Set { index, mark, on })
        } else if is("marked") {
            operands(rest, "marked INDEX MARK").map(|[index, mark]| Self::Test { index, mark })
        } else if is("mfirst") {
            operands(rest, "mfirst MIN MAX MARK").map(|[min, max, mark]| Self::First {
                min,
                max,
                mark,
            })
        } else if is("mlast") {
            operands(rest, "mlast MIN MAX MARK").map(|[min, max, mark]| Self::Last {
                min,
                max,
                mark,
            })
        } else if is("mlist") {
            operands(rest, "mlist MIN MAX MARK").map(|[min, max, mark]| Self::List {
                min,
                max,
                mark,
            })
        } else if is("mcopy") {
            let [min, max, from, to] = operands(rest, "mcopy MIN MAX FROM TO")?;
            Ok(Self::Copy { min, max, from, to })
        } else {
            Err(Syntax::UnknownCommand(name))
        }
    }

    pub(super) fn run<E: Env>(self, writer: &mut Writer<'_, u64, E>) -> Answer {
        self.run_if_valid(writer)
            .unwrap_or(Answer::Word(Word::INVALID))
    }

    fn run_if_valid<E: Env>(self, writer: &mut Writer<'_, u64, E>) -> Option<Answer> {
        let (view, window) = (writer.view(), |min, max| (min <= max).then_some(min..=max));
        Some(Answer::Word(match self {
            Self::Set { index, mark, on } => {
                let is_found = match on {
                    true => writer.set_mark(index, Mark::new(mark)?),
                    false => writer.clear_mark(index, Mark::new(mark)?),
                };
                if is_found {
                    Word::OK
                } else {
                    Word::NONE
                }
            }
            Self::Test { index, mark } => match view.is_marked(index, Mark::new(mark)?) {
                true => Word::Name("yes"),
                false => Word::Name("no"),
            },
            Self::First { min, max, mark } => view
                .first_marked(window(min, max)?, Mark::new(mark)?)
                .into(),
            Self::Last { min, max, mark } => {
                view.last_marked(window(min, max)?, Mark::new(mark)?).into()
            }
            Self::List { min, max, mark } => {
                let (window, mark) = (window(min, max)?, Mark::new(mark)?);
                match view.first_marked(window.clone(), mark) {
                    Some(_) => return Some(Answer::List(window, Some(mark))),
                    None => Word::NONE,
                }
            }
            Self::Copy { min, max, from, to } => {
                writer.copy_marks(window(min, max)?, Mark::new(from)?, Mark::new(to)?);
                Word::OK
            }
        }))
    }
}
