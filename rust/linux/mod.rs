// SPDX-License-Identifier: GPL-2.0

//! The glue between the portable code and the kernel.

#[doc(hidden)]
pub mod bindings;
