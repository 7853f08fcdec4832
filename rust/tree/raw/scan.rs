// SPDX-License-Identifier: GPL-2.0

//! Going through entries in one direction, with as little state as that takes.

#![forbid(unsafe_code)]

use super::inner::{Edge, Link};
use super::leaf::{Leaf, Stream};
use super::root::Root;
use super::walk::{Parent, Walker};
use super::RawEntry;
use crate::tree::Env;

/// The entries that follow one that was found, as far as the end of its leaf's parent.
pub(crate) struct Scan<'a, E: Env, const BACK: bool> {
    entries: Option<Stream<'a, E, BACK>>,
    /// The place of their leaf in its parent.
    edge: Option<Edge<'a, E>>,
}

impl<'a, E: Env, const BACK: bool> Scan<'a, E, BACK> {
    /// A scan that has no entries.
    pub(crate) const NONE: Self = Self {
        entries: None,
        edge: None,
    };

    /// Returns the first entry in this direction that meets `min..=max`, and a scan from there.
    #[inline(never)]
    pub(crate) fn find(root: &'a Root<E>, min: u64, max: u64) -> Option<(RawEntry, Self)> {
        let mut walker = Walker::<E, Parent<'a, E>>::new();
        let entry = match BACK {
            true => walker.last(root, min, max),
            false => walker.first(root, min, max),
        }?;
        let scan = walker.place.map_or(Self::NONE, |place| Self {
            entries: Some(place.at.stream_beyond()),
            edge: walker.trail.map(|parent| parent.edge(place.min)),
        });
        Some((entry, scan))
    }

    /// Returns the next entry, unless it takes a new scan to find it.
    #[inline(always)]
    pub(crate) fn next(&mut self) -> Option<RawEntry> {
        let entries = self.entries.as_mut()?;
        if entries.is_done() {
            let edge = self.edge?.sibling::<BACK>()?;
            let Link::Leaf(leaf) = edge.child() else {
                return None;
            };
            let at = Some(leaf.read()).filter(|at| !at.is_dead())?;
            (*entries, self.edge) = (at.stream(), Some(edge));
        }
        entries.next()
    }
}

impl<E: Env> Root<E> {
    /// See [`crate::tree::View::batch_end`].
    pub(crate) fn batch_end(&self, mut index: u64, entries: u32) -> Option<u64> {
        let mut later = (entries / Leaf::<E>::CAPACITY).checked_sub(1)?;
        while let Some(edge) = (self.descent(index).ok()).and_then(|way| way.finish(drop).1) {
            let siblings = edge.behind();
            let end = later
                .checked_sub(1)
                .map_or(Some(edge), |n| siblings.peek(n));
            match (end, edge.parent().bounds().1.checked_add(1)) {
                (Some(end), _) => return Some(end.bounds().1),
                (None, None) => break,
                (None, Some(next)) => (later, index) = (later - siblings.len() - 1, next),
            }
        }
        Some(u64::MAX)
    }
}
