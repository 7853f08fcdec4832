// SPDX-License-Identifier: GPL-2.0

//! Building a tree from entries in order, from the leaves up, with every node full.

use super::fill::{carry, Open};
use super::leaf::Leaf;
use super::node::{Inner, Kind, Root, Top};
use super::order::Remaining;
use super::pool::Pool;
use super::stack::Stack;
use super::visit::Visit;
use super::{RawEntry, MAX_DEPTH};
use crate::tree::{Entry, Env, Error};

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
            above: Stack::default(),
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
                let bare = self.bare;
                let leaf = self.next_leaf()?;
                bare.into_iter()
                    .for_each(|value| leaf.put(Entry::new(0, 0, value)));
                leaf
            }
        };
        leaf.put(entry);
        self.end = entry.last;
        Ok(())
    }

    /// Adds the ranges of a tree whose writers are excluded, with the words that `convert` makes.
    /// The stacker is empty, and is then only finished. If this fails, it holds those made so far.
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
        // The open leaf stays in registers, and `self.leaf` catches up when it is needed.
        let (mut leaf, mut len, mut result) = (self.next_leaf()?.node, 0, Ok(()));
        top.visit_all(
            #[inline(always)]
            |visit| {
                if let (Visit::Leaf(from, _), true) = (visit, result.is_ok()) {
                    result = self.copy_leaf(from, (&mut leaf, &mut len), &mut convert);
                }
            },
        );
        self.leaf.iter_mut().for_each(|open| open.len = len);
        result
    }

    #[inline(always)]
    fn copy_leaf<X: From<Error>>(
        &mut self,
        from: Leaf<'_, E>,
        (leaf, len): (&mut Leaf<'static, E>, &mut u32),
        convert: &mut impl FnMut(RawEntry) -> Result<u64, X>,
    ) -> Result<(), X> {
        let mut slots = Remaining::<false>::all(from.order());
        while let Some(slot) = slots.next() {
            if *len >= Leaf::<E>::CAPACITY {
                (*leaf, *len) = (self.next_leaf()?.node, 0);
            }
            let entry = from.entry(slot);
            let value = convert(entry)?;
            leaf.put(*len, Entry { value, ..entry });
            *len += 1;
        }
        Ok(())
    }

    /// Closes the full leaf, and those of its ancestors that it fills, and returns a new leaf.
    #[inline(never)]
    fn next_leaf(&mut self) -> Result<&mut Open<Leaf<'static, E>>, Error> {
        let (mut pool, above) = (Pool::new(), &mut self.above);
        let is_full = |open: &&Open<_>| open.len == Inner::<E>::CAPACITY - 1;
        let full = above.iter().take_while(is_full).count();
        let new_root = self.leaf.is_some() && full == above.len();
        if full == MAX_DEPTH
            || pool
                .provide(1 + full + usize::from(new_root), self.flags)
                .is_err()
        {
            return Err(Error::NoMemory);
        }
        if new_root {
            above.push(Open::new(&mut pool, 0).ok_or(Error::NoMemory)?);
        }
        match &mut self.leaf {
            Some(leaf) => {
                leaf.len = Leaf::<E>::CAPACITY;
                if let Some(full) = leaf.turn(&mut pool) {
                    carry(full, above, &mut pool);
                }
            }
            None => self.leaf = Open::new(&mut pool, 0),
        }
        self.bare = None;
        self.leaf.as_mut().ok_or(Error::NoMemory)
    }

    /// Returns the tree, and begins another.
    #[inline]
    pub(crate) fn finish(&mut self) -> Top<'static, E> {
        let Some(leaf) = self.leaf.take() else {
            return Top::Bare(self.bare.take());
        };
        let mut child = leaf.seal(u64::MAX);
        for open in self.above.iter_mut() {
            open.put(child);
            child = open.seal(u64::MAX);
        }
        self.above.clear();
        Top::Node(child.link)
    }
}
