// SPDX-License-Identifier: GPL-2.0

//! A maple tree: a B-tree of ranges with lock-free readers.
//!
//! This is the portable part of the kernel module, as an ordinary `no_std` crate. For one thread,
//! or under a lock, [`host::RangeMap`] is a collection like the standard ones:
//!
//! ```
//! use maple_rs::host::RangeMap;
//!
//! let mut map = RangeMap::new();
//! map.insert(0x1000..0x4000, "heap");
//! map.remove(0x2000..0x3000);
//! assert_eq!(map.get_key_value(0x3800), Some((0x3000..=0x3fff, &"heap")));
//! ```
//!
//! A [`tree::Tree`] can also have lock-free readers, and reports a failed allocation:
//!
//! ```
//! use maple_rs::{host::Heap, tree::Tree};
//!
//! let mut tree = Tree::<u64, Heap>::new();
//! let mut writer = tree.write();
//! writer.store(0x1000..0x4000, 7, ())?;
//! writer.clear(0x2000..0x3000, ())?;
//!
//! assert_eq!(writer.view().load(0x3800).map(|entry| entry.range()), Some(0x3000..=0x3fff));
//! assert_eq!(writer.gap(0x1000, 0x1000.., 1)?, 0x2000);
//! # Ok::<(), maple_rs::tree::Error>(())
//! ```

#![no_std]
#![warn(
    missing_docs,
    unsafe_op_in_unsafe_fn,
    clippy::undocumented_unsafe_blocks
)]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

pub mod host;
pub mod space;
pub mod trace;
pub mod tree;

/// Runs the examples of the manual's pages.
#[cfg(doctest)]
#[doc = include_str!("../docs/address-space.md")]
struct AddressSpaceManual;

#[cfg(doctest)]
#[doc = include_str!("../docs/cargo.md")]
struct CargoManual;
