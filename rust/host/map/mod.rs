// SPDX-License-Identifier: GPL-2.0

//! [`RangeMap`], the tree as an ordinary collection, and its iterators.

mod iter;
#[cfg(feature = "serde")]
mod serde;
mod slot;
mod traits;

pub use iter::{Gaps, IntoIter, Iter, IterMut};

use super::Heap;
use crate::tree::{ends, Entry, Node, Tree, View};
use alloc::{alloc::handle_alloc_error, boxed::Box, vec::Vec};
use core::alloc::Layout;
use core::borrow::Borrow;
use core::marker::PhantomData;
use core::ops::{RangeBounds, RangeInclusive};
use iter::Entries;
use slot::Slot;

/// A map from disjoint ranges of `u64` to values.
///
/// It has no lock-free readers and takes no flags, and like the standard collections it aborts if
/// memory runs out. Ranges go in as any Rust range, and come out with both ends included. With the
/// feature `serde` it is a sequence of `((first, last), value)`, as `rangemap`'s
/// `RangeInclusiveMap` is.
///
/// # Examples
///
/// ```
/// use maple_rs::host::RangeMap;
///
/// let mut map = RangeMap::new();
/// map.insert(0x1000..0x9000, String::from("heap"));
/// map.remove(0x4000..0x6000);
/// map.get_mut(0x7000).unwrap().push_str(", upper part");
///
/// assert_eq!(map.len(), 2);
/// assert_eq!(map[0x1000], "heap");
/// assert_eq!(map.get_key_value(0x7000).unwrap().0, 0x6000..=0x8fff);
/// assert!(map.gaps(..0xa000).eq([0..=0xfff, 0x4000..=0x5fff, 0x9000..=0x9fff]));
/// assert_eq!(map.find_gap(0x2000, .., 0x1000), Some(0x4000));
/// ```
pub struct RangeMap<V> {
    /// Made by the first insertion, since that cannot be done in a constant.
    tree: Option<Tree<Slot<V>, Heap>>,
    len: usize,
    /// Tells equal values, if an insertion joins such neighbours.
    joins: Option<fn(&V, &V) -> bool>,
    /// A `&RangeMap` lends values, which a `&Tree` does not.
    values: PhantomData<V>,
}

// SAFETY: A `&RangeMap` only reads the tree, and lends `&V`.
unsafe impl<V: Sync> Sync for RangeMap<V> {}

impl<V> RangeMap<V> {
    /// Creates an empty map, in which neighbours stay separate entries even if they are equal.
    pub const fn new() -> Self {
        Self::with(None)
    }

    /// Creates an empty map in which an insertion takes in the neighbours that equal it, as in
    /// `rangemap`.
    ///
    /// # Examples
    ///
    /// ```
    /// use maple_rs::host::RangeMap;
    /// use std::sync::Mutex;
    ///
    /// static OWNERS: Mutex<RangeMap<u32>> = Mutex::new(RangeMap::joining());
    ///
    /// let mut owners = OWNERS.lock().unwrap();
    /// owners.extend([(0..10, 1), (20..30, 1), (10..20, 1)]);
    /// assert!(owners.iter().eq([(0..=29, &1)]));
    /// ```
    pub const fn joining() -> Self
    where
        V: PartialEq,
    {
        Self::with(Some(V::eq))
    }

    const fn with(joins: Option<fn(&V, &V) -> bool>) -> Self {
        Self {
            tree: None,
            len: 0,
            joins,
            values: PhantomData,
        }
    }

    /// Returns the number of entries.
    pub const fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no entry.
    pub const fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Removes every entry.
    pub fn clear(&mut self) {
        *self = Self::with(self.joins);
    }

    /// Returns the value at `index`, which may be a number or a reference to one.
    pub fn get(&self, index: impl Borrow<u64>) -> Option<&V> {
        self.get_key_value(index).map(|(_, value)| value)
    }

    /// Returns the range and the value of the entry at `index`.
    pub fn get_key_value(&self, index: impl Borrow<u64>) -> Option<(RangeInclusive<u64>, &V)> {
        let entry = self.view()?.load(*index.borrow())?;
        // SAFETY: The map owns the value, and is borrowed for as long.
        Some((entry.range(), unsafe { &*entry.value.get() }))
    }

    /// Lends the value of the whole entry at `index`. Changing it joins nothing; see
    /// [`RangeMap::join`].
    pub fn get_mut(&mut self, index: impl Borrow<u64>) -> Option<&mut V> {
        let entry = self.view()?.load(*index.borrow())?;
        // SAFETY: The map owns the value, and is borrowed exclusively for as long.
        Some(unsafe { &mut *entry.value.get() })
    }

    /// Whether an entry holds `index`.
    pub fn contains_key(&self, index: impl Borrow<u64>) -> bool {
        self.get(index).is_some()
    }

    /// Returns the lowest entry.
    pub fn first_range_value(&self) -> Option<(RangeInclusive<u64>, &V)> {
        self.iter().next()
    }

    /// Returns the highest entry.
    pub fn last_range_value(&self) -> Option<(RangeInclusive<u64>, &V)> {
        self.iter().next_back()
    }

    /// Iterates over the entries, from either end.
    #[inline(always)]
    pub fn iter(&self) -> Iter<'_, V> {
        self.overlapping(..)
    }

    /// As [`RangeMap::iter`], to change the values.
    #[inline(always)]
    pub fn iter_mut(&mut self) -> IterMut<'_, V> {
        // INVARIANT: The result keeps the exclusive borrow.
        IterMut(self.entries(..), PhantomData)
    }

    /// Iterates over the entries that meet `window`, whole, from either end.
    #[inline(always)]
    pub fn overlapping(&self, window: impl RangeBounds<u64>) -> Iter<'_, V> {
        Iter(self.entries(window))
    }

    /// Whether an entry meets `window`.
    pub fn overlaps(&self, window: impl RangeBounds<u64>) -> bool {
        self.overlapping(window).next().is_some()
    }

    /// Iterates over the parts of `window` that no entry holds.
    pub fn gaps(&self, window: impl RangeBounds<u64>) -> Gaps<'_, V> {
        let bounds = (window.start_bound(), window.end_bound());
        Gaps {
            entries: self.entries(bounds),
            rest: ends(bounds).ok(),
        }
    }

    /// Returns the lowest multiple of the power of two `align` at which `size` indices inside
    /// `window` are free. [`Writer::gap`](crate::tree::Writer::gap) has the costs.
    pub fn find_gap(
        &mut self,
        size: u64,
        window: impl RangeBounds<u64>,
        align: u64,
    ) -> Option<u64> {
        self.tree().write().gap(size, window, align).ok()
    }

    /// As [`RangeMap::find_gap`], but returns the highest.
    pub fn find_gap_back(
        &mut self,
        size: u64,
        window: impl RangeBounds<u64>,
        align: u64,
    ) -> Option<u64> {
        self.tree().write().gap_back(size, window, align).ok()
    }

    /// Joins each run of entries that touch and are equal into one, in linear time.
    ///
    /// # Examples
    ///
    /// ```
    /// use maple_rs::host::RangeMap;
    ///
    /// let mut map = RangeMap::from([(0..4, 'a'), (4..8, 'b'), (9..12, 'b')]);
    /// map.iter_mut().for_each(|(_, value)| *value = 'c');
    /// map.join();
    /// assert!(map.into_iter().eq([(0..=7, 'c'), (9..=11, 'c')]));
    /// ```
    pub fn join(&mut self)
    where
        V: PartialEq,
    {
        let mut entries = self.take_all();
        entries.dedup_by(|next, run| {
            let joins = run.last + 1 == next.first && run.value.0 == next.value.0;
            if joins {
                run.last = next.last;
            }
            joins
        });
        self.fill(entries);
    }

    fn tree(&mut self) -> &mut Tree<Slot<V>, Heap> {
        self.tree.get_or_insert_with(Tree::new)
    }

    fn view(&self) -> Option<View<'_, Slot<V>, Heap>> {
        // SAFETY: The tree has no key, so only a `&mut self` writes to it. A `Slot` lends only cells.
        self.tree
            .as_ref()
            .map(|tree| unsafe { tree.view_unchecked() })
    }

    #[inline(always)]
    fn entries(&self, window: impl RangeBounds<u64>) -> Entries<'_, V> {
        Entries(self.view().map(|view| view.iter(window)))
    }

    fn take_all(&mut self) -> Vec<Entry<Slot<V>>> {
        let mut entries = Vec::with_capacity(core::mem::take(&mut self.len));
        if let Some(mut tree) = self.tree.take() {
            tree.write().drain(.., |entry| entries.push(entry));
        }
        entries
    }

    /// Gives an empty map entries that ascend.
    fn fill(&mut self, entries: impl IntoIterator<Item = Entry<Slot<V>>>) {
        let (mut builder, mut len) = (crate::tree::Builder::new(()), 0);
        for entry in entries {
            allocated(builder.push(entry.range(), entry.value));
            len += 1;
        }
        (self.tree, self.len) = (Some(builder.finish()), len);
    }
}

impl<V: Clone> RangeMap<V> {
    /// Gives `range` the value. Entries that reach out of it are trimmed, and the others dropped.
    ///
    /// # Panics
    ///
    /// If `range` is empty.
    #[track_caller]
    pub fn insert(&mut self, range: impl RangeBounds<u64>, value: V) {
        let (first, last) = nonempty(range);
        self.write(first, last, Some(Slot(Box::new(value))));
    }

    /// Empties `range`. Entries that reach out of it are trimmed, and the others dropped.
    ///
    /// # Panics
    ///
    /// If `range` is empty.
    #[track_caller]
    pub fn remove(&mut self, range: impl RangeBounds<u64>) {
        let (first, last) = nonempty(range);
        self.write(first, last, None);
    }

    fn write(&mut self, mut first: u64, mut last: u64, value: Option<Slot<V>>) {
        let mut writer = self.tree.get_or_insert_with(Tree::new).write();
        if let (Some(joins), Some(Slot(new))) = (self.joins, &value) {
            // The writer remembers its leaf, so these lookups and the store share one walk.
            let mut equal_at = |index: Option<u64>| {
                let entry = writer.cursor().find(index?..=index?)?;
                // SAFETY: The map owns the value, and is borrowed exclusively.
                joins(unsafe { &*entry.value.get() }, new).then_some((entry.first, entry.last))
            };
            last = equal_at(last.checked_add(1)).map_or(last, |(_, last)| last);
            first = equal_at(first.checked_sub(1)).map_or(first, |(first, _)| first);
        }
        let met = writer.cursor().find(first..=first);
        let splits = met.is_some_and(|entry| entry.first < first && last < entry.last);
        let added = usize::from(splits) + usize::from(value.is_some());
        let removed = |_| self.len -= 1;
        match value {
            Some(value) => allocated(writer.store_with(first..=last, value, (), removed)),
            None => allocated(writer.clear_with(first..=last, (), removed)),
        }
        self.len += added;
    }
}

#[track_caller]
fn nonempty(range: impl RangeBounds<u64>) -> (u64, u64) {
    let bounds = (range.start_bound(), range.end_bound());
    let Ok(ends) = ends(bounds) else {
        panic!("the range {bounds:?} is empty");
    };
    ends
}

/// Ends a write whose range is known to be good, so that only memory can have been lacking.
fn allocated<X>(written: Result<(), X>) {
    if written.is_err() {
        handle_alloc_error(Layout::new::<Node<Heap>>());
    }
}
