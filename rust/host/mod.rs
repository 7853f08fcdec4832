// SPDX-License-Identifier: GPL-2.0

//! A map, and ready environments and values, for programs outside the kernel.

#[cfg(feature = "std")]
mod epoch;
mod heap;
pub mod map;
mod value;

#[cfg(feature = "std")]
pub use epoch::{Epoch, Pinned};
pub use heap::Heap;
pub use map::RangeMap;
