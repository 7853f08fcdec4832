// SPDX-License-Identifier: GPL-2.0

//! Changing a tree.

use super::entry::ends;
use super::raw::{Content, Edit, Editor, Path, Pool, RawEntry, Request, Shortage, Top, Values};
use super::value::{offer, sharing, whole};
use super::{Cursor, Entry, Env, Error, Paused, Position, RcuValue, Refused};
use super::{Share, Tree, Value, View};
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::RangeBounds;

/// The sole right to change a tree.
///
/// A writer is also a cursor: it stands where its [`Writer::cursor`] or its last write left it,
/// and a write near there does not walk from the root again.
///
/// A write that fails changes nothing. One that fits into its leaf allocates nothing; the others
/// take their nodes from a [`super::Reservation`] if there is one, or allocate them with `flags`.
///
/// # Invariants
///
/// This is the tree's only writer. `position` remembers no node but live ones of the tree.
pub struct Writer<'a, T: Value, E: Env> {
    pub(super) tree: &'a Tree<T, E>,
    position: Position<'a, E>,
    pub(super) pool: Pool<E>,
    /// What the last write that failed for lack of memory needed.
    pub(super) shortage: Shortage,
    /// Comes last, to be released last.
    lock: Option<E::LockGuard<'a>>,
    not_shared: PhantomData<*mut T>,
}

impl<'a, T: Value, E: Env> Writer<'a, T, E> {
    /// # Safety
    ///
    /// No other writer of `tree` exists while this one does.
    #[inline(always)]
    pub(crate) unsafe fn new(tree: &'a Tree<T, E>, lock: Option<E::LockGuard<'a>>) -> Self {
        Self {
            tree,
            position: Position::new(Paused::NOWHERE),
            pool: Pool::new(),
            shortage: Shortage(0),
            lock,
            not_shared: PhantomData,
        }
    }

    /// Reads the tree, whether or not it allows lock-free readers.
    pub fn view(&self) -> View<'_, T, E> {
        // SAFETY: Nothing is freed or removed while the only writer is borrowed.
        unsafe { View::new(&self.tree.root) }
    }

    /// Returns the cursor that moves this writer.
    #[inline(always)]
    pub fn cursor<'b>(&'b mut self) -> Cursor<'b, T, E, &'b mut Position<'b, E>> {
        let position = core::ptr::from_mut(&mut self.position);
        // SAFETY: As in `view`. The position remembers only live nodes of this tree, before and
        // after the cursor has moved it, so its lifetime may be shortened behind a `&mut`.
        unsafe { Cursor::new(View::new(&self.tree.root), &mut *position.cast()) }
    }

    /// Returns the entry at `index`, with its value lent mutably if the type allows that.
    #[inline]
    pub fn get_mut(&mut self, index: u64) -> Option<Entry<T::Mut<'_>>> {
        let entry = self.meet(index, index)?;
        // SAFETY: The only writer is borrowed exclusively; `RcuValue` covers lock-free readers.
        Some(entry.map(|word| unsafe { T::borrow_mut(word) }))
    }

    /// Stores `value` in `range`, if all of that is free.
    #[inline(always)]
    pub fn insert(
        &mut self,
        range: impl RangeBounds<u64>,
        value: T,
        flags: E::Flags,
    ) -> Result<(), Refused<T>> {
        let range = ends(range).and_then(|(first, last)| match self.meet(first, last) {
            Some(_) => Err(Error::Occupied),
            None => Ok((first, last)),
        });
        self.put(range, value, flags, ())
    }

    /// Gives the entry at `index` another value, and returns the old one.
    ///
    /// It needs no memory, unless a lone entry at index 0 gets a word that the root cannot hold.
    #[inline(always)]
    pub fn replace(&mut self, index: u64, value: T) -> Result<Entry<T>, Refused<T>> {
        let Some(old) = self.meet(index, index) else {
            let error = Error::Vacant;
            return Err(Refused { error, value });
        };
        self.put(Ok((old.first, old.last)), value, self.tree.merge_flags, ())?;
        // SAFETY: The write removed this word, and gave it to nobody.
        Ok(old.map(|word| unsafe { T::from_word(word) }))
    }

    /// Removes the whole entry at `index`. It needs no memory.
    #[inline(always)]
    pub fn erase(&mut self, index: u64) -> Option<Entry<T>> {
        let entry = self.meet(index, index)?;
        let mut erased = None;
        // SAFETY: The write is of this tree, and of one whole entry.
        let values = unsafe { whole::<T, true>(|entry| erased = Some(entry)) };
        self.apply(entry.map(|_| None::<u64>), self.tree.merge_flags, values)
            .ok()?;
        erased
    }

    /// Removes every entry that meets `window`, whole, and passes them to `removed` in order.
    ///
    /// It works without memory too, but then readers may see one leaf emptied after another.
    pub fn drain(&mut self, window: impl RangeBounds<u64>, removed: impl FnMut(Entry<T>)) {
        if let Ok((min, max)) = ends(window) {
            // SAFETY: The writes are of this tree, and of whole entries.
            let mut values = unsafe { whole::<T, true>(removed) };
            self.editor(self.tree.merge_flags)
                .drain(min, max, &mut values);
        }
    }

    /// Returns the lowest multiple of `align` at which `size` indices inside `window` are free.
    #[inline]
    pub fn gap(
        &mut self,
        size: u64,
        window: impl RangeBounds<u64>,
        align: u64,
    ) -> Result<u64, Error> {
        self.search::<false>(size, ends(window)?, align)
    }

    /// Returns the highest multiple of `align` at which `size` indices inside `window` are free.
    #[inline]
    pub fn gap_back(
        &mut self,
        size: u64,
        window: impl RangeBounds<u64>,
        align: u64,
    ) -> Result<u64, Error> {
        self.search::<true>(size, ends(window)?, align)
    }

    /// Stores `value` in the lowest `size` free indices inside `window`, and returns the first.
    pub fn alloc(
        &mut self,
        size: u64,
        window: impl RangeBounds<u64>,
        value: T,
        flags: E::Flags,
    ) -> Result<u64, Refused<T>> {
        let first = self.gap(size, window, 1);
        self.claim(first, size, value, flags)
    }

    /// Stores `value` in the highest `size` free indices inside `window`, and returns the first.
    pub fn alloc_back(
        &mut self,
        size: u64,
        window: impl RangeBounds<u64>,
        value: T,
        flags: E::Flags,
    ) -> Result<u64, Refused<T>> {
        let first = self.gap_back(size, window, 1);
        self.claim(first, size, value, flags)
    }

    /// Stores `value` at the first free index of `window` from `next` on, or else from the start of
    /// the window. Returns that index, and moves `next` past it.
    pub fn alloc_cyclic(
        &mut self,
        next: &mut u64,
        window: impl RangeBounds<u64>,
        value: T,
        flags: E::Flags,
    ) -> Result<u64, Refused<T>> {
        let index = ends(window).and_then(|(min, max)| {
            let onward = self.gap(1, min.max(*next)..=max, 1);
            onward.or_else(|_| self.gap(1, min..=max, 1))
        });
        let index = self.claim(index, 1, value, flags)?;
        *next = index.wrapping_add(1);
        Ok(index)
    }

    /// Puts the entries of `other` in the place of this tree's, at one stroke.
    pub fn replace_all(&mut self, mut other: Tree<T, E>) {
        let top = other.root.take();
        // SAFETY: The write is of this tree, and of whole entries.
        let mut values = unsafe { whole::<T, false>(drop) };
        self.editor(E::NOWAIT).replace_all(top, &mut values);
    }

    /// Allows lock-free readers. [`Tree::make_private`] is the way back.
    pub fn allow_readers(&mut self)
    where
        T: RcuValue<E>,
    {
        self.tree.allow_readers();
    }

    /// Returns the lowest entry that meets `first..=last`. A write there needs no second walk.
    #[inline(always)]
    fn meet(&mut self, first: u64, last: u64) -> Option<RawEntry> {
        self.position.roam().first(&self.tree.root, first, last)
    }

    #[inline(never)]
    fn search<const BACK: bool>(
        &mut self,
        size: u64,
        (min, max): (u64, u64),
        align: u64,
    ) -> Result<u64, Error> {
        let request = Request::new(size, min, max, align)?;
        let start = self.position.roam().gap::<BACK>(&self.tree.root, &request);
        start.ok_or(Error::NoRoom)
    }

    /// Stores in the `size` indices that a search found free.
    fn claim(
        &mut self,
        first: Result<u64, Error>,
        size: u64,
        value: T,
        flags: E::Flags,
    ) -> Result<u64, Refused<T>> {
        let range = first.map(|first| (first, first + (size - 1)));
        self.put(range, value, flags, ())?;
        Ok(first.unwrap_or_default())
    }

    /// Stores `value` in a range, or hands it back with the error. A write that meets no entry, or
    /// whose caller takes the one that it meets, has `()` for its `values`.
    #[inline(always)]
    fn put(
        &mut self,
        range: Result<(u64, u64), Error>,
        value: T,
        flags: E::Flags,
        values: impl Values,
    ) -> Result<(), Refused<T>> {
        let (first, last) = match range {
            Ok(range) => range,
            Err(error) => return Err(Refused { error, value }),
        };
        // SAFETY: A write that fails has not taken the word.
        unsafe {
            offer(
                value,
                #[inline(always)]
                |word| self.apply(Entry::new(first, last, Some(word)), flags, values),
            )
        }
    }

    #[inline(always)]
    pub(super) fn apply(
        &mut self,
        edit: Entry<impl Content>,
        flags: E::Flags,
        mut values: impl Values,
    ) -> Result<(), Error> {
        if let Err(shortage) = self.editor(flags).write(edit, &mut values) {
            self.shortage = shortage;
            return Err(Error::NoMemory);
        }
        self.position.stand_on(edit.first, edit.last);
        Ok(())
    }

    /// Returns `flags` as this writer may use them.
    pub(super) fn permitted(&self, flags: E::Flags) -> E::Flags {
        match self.lock {
            Some(_) => E::nowait(flags),
            None => flags,
        }
    }

    #[inline(always)]
    pub(super) fn editor(&mut self, flags: E::Flags) -> Editor<'a, '_, E, Path<'a, E>> {
        let (flags, reclaim) = (self.permitted(flags), self.tree.reclaim());
        // SAFETY: By the invariants, this is the only writer and its walker is good. Views and
        // cursors of its own borrow it, and `reclaim` says whether there are others.
        unsafe {
            Editor::new(
                &self.tree.root,
                self.position.roam(),
                &mut self.pool,
                flags,
                reclaim,
            )
        }
    }
}

/// Writes that may fall inside an entry, and leave its value on both sides.
impl<T: Share, E: Env> Writer<'_, T, E> {
    /// Stores `value` in `range`. Entries that reach out of it are trimmed, and the others dropped.
    #[inline(always)]
    pub fn store(
        &mut self,
        range: impl RangeBounds<u64>,
        value: T,
        flags: E::Flags,
    ) -> Result<(), Refused<T>> {
        // SAFETY: The write is of this tree, whose writer is borrowed exclusively.
        let values = unsafe { sharing::<T, false>(drop) };
        self.put(ends(range), value, flags, values)
    }

    /// As [`Writer::store`], but passes the entries that it removes to `removed`, in order.
    #[inline(always)]
    pub fn store_with(
        &mut self,
        range: impl RangeBounds<u64>,
        value: T,
        flags: E::Flags,
        removed: impl FnMut(Entry<T>),
    ) -> Result<(), Refused<T>> {
        // SAFETY: The write is of this tree, whose writer is borrowed exclusively.
        let values = unsafe { sharing::<T, true>(removed) };
        self.put(ends(range), value, flags, values)
    }

    /// As [`Writer::store`], but `range` gets all entries of `other`, which must lie inside it.
    ///
    /// It is one write: readers see all of it or none, and it allocates exactly its own nodes.
    pub fn store_all(
        &mut self,
        range: impl RangeBounds<u64>,
        other: Tree<T, E>,
        flags: E::Flags,
    ) -> Result<(), Refused<Tree<T, E>>> {
        // Both trees hold the words while removed values are dropped, which on a host may panic.
        let mut other = ManuallyDrop::new(other);
        let stored = ends(range).and_then(|(first, last)| {
            let mut len = Some(0i32);
            other.root.for_each(|entry| {
                let inside = first <= entry.first && entry.last <= last;
                len = len.filter(|_| inside).and_then(|len| len.checked_add(1));
            });
            let content = (&other.root, len.ok_or(Error::InvalidRange)? as u32);
            // SAFETY: The write is of this tree, whose writer is borrowed exclusively.
            let values = unsafe { sharing::<T, false>(drop) };
            self.apply(Entry::new(first, last, content), flags, values)
        });
        if let Err(error) = stored {
            let value = ManuallyDrop::into_inner(other);
            return Err(Refused { error, value });
        }
        // This tree owns the words now, so the other loses them without dropping any.
        let mut emptied = other.write();
        emptied.editor(flags).replace_all(Top::Bare(None), &mut ());
        Ok(())
    }

    /// Empties `range`. Entries that reach out of it are trimmed, and the others dropped.
    #[inline(always)]
    pub fn clear(&mut self, range: impl RangeBounds<u64>, flags: E::Flags) -> Result<(), Error> {
        let (first, last) = ends(range)?;
        // SAFETY: The write is of this tree, whose writer is borrowed exclusively.
        let values = unsafe { sharing::<T, false>(drop) };
        self.apply(Edit::new(first, last, None), flags, values)
    }

    /// As [`Writer::clear`], but passes the entries that it removes to `removed`, in order.
    #[inline(always)]
    pub fn clear_with(
        &mut self,
        range: impl RangeBounds<u64>,
        flags: E::Flags,
        removed: impl FnMut(Entry<T>),
    ) -> Result<(), Error> {
        let (first, last) = ends(range)?;
        // SAFETY: The write is of this tree, whose writer is borrowed exclusively.
        let values = unsafe { sharing::<T, true>(removed) };
        self.apply(Edit::new(first, last, None), flags, values)
    }
}
