// SPDX-License-Identifier: GPL-2.0

//! A maple tree, and a page cache with batched truncation.

use kernel::prelude::*;

pub mod linux;

module! {
    type: MapleRs,
    name: "maple_rs",
    description: "Maple tree and batched page-cache truncation",
    license: "GPL",
}

struct MapleRs;

impl kernel::Module for MapleRs {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self)
    }
}
