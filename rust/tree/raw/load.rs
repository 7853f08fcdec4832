// SPDX-License-Identifier: GPL-2.0

//! Building a tree from entries in order, from the leaves up, with every node full.

#![forbid(unsafe_code)]

use super::fill::{Leaves, Levels};
use super::inner::{Inner, Misfit};
use super::leaf::Leaf;
use super::meter::{Meter, Spacing};
use super::node::Blank;
use super::pool::Pool;
use super::root::{Bare, Root, Top, Unrooted};
use super::shares::Shares;
use super::{RawEntry, MAX_DEPTH};
use crate::tree::{Entry, Env, Error};
use core::mem::ManuallyDrop;

/// The right edge of a tree under construction. Its nodes leak unless it is finished.
pub(crate) struct Loader<E: Env, S> {
    /// The tree, while it needs no leaf.
    bare: Bare,
    leaves: Option<Leaves<'static, E, S>>,
    above: Levels<'static, E, S>,
    /// The last index of the last entry.
    end: u64,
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
            flags,
            meter,
        }
    }

    /// Adds an entry after all others, or changes nothing.
    #[inline(always)]
    pub(crate) fn push(&mut self, entry: RawEntry) -> Result<(), Error> {
        let leaves = match &mut self.leaves {
            Some(_) if entry.first <= self.end => return Err(Error::InvalidRange),
            Some(leaves) if leaves.len() < Leaf::<E>::CAPACITY => leaves,
            Some(_) => self.next_leaf()?,
            None if self.bare.entry_from(entry.first).is_some() => return Err(Error::InvalidRange),
            None => match Bare::of(entry) {
                None => self.next_leaf()?,
                Some(bare) => {
                    self.bare = bare;
                    return Ok(());
                }
            },
        };
        leaves.push(entry);
        self.end = entry.last;
        Ok(())
    }

    /// Adds the ranges of a tree whose writers are excluded, with the words that `convert` makes.
    /// The loader is empty, and is then only finished. If this fails, it holds those made so far.
    #[inline(always)]
    pub(crate) fn copy<X: From<Error>>(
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
        let mut result = Ok(());
        top.visit_leaves(
            (0, u64::MAX),
            #[inline(always)]
            |leaf| {
                let mut entries = leaf.entries();
                while !entries.is_empty() && result.is_ok() {
                    let leaves = match &mut self.leaves {
                        Some(leaves) if leaves.len() < Leaf::<E>::CAPACITY => Ok(leaves),
                        _ => self.next_leaf().map_err(X::from),
                    };
                    result = leaves.and_then(|leaves| leaves.extend(&mut entries, &mut convert));
                }
            },
        );
        result
    }

    /// Closes the full leaf, and opens a new one.
    #[inline(never)]
    fn next_leaf(&mut self) -> Result<&mut Leaves<'static, E, S>, Error> {
        match (self.above.has_room(), &mut self.leaves) {
            (true, Some(leaves)) if leaves.len() == Leaf::<E>::CAPACITY => {
                let next = Blank::allocate(self.flags).ok_or(Error::NoMemory)?;
                let no_nodes = &mut ManuallyDrop::new(Pool::new());
                leaves
                    .turn(next, &mut self.above, no_nodes)
                    .map_err(refuse)?;
            }
            _ => self.next_nodes()?,
        }
        self.leaves.as_mut().ok_or(Error::NoMemory)
    }

    /// Opens the first leaf, or one whose parent is new too, and perhaps further ancestors.
    #[inline(never)]
    fn next_nodes(&mut self) -> Result<(), Error> {
        let (mut pool, full) = (Pool::new(), self.above.nearly_full());
        let new_root = self.leaves.is_some() && full == self.above.len();
        if full == MAX_DEPTH || !pool.provide(1 + full + usize::from(new_root), self.flags) {
            return Err(Error::NoMemory);
        }
        if new_root {
            let shares = Shares::full(Inner::<E>::CAPACITY);
            self.above.add(0, shares, &mut pool).map_err(refuse)?;
        }
        if let Some(leaves) = &mut self.leaves {
            let next = pool.take().ok_or(Misfit).map_err(refuse)?;
            return (leaves.turn(next, &mut self.above, &mut pool)).map_err(refuse);
        }
        let shares = Shares::full(Leaf::<E>::CAPACITY);
        let leaves = Leaves::new((0, None), shares, self.meter, &mut pool);
        let leaves = self.leaves.insert(leaves.map_err(refuse)?);
        if let Some(entry) = core::mem::replace(&mut self.bare, Bare::EMPTY).entry() {
            leaves.push(entry);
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
