// SPDX-License-Identifier: GPL-2.0

//! Which slots of an XArray node lie in a window.
//!
//! This is arithmetic alone. It must not depend on what the slots hold, since without the lock a
//! large entry can turn into many small ones at any moment.

#![forbid(unsafe_code)]

use crate::pipeline::Window;
use core::ops::Range;

/// The indices that a node stands for.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    /// The first.
    base: u64,
    /// Each slot covers 2<sup>`shift`</sup> of them.
    pub(crate) shift: u32,
    slots: usize,
}

impl Extent {
    /// That of the node with `index`, if it has that many `slots`, which is a power of two.
    #[inline(always)]
    pub(crate) fn around(index: u64, shift: u32, slots: usize) -> Self {
        let within = (slots as u64).wrapping_shl(shift).wrapping_sub(1);
        Self {
            base: index & !within,
            shift,
            slots,
        }
    }

    /// How many indices that many slots cover.
    #[inline(always)]
    pub(crate) fn pages(self, slots: usize) -> u64 {
        (slots as u64).wrapping_shl(self.shift)
    }

    /// The index at which a slot begins.
    #[inline(always)]
    pub(crate) fn index(self, slot: usize) -> u64 {
        self.base.wrapping_add(self.pages(slot))
    }

    /// The slots that lie wholly in `window`, which the node overlaps, and where the window goes on
    /// after them.
    ///
    /// A slot that the window's end cuts may hold a child, so the window goes on there, but once.
    #[inline(always)]
    pub(crate) fn inside(self, Window { first, last }: Window) -> (Range<usize>, Option<u64>) {
        let before = first.saturating_sub(self.base);
        let start = before.wrapping_shr(self.shift) as usize;
        let start = start + usize::from(self.pages(start) != before);
        let reach = last.wrapping_sub(self.base).saturating_add(1);
        let end = self.slots.min(reach.wrapping_shr(self.shift) as usize);
        let after = Some(self.index(end)).filter(|&after| first < after && after <= last);
        (start..end, after)
    }
}
