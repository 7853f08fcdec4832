// SPDX-License-Identifier: GPL-2.0

//! Building a tree from entries in order, from the leaves up, with every node full.

use super::leaf::Leaf;
use super::node::{Child, Inner, Kind, Root, Top};
use super::order::Remaining;
use super::pool::Pool;
use super::stack::Stack;
use super::visit::Visit;
use super::{RawEntry, MAX_DEPTH};
use crate::tree::{Entry, Env, Error};

/// A node that is being filled.
#[derive(Clone, Copy)]
struct Open<K> {
    node: K,
    min: u64,
    len: u32,
}

impl<K> Open<K> {
    #[inline(always)]
    fn new<E: Env>(pool: &mut Pool<E>, min: u64) -> Option<Self>
    where
        K: Kind<'static, E>,
    {
        let node = K::draft(pool.take()?);
        Some(Self { node, min, len: 0 })
    }

    #[inline(always)]
    fn push<E: Env>(&mut self, item: K::Item)
    where
        K: Kind<'static, E>,
    {
        self.node.put(self.len, item);
        self.len = self.len.wrapping_add(1);
    }

    #[inline(always)]
    fn seal<E: Env>(self, max: u64) -> Child<'static, E>
    where
        K: Kind<'static, E>,
    {
        self.node.seal(self.len, self.min, max)
    }
}

/// The right edge of a tree under construction. Its nodes leak unless it is finished.
pub(crate) struct Stacker<E: Env> {
    /// The value at index 0, while that is the only entry and needs no leaf.
    bare: Option<u64>,
    leaf: Option<Open<Leaf<'static, E>>>,
    /// From the leaf's parent upward. Each has room for the open node below it.
    above: Stack<Open<Inner<'static, E>>>,
    /// The last index of the last entry.
    end: u64,
    flags: E::Flags,
}

impl<E: Env> Stacker<E> {
    #[inline(always)]
    pub(crate) fn new(flags: E::Flags) -> Self {
        Self {
            bare: None,
            leaf: None,
            above: Stack::new(),
            end: 0,
            flags,
        }
    }

    /// Adds an entry after all others, or changes nothing.
    #[inline(always)]
    pub(crate) fn push(&mut self, entry: RawEntry) -> Result<(), Error> {
        let leaf = match &mut self.leaf {
            Some(_) if entry.first <= self.end => return Err(Error::InvalidRange),
            Some(leaf) if leaf.len < Leaf::<E>::CAPACITY => leaf,
            None if self.bare.is_some() && entry.first == 0 => return Err(Error::InvalidRange),
            None if Top::<E>::bare(entry).is_some() => {
                self.bare = Some(entry.value);
                return Ok(());
            }
            _ => {
                let mut leaf = self.next_leaf().ok_or(Error::NoMemory)?;
                if let Some(value) = self.bare.take() {
                    leaf.push(Entry::new(0, 0, value));
                }
                self.leaf.insert(leaf)
            }
        };
        leaf.push(entry);
        self.end = entry.last;
        Ok(())
    }

    /// Adds the ranges of another tree, with the words that `convert` makes, to a stacker that is
    /// empty and is then only finished. If that fails, it holds those made so far. That tree's writers must be excluded.
    #[inline(always)]
    pub(crate) fn copy<X: From<Error>>(
        &mut self,
        root: &Root<E>,
        mut convert: impl FnMut(RawEntry) -> Result<u64, X>,
        discard: impl FnOnce(u64),
    ) -> Result<(), X> {
        let top = match root.get() {
            Top::Bare(None) => return Ok(()),
            Top::Bare(Some(word)) => {
                let word = convert(Entry::new(0, 0, word))?;
                let pushed = self.push(Entry::new(0, 0, word));
                return Ok(pushed.inspect_err(|_| discard(word))?);
            }
            Top::Node(top) => top,
        };
        let first = self.next_leaf().ok_or(Error::NoMemory)?;
        // The open leaf stays in registers, and `self.leaf` catches up when it is needed.
        let (mut open, mut result) = (*self.leaf.insert(first), Ok(()));
        top.visit_all(
            #[inline(always)]
            |visit| {
                if let (Visit::Leaf(leaf, _), true) = (visit, result.is_ok()) {
                    result = self.copy_leaf(leaf, &mut open, &mut convert);
                }
            },
        );
        self.leaf = Some(open);
        result
    }

    #[inline(always)]
    fn copy_leaf<X: From<Error>>(
        &mut self,
        from: Leaf<'_, E>,
        open: &mut Open<Leaf<'static, E>>,
        convert: &mut impl FnMut(RawEntry) -> Result<u64, X>,
    ) -> Result<(), X> {
        let mut slots = Remaining::<false>::all(from.order());
        while let Some(slot) = slots.next() {
            if open.len >= Leaf::<E>::CAPACITY {
                (self.leaf, self.end) = (Some(*open), open.node.end_of(Leaf::<E>::CAPACITY - 1));
                let next = self.next_leaf().ok_or(Error::NoMemory)?;
                *open = Open { len: 0, ..next };
                self.leaf = Some(*open);
            }
            let entry = from.entry(slot);
            let value = convert(entry)?;
            open.push(Entry { value, ..entry });
        }
        Ok(())
    }

    /// Closes the full leaf, and those of its ancestors that it fills, and returns a new leaf.
    #[inline(never)]
    fn next_leaf(&mut self) -> Option<Open<Leaf<'static, E>>> {
        let mut pool = Pool::new();
        let Some(leaf) = self.leaf else {
            pool.fill(1, self.flags);
            return Open::new(&mut pool, 0);
        };
        let (max, min) = (self.end, self.end.wrapping_add(1));
        let is_full = |open: &&Open<_>| open.len == Inner::<E>::CAPACITY - 1;
        let full = self.above.iter().take_while(is_full).count();
        let new_root = full == self.above.len();
        if full == MAX_DEPTH || !pool.fill(1 + full + usize::from(new_root), self.flags) {
            return None;
        }
        if new_root {
            self.above.push(Open::new(&mut pool, 0)?);
        }
        let mut child = leaf.seal(max);
        for (level, open) in self.above.iter_mut().enumerate() {
            open.push(child);
            if level == full {
                break;
            }
            child = core::mem::replace(open, Open::new(&mut pool, min)?).seal(max);
        }
        Open::new(&mut pool, min)
    }

    /// Returns the tree, and begins another.
    #[inline]
    pub(crate) fn finish(&mut self) -> Top<'static, E> {
        let Some(leaf) = self.leaf.take() else {
            return Top::Bare(self.bare.take());
        };
        let mut child = leaf.seal(u64::MAX);
        for open in self.above.iter_mut() {
            open.push(child);
            child = open.seal(u64::MAX);
        }
        self.above.clear();
        Top::Node(child.link())
    }
}
