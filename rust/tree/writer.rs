// SPDX-License-Identifier: GPL-2.0

//! Changing a tree.

use super::entry::ends;
use super::raw::{Access, Content, Edit, Editor, Path, Pool};
use super::raw::{RawEntry, Shortage, Values};
use super::value::{meter, offer, sharing, whole, Spaced};
use super::{Cursor, Entry, Env, Error, Paused, Position, RcuValue, Refused};
use super::{Share, Tree, Value, View};
use core::marker::PhantomData;
use core::ops::RangeBounds;

/// The sole right to change a tree.
///
/// A writer is also a cursor: it stands where its [`Writer::cursor`] or its last write left it,
/// and a write near there does not walk from the root again.
///
/// A write that fails changes nothing. One that fits into its leaf needs no memory; the others
/// take their nodes from a [`super::Reservation`] if there is one, or allocate them with `flags`.
/// One that removes entries may also try for nodes to merge sparse leaves with, without sleeping.
///
/// # Invariants
///
/// This is the tree's only writer. `position` remembers no node but live ones of the tree.
pub struct Writer<'a, T: Value, E: Env> {
    pub(super) tree: &'a Tree<T, E>,
    pub(super) position: Position<'a, E>,
    pub(super) pool: Pool<E>,
    /// What the last write that failed for lack of memory needed.
    pub(super) shortage: Shortage,
    /// See [`Writer::never_allocate`].
    pub(super) allocates: bool,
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
            shortage: Shortage::Nodes(0),
            allocates: true,
            lock,
            not_shared: PhantomData,
        }
    }

    /// Reads the tree, whether or not it allows lock-free readers.
    pub fn view(&self) -> View<'_, T, E> {
        // SAFETY: Nothing is freed or removed while the only writer is borrowed.
        unsafe { View::new(self.tree.anchor()) }
    }

    /// Returns the cursor that moves this writer.
    #[inline(always)]
    pub fn cursor<'b>(&'b mut self) -> Cursor<'b, T, E, &'b mut Position<'b, E>> {
        let position = core::ptr::from_mut(&mut self.position);
        // SAFETY: As in `view`. The position remembers only live nodes of this tree, before and
        // after the cursor has moved it, so its lifetime may be shortened behind a `&mut`.
        unsafe { Cursor::new(View::new(self.tree.anchor()), &mut *position.cast()) }
    }

    /// Stores `value` in `range`, if all of that is free.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidRange`] if `range` is empty.
    /// - [`Error::Occupied`] if it meets an entry.
    /// - [`Error::NoMemory`] if an allocation fails.
    ///
    /// # Examples
    ///
    /// ```
    /// use maple_rs::host::Heap;
    /// use maple_rs::tree::{Entry, Error, Tree};
    ///
    /// let mut tree = Tree::<Box<char>, Heap>::new();
    /// let mut writer = tree.write();
    /// writer.insert(10..20, Box::new('a'), ())?;
    ///
    /// // A refusal hands the value back.
    /// let refused = writer.insert(15..25, Box::new('b'), ()).unwrap_err();
    /// assert_eq!(refused.error, Error::Occupied);
    /// assert_eq!(*writer.replace(15, refused.value)?.value, 'a');
    /// assert_eq!(writer.erase(12), Some(Entry::new(10, 19, Box::new('b'))));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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
        // SAFETY: The write meets no entry.
        unsafe { self.put(range, value, flags, ()) }
    }

    /// Gives the entry at `index` another value, and returns the old one.
    ///
    /// It needs no memory, unless a lone entry at index 0 gets a word that the root cannot hold.
    ///
    /// # Errors
    ///
    /// - [`Error::Vacant`] if there is no entry at `index`.
    /// - [`Error::NoMemory`] if it needs a node and gets none at once.
    #[inline(always)]
    pub fn replace(&mut self, index: u64, value: T) -> Result<Entry<T>, Refused<T>> {
        let Some(old) = self.meet(index, index) else {
            let error = Error::Vacant;
            return Err(Refused { error, value });
        };
        // SAFETY: The write meets one whole entry, whose word is taken below.
        unsafe { self.put(Ok((old.first, old.last)), value, self.tree.merge_flags, ()) }?;
        // SAFETY: The write removed this word, and gave it to nobody.
        Ok(old.map(|word| unsafe { T::from_word(word) }))
    }

    /// Removes the whole entry at `index`. It needs no memory.
    #[inline(always)]
    pub fn erase(&mut self, index: u64) -> Option<Entry<T>> {
        let entry = self.meet(index, index)?;
        let mut erased = None;
        let values = whole::<T, true>(|entry| erased = Some(entry));
        // SAFETY: The write has no word, and meets one whole entry.
        unsafe { self.apply(entry.map(|_| None::<u64>), self.tree.merge_flags, values) }.ok()?;
        erased
    }

    /// Removes every entry that meets `window`, whole, and passes them to `removed` in order.
    ///
    /// It works without memory too, but then readers may see one leaf emptied after another.
    pub fn drain(&mut self, window: impl RangeBounds<u64>, removed: impl FnMut(Entry<T>)) {
        if let Ok((min, max)) = ends(window) {
            let mut values = whole::<T, true>(removed);
            // SAFETY: The owner is for a tree of `T`, and a drain removes whole entries.
            unsafe {
                self.editor(self.tree.merge_flags)
                    .drain(min, max, &mut values)
            };
        }
    }

    /// Puts the entries of `other` in the place of this tree's, at one stroke.
    ///
    /// If either tree keeps its gaps, the result does. Should that be only this one, the entries of
    /// `other` are measured first, in linear time.
    pub fn replace_all(&mut self, mut other: Tree<T, E>) {
        if other.keeps_gaps() {
            self.tree.note_gaps_kept();
        } else if self.keeps_gaps() {
            other.write().keep_gaps();
        }
        let (lone, mut values) = (other.lone_marks(), whole::<T, false>(drop));
        // SAFETY: The owner is for a tree of `T`. The other tree gives up its words, and is
        // measured as this one is.
        unsafe { (self.editor(E::NOWAIT)).replace_all(other.root.take(), lone, &mut values) }
    }

    /// Merges the nodes that removals have left sparse or empty for want of memory.
    ///
    /// Later removals do that too, one merge each. This takes time for all of them.
    ///
    /// # Errors
    ///
    /// [`Error::NoMemory`] if an allocation fails. What was merged until then stays so.
    pub fn compact(&mut self, flags: E::Flags) -> Result<(), Error> {
        while self.editor(flags).compact().ok_or(Error::NoMemory)? {}
        Ok(())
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
    pub(super) fn meet(&mut self, first: u64, last: u64) -> Option<RawEntry> {
        self.position.walker().first(&self.tree.root, first, last)
    }

    /// Stores `value` in a range, or hands it back with the error.
    ///
    /// # Safety
    ///
    /// As for [`Writer::apply`].
    #[inline(always)]
    pub(super) unsafe fn put(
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
        // SAFETY: The word is a `T`, which a write that fails has not taken. The caller vouches for
        // `values`.
        unsafe {
            offer(
                value,
                #[inline(always)]
                |word| self.apply(Entry::new(first, last, Some(word)), flags, values),
            )
        }
    }

    /// # Safety
    ///
    /// The caller owns the words of `edit`, which came from `T::into_word`, and gives them up if this
    /// succeeds. `values` is for a tree of `T`, and can share unless the write cuts no entry in two.
    /// It may also be `()` then, if the caller sees to the entries that are removed.
    #[inline(always)]
    pub(super) unsafe fn apply(
        &mut self,
        edit: Entry<impl Content>,
        flags: E::Flags,
        mut values: impl Values,
    ) -> Result<(), Error> {
        // SAFETY: The caller vouches for the words and their owner.
        if let Err(shortage) = unsafe { self.editor(flags).write(edit, &mut values) } {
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

    /// Returns the flags for the nodes that the pool lacks, if they may be allocated.
    #[inline(always)]
    pub(super) fn for_nodes(&self, flags: E::Flags) -> Option<E::Flags> {
        self.allocates.then(|| self.permitted(flags))
    }

    #[inline(always)]
    pub(super) fn editor(&mut self, flags: E::Flags) -> Editor<'a, '_, E, Path<'a, E>, Spaced<T>> {
        let (flags, (reclaim, keeps_gaps)) = (self.for_nodes(flags), self.tree.settings());
        let (root, lone) = self.tree.anchor();
        // SAFETY: By the invariants, this is the only writer and its walker is good. Views, cursors
        // and values that it has lent borrow it, and `reclaim` says whether there are others. By the
        // tree's invariants, the meter is the one that it has had.
        unsafe {
            Editor::new(Access {
                root,
                lone,
                walker: self.position.walker(),
                pool: &mut self.pool,
                flags,
                reclaim,
                meter: meter(keeps_gaps),
            })
        }
    }
}

/// Writes that may fall inside an entry, and leave its value on both sides.
impl<T: Share, E: Env> Writer<'_, T, E> {
    /// Stores `value` in `range`. Entries that reach out of it are trimmed, and the others dropped.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidRange`] if `range` is empty.
    /// - [`Error::NoMemory`] if an allocation fails.
    ///
    /// # Examples
    ///
    /// ```
    /// use maple_rs::host::Heap;
    /// use maple_rs::tree::{Entry, Tree};
    ///
    /// let mut tree = Tree::<u64, Heap>::new();
    /// let mut writer = tree.write();
    /// writer.store(0..100, 1, ())?;
    /// writer.store(40..60, 2, ())?;
    ///
    /// // Entries that are only trimmed stay, and so are not passed on.
    /// let mut removed = Vec::new();
    /// writer.clear_with(30..70, (), |entry| removed.push(entry))?;
    /// assert_eq!(removed, [Entry::new(40, 59, 2)]);
    /// assert!(writer.view().iter(..).map(|entry| entry.range()).eq([0..=29, 70..=99]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline(always)]
    pub fn store(
        &mut self,
        range: impl RangeBounds<u64>,
        value: T,
        flags: E::Flags,
    ) -> Result<(), Refused<T>> {
        let values = sharing::<T, false>(drop);
        // SAFETY: The owner is for a tree of `T`, and can share.
        unsafe { self.put(ends(range), value, flags, values) }
    }

    /// As [`Writer::store`], but passes the entries that it removes to `removed`, in order.
    ///
    /// # Errors
    ///
    /// As for [`Writer::store`].
    #[inline(always)]
    pub fn store_with(
        &mut self,
        range: impl RangeBounds<u64>,
        value: T,
        flags: E::Flags,
        removed: impl FnMut(Entry<T>),
    ) -> Result<(), Refused<T>> {
        let values = sharing::<T, true>(removed);
        // SAFETY: The owner is for a tree of `T`, and can share.
        unsafe { self.put(ends(range), value, flags, values) }
    }

    /// Empties `range`. Entries that reach out of it are trimmed, and the others dropped.
    ///
    /// # Errors
    ///
    /// As for [`Writer::store`].
    #[inline(always)]
    pub fn clear(&mut self, range: impl RangeBounds<u64>, flags: E::Flags) -> Result<(), Error> {
        let (first, last) = ends(range)?;
        let values = sharing::<T, false>(drop);
        // SAFETY: The owner is for a tree of `T`, and can share.
        unsafe { self.apply(Edit::new(first, last, None), flags, values) }
    }

    /// As [`Writer::clear`], but passes the entries that it removes to `removed`, in order.
    ///
    /// # Errors
    ///
    /// As for [`Writer::store`].
    #[inline(always)]
    pub fn clear_with(
        &mut self,
        range: impl RangeBounds<u64>,
        flags: E::Flags,
        removed: impl FnMut(Entry<T>),
    ) -> Result<(), Error> {
        let (first, last) = ends(range)?;
        let values = sharing::<T, true>(removed);
        // SAFETY: The owner is for a tree of `T`, and can share.
        unsafe { self.apply(Edit::new(first, last, None), flags, values) }
    }
}
