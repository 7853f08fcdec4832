// SPDX-License-Identifier: GPL-2.0

//! The one way in for every write. One that fits into its leaf is done there, and the others are
//! spliced.

use super::access::Access;
use super::content::{Content, Values};
use super::leaf::{Cut, Leaf};
use super::meter::Spacing;
use super::pool::Shortage;
use super::root::{Bare, Unrooted};
use super::splice::{Fill, Task};
use super::validate::validate;
use super::walk::Trail;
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
    pub(crate) fn nodes_needed(&mut self, edit: Edit) -> Shortage {
        let place = match self.0.walker.locate(self.0.root, edit.first) {
            Ok(place) => *place,
            Err(old) => return Shortage::Nodes(stays_bare(old, edit).is_none().into()),
        };
        let fits = || place.at.cut(edit.first, edit.last).fits(edit.value.len());
        match edit.last <= place.max && fits() {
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
                    if !self.write_in_leaf(edit, values) {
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

    /// Puts another tree in the place of this one, and frees this one.
    ///
    /// # Safety
    ///
    /// `values` was made for this tree, which may own the words of `new`. The summaries of `new`
    /// were made by this tree's meter.
    #[inline(always)]
    pub(crate) unsafe fn replace_all(&mut self, new: Unrooted<E>, values: &mut impl Values) {
        // SAFETY: The access is exclusive by the invariants, and the caller vouches for the rest.
        unsafe { self.0.replace_all(new, values) };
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
        unsafe { self.0.replace_all(Bare::EMPTY.into(), values) };
    }

    /// Merges a leaf that was left sparse for want of memory, with nodes that are
    /// allocated with the editor's flags. Returns whether more are left, or `None` without memory.
    pub(crate) fn compact(&mut self) -> Option<bool> {
        // SAFETY: The access is exclusive by the invariants.
        let had_memory = unsafe { self.0.lend().merge(None, true) };
        self.audit();
        had_memory.then(|| self.0.root.owes_merge())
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

    /// Does a write that changes the structure, or that is for a hidden leaf.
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
        let is_empty = self.0.walker.place.is_some_and(|place| place.at.is_empty());
        // SAFETY: The access is exclusive by the invariants, and the caller vouches for the rest.
        unsafe {
            if is_empty && self.write_in_empty_leaf(edit, values) {
                return Ok(());
            }
            let is_sparse = self.0.splice(Task::Write(edit), values)? == Fill::Sparse;
            if is_sparse || self.0.root.owes_merge() {
                self.merge(is_sparse.then_some(edit.first), V::SHRINK_TO_ROOT);
            }
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Editor::write_in_leaf`].
    #[cold]
    #[inline(never)]
    unsafe fn write_in_empty_leaf(
        &mut self,
        edit: Entry<impl Content>,
        values: &mut impl Values,
    ) -> bool {
        let Some(place) = self.0.walker.place else {
            return false;
        };
        let cut = place.at.before_all();
        if edit.last > place.max || !cut.fits(edit.value.len()) {
            return false;
        }
        if edit.value.len() > 0 {
            self.0.meter.reveal(self.0.root, self.0.walker, &place);
        }
        // SAFETY: The caller vouches for the words, and any cut of an empty leaf is the same.
        unsafe { self.apply(cut, edit, values) }
    }

    /// Does the write if it stays inside the walker's leaf and fits there, and says whether it did.
    /// It declines a hidden leaf.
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
            Some(place) if edit.last <= place.max => place.at.with_cut(
                edit.first,
                edit.last,
                #[inline(always)]
                // SAFETY: The caller vouches for the words, and the cut is the walker's.
                |cut| unsafe { self.apply(cut, edit, values) },
            ),
            _ => false,
        }
    }

    /// # Safety
    ///
    /// As for [`Editor::write`], and `cut` is that of `edit` in the walker's leaf.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn apply<C: Content, V: Values>(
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
        // SAFETY: The word is that of an entry of the tree.
        let Some(change) = cut.apply(edit, |word| unsafe { values.share(word) }) else {
            return false;
        };
        place.at = change.now;

        if change.is_watched {
            let (root, walker, meter) = (self.0.root, &*self.0.walker, self.0.meter.keeping());
            match edit.value.word() {
                Some(_) if cut.is_exact() && !S::PADDED => {}
                Some(_) => meter.follow::<E, true>(root, walker),
                None if is_clear => meter.follow::<E, false>(root, walker),
                None => meter.follow_any(root, walker, true),
            }
        }
        if V::OWNED {
            for entry in change.removed() {
                // SAFETY: The entry has just left the tree.
                unsafe { values.removed(entry) };
            }
        }
        if is_clear || change.has_shrunk() {
            if change.len < Leaf::<E>::MINIMUM {
                // A leaf that is the root has no neighbour, and only goes when the root word will do.
                let is_root = self.0.walker.place.is_some_and(|place| place.is_root());
                if !is_root || change.len <= V::SHRINK_TO_ROOT.into() {
                    self.merge(Some(edit.first), V::SHRINK_TO_ROOT);
                }
            } else if change.has_shrunk() && self.0.root.owes_merge() {
                self.merge(None, V::SHRINK_TO_ROOT);
            }
        }
        true
    }

    /// The merges that follow a write never wait for memory.
    #[inline(always)]
    fn merge(&mut self, sparse: Option<u64>, shrink_to_root: bool) {
        let mut access = self.0.lend();
        access.flags = E::nowait(access.flags);
        // SAFETY: The access is exclusive by the invariants.
        unsafe { access.merge(sparse, shrink_to_root) };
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
        let kept = old.entry().filter(|_| edit.first > 0);
        self.0.root.set(match stays_bare(old, edit) {
            Some(bare) => bare.into(),
            None => self.0.lend().first_nodes(kept, edit)?,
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
    #[inline(always)]
    pub(crate) fn swap(&mut self, new: RawEntry) -> Option<u64> {
        let old = self.0.walker.place.as_ref()?.at.swap(new)?;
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
        self.0.root.set(only.into());
        self.report(Edit::new(0, 0, only.entry().map(|entry| entry.value)));
    }
}

/// Returns what a tree without nodes becomes by `edit`, if it still needs none.
#[inline(always)]
fn stays_bare<C: Content>(old: Bare, edit: Entry<C>) -> Option<Bare> {
    let mut new = Some(if edit.first > 0 { old } else { Bare::EMPTY });
    // Only the first entry can be at index 0.
    C::for_each(edit, |entry| new = Bare::of(entry));
    new
}

#[inline(always)]
fn trace<E: Env>(Entry { first, last, value }: Edit) {
    E::trace(Event::Write { first, last, value });
}
