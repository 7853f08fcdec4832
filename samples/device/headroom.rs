// SPDX-License-Identifier: GPL-2.0

//! Memory that an open file holds back, and gives up when it runs out.
//!
//! A tree that had taken all there is would leave its user to the OOM killer at the next page
//! fault, before it could read why.

use crate::flags;
use kernel::{prelude::*, sync::rcu};
use maple_rs::trace::Stop;

const BYTES: usize = 4 << 20;

pub(crate) struct Headroom(Option<KVVec<u8>>);

impl Headroom {
    pub(crate) const NONE: Self = Self(None);

    /// Comes before the file grows. The memory is taken only if as much again stays free, or the
    /// next small command after a shortage would take back all that its user was left with.
    pub(crate) fn hold(&mut self) -> Result<(), Stop> {
        let block = || KVVec::with_capacity(BYTES, flags()).ok();
        let one_of_two = || block().filter(|_| block().is_some());
        if self.0.is_none() {
            self.0 = one_of_two().or_else(|| {
                // What the user has just cleared is freed only after a grace period.
                rcu::rcu_barrier();
                one_of_two()
            });
        }
        self.0.is_some().then_some(()).ok_or(Stop::NoMemory)
    }
}
