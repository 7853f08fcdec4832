// SPDX-License-Identifier: GPL-2.0

//! Checks a tree against a plain model. It needs only `core`, so that the host tests, the fuzzer
//! and the kernel's tests all include these same files.
//!
//! The crate that includes it has a function `complain(fmt::Arguments)`, which reports a failure.

/// Complains and returns [`Failed`], unless a condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr) => {
        $crate::model::holds($condition, ::core::stringify!($condition))?
    };
}

/// Complains and returns [`Failed`], unless two values are equal.
#[macro_export]
macro_rules! ensure_eq {
    ($got:expr, $expected:expr) => {
        $crate::model::equal(&$got, &$expected)?
    };
}

mod marks;
mod op;
mod plain;
mod read;
mod rng;
mod write;

pub use op::{Fill, Habit, Op, Search};
pub use plain::{Item, Model, Stretch};
pub use rng::{Rng, Source};
pub use write::{Checker, Outcome};

use core::{fmt::Debug, panic::Location};
use maple_rs::tree::{Entry, Share};

/// A check has failed, and has said why.
#[derive(Debug)]
pub struct Failed;

/// The result of a check.
pub type Checked<T = ()> = Result<T, Failed>;

/// Does the work of [`ensure`].
#[track_caller]
pub fn holds(condition: bool, text: &str) -> Checked {
    if condition {
        return Ok(());
    }
    crate::complain(format_args!("{}: not true: {text}", Location::caller()));
    Err(Failed)
}

/// Does the work of [`ensure_eq`].
#[track_caller]
pub fn equal<T: PartialEq + Debug>(got: &T, expected: &T) -> Checked {
    if got == expected {
        return Ok(());
    }
    crate::complain(format_args!(
        "{}: got {got:?}, expected {expected:?}",
        Location::caller()
    ));
    Err(Failed)
}

/// A type of value that the model can stand for with a number.
pub trait Sample: Share {
    /// The value for a number.
    fn new(number: u64) -> Self;
    /// The number of an owned value.
    fn number(&self) -> u64;
    /// The number of a borrowed value.
    fn lent(value: Self::Ref<'_>) -> u64;

    /// A borrowed entry, as the model has it.
    fn item(entry: Entry<Self::Ref<'_>>) -> Item {
        (entry.first, entry.last, Self::lent(entry.value))
    }

    /// A borrowed entry or a hole, as the model has it.
    fn stretch(span: Entry<Option<Self::Ref<'_>>>) -> Stretch {
        (span.first, span.last, span.value.map(Self::lent))
    }
}

impl Sample for u64 {
    fn new(number: u64) -> Self {
        number
    }

    fn number(&self) -> u64 {
        *self
    }

    fn lent(number: u64) -> u64 {
        number
    }
}
