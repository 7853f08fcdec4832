// SPDX-License-Identifier: GPL-2.0

//! What the standard collections implement.

#![forbid(unsafe_code)]

use super::{slot::Slot, IntoIter, Iter, IterMut, RangeMap};
use crate::tree::Entry;
use alloc::boxed::Box;
use core::fmt;
use core::hash::{Hash, Hasher};
use core::ops::{Index, RangeBounds, RangeInclusive};

impl<V> Default for RangeMap<V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<V: Clone> Clone for RangeMap<V> {
    fn clone(&self) -> Self {
        let mut copy = Self::with(self.joins);
        copy.fill(self.iter().map(|(range, value)| {
            Entry::new(*range.start(), *range.end(), Slot(Box::new(value.clone())))
        }));
        copy
    }
}

impl<V: fmt::Debug> fmt::Debug for RangeMap<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self).finish()
    }
}

/// Two maps are equal if they have the same entries, whether or not they would join new ones.
impl<V: PartialEq> PartialEq for RangeMap<V> {
    fn eq(&self, other: &Self) -> bool {
        self.len == other.len && self.iter().eq(other)
    }
}

impl<V: Eq> Eq for RangeMap<V> {}

impl<V: Hash> Hash for RangeMap<V> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_usize(self.len);
        self.iter().for_each(|entry| entry.hash(state));
    }
}

/// Panics if no entry holds the index.
impl<V> Index<u64> for RangeMap<V> {
    type Output = V;

    #[track_caller]
    fn index(&self, index: u64) -> &V {
        let Some(value) = self.get(index) else {
            panic!("no entry holds the index {index}");
        };
        value
    }
}

/// Inserts each in turn, so a later range overwrites an earlier one.
impl<R: RangeBounds<u64>, V: Clone> Extend<(R, V)> for RangeMap<V> {
    fn extend<I: IntoIterator<Item = (R, V)>>(&mut self, entries: I) {
        for (range, value) in entries {
            self.insert(range, value);
        }
    }
}

/// The map joins nothing. For one that does, extend [`RangeMap::joining`].
impl<R: RangeBounds<u64>, V: Clone> FromIterator<(R, V)> for RangeMap<V> {
    fn from_iter<I: IntoIterator<Item = (R, V)>>(entries: I) -> Self {
        let mut map = Self::new();
        map.extend(entries);
        map
    }
}

impl<R: RangeBounds<u64>, V: Clone, const N: usize> From<[(R, V); N]> for RangeMap<V> {
    fn from(entries: [(R, V); N]) -> Self {
        Self::from_iter(entries)
    }
}

impl<V> IntoIterator for RangeMap<V> {
    type Item = (RangeInclusive<u64>, V);
    type IntoIter = IntoIter<V>;

    fn into_iter(mut self) -> IntoIter<V> {
        IntoIter(self.take_all().into_iter())
    }
}

impl<'a, V> IntoIterator for &'a RangeMap<V> {
    type Item = (RangeInclusive<u64>, &'a V);
    type IntoIter = Iter<'a, V>;

    fn into_iter(self) -> Iter<'a, V> {
        self.iter()
    }
}

impl<'a, V> IntoIterator for &'a mut RangeMap<V> {
    type Item = (RangeInclusive<u64>, &'a mut V);
    type IntoIter = IterMut<'a, V>;

    fn into_iter(self) -> IterMut<'a, V> {
        self.iter_mut()
    }
}
