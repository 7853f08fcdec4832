// SPDX-License-Identifier: GPL-2.0

//! Changes of structure: builds the nodes of a [`Plan`], and publishes them.

use super::content::{Content, Cut};
use super::edit::{Editor, Shortage, Values};
use super::fill::Open;
use super::gap::unmeasure;
use super::leaf::Leaf;
use super::node::{Kind, Link, Top};
use super::plan::{Plan, Run};
use super::pool::Pool;
use super::stack::Stack;
use super::walk::{Path, Trail, Walker};
use super::{Edit, RawEntry, MAX_DEPTH};
use crate::tree::{Entry, Env};

/// What a splice is for.
#[derive(Clone, Copy)]
pub(super) enum Purpose {
    /// Only to learn how many nodes the edit needs.
    Count,
    Write,
}

/// The new entries of a splice: what is left of two that the edit cuts, and its own between them.
type New<C> = (Option<RawEntry>, Option<Entry<C>>, Option<RawEntry>);

impl<'a, E: Env> Plan<'a, E> {
    /// Builds all nodes, from a pool that has enough, and returns the top one, if there is any.
    #[inline(never)]
    fn build<C: Content>(&self, new: &New<C>, pool: &mut Pool<E>) -> Option<Link<'a, E>> {
        let run = Some(&self.leaves).filter(|leaves| leaves.pieces > 0)?;
        let mut open = Stack::default();
        for run in self.above.iter() {
            let first = run.len.checked_div(run.pieces)?;
            open.push(Open::new(pool, run.min)?.divided(run.len, run.pieces, first));
        }
        // Each level gets its items in order: its own first ones, those from below, its last ones.
        for (level, run) in self.above.iter().enumerate().rev() {
            let (node, above) = open.get_mut(level..)?.split_first_mut()?;
            node.copy(&run.ahead, above, pool);
        }
        let mut leaf = Open::new(pool, run.min)?.divided(run.len, run.pieces, self.first_len);
        leaf.copy(&run.ahead, &mut open, pool);
        let (mut push, &(head, edit, tail)) = (|entry| leaf.push(entry, &mut open, pool), new);
        head.into_iter().for_each(&mut push);
        edit.into_iter()
            .for_each(|edit| C::for_each(edit, &mut push));
        tail.into_iter().for_each(&mut push);
        leaf.copy(&run.behind, &mut open, pool);

        let mut child = leaf.seal(run.max);
        for (level, run) in self.above.iter().enumerate() {
            let (node, above) = open.get_mut(level..)?.split_first_mut()?;
            node.push(child, above, pool);
            node.copy(&run.behind, above, pool);
            child = node.seal(run.max);
        }
        Some(child.link)
    }
}

impl<'a, E: Env, T: Trail<'a, E>> Editor<'a, '_, E, T> {
    /// Does or counts an edit that begins at the walker's place in `leaf`.
    #[inline(never)]
    pub(super) fn restructure<V: Values>(
        mut self,
        leaf: Leaf<'a, E>,
        edit: Entry<impl Content>,
        purpose: Purpose,
        values: &mut V,
    ) -> Result<(), Shortage> {
        if self.splice(leaf, Some(edit), purpose, values)? < Leaf::<E>::MINIMUM {
            self.tidy(edit.first, V::SHRINK_TO_ROOT);
        }
        Ok(())
    }

    /// Returns the first nodes of a tree, which hold `old` and then the entries of `edit`.
    #[inline(never)]
    pub(super) fn plant(
        self,
        old: Option<RawEntry>,
        edit: Entry<impl Content>,
    ) -> Result<Top<'a, E>, Shortage> {
        let mut plan = Plan::new(Run::whole(u32::from(old.is_some()) + edit.value.len()));
        plan.complete(&[], &[])?;
        self.pool.provide(plan.nodes, self.flags)?;
        let top = plan.build(&(old, Some(edit), None), self.pool);
        Ok(top.map_or(Top::Bare(None), Top::Node))
    }

    /// Merges the leaf at `index` while it is sparse, and frees the nodes if the tree needs none.
    #[inline(never)]
    pub(super) fn tidy(self, index: u64, shrink_to_root: bool) {
        // A merge is optional, so it neither waits for memory nor takes what was reserved.
        let (pool, flags) = (&mut Pool::new(), E::nowait(self.flags));
        let mut this = Editor {
            pool,
            flags,
            ..self
        };
        for _ in 0..=MAX_DEPTH {
            let (root, walker) = (this.root, &mut *this.walker);
            let Ok(leaf) = walker.locate(root, index) else {
                return;
            };
            let is_root = walker.place.is_root();
            let bare = match leaf.len() {
                0 if walker.hole_end(root) == u64::MAX && walker.hole_start(root) == 0 => {
                    Some(Top::Bare(None))
                }
                1 if is_root && shrink_to_root => leaf.items(0, 1).find_map(Top::bare),
                _ => None,
            };
            if let Some(bare) = bare {
                return this.replace_all(bare, &mut ());
            }
            if is_root || leaf.len() >= Leaf::<E>::MINIMUM {
                return;
            }
            match this.splice(leaf, None::<Edit>, Purpose::Write, &mut ()) {
                Ok(len) if len < Leaf::<E>::MINIMUM => {}
                _ => return,
            }
        }
    }

    /// Splices from the walker's place in `leaf` on, and returns how many entries the new leaves
    /// have. Without an edit, it only builds the leaf anew.
    #[inline(never)]
    fn splice<V: Values>(
        &mut self,
        leaf: Leaf<'a, E>,
        edit: Option<Entry<impl Content>>,
        purpose: Purpose,
        values: &mut V,
    ) -> Result<u32, Shortage> {
        let (root, place) = (self.root, &self.walker.place);
        let (mut spare, mut far) = (Walker::new(), Walker::<E, Path<'a, E>>::new());
        let (min, path) = (place.min, self.walker.path(root, &mut spare));
        let (mut far_leaf, mut max, mut far_path) = (leaf, place.max, path);

        let (mut cut, mut added) = (Cut::before(0), 0);
        if let Some(edit) = edit {
            cut = Cut::new(leaf, place, edit);
            if edit.last > max {
                path.iter().for_each(|&inner| far.trail.push(inner));
                far_leaf = far.locate(root, edit.last).unwrap_or(leaf);
                (max, far_path) = (far.place.max, &far.trail);
                let Cut { end, tail, .. } = Cut::new(far_leaf, &far.place, edit);
                (cut.end, cut.tail) = (end, tail);
            }
            added = cut.added(edit.value);
        }
        let (left, right) = ((leaf, cut.start, min), (far_leaf, cut.end, max));
        let mut plan = Plan::new(Run::between(left, added, right));
        plan.complete(path, far_path)?;
        match purpose {
            Purpose::Count => return Err(Shortage(plan.nodes)),
            Purpose::Write => self.pool.provide(plan.nodes, self.flags)?,
        }

        let head = edit.and_then(|edit| cut.head(leaf, edit));
        let tail = edit.and_then(|edit| cut.tail(far_leaf, edit, values));
        let (old, height) = match (plan.build(&(head, edit, tail), self.pool), plan.parent) {
            (Some(new), Some((parent, rank))) => {
                let (old, height) = (parent.child(rank), plan.above.len());
                parent.replace_child(rank, new);
                unmeasure(path.iter().take(path.len() - height), min);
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
            let range = edit.map(|edit| (edit.first, edit.last));
            self.free(old, replaced, plan.replaced(0), range, values);
        }
        Ok(plan.leaves.len)
    }
}
