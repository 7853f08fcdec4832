// SPDX-License-Identifier: GPL-2.0

//! A stack with a place for each level of a tree, which costs nothing to create.

use super::MAX_DEPTH;
use core::mem::MaybeUninit;
use core::ops::{Deref, DerefMut};

/// Up to [`MAX_DEPTH`] items, seen as a slice. Those that are left in it are never dropped.
///
/// # Invariants
///
/// `len <= MAX_DEPTH`, and the first `len` items are initialised.
pub(crate) struct Stack<T> {
    len: usize,
    items: [MaybeUninit<T>; MAX_DEPTH],
}

impl<T> Default for Stack<T> {
    #[inline(always)]
    fn default() -> Self {
        // INVARIANT: There are no items.
        let (len, items) = (0, [const { MaybeUninit::uninit() }; MAX_DEPTH]);
        Self { len, items }
    }
}

impl<T> Stack<T> {
    /// Adds an item. No tree grows deeper than `MAX_DEPTH`, so one for each level has room.
    #[inline(always)]
    pub(super) fn push(&mut self, item: T) {
        let pushed = self.try_push(item);
        debug_assert!(pushed.is_some());
    }

    /// Adds an item and returns it, unless the stack is full.
    #[inline(always)]
    pub(super) fn try_push(&mut self, item: T) -> Option<&mut T> {
        let item = self.items.get_mut(self.len)?.write(item);
        // INVARIANT: The item at the old `len` exists, and has just been initialised.
        self.len = self.len.wrapping_add(1);
        Some(item)
    }

    #[inline(always)]
    pub(super) fn pop(&mut self) -> Option<T> {
        self.len = self.len.checked_sub(1)?;
        // SAFETY: By the invariants the item exists and is initialised, and it is no longer counted.
        Some(unsafe { self.items.get_unchecked(self.len).assume_init_read() })
    }
}

impl<T> Deref for Stack<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        // SAFETY: By the invariants, `len` items exist and are initialised.
        unsafe { core::slice::from_raw_parts(self.items.as_ptr().cast(), self.len) }
    }
}

impl<T> DerefMut for Stack<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: By the invariants, `len` items exist and are initialised.
        unsafe { core::slice::from_raw_parts_mut(self.items.as_mut_ptr().cast(), self.len) }
    }
}
