// SPDX-License-Identifier: GPL-2.0

//! What the host tests and the KUnit suite share: it is generic over the `Env`, and never panics.

/// Returns a [`Failure`] that names the condition, unless it holds.
macro_rules! check {
    ($condition:expr) => {
        match $condition {
            true => {}
            false => {
                let text = concat!(file!(), ":", line!(), ": ", stringify!($condition));
                return Err($crate::shared::Failure::Check(text));
            }
        }
    };
}

pub(crate) mod calls;
pub(crate) mod cases;
pub(crate) mod compare;
pub(crate) mod model;
pub(crate) mod slices;

use core::fmt;
use maple_rs::space::Error;

pub(crate) enum Failure {
    Check(&'static str),
    Refused(Error),
}

pub(crate) type Checked = Result<(), Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Check(text) => write!(f, "does not hold: {text}"),
            Self::Refused(error) => write!(f, "a call was refused: {error}"),
        }
    }
}
