// SPDX-License-Identifier: GPL-2.0

//! Works out the summary of a leaf.
//!
//! A hole belongs to the leaf of the entry that follows it, wherever it begins. So an empty leaf has
//! none, and each hole is in exactly one summary, at its full size.
//!
//! The first and the last leaf of a tree are never measured, and neither is one whose first hole
//! begins at index 0. They hold the two unbounded holes, beside which most trees grow, so those
//! writes have nothing to carry upward. A search pays by looking into them.

#![forbid(unsafe_code)]

use super::inner::Inner;
use super::leaf::{Duties, Entries, Leaf};
use super::summary::Summary;
use super::RawEntry;
use crate::tree::Env;

/// How the searches of a tree see its holes.
pub(crate) trait Spacing: Copy {
    /// Whether a search may ask for an alignment, so that summaries must tell of it.
    const ALIGNS: bool;
    /// Whether entries may have margins. Such a tree is searched only with its writers excluded.
    const PADDED: bool = false;

    /// Returns how many free indices below and above an entry of the tree no search may offer.
    #[inline(always)]
    fn margins(self, _entry: &RawEntry) -> (u64, u64) {
        (0, 0)
    }

    /// Returns an entry as the hole after it sees it.
    #[inline(always)]
    fn end_of(self, entry: &RawEntry) -> Side {
        let (near, far, margin) = (entry.last, entry.first, self.margins(entry).1);
        Side { near, far, margin }
    }

    /// Returns an entry as the hole before it sees it.
    #[inline(always)]
    fn start_of(self, entry: &RawEntry) -> Side {
        let (near, far, margin) = (entry.first, entry.last, self.margins(entry).0);
        Side { near, far, margin }
    }
}

/// The entry on one side of a hole.
#[derive(Clone, Copy)]
pub(crate) struct Side {
    /// Its index next to the hole.
    pub(super) near: u64,
    /// Its other end, which matters only among margins.
    pub(super) far: u64,
    /// Its margin toward the hole.
    pub(super) margin: u64,
}

impl Side {
    /// An entry without margins.
    #[inline(always)]
    pub(super) fn plain(near: u64) -> Self {
        let (far, margin) = (near, 0);
        Self { near, far, margin }
    }

    /// Whether the margin reaches across the hole and beyond the entry on its `other` side.
    #[inline(always)]
    pub(super) fn overhangs(self, other: Self) -> bool {
        self.margin > self.near.abs_diff(other.far)
    }
}

/// The spacing of C's trees, whose searches ask for a size alone.
impl Spacing for () {
    const ALIGNS: bool = false;
}

/// What a tree's summaries are made with.
#[derive(Clone, Copy)]
pub(crate) struct Meter<S> {
    pub(crate) spacing: S,
    /// Whether holes are measured. If not, summaries tell only of entries and of sparse leaves.
    pub(crate) keeps_gaps: bool,
}

impl<S: Spacing> Meter<S> {
    /// Returns a meter that is known to keep gaps, in a form that tells the compiler so.
    #[inline(always)]
    pub(super) fn keeping(self) -> Self {
        Self {
            keeps_gaps: true,
            ..self
        }
    }

    /// Returns the summary and the duties of a leaf that covers `min..=max`. `previous` finds the
    /// end of the entry before the leaf.
    #[inline(always)]
    pub(super) fn leaf<E: Env>(
        self,
        entries: Entries<'_, E>,
        bounds: (u64, u64),
        previous: impl FnOnce() -> Option<Side>,
    ) -> (Summary, Duties) {
        let mut abuts = false;
        let (summary, duties) = self.leaf_with(
            entries,
            bounds,
            #[inline(always)]
            || {
                let previous = previous()?;
                abuts = previous.near.wrapping_add(1) == bounds.0;
                Some(measure(self.spacing, previous, entries))
            },
        );
        (summary, Duties { abuts, ..duties })
    }

    /// As [`Meter::leaf`], with `holes` to measure the leaf if that is due and an entry precedes it.
    #[inline(always)]
    pub(super) fn leaf_with<E: Env>(
        self,
        entries: Entries<'_, E>,
        (min, max): (u64, u64),
        holes: impl FnOnce() -> Option<Summary>,
    ) -> (Summary, Duties) {
        let (mut hidden, mut summary) = (false, Summary::ANYTHING);
        if entries.is_empty() {
            if min != 0 && max != u64::MAX {
                (hidden, summary) = (true, Summary::NOTHING);
            }
        } else if self.keeps_gaps && min != 0 && max != u64::MAX {
            summary = holes().unwrap_or(summary);
        }
        // The last entry of the first leaf bounds a hole of a later one, so that is watched too.
        let watched = self.keeps_gaps && max != u64::MAX;
        let duties = Duties {
            hidden,
            watched,
            abuts: false,
        };
        (summary, duties)
    }

    /// As [`Meter::leaf`], and gives the leaf its duties.
    #[inline(always)]
    pub(super) fn assign<E: Env>(
        self,
        leaf: Leaf<'_, E>,
        bounds: (u64, u64),
        previous: impl FnOnce() -> Option<Side>,
    ) -> Summary {
        let (summary, duties) = self.leaf(leaf.entries(), bounds, previous);
        leaf.set_duties(duties);
        summary
    }

    /// Returns the end of a leaf's last entry, if holes are measured.
    #[inline(always)]
    pub(super) fn end<E: Env>(self, leaf: Leaf<'_, E>) -> Option<Side> {
        match self.keeps_gaps {
            true => Some(self.spacing.end_of(&leaf.last_entry()?)),
            false => None,
        }
    }

    /// Returns the summary of an inner node.
    #[inline(always)]
    pub(super) fn inner<E: Env>(self, inner: Inner<'_, E>) -> Summary {
        match self.keeps_gaps {
            true => Summary::join(inner.summaries(), S::ALIGNS),
            false => Summary::join_unmeasured(inner.summaries()),
        }
    }
}

/// Holes that have been measured.
pub(super) struct Holes {
    /// The largest distance between the indices on both sides of a hole.
    widest: u64,
    /// The best alignment, as the highest bit.
    aligns: u64,
    /// The largest aligned block, as the highest bit of this or of half of `widest`.
    blocks: u64,
}

impl Holes {
    const NONE: Self = Self {
        widest: 1,
        aligns: 0,
        blocks: 0,
    };

    /// Returns the summary of a leaf whose only hole is between `before` and `after`.
    #[inline(always)]
    pub(super) fn between<S: Spacing>(before: u64, after: u64) -> Summary {
        let mut holes = Self::NONE;
        holes.add::<S>(before, after);
        holes.summary::<S>()
    }

    /// Whether no hole between `before` and `after` can be the best of `known` in any respect.
    #[inline(always)]
    pub(super) fn are_worse<S: Spacing>(before: u64, after: u64, known: Summary) -> bool {
        known.exceeds_size(Summary::of_size(after.wrapping_sub(before).wrapping_sub(1)))
            && (!S::ALIGNS || known.exceeds_alignment(Self::between::<S>(before, after)))
    }

    /// Adds the indices between `before` and `after`, and says whether there are any. It has no branch,
    /// since nothing predicts which entries have a hole between them.
    #[inline(always)]
    fn add<S: Spacing>(&mut self, before: u64, after: u64) -> bool {
        let distance = after.wrapping_sub(before);
        self.widest = self.widest.max(distance);
        if S::ALIGNS {
            // The best aligned index is the one at which the highest bit that changes does so.
            self.aligns |= before ^ after.wrapping_sub(1);
            // An aligned block fits if adding the distance passes two multiples of its size. That takes
            // a higher bit of the distance, or its own bit and a carry into it, which then cancel.
            self.blocks |= distance & !(before ^ after);
        }
        distance != 1
    }

    #[inline(always)]
    fn summary<S: Spacing>(&self) -> Summary {
        let summary = Summary::of_size(self.widest.wrapping_sub(1)).occupied();
        match S::ALIGNS {
            true => summary.aligned(self.aligns, self.blocks | (self.widest >> 1)),
            false => summary,
        }
    }
}

/// Measures the hole before each of `entries`, which come after `previous`.
#[inline(never)]
pub(super) fn measure<E: Env, S: Spacing>(
    spacing: S,
    previous: Side,
    entries: Entries<'_, E>,
) -> Summary {
    let (mut holes, mut padded) = (Holes::NONE, false);
    if S::PADDED {
        let mut below = previous;
        for entry in entries {
            let above = spacing.start_of(&entry);
            // A search must come to a hole with an overhanging margin, to learn what to pass over.
            let (before, after) = match below.overhangs(above) || above.overhangs(below) {
                true => (below.near, above.near),
                false => (
                    below.near.saturating_add(below.margin),
                    above.near.saturating_sub(above.margin),
                ),
            };
            padded |=
                before < after && holes.add::<S>(before, after) && below.margin | above.margin != 0;
            below = spacing.end_of(&entry);
        }
    } else {
        entries.for_each_hole(
            previous.near,
            #[inline(always)]
            |before, after| _ = holes.add::<S>(before, after),
        );
    }
    holes.summary::<S>().padded(padded)
}
