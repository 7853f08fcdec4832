// SPDX-License-Identifier: GPL-2.0

//! What the host tests and the fuzzer share.

pub mod costs;
#[path = "../../model/mod.rs"]
pub mod model;
pub mod probe;
pub mod run;
pub mod token;
pub mod watched;

/// On the host, a failed check is a panic.
pub fn complain(message: std::fmt::Arguments<'_>) {
    panic!("{message}");
}
