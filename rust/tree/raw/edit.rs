// SPDX-License-Identifier: GPL-2.0

//! Writes. One that fits into its leaf is done here, in place; the others go to [`super::splice`].

use super::content::{Content, Cut};
use super::leaf::Leaf;
use super::node::{Kind, Root, Top};
use super::order::END;
use super::pool::Pool;
use super::splice::Purpose;
use super::walk::{Trail, Walker};
use super::{Edit, RawEntry};
use crate::tree::{Entry, Env, Event};

/// When the nodes that leave a tree are freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reclaim {
    /// At once: there are no lock-free readers.
    Now,
    AfterGracePeriod,
}

/// A write changed nothing, because it needs a pool of this many nodes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Shortage(pub(crate) usize);

impl Shortage {
    /// The tree would grow too deep, which no number of nodes can mend.
    pub(crate) const HOPELESS: Self = Self(usize::MAX);
}

/// The owner of the values, who is told what a write does with them.
pub(crate) trait Values {
    /// Returns the word for the second half of an entry that is cut in two.
    fn share(&mut self, word: u64) -> u64;
    /// Takes an entry that has left the tree. Entries come in order, after the write took effect.
    fn removed(&mut self, entry: RawEntry);
    /// Whether `removed` does anything, so that leaves must be read before they are freed.
    const OWNED: bool = true;
    /// Whether a leaf that is left with just an entry at index 0 gives way to the root word.
    /// C callers can tell the two apart, and expect the leaf to stay.
    const SHRINK_TO_ROOT: bool = true;
}

/// Values that the write need not care for, such as C's.
impl Values for () {
    #[inline(always)]
    fn share(&mut self, word: u64) -> u64 {
        word
    }
    #[inline(always)]
    fn removed(&mut self, _: RawEntry) {}
    const OWNED: bool = false;
    const SHRINK_TO_ROOT: bool = false;
}

/// The right to change a tree.
pub(crate) struct Editor<'a, 'b, E: Env, T> {
    pub(super) root: &'a Root<E>,
    pub(super) walker: &'b mut Walker<'a, E, T>,
    pub(super) pool: &'b mut Pool<E>,
    /// For the nodes that the pool lacks.
    pub(super) flags: E::Flags,
    pub(super) reclaim: Reclaim,
}

impl<'a, 'b, E: Env, T: Trail<'a, E>> Editor<'a, 'b, E, T> {
    /// # Safety
    ///
    /// - Nothing else edits the tree or searches it for a gap meanwhile.
    /// - `walker` has no nodes but those of this tree, and none that an edit has freed.
    /// - Other references to the tree's nodes are not used after an edit, unless a read guard
    ///   protects them and `reclaim` is [`Reclaim::AfterGracePeriod`].
    pub(crate) unsafe fn new(
        root: &'a Root<E>,
        walker: &'b mut Walker<'a, E, T>,
        pool: &'b mut Pool<E>,
        flags: E::Flags,
        reclaim: Reclaim,
    ) -> Self {
        Self {
            root,
            walker,
            pool,
            flags,
            reclaim,
        }
    }

    /// Lends the editor to code out of line, so that it need not be in memory anywhere else.
    fn lend(&mut self) -> Editor<'a, '_, E, T> {
        Editor {
            root: self.root,
            walker: self.walker,
            pool: self.pool,
            flags: self.flags,
            reclaim: self.reclaim,
        }
    }

    /// Returns exactly how many nodes [`Editor::write`] would take for `edit`.
    #[inline(always)]
    pub(crate) fn nodes_needed(&mut self, edit: Edit) -> usize {
        let leaf = match self.walker.locate(self.root, edit.first) {
            Ok(leaf) => leaf,
            Err(old) => return usize::from(Self::stays_bare(old, edit).is_none()),
        };
        if edit.last <= self.walker.place.max {
            let cut = Cut::new(leaf, &self.walker.place, edit);
            if cut.fit::<E>(leaf.len(), edit.value).is_some() {
                return 0;
            }
        }
        let counted = self.lend().restructure(leaf, edit, Purpose::Count, &mut ());
        counted.err().map_or(0, |Shortage(nodes)| nodes)
    }

    /// Returns how many more entries fit into the leaf that covers `first..=last`, if one does.
    #[inline(always)]
    pub(crate) fn room(&mut self, first: u64, last: u64) -> Option<u32> {
        let leaf = self.walker.locate(self.root, first).ok()?;
        (last <= self.walker.place.max).then(|| Leaf::<E>::CAPACITY - leaf.len())
    }

    /// Replaces what is in the range of `edit`, whose `first` must not exceed its `last`.
    #[inline(always)]
    pub(crate) fn write<C: Content>(
        &mut self,
        edit: Entry<C>,
        values: &mut impl Values,
    ) -> Result<(), Shortage> {
        match self.walker.locate(self.root, edit.first) {
            Ok(leaf) if self.write_in_place(leaf, edit, values) => {}
            Ok(leaf) => self
                .lend()
                .restructure(leaf, edit, Purpose::Write, values)?,
            Err(old) => self.write_bare(old, edit, values)?,
        }
        let Entry { first, last, value } = edit.map(C::word);
        E::trace(Event::Write { first, last, value });
        if value.is_none() {
            C::for_each(edit, |entry| {
                let Entry { first, last, value } = entry.map(Some);
                E::trace(Event::Write { first, last, value });
            });
        }
        E::audit(|| self.root.validate().err());
        Ok(())
    }

    /// Removes every entry that meets `min..=max`, whole. It works without memory too.
    pub(crate) fn drain(&mut self, min: u64, max: u64, values: &mut impl Values) {
        let Some(mut lowest) = self.walker.first(self.root, min, max) else {
            return;
        };
        let end = self.walker.last(self.root, min, max);
        let end = end.map_or(max, |highest| highest.last);
        let mut last = end;
        loop {
            let cleared = self.write(Edit::new(lowest.first, last, None), values);
            if cleared.is_ok() && last == end {
                return;
            }
            // Without the nodes for a splice, go leaf by leaf, which takes none.
            match self.walker.first(self.root, lowest.first, end) {
                Some(entry) => lowest = entry,
                None => return,
            }
            last = end.min(self.walker.place.max);
        }
    }

    /// Puts another tree in the place of this one, and frees this one.
    #[inline(always)]
    pub(crate) fn replace_all(&mut self, new: Top<'a, E>, values: &mut impl Values) {
        let old = self.root.get();
        self.root.set(new);
        self.walker.reset();
        match old {
            Top::Bare(None) => {}
            Top::Bare(Some(value)) => values.removed(Entry::new(0, 0, value)),
            Top::Node(top) => self.lend().free_tree(top, values),
        }
    }

    /// Does the write if it stays inside `leaf` and fits there, and says whether it did.
    #[inline(always)]
    fn write_in_place(
        &mut self,
        leaf: Leaf<'a, E>,
        edit: Entry<impl Content>,
        values: &mut impl Values,
    ) -> bool {
        let place = &self.walker.place;
        if edit.last > place.max {
            return false;
        }
        // Most writes meet no entry or exactly one, and `edit_leaf` folds to little for those.
        let (slot, cut) = (place.order.slot(place.rank), Cut::before(place.rank));
        if slot == END || leaf.first(slot) > edit.last {
            self.edit_leaf(leaf, edit, cut, values)
        } else if leaf.first(slot) == edit.first && leaf.last(slot) == edit.last {
            self.edit_leaf(leaf, edit, cut.over(slot), values)
        } else {
            self.edit_leaf(leaf, edit, Cut::new(leaf, place, edit), values)
        }
    }

    /// Replaces the entries of a cut, if the result fits.
    #[inline(always)]
    fn edit_leaf<C: Content, V: Values>(
        &mut self,
        leaf: Leaf<'a, E>,
        edit: Entry<C>,
        cut: Cut,
        values: &mut V,
    ) -> bool {
        let place = &mut self.walker.place;
        let (state, old) = (leaf.state(), place.order);
        let Some(len) = cut.fit::<E>(state.len(), edit.value) else {
            return false;
        };
        if cut.slots == 0 && edit.value.len() == 0 {
            return true;
        }

        let mut added = leaf.begin_edit(state);
        if let Some(head) = cut.head(leaf, edit) {
            leaf.add(&mut added, head);
        }
        C::for_each(
            edit,
            #[inline(always)]
            |entry| leaf.add(&mut added, entry),
        );
        if let Some(tail) = cut.tail(leaf, edit, values) {
            leaf.add(&mut added, tail);
        }
        let rest = old.skip(cut.end).prepend(added.slots, added.count);
        let (order, state) = (
            old.join(cut.start, rest),
            state.edited(added.free | cut.slots, len),
        );
        leaf.publish(order, state);
        (place.order, place.version) = (order, state.version());
        place.rank = cut.start.wrapping_add(cut.head.into());

        let widens_hole = edit.value.word().is_none();
        if widens_hole && state.is_measured() {
            self.walker.unmeasure(self.root, leaf);
        }
        if V::OWNED {
            // The slots that were given up keep their contents until the next edit.
            for rank in self.walker.place.rank..cut.end.wrapping_sub(cut.tail.into()) {
                values.removed(leaf.entry(old.slot(rank)));
            }
        }
        // A leaf that is the root has no neighbour, and only goes when the root word will do.
        let may_go = !self.walker.place.is_root() || len <= V::SHRINK_TO_ROOT.into();
        if widens_hole && len < Leaf::<E>::MINIMUM && may_go {
            self.lend().tidy(edit.first, V::SHRINK_TO_ROOT);
        }
        true
    }

    /// Returns what a tree without nodes becomes by `edit`, if it still needs none.
    #[inline(always)]
    fn stays_bare<C: Content>(old: Option<u64>, edit: Entry<C>) -> Option<Top<'a, E>> {
        let mut top = Some(Top::Bare(old.filter(|_| edit.first > 0)));
        // Only the first entry can be at index 0.
        C::for_each(edit, |entry| top = Top::bare(entry));
        top
    }

    #[inline(always)]
    fn write_bare(
        &mut self,
        old: Option<u64>,
        edit: Entry<impl Content>,
        values: &mut impl Values,
    ) -> Result<(), Shortage> {
        let old_entry = old.map(|value| Entry::new(0, 0, value));
        let kept = old_entry.filter(|_| edit.first > 0);
        let top = match Self::stays_bare(old, edit) {
            Some(top) => top,
            None => self.lend().plant(kept, edit)?,
        };
        self.root.set(top);
        if let (Some(entry), None) = (old_entry, kept) {
            values.removed(entry);
        }
        Ok(())
    }
}
