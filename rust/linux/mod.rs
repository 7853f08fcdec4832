// SPDX-License-Identifier: GPL-2.0

//! The glue between the portable code and the kernel.

#[doc(hidden)]
pub mod bindings;
mod env;
pub mod mm;
pub(crate) mod observe;
mod space;
mod tree;
mod unload;
mod value;

pub use env::Kernel;
pub(crate) use env::NodeCache;
pub use tree::{Guard, MapleTree};
pub(crate) use unload::UnloadBarrier;

/// A counted pointer that lock-free readers may borrow, in the kernel.
pub type RcuArc<T> = crate::tree::RcuArc<T, Kernel>;
