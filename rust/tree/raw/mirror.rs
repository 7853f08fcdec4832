// SPDX-License-Identifier: GPL-2.0

//! Copying a tree node for node, so that nothing has to be cut, measured or joined.

#![forbid(unsafe_code)]

use super::inner::{Child, Inner, InnerDraft, Link, Misfit};
use super::pool::Pool;
use super::root::{Root, Top, Unrooted};
use super::stack::Stack;
use super::summary::Summary;
use super::visit::Visit;
use crate::tree::{Env, Error};

impl<E: Env> Root<E> {
    /// Returns a copy with the words that `share` makes, for the same meter. Writers must be excluded.
    /// It has all its nodes before it shares anything.
    ///
    /// It declines a tree without nodes, and one with leaves to merge, of which there may be far more
    /// than entries. A [`Loader`](super::Loader) copies those.
    #[inline(always)]
    pub(crate) fn mirror(
        &self,
        flags: E::Flags,
        share: impl FnMut(u64) -> u64,
    ) -> Option<Result<Unrooted<E>, Error>> {
        let (Top::Node(top), false) = (self.get(), self.owes_merge()) else {
            return None;
        };
        let mut pool = Pool::new();
        if !pool.provide(count(top), Some(flags)) {
            return Some(Err(Error::NoMemory));
        }
        let copy = copy(top, &mut pool, share).and_then(Unrooted::new);
        debug_assert!(copy.is_ok(), "a mirror counts its nodes");
        Some(copy.map_err(|Misfit| Error::NoMemory))
    }
}

/// Counts the nodes from `top` down, without reading a leaf.
#[inline(never)]
fn count<E: Env>(top: Link<'_, E>) -> usize {
    let mut nodes = 1usize;
    top.visit::<true>(
        |inner, _| match inner.end::<false>().child() {
            Link::Inner(_) => inner.children(),
            Link::Leaf(_) => inner.children().none(),
        },
        |visit| {
            if let Visit::Enter(inner, _) = visit {
                nodes = nodes.wrapping_add(inner.len() as usize);
            }
        },
    );
    nodes
}

#[inline(always)]
fn copy<'a, E: Env>(
    top: Link<'a, E>,
    pool: &mut Pool<E>,
    mut share: impl FnMut(u64) -> u64,
) -> Result<Child<'a, E>, Misfit> {
    let (mut open, mut done) = (Stack::<InnerDraft<'a, E>>::default(), Err(Misfit));
    let mut step = {
        #[inline(always)]
        |visit: Visit<'a, E>| {
            let child = match visit {
                Visit::Enter(inner, _) => {
                    let blank = pool.take().ok_or(Misfit)?;
                    open.push(InnerDraft::new(blank, inner.bounds().0));
                    return Ok(());
                }
                Visit::Leaf(leaf, edge) => {
                    let copy = leaf.mirror(pool.take().ok_or(Misfit)?, &mut share);
                    match edge {
                        Some(edge) => Child::leaf(copy, edge.bounds().1, edge.summary()),
                        None => Child::leaf(copy, u64::MAX, Summary::ANYTHING),
                    }
                }
                Visit::Leave(inner, parent) => {
                    let known = |parent: Inner<'a, E>| parent.edge(inner.bounds().1).summary();
                    let summary = parent.map_or(Summary::ANYTHING, known);
                    open.pop().ok_or(Misfit)?.seal(|_| summary)?
                }
            };
            match open.last_mut() {
                Some(parent) => parent.push(child)?,
                None => done = Ok(child),
            }
            Ok::<(), Misfit>(())
        }
    };
    let mut fits = true;
    top.visit_all(
        #[inline(always)]
        |visit| fits &= step(visit).is_ok(),
    );
    done.and_then(|top| fits.then_some(top).ok_or(Misfit))
}
