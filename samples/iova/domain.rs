// SPDX-License-Identifier: GPL-2.0

//! An allocator of I/O virtual addresses, in pages, that tasks and interrupt handlers may call.

#![forbid(unsafe_code)]

use kernel::{alloc::Flags, prelude::*, sync::rcu};
use maple_rs::tree::{Fit, Tree};
use maple_rs::IrqMapleTree;

#[pin_data]
pub(crate) struct Domain {
    /// The first physical page of each mapping.
    #[pin]
    mappings: IrqMapleTree<u64>,
}

impl Domain {
    pub(crate) fn new() -> impl PinInit<Self> {
        // With its gaps kept from the start, no search reads the whole tree with interrupts off.
        let tree = Tree::with_readers().keeping_gaps();
        pin_init!(Self { mappings <- IrqMapleTree::disabling_interrupts(tree) })
    }

    /// Maps `pages` from `physical` on below `limit`, and returns their first I/O page.
    ///
    /// The size is rounded up to a power of two, and the address aligned to it, which keeps the
    /// search logarithmic. Addresses are handed out in turn, so that a stale one is not soon valid
    /// again. Page 0 is never used.
    pub(crate) fn map(&self, physical: u64, pages: u64, limit: u64, flags: Flags) -> Result<u64> {
        let size = pages
            .checked_next_power_of_two()
            .filter(|_| pages > 0)
            .ok_or(EINVAL)?;
        let fit = Fit::new(size).aligned(size).within(1..limit).cyclic();
        Ok(self.mappings.alloc_fit(fit, physical, flags)?)
    }

    /// Removes the mapping at `page`, and returns its first physical page. It needs no memory.
    pub(crate) fn unmap(&self, page: u64) -> Result<u64> {
        Ok(self.mappings.erase(page).ok_or(ENOENT)?.value)
    }

    /// Returns the physical page behind `page`, without the lock.
    pub(crate) fn translate(&self, page: u64) -> Result<u64> {
        let guard = rcu::read_lock();
        let entry = self.mappings.try_read(&guard)?.load(page).ok_or(EFAULT)?;
        Ok(entry.value + (page - entry.first))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.mappings.is_empty()
    }
}
