// SPDX-License-Identifier: GPL-2.0

//! Going through entries in one direction, with as little state as that takes.

#![forbid(unsafe_code)]

use super::inner::{Edge, Link};
use super::leaf::{Leaf, Stream};
use super::mark::{Lone, Mark};
use super::root::Root;
use super::walk::{Parent, Path, Trail, Walker};
use super::RawEntry;
use crate::tree::Env;

/// The entries that follow one that was found, as far as the end of its leaf's parent.
pub(crate) struct Scan<'a, E: Env, const BACK: bool> {
    entries: Option<Stream<'a, E, BACK>>,
    /// The place of their leaf in its parent.
    edge: Option<Edge<'a, E>>,
    /// Whether no entry with the mark is left below that parent.
    is_spent: bool,
}

impl<'a, E: Env, const BACK: bool> Scan<'a, E, BACK> {
    /// A scan that has no entries.
    pub(crate) const NONE: Self = Self {
        entries: None,
        edge: None,
        is_spent: false,
    };

    /// Returns the first entry in this direction that meets `min..=max`, and a scan from there.
    #[inline(never)]
    pub(crate) fn find(root: &'a Root<E>, min: u64, max: u64) -> Option<(RawEntry, Self)> {
        let mut walker = Walker::<E, Parent<'a, E>>::new();
        let entry = match BACK {
            true => walker.last(root, min, max),
            false => walker.first(root, min, max),
        }?;
        Some((entry, Self::from(&walker, None)))
    }

    /// As [`Scan::find`], for the entries with `mark`.
    #[inline(never)]
    pub(crate) fn find_marked(
        (root, lone): (&'a Root<E>, Lone<'_>),
        mark: Mark,
        window: (u64, u64),
    ) -> Option<(RawEntry, Self)> {
        let mut walker = Walker::<E, Path<'a, E>>::new();
        let entry = walker.marked::<BACK>(root, lone, mark, window)?;
        Some((entry, Self::from(&walker, Some(mark))))
    }

    #[inline(always)]
    fn from(walker: &Walker<'a, E, impl Trail<'a, E>>, mark: Option<Mark>) -> Self {
        let parent = walker.trail.ancestors().last();
        let Some(place) = walker.place else {
            return Self::NONE;
        };
        let entries = place.at.stream_beyond(mark);
        // The marks have just been read. If they leave no entry, nothing else would check them.
        if mark.is_some() && !place.at.is_valid() {
            return Self::NONE;
        }
        Self {
            entries: Some(entries),
            edge: parent.map(|parent| parent.edge(place.min)),
            is_spent: false,
        }
    }

    /// Returns the range in which it has found nothing more, so that a new scan can begin beyond.
    #[inline(always)]
    pub(crate) fn spent(&self) -> Option<(u64, u64)> {
        Some(self.edge.filter(|_| self.is_spent)?.parent().bounds())
    }

    /// Returns the next entry, unless it takes a new scan to find it. `mark` is the one that the scan
    /// was begun with.
    #[inline(always)]
    pub(crate) fn next(&mut self, mark: Option<Mark>) -> Option<RawEntry> {
        self.entries.as_mut()?.next_or(
            #[inline(always)]
            || {
                let (parent, mut edge) = (self.edge?.parent(), self.edge?.sibling::<BACK>());
                if let Some(mark) = mark {
                    edge = edge.and_then(|edge| edge.find::<BACK>(|summary| summary.has(mark)));
                    // One that was abandoned passes for alive, but no entry stayed in place below it.
                    if !parent.is_alive() {
                        return None;
                    }
                    self.is_spent = edge.is_none();
                }
                let edge = edge?;
                let Link::Leaf(leaf) = edge.child() else {
                    return None;
                };
                let at = Some(leaf.read()).filter(|at| !at.is_dead())?;
                self.edge = Some(edge);
                Some(at.stream(mark))
            },
        )
    }
}

impl<E: Env> Root<E> {
    /// See [`crate::tree::View::batch_end`].
    pub(crate) fn batch_end(&self, first: u64, entries: u32) -> Option<u64> {
        let mut left = Some(entries).filter(|&entries| entries >= Leaf::<E>::CAPACITY)?;
        let mut index = first;
        while let Ok(way) = self.descent(index) {
            let mut next = Some(way.finish(drop));
            while let Some((leaf, edge)) = next {
                let max = edge.map_or(u64::MAX, |edge| edge.bounds().1);
                left = match left.checked_sub(leaf.capacity()) {
                    Some(_) if max == u64::MAX => return Some(max),
                    Some(left) => left,
                    None if index == first => return Some(leaf.reach(first, left).min(max)),
                    None => return Some(index - 1),
                };
                let sibling = edge.and_then(Edge::sibling::<false>);
                (index, next) = match sibling.map(Edge::child) {
                    Some(Link::Leaf(leaf)) => (max + 1, Some((leaf, sibling))),
                    _ => (max + 1, None),
                };
            }
        }
        Some(u64::MAX)
    }
}
