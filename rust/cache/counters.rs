// SPDX-License-Identifier: GPL-2.0

//! What a pool holds and has done.

use kernel::{
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};

macro_rules! counters {
    ($($(#[$doc:meta])* $name:ident,)*) => {
        /// What a [`Pool`](super::Pool) holds and has done. All but the last two count pages.
        pub struct Counters {
            $($(#[$doc])* pub $name: Atomic<u64>,)*
        }

        impl Counters {
            pub(super) fn new() -> Self {
                Self { $($name: Atomic::new(0),)* }
            }

            /// Each counter, with its name.
            pub fn iter(&self) -> impl Iterator<Item = (&'static CStr, &Atomic<u64>)> {
                [$((kernel::c_str!(stringify!($name)), &self.$name),)*].into_iter()
            }
        }
    };
}

counters! {
    /// In memory now.
    pages,
    /// Remembered by a shadow now.
    shadows,
    /// Counted against the limit now: in memory, in a store, or both.
    used,
    /// Replaced by a shadow.
    evictions,
    /// Brought back in place of a shadow.
    refaults,
    /// Read from a store.
    reads,
    /// Written to a store.
    writes,
    /// Removed by the pipeline, shadows included.
    removed,
    /// Batches that the pipeline has removed.
    batches,
    /// Acquisitions of a file's tree lock, for any purpose.
    lock_acquisitions,
}

/// Adds to a counter, and saves the atomic operation where there is nothing to add.
#[inline]
pub(super) fn add(counter: &Atomic<u64>, amount: u64) {
    if amount != 0 {
        counter.add(amount, Relaxed);
    }
}

#[inline]
pub(super) fn subtract(counter: &Atomic<u64>, amount: u64) {
    add(counter, amount.wrapping_neg());
}
