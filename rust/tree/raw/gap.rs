// SPDX-License-Identifier: GPL-2.0

//! Finding free ranges.
//!
//! An inner node keeps a *gap* for each child: an upper bound on the holes there. Writes do not
//! compute it. A store can only shrink holes, which leaves the bound true, and a clear sets the
//! gaps above its leaf to [`UNMEASURED`] unless they already are. A search that finds nothing in a
//! leaf has seen all its holes, and lowers the gaps on its way out. So a search pays, once, for
//! the leaves that were edited since the last one, and a tree that is never searched pays nothing.
//!
//! What always holds:
//!
//! - A gap is at least every gap below it, and every part of a hole that lies in one leaf.
//! - Of the leaves that a hole crosses, one has a gap of at least the whole hole. An empty leaf is
//!   never measured, so that this stays true when a store divides such a hole.

#![forbid(unsafe_code)]

use super::leaf::Leaf;
use super::node::{Inner, Kind, Link, Root, Top, UNMEASURED};
use super::order::END;
use super::walk::{Path, Trail, Walker};
use crate::tree::{Env, Error, Event};

/// A free range that is wanted.
#[derive(Clone, Copy)]
pub(crate) struct Request {
    /// The size, less one.
    extent: u64,
    min: u64,
    max: u64,
    /// The alignment, less one.
    mask: u64,
}

impl Request {
    /// Asks for `size` indices inside `min..=max` that start at a multiple of `align`.
    #[inline(always)]
    pub(crate) fn new(size: u64, min: u64, max: u64, align: u64) -> Result<Self, Error> {
        match (size.checked_sub(1), max.checked_sub(min)) {
            (Some(extent), Some(room)) if extent <= room && align.is_power_of_two() => Ok(Self {
                extent,
                min,
                max,
                mask: align.wrapping_sub(1),
            }),
            _ => Err(Error::InvalidRange),
        }
    }

    /// Returns the lowest or the highest start in the hole `first..=last`.
    #[inline(always)]
    fn fit<const BACK: bool>(&self, first: u64, last: u64) -> Option<u64> {
        let lowest = first.max(self.min);
        let highest = last.min(self.max).checked_sub(self.extent)?;
        let start = if BACK {
            highest
        } else {
            lowest.checked_add(self.mask)?
        } & !self.mask;
        (lowest <= start && start <= highest).then_some(start)
    }
}

/// Sets the gaps on the way through `path` to `index` to [`UNMEASURED`].
#[inline(always)]
pub(super) fn unmeasure<'a: 'p, 'p, E: Env>(
    path: impl DoubleEndedIterator<Item = &'p Inner<'a, E>>,
    index: u64,
) {
    for inner in path.rev() {
        let rank = inner.search(index);
        if inner.gap(rank) == UNMEASURED {
            break;
        }
        inner.set_gap(rank, UNMEASURED);
    }
}

impl<'a, E: Env, T: Trail<'a, E>> Walker<'a, E, T> {
    /// Notes that a hole in this walker's leaf has grown.
    #[cold]
    #[inline(never)]
    pub(super) fn unmeasure(&self, root: &'a Root<E>, leaf: Leaf<'a, E>) {
        leaf.set_measured(false, false);
        unmeasure(self.path(root, &mut Walker::new()).iter(), self.place.min);
    }
}

impl<'a, E: Env> Walker<'a, E, Path<'a, E>> {
    /// Returns the start of the lowest or the highest free range, and moves to a leaf of its hole.
    ///
    /// Writers must be excluded, since this lowers gaps. Other searches may run beside it.
    #[inline(always)]
    pub(crate) fn gap<const BACK: bool>(
        &mut self,
        root: &'a Root<E>,
        want: &Request,
    ) -> Option<u64> {
        // The search has ruled out all that lies before `from`, in its direction.
        let mut from = if BACK { want.max } else { want.min };
        let top = self.trail.first().copied();
        self.reset();
        let mut inner = match top.map_or_else(|| walk(root), |top| Top::Node(Link::Inner(top))) {
            Top::Bare(value) => return want.fit::<BACK>(value.is_some().into(), u64::MAX),
            Top::Node(Link::Leaf(leaf)) => {
                self.arrive(leaf, 0, u64::MAX);
                return self.search_leaf::<BACK>(root, leaf, want).ok();
            }
            Top::Node(Link::Inner(inner)) => inner,
        };
        self.trail.push(inner);
        let mut rank = inner.search(from);
        loop {
            // Going back, the rank wraps to above the length.
            let advance = |rank: u32| rank.wrapping_add_signed(if BACK { -1 } else { 1 });
            let len = inner.len();
            while rank < len && inner.gap(rank) <= want.extent {
                rank = advance(rank);
            }
            if rank >= len {
                self.trail.pop();
                let parent = *self.trail.last()?;
                let (min, max) = inner.bounds();
                rank = parent.search(min);
                if want.min <= min && max <= want.max {
                    let largest = (0..len).fold(0, |gap, rank| gap.max(inner.gap(rank)));
                    parent.set_gap(rank, largest);
                }
                (inner, rank) = (parent, advance(rank));
                continue;
            }
            let (min, max) = inner.child_bounds(rank);
            if min > want.max || max < want.min {
                self.reset();
                return None;
            }
            match inner.child(rank) {
                Link::Inner(child) => {
                    self.trail.push(child);
                    from = if BACK { from.min(max) } else { from.max(min) };
                    (inner, rank) = (child, child.search(from));
                }
                Link::Leaf(leaf) => {
                    self.arrive(leaf, min, max);
                    match self.search_leaf::<BACK>(root, leaf, want) {
                        Ok(start) => return Some(start),
                        Err((largest, fenced))
                            if want.min <= min && max <= want.max && leaf.len() > 0 =>
                        {
                            leaf.set_measured(true, fenced);
                            inner.set_gap(rank, largest);
                        }
                        Err(_) => {}
                    }
                    rank = advance(rank);
                }
            }
        }
    }

    /// Moves to a hole of the walker's leaf that will do, or else forgets the leaf. If the window
    /// covers the leaf, the error has its largest hole, and whether the leaf is fenced.
    #[inline(always)]
    fn search_leaf<const BACK: bool>(
        &mut self,
        root: &'a Root<E>,
        leaf: Leaf<'a, E>,
        want: &Request,
    ) -> Result<u64, (u64, bool)> {
        let (order, min, max, len) = (self.place.order, self.place.min, self.place.max, leaf.len());
        // The hole of a rank lies before the entry of that rank.
        let mut rank = match BACK {
            true if want.max < max => leaf.search(order, want.max),
            true => len,
            false if want.min > min => leaf.search(order, want.min),
            false => 0,
        };
        let (by, far_edge) = if BACK { (-1, 0) } else { (1, len) };
        let (mut largest, mut fenced) = (0, true);
        loop {
            let hole = if rank == 0 || rank >= len {
                self.edge_hole(root, leaf, rank, want)
                    .inspect(|&(first, last)| {
                        largest = largest.max(last.wrapping_sub(first).saturating_add(1));
                        fenced &= first >= min;
                    })
            } else {
                // Passes over the holes that are too small, which is most of a search.
                let mut pair = order.rotate(rank.wrapping_sub(1));
                loop {
                    let (before, after) = (leaf.last(pair.slot(0)), leaf.first(pair.slot(1)));
                    let size = after.wrapping_sub(before).wrapping_sub(1);
                    largest = largest.max(size);
                    if size > want.extent {
                        break Some((before.wrapping_add(1), after.wrapping_sub(1)));
                    } else if rank.wrapping_add_signed(by) == far_edge {
                        break None;
                    }
                    (rank, pair) = (rank.wrapping_add_signed(by), pair.rotate(by as u32));
                }
            };
            if let Some(start) = hole.and_then(|(first, last)| want.fit::<BACK>(first, last)) {
                self.place.rank = rank;
                return Ok(start);
            } else if rank == far_edge {
                self.place.leaf = None;
                return Err((largest, fenced));
            }
            rank = rank.wrapping_add_signed(by);
        }
    }

    /// Returns the hole before the first entry or after the last one, if there is a hole. It is
    /// followed out of the leaf, unless the window ends inside.
    #[inline(always)]
    fn edge_hole(
        &self,
        root: &'a Root<E>,
        leaf: Leaf<'a, E>,
        rank: u32,
        want: &Request,
    ) -> Option<(u64, u64)> {
        let (order, min, max) = (self.place.order, self.place.min, self.place.max);
        let (before, after) = (order.slot(rank.wrapping_sub(1)), order.slot(rank));
        let mut first = match before {
            END => min,
            slot => leaf.last(slot).checked_add(1)?,
        };
        let mut last = match after {
            END => max,
            slot => leaf.first(slot).checked_sub(1)?,
        };
        if first > last {
            return None;
        }
        if before == END && want.min <= min && !leaf.state().is_fenced() {
            first = self.hole_start(root);
        }
        if after == END && want.max >= max {
            last = self.hole_end(root);
        }
        Some((first, last))
    }
}

#[inline(always)]
fn walk<E: Env>(root: &Root<E>) -> Top<'_, E> {
    E::trace(Event::Walk);
    root.get()
}
