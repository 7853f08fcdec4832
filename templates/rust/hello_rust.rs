// SPDX-License-Identifier: GPL-2.0

//! A module to start from: it keeps ranges in a tree, and reads them without the lock.

use kernel::{prelude::*, sync::rcu};
use maple_rs::MapleTree;

module! {
    type: Hello,
    name: "hello_rust",
    description: "A first user of maple_rs",
    license: "GPL",
}

struct Hello {
    _tree: Pin<KBox<MapleTree<u64>>>,
}

impl kernel::Module for Hello {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let tree = KBox::pin_init(MapleTree::with_readers(), GFP_KERNEL)?;
        tree.insert(100..=199, 1, GFP_KERNEL)?;
        tree.alloc(50, 100.., 2, GFP_KERNEL)?;

        let guard = rcu::read_lock();
        for entry in tree.try_read(&guard)?.iter(..) {
            pr_info!("{}-{} holds {}\n", entry.first, entry.last, entry.value);
        }
        drop(guard);

        Ok(Self { _tree: tree })
    }
}
