// SPDX-License-Identifier: GPL-2.0

//! What a tree can hold: anything that can be turned into one word and back.

use super::raw::{Meter, RawEntry, Spacing, Values};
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

    /// Whether [`Value::gap_margins`] is provided. Only the crate's own `Padded` does that.
    #[doc(hidden)]
    const HAS_GAP_MARGINS: bool = false;

    /// Whether the summaries may keep those margins. If not, a search asks for them at each hole.
    #[doc(hidden)]
    const CACHES_GAP_MARGINS: bool = false;

    /// Returns how many free indices below and above its entry no gap search may offer.
    ///
    /// # Safety
    ///
    /// As for [`Value::borrow`].
    #[doc(hidden)]
    #[inline(always)]
    unsafe fn gap_margins(_word: u64) -> (u64, u64) {
        (0, 0)
    }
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

/// The spacing of a tree of `T`, as its summaries see it or as a `SEARCH` does.
///
/// # Invariants
///
/// It is asked only about entries whose words may be borrowed as `T`.
pub(super) struct Spaced<T, const SEARCH: bool = false>(PhantomData<fn(T)>);

impl<T> Spaced<T> {
    #[inline(always)]
    pub(super) fn for_search(self) -> Spaced<T, true> {
        Spaced(PhantomData)
    }
}

impl<T, const SEARCH: bool> Clone for Spaced<T, SEARCH> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, const SEARCH: bool> Copy for Spaced<T, SEARCH> {}

/// Returns the meter of a tree of `T`.
///
/// # Safety
///
/// It is used only on a tree of `T` that has no other writer, and on words on their way into it.
/// None of them is borrowed mutably meanwhile.
#[inline(always)]
pub(super) unsafe fn meter<T>(keeps_gaps: bool) -> Meter<Spaced<T>> {
    // INVARIANT: A meter asks only about the entries of the tree that it is used on.
    let spacing = Spaced(PhantomData);
    Meter {
        spacing,
        keeps_gaps,
    }
}

impl<T: Value, const SEARCH: bool> Spacing for Spaced<T, SEARCH> {
    const ALIGNS: bool = true;
    const PADDED: bool = T::HAS_GAP_MARGINS && (SEARCH || T::CACHES_GAP_MARGINS);

    #[inline(always)]
    fn margins(self, entry: &RawEntry) -> (u64, u64) {
        match Self::PADDED {
            // SAFETY: By the invariants.
            true => unsafe { T::gap_margins(entry.value) },
            false => (0, 0),
        }
    }
}

/// Hands the values that a write removes to a closure, which only drops them unless `WANTED`.
pub(super) struct Owner<T, F, const WANTED: bool> {
    removed: F,
    value: PhantomData<fn(T)>,
}

/// An [`Owner`] for a write that may cut an entry in two.
pub(super) struct Sharing<T, F, const WANTED: bool>(Owner<T, F, WANTED>);

/// Returns the owner for a write of a tree of `T` that may cut an entry in two.
#[inline(always)]
pub(super) fn sharing<T: Share, const WANTED: bool>(removed: impl FnMut(Entry<T>)) -> impl Values {
    let value = PhantomData;
    Sharing(Owner::<_, _, WANTED> { removed, value })
}

/// Returns the owner for a write of a tree of `T`. It suits only one that cuts no entry in two.
#[inline(always)]
pub(super) fn whole<T: Value, const WANTED: bool>(removed: impl FnMut(Entry<T>)) -> impl Values {
    let value = PhantomData;
    Owner::<_, _, WANTED> { removed, value }
}

impl<T: Value, F: FnMut(Entry<T>), const WANTED: bool> Values for Owner<T, F, WANTED> {
    const OWNED: bool = WANTED || core::mem::needs_drop::<T>();

    #[inline(always)]
    unsafe fn share(&mut self, word: u64) -> u64 {
        debug_assert!(false, "a write of whole entries cuts none in two");
        word
    }

    #[inline(always)]
    unsafe fn removed(&mut self, entry: RawEntry) {
        // SAFETY: The caller says that the word is a `T` that the tree has given up.
        (self.removed)(entry.map(|word| unsafe { T::from_word(word) }));
    }
}

impl<T: Share, F: FnMut(Entry<T>), const WANTED: bool> Values for Sharing<T, F, WANTED> {
    const OWNED: bool = Owner::<T, F, WANTED>::OWNED;

    #[inline(always)]
    unsafe fn share(&mut self, word: u64) -> u64 {
        // SAFETY: The tree owns the word, and lends it to nobody but lock-free readers while it is
        // written to.
        T::share(unsafe { T::borrow_mut(word) }).into_word()
    }

    #[inline(always)]
    unsafe fn removed(&mut self, entry: RawEntry) {
        // SAFETY: The caller vouches for the entry.
        unsafe { self.0.removed(entry) }
    }
}
