// SPDX-License-Identifier: GPL-2.0

//! Marking entries, and finding those that are marked.

#![forbid(unsafe_code)]

use super::entry::ends;
use super::{Entry, Env, Iter, Mark, Value, View, Writer};
use core::ops::RangeBounds;

/// Each entry has three [`Mark`]s, which mean what the caller makes of them. None of these calls
/// needs memory or can fail.
///
/// A new entry has no marks, unless it takes the place of one of exactly its range. What is left of a
/// trimmed entry keeps them, on both sides of a split. So do the entries of a copy, and those that
/// [`Writer::store_all`] and [`Writer::replace_all`] bring.
///
/// ```
/// # use maple_rs::tree::{Env, Error, Mark, Tree};
/// # fn example<E: Env>(flags: E::Flags) -> Result<(), Error> {
/// const DIRTY: Mark = Mark::Zero;
/// const TO_WRITE: Mark = Mark::One;
///
/// let mut tree = Tree::<u64, E>::new();
/// let mut writer = tree.write();
/// for page in 0..1000 {
///     writer.insert(page..=page, page, flags)?;
/// }
/// writer.set_mark(700, DIRTY);
/// writer.copy_marks(.., DIRTY, TO_WRITE);
/// writer.set_mark(800, DIRTY);
///
/// let pages = writer.view().iter_marked(.., TO_WRITE).map(|entry| entry.first);
/// assert!(pages.eq([700]));
/// # Ok(()) }
/// # example::<maple_rs::host::Heap>(()).unwrap();
/// ```
impl<T: Value, E: Env> Writer<'_, T, E> {
    /// Gives the entry at `index` a mark, and says whether there is an entry.
    #[inline]
    pub fn set_mark(&mut self, index: u64, mark: Mark) -> bool {
        self.editor(E::NOWAIT).mark(index, mark, true)
    }

    /// Takes a mark from the entry at `index`, and says whether there is an entry.
    #[inline]
    pub fn clear_mark(&mut self, index: u64, mark: Mark) -> bool {
        self.editor(E::NOWAIT).mark(index, mark, false)
    }

    /// Gives the mark `to` to each entry that meets `window` and has the mark `from`.
    ///
    /// It takes logarithmic time for each leaf with such an entry, and readers see one leaf after
    /// another change.
    pub fn copy_marks(&mut self, window: impl RangeBounds<u64>, from: Mark, to: Mark) {
        if let Ok(window) = ends(window) {
            self.editor(E::NOWAIT).copy_marks(window, from, to);
        }
    }
}

/// Beside a writer, an entry that is returned had the mark at some moment, and one that keeps it
/// throughout is not missed. As in the XArray, its value may be that of another moment.
impl<'a, T: Value, E: Env> View<'a, T, E> {
    /// Whether there is an entry at `index`, and it has `mark`.
    #[inline]
    pub fn is_marked(self, index: u64, mark: Mark) -> bool {
        self.root.marks(self.lone, index).has(mark)
    }

    /// Whether any entry has `mark`. It reads one node.
    #[inline]
    pub fn any_marked(self, mark: Mark) -> bool {
        self.root.has_mark(self.lone, mark)
    }

    /// Returns the lowest entry with `mark` that meets `window`.
    #[inline]
    pub fn first_marked(
        self,
        window: impl RangeBounds<u64>,
        mark: Mark,
    ) -> Option<Entry<T::Ref<'a>>> {
        self.iter_marked(window, mark).next()
    }

    /// Returns the highest entry with `mark` that meets `window`.
    #[inline]
    pub fn last_marked(
        self,
        window: impl RangeBounds<u64>,
        mark: Mark,
    ) -> Option<Entry<T::Ref<'a>>> {
        self.iter_marked(window, mark).next_back()
    }

    /// Iterates over the entries with `mark` that meet `window`, from either end. Each step is
    /// logarithmic, however many others it passes.
    #[inline(always)]
    pub fn iter_marked(self, window: impl RangeBounds<u64>, mark: Mark) -> Iter<'a, T, E> {
        Iter::new(self, ends(window).ok(), Some(mark))
    }
}
