// SPDX-License-Identifier: GPL-2.0

//! A batch of folios on the stack, locked together and freed together.

use super::{Folio, LockedFolio};
use crate::linux::bindings;
use core::{
    mem::{self, ManuallyDrop, MaybeUninit},
    ptr, slice,
};

/// How many folios the kernel frees in one call.
const CHUNK: usize = bindings::FOLIO_BATCH_SIZE as usize;

/// What to do about a folio that someone else has locked.
#[derive(Clone, Copy)]
pub(crate) enum Wait {
    /// Sleep. Tasks that could hold several of the same folios must exclude each other.
    Block,
    /// Leave it out.
    Skip,
}

/// Up to [`FolioBatch::CAPACITY`] references, in the order in which they were pushed.
///
/// # Invariants
///
/// Each of `folios[..len]` owns a reference, and each of `folios[..locked]` the lock too.
pub(crate) struct FolioBatch {
    folios: [MaybeUninit<*mut bindings::folio>; Self::CAPACITY],
    len: usize,
    locked: usize,
}

impl FolioBatch {
    pub(crate) const CAPACITY: usize = 2 * CHUNK;

    #[inline]
    pub(crate) fn new() -> Self {
        Self {
            folios: [MaybeUninit::uninit(); Self::CAPACITY],
            len: 0,
            locked: 0,
        }
    }

    #[inline]
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub(crate) fn is_full(&self) -> bool {
        self.len == Self::CAPACITY
    }

    /// Adds a folio; a full batch drops it.
    #[inline]
    pub(crate) fn push(&mut self, folio: Folio) {
        if let Some(slot) = self.folios.get_mut(self.len) {
            // INVARIANT: The reference moves into the batch.
            slot.write(ManuallyDrop::new(folio).as_ptr());
            self.len += 1;
        }
    }

    /// Locks each folio that is `wanted`, and keeps those that are then `ready`.
    #[inline]
    pub(crate) fn lock(
        &mut self,
        wait: Wait,
        mut wanted: impl FnMut(&Folio) -> bool,
        mut ready: impl FnMut(&LockedFolio) -> bool,
    ) -> &[LockedFolio] {
        let mut kept = self.locked;
        for nth in self.locked..mem::replace(&mut self.len, kept) {
            // SAFETY: It is below the old length, and its reference has just left the batch.
            let folio = unsafe { Folio::from_raw(self.folios[nth].assume_init()) };
            if !wanted(&folio) {
                continue;
            }
            let folio = match wait {
                Wait::Block => Some(folio.lock()),
                Wait::Skip => folio.try_lock(),
            };
            if let Some(folio) = folio.filter(&mut ready) {
                self.folios[kept].write(ManuallyDrop::new(folio).as_ptr());
                kept += 1;
            }
        }
        // INVARIANT: The references and locks of these moved back into the batch.
        (self.len, self.locked) = (kept, kept);
        self.locked()
    }

    /// The folios that [`lock`](Self::lock) kept.
    #[inline]
    pub(crate) fn locked(&self) -> &[LockedFolio] {
        // SAFETY: A `LockedFolio` is a transparent pointer, and by the invariant these are valid.
        unsafe { slice::from_raw_parts(self.folios.as_ptr().cast(), self.locked) }
    }

    /// Unlocks the folios and drops the references, which leaves the batch empty.
    pub(crate) fn release(&mut self) {
        let (len, locked) = (mem::take(&mut self.len), mem::take(&mut self.locked));
        // SAFETY: By the invariant this many are initialised.
        let folios: &[*mut bindings::folio] =
            unsafe { slice::from_raw_parts(self.folios.as_ptr().cast(), len) };
        for &folio in folios.iter().take(locked) {
            // SAFETY: The batch held this lock.
            unsafe { bindings::folio_unlock(folio) };
        }
        for chunk in folios.chunks(CHUNK) {
            let mut batch = MaybeUninit::<bindings::folio_batch>::uninit();
            let batch = batch.as_mut_ptr();
            // SAFETY: The chunk fits, C reads only `nr` and that many folios, and it drops the
            // references that the batch held.
            unsafe {
                (&raw mut (*batch).nr).write(chunk.len() as u8);
                let to = (&raw mut (*batch).folios).cast();
                ptr::copy_nonoverlapping(chunk.as_ptr(), to, chunk.len());
                bindings::folios_put_refs(batch, ptr::null_mut());
            }
        }
    }
}

impl Drop for FolioBatch {
    #[inline]
    fn drop(&mut self) {
        if self.len != 0 {
            self.release();
        }
    }
}
