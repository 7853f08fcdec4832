// SPDX-License-Identifier: GPL-2.0

//! Writes a finished draft to the tree, whole or not at all.
//!
//! A draft is one write, which allocates exactly its own nodes. Only a move has more: one
//! for its source, and further ones where its regions land on both sides of many others.

use super::access::{add_range, store, store_all, store_parts, Writer};
use super::region::Shared;
use super::{Attributes, Error};
use crate::tree::{Env, Reservation, Tree};
use core::ops::Range;

/// The regions that take the place of those in `range`.
pub(super) struct Store<A: Attributes, E: Env> {
    pub(super) range: Range<u64>,
    pub(super) content: Content<A, E>,
    /// The starts of regions that it adds and takes away.
    pub(super) gained: usize,
    pub(super) lost: usize,
}

pub(super) enum Content<A: Attributes, E: Env> {
    One(Shared<A, E>),
    /// Where these leave a hole, there is one already. Those before `range` lie in the ranges of the
    /// second tree.
    Run(Tree<Shared<A, E>, E>, Tree<u64, E>),
}

/// The entries that one store can add to a leaf: its own, and the far side of one that it cuts.
const GROWTH: usize = 2;

impl<A: Attributes, E: Env> Store<A, E> {
    #[inline]
    pub(super) fn apply(self, writer: &mut Writer<'_, A, E>, flags: E::Flags) -> Result<(), Error> {
        match self.content {
            Content::One(record) => store(writer, self.range, record, flags),
            Content::Run(run, earlier) if earlier.is_empty() => {
                store_all(writer, self.range, run, flags)
            }
            Content::Run(run, mut ranges) => {
                add_range(&mut ranges, self.range, flags)?;
                store_parts(writer, &mut ranges, run, flags)
            }
        }
    }

    /// Stores, and leaves `writer` able to cut a hole into the region at `cut` without allocating.
    ///
    /// What the cut needs depends on the store, so unless its leaf has room it gets the worst case.
    pub(super) fn apply_before_cut(
        self,
        writer: &mut Writer<'_, A, E>,
        cut: u64,
        flags: E::Flags,
    ) -> Result<(), Error> {
        let Content::One(record) = self.content else {
            // What comes out of the inside of a region is one piece.
            return Err(Error::Invalid);
        };
        let both = self.range.start.min(cut)..=self.range.start.max(cut);
        let fits = match writer.room(both) {
            Some(room) => room > GROWTH,
            None => writer.room(cut..=cut).is_some_and(|room| room > 0),
        };
        let prepared = writer.prepare_store(self.range, record, flags)?;
        // A store that takes nodes may fill the other leaf with entries of its own.
        let later = usize::from(!fits || prepared.nodes() > 0);
        let reservation = Reservation::for_stores(later, flags)?;
        prepared.commit(drop);
        writer.supply(reservation);
        Ok(())
    }
}
