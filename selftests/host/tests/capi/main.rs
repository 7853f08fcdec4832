// SPDX-License-Identifier: GPL-2.0

//! The C interface on the host, where its loads can be counted and interrupted.
//!
//! This compiles the tree and the interface as the drop-in kernel does, and calls them by their
//! symbols. The crate itself stands in for the little of `kernel` that they use.

extern crate self as kernel;

#[path = "../../../../rust/capi/mod.rs"]
mod capi;
#[allow(dead_code, unused_imports, reason = "only `raw` is used")]
#[path = "../../../../rust/tree/mod.rs"]
mod tree;

mod c;
mod costs;
mod marks;
mod races;
mod stand_in;

use stand_in::{alloc, bindings, error, linux, sync, types, warn_on};
use std::ffi;
