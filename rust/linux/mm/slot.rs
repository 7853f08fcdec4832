// SPDX-License-Identifier: GPL-2.0

//! What an index of the page cache holds, as one word of the tree: a folio or a shadow.

use super::{
    folio::{is_written, mapping_of},
    Folio,
};
use crate::{
    linux::{bindings, Kernel},
    tree::{RcuValue, Share, Value},
};
use core::{mem::ManuallyDrop, ptr, sync::atomic::Ordering};

/// Set in a shadow, whose other bits are its age; clear in the address of a folio.
const SHADOW: u64 = 1;

/// A copy of a [`Slot`], which owns nothing: its folio may be freed at any moment.
///
/// # Invariants
///
/// It is a shadow, or the address of what once was a folio.
#[derive(Clone, Copy)]
pub(crate) struct Seen(u64);

impl Seen {
    /// When the page was evicted, if this is a shadow.
    #[inline]
    pub(crate) fn age(self) -> Option<u64> {
        (self.0 & SHADOW != 0).then_some(self.0 >> 1)
    }

    /// Whether this is a folio that has been written or mapped. Of one that has left the tree
    /// since, it may say either.
    #[inline]
    pub(crate) fn is_written(self) -> bool {
        // SAFETY: By the invariant it points into the memory map.
        self.folio()
            .is_some_and(|folio| unsafe { is_written(folio) })
    }

    #[inline]
    pub(super) fn folio(self) -> Option<*mut bindings::folio> {
        (self.0 & SHADOW == 0).then_some(self.0 as *mut bindings::folio)
    }
}

/// The cache's reference to a folio, or a shadow.
///
/// # Invariants
///
/// If it is a folio, it owns a reference.
pub(crate) struct Slot(Seen);

impl Slot {
    #[inline]
    pub(crate) fn folio(folio: Folio) -> Self {
        // INVARIANT: The reference moves here.
        Self(Seen(ManuallyDrop::new(folio).as_ptr() as u64))
    }

    #[inline]
    pub(crate) fn shadow(age: u64) -> Self {
        Self(Seen(age << 1 | SHADOW))
    }

    #[inline]
    pub(crate) fn is_shadow(&self) -> bool {
        self.0.age().is_some()
    }
}

impl Drop for Slot {
    #[inline]
    fn drop(&mut self) {
        if let Some(folio) = self.0.folio() {
            // SAFETY: By the invariant there is a reference to drop. No folio may be freed with
            // a mapping, and this is the reference that had one.
            unsafe {
                mapping_of(folio).store(ptr::null_mut(), Ordering::Relaxed);
                bindings::folio_put(folio);
            }
        }
    }
}

// SAFETY: The word is the slot itself, and a `Seen` promises nothing of the folio.
unsafe impl Value for Slot {
    type Ref<'a> = Seen;
    type Mut<'a> = Seen;

    #[inline]
    fn into_word(self) -> u64 {
        ManuallyDrop::new(self).0 .0
    }

    #[inline]
    unsafe fn from_word(word: u64) -> Self {
        Self(Seen(word))
    }

    #[inline]
    unsafe fn borrow<'a>(word: u64) -> Self::Ref<'a> {
        Seen(word)
    }

    #[inline]
    unsafe fn borrow_mut<'a>(word: u64) -> Self::Mut<'a> {
        Seen(word)
    }
}

impl Share for Slot {
    /// The cache splits only shadows; a piece of a folio would be the oldest of them.
    #[inline]
    fn share(seen: Seen) -> Self {
        Self::shadow(seen.age().unwrap_or(0))
    }
}

// SAFETY: A `Seen` stays valid for ever, since it is not dereferenced but by `Mapping`, which
// allows for a freed folio.
unsafe impl RcuValue<Kernel> for Slot {}
