// SPDX-License-Identifier: GPL-2.0

//! Making a whole tree at once: from sorted entries, or as a copy.

use super::entry::ends;
use super::raw::{Loader, Marks, Pool};
use super::value::{lend, meter, offer, Spaced};
use super::{Entry, Env, Error, Mark, Refused, Reservation, Share, Tree, Value, Writer};
use core::marker::PhantomData;
use core::ops::RangeBounds;

/// Builds a tree from entries in ascending order, in linear time and with every node full.
///
/// # Examples
///
/// ```
/// use maple_rs::host::Heap;
/// use maple_rs::tree::{Builder, Error, Tree};
///
/// let mut builder = Builder::<u64, Heap>::new(());
/// for i in 0..1000 {
///     builder.push(10 * i..10 * i + 5, i)?;
/// }
/// let mut tree = builder.finish();
///
/// let double = |entry: maple_rs::tree::Entry<u64>| Ok::<_, Error>(2 * entry.value);
/// let mut copy: Tree<u64, Heap> = tree.write().duplicate_with((), double)?;
/// assert_eq!(copy.view().load(70).map(|entry| entry.value), Some(14));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Invariants
///
/// It owns the words in `loader`, which came from `T::into_word`.
pub struct Builder<T: Value, E: Env> {
    loader: Loader<E, Spaced<T>>,
    values: PhantomData<Tree<T, E>>,
}

impl<T: Value, E: Env> Builder<T, E> {
    /// Begins a tree whose nodes are allocated with `flags`.
    #[inline(always)]
    pub fn new(flags: E::Flags) -> Self {
        Self::with_gaps(flags, false)
    }

    /// As [`Builder::new`], for a tree that keeps its gaps; see [`Writer::keep_gaps`].
    #[inline(always)]
    pub fn keeping_gaps(flags: E::Flags) -> Self {
        Self::with_gaps(flags, true)
    }

    #[inline(always)]
    fn with_gaps(flags: E::Flags, keeps_gaps: bool) -> Self {
        // SAFETY: By the invariants, the loader has only words of `T`, which it lends to nobody.
        let loader = Loader::new(flags, unsafe { meter(keeps_gaps) });
        let values = PhantomData;
        Self { loader, values }
    }

    /// Gives this builder nodes to use before it allocates any; see [`Reservation::nodes_to_build`].
    pub fn supply(&mut self, reservation: Reservation<E>) {
        self.loader.pool.absorb(reservation.0);
    }

    /// Takes back the nodes that were not used. Finishing the tree takes none.
    pub fn take_reservation(&mut self) -> Reservation<E> {
        Reservation(core::mem::replace(&mut self.loader.pool, Pool::new()))
    }

    /// Adds an entry, which must lie after all others. If it is refused, the others are kept.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidRange`] if `range` is empty, or does not lie after all others.
    /// - [`Error::NoMemory`] if an allocation fails.
    #[inline(always)]
    pub fn push(&mut self, range: impl RangeBounds<u64>, value: T) -> Result<(), Refused<T>> {
        let push = |word| {
            let (first, last) = ends(range)?;
            self.loader.push(Entry::new(first, last, word))
        };
        // SAFETY: A push that fails has not taken the word.
        unsafe { offer(value, push) }
    }

    /// Returns the tree, which is private.
    #[inline(always)]
    pub fn finish(mut self) -> Tree<T, E> {
        self.take()
    }

    fn take(&mut self) -> Tree<T, E> {
        // SAFETY: By the invariants; the loader gives its nodes up.
        unsafe { Tree::from_top(self.loader.finish(), self.loader.meter.keeps_gaps) }
    }
}

impl<T: Value, E: Env> Drop for Builder<T, E> {
    fn drop(&mut self) {
        self.take();
    }
}

impl<T: Value, E: Env> Writer<'_, T, E> {
    /// Returns a private copy of the tree that shares its values.
    ///
    /// # Errors
    ///
    /// [`Error::NoMemory`] if an allocation fails.
    pub fn duplicate(&mut self, flags: E::Flags) -> Result<Tree<T, E>, Error>
    where
        T: Share,
    {
        // SAFETY: The only writer is borrowed exclusively; `RcuValue` covers lock-free readers.
        let share = |word| T::share(unsafe { T::borrow_mut(word) });
        // Only a builder drops what it has made if `share` panics.
        let may_unwind = cfg!(panic = "unwind") && core::mem::needs_drop::<T>();
        let mirror = || (self.tree.root).mirror(self.permitted(flags), |it| share(it).into_word());
        match (!may_unwind).then(mirror).flatten() {
            // SAFETY: The copy owns the words that were made for it, and has this tree's summaries.
            Some(copy) => Ok(unsafe { Tree::from_top(copy?, self.keeps_gaps()) }),
            None => self.copy(flags, |entry| Ok(share(entry.value))),
        }
    }

    /// Returns a private tree with the same ranges, and the values that `convert` makes for them.
    ///
    /// # Errors
    ///
    /// The first that `convert` gives, or [`Error::NoMemory`] if an allocation fails.
    pub fn duplicate_with<'b, U: Value, X: From<Error>>(
        &'b self,
        flags: E::Flags,
        mut convert: impl FnMut(Entry<T::Ref<'b>>) -> Result<U, X>,
    ) -> Result<Tree<U, E>, X> {
        // SAFETY: Nothing is removed while the only writer is borrowed.
        self.copy(flags, |entry| convert(unsafe { lend::<T>(entry) }))
    }

    #[inline(always)]
    fn copy<U: Value, X: From<Error>>(
        &self,
        flags: E::Flags,
        mut convert: impl FnMut(Entry<u64>) -> Result<U, X>,
    ) -> Result<Tree<U, E>, X> {
        let mut builder = Builder::with_gaps(self.permitted(flags), self.keeps_gaps());
        let convert = |entry| convert(entry).map(U::into_word);
        // SAFETY: The word has just been made by `convert`, and the loader did not keep it.
        let discard = |word| drop(unsafe { U::from_word(word) });
        // INVARIANT: The builder gets words of `U`.
        (builder.loader).copy::<Spaced<T>, X>(&self.tree.root, convert, discard)?;
        let (mut copy, lone) = (builder.take(), self.tree.lone_marks());
        if lone != Marks::NONE {
            for mark in Mark::ALL.into_iter().filter(|&mark| lone.has(mark)) {
                copy.write().set_mark(0, mark);
            }
        }
        Ok(copy)
    }
}
