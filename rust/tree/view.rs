// SPDX-License-Identifier: GPL-2.0

//! Reading a tree, without a lock or as its writer.

use super::entry::ends;
use super::raw::{Lone, Root};
use super::value::lend;
use super::{Cursor, Entry, Env, Iter, Paused, Position, Value};
use core::marker::PhantomData;
use core::ops::RangeBounds;

/// The right to read a tree, and to borrow its values, for `'a`.
///
/// Beside a writer, an entry that is returned was there at some moment during the call, and each
/// index that is passed over was free at some moment. A window is any range of indices; an entry
/// that it meets is returned whole.
///
/// # Examples
///
/// ```
/// use maple_rs::host::Heap;
/// use maple_rs::tree::{Entry, Tree};
///
/// let mut tree = Tree::<u64, Heap>::new();
/// let mut writer = tree.write();
/// for (range, value) in [(10..20, 1), (20..30, 2), (50..60, 3)] {
///     writer.insert(range, value, ())?;
/// }
///
/// let view = writer.view();
/// assert_eq!(view.load(15), Some(Entry::new(10, 19, 1)));
/// assert_eq!(view.first(30..), Some(Entry::new(50, 59, 3)));
/// assert!(view.iter(15..55).rev().map(|entry| entry.value).eq([3, 2, 1]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Invariants
///
/// For `'a`, the nodes that can be reached from `root` stay valid, and the words found in them
/// may be borrowed as `T`.
pub struct View<'a, T: Value, E: Env> {
    pub(super) root: &'a Root<E>,
    pub(super) lone: Lone<'a>,
    /// Stays on the thread of the guard or the writer.
    values: PhantomData<(&'a T, *mut T)>,
}

impl<'a, T: Value, E: Env> View<'a, T, E> {
    /// # Safety
    ///
    /// The invariants hold.
    pub(super) unsafe fn new((root, lone): (&'a Root<E>, Lone<'a>)) -> Self {
        let values = PhantomData;
        Self { root, lone, values }
    }

    /// Returns the entry at `index`.
    #[inline(always)]
    pub fn load(self, index: u64) -> Option<Entry<T::Ref<'a>>> {
        // SAFETY: By the invariants.
        self.root
            .load(index)
            .map(|entry| unsafe { lend::<T>(entry) })
    }

    /// Returns the lowest entry that meets `window`.
    #[inline]
    pub fn first(self, window: impl RangeBounds<u64>) -> Option<Entry<T::Ref<'a>>> {
        self.cursor().find(window)
    }

    /// Returns the highest entry that meets `window`.
    #[inline]
    pub fn last(self, window: impl RangeBounds<u64>) -> Option<Entry<T::Ref<'a>>> {
        self.cursor().find_back(window)
    }

    /// Iterates over the entries that meet `window`, from either end.
    #[inline(always)]
    pub fn iter(self, window: impl RangeBounds<u64>) -> Iter<'a, T, E> {
        Iter::new(self, ends(window).ok(), None)
    }

    /// Returns the end of a batch from `first` on: a window that meets `entries` at most, in whole
    /// leaves unless the first is a dense one that could hold more. It reads one word of each, and gives
    /// `None` if a leaf of ranges could hold more.
    pub fn batch_end(self, first: u64, entries: u32) -> Option<u64> {
        self.root.batch_end(first, entries)
    }

    /// Returns a cursor that stands nowhere yet.
    #[inline(always)]
    pub fn cursor(self) -> Cursor<'a, T, E> {
        self.resume(Paused::NOWHERE)
    }

    /// Returns a cursor that stands where another was paused.
    #[inline(always)]
    pub fn resume(self, paused: Paused) -> Cursor<'a, T, E> {
        // SAFETY: A new position remembers no node.
        unsafe { Cursor::new(self, Position::new(paused)) }
    }
}

impl<T: Value, E: Env> Clone for View<'_, T, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: Value, E: Env> Copy for View<'_, T, E> {}
