// SPDX-License-Identifier: GPL-2.0

//! Keeps the answers and messages of one open file until they are read.

use crate::{flags, headroom};
use core::fmt::{self, Write};
use kernel::{prelude::*, task::might_sleep};
use maple_rs::trace::{Console, Stop};

/// The most bytes of unread answers.
const MAX_UNREAD: usize = 64 << 20;

/// Set aside on opening, because a message may be about a lack of memory.
const MESSAGE_ROOM: usize = 3000;

/// Answers are kept in pieces of this size, so that no step of their growth is large.
const PIECE: usize = 64 << 10;

/// How many entries may be added after one look at the headroom.
const STRIDE: u32 = 64;

pub(crate) struct Answers {
    pieces: KVec<KVVec<u8>>,
    /// How many of their bytes have been read, are whole answers, and have been written.
    read: usize,
    whole: usize,
    written: usize,
    messages: KVec<u8>,
    /// What is left of the last [`STRIDE`].
    allowance: u32,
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
            pieces: KVec::new(),
            read: 0,
            whole: 0,
            written: 0,
            messages: KVec::with_capacity(MESSAGE_ROOM, flags())?,
            allowance: 0,
        })
    }

    /// The next of the unread bytes, as far as they are in one piece.
    pub(crate) fn unread(&self) -> &[u8] {
        let unread = self.read..self.whole.min(PIECE);
        self.pieces.first().map_or(&[], |piece| &piece[unread])
    }

    /// Forgets `len` bytes of [`Self::unread`].
    pub(crate) fn consume(&mut self, len: usize) {
        self.read += len;
        if self.read == self.written {
            (self.read, self.whole, self.written) = (0, 0, 0);
            self.pieces.truncate(1);
        } else if self.read == PIECE {
            (self.read, self.whole, self.written) = (0, self.whole - PIECE, self.written - PIECE);
            drop(self.pieces.remove(0));
        }
    }

    /// Ends a call of the replay, and forgets the start of an answer that was cut short.
    pub(crate) fn settle(&mut self) {
        self.written = self.whole;
        self.pieces.truncate(self.whole / PIECE + 1);
    }

    pub(crate) fn messages(&self) -> impl Iterator<Item = &str> {
        core::str::from_utf8(&self.messages)
            .unwrap_or_default()
            .lines()
    }

    fn make_room(&mut self, len: usize) -> Result<(), Stop> {
        if self.written - self.read + len > MAX_UNREAD {
            return Err(Stop::Backlog(MAX_UNREAD));
        }
        while self.written + len > self.pieces.len() * PIECE {
            // The first needs no headroom, so a user who has read all can always ask for a reset.
            if !self.pieces.is_empty() {
                headroom::check()?;
            }
            let piece = KVVec::from_elem(0, PIECE, flags());
            let added = piece.and_then(|piece| self.pieces.push(piece, flags()));
            added.map_err(|_| Stop::NoMemory)?;
        }
        Ok(())
    }

    fn push(&mut self, text: &str) -> Result<(), Stop> {
        self.make_room(text.len())?;
        for &byte in text.as_bytes() {
            self.pieces[self.written / PIECE][self.written % PIECE] = byte;
            self.written += 1;
        }
        if text.ends_with('\n') {
            self.whole = self.written;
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
        if self.allowance == 0 {
            headroom::check()?;
            self.allowance = STRIDE;
        }
        self.allowance -= 1;
        Ok(())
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
