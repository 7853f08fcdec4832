// SPDX-License-Identifier: GPL-2.0

//! What a tree can hold: anything that can be turned into one word and back.

use super::raw::{RawEntry, Values};
use super::{Entry, Env, Error, Refused};
use core::marker::PhantomData;

/// A value that a tree can own. In the kernel, owning pointers get it from `ForeignOwnable`.
///
/// A lone entry at index 0 takes no node, unless its word is zero or its low two bits are `10`.
///
/// # Safety
///
/// The word owns what the value owned, so that the unsafe methods are sound when used as they say.
pub unsafe trait Value: Sized {
    /// What a lookup lends.
    type Ref<'a>
    where
        Self: 'a;

    /// What a writer lends.
    type Mut<'a>
    where
        Self: 'a;

    /// Gives up the value for a word.
    fn into_word(self) -> u64;

    /// Takes the value back.
    ///
    /// # Safety
    ///
    /// `word` came from [`Value::into_word`], and has not been taken back. It is not borrowed,
    /// except as [`RcuValue`] allows.
    unsafe fn from_word(word: u64) -> Self;

    /// Lends the value.
    ///
    /// # Safety
    ///
    /// `word` came from [`Value::into_word`]. During `'a` it is neither taken back nor borrowed
    /// mutably, except as [`RcuValue`] allows.
    unsafe fn borrow<'a>(word: u64) -> Self::Ref<'a>;

    /// Lends the value mutably.
    ///
    /// # Safety
    ///
    /// `word` came from [`Value::into_word`]. During `'a` it is neither taken back nor borrowed
    /// again, except as [`RcuValue`] allows.
    unsafe fn borrow_mut<'a>(word: u64) -> Self::Mut<'a>;
}

/// A value that can stay on both sides of a write into the middle of its entry.
pub trait Share: Value {
    /// Returns a second owner of the value, as the writer lends it: under the lock, and while the
    /// tree still owns it.
    fn share(value: Self::Mut<'_>) -> Self;
}

/// A value that lock-free readers may borrow.
///
/// # Safety
///
/// If a word had not been taken back when a read guard of `E` was made, then it may be borrowed
/// for as long as that guard lives, whatever safe code does with the value meanwhile: borrow it
/// mutably, take it back, or drop it.
pub unsafe trait RcuValue<E: Env>: Value + Send + Sync {}

// SAFETY: An integer owns nothing.
unsafe impl Value for u64 {
    type Ref<'a> = u64;
    type Mut<'a> = u64;

    /// Maps every integer below 2⁶² to a word that fits into the root.
    #[inline(always)]
    fn into_word(self) -> u64 {
        self.rotate_left(2) ^ 1
    }

    #[inline(always)]
    unsafe fn from_word(word: u64) -> u64 {
        (word ^ 1).rotate_right(2)
    }

    #[inline(always)]
    unsafe fn borrow<'a>(word: u64) -> Self::Ref<'a> {
        // SAFETY: Taking an integer back only copies it.
        unsafe { Self::from_word(word) }
    }

    #[inline(always)]
    unsafe fn borrow_mut<'a>(word: u64) -> Self::Mut<'a> {
        // SAFETY: As above.
        unsafe { Self::from_word(word) }
    }
}

impl Share for u64 {
    #[inline(always)]
    fn share(value: u64) -> u64 {
        value
    }
}

// SAFETY: Readers get a copy.
unsafe impl<E: Env> RcuValue<E> for u64 {}

/// Lends the value of an entry that was found in a tree of `T`.
///
/// # Safety
///
/// As for [`Value::borrow`].
pub(super) unsafe fn lend<'a, T: Value>(entry: RawEntry) -> Entry<T::Ref<'a>> {
    // SAFETY: The caller vouches for the word.
    entry.map(|word| unsafe { T::borrow(word) })
}

/// Passes the word of `value` to `take`, and hands the value back if that fails.
///
/// # Safety
///
/// If `take` fails, it has neither kept the word nor taken it back.
#[inline(always)]
pub(super) unsafe fn offer<T: Value, R>(
    value: T,
    take: impl FnOnce(u64) -> Result<R, Error>,
) -> Result<R, Refused<T>> {
    let word = value.into_word();
    take(word).map_err(|error| {
        // SAFETY: The caller says that the word is still ours.
        let value = unsafe { T::from_word(word) };
        Refused { error, value }
    })
}

/// Hands the values that a write removes to a closure, which only drops them unless `WANTED`.
///
/// # Invariants
///
/// It is given only words of a tree of `T` that is being written to, and each removed one once.
pub(super) struct Owner<T, S, F, const WANTED: bool> {
    share: S,
    removed: F,
    value: PhantomData<fn(T)>,
}

/// Returns the owner for a write that may cut an entry in two.
///
/// # Safety
///
/// The result is passed only to a write of a tree of `T`, none of whose values is borrowed except
/// as [`RcuValue`] allows.
#[inline(always)]
pub(super) unsafe fn sharing<T: Share, const WANTED: bool>(
    removed: impl FnMut(Entry<T>),
) -> impl Values {
    // SAFETY: The tree owns the word, and the caller says that it is not borrowed.
    let share = |word| T::share(unsafe { T::borrow_mut(word) }).into_word();
    let value = PhantomData;
    Owner::<_, _, _, WANTED> {
        share,
        removed,
        value,
    }
}

/// Returns the owner for a write that only removes whole entries.
///
/// # Safety
///
/// As for [`sharing`], and the write does not cut an entry in two.
#[inline(always)]
pub(super) unsafe fn whole<T: Value, const WANTED: bool>(
    removed: impl FnMut(Entry<T>),
) -> impl Values {
    let (share, value) = (|word| word, PhantomData);
    Owner::<_, _, _, WANTED> {
        share,
        removed,
        value,
    }
}

impl<T: Value, S: Fn(u64) -> u64, F: FnMut(Entry<T>), const WANTED: bool> Values
    for Owner<T, S, F, WANTED>
{
    const OWNED: bool = WANTED || core::mem::needs_drop::<T>();

    #[inline(always)]
    fn share(&mut self, word: u64) -> u64 {
        (self.share)(word)
    }

    #[inline(always)]
    fn removed(&mut self, entry: RawEntry) {
        // SAFETY: By the invariants, the word is a `T` that the tree has given up.
        (self.removed)(entry.map(|word| unsafe { T::from_word(word) }));
    }
}
