// SPDX-License-Identifier: GPL-2.0

//! The common splice: plain leaves of one parent become one or two, and that needs no split or merge.
//!
//! It takes the same steps as `splice.rs` and gives the same tree, but has no levels to keep. In a
//! private tree it also edits the parent in place.

use super::access::Access;
use super::content::{Content, Values};
use super::fill::seal_leaf;
use super::find::known_end_before;
use super::free::{release, retire_leaf, Reclaim};
use super::inner::{Child, Children, Edge, Inner, InnerDraft, Link, Misfit};
use super::leaf::{Cut, Entries, Leaf, PairDraft};
use super::meter::{Meter, Side, Spacing};
use super::plan::{cut, refuse, Run, Task};
use super::pool::{Pool, Shortage};
use super::root::Unrooted;
use super::summary::Summary;
use super::walk::{Path, Place, Trail};
use super::{Edit, RawEntry};
use crate::tree::Env;

/// The plan.
struct Siblings<'a, E: Env> {
    run: Run<Entries<'a, E>>,
    /// The places of the first and the last old leaf.
    ends: [Edge<'a, E>; 2],
    /// Where the edit begins, and where it ends.
    cuts: [Cut<'a, E>; 2],
    nodes: u32,
}

impl<'a, E: Env> Siblings<'a, E> {
    #[inline(always)]
    fn plan(
        (place, path): (&Place<'a, E>, &[Inner<'a, E>]),
        task: Task<Option<u64>>,
        reclaim: Reclaim,
    ) -> Option<Self> {
        let (&parent, edit) = (path.last()?, task.edit());
        if path.first()?.owes_merge() || !place.at.is_ordinary() {
            return None;
        }
        let near = cut(place, edit);
        let (mut far, mut max) = (near, place.max);
        if task.last() > place.max {
            let (edge, edit) = (parent.edge(place.min).sibling::<false>()?, edit?);
            let (Link::Leaf(leaf), (_, end)) = (edge.child(), edge.bounds()) else {
                return None;
            };
            let at = Some(leaf.peek()).filter(|at| at.is_ordinary() && edit.last <= end)?;
            (far, max) = (at.cut(edit.first, edit.last), end);
        }

        let own = edit.map_or(0, |edit| edit.value.len());
        let added = own + u32::from(near.has_head()) + u32::from(far.has_tail());
        let mut run = Run::whole(0);
        run.begin(near.ahead(), added, far.behind(), (place.min, max));
        let is_single = edit.is_some_and(|edit| edit.first == edit.last);
        if is_single && run.len > Leaf::<E>::CAPACITY {
            // They may be packed into a dense leaf.
            return None;
        }
        let ends @ [first, last] = run.settle_leaves(Some([parent; 2]), true)?;

        let leaves = run.shares.nodes();
        let children = (first.ahead().len().wrapping_add(last.behind().len())).wrapping_add(leaves);
        let least = if path.len() > 1 {
            Inner::<E>::MINIMUM
        } else {
            2
        };
        let is_plain = |part: Option<Entries<'a, E>>| part.is_none_or(|it| it.is_plain());
        let suits = (leaves == 2 || (leaves == 1 && first != last))
            && run.len >= Leaf::<E>::MINIMUM
            && (least..=Inner::<E>::CAPACITY).contains(&children)
            && is_plain(run.ahead[0])
            && is_plain(run.behind[1]);
        suits.then(|| Self {
            run,
            ends,
            cuts: [near, far],
            nodes: leaves + u32::from(reclaim != Reclaim::Now),
        })
    }

    /// Returns the places of the old leaves.
    #[inline(always)]
    fn old(&self) -> Children<'a, E> {
        self.ends[0].parent().children().between(self.ends)
    }

    /// Builds the leaves aside. `new` is what takes the place of the entries that the edit meets.
    #[inline(always)]
    fn build<S: Spacing>(
        &self,
        new: [Option<RawEntry>; 3],
        mut previous: Option<Side>,
        meter: Meter<S>,
        pool: &mut Pool<E>,
    ) -> Result<(Option<Child<'a, E>>, Child<'a, E>), Misfit> {
        let Run {
            ahead: [before, ahead],
            behind: [behind, after],
            mut min,
            max,
            shares,
            ..
        } = self.run;
        let first = match shares.nodes() {
            1 => None,
            _ => Some((pool.take().ok_or(Misfit)?, shares.quota())),
        };
        let mut pair = PairDraft::new(first, pool.take().ok_or(Misfit)?);
        pair.extend(before);
        pair.extend(ahead);
        for entry in new {
            entry.into_iter().for_each(|entry| pair.push(entry));
        }
        pair.extend(behind);
        pair.extend(after);

        let (first, last) = pair.finish().ok_or(Misfit)?;
        let first = first.map(
            #[inline(always)]
            |(draft, end)| {
                let child = seal_leaf(draft, (min, end.last), (previous, None), meter);
                (min, previous) = (end.last.wrapping_add(1), Some(meter.spacing.end_of(&end)));
                child
            },
        );
        Ok((first, seal_leaf(last, (min, max), (previous, None), meter)))
    }

    /// Builds the parent aside, with new leaves for the old ones.
    #[inline(always)]
    fn build_parent(
        &self,
        (first, last): (Option<Child<'a, E>>, Child<'a, E>),
        summarise: impl FnOnce(Inner<'a, E>) -> Summary,
        pool: &mut Pool<E>,
    ) -> Result<Child<'a, E>, Misfit> {
        let ([left, right], most) = (self.ends, Inner::<E>::CAPACITY);
        let mut draft = InnerDraft::new(pool.take().ok_or(Misfit)?, left.parent().bounds().0);
        draft.extend(&mut left.ahead(), most)?;
        first.map_or(Ok(()), |first| draft.push(first))?;
        draft.push(last)?;
        draft.extend(&mut right.behind(), most)?;
        draft.seal(summarise)
    }

    /// Frees the old leaves, and gives their entries inside `edit` to `values`.
    ///
    /// # Safety
    ///
    /// As for [`retire_leaf`], for each of them.
    #[inline(always)]
    unsafe fn retire(&self, edit: Option<Edit>, reclaim: Reclaim, values: &mut impl Values) {
        let [near, far] = self.cuts.map(Cut::leaf);
        let spans = far.link() != near.link();
        let neighbour = self.run.ahead[0].or(self.run.behind[1]);
        let removed = edit.map(|edit| (edit.first, edit.last));
        // SAFETY: The caller vouches for them, and each is passed once.
        unsafe {
            if let Some(entries) = neighbour {
                retire_leaf(entries.leaf(), None, Some(reclaim), &mut ());
            }
            retire_leaf(near, removed, Some(reclaim), values);
            if spans {
                retire_leaf(far, removed, Some(reclaim), values);
            }
        }
    }
}

impl<'a, E: Env, T: Trail<'a, E>, S: Spacing> Access<'a, '_, E, T, S> {
    /// Returns the nodes that [`Access::splice_siblings`] would take, unless it would decline.
    #[inline(never)]
    pub(super) fn count_siblings(&self, edit: Edit) -> Option<u32> {
        let (place, mut spare) = (self.walker.place.as_ref()?, Path::default());
        let path = self.walker.path(self.root, place, &mut spare);
        Some(Siblings::plan((place, path), Task::Write(edit), self.reclaim)?.nodes)
    }

    /// Does a task that begins where the walker stands, or declines it. It leaves nothing to merge.
    ///
    /// # Safety
    ///
    /// The access is exclusive, and `values` was made for this tree.
    #[inline(never)]
    pub(super) unsafe fn splice_siblings(
        &mut self,
        task: Task<Option<u64>>,
        values: &mut impl Values,
    ) -> Option<Result<(), Shortage>> {
        let (root, meter, reclaim, edit) = (self.root, self.meter, self.reclaim, task.edit());
        let (place, mut spare) = (self.walker.place.as_ref()?, Path::default());
        let path = self.walker.path(root, place, &mut spare);
        let plan = Siblings::plan((place, path), task, reclaim)?;
        let ((&parent, above), [near, far]) = (path.split_last()?, plan.cuts);

        if !self.pool.provide(plan.nodes as usize, self.flags) {
            return Some(Err(Shortage::Nodes(plan.nodes)));
        }

        let new = edit.map_or([None; 3], |edit| {
            // SAFETY: The word is that of an entry of the tree.
            let share = |word| unsafe { values.share(word) };
            let own = edit.value.map(|word| edit.map(|_| word));
            let tail = far.tail((edit.first, edit.last), share);
            [near.head(edit.first), own, tail]
        });
        let first = plan.run.ahead[0].map_or(near.leaf(), |it| it.leaf());
        let previous = match meter.keeps_gaps {
            true => known_end_before(root, path, (plan.ends[0], first), meter.spacing),
            false => None,
        };
        let target = above.last().map(|it| it.edge(plan.run.min));
        let published = plan.build(new, previous, meter, self.pool).and_then(
            #[inline(always)]
            |leaves| {
                let old = Summary::join(plan.old().map(Edge::summary), S::ALIGNS);
                let new = (leaves.0.as_ref()).map_or(leaves.1.summary, |first| {
                    first.summary.with(leaves.1.summary, S::ALIGNS)
                });
                let summarise = |inner: Inner<'a, E>| match target {
                    Some(edge) => {
                        (edge.summary()).replace((old, new), S::ALIGNS, || inner.summaries())
                    }
                    None => Summary::ANYTHING,
                };
                if reclaim == Reclaim::Now {
                    // SAFETY: There are no readers, and the plan's edges are not used again. The new
                    // leaves cover what the old ones did.
                    unsafe { Inner::exchange(plan.ends, leaves) }?;
                    target.inspect(|&edge| meter.carry(above, edge, summarise(parent)));
                    return Ok(parent);
                }
                let top = plan.build_parent(leaves, summarise, self.pool)?;
                let Link::Inner(successor) = top.link() else {
                    return Err(Misfit);
                };
                // The old leaves had entries and the new have no marks, so the summaries may follow.
                match target {
                    // SAFETY: The new parent covers what the old one did.
                    Some(edge) => unsafe {
                        edge.replace(&top);
                        meter.carry(above, edge, top.summary);
                    },
                    None => root.set(Unrooted::new(top)?),
                }
                Ok(successor)
            },
        );
        let successor = match published {
            Ok(successor) => successor,
            Err(misfit) => return Some(Err(refuse(misfit))),
        };
        self.walker.climb(1);
        self.walker.trail.enter(successor);
        let is_empty = |part: Option<Entries<'a, E>>| part.is_none_or(|it| it.is_empty());
        if meter.keeps_gaps && edit.is_some() && plan.run.behind.into_iter().all(is_empty) {
            meter.refresh_after(root, self.walker.trail.ancestors(), plan.run.max);
        }

        // SAFETY: The new nodes have taken the place of these, and hold none of the entries inside the
        // range. The walker has forgotten them.
        unsafe {
            if reclaim != Reclaim::Now {
                parent.kill();
                release(parent.node(), reclaim);
            }
            plan.retire(edit, reclaim, values);
        }
        Some(Ok(()))
    }
}
