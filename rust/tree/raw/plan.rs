// SPDX-License-Identifier: GPL-2.0

//! Decides, without changing anything, which nodes a splice replaces and how many it builds.
//!
//! A split, a merge, a rebalance and a store across many leaves are all the same here: new items
//! go between what is kept on both sides, this *run* is cut into nodes, and those are the new
//! items of the level above.

#![forbid(unsafe_code)]

use super::edit::Cut;
use super::leaf::Leaf;
use super::node::{Inner, Kind};
use super::stack::Stack;
use super::MAX_DEPTH;
use crate::tree::Env;

/// The most nodes that a run is cut into: it has at most two nodes' items, and one more.
pub(super) const MAX_PIECES: usize = 3;

/// One level of a splice. Its items are all of `before`, those of `left` up to `start`, the new
/// ones, those of `right` from `end` on, and all of `after`.
#[derive(Clone, Copy)]
pub(super) struct Run<K> {
    pub(super) before: Option<K>,
    pub(super) left: K,
    pub(super) start: u32,
    pub(super) right: K,
    pub(super) end: u32,
    pub(super) after: Option<K>,
    /// The range that the run covers. Every node of this level inside it is replaced.
    pub(super) min: u64,
    pub(super) max: u64,
    pub(super) len: u32,
    pub(super) pieces: u32,
    /// The length of the first piece. The others share the rest evenly.
    pub(super) first_len: u32,
}

/// One end of a splice: a leaf, the edge of it that faces outward, and its ancestors.
pub(super) struct End<'a, 'p, E: Env> {
    pub(super) leaf: Leaf<'a, E>,
    pub(super) edge: u64,
    pub(super) path: &'p [Inner<'a, E>],
}

/// All levels of a splice.
pub(super) struct Plan<'a, E: Env> {
    pub(super) leaves: Run<Leaf<'a, E>>,
    pub(super) above: Stack<Run<Inner<'a, E>>>,
    /// The node and the rank where the result is published, unless that is the root.
    pub(super) parent: Option<(Inner<'a, E>, u32)>,
    pub(super) nodes: usize,
}

impl<K> Run<K> {
    #[inline(always)]
    fn new<'a, E: Env>(left: (K, u32), added: u32, right: (K, u32), min: u64, max: u64) -> Self
    where
        K: Kind<'a, E>,
    {
        let ((left, start), (right, end)) = (left, right);
        Self {
            before: None,
            left,
            start,
            right,
            end,
            after: None,
            min,
            max,
            len: start + added + (right.len() - end),
            pieces: 0,
            first_len: 0,
        }
    }

    fn covers_all(&self) -> bool {
        self.min == 0 && self.max == u64::MAX
    }

    /// Takes in a neighbour if that gives better nodes, and decides how to cut the run. Returns
    /// the run of the level above, if there is such a level.
    #[inline(always)]
    fn settle<'a, E: Env>(
        &mut self,
        parents: Option<(Inner<'a, E>, Inner<'a, E>)>,
    ) -> Option<Run<Inner<'a, E>>>
    where
        K: Kind<'a, E>,
    {
        let sparse = self.len < K::MINIMUM;
        let mut ranks = (0, 0);
        if let Some((left, right)) = parents {
            ranks = (left.search(self.min), right.search(self.max) + 1);
            if sparse || self.len > K::CAPACITY {
                let before = (ranks.0 > 0).then(|| left.child(ranks.0 - 1));
                let after = (ranks.1 < right.len()).then(|| right.child(ranks.1));
                let (before, after) = (before.and_then(K::from_link), after.and_then(K::from_link));
                let len = |node: Option<K>| node.map_or(u32::MAX, K::len);
                // Sharing with the emptier neighbour in place of a split keeps nodes full.
                let extra = len(before).min(len(after));
                if self.len.saturating_add(extra) <= 2 * K::CAPACITY {
                    self.len += extra;
                    if len(before) == extra {
                        ranks.0 -= 1;
                        (self.before, self.min) = (before, left.child_bounds(ranks.0).0);
                    } else {
                        (self.after, self.max) = (after, right.child_bounds(ranks.1).1);
                        ranks.1 += 1;
                    }
                }
            }
        }
        // A merge leaves room to spare, so that the next edit does not undo it.
        let room = K::CAPACITY - if sparse { K::CAPACITY / 7 } else { 0 };
        let pieces = 1 + u32::from(self.len > room) + u32::from(self.len > 2 * room);
        self.first_len = match pieces {
            1 => self.len,
            2 => self.len / 2,
            _ => self.len / 3,
        };
        self.pieces = if self.len == 0 && self.covers_all() {
            0
        } else {
            pieces
        };
        let (left, right) = parents.filter(|_| !self.covers_all())?;
        let (min, max) = (left.bounds().0, right.bounds().1);
        Some(Run::new(
            (left, ranks.0),
            pieces,
            (right, ranks.1),
            min,
            max,
        ))
    }
}

impl<'a, E: Env> Plan<'a, E> {
    /// Begins a plan to put `added` entries in the place of those that `cut` meets.
    #[inline(always)]
    pub(super) fn new(left: &End<'a, '_, E>, right: &End<'a, '_, E>, cut: Cut, added: u32) -> Self {
        let (start, end) = ((left.leaf, cut.start), (right.leaf, cut.end));
        Self {
            leaves: Run::new(start, added, end, left.edge, right.edge),
            above: Stack::new(),
            parent: None,
            nodes: 0,
        }
    }

    /// Works upward until one node takes the place of one. Says whether the tree may be that deep.
    #[inline(never)]
    pub(super) fn complete(&mut self, left: &[Inner<'a, E>], right: &[Inner<'a, E>]) -> bool {
        let mut parents = left.iter().copied().zip(right.iter().copied()).rev();
        let leaves = &mut self.leaves;
        let overflows = leaves.len > Leaf::<E>::CAPACITY;
        let mut next = leaves.settle(parents.next());

        // Growth tends to go on where it was, so a piece that the edit is not in is left full.
        let capacity = Leaf::<E>::CAPACITY;
        let ahead = leaves.before.map_or(0, Leaf::len) + leaves.start;
        let behind = leaves.after.map_or(0, Leaf::len) + (leaves.right.len() - leaves.end);
        let in_two = overflows && leaves.pieces == 2;
        if in_two && ahead >= capacity && leaves.len > ahead {
            leaves.first_len = capacity;
        } else if in_two && behind >= capacity && leaves.len > behind {
            leaves.first_len = leaves.len - capacity;
        }

        let (mut pieces, mut sparse) = (leaves.pieces, leaves.len < Leaf::<E>::MINIMUM);
        self.nodes = pieces as usize;
        while let Some(mut run) = next {
            let one_parent = run.left.bounds() == (run.min, run.max);
            // A sparse node that is an only child finds a neighbour once its parent has merged.
            if pieces == 1 && !sparse && one_parent && run.end == run.start + 1 {
                self.parent = Some((run.left, run.start));
                return true;
            }
            next = run.settle(parents.next());
            (pieces, sparse) = (run.pieces, run.len < Inner::<E>::MINIMUM);
            self.nodes += pieces as usize;
            self.above.push(run);
        }
        let new_root = usize::from(pieces > 1);
        self.nodes += new_root;
        self.above.len() + new_root <= MAX_DEPTH
    }

    /// Returns the range in which the nodes `level` levels above the leaves are replaced.
    #[inline(always)]
    pub(super) fn replaced(&self, level: usize) -> (u64, u64) {
        match level.checked_sub(1).map(|index| self.above.get(index)) {
            None => (self.leaves.min, self.leaves.max),
            Some(Some(run)) => (run.min, run.max),
            Some(None) => (0, u64::MAX),
        }
    }
}
