// SPDX-License-Identifier: GPL-2.0

//! Decides, without changing anything, which nodes a splice replaces and how many it builds.
//!
//! A split, a merge, a rebalance and a store across many leaves are all the same here: new items
//! go between what is kept on both sides, this *run* is cut into nodes, and those are the new
//! items of the level above.

#![forbid(unsafe_code)]

use super::inner::{Children, Edge, Inner, Link, Misfit};
use super::leaf::{Choice, Cut, Cuts, Entries, Leaf};
use super::pool::Shortage;
use super::shares::Shares;
use super::stack::Stack;
use super::walk::Place;
use crate::tree::{Entry, Env};

/// What a splice is to do, from where the walker stands.
#[derive(Clone, Copy)]
pub(super) enum Task<C> {
    Write(Entry<C>),
    /// Builds the leaves up to the one at `last` anew, all but that one being empty. If they are sparse
    /// together, they take in a neighbour.
    Merge {
        last: u64,
    },
}

impl<C> Task<C> {
    #[inline(always)]
    pub(super) fn edit(self) -> Option<Entry<C>> {
        match self {
            Self::Write(edit) => Some(edit),
            Self::Merge { .. } => None,
        }
    }

    #[inline(always)]
    pub(super) fn last(self) -> u64 {
        match self {
            Self::Write(Entry { last, .. }) | Self::Merge { last } => last,
        }
    }
}

/// Returns where an edit cuts into a leaf at one of its ends. Without one, every entry stays.
#[inline(always)]
pub(super) fn cut<'a, E: Env, C>(place: &Place<'a, E>, edit: Option<Entry<C>>) -> Cut<'a, E> {
    match edit {
        Some(edit) => place.at.cut(edit.first, edit.last),
        None => place.at.before_all(),
    }
}

/// Refuses a write whose plan was wrong. What it had built leaks, and the tree is as it was.
#[cold]
pub(super) fn refuse(_: Misfit) -> Shortage {
    debug_assert!(false, "a splice builds what it planned");
    Shortage::Hopeless
}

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
    pub(super) fn whole(len: u32) -> Self {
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

impl<'a, E: Env> Run<Entries<'a, E>> {
    /// As [`Run::settle`], for leaves.
    #[inline(always)]
    pub(super) fn settle_leaves(
        &mut self,
        parents: Option<[Inner<'a, E>; 2]>,
        may: bool,
    ) -> Option<[Edge<'a, E>; 2]> {
        let overflows = self.len > Leaf::<E>::CAPACITY;
        let ends = self.settle(parents, may);
        // Growth tends to go on where it was, so a leaf that the edit is not in is left full. A
        // neighbour keeps a slot, or writes to it and to this leaf would push entries to and fro.
        if overflows && self.shares.nodes() == 2 {
            let most = Leaf::<E>::CAPACITY - u32::from(self.has_neighbour());
            if (most..self.len).contains(&self.kept[0]) {
                self.shares = self.shares.starting_with(most);
            } else if (most..self.len).contains(&self.kept[1]) {
                self.shares = self.shares.starting_with(self.len - most);
            }
        }
        ends
    }

    #[inline(always)]
    fn has_neighbour(&self) -> bool {
        self.ahead[0].is_some() || self.behind[1].is_some()
    }
}

/// What is remembered of a [`Run`] of children. It is small, since a stack has one for each level.
pub(super) struct Level<'a, E: Env> {
    /// The first and the last child that are replaced, unless all are.
    ends: Option<[Edge<'a, E>; 2]>,
    /// The neighbours that were taken in.
    before: Option<Inner<'a, E>>,
    after: Option<Inner<'a, E>>,
    pub(super) shares: Shares,
}

impl<'a, E: Env> Level<'a, E> {
    /// Returns the first index that the level covers.
    #[inline(always)]
    pub(super) fn min(&self) -> u64 {
        let first = self.before.or(self.ends.map(|[left, _]| left.parent()));
        first.map_or(0, |first| first.bounds().0)
    }

    /// Returns what is kept before the new children.
    #[inline(always)]
    pub(super) fn ahead(&self) -> [Option<Children<'a, E>>; 2] {
        [
            self.before.map(Inner::children),
            self.ends.map(|[left, _]| left.ahead()),
        ]
    }

    /// Returns what is kept after them.
    #[inline(always)]
    pub(super) fn behind(&self) -> [Option<Children<'a, E>>; 2] {
        [
            self.ends.map(|[_, right]| right.behind()),
            self.after.map(Inner::children),
        ]
    }
}

/// All levels of a splice.
pub(super) struct Plan<'a, E: Env> {
    pub(super) leaves: Run<Entries<'a, E>>,
    pub(super) cuts: Cuts,
    /// The place of the first old leaf, unless the run covers all.
    pub(super) first: Option<Edge<'a, E>>,
    /// An index of a new leaf that has too few entries.
    pub(super) sparse: Option<u64>,
    pub(super) above: Stack<Level<'a, E>>,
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
            first: None,
            sparse: None,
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
        let leaves = &mut self.leaves;
        let overflows = leaves.len > Leaf::<E>::CAPACITY;
        let mut ends = leaves.settle_leaves(parents.next(), chosen.is_none());
        self.first = ends.map(|[left, _]| left);
        if ends.is_none() && leaves.len == 0 {
            return Ok(());
        }

        let (mut nodes, mut sparse) = (leaves.shares.nodes(), leaves.len < Leaf::<E>::MINIMUM);
        if let Some(choice) = chosen {
            (nodes, self.sparse) = (choice.leaves, choice.sparse);
        } else {
            self.cuts
                .share(leaves.shares, overflows, !leaves.has_neighbour());
            self.sparse = sparse.then_some(leaves.min);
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
            let (mut run, below) = (Run::<Children<'a, E>>::whole(nodes), ends);
            if let Some([left, right]) = below {
                let bounds = (left.parent().bounds().0, right.parent().bounds().1);
                run.begin(left.ahead(), nodes, right.behind(), bounds);
            }
            ends = run.settle(parents.next(), true);
            let level = Level {
                ends: below,
                before: run.ahead[0].map(|all| all.parent()),
                after: run.behind[1].map(|all| all.parent()),
                shares: run.shares,
            };
            self.above.try_push(level).ok_or(Shortage::Hopeless)?;
            (nodes, sparse) = (run.shares.nodes(), run.len < Children::<E>::MINIMUM);
            self.nodes += nodes;
        }
    }

    /// Returns which children of `inner` are replaced, if that is itself, and `level` levels above the
    /// leaves' parents.
    #[inline(always)]
    pub(super) fn replaced(&self, inner: Inner<'a, E>, level: usize) -> Children<'a, E> {
        // The other nodes of the level may have been freed, so they are only compared.
        let is_this = |other: Inner<'a, E>| other.is(inner);
        let (children, level) = (inner.children(), self.above.get(level));
        match level.map(|level| (level.ends, [level.before, level.after])) {
            Some((_, neighbours)) if neighbours.into_iter().flatten().any(is_this) => {
                children.none()
            }
            Some((Some(ends), _)) => children.between(ends),
            _ => children,
        }
    }
}
