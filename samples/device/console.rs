// SPDX-License-Identifier: GPL-2.0

//! Keeps the answers and messages of one open file until they are read.

use crate::{flags, headroom::Headroom};
use core::fmt::{self, Write};
use kernel::{prelude::*, task::might_sleep};
use maple_rs::trace::{Console, Stop};

/// The most bytes of unread answers.
const MAX_UNREAD: usize = 64 << 20;

/// Set aside on opening, because a message may be about a lack of memory.
const MESSAGE_ROOM: usize = 3000;

pub(crate) struct Answers {
    bytes: KVVec<u8>,
    /// How many of `bytes` have been read.
    read: usize,
    /// How many of `bytes` are whole answers.
    whole: usize,
    messages: KVec<u8>,
    headroom: Headroom,
}

/// Lets other tasks run, and notices a signal.
pub(crate) fn pause() -> Result<(), Stop> {
    might_sleep();
    match current!().signal_pending() {
        true => Err(Stop::Interrupted),
        false => Ok(()),
    }
}

/// Formats through a closure.
struct Sink<F>(F);

impl<F: FnMut(&str) -> bool> Write for Sink<F> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        (self.0)(text).then_some(()).ok_or(fmt::Error)
    }
}

impl Answers {
    pub(crate) fn new() -> Result<Self> {
        Ok(Self {
            bytes: KVVec::new(),
            read: 0,
            whole: 0,
            messages: KVec::with_capacity(MESSAGE_ROOM, flags())?,
            headroom: Headroom::NONE,
        })
    }

    pub(crate) fn unread(&self) -> &[u8] {
        &self.bytes[self.read..self.whole]
    }

    pub(crate) fn consume(&mut self, len: usize) {
        self.read += len;
        if self.read >= self.whole / 2 {
            self.bytes.copy_within(self.read.., 0);
            self.whole -= core::mem::take(&mut self.read);
            self.bytes.truncate(self.whole);
        }
    }

    /// Ends a call of the replay, and forgets the start of an answer that was cut short.
    pub(crate) fn settle(&mut self, result: Result<(), Stop>) {
        self.bytes.truncate(self.whole);
        if result == Err(Stop::NoMemory) {
            self.headroom = Headroom::NONE;
        }
    }

    pub(crate) fn messages(&self) -> impl Iterator<Item = &str> {
        core::str::from_utf8(&self.messages)
            .unwrap_or_default()
            .lines()
    }

    fn make_room(&mut self, len: usize) -> Result<(), Stop> {
        if self.bytes.len() - self.read + len > MAX_UNREAD {
            return Err(Stop::Backlog(MAX_UNREAD));
        }
        // The first page is always to be had, or a user without memory could not ask for a reset.
        if self.bytes.len() + len > self.bytes.capacity().max(kernel::page::PAGE_SIZE) {
            self.headroom.hold()?;
        }
        self.bytes.reserve(len, flags()).map_err(|_| Stop::NoMemory)
    }

    fn push(&mut self, text: &str) -> Result<(), Stop> {
        self.make_room(text.len())?;
        self.bytes
            .extend_from_slice(text.as_bytes(), flags())
            .map_err(|_| Stop::NoMemory)?;
        if text.ends_with('\n') {
            self.whole = self.bytes.len();
        }
        Ok(())
    }
}

impl Console for Answers {
    fn ready(&mut self) -> Result<(), Stop> {
        pause()?;
        self.make_room(Self::WORD)
    }

    fn may_grow(&mut self) -> Result<(), Stop> {
        self.headroom.hold()
    }

    fn print(&mut self, text: fmt::Arguments<'_>) -> Result<(), Stop> {
        let mut result = Ok(());
        // What went wrong is in `result`.
        let _ = Sink(|piece: &str| {
            result = self.push(piece);
            result.is_ok()
        })
        .write_fmt(text);
        result
    }

    fn report(&mut self, message: fmt::Arguments<'_>) {
        // The status gets worse at most twice. A message that needs more than its half is cut.
        let end = self.messages.len() + MESSAGE_ROOM / 2;
        let _ = Sink(|piece: &str| {
            self.messages.len() + piece.len() < end
                && self
                    .messages
                    .extend_from_slice(piece.as_bytes(), flags())
                    .is_ok()
        })
        .write_fmt(message);
        let _ = self.messages.push_within_capacity(b'\n');
    }
}
