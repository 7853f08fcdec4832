// SPDX-License-Identifier: GPL-2.0

//! The kernel's owning pointers as values, through [`ForeignOwnable`].

use crate::tree::{Share, Value};
use core::pin::Pin;
use core::ptr::with_exposed_provenance_mut as pointer;
use kernel::alloc::{Allocator, Box};
use kernel::sync::aref::{ARef, AlwaysRefCounted};
use kernel::sync::Arc;
use kernel::types::ForeignOwnable;

/// An implementation for every `ForeignOwnable` would clash with the one for `u64`.
macro_rules! impl_value {
    ($([$($generics:tt)*] $type:ty;)*) => {$(
        // SAFETY: The word is the foreign pointer, and each method has its namesake's contract.
        unsafe impl<$($generics)*> Value for $type {
            type Ref<'a> = <Self as ForeignOwnable>::Borrowed<'a> where Self: 'a;
            type Mut<'a> = <Self as ForeignOwnable>::BorrowedMut<'a> where Self: 'a;

            #[inline(always)]
            fn into_word(self) -> u64 {
                self.into_foreign().expose_provenance() as u64
            }

            #[inline(always)]
            unsafe fn from_word(word: u64) -> Self {
                // SAFETY: The contracts are the same.
                unsafe { Self::from_foreign(pointer(word as usize)) }
            }

            #[inline(always)]
            unsafe fn borrow<'a>(word: u64) -> Self::Ref<'a> {
                // SAFETY: The contracts are the same.
                unsafe { <Self as ForeignOwnable>::borrow(pointer(word as usize)) }
            }

            #[inline(always)]
            unsafe fn borrow_mut<'a>(word: u64) -> Self::Mut<'a> {
                // SAFETY: The contracts are the same.
                unsafe { <Self as ForeignOwnable>::borrow_mut(pointer(word as usize)) }
            }
        }
    )*};
}

impl_value! {
    [T: 'static, A: Allocator + 'static] Box<T, A>;
    [T: 'static, A: Allocator + 'static] Pin<Box<T, A>>;
    [T: 'static] Arc<T>;
    [T: AlwaysRefCounted + 'static] ARef<T>;
}

impl<T: 'static> Share for Arc<T> {
    #[inline]
    fn share(value: Self::Mut<'_>) -> Self {
        value.into()
    }
}

impl<T: AlwaysRefCounted + 'static> Share for ARef<T> {
    #[inline]
    fn share(value: Self::Mut<'_>) -> Self {
        value.into()
    }
}
