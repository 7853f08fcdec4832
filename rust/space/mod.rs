// SPDX-License-Identifier: GPL-2.0

//! An address space on the tree: `mmap`, `munmap`, `mprotect`, `brk`, `mremap` and `fork`.
//!
//! An [`AddressSpace`] keeps regions with the caller's [`Attributes`], and splits and merges them.
//! A [`Policy`] places new ones: [`Flat`] for most MMUs, or [`Slices`] for powerpc's hash MMU.
//!
//! Each call first reads the tree and drafts its result, then allocates the nodes that storing
//! it needs, and then stores. So it happens whole or not at all, and a lock-free [`Reader`]
//! never finds a hole where there stays a region.

#![forbid(unsafe_code)]

mod access;
mod address_space;
mod calls;
mod draft;
mod error;
mod holes;
mod layout;
mod policy;
mod prepared;
mod read;
mod region;
mod remap;
mod removed;
mod request;
mod sink;
mod slices;
mod store;

pub use address_space::AddressSpace;
pub use calls::Mapped;
pub use error::Error;
pub use layout::{Direction, Layout};
pub use policy::{Flat, Holes, Padding, Policy};
pub use prepared::Prepared;
pub use read::{Reader, Regions};
pub use region::{Attributes, Region};
pub use remap::Relocate;
pub use removed::Removed;
pub use request::{Need, Request, Target};
pub use slices::{Mask, Slices};
