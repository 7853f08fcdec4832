// SPDX-License-Identifier: GPL-2.0

//! Reading marks, and finding the entries that have one.

#![forbid(unsafe_code)]

use super::inner::Link;
use super::mark::{Lone, Mark, Marks};
use super::root::{Root, Top};
use super::walk::{beyond, Path, Place, Sought, Walker};
use super::RawEntry;
use crate::tree::Env;

impl<E: Env> Root<E> {
    /// Returns the marks of the entry at `index`, if there is one.
    #[inline]
    pub(crate) fn marks(&self, lone: Lone<'_>, index: u64) -> Marks {
        let mut walker = Walker::<E, ()>::new();
        loop {
            let place = match walker.locate(self, index) {
                Ok(place) => place,
                Err(bare) => return bare.entry_from(index).map_or(Marks::NONE, |_| lone.get()),
            };
            let marks = match place.at.start(0) {
                Some(first) if first <= index => place.at.marks(),
                _ => Marks::NONE,
            };
            if place.confirm() {
                return marks;
            }
        }
    }

    /// Whether any entry has `mark`. It reads only the top node.
    pub(crate) fn has_mark(&self, lone: Lone<'_>, mark: Mark) -> bool {
        loop {
            let (found, counts) = match self.enter() {
                Top::Bare(bare) => return bare.entry().is_some() && lone.get().has(mark),
                Top::Node(Link::Inner(top)) => {
                    (top.summaries().any(|it| it.has(mark)), top.is_alive())
                }
                Top::Node(Link::Leaf(leaf)) => {
                    let mut at = leaf.peek();
                    let found = at.seek_marked::<false>(mark).is_some();
                    (found, !at.is_dead() && at.is_valid())
                }
            };
            if counts {
                return found;
            }
        }
    }
}

impl<E: Env> Place<'_, E> {
    /// Moves to the nearest entry with `mark` from the index `from` on. Going up, the place is the
    /// leaf's first unless `from` lies further in.
    #[inline(always)]
    fn marked<const BACK: bool>(&mut self, from: u64, mark: Mark) -> Option<RawEntry> {
        if BACK || from > self.min {
            self.at.seek(from);
        }
        if BACK && self.at.start(0).is_some_and(|first| first <= from) {
            self.at.advance::<false>();
        }
        self.at.seek_marked::<BACK>(mark)
    }
}

#[allow(dead_code, reason = "the C interface is built only in the kernel")]
impl<'a, E: Env> Walker<'a, E, ()> {
    /// As the other [`Walker::marked`], but it first looks into its own leaf, and stays where it is
    /// unless it finds an entry.
    #[inline(always)]
    pub(crate) fn step_marked<const BACK: bool>(
        &mut self,
        (root, lone): (&'a Root<E>, Lone<'_>),
        mark: Mark,
        (mut min, mut max): (u64, u64),
    ) -> Option<RawEntry> {
        let from = if BACK { max } else { min };
        let is_inside = |place: &Place<'a, E>| place.min < from && from <= place.max;
        if let Some(mut place) = self.place.filter(|it| is_inside(it) && !it.at.is_empty()) {
            let found = place.marked::<BACK>(from, mark);
            match (place.at.is_valid(), found) {
                (false, _) => {}
                (true, Some(entry)) if entry.first > max || entry.last < min => return None,
                (true, Some(_)) => {
                    self.place = Some(place);
                    return found;
                }
                (true, None) => {
                    let next = beyond::<BACK>(place.bounds());
                    let next = next.filter(|next| (min..=max).contains(next))?;
                    *if BACK { &mut max } else { &mut min } = next;
                }
            }
        }
        let mut searcher = Walker::<E, Path<'a, E>>::new();
        let entry = searcher.marked::<BACK>(root, lone, mark, (min, max))?;
        self.start_like(&searcher);
        Some(entry)
    }
}

impl<'a, E: Env> Walker<'a, E, Path<'a, E>> {
    /// Moves to the lowest or the highest entry with `mark` that meets `min..=max`.
    #[inline(always)]
    pub(crate) fn marked<const BACK: bool>(
        &mut self,
        root: &'a Root<E>,
        lone: Lone<'_>,
        mark: Mark,
        (min, max): (u64, u64),
    ) -> Option<RawEntry> {
        let (mut from, mut next) = (if BACK { max } else { min }, None);
        loop {
            let sought = self.seek_from::<BACK>(root, from, next.take(), |it| it.has(mark));
            let (mut place, edge) = match sought {
                Sought::Leaf(place, edge) => (place, edge),
                Sought::Nothing => return None,
                Sought::Bare(bare) => return bare.entry_from(min).filter(|_| lone.get().has(mark)),
            };
            let found = place.marked::<BACK>(from, mark);
            if !place.confirm() {
                continue;
            } else if let Some(entry) = found {
                self.place = Some(place);
                return (entry.first <= max && min <= entry.last).then_some(entry);
            }
            from = beyond::<BACK>(place.bounds()).filter(|from| (min..=max).contains(from))?;
            next = edge?.sibling::<BACK>();
        }
    }
}
