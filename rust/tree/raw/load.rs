// SPDX-License-Identifier: GPL-2.0

//! Building a tree from entries in order, from the leaves up.

#![forbid(unsafe_code)]

use super::fill::{Leaves, Levels};
use super::inner::{Inner, Misfit};
use super::leaf::Shape;
use super::mark::Marks;
use super::meter::{Meter, Spacing};
use super::node::Blank;
use super::pool::Pool;
use super::root::{Bare, Root, Top, Unrooted};
use super::shares::Shares;
use super::summary::Summary;
use super::{RawEntry, MAX_DEPTH};
use crate::tree::{Entry, Env, Error};

/// The right edge of a tree under construction. Its nodes leak unless it is finished.
pub(crate) struct Loader<E: Env, S> {
    /// The tree, while it needs no leaf.
    bare: Bare,
    leaves: Option<Leaves<'static, E, S>>,
    above: Levels<'static, E, S>,
    /// The last index of the last entry.
    end: u64,
    /// Nodes to use before any is allocated.
    pub(crate) pool: Pool<E>,
    flags: E::Flags,
    pub(crate) meter: Meter<S>,
}

impl<E: Env, S: Spacing> Loader<E, S> {
    #[inline(always)]
    pub(crate) fn new(flags: E::Flags, meter: Meter<S>) -> Self {
        Self {
            bare: Bare::EMPTY,
            leaves: None,
            above: Levels::new(meter),
            end: 0,
            pool: Pool::new(),
            flags,
            meter,
        }
    }

    /// Adds an entry after all others, or changes nothing.
    #[inline(always)]
    pub(crate) fn push(&mut self, entry: RawEntry) -> Result<(), Error> {
        match &mut self.leaves {
            Some(_) if entry.first <= self.end => return Err(Error::InvalidRange),
            Some(leaves) if leaves.draft.has_room() => leaves.draft.push(entry, Marks::NONE),
            _ => self.push_slowly(entry.first, entry.last, entry.value)?,
        }
        self.end = entry.last;
        Ok(())
    }

    #[inline(never)]
    fn push_slowly(&mut self, first: u64, last: u64, value: u64) -> Result<(), Error> {
        let entry = Entry::new(first, last, value);
        if self.leaves.is_none() {
            if self.bare.entry_from(first).is_some() {
                return Err(Error::InvalidRange);
            } else if let Some(bare) = Bare::of(entry) {
                self.bare = bare;
                return Ok(());
            }
        }
        let is_admitted = (self.leaves.as_mut()).is_some_and(|leaves| leaves.draft.admit(entry));
        if !is_admitted {
            self.next_leaf(Shape::full::<E>(), (first, None))?;
        }
        let leaves = self.leaves.as_mut().ok_or(Error::NoMemory)?;
        leaves.draft.push(entry, Marks::NONE);
        Ok(())
    }

    /// Adds the ranges of a tree whose writers are excluded, with the words that `convert` makes,
    /// and the marks that its leaves hold. The loader is empty, and is then only finished. If this
    /// fails, it holds those made so far.
    ///
    /// No leaf is divided, and neighbours that fit into one become one. So the summaries, which a
    /// meter like this one has made with `Old`, hold for the copy too unless there are margins.
    #[inline(always)]
    pub(crate) fn copy<Old: Spacing, X: From<Error>>(
        &mut self,
        root: &Root<E>,
        mut convert: impl FnMut(RawEntry) -> Result<u64, X>,
        discard: impl FnOnce(u64),
    ) -> Result<(), X> {
        let top = match root.get() {
            Top::Node(top) => top,
            Top::Bare(bare) => {
                let Some(entry) = bare.entry() else {
                    return Ok(());
                };
                let value = convert(entry)?;
                let pushed = self.push(Entry { value, ..entry });
                return Ok(pushed.inspect_err(|_| discard(value))?);
            }
        };
        let (mut result, mut holes) = (Ok(()), Summary::NOTHING);
        top.visit_leaves(
            (0, u64::MAX),
            #[inline(always)]
            |leaf, edge| {
                let mut entries = leaf.entries();
                let (Some(next), Ok(())) = (entries.peek(), &result) else {
                    return;
                };
                let summary = edge.map_or(Summary::ANYTHING, |edge| edge.summary().sparse(false));
                if (self.leaves.as_ref()).is_some_and(|it| it.draft.has_room_for(leaf.len())) {
                    holes = holes.with(summary, S::ALIGNS);
                } else {
                    let known = Some(holes).filter(|_| !Old::PADDED && !S::PADDED);
                    holes = summary;
                    if let Err(error) = self.next_leaf(Shape::like(leaf), (next.first, known)) {
                        return result = Err(error.into());
                    }
                }
                if let Some(leaves) = &mut self.leaves {
                    result = leaves.draft.extend(&mut entries, &mut convert);
                    debug_assert!(result.is_err() || entries.is_empty());
                }
            },
        );
        result
    }

    /// Opens a leaf; see [`Leaves::turn`] for `turn`.
    #[inline(always)]
    fn next_leaf(&mut self, shape: Shape, turn: (u64, Option<Summary>)) -> Result<(), Error> {
        match &mut self.leaves {
            Some(leaves) if self.above.has_room() => {
                let next = (self.pool.take().or_else(|| Blank::allocate(self.flags)))
                    .ok_or(Error::NoMemory)?;
                (leaves.turn((next, shape), turn, &mut self.above, &mut self.pool)).map_err(refuse)
            }
            _ => self.next_nodes(shape, turn),
        }
    }

    /// Opens the first leaf, or one whose parent is new too, and perhaps further ancestors.
    #[inline(never)]
    fn next_nodes(&mut self, shape: Shape, turn: (u64, Option<Summary>)) -> Result<(), Error> {
        let (pool, full) = (&mut self.pool, self.above.nearly_full());
        let new_root = self.leaves.is_some() && full == self.above.len();
        if full == MAX_DEPTH || !pool.provide(1 + full + usize::from(new_root), Some(self.flags)) {
            return Err(Error::NoMemory);
        }
        if new_root {
            let shares = Shares::full(Inner::<E>::CAPACITY);
            self.above.add(0, shares, pool).map_err(refuse)?;
        }
        let next = (pool.take().ok_or(Misfit).map_err(refuse)?, shape);
        if let Some(leaves) = &mut self.leaves {
            return (leaves.turn(next, turn, &mut self.above, pool)).map_err(refuse);
        }
        let leaves = self.leaves.insert(Leaves::new((0, None), next, self.meter));
        if let Some(entry) = core::mem::replace(&mut self.bare, Bare::EMPTY).entry() {
            leaves.draft.push(entry, Marks::NONE);
        }
        Ok(())
    }

    /// Returns the tree, and begins another.
    #[inline]
    pub(crate) fn finish(&mut self) -> Unrooted<E> {
        match self.leaves.take() {
            None => core::mem::replace(&mut self.bare, Bare::EMPTY).into(),
            Some(leaves) => Self::seal(leaves, &mut self.above),
        }
    }

    #[inline(never)]
    fn seal(leaves: Leaves<'static, E, S>, above: &mut Levels<'static, E, S>) -> Unrooted<E> {
        let top = above.close(leaves.seal(u64::MAX)).and_then(Unrooted::new);
        // Each level has kept room for the node below it, so this takes no node and cannot fail.
        debug_assert!(top.is_ok());
        top.unwrap_or(Bare::EMPTY.into())
    }
}

/// Makes a bug look like a failed allocation, which leaves the entries so far as they are.
#[cold]
fn refuse(_: Misfit) -> Error {
    debug_assert!(false, "a loader counts its nodes");
    Error::NoMemory
}
