// SPDX-License-Identifier: GPL-2.0

//! A line of a trace, in the form that both trees run. `maple.c` mirrors these layouts.
//!
//! A step answers with one word: a negative error number, an index, or 0 for `ok` and `none`. An
//! entry is its value plus one, and a search for entries adds both ends of each.

use maple_rs::trace::{Command, End};

#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(crate) enum Op {
    Store,
    Insert,
    Clear,
    Erase,
    Load,
    First,
    Last,
    List,
    /// Its `value` is the alignment.
    Gap,
    Rgap,
    Alloc,
    Ralloc,
    Cyclic,
    /// It stores `value` entries, `size` apart, of which the first ends at `max`.
    Fill,
    Dup,
    Reset,
}

#[repr(C)]
pub(crate) struct Step {
    pub(crate) op: Op,
    pub(crate) line: u32,
    pub(crate) min: u64,
    pub(crate) max: u64,
    pub(crate) size: u64,
    pub(crate) value: u64,
}

impl Step {
    pub(crate) fn new(command: Command, line: u32) -> Self {
        let step = |op, min, max, size, value| Self {
            op,
            line,
            min,
            max,
            size,
            value,
        };
        let either = |end, lowest, highest| if end == End::Lowest { lowest } else { highest };
        match command {
            Command::Store { first, last, value } => step(Op::Store, first, last, 0, value),
            Command::Insert { first, last, value } => step(Op::Insert, first, last, 0, value),
            Command::Clear { first, last } => step(Op::Clear, first, last, 0, 0),
            Command::Erase { index } => step(Op::Erase, index, index, 0, 0),
            Command::Load { index } => step(Op::Load, index, index, 0, 0),
            Command::Find { end, min, max } => {
                step(either(end, Op::First, Op::Last), min, max, 0, 0)
            }
            Command::List { min, max } => step(Op::List, min, max, 0, 0),
            Command::Count => step(Op::List, 0, u64::MAX, 0, 0),
            Command::Gap {
                end,
                size,
                min,
                max,
                align,
            } => step(either(end, Op::Gap, Op::Rgap), min, max, size, align),
            Command::Alloc {
                end,
                size,
                min,
                max,
                value,
            } => step(either(end, Op::Alloc, Op::Ralloc), min, max, size, value),
            Command::Cyclic { low, high, value } => step(Op::Cyclic, low, high, 1, value),
            Command::Fill {
                count,
                stride,
                length,
            } => {
                let highest = count.saturating_sub(1).checked_mul(stride);
                match length
                    .checked_sub(1)
                    .filter(|&rest| highest.is_some_and(|at| at <= u64::MAX - rest))
                {
                    Some(rest) => step(Op::Fill, 0, rest, stride, count),
                    // A reversed range is refused in the same way.
                    None => step(Op::Fill, 1, 0, 0, 0),
                }
            }
            Command::Dup => step(Op::Dup, 0, 0, 0, 0),
            Command::Reset => step(Op::Reset, 0, 0, 0, 0),
        }
    }

    /// Whether an answer of `-ENOMEM` is that error. A search for entries may give any word.
    pub(crate) fn may_allocate(&self) -> bool {
        !matches!(
            self.op,
            Op::First | Op::Last | Op::List | Op::Gap | Op::Rgap
        )
    }

    pub(crate) fn searches(&self) -> bool {
        matches!(
            self.op,
            Op::Gap | Op::Rgap | Op::Alloc | Op::Ralloc | Op::Cyclic
        )
    }
}
