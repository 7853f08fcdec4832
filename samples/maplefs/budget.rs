// SPDX-License-Identifier: GPL-2.0

//! The limit that `nr_inodes` sets. As on tmpfs, it covers further names and attributes too.

#![forbid(unsafe_code)]

use kernel::{
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc,
    },
};

/// The bytes that an inode counts for, and each of its names but the first.
pub(crate) const INODE: u64 = 1024;

/// A mount's bytes for all but file data.
pub(crate) struct Budget {
    /// In inodes, or 0 for none.
    limit: Atomic<u64>,
    used: Atomic<u64>,
}

impl Budget {
    pub(crate) fn new(inodes: u64) -> Result<Arc<Self>> {
        let (limit, used) = (Atomic::new(inodes), Atomic::new(0));
        Ok(Arc::new(Self { limit, used }, GFP_KERNEL)?)
    }

    pub(crate) fn limit(&self) -> u64 {
        self.limit.load(Relaxed)
    }

    pub(crate) fn set_limit(&self, inodes: u64) {
        self.limit.store(inodes, Relaxed);
    }

    /// What is in use, in inodes.
    pub(crate) fn used(&self) -> u64 {
        self.used.load(Relaxed).div_ceil(INODE)
    }
}

/// A part of a [`Budget`], which goes back when it is dropped.
pub(crate) struct Charge {
    budget: Arc<Budget>,
    bytes: Atomic<u64>,
}

impl Charge {
    pub(crate) fn new(budget: &Arc<Budget>, bytes: u64) -> Result<Self> {
        let charge = Self {
            budget: budget.clone(),
            bytes: Atomic::new(0),
        };
        charge.grow(bytes).map(|()| charge)
    }

    /// Fails with `ENOSPC` if the budget has not that much left.
    pub(crate) fn grow(&self, bytes: u64) -> Result {
        let (limit, total) = (self.budget.limit(), &self.budget.used);
        let mut used = total.load(Relaxed);
        while limit == 0 || (used + bytes).div_ceil(INODE) <= limit {
            match total.cmpxchg(used, used + bytes, Relaxed) {
                Ok(_) => {
                    self.bytes.add(bytes, Relaxed);
                    return Ok(());
                }
                Err(now) => used = now,
            }
        }
        Err(ENOSPC)
    }

    pub(crate) fn shrink(&self, bytes: u64) {
        self.bytes.fetch_sub(bytes, Relaxed);
        self.budget.used.fetch_sub(bytes, Relaxed);
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.shrink(self.bytes.load(Relaxed));
    }
}
