// SPDX-License-Identifier: GPL-2.0

//! The functions of `<linux/maple_tree.h>`, for C callers, as a layer over [`crate::tree::raw`].
//!
//! `Documentation/core-api/maple_tree.rst` says what each does, and which lock its caller holds.
//! Nothing here is visible to Rust: it is C that vouches for the pointers and for the locking.

/// Ends each symbol if `cfi.c` defines the function that C calls.
#[cfg(CONFIG_CFI)]
macro_rules! suffix {
    () => {
        "_untyped"
    };
}

#[cfg(not(CONFIG_CFI))]
macro_rules! suffix {
    () => {
        ""
    };
}

/// The name of a function's symbol. In the module it has a prefix, to live beside the kernel's.
#[cfg(MODULE)]
macro_rules! symbol {
    ($name:ident) => {
        concat!("maple_rs_", stringify!($name), suffix!())
    };
}

#[cfg(not(MODULE))]
macro_rules! symbol {
    ($name:ident) => {
        concat!(stringify!($name), suffix!())
    };
}

mod alloc;
#[cfg(CONFIG_DEBUG_MAPLE_TREE)]
mod debug;
mod events;
mod lockdep;
mod marks;
mod mtree;
mod search;
mod state;
mod store;
mod tree;

/// What C stores: a pointer or a tagged integer.
type Pointer = u64;

/// The word of a hole.
const NULL: Pointer = 0;

/// Returns zero or a negative error number.
#[inline(always)]
fn errno(result: kernel::error::Result) -> kernel::ffi::c_int {
    result.map_or_else(kernel::error::Error::to_errno, |()| 0)
}
