// SPDX-License-Identifier: GPL-2.0

//! Traces: text files of operations on one tree, one a line. See `docs/traces.md`.
//!
//! [`parse`] reads one line. [`Replay`] takes a whole trace in pieces of any size, runs it, and
//! checks the answers that it expects. `maple-replay` and `/dev/maple_rs` are both thin shells
//! around it, so they agree on every answer and every message.

#![forbid(unsafe_code)]

mod answer;
mod lines;
mod machine;
mod marks;
mod parse;
mod replay;

pub use parse::{number, parse, Command, End, Line, Syntax};
pub use replay::{Console, Replay, Status, Stop};

/// The longest line, in bytes.
pub const MAX_LINE: usize = 1 << 20;

/// The most entries that a replay's tree holds, and the largest `COUNT` of a `fill`.
pub const MAX_ENTRIES: u64 = 1 << 24;

/// The largest value: what the C tree can hold as an integer on every 64-bit architecture.
pub const MAX_VALUE: u64 = (1 << 62) - 1;
