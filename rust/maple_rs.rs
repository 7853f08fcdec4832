// SPDX-License-Identifier: GPL-2.0

//! A maple tree, and a page cache with batched truncation.
//!
//! ```
//! use kernel::sync::rcu;
//! use maple_rs::MapleTree;
//!
//! let tree = KBox::pin_init(MapleTree::<u64>::with_readers(), GFP_KERNEL)?;
//! tree.store(0x1000..0x4000, 7, GFP_KERNEL)?;
//! tree.clear(0x2000..0x3000, GFP_KERNEL)?;
//!
//! let guard = rcu::read_lock();
//! let entry = tree.try_read(&guard)?.load(0x3800);
//! assert_eq!(entry.map(|entry| entry.range()), Some(0x3000..=0x3fff));
//! # Ok::<(), Error>(())
//! ```

use kernel::prelude::*;

pub mod cache;
mod capi;
pub mod compat;
pub mod linux;
mod pipeline;
pub mod space;
pub mod trace;
pub mod tree;

pub use linux::{Guard, IrqGuard, IrqMapleTree, MapleTree, RcuArc, WorkArc};

module! {
    type: MapleRs,
    name: "maple_rs",
    description: "Maple tree and batched page-cache truncation",
    license: "GPL",
    params: {
        validate: bool {
            default: false,
            description: "Validate a tree after each write (needs CONFIG_RUST_DEBUG_ASSERTIONS)",
        },
    },
}

/// Fields are dropped in this order, and the node cache must be the last.
#[pin_data]
struct MapleRs {
    #[pin]
    unload: linux::UnloadBarrier,
    counters: linux::CountersFile,
    nodes: linux::NodeCache,
}

impl kernel::InPlaceModule for MapleRs {
    fn init(_module: &'static ThisModule) -> impl PinInit<Self, Error> {
        try_pin_init!(Self {
            // SAFETY: Trees belong to modules that depend on this one, so they come and go later.
            nodes: unsafe { linux::NodeCache::new(c"maple_rs_node") }?,
            counters: linux::counters_file(c"maple_rs")?,
            // SAFETY: A module is initialised once.
            unload <- unsafe { linux::UnloadBarrier::new() },
        })
    }
}
