// SPDX-License-Identifier: GPL-2.0

//! Finding an entry, or the hole at an index.

#![forbid(unsafe_code)]

use super::inner::{Edge, Inner, Link};
use super::leaf::Leaf;
use super::meter::{Side, Spacing};
use super::root::Root;
use super::summary::Summary;
use super::walk::{beyond, Parent, Path, Place, Sought, Trail, Walker};
use super::RawEntry;
use crate::tree::{Entry, Env, Event, Span};

impl<E: Env> Root<E> {
    /// Returns the entry at `index`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn load(&self, index: u64) -> Option<RawEntry> {
        self.load_or(
            index,
            |entry| entry,
            #[inline(always)]
            |leaf| self.load_from(leaf, index),
        )
    }

    /// As [`Root::load`], for a function of its own, which then has fewer registers to save. It
    /// returns the value, or zero.
    #[allow(dead_code, reason = "the C interface is built only in the kernel")]
    #[inline(always)]
    pub(crate) fn load_word(&self, index: u64) -> u64 {
        fn word(entry: Option<RawEntry>) -> u64 {
            entry.map_or(0, |entry| entry.value)
        }

        #[inline(never)]
        fn rest<'a, E: Env>(root: &'a Root<E>, index: u64, leaf: Leaf<'a, E>) -> u64 {
            word(root.load_from(leaf, index))
        }

        self.load_or(index, word, |leaf| rest(self, index, leaf))
    }

    /// Passes the entry at `index` to `found`, or its leaf to `otherwise` if that is not plain or has
    /// changed.
    #[inline(always)]
    fn load_or<'a, R>(
        &'a self,
        index: u64,
        found: impl FnOnce(Option<RawEntry>) -> R,
        otherwise: impl FnOnce(Leaf<'a, E>) -> R,
    ) -> R {
        E::trace(Event::Load(index));
        let leaf = match self.descent(index) {
            Ok(descent) => descent.finish(drop).0,
            Err(bare) => return found(bare.entry_from(index)),
        };
        match leaf.load_plain(index) {
            Ok(entry) => found(entry),
            Err(_) => otherwise(leaf),
        }
    }

    /// Goes on with a load in a leaf of any kind, which may have been replaced.
    #[inline(always)]
    fn load_from<'a>(&'a self, leaf: Leaf<'a, E>, index: u64) -> Option<RawEntry> {
        match leaf.load(index) {
            Ok(entry) => entry,
            Err(_) => {
                E::trace(Event::Retry);
                // Taken apart, so that the other results need not be in memory.
                let Entry { first, last, value } = scout::<E, false>(self, &[], index)?;
                (first <= index).then_some(Entry { first, last, value })
            }
        }
    }
}

impl<'a, E: Env, T: Trail<'a, E>> Walker<'a, E, T> {
    /// Moves to the lowest entry that meets `min..=max`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn first(&mut self, root: &'a Root<E>, mut min: u64, max: u64) -> Option<RawEntry> {
        loop {
            let place = match self.locate(root, min) {
                Ok(place) => place,
                Err(bare) => return bare.entry_from(min),
            };
            let found = place.at.entry();
            if !place.confirm() {
                continue;
            }
            match found {
                Some(entry) => return (entry.first <= max).then_some(entry),
                None if place.max >= max => return None,
                None => min = onward::<E, false>(root, place),
            }
        }
    }

    /// Moves to the highest entry that meets `min..=max`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn last(&mut self, root: &'a Root<E>, min: u64, mut max: u64) -> Option<RawEntry> {
        loop {
            let place = match self.locate(root, max) {
                Ok(place) => place,
                Err(bare) => return bare.entry_from(min),
            };
            let mut at = place.at;
            let exists = at.start(0).is_some_and(|first| first <= max) || at.advance::<true>();
            let found = exists.then(|| at.entry()).flatten();
            if !place.confirm() {
                continue;
            }
            match found {
                Some(entry) if entry.last < min => return None,
                Some(entry) => {
                    place.at = at;
                    return Some(entry);
                }
                None if place.min <= min => return None,
                None => max = onward::<E, true>(root, place),
            }
        }
    }

    /// Moves from the entry that was last found to the next one, or the one before, if that is in
    /// the same leaf and the leaf has not changed.
    #[inline(always)]
    pub(crate) fn step<const BACK: bool>(&mut self) -> Option<RawEntry> {
        self.place.as_mut()?.at.step::<BACK>()
    }

    /// Moves to `index`, and returns the entry there or the whole hole.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn span(&mut self, root: &'a Root<E>, index: u64) -> Span<u64> {
        loop {
            let place = match self.locate(root, index) {
                Ok(place) => place,
                Err(bare) => {
                    let hole = Entry::new(bare.entry().is_some().into(), u64::MAX, None);
                    return bare.entry_from(index).map_or(hole, |entry| entry.map(Some));
                }
            };
            let after = place.at.entry();
            if let Some(entry) = after.filter(|entry| entry.first <= index) {
                if place.confirm() {
                    return entry.map(Some);
                }
                continue;
            }
            let first = place.at.previous_end().map(|end| end.wrapping_add(1));
            if !place.confirm() {
                continue;
            }
            let last = after.map(|entry| entry.first.wrapping_sub(1));
            let (bounds, ancestors) = (place.bounds(), self.trail.ancestors());
            let first = first.unwrap_or_else(|| {
                let entry = neighbour::<E, true>(root, ancestors, bounds);
                entry.map_or(0, |entry| entry.last.wrapping_add(1))
            });
            let last = last.unwrap_or_else(|| {
                let entry = neighbour::<E, false>(root, ancestors, bounds);
                entry.map_or(u64::MAX, |entry| entry.first.wrapping_sub(1))
            });
            return Entry::new(first, last, None);
        }
    }
}

/// Short cuts for a caller that keeps only a range beside its walker, as C's `ma_state` does. Each
/// looks no further than the walker's leaf, and declines if that is not enough.
#[allow(dead_code, reason = "the C interface is built only in the kernel")]
impl<E: Env> Walker<'_, E, ()> {
    /// Whether the last search ended in a leaf, and no write has replaced that since.
    #[inline(always)]
    pub(crate) fn has_leaf(&self) -> bool {
        self.place.is_some()
    }

    /// Moves to the entry beyond `edge`, which is in the entry or hole that was last found.
    /// Also says whether an entry ends at `edge`, or begins there if this goes back. It declines a
    /// leaf unless that is as `DENSE` as it is told, so that each copy of the code knows one kind.
    #[inline(always)]
    pub(crate) fn step_beyond<const BACK: bool, const DENSE: bool>(
        &mut self,
        edge: u64,
    ) -> Option<(RawEntry, bool)> {
        let at = &mut self.place.as_mut()?.at;
        (at.is_dense() == DENSE).then(
            #[inline(always)]
            || at.step_beyond::<BACK>(edge),
        )?
    }

    /// Whether the leaf's last entry ends at `edge`, or its first begins there if this goes back.
    #[inline(always)]
    pub(crate) fn ends_at<const BACK: bool>(&self, edge: u64) -> bool {
        (self.place.as_ref()).is_some_and(|place| place.at.ends_at::<BACK>(edge))
    }

    /// Returns the hole that a clear has just made or met, if entries of the leaf end it on both sides.
    /// Writers must be excluded.
    #[inline(always)]
    pub(crate) fn cleared(&self) -> Option<(u64, u64)> {
        let at = self.place.as_ref().filter(|place| place.at.is_plain())?.at;
        Some((
            at.previous_end()?.wrapping_add(1),
            at.start(0)?.wrapping_sub(1),
        ))
    }

    /// Moves from the entry that was last found into the hole after it.
    #[inline(always)]
    pub(crate) fn enter_hole(&mut self) {
        if let Some(place) = &mut self.place {
            place.at.advance::<false>();
        }
    }

    /// Whether any write to `first..=last` can be done in this leaf. Writers must be excluded.
    #[inline(always)]
    pub(crate) fn has_room(&self, first: u64, last: u64) -> bool {
        (self.place.as_ref()).is_some_and(|place| {
            place.at.fits_any_store() && place.min <= first && last <= place.max
        })
    }
}

/// Returns the index at which a search goes on that has found nothing in a leaf with a neighbour.
#[inline(always)]
fn onward<E: Env, const BACK: bool>(root: &Root<E>, place: &Place<'_, E>) -> u64 {
    let next = match BACK {
        true => place.min.wrapping_sub(1),
        false => place.max.wrapping_add(1),
    };
    match place.at.is_empty() {
        true => skip_empty::<E, BACK>(root, next),
        false => next,
    }
}

/// Returns the nearest index from `index` on, in one direction, whose leaf may have an entry.
#[cold]
#[inline(never)]
fn skip_empty<E: Env, const BACK: bool>(root: &Root<E>, index: u64) -> u64 {
    match Walker::<E, Path<'_, E>>::new().seek::<BACK>(root, index, Summary::is_occupied) {
        Sought::Leaf(place, _) if BACK => index.min(place.max),
        Sought::Leaf(place, _) => index.max(place.min),
        Sought::Nothing | Sought::Bare(_) => index,
    }
}

/// Returns the nearest entry beyond `bounds`, which are those of nodes below `ancestors`.
///
/// A racing writer may have stored across the edge since, so the entry is cut off there.
#[inline(always)]
pub(super) fn neighbour<'a, E: Env, const BACK: bool>(
    root: &'a Root<E>,
    ancestors: &[Inner<'a, E>],
    bounds: (u64, u64),
) -> Option<RawEntry> {
    let index = beyond::<BACK>(bounds)?;
    let entry = scout::<E, BACK>(root, ancestors, index)?;
    Some(match BACK {
        true => Entry::new(entry.first, entry.last.min(index), entry.value),
        false => Entry::new(entry.first.max(index), entry.last, entry.value),
    })
}

/// Returns the end of the entry before a leaf.
#[inline(always)]
pub(super) fn end_before<'a, E: Env, S: Spacing>(
    root: &'a Root<E>,
    ancestors: &[Inner<'a, E>],
    edge: Edge<'a, E>,
    spacing: S,
) -> Option<Side> {
    // Mostly it is in the sibling.
    if let (false, Some(Link::Leaf(leaf))) = (S::PADDED, edge.sibling::<true>().map(Edge::child)) {
        if let Some(last) = leaf.peek().final_index() {
            return Some(Side::plain(last));
        }
    }
    Some(spacing.end_of(&neighbour::<E, true>(root, ancestors, edge.bounds())?))
}

/// As [`end_before`], if no entry before `leaf` has changed since it was measured.
#[inline(always)]
pub(super) fn known_end_before<'a, E: Env, S: Spacing>(
    root: &'a Root<E>,
    ancestors: &[Inner<'a, E>],
    (edge, leaf): (Edge<'a, E>, Leaf<'a, E>),
    spacing: S,
) -> Option<Side> {
    match !S::PADDED && leaf.duties().abuts {
        true => Some(Side::plain(edge.bounds().0.wrapping_sub(1))),
        false => end_before(root, ancestors, edge, spacing),
    }
}

/// Returns the nearest entry from `index` on, in one direction.
#[inline(never)]
fn scout<'a, E: Env, const BACK: bool>(
    root: &'a Root<E>,
    ancestors: &[Inner<'a, E>],
    index: u64,
) -> Option<RawEntry> {
    let start = ancestors.iter().rfind(|inner| inner.covers(index)).copied();
    let mut walker = Walker::<E, Parent<'a, E>>::new();
    walker.start_below(start.as_slice());
    match BACK {
        true => walker.last(root, 0, index),
        false => walker.first(root, index, u64::MAX),
    }
}
