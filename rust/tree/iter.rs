// SPDX-License-Identifier: GPL-2.0

//! Iteration over a window, from both ends.

use super::raw::{RawEntry, Scan};
use super::value::lend;
use super::{Entry, Env, Mark, Value, View};

/// The entries that meet a window, or those of them with a mark, in order.
///
/// Beside a writer, it yields every entry that stays in place meanwhile, and no index twice: an
/// entry that has grown over indices that were already yielded comes without those.
pub struct Iter<'a, T: Value, E: Env> {
    view: View<'a, T, E>,
    /// What is left of the window. It is reversed once nothing is.
    min: u64,
    max: u64,
    front: Scan<'a, E, false>,
    back: Scan<'a, E, true>,
    /// The window as it was given, to tell which ends have yielded entries.
    window: (u64, u64),
    mark: Option<Mark>,
}

impl<'a, T: Value, E: Env> Iter<'a, T, E> {
    #[inline(always)]
    pub(super) fn new(
        view: View<'a, T, E>,
        window: Option<(u64, u64)>,
        mark: Option<Mark>,
    ) -> Self {
        let window @ (min, max) = window.unwrap_or((u64::MAX, 0));
        let (front, back) = (Scan::NONE, Scan::NONE);
        Self {
            view,
            min,
            max,
            front,
            back,
            window,
            mark,
        }
    }

    #[inline(always)]
    fn advance<const BACK: bool>(&mut self) -> Option<Entry<T::Ref<'a>>> {
        let next = match BACK {
            true => self.back.next(self.mark),
            false => self.front.next(self.mark),
        };
        let entry = match next {
            Some(entry) if self.shrink::<BACK>(entry) => entry,
            _ => self.search::<BACK>()?,
        };
        // SAFETY: By the invariants of the view.
        Some(unsafe { lend::<T>(entry) })
    }

    /// Takes `entry` out of the window, unless that would use the window up.
    #[inline(always)]
    fn shrink<const BACK: bool>(&mut self, entry: RawEntry) -> bool {
        if BACK && entry.first > self.min {
            self.max = entry.first - 1;
        } else if !BACK && entry.last < self.max {
            self.min = entry.last + 1;
        } else {
            return false;
        }
        true
    }

    #[inline(always)]
    fn search<const BACK: bool>(&mut self) -> Option<RawEntry> {
        let (min, max) = (self.min, self.max);
        let found = match BACK {
            _ if min > max => None,
            true => self.begin().map(|found| keep(found, &mut self.back)),
            false => self.begin().map(|found| keep(found, &mut self.front)),
        };
        if !found.is_some_and(|entry| self.shrink::<BACK>(entry)) {
            (self.min, self.max) = (u64::MAX, 0);
        }
        let mut entry = found?;
        if min != self.window.0 {
            entry.first = entry.first.max(min);
        }
        if max != self.window.1 {
            entry.last = entry.last.min(max);
        }
        Some(entry)
    }

    #[inline(always)]
    fn begin<const BACK: bool>(&self) -> Option<(RawEntry, Scan<'a, E, BACK>)> {
        let View { root, lone, .. } = self.view;
        match self.mark {
            Some(mark) => {
                let (min, max) = match (BACK, self.front.spent(), self.back.spent()) {
                    (false, Some((_, last)), _) => (last.checked_add(1)?.max(self.min), self.max),
                    (true, _, Some((first, _))) => (self.min, first.checked_sub(1)?.min(self.max)),
                    _ => (self.min, self.max),
                };
                (min <= max).then(|| Scan::find_marked((root, lone), mark, (min, max)))?
            }
            None => Scan::find(root, self.min, self.max),
        }
    }
}

/// Keeps the scan that a search began. Lending `place` to the search would put it into memory.
fn keep<S>((entry, scan): (RawEntry, S), place: &mut S) -> RawEntry {
    *place = scan;
    entry
}

impl<'a, T: Value, E: Env> Iterator for Iter<'a, T, E> {
    type Item = Entry<T::Ref<'a>>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        self.advance::<false>()
    }
}

impl<T: Value, E: Env> DoubleEndedIterator for Iter<'_, T, E> {
    #[inline(always)]
    fn next_back(&mut self) -> Option<Self::Item> {
        self.advance::<true>()
    }
}

impl<T: Value, E: Env> core::iter::FusedIterator for Iter<'_, T, E> {}
