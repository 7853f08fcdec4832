// SPDX-License-Identifier: GPL-2.0

//! Finding free ranges.
//!
//! A search goes from leaf to leaf, and only to those whose summary allows a hole that will do. It
//! writes nothing, and checks what it reads as any reader does, so it may run beside a writer. Then
//! each index that it returns was free at some moment, but it may pass over a hole that a write
//! touches meanwhile.
//!
//! A margin may overhang the next entry. As in Linux, a search passes over all that such a margin
//! covers if it would otherwise have taken the hole beside its entry.

#![forbid(unsafe_code)]

use super::find::{known_end_before, neighbour};
use super::inner::Edge;
use super::leaf::Snapshot;
use super::meter::{Side, Spacing};
use super::root::Root;
use super::summary::Summary;
use super::walk::{beyond, Path, Place, Sought, Walker};
use crate::tree::{Env, Error};

/// A free range that is wanted.
#[derive(Clone, Copy)]
pub(crate) struct GapRequest<S> {
    spacing: S,
    size: u64,
    min: u64,
    max: u64,
    /// The alignment, less one.
    mask: u64,
    /// The least distance from both neighbours, where their margins are less.
    guard: u64,
    filter: Filter,
}

/// What a summary must show for a search to look below it.
#[derive(Clone, Copy)]
struct Filter {
    /// The size of a hole, and that of one which has had margins taken off.
    size: Summary,
    padded_size: Summary,
    alignment: Summary,
}

impl Filter {
    const ALL: Self = Self {
        size: Summary::NOTHING,
        padded_size: Summary::NOTHING,
        alignment: Summary::NOTHING,
    };

    #[inline(always)]
    fn admits<S: Spacing>(self, summary: Summary) -> bool {
        let size = match S::PADDED && summary.is_padded() {
            true => self.padded_size,
            false => self.size,
        };
        summary.has_size(size) && (!S::ALIGNS || summary.has_alignment(self.alignment))
    }
}

/// What a search made of one leaf.
enum Verdict {
    Found(u64),
    /// Nothing there will do.
    GoOn,
    /// An overhanging margin rules out all before this index.
    SkipTo(u64),
    /// The window ends there.
    NoRoom,
}

/// Refuses a request that no tree could meet.
#[inline(always)]
pub(crate) fn check_gap(size: u64, (min, max): (u64, u64), align: u64) -> Result<(), Error> {
    let fits = size.checked_sub(1).zip(max.checked_sub(min));
    match fits.is_some_and(|(extent, room)| extent <= room) && align.is_power_of_two() {
        true => Ok(()),
        false => Err(Error::InvalidRange),
    }
}

impl<S: Spacing> GapRequest<S> {
    /// Asks for `size` indices inside `min..=max` that start at a multiple of `align`, which is 1
    /// unless the spacing aligns.
    #[inline(always)]
    pub(crate) fn new(
        spacing: S,
        size: u64,
        (min, max): (u64, u64),
        align: u64,
    ) -> Result<Self, Error> {
        debug_assert!(S::ALIGNS || align == 1);
        check_gap(size, (min, max), align)?;
        let filter = Filter {
            size: Summary::of_size(size),
            padded_size: Summary::of_size(size),
            // The range starts with an aligned block that is as large as its size and alignment allow.
            alignment: match align {
                1 => Summary::NOTHING,
                _ => Summary::NOTHING.aligned(align, align.min(size)),
            },
        };
        Ok(Self {
            spacing,
            size,
            min,
            max,
            mask: align.wrapping_sub(1),
            guard: 0,
            filter,
        })
    }

    /// Keeps `guard` away from both neighbours, in a tree with margins of at most `widest`, which its
    /// summaries may have `cached`.
    #[inline(always)]
    pub(crate) fn guarded(mut self, guard: u64, widest: (u64, u64), cached: bool) -> Self {
        debug_assert!(S::PADDED);
        let (size, (below, above)) = (self.size, widest);
        let with = |a: u64, b: u64| Summary::of_size(size.saturating_add(a).saturating_add(b));
        self.guard = guard;
        // Otherwise no summary tells of a hole whose margin overhangs, and the search must come to it.
        if cached || widest == (0, 0) {
            self.filter.size = with(guard, guard);
        }
        self.filter.padded_size = with(guard.saturating_sub(below), guard.saturating_sub(above));
        self
    }

    /// Whether the range fits between two indices, were it not for the window and for margins.
    #[inline(always)]
    fn has_room(&self, before: u64, after: u64) -> bool {
        match S::ALIGNS {
            true => (after.checked_sub(self.size)).is_some_and(|start| start & !self.mask > before),
            false => after.wrapping_sub(before) > self.size,
        }
    }

    /// Returns the lowest or the highest start in the hole between two entries.
    #[inline(always)]
    fn fit<const BACK: bool>(&self, below: Option<Side>, above: Option<Side>) -> Option<u64> {
        let guard = if S::PADDED { self.guard } else { 0 };
        let (mut lowest, mut last) = (self.min, self.max);
        if let Some(Side { near, margin, .. }) = below {
            lowest = lowest.max(near.checked_add(1)?.checked_add(margin.max(guard))?);
        }
        if let Some(Side { near, margin, .. }) = above {
            last = last.min(near.checked_sub(1)?.checked_sub(margin.max(guard))?);
        }
        let highest = last.checked_sub(self.size.wrapping_sub(1))?;
        let mask = if S::ALIGNS { self.mask } else { 0 };
        let start = if BACK {
            highest
        } else {
            lowest.checked_add(mask)?
        } & !mask;
        (lowest <= start && start <= highest).then_some(start)
    }

    /// Decides on a hole that does not fit, if its nearer entry's margin overhangs and is the reason.
    #[inline(always)]
    fn overhang<const BACK: bool>(&self, below: Side, above: Side) -> Option<Verdict> {
        let (side, other) = if BACK { (above, below) } else { (below, above) };
        let bare = |side: Side| Some(Side::plain(side.near));
        self.fit::<BACK>(bare(below), bare(above))
            .filter(|_| side.overhangs(other))?;
        let next = match BACK {
            true => side
                .near
                .checked_sub(side.margin)
                .and_then(|it| it.checked_sub(1)),
            false => side
                .near
                .checked_add(side.margin)
                .and_then(|it| it.checked_add(1)),
        };
        let next = next.filter(|next| (self.min..=self.max).contains(next));
        Some(next.map_or(Verdict::NoRoom, Verdict::SkipTo))
    }

    /// Whether this is the leaf at the top of the window, which a search back enters whatever its
    /// summary, and that summary tells of all holes from there down to the leaf before.
    #[inline(always)]
    fn rules_out_top<E: Env>(&self, place: &Place<'_, E>, edge: Option<Edge<'_, E>>) -> bool {
        edge.is_some_and(|edge| {
            self.max <= place.max
                && !self.filter.admits::<S>(edge.summary())
                && place.at.final_index().is_some_and(|last| self.max <= last)
                && edge.parent().is_alive()
        })
    }

    /// Returns the entry before the place, which ends at `last`.
    #[inline(always)]
    fn below<E: Env>(&self, at: &Snapshot<'_, E>, last: u64) -> Side {
        let entry = S::PADDED.then(|| at.previous()).flatten();
        entry.map_or(Side::plain(last), |entry| self.spacing.end_of(&entry))
    }

    /// Returns the entry at the place, which begins at `first`.
    #[inline(always)]
    fn above<E: Env>(&self, at: &Snapshot<'_, E>, first: u64) -> Side {
        let entry = S::PADDED.then(|| at.entry()).flatten();
        entry.map_or(Side::plain(first), |entry| self.spacing.start_of(&entry))
    }
}

impl<'a, E: Env> Walker<'a, E, Path<'a, E>> {
    /// Returns the start of the lowest or the highest free range, and moves to its hole.
    #[inline(always)]
    pub(crate) fn gap<const BACK: bool, S: Spacing>(
        &mut self,
        root: &'a Root<E>,
        mut want: GapRequest<S>,
    ) -> Option<u64> {
        // The search has ruled out all that lies before `from`, in its direction.
        let (mut from, mut next) = (if BACK { want.max } else { want.min }, None);
        // The hole at the top of the window may belong to a leaf above it, so no summary tells.
        let first_filter = if BACK { Filter::ALL } else { want.filter };
        let mut filter = first_filter;
        loop {
            let sought = self.seek_from::<BACK>(
                root,
                from,
                next.take(),
                #[inline(always)]
                |summary| filter.admits::<S>(summary),
            );
            let (mut place, edge) = match sought {
                Sought::Leaf(place, edge) => (place, edge),
                Sought::Nothing => return None,
                Sought::Bare(bare) => {
                    let below = bare.entry().map(|entry| want.spacing.end_of(&entry));
                    return want.fit::<BACK>(below, None);
                }
            };
            let verdict = if BACK && want.rules_out_top(&place, edge) {
                Verdict::GoOn
            } else {
                match BACK {
                    true if from == want.max || from < place.max => place.at.seek(from),
                    false if from > place.min => place.at.seek(from),
                    true => place.at.seek_last(),
                    false => {}
                }
                self.search_leaf::<BACK, S>(root, &mut place, edge, &want)
            };
            if !place.confirm() {
                continue;
            }
            match verdict {
                Verdict::Found(start) => {
                    self.place = Some(place);
                    return Some(start);
                }
                Verdict::GoOn => from = beyond::<BACK>(place.bounds())?,
                Verdict::SkipTo(index) => {
                    *if BACK { &mut want.max } else { &mut want.min } = index;
                    (from, filter) = (index, first_filter);
                    continue;
                }
                Verdict::NoRoom => return None,
            }
            (next, filter) = (edge?.sibling::<BACK>(), want.filter);
        }
    }

    /// Tries the holes of a leaf from the one at the place on, and stays at the first that will do.
    #[inline(always)]
    fn search_leaf<const BACK: bool, S: Spacing>(
        &self,
        root: &'a Root<E>,
        place: &mut Place<'a, E>,
        edge: Option<Edge<'a, E>>,
        want: &GapRequest<S>,
    ) -> Verdict {
        let ((min, max), at) = (place.bounds(), &mut place.at);
        let is_top = BACK && want.max <= max;
        if !BACK && !S::PADDED && at.leaf().duties().abuts {
            let is_small = |first| first < want.max && !want.has_room(min.wrapping_sub(1), first);
            if at.start(0).is_some_and(is_small) {
                at.advance::<false>();
            }
        }
        loop {
            let hole = at.find_hole::<BACK>(
                #[inline(always)]
                |before, after| want.has_room(before, after),
            );
            let (below, above) = if let Some((before, after)) = hole {
                (Some(want.below(at, before)), Some(want.above(at, after)))
            } else {
                let above = match at.start(0) {
                    Some(first) => Some(want.above(at, first)),
                    // The hole belongs to a later leaf, and is tried there. Only a search that begins
                    // in it, and goes back, does not get there.
                    None if max != u64::MAX && !is_top => match BACK && at.advance::<true>() {
                        true => continue,
                        false => return Verdict::GoOn,
                    },
                    None if !S::PADDED => None,
                    None => neighbour::<E, false>(root, &self.trail, (min, max))
                        .map(|entry| want.spacing.start_of(&entry)),
                };
                let below = match (at.previous_end(), edge) {
                    (Some(last), _) => Some(want.below(at, last)),
                    (None, Some(edge)) => {
                        known_end_before(root, &self.trail, (edge, at.leaf()), want.spacing)
                    }
                    (None, None) => None,
                };
                (below, above)
            };
            if let Some(start) = want.fit::<BACK>(below, above) {
                return Verdict::Found(start);
            }
            if let (true, Some(below), Some(above)) = (S::PADDED, below, above) {
                if let Some(verdict) = want.overhang::<BACK>(below, above) {
                    return verdict;
                }
            }
            let is_last = match BACK {
                true => below.is_some_and(|side| side.near <= want.min),
                false => above.is_some_and(|side| side.near >= want.max),
            };
            if is_last {
                return Verdict::NoRoom;
            } else if !at.advance::<BACK>() {
                return Verdict::GoOn;
            }
        }
    }
}
