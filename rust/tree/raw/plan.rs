// SPDX-License-Identifier: GPL-2.0

//! Decides, without changing anything, which nodes a splice replaces and how many it builds.
//!
//! A split, a merge, a rebalance and a store across many leaves are all the same here: new items
//! go between what is kept on both sides, this *run* is cut into nodes, and those are the new
//! items of the level above.

#![forbid(unsafe_code)]

use super::leaf::Leaf;
use super::node::{Inner, Kind};
use super::stack::Stack;
use super::{Shortage, MAX_DEPTH};
use crate::tree::Env;

/// The items of a node from one rank up to another.
pub(super) type Part<K> = (K, u32, u32);

/// One level of a splice.
#[derive(Clone, Copy)]
pub(super) struct Run<K> {
    /// What is kept before the new items, and after them: the rest of the two nodes at the ends,
    /// and perhaps a neighbour of one.
    pub(super) ahead: [Option<Part<K>>; 2],
    pub(super) behind: [Option<Part<K>>; 2],
    /// The range that the run covers. Every node of this level inside it is replaced.
    pub(super) min: u64,
    pub(super) max: u64,
    pub(super) len: u32,
    pub(super) pieces: u32,
}

/// All levels of a splice.
pub(super) struct Plan<'a, E: Env> {
    pub(super) leaves: Run<Leaf<'a, E>>,
    /// The length of the first new leaf. Other nodes share their level's items evenly.
    pub(super) first_len: u32,
    pub(super) above: Stack<Run<Inner<'a, E>>>,
    /// The node and the rank where the result is published, unless that is the root.
    pub(super) parent: Option<(Inner<'a, E>, u32)>,
    pub(super) nodes: usize,
}

fn count<K: Copy>(parts: &[Option<Part<K>>; 2]) -> u32 {
    let len = |part: Option<Part<K>>| part.map_or(0, |(_, start, end)| end.wrapping_sub(start));
    len(parts[0]).wrapping_add(len(parts[1]))
}

impl<'a, K: Kind<'a>> Run<K> {
    /// A level of `len` new items and nothing else.
    pub(super) fn whole(len: u32) -> Self {
        Self {
            ahead: [None; 2],
            behind: [None; 2],
            min: 0,
            max: u64::MAX,
            len,
            pieces: 0,
        }
    }

    /// Puts `added` items between those of `left` before `start` and those of `right` from `end`
    /// on. The nodes come with the edge that faces outward.
    #[inline(always)]
    pub(super) fn between(left: (K, u32, u64), added: u32, right: (K, u32, u64)) -> Self {
        let ((left, start, min), (right, end, max)) = (left, right);
        Self {
            ahead: [None, Some((left, 0, start))],
            behind: [Some((right, end, right.len())), None],
            min,
            max,
            ..Self::whole(start + added + (right.len() - end))
        }
    }

    /// Takes in a neighbour if that gives better nodes, and decides how many there will be. Returns
    /// the run of the level above, if there is such a level.
    #[inline(always)]
    fn settle(
        &mut self,
        parents: Option<[Inner<'a, K::Env>; 2]>,
    ) -> Option<Run<Inner<'a, K::Env>>> {
        let sparse = self.len < K::MINIMUM;
        let (mut start, mut end) = (0, 0);
        if let Some([left, right]) = parents {
            (start, end) = (left.search(self.min), right.search(self.max) + 1);
            if sparse || self.len > K::CAPACITY {
                let all = |link| K::from_link(link).map(|node| (node, 0, node.len()));
                let before = (start > 0).then(|| left.child(start - 1)).and_then(all);
                let after = (end < right.len()).then(|| right.child(end)).and_then(all);
                let len = |part: Option<Part<K>>| part.map_or(u32::MAX, |(.., len)| len);
                // Sharing with the emptier neighbour in place of a split keeps nodes full.
                let extra = len(before).min(len(after));
                if self.len.saturating_add(extra) <= 2 * K::CAPACITY {
                    self.len += extra;
                    if len(before) == extra {
                        start -= 1;
                        (self.ahead[0], self.min) = (before, left.child_bounds(start).0);
                    } else {
                        (self.behind[1], self.max) = (after, right.child_bounds(end).1);
                        end += 1;
                    }
                }
            }
        }
        self.pieces = match sparse {
            // A merge leaves room to spare, so that the next edit does not undo it.
            true => self.len.div_ceil(K::CAPACITY - K::CAPACITY / 7),
            false => self.len.div_ceil(K::CAPACITY),
        };
        let Some([left, right]) = parents.filter(|_| (self.min, self.max) != (0, u64::MAX)) else {
            return (self.pieces > 1).then(|| Run::whole(self.pieces));
        };
        // Even without items, a node must cover the range.
        self.pieces = self.pieces.max(1);
        let (left, right) = (
            (left, start, left.bounds().0),
            (right, end, right.bounds().1),
        );
        Some(Run::between(left, self.pieces, right))
    }
}

impl<'a, E: Env> Plan<'a, E> {
    pub(super) fn new(leaves: Run<Leaf<'a, E>>) -> Self {
        Self {
            leaves,
            first_len: 0,
            above: Stack::default(),
            parent: None,
            nodes: 0,
        }
    }

    /// Works up the paths to both ends, until one node takes the place of one. It fails if the
    /// tree would grow too deep.
    #[inline(never)]
    pub(super) fn complete(
        &mut self,
        left: &[Inner<'a, E>],
        right: &[Inner<'a, E>],
    ) -> Result<(), Shortage> {
        let mut parents = left.iter().zip(right).map(|(&a, &b)| [a, b]).rev();
        let (leaves, full) = (&mut self.leaves, Leaf::<E>::CAPACITY);
        let overflows = leaves.len > full;
        let mut next = leaves.settle(parents.next());

        // Growth tends to go on where it was, so a piece that the edit is not in is left full.
        let fills = |parts| overflows && (full..leaves.len).contains(&count(parts));
        self.first_len = match leaves.pieces {
            0 | 1 => leaves.len,
            2 if fills(&leaves.ahead) => full,
            2 if fills(&leaves.behind) => leaves.len - full,
            pieces => leaves.len / pieces,
        };

        let (mut pieces, mut sparse) = (leaves.pieces, leaves.len < Leaf::<E>::MINIMUM);
        self.nodes = pieces as usize;
        while let Some(mut run) = next {
            // A sparse node that is an only child finds a neighbour once its parent has merged.
            if let (1, false, Some((parent, _, rank))) = (pieces, sparse, run.ahead[1]) {
                if parent.bounds().1 == run.max && parent.len() == run.len {
                    self.parent = Some((parent, rank));
                    break;
                }
            }
            if self.above.len() == MAX_DEPTH {
                return Err(Shortage::HOPELESS);
            }
            next = run.settle(parents.next());
            (pieces, sparse) = (run.pieces, run.len < Inner::<E>::MINIMUM);
            self.nodes += pieces as usize;
            self.above.push(run);
        }
        Ok(())
    }

    /// Returns the range in which the nodes `level` levels above the leaves are replaced.
    pub(super) fn replaced(&self, level: usize) -> (u64, u64) {
        match level.checked_sub(1).map(|index| self.above.get(index)) {
            None => (self.leaves.min, self.leaves.max),
            Some(Some(run)) => (run.min, run.max),
            Some(None) => (0, u64::MAX),
        }
    }
}
