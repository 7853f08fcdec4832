// SPDX-License-Identifier: GPL-2.0

//! The kernel crate's C bindings, and beside them those of `helpers.c`.

#![allow(clippy::all, improper_ctypes, non_upper_case_globals, unreachable_pub)]

pub(crate) use kernel::bindings::*;
use kernel::ffi;

include!(env!("TRUNCATE_RS_BINDINGS"));
