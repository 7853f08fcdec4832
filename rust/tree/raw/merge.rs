// SPDX-License-Identifier: GPL-2.0

//! Giving back the nodes that a tree no longer needs.
//!
//! A merge takes new nodes, and a removal must work without any. So a leaf that cannot be merged
//! now is flagged as sparse in its summary, and each later removal or splice merges one of those.
//!
//! A sparse leaf whose neighbours are all large, and so dense, stays: they pay for it.

use super::access::Access;
use super::find::neighbour;
use super::inner::{Edge, Link};
use super::leaf::Leaf;
use super::mark::Marks;
use super::meter::Spacing;
use super::plan::Task;
use super::pool::Pool;
use super::root::{Bare, Top};
use super::splice::Fill;
use super::summary::Summary;
use super::walk::{Path, Place, Sought, Trail, Walker};
use super::NODES_PER_LEVEL;
use crate::tree::Env;

/// What came of looking at a leaf.
enum Merged {
    /// It needs nothing more.
    Done,
    /// The leaf that took its place is sparse too.
    Partly,
    /// It stays sparse, and has been flagged.
    Postponed,
}

impl<'a, E: Env, T: Trail<'a, E>, S: Spacing> Access<'a, '_, E, T, S> {
    /// Merges the leaf at `sparse`, which a write has just left so, and then a flagged one. Frees the
    /// nodes if the tree needs none. Says whether there was memory for all that it tried.
    ///
    /// A merge is optional, so it leaves alone what was reserved for other writes. If nothing may be
    /// allocated, it has what is left of this write's share, of which `used` nodes are gone.
    ///
    /// # Safety
    ///
    /// The access is exclusive.
    #[inline(never)]
    pub(super) unsafe fn merge(
        self,
        sparse: Option<u64>,
        used: usize,
        shrink_to_root: bool,
    ) -> bool {
        let (reserved, mut share) = (self.pool, Pool::new());
        if self.flags.is_none() {
            let most = NODES_PER_LEVEL * self.root.height() as usize;
            share = reserved.split_off(most.saturating_sub(used));
        }
        let pool = &mut share;
        // SAFETY: The caller vouches for the access.
        let had_memory = unsafe { Access { pool, ..self }.merge_leaves(sparse, shrink_to_root) };
        if self.flags.is_none() {
            reserved.absorb(share);
        }
        had_memory
    }

    /// # Safety
    ///
    /// The access is exclusive.
    #[inline(always)]
    unsafe fn merge_leaves(&mut self, mut sparse: Option<u64>, shrink_to_root: bool) -> bool {
        if let Some((bare, marks)) = sparse.and_then(|at| self.without_nodes(at, shrink_to_root)) {
            // SAFETY: The caller vouches for the access, and the entries stay as they are.
            unsafe { self.replace_all(bare.into(), marks, &mut ()) };
            return true;
        }
        // The number of merges is fixed, so that a write stays logarithmic.
        let (mut left, mut had_memory) = (1 + u32::from(sparse.is_some()), true);
        loop {
            let flagged = || (left > 0 && self.root.owes_merge()).then(|| self.flagged())?;
            let Some(index) = sparse.take().or_else(flagged) else {
                break;
            };
            // SAFETY: The caller vouches for the access.
            match unsafe { self.merge_leaf(index, left > 0) } {
                Merged::Done => {}
                Merged::Partly => sparse = Some(index),
                Merged::Postponed => {
                    had_memory = left == 0;
                    break;
                }
            }
            left = left.saturating_sub(1);
        }
        // Merges may have left one leaf.
        if shrink_to_root && matches!(self.root.get(), Top::Node(Link::Leaf(_))) {
            if let Some((bare, marks)) = self.without_nodes(0, true) {
                // SAFETY: As above.
                unsafe { self.replace_all(bare.into(), marks, &mut ()) };
            }
        }
        self.walker.climb(0);
        had_memory
    }

    /// Returns the tree if it needs no nodes, given that the leaf at `index` is the last to lose any
    /// entries.
    #[inline(never)]
    fn without_nodes(&mut self, index: u64, shrink_to_root: bool) -> Option<(Bare, Marks)> {
        let place = *self.walker.relocate(self.root, index).ok()?;
        let (root, ancestors, leaf) = (self.root, self.walker.trail.ancestors(), place.at.leaf());
        match leaf.len() {
            0 => (neighbour::<E, true>(root, ancestors, place.bounds()).is_none()
                && neighbour::<E, false>(root, ancestors, place.bounds()).is_none())
            .then_some((Bare::EMPTY, Marks::NONE)),
            1 if shrink_to_root && place.is_root() => {
                Some((Bare::of(leaf.last_entry()?)?, leaf.marks()))
            }
            _ => None,
        }
    }

    /// Returns an index of the first leaf that is flagged as sparse.
    #[cold]
    #[inline(never)]
    fn flagged(&self) -> Option<u64> {
        match Walker::<E, Path<'a, E>>::new().seek::<false>(self.root, 0, Summary::is_sparse) {
            Sought::Leaf(place, _) => Some(place.min),
            Sought::Nothing | Sought::Bare(_) => None,
        }
    }

    /// # Safety
    ///
    /// The access is exclusive.
    #[inline(always)]
    unsafe fn merge_leaf(&mut self, index: u64, may_merge: bool) -> Merged {
        let place = match self.walker.relocate(self.root, index) {
            Ok(place) if !place.is_root() => *place,
            _ => return Merged::Done,
        };
        let is_sparse = place.at.leaf().len() < Leaf::<E>::MINIMUM && !self.is_wedged(&place);
        if is_sparse && may_merge {
            let last = match place.at.is_empty() {
                true => self.go_to_empty_run(&place),
                false => index,
            };
            // SAFETY: The caller vouches for the access, and no entry leaves the tree.
            match unsafe { self.splice(Task::<Option<u64>>::Merge { last }, &mut ()) } {
                Ok(Fill::Enough) => return Merged::Done,
                Ok(Fill::Sparse(_)) => return Merged::Partly,
                Err(_) => {}
            }
        }
        self.flag(index, is_sparse);
        match is_sparse {
            true => Merged::Postponed,
            false => Merged::Done,
        }
    }

    /// Whether the leaf has a neighbour in its parent, and none that it could merge with.
    #[inline(never)]
    fn is_wedged(&self, place: &Place<'a, E>) -> bool {
        let Some(edge) = self.walker.edge(self.root, place, &mut Path::default()).1 else {
            return false;
        };
        let is_large = |edge: Edge<'a, E>| matches!(edge.child(), Link::Leaf(it) if it.is_large());
        let (before, after) = (edge.sibling::<true>(), edge.sibling::<false>());
        before.is_none_or(is_large) && after.is_none_or(is_large) && before.or(after).is_some()
    }

    /// Moves from an empty leaf to the first of the empty siblings around it, and returns the last
    /// index that they cover. So one splice takes them all.
    #[inline(never)]
    fn go_to_empty_run(&mut self, place: &Place<'a, E>) -> u64 {
        fn end<E: Env, const BACK: bool>(mut edge: Edge<'_, E>) -> (u64, u64) {
            while let Some(next) = edge
                .sibling::<BACK>()
                .filter(|next| !next.summary().is_occupied())
            {
                edge = next;
            }
            edge.bounds()
        }

        let (first, last) = match self.walker.edge(self.root, place, &mut Path::default()).1 {
            Some(edge) => (end::<E, true>(edge).0, end::<E, false>(edge).1),
            None => place.bounds(),
        };
        _ = self.walker.relocate(self.root, first);
        last
    }

    /// Tells the summaries whether the leaf at `index` is sparse, and whether it is empty.
    #[cold]
    #[inline(never)]
    fn flag(&mut self, index: u64, is_sparse: bool) {
        let Ok(&mut place) = self.walker.relocate(self.root, index) else {
            return;
        };
        let mut spare = Path::default();
        if let (path, Some(edge)) = self.walker.edge(self.root, &place, &mut spare) {
            // A tree that keeps its gaps has measured the leaf already.
            let summary = match self.meter.keeps_gaps {
                true => edge.summary(),
                false => (self.meter.assign(place.at.leaf(), place.bounds(), || None))
                    .keeping(edge.summary()),
            };
            self.meter.carry(path, edge, summary.sparse(is_sparse));
        }
    }
}
