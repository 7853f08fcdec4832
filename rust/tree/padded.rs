// SPDX-License-Identifier: GPL-2.0

//! A shared value that keeps gap searches at a distance from its entry, as a stack does.

use super::{Env, RcuArc, RcuRef, RcuValue, Share, Value};

/// The contents of a [`Padded`].
pub(crate) trait Margins {
    /// Whether the tree may keep the margins in its summaries.
    const ARE_CACHED: bool;

    /// Returns how many free indices below and above its entry no search may offer.
    fn margins(&self) -> (u64, u64);
}

/// An [`RcuArc`] whose margins the tree takes off the holes beside it.
pub(crate) struct Padded<T, E: Env>(pub(crate) RcuArc<T, E>);

// SAFETY: Each method is that of the `RcuArc`.
unsafe impl<T: Margins + Send + Sync + 'static, E: Env> Value for Padded<T, E> {
    type Ref<'a> = RcuRef<'a, T, E>;
    type Mut<'a> = <RcuArc<T, E> as Value>::Mut<'a>;

    const HAS_GAP_MARGINS: bool = true;
    const CACHES_GAP_MARGINS: bool = T::ARE_CACHED;

    #[inline(always)]
    fn into_word(self) -> u64 {
        self.0.into_word()
    }

    #[inline(always)]
    unsafe fn from_word(word: u64) -> Self {
        // SAFETY: The word is that of the `RcuArc`, and the caller vouches for it.
        Self(unsafe { RcuArc::from_word(word) })
    }

    #[inline(always)]
    unsafe fn borrow<'a>(word: u64) -> Self::Ref<'a> {
        // SAFETY: As above.
        unsafe { RcuArc::borrow(word) }
    }

    #[inline(always)]
    unsafe fn borrow_mut<'a>(word: u64) -> Self::Mut<'a> {
        // SAFETY: As above.
        unsafe { RcuArc::borrow_mut(word) }
    }

    #[inline(always)]
    unsafe fn gap_margins(word: u64) -> (u64, u64) {
        // SAFETY: As above.
        unsafe { Self::borrow(word) }.margins()
    }
}

impl<T: Margins + Send + Sync + 'static, E: Env> Share for Padded<T, E> {
    #[inline(always)]
    fn share(value: Self::Mut<'_>) -> Self {
        Self(RcuArc::share(value))
    }
}

// SAFETY: It is lent, taken back and dropped as the `RcuArc` is.
unsafe impl<T: Margins + Send + Sync + 'static, E: Env> RcuValue<E> for Padded<T, E> {}
