// SPDX-License-Identifier: GPL-2.0

//! A stack with a place for each level of a tree, which costs nothing to create.

use super::MAX_DEPTH;
use core::mem::MaybeUninit;
use core::ops::{Deref, DerefMut};

/// Up to [`MAX_DEPTH`] items, seen as a slice.
///
/// # Invariants
///
/// `len <= MAX_DEPTH`, and the first `len` items are initialised.
pub(crate) struct Stack<T: Copy> {
    len: usize,
    items: [MaybeUninit<T>; MAX_DEPTH],
}

impl<T: Copy> Default for Stack<T> {
    fn default() -> Self {
        // INVARIANT: There are no items.
        let (len, items) = (0, [const { MaybeUninit::uninit() }; MAX_DEPTH]);
        Self { len, items }
    }
}

impl<T: Copy> Stack<T> {
    /// Adds an item, unless the stack is full.
    ///
    /// No tree grows deeper than `MAX_DEPTH`, so what follows a tree downward always has room.
    #[inline(always)]
    pub(super) fn push(&mut self, item: T) {
        if let Some(place) = self.items.get_mut(self.len) {
            place.write(item);
            // INVARIANT: The item at the old `len` exists, and has just been initialised.
            self.len = self.len.wrapping_add(1);
        }
    }

    pub(super) fn clear(&mut self) {
        self.len = 0;
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<T> {
        let item = *self.last()?;
        self.len -= 1;
        Some(item)
    }
}

impl<T: Copy> Deref for Stack<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: By the invariants, `len` items exist and are initialised.
        unsafe { core::slice::from_raw_parts(self.items.as_ptr().cast(), self.len) }
    }
}

impl<T: Copy> DerefMut for Stack<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: By the invariants, `len` items exist and are initialised.
        unsafe { core::slice::from_raw_parts_mut(self.items.as_mut_ptr().cast(), self.len) }
    }
}
