// SPDX-License-Identifier: GPL-2.0

//! Ready environments and values for programs outside the kernel.

#[cfg(feature = "std")]
mod epoch;
mod heap;
mod value;

#[cfg(feature = "std")]
pub use epoch::{Epoch, Pinned};
pub use heap::Heap;
