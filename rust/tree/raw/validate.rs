// SPDX-License-Identifier: GPL-2.0

//! Checks all that must hold of a tree between writes. Writers must be excluded.

#![forbid(unsafe_code)]

use super::inner::{Edge, Inner};
use super::leaf::{Duties, Leaf};
use super::meter::{Meter, Side, Spacing};
use super::root::{Root, Top};
use super::summary::Summary;
use super::visit::Visit;
use crate::tree::{Env, Flaw, Stats};

struct Checker<S> {
    meter: Meter<S>,
    stats: Stats,
    flaw: Option<Flaw>,
    /// The first index of the node that is being checked.
    index: u64,
    depth: usize,
    previous: Option<Side>,
}

impl<S: Spacing> Checker<S> {
    fn require(&mut self, holds: bool, rule: &'static str) {
        if !holds && self.flaw.is_none() {
            let index = self.index;
            self.flaw = Some(Flaw { index, rule });
        }
    }

    /// Counts a node, and returns its bounds as its parent has them.
    fn arrive<E: Env>(&mut self, edge: Option<Edge<'_, E>>) -> (u64, u64) {
        let (min, max) = edge.map_or((0, u64::MAX), Edge::bounds);
        self.index = min;
        self.stats.nodes += 1;
        self.require(min <= max, "pivots ascend");
        (min, max)
    }

    fn inner<E: Env>(&mut self, inner: Inner<'_, E>, edge: Option<Edge<'_, E>>) {
        let (bounds, summary) = (self.arrive(edge), Summary::join(inner.summaries(), true));
        self.depth += 1;
        inner.check(|holds, rule| self.require(holds, rule));
        self.require(
            inner.bounds() == bounds,
            "a node covers what its parent says",
        );
        if let Some(edge) = edge {
            self.require(edge.summary() == summary, "a summary joins those below it");
        } else {
            self.require(inner.len() >= 2, "the root has two children");
            let knows = inner.owes_merge() == summary.is_sparse();
            self.require(knows, "the root knows of sparse leaves");
        }
    }

    fn leaf<E: Env>(&mut self, leaf: Leaf<'_, E>, edge: Option<Edge<'_, E>>) {
        let ((min, max), height) = (self.arrive(edge), self.depth + 1);
        let is_level = self.stats.leaves == 0 || self.stats.height == height;
        self.require(is_level, "leaves are level");
        self.stats.height = height;
        self.stats.leaves += 1;
        self.stats.entries += leaf.len() as usize;
        leaf.check(|holds, rule| self.require(holds, rule));

        let mut next = Some(min);
        for entry in leaf.entries() {
            let follows = next.is_some_and(|next| next <= entry.first);
            let in_order = follows && entry.first <= entry.last && entry.last <= max;
            self.require(in_order, "entries ascend inside their leaf");
            next = entry.last.checked_add(1);
        }
        // Measuring may look at the values, which are not to be trusted in a broken leaf.
        if self.flaw.is_none() {
            let (summary, duties) = (self.meter).leaf(leaf.entries(), (min, max), || self.previous);
            // A copy need not know that it abuts.
            let abuts = duties.abuts && leaf.duties().abuts;
            let duties = Duties { abuts, ..duties };
            self.require(leaf.duties() == duties, "a leaf knows its duties");
            let summary = summary.marked(leaf.marks());
            let is_true = edge.is_none_or(|edge| edge.summary().sparse(false) == summary);
            self.require(is_true, "a summary tells what its leaf holds");
            self.previous = self.meter.end(leaf).or(self.previous);
        }
    }
}

pub(crate) fn validate<E: Env>(root: &Root<E>, meter: Meter<impl Spacing>) -> Result<Stats, Flaw> {
    let mut checker = Checker {
        meter,
        stats: Stats::default(),
        flaw: None,
        index: 0,
        depth: 0,
        previous: None,
    };
    match root.get() {
        Top::Bare(bare) => checker.stats.entries = bare.entry().is_some().into(),
        Top::Node(top) => {
            top.visit_all(|visit| match visit {
                Visit::Enter(inner, edge) => checker.inner(inner, edge),
                Visit::Leaf(leaf, edge) => checker.leaf(leaf, edge),
                Visit::Leave(..) => checker.depth -= 1,
            });
            checker.require(checker.stats.entries > 0, "an empty tree has no nodes");
        }
    }
    checker.flaw.map_or(Ok(checker.stats), Err)
}
