// SPDX-License-Identifier: GPL-2.0

//! Keeps the summaries true while a tree changes. All of it is for the writer.
//!
//! Between writes every summary is exactly what [`Meter`] makes of the leaves below it, apart from
//! the sparse flag and the marks. During a write, a child is shown as occupied before it gets its
//! first entry, and as empty only after it has lost its last, so a reader never passes over an entry.
//! The same holds for each mark.

#![forbid(unsafe_code)]

use super::find::{end_before, known_end_before};
use super::inner::{Edge, Inner, Link};
use super::leaf::{Duties, Leaf};
use super::mark::Marks;
use super::meter::{measure, Holes, Meter, Spacing};
use super::root::{Root, Top};
use super::summary::Summary;
use super::visit::Visit;
use super::walk::{Path, Place, Sought, Trail, Walker};
use crate::tree::Env;

impl<S: Spacing> Meter<S> {
    /// Gives a child of the last node of `path` a summary, and carries the difference upward for as
    /// long as there is any.
    #[inline(always)]
    pub(super) fn carry<'a, E: Env>(self, path: &[Inner<'a, E>], edge: Edge<'a, E>, new: Summary) {
        let old = edge.summary();
        if new != old {
            edge.set_summary(new);
            if path.len() > 1 || old.is_sparse() != new.is_sparse() {
                self.carry_above(path, old, new);
            }
        }
    }

    /// Goes on after a child of the last node of `path` has changed from `old` to `new`.
    #[inline(never)]
    fn carry_above<E: Env>(self, mut path: &[Inner<'_, E>], mut old: Summary, mut new: Summary) {
        while let [above @ .., inner] = path {
            let Some(parent) = above.last() else {
                if old.is_sparse() != new.is_sparse() {
                    inner.set_owes_merge(inner.summaries().any(Summary::is_sparse));
                }
                return;
            };
            let edge = parent.edge(inner.bounds().1);
            let known = edge.summary();
            new = known.replace((old, new), S::ALIGNS, || inner.summaries());
            if new == known {
                return;
            }
            edge.set_summary(new);
            (path, old) = (above, known);
        }
    }

    /// Measures a leaf anew, and keeps its sparse flag and its marks. `path` leads to its parent.
    #[inline(never)]
    pub(super) fn remeasure<'a, E: Env>(
        self,
        root: &'a Root<E>,
        path: &[Inner<'a, E>],
        edge: Edge<'a, E>,
        leaf: Leaf<'a, E>,
    ) -> Summary {
        let summary = self.assign(
            leaf,
            edge.bounds(),
            #[inline(always)]
            || end_before(root, path, edge, self.spacing),
        );
        summary.keeping(edge.summary())
    }

    /// Shows an empty leaf as occupied, just before it gets an entry.
    pub(super) fn reveal<'a, E: Env>(
        self,
        root: &'a Root<E>,
        walker: &Walker<'a, E, impl Trail<'a, E>>,
        place: &Place<'a, E>,
    ) {
        let (leaf, mut spare) = (place.at.leaf(), Path::default());
        if let (path, Some(edge)) = walker.edge(root, place, &mut spare) {
            let known = edge.summary();
            // If the leaf is watched, it is measured after the edit.
            let summary = if self.keeps_gaps {
                known.occupied()
            } else {
                known.with(Summary::ANYTHING, true)
            };
            self.carry(path, edge, summary);
            leaf.set_duties(Duties {
                hidden: false,
                ..leaf.duties()
            });
        }
    }

    /// Shows the leaf of `place`, which is where `walker` stands, as having `marks`.
    #[inline(never)]
    pub(super) fn show_marks<'a, E: Env>(
        self,
        root: &'a Root<E>,
        walker: &Walker<'a, E, impl Trail<'a, E>>,
        place: &Place<'a, E>,
        marks: Marks,
    ) {
        let mut spare = Path::default();
        if let (path, Some(edge)) = walker.edge(root, place, &mut spare) {
            self.carry(path, edge, edge.summary().marked(marks));
        }
    }

    /// Measures anew the leaf that has the hole after `max`, since another entry now begins that.
    #[inline(never)]
    pub(super) fn refresh_after<'a, E: Env>(
        self,
        root: &'a Root<E>,
        ancestors: &[Inner<'a, E>],
        max: u64,
    ) {
        let mut walker = Walker::<E, Path<'a, E>>::new();
        walker.start_below(ancestors);
        let next = max
            .checked_add(1)
            .map(|next| walker.seek::<false>(root, next, Summary::is_occupied));
        if let Some(Sought::Leaf(place, Some(edge))) = next {
            if place.max != u64::MAX {
                let summary = self.remeasure(root, &walker.trail, edge, place.at.leaf());
                self.carry(&walker.trail, edge, summary);
            }
        }
    }

    /// Follows any edit of the watched leaf at which `walker` stands. `ends_leaf` is whether it may
    /// have changed the last entry.
    #[inline(never)]
    pub(super) fn follow_any<'a, E: Env>(
        self,
        root: &'a Root<E>,
        walker: &Walker<'a, E, impl Trail<'a, E>>,
        ends_leaf: bool,
    ) {
        let Some(place) = &walker.place else { return };
        let mut spare = Path::default();
        let (path, Some(edge)) = walker.edge(root, place, &mut spare) else {
            return;
        };
        if place.min != 0 {
            self.carry(
                path,
                edge,
                self.remeasure(root, path, edge, place.at.leaf()),
            );
        }
        if !ends_leaf {
            return;
        }
        // Mostly the next hole is in a sibling.
        let next = edge
            .sibling::<false>()
            .and_then(|next| next.find::<false>(Summary::is_occupied));
        match next.map(|next| (next, next.child())) {
            Some((next, _)) if next.bounds().1 == u64::MAX => {}
            Some((next, Link::Leaf(leaf))) => {
                self.carry(path, next, self.remeasure(root, path, next, leaf))
            }
            _ => self.refresh_after(root, path, place.max),
        }
    }

    /// Follows a store of one entry, or a clear, in the watched leaf at which `walker` stands.
    ///
    /// All holes that it has changed lie between the entries on both sides of its range, and after
    /// `solid`, up to which a store's range had none. A clear has made them one. A store matters only
    /// if they could have been the best of the leaf.
    #[inline(never)]
    pub(super) fn follow<'a, E: Env, const STORED: bool>(
        self,
        root: &'a Root<E>,
        walker: &Walker<'a, E, impl Trail<'a, E>>,
        solid: Option<u64>,
    ) {
        let Some(place) = &walker.place else { return };
        let after = match place.at.start(STORED.into()) {
            // Other margins can change the holes on both sides, in either direction. So can a new
            // start for the entry that follows, which the edit may have trimmed.
            _ if S::PADDED => {
                let ends_leaf = place.at.start(1 + u32::from(STORED)).is_none();
                return self.follow_any(root, walker, ends_leaf);
            }
            None => return self.follow_any(root, walker, true),
            Some(_) if place.min == 0 => return,
            Some(after) => after,
        };
        let mut spare = Path::default();
        let (path, Some(edge)) = walker.edge(root, place, &mut spare) else {
            return;
        };
        let known = edge.summary();
        let new = match solid.or_else(|| place.at.previous_end()) {
            Some(before) if !STORED => known.with(Holes::between::<S>(before, after), S::ALIGNS),
            Some(before) if Holes::are_worse::<S>(before, after, known) => return,
            _ => match known_end_before(root, path, (edge, place.at.leaf()), self.spacing) {
                Some(end) if !STORED => known.with(Holes::between::<S>(end.near, after), S::ALIGNS),
                Some(end) => measure(self.spacing, end, place.at.leaf().entries()).keeping(known),
                // The leaf has the hole at index 0, and is not measured.
                None => return,
            },
        };
        self.carry(path, edge, new);
    }

    /// Measures a whole tree, for one that begins to keep its gaps.
    #[inline(never)]
    pub(super) fn measure_all<E: Env>(self, root: &Root<E>) {
        let Top::Node(top @ Link::Inner(_)) = root.get() else {
            return;
        };
        let mut previous = None;
        top.visit_all(|visit| match visit {
            Visit::Leaf(leaf, Some(edge)) => {
                let summary = self.assign(leaf, edge.bounds(), || previous);
                edge.set_summary(summary.keeping(edge.summary()));
                previous = self.end(leaf).or(previous);
            }
            Visit::Leave(inner, Some(parent)) => {
                parent.edge(inner.bounds().1).set_summary(self.inner(inner));
            }
            _ => {}
        });
    }
}
