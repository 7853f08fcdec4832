// SPDX-License-Identifier: GPL-2.0

//! Getting to a leaf. The same code serves lock-free readers and the writer.

#![forbid(unsafe_code)]

use super::inner::{Edge, Inner, Link};
use super::leaf::{Leaf, Snapshot};
use super::node::impl_copy;
use super::root::{Bare, Root, Top};
use super::stack::Stack;
use super::summary::Summary;
use crate::tree::{Env, Event};

/// The ancestors of its leaf that a [`Walker`] remembers: none, the parent, or all.
///
/// A reader's ancestors may have been replaced since. They still lead to the right leaf, or to one
/// that is dead or empty, because a node covers one range for its whole life.
pub(crate) trait Trail<'a, E: Env>: Default {
    /// Whether it remembers them all, from the root on.
    const IS_WHOLE: bool = false;

    fn ancestors(&self) -> &[Inner<'a, E>] {
        &[]
    }
    fn enter(&mut self, _: Inner<'a, E>) {}
    fn leave(&mut self) -> Option<Inner<'a, E>> {
        None
    }
}

/// Every node from the root to the parent of a leaf.
pub(crate) type Path<'a, E> = Stack<Inner<'a, E>>;

/// The parent of a leaf, which is enough to reach most neighbours without the root.
pub(super) type Parent<'a, E> = Option<Inner<'a, E>>;

impl<E: Env> Trail<'_, E> for () {}

impl<'a, E: Env> Trail<'a, E> for Parent<'a, E> {
    fn ancestors(&self) -> &[Inner<'a, E>] {
        self.as_slice()
    }
    fn enter(&mut self, inner: Inner<'a, E>) {
        *self = Some(inner);
    }
    fn leave(&mut self) -> Option<Inner<'a, E>> {
        self.take()
    }
}

impl<'a, E: Env> Trail<'a, E> for Path<'a, E> {
    const IS_WHOLE: bool = true;

    fn ancestors(&self) -> &[Inner<'a, E>] {
        self
    }
    fn enter(&mut self, inner: Inner<'a, E>) {
        self.push(inner);
    }
    fn leave(&mut self) -> Option<Inner<'a, E>> {
        self.pop()
    }
}

/// A leaf as it was last read, and the range that it covers.
///
/// It is five words, the first of which is the leaf, so that it fits into C's `struct ma_state`.
#[repr(C)]
pub(super) struct Place<'a, E: Env> {
    /// Stands on the entry that was last found or, in a hole, on what comes after it.
    pub(super) at: Snapshot<'a, E>,
    pub(super) min: u64,
    pub(super) max: u64,
}

impl_copy!(Place);

impl<'a, E: Env> Place<'a, E> {
    /// Begins to read a leaf, unless it is dead. Without an edge, it is the only one.
    #[inline(always)]
    fn enter(leaf: Leaf<'a, E>, edge: Option<Edge<'a, E>>) -> Option<Self> {
        let ((min, max), at) = (edge.map_or((0, u64::MAX), Edge::bounds), leaf.read());
        (!at.is_dead()).then_some(Self { at, min, max })
    }

    #[inline(always)]
    pub(super) fn bounds(&self) -> (u64, u64) {
        (self.min, self.max)
    }

    /// Whether the leaf is the only one.
    #[inline(always)]
    pub(super) fn is_root(&self) -> bool {
        self.min == 0 && self.max == u64::MAX
    }

    /// Whether what was read from the leaf since it was entered counts.
    #[inline(always)]
    pub(super) fn confirm(&self) -> bool {
        let unchanged = self.at.is_valid();
        if !unchanged {
            E::trace(Event::Retry);
        }
        unchanged
    }
}

/// Returns the first index beyond `bounds` in one direction, if there is any.
#[inline(always)]
pub(super) fn beyond<const BACK: bool>((min, max): (u64, u64)) -> Option<u64> {
    match BACK {
        true => min.checked_sub(1),
        false => max.checked_add(1),
    }
}

/// Searches a tree, starting from where its last search ended if that is near.
#[repr(C)]
pub(crate) struct Walker<'a, E: Env, T> {
    pub(super) place: Option<Place<'a, E>>,
    pub(super) trail: T,
}

impl<'a, E: Env, T: Trail<'a, E>> Walker<'a, E, T> {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        let (place, trail) = (None, T::default());
        Self { place, trail }
    }

    /// Makes a new walker start from these nodes. A walker is too large to be returned cheaply.
    #[inline(always)]
    pub(super) fn start_below(&mut self, ancestors: &[Inner<'a, E>]) {
        for &inner in ancestors {
            self.trail.enter(inner);
        }
    }

    /// Moves a new walker to where `other` is.
    #[inline(always)]
    pub(crate) fn start_like(&mut self, other: &Walker<'a, E, impl Trail<'a, E>>) {
        self.start_below(other.trail.ancestors());
        self.place = other.place;
    }

    /// Forgets every node.
    #[inline(always)]
    pub(crate) fn reset(&mut self) {
        (self.place, self.trail) = (None, T::default());
    }

    /// Forgets the leaf, and the `levels` ancestors next to it.
    #[inline(always)]
    pub(super) fn climb(&mut self, levels: usize) {
        self.place = None;
        for _ in 0..levels {
            self.trail.leave();
        }
    }

    /// Moves to the leaf that covers `index`, and to the first entry there that ends at `index` or
    /// later. A tree without nodes gives its contents instead.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn locate(
        &mut self,
        root: &'a Root<E>,
        index: u64,
    ) -> Result<&mut Place<'a, E>, Bare> {
        self.go_to::<false>(root, index)
    }

    /// As [`Walker::locate`], for a writer that has made or located its walker since any other wrote.
    /// None of its nodes has been abandoned then, so an empty leaf takes no walk from the root.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn relocate(
        &mut self,
        root: &'a Root<E>,
        index: u64,
    ) -> Result<&mut Place<'a, E>, Bare> {
        self.go_to::<true>(root, index)
    }

    #[inline(always)]
    fn go_to<const TRUSTED: bool>(
        &mut self,
        root: &'a Root<E>,
        index: u64,
    ) -> Result<&mut Place<'a, E>, Bare> {
        let is_near = |place: &Place<'a, E>| {
            let is_inside = place.min <= index && index <= place.max;
            is_inside && place.at.is_current() && (TRUSTED || !place.at.is_empty())
        };
        let place = match (self.place.as_ref().is_some_and(is_near), &mut self.place) {
            (true, Some(place)) => match place.at.is_at(index) {
                true => return Ok(place),
                false => place,
            },
            (_, slot) => match descend::<E, T, TRUSTED>(&mut self.trail, root, index) {
                Ok(place) => slot.insert(place),
                Err(bare) => {
                    *slot = None;
                    return Err(bare);
                }
            },
        };
        place.at.seek(index);
        Ok(place)
    }

    /// Returns the whole path to the leaf of `place`, which is where this walker is. It is made up in
    /// `spare` if the trail is less than that. Writers must be excluded.
    #[inline(always)]
    pub(super) fn path<'p>(
        &'p self,
        root: &'a Root<E>,
        place: &Place<'a, E>,
        spare: &'p mut Path<'a, E>,
    ) -> &'p [Inner<'a, E>] {
        match self.whole_trail(place) {
            Some(path) => path,
            None => retrace(root, place, spare).0,
        }
    }

    /// As [`Walker::path`], and with the edge that leads to the leaf, unless that is the root.
    #[inline(always)]
    pub(super) fn edge<'p>(
        &'p self,
        root: &'a Root<E>,
        place: &Place<'a, E>,
        spare: &'p mut Path<'a, E>,
    ) -> (&'p [Inner<'a, E>], Option<Edge<'a, E>>) {
        match self.whole_trail(place) {
            Some(path @ [.., parent]) => (path, Some(parent.edge(place.min))),
            Some(path) => (path, None),
            None => retrace(root, place, spare),
        }
    }

    #[inline(always)]
    fn whole_trail(&self, place: &Place<'a, E>) -> Option<&[Inner<'a, E>]> {
        (T::IS_WHOLE || place.is_root()).then_some(self.trail.ancestors())
    }
}

#[inline(always)]
fn retrace<'a, 'p, E: Env>(
    root: &'a Root<E>,
    place: &Place<'a, E>,
    path: &'p mut Path<'a, E>,
) -> (&'p [Inner<'a, E>], Option<Edge<'a, E>>) {
    let edge = match root.descent(place.min) {
        Ok(descent) => {
            descent
                .finish(
                    #[inline(always)]
                    |inner| path.push(inner),
                )
                .1
        }
        Err(_) => None,
    };
    (path, edge)
}

/// Finds the leaf that covers `index`, from the lowest node of `trail` that does. An empty one may
/// have been abandoned since the trail was made, so that is sought again from the root unless the
/// trail is `TRUSTED`.
#[inline(always)]
fn descend<'a, E: Env, T: Trail<'a, E>, const TRUSTED: bool>(
    trail: &mut T,
    root: &'a Root<E>,
    index: u64,
) -> Result<Place<'a, E>, Bare> {
    loop {
        let (descent, is_from_root) = loop {
            match trail.leave().map(|inner| inner.descent(index)) {
                Some(Some(descent)) => break (descent, false),
                Some(None) => {}
                None => break (root.descent(index)?, true),
            }
        };
        let (leaf, edge) = descent.finish(|inner| trail.enter(inner));
        match Place::enter(leaf, edge) {
            Some(place) if TRUSTED || is_from_root || !place.at.is_empty() => return Ok(place),
            Some(_) => {}
            None => E::trace(Event::Retry),
        }
        *trail = T::default();
    }
}

/// Where [`Walker::seek`] ends.
pub(super) enum Sought<'a, E: Env> {
    /// The edge leads to the leaf, unless that is the root.
    Leaf(Place<'a, E>, Option<Edge<'a, E>>),
    /// No leaf in that direction has such a summary.
    Nothing,
    Bare(Bare),
}

impl<'a, E: Env> Walker<'a, E, Path<'a, E>> {
    /// Finds the nearest leaf from `index` on, in one direction, whose summary is `wanted`, and makes
    /// the trail lead there. It passes over whole subtrees. A leaf that is the root always counts.
    ///
    /// A reader begins with no trail, since a node that was abandoned may pass for alive.
    #[inline(always)]
    pub(super) fn seek<const BACK: bool>(
        &mut self,
        root: &'a Root<E>,
        index: u64,
        wanted: impl Fn(Summary) -> bool,
    ) -> Sought<'a, E> {
        self.seek_from::<BACK>(root, index, None, wanted)
    }

    /// As [`Walker::seek`], from the edge to `index` in the last node of the trail if that is known.
    #[inline(always)]
    pub(super) fn seek_from<const BACK: bool>(
        &mut self,
        root: &'a Root<E>,
        mut index: u64,
        mut from: Option<Edge<'a, E>>,
        wanted: impl Fn(Summary) -> bool,
    ) -> Sought<'a, E> {
        self.place = None;
        'search: loop {
            let mut edge = match (from.take(), self.trail.last()) {
                (Some(edge), _) => edge,
                (None, Some(inner)) if inner.covers(index) => inner.edge(index),
                (None, Some(_)) => {
                    self.trail.pop();
                    continue;
                }
                (None, None) => match root.enter() {
                    Top::Bare(bare) => return Sought::Bare(bare),
                    Top::Node(Link::Inner(top)) => {
                        self.trail.push(top);
                        top.edge(index)
                    }
                    Top::Node(Link::Leaf(leaf)) => match Place::enter(leaf, None) {
                        Some(place) => return Sought::Leaf(place, None),
                        None => continue,
                    },
                },
            };
            loop {
                let (inner, found) = (edge.parent(), edge.find::<BACK>(&wanted));
                if !inner.is_alive() {
                    break;
                }
                let Some(next) = found else {
                    let Some(next) = beyond::<BACK>(inner.bounds()) else {
                        return Sought::Nothing;
                    };
                    self.trail.pop();
                    index = next;
                    continue 'search;
                };
                match next.child() {
                    Link::Inner(child) => {
                        self.trail.push(child);
                        edge = match child.covers(index) {
                            true => child.edge(index),
                            false => child.end::<BACK>(),
                        };
                    }
                    Link::Leaf(leaf) => match Place::enter(leaf, found) {
                        Some(place) => return Sought::Leaf(place, found),
                        None => break,
                    },
                }
            }
            E::trace(Event::Retry);
            self.reset();
        }
    }
}
