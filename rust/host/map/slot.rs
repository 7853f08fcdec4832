// SPDX-License-Identifier: GPL-2.0

//! How a map keeps a value in its tree.

use crate::tree::{Share, Value};
use alloc::boxed::Box;
use core::cell::UnsafeCell;

/// A box that is cloned when its entry is cut in two.
///
/// Lookups give a cell, since it is the borrow of the map that says what may be done with it.
pub(super) struct Slot<V>(pub(super) Box<V>);

// SAFETY: The word is that of the box.
unsafe impl<V> Value for Slot<V> {
    type Ref<'a>
        = &'a UnsafeCell<V>
    where
        V: 'a;
    type Mut<'a>
        = &'a mut V
    where
        V: 'a;

    fn into_word(self) -> u64 {
        self.0.into_word()
    }

    unsafe fn from_word(word: u64) -> Self {
        // SAFETY: The contract is the same.
        Self(unsafe { Box::from_word(word) })
    }

    unsafe fn borrow<'a>(word: u64) -> &'a UnsafeCell<V> {
        // SAFETY: The contract is the same, and a cell has the layout of what it holds.
        unsafe { Box::<UnsafeCell<V>>::borrow(word) }
    }

    unsafe fn borrow_mut<'a>(word: u64) -> &'a mut V {
        // SAFETY: The contract is the same.
        unsafe { Box::<V>::borrow_mut(word) }
    }
}

impl<V: Clone> Share for Slot<V> {
    fn share(value: &mut V) -> Self {
        Self(Box::new(value.clone()))
    }
}
