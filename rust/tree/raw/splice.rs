// SPDX-License-Identifier: GPL-2.0

//! Every change of structure, in five steps: plan, reserve, build, publish, retire.
//!
//! Only the first two can refuse, and nothing has changed by then. Most are left to `siblings.rs`.

use super::access::Access;
use super::content::{Content, Values};
use super::fill::{Filling, Leaves, Levels};
use super::find::end_before;
use super::free::retire;
use super::inner::{Child, Inner, Link, Misfit};
use super::leaf::{Choice, Cuts, Leaf, Source};
use super::mark::Marks;
use super::meter::{Meter, Side, Spacing};
use super::plan::{cut, refuse, Plan, Task};
use super::pool::{Pool, Shortage};
use super::root::{Bare, Root, Top, Unrooted};
use super::walk::{Path, Place, Trail, Walker};
use super::{Edit, RawEntry};
use crate::tree::{Entry, Env};

/// The new entries of a splice: an edit's own, between what is left of two that it cuts.
struct NewEntries<C> {
    head: Option<RawEntry>,
    edit: Option<Entry<C>>,
    tail: Option<RawEntry>,
    /// Those of the head and of the tail.
    marks: [Marks; 2],
    /// Whether the head and the tail come from one entry, so that the tail needs a word of its own.
    cuts_in_two: bool,
    /// Whether no old entry follows them in their leaf.
    ends_leaf: bool,
    /// The end of the entry before the new leaves, if holes are measured.
    previous: Option<Side>,
}

impl<C: Content> NewEntries<C> {
    #[inline(always)]
    fn of(edit: Option<Entry<C>>) -> Self {
        Self {
            head: None,
            edit,
            tail: None,
            marks: [Marks::NONE; 2],
            cuts_in_two: false,
            ends_leaf: false,
            previous: None,
        }
    }

    #[inline(always)]
    fn len(&self) -> u32 {
        let remnants = u32::from(self.head.is_some()) + u32::from(self.tail.is_some());
        self.edit.map_or(0, |edit| edit.value.len()) + remnants
    }

    /// Whether they may be single indices.
    #[inline(always)]
    fn may_be_dense(&self) -> bool {
        (self.edit).is_some_and(|edit| edit.first == edit.last || edit.value.len() > 1)
    }

    /// Gives a plan whose leaves have just been begun dense ones, if it should have any.
    #[inline(never)]
    fn choose<E: Env>(&self, plan: &mut Plan<'_, E>) -> Option<Choice> {
        let run = Source {
            ahead: plan.leaves.ahead[1],
            added: self.len(),
            behind: plan.leaves.behind[0],
            bounds: (plan.leaves.min, plan.leaves.max),
        };
        plan.cuts.choose(run, |each| {
            self.head.into_iter().for_each(&mut *each);
            if let Some(edit) = self.edit {
                C::for_each(edit, &mut *each);
            }
            self.tail.into_iter().for_each(each);
        })
    }
}

/// What a splice has taken out of the tree.
struct Published<'a, E: Env> {
    old: Top<'a, E>,
    /// The levels of inner nodes from there down.
    height: usize,
    trail: Ancestors<'a, E>,
}

/// The nodes above those that a splice has replaced.
enum Ancestors<'a, E: Env> {
    Kept,
    /// There were none, and this is the new root if it is an inner node.
    New(Option<Inner<'a, E>>),
}

/// How a splice has left the leaves that it built.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fill {
    Enough,
    /// The one at this index has too few entries.
    Sparse(u64),
}

impl<'a, E: Env, T: Trail<'a, E>, S: Spacing> Access<'a, '_, E, T, S> {
    /// Returns the nodes that [`Access::splice`] would take.
    #[inline(always)]
    pub(super) fn count(&self, edit: Entry<impl Content>) -> Shortage {
        match simple(edit).and_then(|edit| self.count_siblings(edit)) {
            Some(nodes) => Shortage::Nodes(nodes),
            None => self.count_levels(edit),
        }
    }

    #[inline(never)]
    fn count_levels(&self, edit: Entry<impl Content>) -> Shortage {
        let (mut plan, mut spare) = (Plan::new(), Path::default());
        let planned = self
            .walker
            .place
            .as_ref()
            .ok_or(Shortage::Hopeless)
            .and_then(|place| {
                let path = self.walker.path(self.root, place, &mut spare);
                self.plan(
                    &mut plan,
                    &mut NewEntries::of(Some(edit)),
                    (place, path),
                    Task::Write(edit),
                )
            });
        planned.err().unwrap_or(Shortage::Nodes(plan.nodes))
    }

    /// Does a task that begins where the walker stands, in a leaf.
    ///
    /// # Safety
    ///
    /// The access is exclusive, and `values` was made for this tree.
    #[inline(always)]
    pub(super) unsafe fn splice(
        &mut self,
        task: Task<impl Content>,
        values: &mut impl Values,
    ) -> Result<Fill, Shortage> {
        let simple = match task {
            Task::Write(edit) => simple(edit).map(Task::Write),
            Task::Merge { last } => Some(Task::Merge { last }),
        };
        // SAFETY: The caller vouches for both.
        unsafe {
            match simple.and_then(|task| self.splice_siblings(task, values)) {
                Some(done) => done.map(|()| Fill::Enough),
                None => self.splice_levels(task, values),
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Access::splice`].
    #[inline(never)]
    unsafe fn splice_levels(
        &mut self,
        task: Task<impl Content>,
        values: &mut impl Values,
    ) -> Result<Fill, Shortage> {
        let (root, meter, mut spare) = (self.root, self.meter, Path::default());
        let place = self.walker.place.as_ref().ok_or(Shortage::Hopeless)?;
        let path = self.walker.path(root, place, &mut spare);

        let mut plan = Plan::new();
        let mut new = NewEntries::of(task.edit());
        self.plan(&mut plan, &mut new, (place, path), task)?;
        let (min, max) = (plan.leaves.min, plan.leaves.max);

        reserve(&plan, self.pool, self.flags)?;

        if let (Some(tail), true) = (&mut new.tail, new.cuts_in_two) {
            // SAFETY: The word is that of an entry of the tree.
            tail.value = unsafe { values.share(tail.value) };
        }
        if let (true, Some(first)) = (meter.keeps_gaps, plan.first) {
            new.previous = end_before(root, path, first, meter.spacing);
        }
        let top = build(&mut plan, &new, meter, self.pool).map_err(refuse)?;

        // SAFETY: The nodes have been built by the plan, which was made along this path.
        let Published { old, height, trail } =
            unsafe { publish(root, meter, &plan, path, top) }.map_err(refuse)?;
        match trail {
            Ancestors::Kept => self.walker.climb(height),
            Ancestors::New(top) => {
                self.walker.reset();
                top.into_iter().for_each(|top| self.walker.trail.enter(top));
            }
        }
        if meter.keeps_gaps && new.ends_leaf && max != u64::MAX {
            meter.refresh_after(root, self.walker.trail.ancestors(), max);
        }

        if let Top::Node(old) = old {
            let replaced = |inner, depth| plan.replaced(inner, height.wrapping_sub(depth + 1));
            let range = new.edit.map(|edit| (edit.first, edit.last));
            // SAFETY: These are the nodes whose place the new ones have taken, which hold none of
            // the entries inside the range. The walker has forgotten them.
            unsafe { retire(old, replaced, (min, max), range, self.reclaim, values) };
        }
        Ok(plan.sparse.map_or(Fill::Enough, Fill::Sparse))
    }

    /// Plans in place, since a plan is too large to be copied about on a kernel stack.
    #[inline(always)]
    fn plan<C: Content>(
        &self,
        plan: &mut Plan<'a, E>,
        new: &mut NewEntries<C>,
        (place, path): (&Place<'a, E>, &[Inner<'a, E>]),
        task: Task<C>,
    ) -> Result<(), Shortage> {
        let (edit, last) = (task.edit(), task.last());
        let near = cut(place, edit);
        let (mut far, mut max, mut far_path) = (near, place.max, path);
        let mut far_walker = Walker::<E, Path<'a, E>>::new();
        if last > place.max {
            far_walker.start_below(path);
            if let Ok(end) = far_walker.locate(self.root, last) {
                (far, max) = (cut(end, edit), end.max);
            }
            far_path = &far_walker.trail;
        }
        if let Some(edit) = edit {
            new.head = near.head(edit.first);
            new.tail = far.tail((edit.first, edit.last), |word| {
                new.cuts_in_two = true;
                word
            });
            new.marks = [near.marks::<false>(), far.marks::<true>()];
            new.ends_leaf = far.behind().is_empty();
        }
        plan.leaves
            .begin(near.ahead(), new.len(), far.behind(), (place.min, max));
        let is_special = Cuts::heeds(near.leaf())
            || Cuts::heeds(far.leaf())
            || (new.may_be_dense() && plan.leaves.len > Leaf::<E>::CAPACITY);
        let chosen = is_special.then(|| new.choose(plan)).flatten();
        plan.complete(path, far_path, chosen)
    }

    /// Returns the first nodes of a tree, which hold `old` and then the entries of `edit`.
    #[inline(never)]
    pub(super) fn first_nodes(
        self,
        old: Option<(RawEntry, Marks)>,
        edit: Option<Entry<impl Content>>,
    ) -> Result<Unrooted<E>, Shortage> {
        let mut plan = Plan::new();
        let new = plan_first(&mut plan, old, edit)?;
        reserve(&plan, self.pool, self.flags)?;
        let top = build(&mut plan, &new, self.meter, self.pool);
        top.and_then(whole_tree).map_err(refuse)
    }
}

/// Returns an edit that is a clear, or a store of one entry.
#[inline(always)]
fn simple(edit: Entry<impl Content>) -> Option<Edit> {
    let word = edit.value.word();
    debug_assert!(word.is_none() || !edit.value.has_marks());
    (word.is_some() || edit.value.len() == 0).then(|| edit.map(|_| word))
}

/// Returns the nodes that [`Access::first_nodes`] would take.
#[inline(never)]
pub(super) fn count_first<E: Env>(
    old: Option<(RawEntry, Marks)>,
    edit: Option<Entry<impl Content>>,
) -> Shortage {
    let mut plan = Plan::<E>::new();
    let planned = plan_first(&mut plan, old, edit);
    planned.err().unwrap_or(Shortage::Nodes(plan.nodes))
}

#[inline(always)]
fn plan_first<E: Env, C: Content>(
    plan: &mut Plan<'_, E>,
    old: Option<(RawEntry, Marks)>,
    edit: Option<Entry<C>>,
) -> Result<NewEntries<C>, Shortage> {
    let mut new = NewEntries::of(edit);
    if let Some((entry, marks)) = old {
        (new.head, new.marks[0]) = (Some(entry), marks);
    }
    plan.leaves.len = new.len();
    let overflows = new.len() > Leaf::<E>::CAPACITY;
    let chosen = overflows.then(|| new.choose(plan)).flatten();
    plan.complete(&[], &[], chosen)?;
    Ok(new)
}

#[inline(always)]
fn reserve<E: Env>(
    plan: &Plan<'_, E>,
    pool: &mut Pool<E>,
    flags: Option<E::Flags>,
) -> Result<(), Shortage> {
    let provided = pool.provide(plan.nodes as usize, flags);
    provided.then_some(()).ok_or(Shortage::Nodes(plan.nodes))
}

/// Builds all nodes aside, and returns the top one, or none for a tree that is left empty.
#[inline(never)]
fn build<'a, E: Env, C: Content, S: Spacing>(
    plan: &mut Plan<'a, E>,
    new: &NewEntries<C>,
    meter: Meter<S>,
    pool: &mut Pool<E>,
) -> Result<Option<Child<'a, E>>, Misfit> {
    if plan.nodes == 0 {
        return Ok(None);
    }
    let mut above = Levels::new(meter);
    for run in plan.above.iter() {
        above.add(run.min(), run.shares, pool)?;
    }
    // Each level gets its items in order: its own first ones, those from below, its last ones.
    for (level, run) in plan.above.iter().enumerate().rev() {
        above.copy(level, run.ahead(), pool)?;
    }

    let (run, cuts) = (&plan.leaves, &mut plan.cuts);
    let shape = cuts.next::<E>(0).ok_or(Misfit)?;
    let leaves = Leaves::new(
        (run.min, new.previous),
        (pool.take().ok_or(Misfit)?, shape),
        meter,
    );
    let mut filling = Filling {
        leaves,
        cuts,
        above: &mut above,
        pool,
    };
    filling.copy(&run.ahead)?;
    if let Some(head) = new.head {
        filling.push(head, new.marks[0])?;
    }
    if let Some(edit) = new.edit {
        let mut pushed = Ok(());
        C::for_each_marked(
            edit,
            #[inline(always)]
            |entry, marks| {
                if pushed.is_ok() {
                    pushed = filling.push(entry, marks);
                }
            },
        );
        pushed?;
    }
    if let Some(tail) = new.tail {
        filling.push(tail, new.marks[1])?;
    }
    filling.copy(&run.behind)?;

    let mut child = filling.leaves.seal(run.max);
    for (level, run) in plan.above.iter().enumerate() {
        child = above.seal(level, child, run.behind(), pool)?;
    }
    Ok(Some(child))
}

/// Puts the new nodes into the tree with one store, and carries their summary upward.
///
/// # Safety
///
/// `top` was built by `plan`, which was made along `path`, and nothing has changed the tree since.
#[inline(always)]
unsafe fn publish<'a, E: Env, S: Spacing>(
    root: &'a Root<E>,
    meter: Meter<S>,
    plan: &Plan<'a, E>,
    path: &[Inner<'a, E>],
    top: Option<Child<'a, E>>,
) -> Result<Published<'a, E>, Misfit> {
    let (Some(top), Some(edge)) = (&top, plan.target) else {
        let (old, height) = (root.get(), path.len());
        let trail = Ancestors::New(match top.as_ref().map(Child::link) {
            Some(Link::Inner(inner)) => Some(inner),
            _ => None,
        });
        root.set(whole_tree(top)?);
        return Ok(Published { old, height, trail });
    };
    let (old, height, known) = (Top::Node(edge.child()), plan.above.len(), edge.summary());
    let above = path.get(..path.len().wrapping_sub(height)).ok_or(Misfit)?;
    if known.showing(top.summary) != known {
        meter.carry(above, edge, known.showing(top.summary));
    }
    // SAFETY: A plan has a target only where one new node covers the range of one old one.
    unsafe { edge.replace(top) };
    meter.carry(above, edge, top.summary);
    let trail = Ancestors::Kept;
    Ok(Published { old, height, trail })
}

#[inline(always)]
fn whole_tree<E: Env>(top: Option<Child<'_, E>>) -> Result<Unrooted<E>, Misfit> {
    top.map_or(Ok(Bare::EMPTY.into()), Unrooted::new)
}
