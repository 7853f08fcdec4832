// SPDX-License-Identifier: GPL-2.0

//! Decides, without changing anything, which nodes a splice replaces and how many it builds.
//!
//! A split, a merge, a rebalance and a store across many leaves are all the same here: new items
//! go between what is kept on both sides, this *run* is cut into nodes, and those are the new
//! items of the level above.

#![forbid(unsafe_code)]

use super::inner::{Children, Edge, Inner, Link};
use super::leaf::{Choice, Cuts, Entries, Leaf};
use super::pool::Shortage;
use super::shares::Shares;
use super::stack::Stack;
use crate::tree::Env;

/// Items of an old node that a splice keeps: entries or children.
pub(super) trait Part<'a, E: Env>: Copy {
    /// The most items in a node.
    const CAPACITY: u32;
    /// A node with fewer items takes in a neighbour.
    const MINIMUM: u32;

    /// Returns all items of a node of this kind, and their number.
    fn of(link: Link<'a, E>) -> Option<(Self, u32)>;
    fn items(&self) -> u32;
}

impl<'a, E: Env> Part<'a, E> for Entries<'a, E> {
    const CAPACITY: u32 = Leaf::<E>::CAPACITY;
    const MINIMUM: u32 = Leaf::<E>::MINIMUM;

    #[inline(always)]
    fn of(link: Link<'a, E>) -> Option<(Self, u32)> {
        match link {
            Link::Leaf(leaf) => Some((leaf.entries(), leaf.len())),
            Link::Inner(_) => None,
        }
    }

    #[inline(always)]
    fn items(&self) -> u32 {
        self.len()
    }
}

impl<'a, E: Env> Part<'a, E> for Children<'a, E> {
    const CAPACITY: u32 = Inner::<E>::CAPACITY;
    const MINIMUM: u32 = Inner::<E>::MINIMUM;

    #[inline(always)]
    fn of(link: Link<'a, E>) -> Option<(Self, u32)> {
        match link {
            Link::Inner(inner) => Some((inner.children(), inner.len())),
            Link::Leaf(_) => None,
        }
    }

    #[inline(always)]
    fn items(&self) -> u32 {
        self.len()
    }
}

/// One level of a splice.
#[derive(Clone, Copy)]
pub(super) struct Run<P> {
    /// What is kept before the new items, and after them: the rest of the two nodes at the ends,
    /// and perhaps a neighbour of one.
    pub(super) ahead: [Option<P>; 2],
    pub(super) behind: [Option<P>; 2],
    /// The range that the run covers. Every node of this level inside it is replaced.
    pub(super) min: u64,
    pub(super) max: u64,
    pub(super) len: u32,
    /// How many of them are kept before the new items, and after them.
    kept: [u32; 2],
    pub(super) shares: Shares,
}

impl<P: Copy> Run<P> {
    /// A level of `len` new items and nothing else.
    #[inline(always)]
    fn whole(len: u32) -> Self {
        Self {
            ahead: [None; 2],
            behind: [None; 2],
            min: 0,
            max: u64::MAX,
            len,
            kept: [0; 2],
            shares: Shares::even(0, 1),
        }
    }

    /// Makes a run that is still [`Run::whole`] put `added` items between `ahead` and `behind`, whose
    /// nodes cover `min..=max`.
    #[inline(always)]
    pub(super) fn begin<'a, E: Env>(
        &mut self,
        ahead: P,
        added: u32,
        behind: P,
        (min, max): (u64, u64),
    ) where
        P: Part<'a, E>,
    {
        (self.ahead[1], self.behind[0]) = (Some(ahead), Some(behind));
        (self.min, self.max) = (min, max);
        self.kept = [ahead.items(), behind.items()];
        self.len = added + self.kept[0].wrapping_add(self.kept[1]);
    }

    /// Takes in a neighbour if it `may` and that gives better nodes, and decides how they share the
    /// items. Returns the places of the first and the last old node in their parents, unless the run
    /// covers all.
    #[inline(always)]
    fn settle<'a, E: Env>(
        &mut self,
        parents: Option<[Inner<'a, E>; 2]>,
        may: bool,
    ) -> Option<[Edge<'a, E>; 2]>
    where
        P: Part<'a, E>,
    {
        let sparse = self.len < P::MINIMUM;
        let mut ends = None;
        if let Some([left, right]) = parents {
            let first = left.edge(self.min);
            // Mostly the run is of one node.
            let last = if first.bounds().1 == self.max {
                first
            } else {
                right.edge(self.max)
            };
            ends = Some([first, last]);
        }
        if let (Some([left, right]), true) = (&mut ends, may && (sparse || self.len > P::CAPACITY))
        {
            let whole = |edge: Edge<'a, E>| Some((edge, P::of(edge.child())?));
            let before = left.sibling::<true>().and_then(whole);
            let after = right.sibling::<false>().and_then(whole);
            let len = |side: Option<(_, (P, u32))>| side.map_or(u32::MAX, |(_, (_, len))| len);
            // Sharing with the emptier neighbour in place of a split keeps nodes full. But two that are
            // both full would be built again for the next item.
            let (extra, is_before) = (len(before).min(len(after)), len(before) <= len(after));
            match (before, after) {
                _ if extra > P::CAPACITY || self.len.saturating_add(extra) >= 2 * P::CAPACITY => {}
                (Some((edge, (part, _))), _) if is_before => {
                    (*left, self.ahead[0], self.min) = (edge, Some(part), edge.bounds().0);
                    (self.len, self.kept[0]) = (self.len + extra, self.kept[0].wrapping_add(extra));
                }
                (_, Some((edge, (part, _)))) => {
                    (*right, self.behind[1], self.max) = (edge, Some(part), edge.bounds().1);
                    (self.len, self.kept[1]) = (self.len + extra, self.kept[1].wrapping_add(extra));
                }
                _ => {}
            }
        }
        self.shares = match sparse {
            // A merge leaves room to spare, so that the next edit does not undo it.
            true => Shares::even(self.len, P::CAPACITY - P::CAPACITY / 7),
            false => Shares::even(self.len, P::CAPACITY),
        };
        ends.filter(|_| (self.min, self.max) != (0, u64::MAX))
    }
}

/// All levels of a splice.
pub(super) struct Plan<'a, E: Env> {
    pub(super) leaves: Run<Entries<'a, E>>,
    pub(super) cuts: Cuts,
    /// Whether a new leaf has too few entries.
    pub(super) is_sparse: bool,
    pub(super) above: Stack<Run<Children<'a, E>>>,
    /// The child whose place the result takes, unless it takes the root's.
    pub(super) target: Option<Edge<'a, E>>,
    pub(super) nodes: u32,
}

impl<'a, E: Env> Plan<'a, E> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Self {
            leaves: Run::whole(0),
            cuts: Cuts::PLAIN,
            is_sparse: false,
            above: Stack::default(),
            target: None,
            nodes: 0,
        }
    }

    /// Works up the paths to both ends, until one node takes the place of one. A tree that is left
    /// without entries gets no node. The leaves hold ranges, unless others have been `chosen`.
    #[inline(never)]
    pub(super) fn complete(
        &mut self,
        left: &[Inner<'a, E>],
        right: &[Inner<'a, E>],
        chosen: Option<Choice>,
    ) -> Result<(), Shortage> {
        let mut parents = left.iter().zip(right).map(|(&a, &b)| [a, b]).rev();
        let (leaves, full) = (&mut self.leaves, Leaf::<E>::CAPACITY);
        let overflows = leaves.len > full;
        let mut ends = leaves.settle(parents.next(), chosen.is_none());
        if ends.is_none() && leaves.len == 0 {
            return Ok(());
        }

        // Growth tends to go on where it was, so a leaf that the edit is not in is left full.
        if overflows && leaves.shares.nodes() == 2 {
            if (full..leaves.len).contains(&leaves.kept[0]) {
                leaves.shares = leaves.shares.starting_with(full);
            } else if (full..leaves.len).contains(&leaves.kept[1]) {
                leaves.shares = leaves.shares.starting_with(leaves.len - full);
            }
        }

        let (mut nodes, mut sparse) = (leaves.shares.nodes(), leaves.len < Leaf::<E>::MINIMUM);
        if let Some(choice) = chosen {
            (nodes, self.is_sparse) = (choice.leaves, choice.is_sparse);
        } else {
            let has_neighbour = leaves.ahead[0].is_some() || leaves.behind[1].is_some();
            self.cuts.share(leaves.shares, overflows, !has_neighbour);
            self.is_sparse = sparse;
        }
        self.nodes = nodes;
        loop {
            match ends {
                None if nodes == 1 => return Ok(()),
                // A sparse node that is an only child finds a neighbour once its parent has merged.
                Some([left, right]) if nodes == 1 && !sparse && left == right => {
                    self.target = Some(left);
                    return Ok(());
                }
                _ => {}
            }
            let run = (self.above.try_push(Run::whole(nodes))).ok_or(Shortage::Hopeless)?;
            if let Some([left, right]) = ends {
                let bounds = (left.parent().bounds().0, right.parent().bounds().1);
                run.begin(left.ahead(), nodes, right.behind(), bounds);
            }
            ends = run.settle(parents.next(), true);
            (nodes, sparse) = (run.shares.nodes(), run.len < Children::<E>::MINIMUM);
            self.nodes += nodes;
        }
    }

    /// Returns which children of `inner` are replaced, if that is itself, and `level` levels above the
    /// leaves' parents.
    #[inline(always)]
    pub(super) fn replaced(&self, inner: Inner<'a, E>, level: usize) -> Children<'a, E> {
        let mut children = inner.children();
        if let Some(run) = self.above.get(level) {
            // What the run keeps of a node lies at one of its ends.
            (run.ahead.iter().flatten()).for_each(|kept| children.omit::<false>(kept));
            (run.behind.iter().flatten()).for_each(|kept| children.omit::<true>(kept));
        }
        children
    }
}
