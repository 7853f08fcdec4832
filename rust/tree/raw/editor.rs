// SPDX-License-Identifier: GPL-2.0

//! The one way in for every write. One that fits into its leaf is done there, and the others are
//! spliced.

use super::access::Access;
use super::content::{Content, Values};
use super::leaf::{Cut, Leaf, Selection};
use super::mark::{Mark, Marks};
use super::meter::Spacing;
use super::node::Licence;
use super::plan::Task;
use super::pool::Shortage;
use super::root::{Bare, Unrooted};
use super::splice::{count_first, Fill};
use super::validate::validate;
use super::walk::{Path, Place, Sought, Trail, Walker};
use super::{Edit, RawEntry};
use crate::tree::{Entry, Env, Event};

/// The right to change a tree.
///
/// # Invariants
///
/// The access is exclusive.
pub(crate) struct Editor<'a, 'b, E: Env, T, S>(Access<'a, 'b, E, T, S>);

impl<'a, 'b, E: Env, T: Trail<'a, E>, S: Spacing> Editor<'a, 'b, E, T, S> {
    /// # Safety
    ///
    /// `access` is exclusive for as long as the editor lives.
    #[inline(always)]
    pub(crate) unsafe fn new(access: Access<'a, 'b, E, T, S>) -> Self {
        Self(access)
    }

    /// Returns exactly how many nodes [`Editor::write`] would take for `edit`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn nodes_needed(&mut self, edit: Entry<impl Content>) -> Shortage {
        let place = match self.0.walker.locate(self.0.root, edit.first) {
            Ok(place) => *place,
            Err(old) => {
                return match unbare(old, Marks::NONE, edit) {
                    Unbared::Bare(..) => Shortage::Nodes(0),
                    Unbared::Nodes(old, edit) => count_first::<E>(old, edit),
                }
            }
        };
        match edit.last <= place.max && place.at.cut(edit.first, edit.last).fits(edit) {
            true => Shortage::Nodes(0),
            false => self.0.lend().count(edit),
        }
    }

    /// Returns how many more entries fit into the leaf that covers `first..=last`, if one does.
    #[inline(always)]
    pub(crate) fn room(&mut self, first: u64, last: u64) -> Option<u32> {
        let place = self.0.walker.locate(self.0.root, first).ok()?;
        place.at.room().filter(|_| last <= place.max)
    }

    /// Replaces what is in the range of `edit`, whose `first` must not exceed its `last`.
    ///
    /// # Safety
    ///
    /// `values` was made for this tree, which may own the words of `edit` if this succeeds.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) unsafe fn write<C: Content>(
        &mut self,
        edit: Entry<C>,
        values: &mut impl Values,
    ) -> Result<(), Shortage> {
        // SAFETY: The caller vouches for the words, and the walker stands where the edit begins.
        unsafe {
            match self.0.walker.locate(self.0.root, edit.first) {
                Err(old) => self.write_bare(old, edit, values)?,
                Ok(_) => {
                    if !self.write_in_leaf(edit, values) && !self.write_one_index(edit, values) {
                        Editor(self.0.lend()).write_slowly(edit, values)?;
                    }
                }
            }
        }
        self.report(edit.map(C::word));
        if edit.value.word().is_none() {
            C::for_each(edit, |entry| trace::<E>(entry.map(Some)));
        }
        Ok(())
    }

    /// Removes every entry that meets `min..=max`, whole. It works without memory too.
    ///
    /// # Safety
    ///
    /// `values` was made for this tree.
    pub(crate) unsafe fn drain(&mut self, min: u64, max: u64, values: &mut impl Values) {
        let root = self.0.root;
        let Some(mut lowest) = self.0.walker.first(root, min, max) else {
            return;
        };
        let end = self.0.walker.last(root, min, max);
        let end = end.map_or(max, |highest| highest.last);
        let mut last = end;
        loop {
            // SAFETY: The caller vouches for `values`, and the edit has no word.
            let cleared = unsafe { self.write(Edit::new(lowest.first, last, None), values) };
            if cleared.is_ok() && last == end {
                return;
            }
            // Without the nodes for a splice, go leaf by leaf, which takes none.
            match self.0.walker.first(root, lowest.first, end) {
                Some(entry) => lowest = entry,
                None => return,
            }
            last = self.0.walker.place.map_or(end, |place| end.min(place.max));
        }
    }

    /// Puts another tree in the place of this one, and frees this one. `lone` is its
    /// [`super::Root::lone_marks`].
    ///
    /// # Safety
    ///
    /// `values` was made for this tree, which may own the words of `new`. The summaries of `new`
    /// were made by this tree's meter.
    #[inline(always)]
    pub(crate) unsafe fn replace_all(
        &mut self,
        new: Unrooted<E>,
        lone: Marks,
        values: &mut impl Values,
    ) {
        // SAFETY: The access is exclusive by the invariants, and the caller vouches for the rest.
        unsafe { self.0.replace_all(new, lone, values) };
        self.report(Edit::new(0, u64::MAX, None));
    }

    /// Frees the tree, whose life ends. That is no write, so nothing is traced.
    ///
    /// # Safety
    ///
    /// `values` was made for this tree.
    #[inline(always)]
    pub(crate) unsafe fn destroy(&mut self, values: &mut impl Values) {
        // SAFETY: The access is exclusive by the invariants, and an empty tree has no summaries.
        unsafe { self.0.replace_all(Bare::EMPTY.into(), Marks::NONE, values) };
    }

    /// Merges a leaf that was left sparse for want of memory, with nodes that are
    /// allocated with the editor's flags. Returns whether more are left, or `None` without memory.
    pub(crate) fn compact(&mut self) -> Option<bool> {
        // SAFETY: The access is exclusive by the invariants.
        let had_memory = unsafe { self.0.lend().merge(None, 0, true) };
        self.audit();
        had_memory.then(|| self.0.root.owes_merge())
    }

    /// Measures every hole, for a tree that begins to keep its gaps. The meter says so already.
    pub(crate) fn measure_all(&mut self) {
        self.0.meter.measure_all(self.0.root);
        self.audit();
    }

    /// Sets or clears a mark of the entry at `index`, and says whether there is one.
    pub(crate) fn mark(&mut self, index: u64, mark: Mark, on: bool) -> bool {
        let place = match self.0.walker.locate(self.0.root, index) {
            Ok(place) => *place,
            Err(bare) => {
                let lone = bare.entry_from(index).map(|_| self.0.lone);
                return (lone.map(|lone| lone.set(lone.get().with(mark, on)))).is_some();
            }
        };
        let entry = place.at.select(index);
        self.remark(self.0.walker, &place, mark, entry, on);
        self.audit();
        !entry.is_empty()
    }

    /// Sets the mark `to` on each entry that meets `min..=max` and has the mark `from`.
    pub(crate) fn copy_marks(&mut self, (mut min, max): (u64, u64), from: Mark, to: Mark) {
        let (root, lone, mut walker) = (self.0.root, self.0.lone, Walker::<E, Path<'a, E>>::new());
        loop {
            let mut place = match walker.seek::<false>(root, min, |summary| summary.has(from)) {
                Sought::Leaf(place, _) => place,
                Sought::Bare(bare) if bare.entry_from(min).is_some() && lone.get().has(from) => {
                    return lone.set(lone.get().with(to, true));
                }
                Sought::Bare(_) | Sought::Nothing => break,
            };
            place.at.seek(min);
            let entries = place.at.select(max).among(place.at.leaf().marked(from));
            self.remark(&walker, &place, to, entries, true);
            if place.max >= max {
                break;
            }
            min = place.max + 1;
        }
        self.audit();
    }

    /// Sets or clears a mark of some entries of the leaf at which `walker` stands.
    #[inline(always)]
    fn remark(
        &self,
        walker: &Walker<'a, E, impl Trail<'a, E>>,
        place: &Place<'a, E>,
        mark: Mark,
        entries: Selection,
        on: bool,
    ) {
        let (root, meter, leaf) = (self.0.root, self.0.meter, place.at.leaf());
        let old = leaf.marked(mark);
        let new = old.with(entries, on);
        if new == old {
            return;
        } else if old.is_empty() {
            meter.show_marks(root, walker, place, leaf.marks().with(mark, true));
        }
        leaf.set_marked(mark, new);
        if new.is_empty() {
            meter.show_marks(root, walker, place, leaf.marks());
        }
    }

    #[inline(always)]
    fn report(&self, edit: Edit) {
        trace::<E>(edit);
        self.audit();
    }

    #[inline(always)]
    fn audit(&self) {
        let (root, meter) = (self.0.root, self.0.meter);
        E::audit(move || validate(root, meter).err());
    }

    /// Does a write that changes the structure, or that is for a leaf which is hidden or not plain.
    ///
    /// # Safety
    ///
    /// As for [`Editor::write_in_leaf`].
    #[inline(never)]
    unsafe fn write_slowly<V: Values>(
        mut self,
        edit: Entry<impl Content>,
        values: &mut V,
    ) -> Result<(), Shortage> {
        let is_declined = |place: Place<'a, E>| !place.at.is_plain() || place.at.is_empty();
        // SAFETY: The access is exclusive by the invariants, and the caller vouches for the rest.
        unsafe {
            if self.0.walker.place.is_some_and(is_declined) && self.write_in_any_leaf(edit, values)
            {
                return Ok(());
            }
            let reserved = self.0.flags.map_or(self.0.pool.len(), |_| 0);
            let sparse = match self.0.splice(Task::Write(edit), values)? {
                Fill::Sparse(index) => Some(index),
                Fill::Enough => None,
            };
            if sparse.is_some() || self.0.root.owes_merge() {
                let used = reserved.saturating_sub(self.0.pool.len());
                self.merge(sparse, used, V::SHRINK_TO_ROOT);
            }
        }
        Ok(())
    }

    /// As [`Editor::write_in_leaf`], for one index of a dense leaf. That much is known to its copy of
    /// the code, which then folds to little.
    ///
    /// # Safety
    ///
    /// The same.
    #[inline(always)]
    unsafe fn write_one_index<C: Content>(
        &mut self,
        edit: Entry<C>,
        values: &mut impl Values,
    ) -> bool {
        /// # Safety
        ///
        /// As for its caller.
        #[inline(never)]
        unsafe fn write<'a, E: Env, T: Trail<'a, E>, S: Spacing>(
            mut editor: Editor<'a, '_, E, T, S>,
            (index, value): (u64, impl Content),
            values: &mut impl Values,
        ) -> bool {
            let is_open = |place: &Place<'a, E>| place.at.is_dense() && !place.at.is_empty();
            editor.0.walker.place.filter(is_open).is_some_and(
                #[inline(always)]
                // SAFETY: The caller vouches for the words, and the place is the walker's.
                |place| unsafe { editor.write_at(place, Entry::new(index, index, value), values) },
            )
        }

        edit.first == edit.last
            && self.0.walker.place.is_some_and(|place| place.at.is_dense())
            // SAFETY: The caller vouches for the words.
            && unsafe { write(Editor(self.0.lend()), (edit.first, edit.value), values) }
    }

    /// As [`Editor::write_in_leaf`], and declines no leaf.
    ///
    /// # Safety
    ///
    /// The same.
    #[inline(never)]
    unsafe fn write_in_any_leaf(
        &mut self,
        edit: Entry<impl Content>,
        values: &mut impl Values,
    ) -> bool {
        let place = self.0.walker.place.filter(|place| edit.last <= place.max);
        // SAFETY: The caller vouches for the words, and the place is the walker's.
        place.is_some_and(|place| unsafe { self.write_at(place, edit, values) })
    }

    /// # Safety
    ///
    /// As for [`Editor::write_in_leaf`]. `place` is the walker's, and covers the edit.
    #[inline(always)]
    unsafe fn write_at(
        &mut self,
        place: Place<'a, E>,
        edit: Entry<impl Content>,
        values: &mut impl Values,
    ) -> bool {
        // SAFETY: The caller vouches for the words, and the cut is the walker's.
        unsafe {
            let swap = |word| place.at.swap(edit.map(|_| word), Licence::new());
            if let Some(old) = edit.value.word().and_then(swap) {
                return self.swapped(edit.map(|_| old), values);
            }
            let cut = place.at.cut(edit.first, edit.last);
            if edit.value.len() > 0 && place.at.is_empty() && cut.fits(edit) {
                self.0.meter.reveal(self.0.root, self.0.walker, &place);
            }
            self.apply::<false, _, _>(cut, edit, values)
        }
    }

    /// Does the write if it stays inside the walker's leaf and fits there, and says whether it did.
    /// It declines a leaf that is hidden or not plain.
    ///
    /// # Safety
    ///
    /// As for [`Editor::write`], and the walker has just located `edit.first`.
    #[inline(always)]
    unsafe fn write_in_leaf<C: Content, V: Values>(
        &mut self,
        edit: Entry<C>,
        values: &mut V,
    ) -> bool {
        match self.0.walker.place {
            Some(place) if place.at.is_plain() && edit.last <= place.max => place.at.with_cut(
                edit.first,
                edit.last,
                #[inline(always)]
                // SAFETY: The caller vouches for the words, and the cut is the walker's.
                |cut| unsafe {
                    match edit.value.word() {
                        Some(word) if cut.is_exact() => {
                            self.swapped(edit.map(|_| cut.swap(word, Licence::new())), values)
                        }
                        _ => self.apply::<true, _, _>(cut, edit, values),
                    }
                },
            ),
            _ => false,
        }
    }

    /// Ends a write that has given one entry another value.
    ///
    /// # Safety
    ///
    /// `old` has just left the walker's leaf, in the tree that `values` was made for.
    #[inline(always)]
    unsafe fn swapped(&mut self, old: RawEntry, values: &mut impl Values) -> bool {
        let is_watched = |place: Place<'a, E>| place.at.leaf().duties().watched;
        if S::PADDED && self.0.walker.place.is_some_and(is_watched) {
            (self.0.meter.keeping()).follow::<E, true>(self.0.root, self.0.walker, None);
        }
        // SAFETY: The caller says so.
        unsafe { values.removed(old) };
        true
    }

    /// # Safety
    ///
    /// As for [`Editor::write`], and `cut` is that of `edit` in the walker's leaf.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn apply<const PLAIN: bool, C: Content, V: Values>(
        &mut self,
        cut: Cut<'a, E>,
        edit: Entry<C>,
        values: &mut V,
    ) -> bool {
        let is_clear = edit.value.len() == 0;
        let Some(place) = &mut self.0.walker.place else {
            return false;
        };
        if is_clear && cut.is_empty() {
            return true;
        }
        let marks = if PLAIN {
            Marks::NONE
        } else {
            cut.leaf().marks()
        };
        // SAFETY: The word that is shared is that of an entry of the tree. The caller vouches for
        // those of the edit, and `values` gets those that it takes out.
        let applied = unsafe { cut.apply::<PLAIN, C>(edit, |it| values.share(it), Licence::new()) };
        let Some(change) = applied else {
            return false;
        };
        place.at = change.now;

        let (root, meter) = (self.0.root, self.0.meter);
        if marks != Marks::NONE && cut.leaf().marks() != marks {
            let place = *place;
            meter.show_marks(root, self.0.walker, &place, cut.leaf().marks());
        }
        if change.is_watched {
            let (walker, meter) = (&*self.0.walker, meter.keeping());
            match edit.value.word() {
                // No hole has changed.
                Some(_) if cut.is_solid() && !S::PADDED => {}
                Some(_) => meter.follow::<E, true>(root, walker, cut.solid_until(edit.first)),
                None if is_clear => meter.follow::<E, false>(root, walker, None),
                None => meter.follow_any(root, walker, true),
            }
        }
        if V::OWNED {
            // SAFETY: Each entry has just left the tree.
            change.for_each_removed::<PLAIN>(|entry| unsafe { values.removed(entry) });
        }
        if is_clear || change.has_shrunk() {
            if change.len < Leaf::<E>::MINIMUM {
                // A leaf that is the root has no neighbour, and only goes when the root word will do.
                let is_root = self.0.walker.place.is_some_and(|place| place.is_root());
                if !is_root || change.len <= V::SHRINK_TO_ROOT.into() {
                    self.merge(Some(edit.first), 0, V::SHRINK_TO_ROOT);
                }
            } else if change.has_shrunk() && self.0.root.owes_merge() {
                self.merge(None, 0, V::SHRINK_TO_ROOT);
            }
        }
        true
    }

    /// The merges that follow a write never wait for memory.
    #[inline(always)]
    fn merge(&mut self, sparse: Option<u64>, used: usize, shrink_to_root: bool) {
        let mut access = self.0.lend();
        access.flags = access.flags.map(E::nowait);
        // SAFETY: The access is exclusive by the invariants.
        unsafe { access.merge(sparse, used, shrink_to_root) };
    }

    /// # Safety
    ///
    /// As for [`Editor::write`], and `old` is what the root holds.
    #[inline(always)]
    unsafe fn write_bare(
        &mut self,
        old: Bare,
        edit: Entry<impl Content>,
        values: &mut impl Values,
    ) -> Result<(), Shortage> {
        self.0.root.set(match unbare(old, self.0.lone.get(), edit) {
            Unbared::Bare(bare, marks) => {
                self.0.lone.set(marks);
                bare.into()
            }
            Unbared::Nodes(old, edit) => self.0.lend().first_nodes(old, edit)?,
        });
        if let Some(entry) = old.entry_from(edit.first) {
            // SAFETY: The entry has just left the tree.
            unsafe { values.removed(entry) };
        }
        Ok(())
    }
}

/// Short cuts for C's trees, whose spacing never looks at a word, and which own nothing.
#[allow(dead_code, reason = "the C interface is built only in the kernel")]
impl<E: Env> Editor<'_, '_, E, (), ()> {
    /// Gives the entry that the walker last found the value of `new`, if it has that range, and
    /// returns the old value.
    ///
    /// # Safety
    ///
    /// The tree may own the word.
    #[inline(always)]
    pub(crate) unsafe fn swap(&mut self, new: RawEntry) -> Option<u64> {
        // SAFETY: The caller vouches for the new word, and gets the old one.
        let old = (self.0.walker.place.as_ref()?.at).swap(new, unsafe { Licence::new() })?;
        self.report(new.map(Some));
        Some(old)
    }

    /// Gives an empty tree an entry that needs no node, as a write of it would.
    ///
    /// # Safety
    ///
    /// The tree is empty, and may own the word.
    #[inline(always)]
    pub(crate) unsafe fn begin_with(&mut self, only: Bare) {
        debug_assert!(self.0.root.is_empty());
        self.0.lone.set(Marks::NONE);
        self.0.root.set(only.into());
        self.report(Edit::new(0, 0, only.entry().map(|entry| entry.value)));
    }
}

/// What a tree without nodes becomes by an edit.
enum Unbared<C> {
    /// It still needs none. The marks are those of its entry.
    Bare(Bare, Marks),
    /// Its first nodes hold this entry, and then those of this edit.
    Nodes(Option<(RawEntry, Marks)>, Option<Entry<C>>),
}

/// `marks` are those of the entry of `old`, if it has one.
#[inline(always)]
fn unbare<C: Content>(old: Bare, marks: Marks, edit: Entry<C>) -> Unbared<C> {
    let (kept, edit) = match (old.entry(), edit.value.word()) {
        (Some(_), Some(word)) if edit.last == 0 => (Some(edit.map(|_| word)), None),
        (old, _) => (old.filter(|_| edit.first > 0), Some(edit)),
    };
    let mut new = kept.map_or(Some((Bare::EMPTY, Marks::NONE)), |entry| {
        Some((Bare::of(entry)?, marks))
    });
    if let Some(edit) = edit {
        // Only the first entry can be at index 0.
        C::for_each_marked(edit, |entry, marks| new = Bare::of(entry).zip(Some(marks)));
    }
    match new {
        Some((bare, marks)) => Unbared::Bare(bare, marks),
        None => Unbared::Nodes(kept.zip(Some(marks)), edit),
    }
}

#[inline(always)]
fn trace<E: Env>(Entry { first, last, value }: Edit) {
    E::trace(Event::Write { first, last, value });
}
