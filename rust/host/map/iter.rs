// SPDX-License-Identifier: GPL-2.0

//! The iterators of a map.

use super::slot::Slot;
use crate::host::Heap;
use crate::tree::{self, Entry};
use alloc::vec;
use core::cell::UnsafeCell;
use core::iter::FusedIterator;
use core::marker::PhantomData;
use core::ops::RangeInclusive;

/// The entries of a map's tree, if it has one.
pub(super) struct Entries<'a, V>(pub(super) Option<tree::Iter<'a, Slot<V>, Heap>>);

impl<'a, V> Entries<'a, V> {
    #[inline(always)]
    fn next(&mut self) -> Option<Entry<&'a UnsafeCell<V>>> {
        self.0.as_mut()?.next()
    }

    #[inline(always)]
    fn next_back(&mut self) -> Option<Entry<&'a UnsafeCell<V>>> {
        self.0.as_mut()?.next_back()
    }
}

/// The ranges and values of a [`RangeMap`](super::RangeMap), in order.
pub struct Iter<'a, V>(pub(super) Entries<'a, V>);

/// The ranges and values of a [`RangeMap`](super::RangeMap), in order, to change the values.
///
/// # Invariants
///
/// The map is borrowed exclusively for `'a`.
pub struct IterMut<'a, V>(pub(super) Entries<'a, V>, pub(super) PhantomData<&'a mut V>);

/// The ranges and values that a [`RangeMap`](super::RangeMap) had, in order.
pub struct IntoIter<V>(pub(super) vec::IntoIter<Entry<Slot<V>>>);

macro_rules! impl_iterator {
    ($name:ident<$($a:lifetime,)? V>, $value:ty, |$found:ident| $lent:expr) => {
        impl<$($a,)? V> Iterator for $name<$($a,)? V> {
            type Item = (RangeInclusive<u64>, $value);

            #[inline(always)]
            fn next(&mut self) -> Option<Self::Item> {
                self.0.next().map(|$found| ($found.range(), $lent))
            }
        }

        impl<$($a,)? V> DoubleEndedIterator for $name<$($a,)? V> {
            #[inline(always)]
            fn next_back(&mut self) -> Option<Self::Item> {
                self.0.next_back().map(|$found| ($found.range(), $lent))
            }
        }

        impl<$($a,)? V> FusedIterator for $name<$($a,)? V> {}
    };
}

impl_iterator!(Iter<'a, V>, &'a V, |entry| {
    // SAFETY: The map that owns the value is borrowed for `'a`.
    unsafe { &*entry.value.get() }
});
impl_iterator!(IterMut<'a, V>, &'a mut V, |entry| {
    // SAFETY: By the invariants. Each entry has a box of its own, and is yielded once.
    unsafe { &mut *entry.value.get() }
});
impl_iterator!(IntoIter<V>, V, |entry| *entry.value.0);

/// The parts of a window that no entry of a [`RangeMap`](super::RangeMap) holds, in order.
pub struct Gaps<'a, V> {
    pub(super) entries: Entries<'a, V>,
    /// The first and the last index that are left of the window.
    pub(super) rest: Option<(u64, u64)>,
}

impl<V> Iterator for Gaps<'_, V> {
    type Item = RangeInclusive<u64>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            let (first, last) = self.rest.take()?;
            let Some(entry) = self.entries.next() else {
                return Some(first..=last);
            };
            self.rest = (entry.last < last).then(|| (entry.last + 1, last));
            if first < entry.first {
                return Some(first..=entry.first - 1);
            }
        }
    }
}

impl<V> FusedIterator for Gaps<'_, V> {}
