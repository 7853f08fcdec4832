// SPDX-License-Identifier: GPL-2.0

//! Runs a trace that arrives in pieces, and judges its answers.

use super::{
    answer::{Answer, Difference, Word},
    lines::{Lines, Step},
    machine::{pace, Machine},
    marks::Marking,
    parse::{command, parts, Parts},
    Command, Syntax, MAX_ENTRIES,
};
use crate::tree::{Env, Error, Tree};
use core::{fmt, ops::DerefMut};

/// Where the output of a replay goes.
pub trait Console {
    /// Called before each command, and now and then during a long one: the place to reschedule,
    /// to notice a signal, and to make room for [`Console::WORD`] bytes of answer.
    fn ready(&mut self) -> Result<(), Stop> {
        Ok(())
    }

    /// Called before each command that stores or copies, and before each entry that a command
    /// adds, stores or copies. A command that only frees memory does not call it.
    fn may_grow(&mut self) -> Result<(), Stop> {
        Ok(())
    }

    /// Takes a piece of an answer. The last piece of each is a newline.
    fn print(&mut self, text: fmt::Arguments<'_>) -> Result<(), Stop>;

    /// Takes a message, each time that the [`Status`] gets worse.
    fn report(&mut self, message: fmt::Arguments<'_>);

    /// The most bytes in the answer of any command that changes the tree.
    const WORD: usize = 64;
}

/// Why a line was not carried out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// The line cannot be read.
    Unreadable,
    /// The line is longer than the buffer.
    LongLine,
    /// The tree would hold more than [`MAX_ENTRIES`].
    TooManyEntries,
    /// The console holds this many bytes of unread answers, and takes no more.
    Backlog(usize),
    /// An allocation failed.
    NoMemory,
    /// The console cannot go on now. This is no fault of the trace, and the line may come again.
    Interrupted,
}

/// Copying a tree fails only for lack of memory.
impl From<Error> for Stop {
    fn from(_: Error) -> Self {
        Self::NoMemory
    }
}

/// How a replay has gone so far. As a number, it is the exit status.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    /// Every expected answer matched.
    Matched = 0,
    /// An answer differed.
    Differed = 1,
    /// A line could not be read, or went past a limit.
    Refused = 2,
}

/// A replay in progress. `B` is the buffer for one line, [`MAX_LINE`](super::MAX_LINE) long.
pub struct Replay<E: Env, B> {
    machine: Machine<E>,
    buffer: B,
    lines: Lines,
    status: Status,
}

enum Operation {
    Plain(Command),
    Marking(Marking),
}

/// Returns what a line says to do, and the answer that it expects.
fn read(line: &[u8]) -> Result<Option<(Operation, Option<&str>)>, Syntax<'_>> {
    let Some(Parts {
        name,
        rest,
        expected,
    }) = parts(line)?
    else {
        return Ok(None);
    };
    let operation = match command(name, rest.clone()) {
        Err(Syntax::UnknownCommand(_)) => Operation::Marking(Marking::parse(name, rest)?),
        plain => Operation::Plain(plain?),
    };
    Ok(Some((operation, expected)))
}

impl Status {
    fn worsen(
        &mut self,
        to: Self,
        line: u64,
        cause: &dyn fmt::Display,
        console: &mut impl Console,
    ) {
        if to > *self {
            *self = to;
            console.report(format_args!("line {line}: {cause}"));
        }
    }
}

impl<E: Env, B: DerefMut<Target = [u8]>> Replay<E, B> {
    /// Starts a replay. `tree` is emptied; all that it decides is whether readers are allowed.
    pub fn new(tree: Tree<u64, E>, flags: E::Flags, buffer: B) -> Self {
        Self {
            machine: Machine::new(tree, flags),
            buffer,
            lines: Lines::START,
            status: Status::Matched,
        }
    }

    /// The worst that has happened so far.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The tree as it stands.
    pub fn tree(&mut self) -> &mut Tree<u64, E> {
        &mut self.machine.tree
    }

    /// Runs every line that `input` completes, and leaves in it what has not been read.
    ///
    /// An answer that differs changes only the status.
    ///
    /// # Errors
    ///
    /// A [`Stop`] after a line that is refused, or before one that is interrupted. Either way the
    /// replay can go on with the rest.
    pub fn feed(&mut self, input: &mut &[u8], console: &mut impl Console) -> Result<(), Stop> {
        let mut unread = (*input, self.lines);
        while let Some((&byte, rest)) = input.split_first() {
            *input = rest;
            match self.lines.push(byte, &mut self.buffer) {
                Step::More => {}
                Step::TooLong => return Err(self.refuse(Stop::LongLine, console)),
                Step::Whole => match self.end_line(console) {
                    Ok(()) => unread = (*input, self.lines),
                    Err(Stop::Interrupted) => {
                        (*input, self.lines) = unread;
                        return Err(Stop::Interrupted);
                    }
                    Err(stop) => return Err(stop),
                },
            }
        }
        Ok(())
    }

    /// Runs the line that the input has left without a newline, if there is one.
    ///
    /// # Errors
    ///
    /// As for [`Replay::feed`].
    pub fn finish(&mut self, console: &mut impl Console) -> Result<(), Stop> {
        if let Step::TooLong = self.lines.flush(&mut self.buffer) {
            return Err(self.refuse(Stop::LongLine, console));
        }
        match self.lines.len {
            0 => Ok(()),
            _ => self.end_line(console),
        }
    }

    fn end_line(&mut self, console: &mut impl Console) -> Result<(), Stop> {
        let result = self
            .run_line(console)
            .map_err(|stop| self.refuse(stop, console));
        if result != Err(Stop::Interrupted) {
            self.lines.advance();
        }
        result
    }

    fn refuse(&mut self, stop: Stop, console: &mut impl Console) -> Stop {
        let limit = self.buffer.len();
        let mut say = |cause: fmt::Arguments<'_>| {
            self.status
                .worsen(Status::Refused, self.lines.number, &cause, console);
        };
        match stop {
            Stop::Unreadable | Stop::Interrupted => {}
            Stop::LongLine => say(format_args!("longer than the limit of {limit} bytes")),
            Stop::TooManyEntries => say(format_args!(
                "the tree would pass the limit of {MAX_ENTRIES} entries"
            )),
            Stop::Backlog(bytes) => say(format_args!(
                "unread answers would pass the limit of {bytes} bytes"
            )),
            Stop::NoMemory => say(format_args!("out of memory")),
        }
        stop
    }

    fn run_line(&mut self, console: &mut impl Console) -> Result<(), Stop> {
        let number = self.lines.number;
        let line = read(&self.buffer[..self.lines.len]).map_err(|syntax| {
            self.status
                .worsen(Status::Refused, number, &syntax, console);
            Stop::Unreadable
        })?;
        let Some((operation, expected)) = line else {
            return Ok(());
        };

        console.ready()?;
        let answer = match operation {
            Operation::Plain(command) => {
                if command.grows() {
                    console.may_grow()?;
                }
                self.machine.run(command, console)?
            }
            Operation::Marking(marking) => marking.run(&mut self.machine.tree.write()),
        };
        let writer = self.machine.tree.write();
        let words = || {
            let (word, list) = match answer.clone() {
                Answer::Word(word) => (Some(word), None),
                Answer::List(window, None) => (None, Some(writer.view().iter(window))),
                Answer::List(window, Some(mark)) => {
                    (None, Some(writer.view().iter_marked(window, mark)))
                }
            };
            word.into_iter().chain(
                list.into_iter()
                    .flatten()
                    .map(|entry| Word::from(Some(entry))),
            )
        };
        for (step, word) in (0..).zip(words()) {
            console.print(format_args!("{}{word}", if step > 0 { " " } else { "" }))?;
            pace(step, console)?;
        }
        console.print(format_args!("\n"))?;

        if let Some(difference) = expected.and_then(|text| Difference::between(text, words)) {
            self.status
                .worsen(Status::Differed, number, &difference, console);
        }
        Ok(())
    }
}
