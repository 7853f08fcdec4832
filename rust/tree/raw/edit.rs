// SPDX-License-Identifier: GPL-2.0

//! Writes. One that fits into its leaf is done here, in place; the others go to [`super::splice`].

use super::leaf::{Leaf, State};
use super::node::{Kind, Link, Root, Top};
use super::order::END;
use super::pool::Pool;
use super::walk::{Place, Trail, Walker};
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
#[derive(Clone, Copy)]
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

/// Values that nobody owns, such as C's.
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

/// Where an edit cuts into the entries: of one leaf, or of the leaves at its two ends.
#[derive(Clone, Copy)]
pub(super) struct Cut {
    /// The rank of the first entry that the edit meets.
    pub(super) start: u32,
    /// The rank after the last entry that it meets.
    pub(super) end: u32,
    /// Whether a part of the first of them stays, before the edit.
    pub(super) head: bool,
    /// Whether a part of the last of them stays, after the edit.
    pub(super) tail: bool,
}

impl Cut {
    /// Meets `count` entries from `start` on, and leaves nothing of them.
    #[inline(always)]
    pub(super) fn whole(start: u32, count: u32) -> Self {
        let (end, head, tail) = (start.wrapping_add(count), false, false);
        Self {
            start,
            end,
            head,
            tail,
        }
    }

    /// Returns how many entries take the place of those that `edit` meets.
    #[inline(always)]
    pub(super) fn added(self, edit: Edit) -> u32 {
        u32::from(self.head) + u32::from(edit.value.is_some()) + u32::from(self.tail)
    }

    /// Cuts into the leaf of `place` from its rank on, and returns a bit for each slot it meets.
    #[inline(always)]
    pub(super) fn new<E: Env>(leaf: Leaf<'_, E>, place: &Place<'_, E>, edit: Edit) -> (Self, u32) {
        let (start, mut end) = (place.rank, place.rank);
        let (mut head, mut tail, mut slots) = (false, false, 0);
        let mut rest = place.order.skip(start);
        while rest.slot(0) != END {
            let slot = rest.slot(0);
            let first = leaf.first(slot);
            if first > edit.last {
                break;
            }
            head |= first < edit.first;
            slots |= 1 << slot;
            end = end.wrapping_add(1);
            let last = leaf.last(slot);
            if last >= edit.last {
                tail = last > edit.last;
                break;
            }
            rest = rest.skip(1);
        }
        let cut = Self {
            start,
            end,
            head,
            tail,
        };
        (cut, slots)
    }

    /// Returns the part that stays before the edit, given that there is one.
    #[inline(always)]
    pub(super) fn head<E: Env>(self, leaf: Leaf<'_, E>, edit: Edit) -> RawEntry {
        let entry = leaf.entry(leaf.order().slot(self.start));
        Entry::new(entry.first, edit.first.wrapping_sub(1), entry.value)
    }

    /// Returns the part that stays after the edit, given that there is one.
    #[inline(always)]
    pub(super) fn tail<E: Env>(
        self,
        leaf: Leaf<'_, E>,
        edit: Edit,
        values: &mut impl Values,
    ) -> RawEntry {
        let mut entry = leaf.entry(leaf.order().slot(self.end.wrapping_sub(1)));
        if entry.first < edit.first {
            entry.value = values.share(entry.value);
        }
        Entry::new(edit.last.wrapping_add(1), entry.last, entry.value)
    }

    /// Returns the length of the leaf after the edit, if that can be done in place.
    #[inline(always)]
    fn fit<E: Env>(self, state: State, edit: Edit) -> Option<u32> {
        // The old entries keep their slots until the new ones have been published.
        let slots = state.len() + self.added(edit);
        let len = slots.wrapping_sub(self.end.wrapping_sub(self.start));
        (slots <= E::FANOUT as u32 && len <= Leaf::<E>::CAPACITY).then_some(len)
    }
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
    #[inline(always)]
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
    #[inline(always)]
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
            let (cut, _) = Cut::new(leaf, &self.walker.place, edit);
            if cut.fit::<E>(leaf.state(), edit).is_some() {
                return 0;
            }
        }
        self.lend().count_splice(leaf, edit)
    }

    /// Returns how many more entries fit into the leaf that covers `first..=last`, if one does.
    #[inline(always)]
    pub(crate) fn room(&mut self, first: u64, last: u64) -> Option<u32> {
        let leaf = self.walker.locate(self.root, first).ok()?;
        (last <= self.walker.place.max).then(|| Leaf::<E>::CAPACITY - leaf.len())
    }

    /// Stores or clears a range, whose `first` must not exceed its `last`.
    #[inline(always)]
    pub(crate) fn write(&mut self, edit: Edit, values: &mut impl Values) -> Result<(), Shortage> {
        match self.walker.locate(self.root, edit.first) {
            Ok(leaf) if self.write_in_place(leaf, edit, values) => {}
            Ok(leaf) => self.lend().write_by_splice(leaf, edit, values)?,
            Err(old) => self.write_bare(old, edit, values)?,
        }
        let Entry { first, last, value } = edit;
        E::trace(Event::Write { first, last, value });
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
            let cleared = self.write(Entry::new(lowest.first, last, None), values);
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
    fn write_in_place<V: Values>(&mut self, leaf: Leaf<'a, E>, edit: Edit, values: &mut V) -> bool {
        let place = &self.walker.place;
        if edit.last > place.max {
            return false;
        }
        // Most writes meet no entry or exactly one, and `edit_leaf` folds to little for those.
        let slot = place.order.slot(place.rank);
        if slot == END || leaf.first(slot) > edit.last {
            self.edit_leaf(leaf, edit, (Cut::whole(place.rank, 0), 0), values)
        } else if leaf.first(slot) == edit.first && leaf.last(slot) == edit.last {
            self.edit_leaf(leaf, edit, (Cut::whole(place.rank, 1), 1 << slot), values)
        } else {
            self.edit_leaf(leaf, edit, Cut::new(leaf, place, edit), values)
        }
    }

    /// Replaces the entries of a cut, which have the slots in `given_up`, if the result fits.
    #[inline(always)]
    fn edit_leaf<V: Values>(
        &mut self,
        leaf: Leaf<'a, E>,
        edit: Edit,
        (cut, given_up): (Cut, u32),
        values: &mut V,
    ) -> bool {
        let place = &mut self.walker.place;
        let (state, old) = (leaf.state(), place.order);
        let Some(len) = cut.fit::<E>(state, edit) else {
            return false;
        };
        if given_up == 0 && edit.value.is_none() {
            return true;
        }

        leaf.begin_edit();
        let (mut free, mut rest) = (state.free(), old.skip(cut.end));
        let mut prepend = |entry| {
            let slot = free.trailing_zeros() as usize % 16;
            free &= free.wrapping_sub(1);
            leaf.fill(slot, entry);
            rest = rest.prepend(slot);
        };
        if cut.tail {
            prepend(cut.tail(leaf, edit, values));
        }
        if let Some(value) = edit.value {
            prepend(edit.map(|_| value));
        }
        if cut.head {
            prepend(cut.head(leaf, edit));
        }
        let (order, state) = (
            old.join(cut.start, rest),
            state.edited(free | given_up, len),
        );
        leaf.publish(order, state);
        (place.order, place.version) = (order, state.version());
        place.rank = cut.start.wrapping_add(cut.head.into());

        let widens_hole = edit.value.is_none();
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
        let place = &self.walker.place;
        let is_root = place.min == 0 && place.max == u64::MAX;
        let may_go = !is_root || len <= V::SHRINK_TO_ROOT.into();
        if widens_hole && len < Leaf::<E>::MINIMUM && may_go {
            self.lend().tidy(edit.first, V::SHRINK_TO_ROOT);
        }
        true
    }

    /// Returns what a tree without nodes becomes by `edit`, if it still needs none.
    #[inline(always)]
    fn stays_bare(old: Option<u64>, edit: Edit) -> Option<Top<'a, E>> {
        match edit.value {
            Some(value) => Top::bare(edit.map(|_| value)),
            None => Some(Top::Bare(old.filter(|_| edit.first > 0))),
        }
    }

    #[inline(always)]
    fn write_bare(
        &mut self,
        old: Option<u64>,
        edit: Edit,
        values: &mut impl Values,
    ) -> Result<(), Shortage> {
        let old_entry = old.map(|value| Entry::new(0, 0, value));
        let top = match Self::stays_bare(old, edit) {
            Some(top) => top,
            None => self.lend().first_leaf(old_entry, edit)?,
        };
        self.root.set(top);
        if let Some(entry) = old_entry.filter(|_| edit.first == 0) {
            values.removed(entry);
        }
        Ok(())
    }

    #[inline(never)]
    fn first_leaf(self, old: Option<RawEntry>, edit: Edit) -> Result<Top<'a, E>, Shortage> {
        self.pool.fill(1, self.flags);
        let leaf = Leaf::draft(self.pool.take().ok_or(Shortage(1))?);
        let new = edit.value.map(|value| edit.map(|_| value));
        let mut len = 0;
        for entry in [old.filter(|_| edit.first > 0), new].into_iter().flatten() {
            leaf.put(len, entry);
            len += 1;
        }
        leaf.seal(len, 0, u64::MAX);
        Ok(Top::Node(Link::Leaf(leaf)))
    }
}
