// SPDX-License-Identifier: GPL-2.0

//! `Box` as a value. For one that can be shared, there is [`crate::tree::RcuArc`].

use crate::tree::Value;
use alloc::boxed::Box;
use core::ptr;

// SAFETY: The word is the box's pointer.
unsafe impl<T> Value for Box<T> {
    type Ref<'a>
        = &'a T
    where
        T: 'a;
    type Mut<'a>
        = &'a mut T
    where
        T: 'a;

    fn into_word(self) -> u64 {
        Box::into_raw(self).expose_provenance() as u64
    }

    unsafe fn from_word(word: u64) -> Self {
        // SAFETY: The word came from `into_word`, and is taken back once.
        unsafe { Box::from_raw(ptr::with_exposed_provenance_mut(word as usize)) }
    }

    unsafe fn borrow<'a>(word: u64) -> &'a T {
        // SAFETY: The word came from `into_word`, and is not borrowed mutably.
        unsafe { &*ptr::with_exposed_provenance(word as usize) }
    }

    unsafe fn borrow_mut<'a>(word: u64) -> &'a mut T {
        // SAFETY: The word came from `into_word`, and is not borrowed again.
        unsafe { &mut *ptr::with_exposed_provenance_mut(word as usize) }
    }
}
