// SPDX-License-Identifier: GPL-2.0

//! The kernel crate's C bindings, and beside them those of `bindings.h` and `helpers.c`.

#![allow(
    clippy::all,
    clippy::as_underscore,
    clippy::cast_lossless,
    clippy::ptr_as_ptr,
    clippy::ref_as_ptr,
    clippy::undocumented_unsafe_blocks,
    improper_ctypes,
    missing_docs,
    non_camel_case_types,
    non_snake_case,
    non_upper_case_globals,
    unsafe_op_in_unsafe_fn,
    unused_imports
)]

pub use kernel::bindings::*;
use kernel::ffi;

include!(env!("MAPLE_RS_BINDINGS"));
