// SPDX-License-Identifier: GPL-2.0

//! What becomes of the entries that are not folios.

use crate::{bindings, mapping::Mapping, xarray::SLOTS};
use core::{mem::MaybeUninit, slice};

/// Takes the values that a batch removes.
pub(crate) trait Values {
    /// How many a batch may have.
    const LIMIT: usize;

    /// Whether any of `mapping`'s go.
    fn wanted(mapping: Mapping<'_>) -> bool;

    /// Whether values own nothing, so that they can go without being looked at.
    const OWN_NOTHING: bool;

    /// Takes one that covers `pages` indices, unless there is no room.
    ///
    /// # Safety
    ///
    /// It is from a mapping whose values are [`wanted`](Self::wanted). If it is taken, the caller
    /// removes it from there before [`release`](Self::release).
    unsafe fn take(&mut self, value: usize, pages: u64) -> bool;

    /// Frees what the values owned. It may sleep.
    fn release(&mut self);
}

/// Drops shadows. The values of shmem are not shadows, and stay.
pub(crate) struct Shadows;

impl Values for Shadows {
    /// Interrupts are then off no longer than for one of C's batches.
    const LIMIT: usize = 4 * SLOTS;
    const OWN_NOTHING: bool = true;

    #[inline(always)]
    fn wanted(mapping: Mapping<'_>) -> bool {
        !mapping.is_shmem()
    }

    #[inline(always)]
    unsafe fn take(&mut self, _: usize, _: u64) -> bool {
        true
    }

    #[inline(always)]
    fn release(&mut self) {}
}

/// Frees the swap space of shmem's values.
///
/// # Invariants
///
/// Each of `entries[..len]` is a value that has left shmem, or is about to, and owns its swap
/// slots; `orders` has the logarithm of their number.
pub(crate) struct Swap {
    entries: [MaybeUninit<usize>; SLOTS],
    orders: [u8; SLOTS],
    len: usize,
    /// The pages of swap that were freed. A marker for a failed read has none.
    pub(crate) freed: u64,
}

impl Swap {
    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            entries: [MaybeUninit::uninit(); SLOTS],
            orders: [0; SLOTS],
            len: 0,
            freed: 0,
        }
    }
}

impl Values for Swap {
    const LIMIT: usize = SLOTS;
    const OWN_NOTHING: bool = false;

    #[inline(always)]
    fn wanted(mapping: Mapping<'_>) -> bool {
        mapping.is_shmem()
    }

    #[inline]
    unsafe fn take(&mut self, value: usize, pages: u64) -> bool {
        if self.len >= SLOTS {
            return false;
        }
        // INVARIANT: The caller removes it from shmem, whose entries cover a power of two.
        self.entries[self.len].write(value);
        self.orders[self.len] = pages.trailing_zeros() as u8;
        self.len += 1;
        true
    }

    #[inline]
    fn release(&mut self) {
        let len = core::mem::take(&mut self.len);
        // SAFETY: By the invariant this many are initialised.
        let entries: &[usize] = unsafe { slice::from_raw_parts(self.entries.as_ptr().cast(), len) };
        for (&entry, &order) in entries.iter().zip(&self.orders) {
            // SAFETY: By the invariant the entry owns these slots, and it has just been forgotten.
            if unsafe { bindings::put_swap_entries(entry, 1 << order) } {
                self.freed += 1 << order;
            }
        }
    }
}
