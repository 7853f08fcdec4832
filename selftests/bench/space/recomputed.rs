// SPDX-License-Identifier: GPL-2.0

//! The control of `slicemask`: the same search, in a mask that is rebuilt on each call.
//!
//! It keeps the page size of each slice, and rebuilds only the slices below the address limit. The
//! workload converts no slice, so neither does this.

use kernel::prelude::*;
use maple_rs::space::{self, Holes, Layout, Mask, Need, Policy, Slices};

pub(crate) struct Recomputed {
    /// The logarithm of each slice's page size.
    shifts: KVec<u8>,
    mask: KBox<Mask>,
}

impl Recomputed {
    pub(crate) fn like(slices: &Slices) -> Result<Self> {
        let mut shifts = KVec::new();
        for size in (0..Mask::SLICES).map_while(|at| slices.page_size_at(Mask::start_of(at))) {
            shifts.push(size.trailing_zeros() as u8, GFP_KERNEL)?;
        }
        let mask = KBox::new(Mask::EMPTY, GFP_KERNEL)?;
        Ok(Self { shifts, mask })
    }
}

impl Policy for Recomputed {
    fn place(
        &mut self,
        holes: &mut dyn Holes,
        layout: &Layout,
        need: &Need,
    ) -> Result<u64, space::Error> {
        let wanted = need.page_size.trailing_zeros() as u8;
        for (slice, shift) in self.shifts.iter().enumerate() {
            self.mask.set(slice, *shift == wanted);
        }
        self.mask
            .find_room(holes, layout, need)
            .ok_or(space::Error::NoRoom)
    }
}
