// SPDX-License-Identifier: GPL-2.0

//! Finding entries. The same code serves lock-free readers and the writer.

#![forbid(unsafe_code)]

use super::leaf::Leaf;
use super::node::{Inner, Link, Root, Top};
use super::order::{Order, END};
use super::stack::Stack;
use super::RawEntry;
use crate::tree::{Entry, Env, Event, Span};

impl<E: Env> Root<E> {
    /// Returns the entry at `index`.
    #[inline(always)]
    pub(crate) fn load(&self, index: u64) -> Option<RawEntry> {
        E::trace(Event::Load(index));
        loop {
            E::trace(Event::Walk);
            let mut link = match self.get() {
                Top::Node(link) => link,
                Top::Bare(value) => return bare_entry(value, index),
            };
            let leaf = loop {
                match link {
                    Link::Inner(inner) => link = inner.descend(index).1,
                    Link::Leaf(leaf) => break leaf,
                }
            };
            let (state, order) = leaf.begin_read();
            let slot = order.slot(leaf.search(order, index));
            let entry = leaf.entry(slot);
            if !state.is_dead() && leaf.is_still(state.version()) {
                return (slot != END && entry.first <= index).then_some(entry);
            }
            E::trace(Event::Retry);
        }
    }
}

/// Returns the entry of a tree without nodes, if a window that starts at `min` meets it.
#[inline(always)]
fn bare_entry(value: Option<u64>, min: u64) -> Option<RawEntry> {
    value
        .filter(|_| min == 0)
        .map(|value| Entry::new(0, 0, value))
}

/// The ancestors of its leaf that a [`Walker`] remembers: none, the parent, or all.
///
/// A reader's ancestors may have been replaced since. They still lead to the right leaf or to a
/// dead one, because a node covers one range for its whole life.
pub(crate) trait Trail<'a, E: Env>: Default {
    fn ancestors(&self) -> &[Inner<'a, E>] {
        &[]
    }
    fn enter(&mut self, _: Inner<'a, E>) {}
    fn leave(&mut self) -> Option<Inner<'a, E>> {
        None
    }
}

/// Every node from the root to the parent of a leaf.
pub(crate) type Path<'a, E> = Stack<Inner<'a, E>>;

/// The parent of a leaf, which is enough to reach most neighbours without the root.
pub(super) type Parent<'a, E> = Option<Inner<'a, E>>;

impl<E: Env> Trail<'_, E> for () {}

impl<'a, E: Env> Trail<'a, E> for Parent<'a, E> {
    fn ancestors(&self) -> &[Inner<'a, E>] {
        self.as_slice()
    }
    fn enter(&mut self, inner: Inner<'a, E>) {
        *self = Some(inner);
    }
    fn leave(&mut self) -> Option<Inner<'a, E>> {
        self.take()
    }
}

impl<'a, E: Env> Trail<'a, E> for Path<'a, E> {
    fn ancestors(&self) -> &[Inner<'a, E>] {
        self
    }
    fn enter(&mut self, inner: Inner<'a, E>) {
        self.push(inner);
    }
    fn leave(&mut self) -> Option<Inner<'a, E>> {
        self.pop()
    }
}

/// A leaf as it was last read, and a rank in it. Without a leaf, the rest means nothing.
///
/// It is five words, and valid when zeroed, so that it fits into C's `struct ma_state`.
#[repr(C)]
pub(crate) struct Place<'a, E: Env> {
    pub(super) leaf: Option<Leaf<'a, E>>,
    /// The range that the leaf covers.
    pub(super) min: u64,
    pub(super) max: u64,
    pub(super) order: Order,
    pub(super) version: u32,
    /// The entry that was last found or, in a hole, the entry after it.
    pub(super) rank: u32,
}

impl<E: Env> Place<'_, E> {
    /// Whether the leaf is the only one.
    pub(super) fn is_root(&self) -> bool {
        self.min == 0 && self.max == u64::MAX
    }
}

/// Searches a tree, starting from where its last search ended if that is near.
#[repr(C)]
pub(crate) struct Walker<'a, E: Env, T> {
    pub(crate) place: Place<'a, E>,
    pub(super) trail: T,
}

impl<'a, E: Env, T: Trail<'a, E>> Walker<'a, E, T> {
    pub(crate) fn new() -> Self {
        let place = Place {
            leaf: None,
            min: 0,
            max: 0,
            order: Order::EMPTY,
            version: 0,
            rank: 0,
        };
        let trail = T::default();
        Self { place, trail }
    }

    /// Forgets every node.
    pub(crate) fn reset(&mut self) {
        (self.place.leaf, self.trail) = (None, T::default());
    }

    /// Forgets the leaf, and the `levels` ancestors next to it.
    pub(super) fn climb(&mut self, levels: usize) {
        self.place.leaf = None;
        for _ in 0..levels {
            self.trail.leave();
        }
    }

    /// Moves from nowhere to where `other` is.
    #[inline(always)]
    pub(crate) fn follow(&mut self, other: &Walker<'a, E, impl Trail<'a, E>>) {
        self.place = Place { ..other.place };
        for &inner in other.trail.ancestors() {
            self.trail.enter(inner);
        }
    }

    /// Moves to the leaf that covers `index`, and to the first entry there that ends at `index` or
    /// later. A tree without nodes gives its value instead.
    #[inline(always)]
    pub(super) fn locate(
        &mut self,
        root: &'a Root<E>,
        index: u64,
    ) -> Result<Leaf<'a, E>, Option<u64>> {
        let place = &self.place;
        let leaf = match place.leaf {
            Some(leaf)
                if place.min <= index
                    && index <= place.max
                    && leaf.state().version() == place.version =>
            {
                let before = place.order.slot(place.rank.wrapping_sub(1));
                let reaches = leaf.last(place.order.slot(place.rank)) >= index;
                if reaches && (before == END || leaf.last(before) < index) {
                    return Ok(leaf);
                }
                leaf
            }
            _ => self.descend(root, index)?,
        };
        self.place.rank = leaf.search(self.place.order, index);
        Ok(leaf)
    }

    /// Moves to the leaf that covers `index`, from the lowest remembered node that does.
    #[inline(always)]
    fn descend(&mut self, root: &'a Root<E>, index: u64) -> Result<Leaf<'a, E>, Option<u64>> {
        loop {
            let mut link = loop {
                match self.trail.leave() {
                    Some(inner) if inner.covers(index) => break Link::Inner(inner),
                    Some(_) => continue,
                    None => E::trace(Event::Walk),
                }
                match root.get() {
                    Top::Node(link) => break link,
                    Top::Bare(value) => {
                        self.place.leaf = None;
                        return Err(value);
                    }
                }
            };
            let (leaf, (min, max)) = loop {
                let inner = match link {
                    Link::Inner(inner) => inner,
                    Link::Leaf(leaf) => break (leaf, (0, u64::MAX)),
                };
                let rank;
                (rank, link) = inner.descend(index);
                self.trail.enter(inner);
                if let Link::Leaf(leaf) = link {
                    break (leaf, inner.child_bounds(rank));
                }
            };
            if self.arrive(leaf, min, max) {
                return Ok(leaf);
            }
            E::trace(Event::Retry);
            self.reset();
        }
    }

    /// Begins to read a leaf, and says if it is alive. The caller sets the rank, or forgets it.
    #[inline(always)]
    pub(super) fn arrive(&mut self, leaf: Leaf<'a, E>, min: u64, max: u64) -> bool {
        let (state, order) = leaf.begin_read();
        let place = &mut self.place;
        (place.leaf, place.min, place.max) = (Some(leaf), min, max);
        (place.order, place.version) = (order, state.version());
        !state.is_dead()
    }

    /// Whether what was read from `leaf` since it was located counts.
    fn confirm(&self, leaf: Leaf<'a, E>) -> bool {
        let unchanged = leaf.is_still(self.place.version);
        if !unchanged {
            E::trace(Event::Retry);
        }
        unchanged
    }

    /// Moves to the lowest entry that meets `min..=max`.
    #[inline(always)]
    pub(crate) fn first(&mut self, root: &'a Root<E>, mut min: u64, max: u64) -> Option<RawEntry> {
        loop {
            let leaf = match self.locate(root, min) {
                Ok(leaf) => leaf,
                Err(value) => return bare_entry(value, min),
            };
            let found = leaf.entry_at(self.place.order, self.place.rank);
            if !self.confirm(leaf) {
                continue;
            }
            match found {
                Some(entry) => return (entry.first <= max).then_some(entry),
                None if self.place.max >= max => return None,
                None => min = self.place.max.wrapping_add(1),
            }
        }
    }

    /// Moves to the highest entry that meets `min..=max`.
    #[inline(always)]
    pub(crate) fn last(&mut self, root: &'a Root<E>, min: u64, mut max: u64) -> Option<RawEntry> {
        loop {
            let leaf = match self.locate(root, max) {
                Ok(leaf) => leaf,
                Err(value) => return bare_entry(value, min),
            };
            let (order, mut rank) = (self.place.order, self.place.rank);
            let slot = order.slot(rank);
            if slot == END || leaf.first(slot) > max {
                rank = rank.wrapping_sub(1);
            }
            let found = leaf.entry_at(order, rank);
            if !self.confirm(leaf) {
                continue;
            }
            match found {
                Some(entry) if entry.last < min => return None,
                Some(entry) => {
                    self.place.rank = rank;
                    return Some(entry);
                }
                None if self.place.min <= min => return None,
                None => max = self.place.min.wrapping_sub(1),
            }
        }
    }

    /// Moves from the entry that was last found to the next one, or the one before, if that is in
    /// the same leaf and the leaf has not changed.
    #[inline(always)]
    pub(crate) fn step<const BACK: bool>(&mut self) -> Option<RawEntry> {
        let place = &mut self.place;
        let leaf = place.leaf?;
        let rank = place.rank.wrapping_add_signed(if BACK { -1 } else { 1 });
        let entry = leaf.entry_at(place.order, rank)?;
        leaf.is_still(place.version).then(|| {
            place.rank = rank;
            entry
        })
    }

    /// Moves to `index`, and returns the entry there or the whole hole.
    #[inline(always)]
    pub(crate) fn span(&mut self, root: &'a Root<E>, index: u64) -> Span<u64> {
        loop {
            let leaf = match self.locate(root, index) {
                Ok(leaf) => leaf,
                Err(Some(value)) if index == 0 => return Entry::new(0, 0, Some(value)),
                Err(value) => return Entry::new(u64::from(value.is_some()), u64::MAX, None),
            };
            let Place { order, rank, .. } = self.place;
            let after = leaf.entry_at(order, rank);
            if let Some(entry) = after.filter(|entry| entry.first <= index) {
                if self.confirm(leaf) {
                    return entry.map(Some);
                }
                continue;
            }
            let before = order.slot(rank.wrapping_sub(1));
            let first = (before != END).then(|| leaf.last(before).wrapping_add(1));
            if !self.confirm(leaf) {
                continue;
            }
            let last = after.map(|entry| entry.first.wrapping_sub(1));
            let first = first.unwrap_or_else(|| self.hole_start(root));
            return Entry::new(first, last.unwrap_or_else(|| self.hole_end(root)), None);
        }
    }

    /// Returns where a hole at the start of this leaf begins, which may be in a leaf before.
    #[inline(always)]
    pub(super) fn hole_start(&self, root: &'a Root<E>) -> u64 {
        let Some(before) = self.place.min.checked_sub(1) else {
            return 0;
        };
        // A racing writer may have stored across the edge, after this leaf was read.
        let entry = scout::<E, true>(root, self.trail.ancestors(), before);
        entry.map_or(0, |(_, last)| last.min(before).wrapping_add(1))
    }

    /// Returns where a hole at the end of this leaf ends, which may be in a leaf after it.
    #[inline(always)]
    pub(super) fn hole_end(&self, root: &'a Root<E>) -> u64 {
        let Some(after) = self.place.max.checked_add(1) else {
            return u64::MAX;
        };
        let entry = scout::<E, false>(root, self.trail.ancestors(), after);
        entry.map_or(u64::MAX, |(first, _)| first.max(after).wrapping_sub(1))
    }

    /// Returns the whole path to this leaf, made up in `spare` if the trail is less than that.
    /// Writers must be excluded.
    #[inline(always)]
    pub(super) fn path<'p>(
        &'p self,
        root: &'a Root<E>,
        spare: &'p mut Walker<'a, E, Path<'a, E>>,
    ) -> &'p [Inner<'a, E>] {
        let ancestors = self.trail.ancestors();
        let (min, max) = (self.place.min, self.place.max);
        if ancestors.first().map_or((min, max), |top| top.bounds()) == (0, u64::MAX) {
            return ancestors;
        }
        // It has nodes, since this walker stands on one.
        let _ = spare.descend(root, min);
        &spare.trail
    }
}

/// Returns the range of the nearest entry from `index` on, in one direction.
#[inline(never)]
fn scout<'a, E: Env, const BACK: bool>(
    root: &'a Root<E>,
    ancestors: &[Inner<'a, E>],
    index: u64,
) -> Option<(u64, u64)> {
    let mut walker = Walker::<E, Parent<'a, E>>::new();
    walker.trail = ancestors.iter().rfind(|inner| inner.covers(index)).copied();
    let entry = if BACK {
        walker.last(root, 0, index)
    } else {
        walker.first(root, index, u64::MAX)
    };
    entry.map(|entry| (entry.first, entry.last))
}
