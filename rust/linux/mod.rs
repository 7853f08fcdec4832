// SPDX-License-Identifier: GPL-2.0

//! The glue between the portable code and the kernel.

#[doc(hidden)]
pub mod bindings;
mod counters;
mod env;
mod irq;
pub mod mm;
pub(crate) mod observe;
mod space;
mod tree;
mod unload;
mod value;
mod worker;

pub(crate) use counters::{counters_file, CountersFile};
pub use env::Kernel;
pub(crate) use env::NodeCache;
pub use irq::{Irq, IrqGuard, IrqMapleTree};
pub use tree::{Guard, Locking, MapleTree, Plain};
pub use unload::wait_for_drops;
pub(crate) use unload::UnloadBarrier;
pub use worker::Worker;

/// A counted pointer that lock-free readers may borrow, in the kernel.
pub type RcuArc<T> = crate::tree::RcuArc<T, Kernel>;

/// As [`RcuArc`], but its contents are dropped by a workqueue, and may sleep; see [`Worker`].
pub type WorkArc<T> = crate::tree::RcuArc<T, Worker>;
