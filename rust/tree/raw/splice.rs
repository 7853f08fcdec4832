// SPDX-License-Identifier: GPL-2.0

//! Changes of structure: builds the nodes of a [`Plan`], publishes them, and frees the old ones.

use super::edit::{Cut, Editor, Reclaim, Shortage, Values};
use super::gap::unmeasure;
use super::leaf::Leaf;
use super::node::{Child, Inner, Kind, Link, Top};
use super::plan::{End, Plan, Run, MAX_PIECES};
use super::pool::Pool;
use super::visit::Visit;
use super::walk::{Path, Trail, Walker};
use super::{Edit, RawEntry, MAX_DEPTH};
use crate::tree::Env;

/// The nodes that a run was cut into.
type Pieces<'a, E> = [Option<Child<'a, E>>; MAX_PIECES];

/// Fills one new node after another with the items of a run.
struct Cutter<'a, 'b, E: Env, K> {
    pool: &'b mut Pool<E>,
    run: &'b Run<K>,
    pieces: Pieces<'a, E>,
    done: u32,
    /// The items that go into the pieces after the current one.
    rest: u32,
    node: K,
    min: u64,
    len: u32,
    quota: u32,
}

impl<'a, E: Env, K: Kind<'a, E>> Cutter<'a, '_, E, K> {
    /// Returns how many items the current node still takes, after beginning another if need be.
    #[inline(always)]
    fn room(&mut self) -> Option<u32> {
        if self.len == self.quota {
            // A piece ends with its last item, so the hole between two is in the second.
            let max = self.node.end_of(self.len.wrapping_sub(1));
            self.seal(max)?;
            self.node = K::draft(self.pool.take()?);
            (self.min, self.len) = (max.wrapping_add(1), 0);
            self.quota = self.rest >> u32::from(self.run.pieces - self.done > 1);
            self.rest -= self.quota;
        }
        Some(self.quota.wrapping_sub(self.len))
    }

    #[inline(always)]
    fn push(&mut self, item: K::Item) -> Option<()> {
        self.room()?;
        self.node.put(self.len, item);
        self.len += 1;
        Some(())
    }

    /// Adds the items of `from` with the ranks `start..end`.
    #[inline(always)]
    fn copy(&mut self, from: K, mut start: u32, end: u32) -> Option<()> {
        while start < end {
            let count = self.room()?.min(end - start);
            for (rank, item) in (self.len..self.len + count).zip(from.items(start, start + count)) {
                self.node.put(rank, item);
            }
            (self.len, start) = (self.len + count, start + count);
        }
        Some(())
    }

    #[inline(always)]
    fn seal(&mut self, max: u64) -> Option<()> {
        *self.pieces.get_mut(self.done as usize)? = Some(self.node.seal(self.len, self.min, max));
        self.done += 1;
        Some(())
    }
}

/// Builds the nodes of one level, from a pool that has enough.
#[inline(always)]
fn cut<'a, E: Env, K: Kind<'a, E>>(
    run: &Run<K>,
    new: &[Option<K::Item>; 3],
    pool: &mut Pool<E>,
) -> Option<Pieces<'a, E>> {
    let mut cutter = Cutter {
        node: K::draft(pool.take()?),
        pool,
        run,
        pieces: [None; MAX_PIECES],
        done: 0,
        rest: run.len - run.first_len,
        min: run.min,
        len: 0,
        quota: run.first_len,
    };
    if let Some(before) = run.before {
        cutter.copy(before, 0, before.len())?;
    }
    cutter.copy(run.left, 0, run.start)?;
    for &item in new.iter().flatten() {
        cutter.push(item)?;
    }
    cutter.copy(run.right, run.end, run.right.len())?;
    if let Some(after) = run.after {
        cutter.copy(after, 0, after.len())?;
    }
    cutter.seal(run.max)?;
    Some(cutter.pieces)
}

/// Builds all nodes of a plan, from a pool that has enough, and returns the top one, if any.
#[inline(never)]
fn build<'a, E: Env>(
    plan: &Plan<'a, E>,
    new: &[Option<RawEntry>; 3],
    pool: &mut Pool<E>,
) -> Option<Link<'a, E>> {
    if plan.nodes == 0 {
        return None;
    }
    let mut pieces = cut(&plan.leaves, new, pool)?;
    for run in plan.above.iter() {
        pieces = cut(run, &pieces, pool)?;
    }
    if let [Some(only), None, _] = pieces {
        return Some(only.link());
    }
    let (root, mut len) = (Inner::draft(pool.take()?), 0);
    for piece in pieces.into_iter().flatten() {
        root.put(len, piece);
        len += 1;
    }
    Some(root.seal(len, 0, u64::MAX).link())
}

/// What a splice is for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// Only to learn how many nodes the edit needs.
    Count(Edit),
    Write(Edit),
    /// To merge a sparse leaf with a neighbour, if memory can be had at once.
    Merge,
}

impl<'a, E: Env, T: Trail<'a, E>> Editor<'a, '_, E, T> {
    #[inline(never)]
    pub(super) fn count_splice(mut self, leaf: Leaf<'a, E>, edit: Edit) -> usize {
        let counted = self.splice(leaf, Purpose::Count(edit), &mut ());
        counted.map_or_else(|Shortage(nodes)| nodes, |_| 0)
    }

    #[inline(never)]
    pub(super) fn write_by_splice<V: Values>(
        mut self,
        leaf: Leaf<'a, E>,
        edit: Edit,
        values: &mut V,
    ) -> Result<(), Shortage> {
        if self.splice(leaf, Purpose::Write(edit), values)? < Leaf::<E>::MINIMUM {
            self.tidy(edit.first, V::SHRINK_TO_ROOT);
        }
        Ok(())
    }

    /// Merges the leaf at `index` while it is sparse, and frees the nodes of a tree that needs none.
    #[inline(never)]
    pub(super) fn tidy(mut self, index: u64, shrink_to_root: bool) {
        for _ in 0..=MAX_DEPTH {
            let Ok(leaf) = self.walker.locate(self.root, index) else {
                return;
            };
            let place = &self.walker.place;
            let is_root = place.min == 0 && place.max == u64::MAX;
            let bare = match leaf.len() {
                0 if self.is_all_hole() => Some(Top::Bare(None)),
                1 if is_root && shrink_to_root => leaf.entry_at(place.order, 0).and_then(Top::bare),
                _ => None,
            };
            if let Some(bare) = bare {
                return self.replace_all(bare, &mut ());
            }
            if is_root || leaf.len() >= Leaf::<E>::MINIMUM {
                return;
            }
            match self.splice(leaf, Purpose::Merge, &mut ()) {
                Ok(len) if len < Leaf::<E>::MINIMUM => {}
                _ => return,
            }
        }
    }

    /// Whether the hole that fills this leaf fills the tree.
    fn is_all_hole(&self) -> bool {
        self.walker.hole_end(self.root) == u64::MAX && self.walker.hole_start(self.root) == 0
    }

    /// Splices from the walker's place in `leaf` on, and returns how many entries the new leaves have.
    #[inline(never)]
    fn splice<V: Values>(
        &mut self,
        leaf: Leaf<'a, E>,
        purpose: Purpose,
        values: &mut V,
    ) -> Result<u32, Shortage> {
        let (root, place) = (self.root, &self.walker.place);
        let (mut spare, mut far) = (Walker::new(), Walker::<E, Path<'a, E>>::new());
        let (edge, path) = (place.min, self.walker.path(root, &mut spare));
        let left = End { leaf, edge, path };
        let edge = place.max;
        let mut right = End { leaf, edge, path };

        let (mut cut, mut added, mut edit) = (Cut::whole(0, 0), 0, None);
        if let Purpose::Count(wanted) | Purpose::Write(wanted) = purpose {
            (cut, _) = Cut::new(leaf, place, wanted);
            if wanted.last > place.max {
                path.iter().for_each(|&inner| far.trail.push(inner));
                let leaf = far.locate(root, wanted.last).unwrap_or(leaf);
                let (Cut { end, tail, .. }, _) = Cut::new(leaf, &far.place, wanted);
                (cut.end, cut.tail) = (end, tail);
                (right.leaf, right.edge, right.path) = (leaf, far.place.max, &far.trail);
            }
            (added, edit) = (cut.added(wanted), Some(wanted));
        }
        let mut plan = Plan::new(&left, &right, cut, added);
        if !plan.complete(left.path, right.path) {
            return Err(Shortage::HOPELESS);
        }

        // A merge is optional, so it neither waits for memory nor takes what was reserved.
        let mut own_pool = Pool::new();
        let (pool, flags) = match purpose {
            Purpose::Count(_) => return Err(Shortage(plan.nodes)),
            Purpose::Write(_) => (&mut *self.pool, self.flags),
            Purpose::Merge => (&mut own_pool, E::nowait(self.flags)),
        };
        if !pool.fill(plan.nodes, flags) {
            return Err(Shortage(plan.nodes));
        }

        let new = edit.map_or([None; 3], |edit| {
            let head = cut.head.then(|| cut.head(left.leaf, edit));
            let tail = cut.tail.then(|| cut.tail(right.leaf, edit, values));
            [head, edit.value.map(|value| edit.map(|_| value)), tail]
        });
        let (old, height) = match (build(&plan, &new, pool), plan.parent) {
            (Some(new), Some((parent, rank))) => {
                let (old, height) = (parent.child(rank), plan.above.len());
                parent.replace_child(rank, new);
                unmeasure(path.iter().take(path.len() - height), left.edge);
                self.walker.climb(height);
                (Top::Node(old), height)
            }
            (new, _) => {
                let (old, height) = (root.get(), path.len());
                root.set(new.map_or(Top::Bare(None), Top::Node));
                self.walker.reset();
                if let Some(Link::Inner(new)) = new {
                    self.walker.trail.enter(new);
                }
                (old, height)
            }
        };
        if let Top::Node(old) = old {
            let replaced = |depth| plan.replaced(height.saturating_sub(depth));
            self.free(
                old,
                replaced,
                edit.map(|edit| (edit.first, edit.last)),
                values,
            );
        }
        Ok(plan.leaves.len)
    }

    /// Frees a whole tree that has been unlinked.
    #[inline(never)]
    pub(super) fn free_tree(mut self, top: Link<'a, E>, values: &mut impl Values) {
        self.free(top, |_| (0, u64::MAX), Some((0, u64::MAX)), values);
    }

    /// Frees `top`, and at each depth below it the nodes inside the range that `replaced` gives,
    /// all of which have been unlinked. Their entries inside `removed` go to `values`.
    #[inline(always)]
    fn free<V: Values>(
        &mut self,
        top: Link<'a, E>,
        replaced: impl Fn(usize) -> (u64, u64),
        removed: Option<(u64, u64)>,
        values: &mut V,
    ) {
        top.visit(replaced, |visit| {
            let link = match visit {
                Visit::Enter(..) => return,
                Visit::Leave(inner) => Link::Inner(inner),
                Visit::Leaf(leaf, ..) => {
                    leaf.kill();
                    if let (true, Some((first, last))) = (V::OWNED, removed) {
                        leaf.items(0, leaf.len())
                            .filter(|entry| first <= entry.first && entry.last <= last)
                            .for_each(|entry| values.removed(entry));
                    }
                    Link::Leaf(leaf)
                }
            };
            match self.reclaim {
                // SAFETY: The node is unlinked, the walker has forgotten it, and the visit is done
                // with it. By the contract of `Editor::new`, nothing else refers to it.
                Reclaim::Now => unsafe { E::free_node(link.node().into()) },
                // SAFETY: As above, except for readers that have begun.
                Reclaim::AfterGracePeriod => unsafe { E::retire_node(link.node().into()) },
            }
        });
    }
}
