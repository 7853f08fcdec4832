// SPDX-License-Identifier: GPL-2.0

//! Writes a finished draft to the tree, whole or not at all.
//!
//! Most drafts are one region, and so one store that allocates exactly its own nodes. Where several
//! stores may need nodes, what the later ones need depends on the earlier ones. Unless their leaf
//! has room for them all, they get a reservation before the first takes effect.

use super::access::{store, Cursor, Writer};
use super::draft::Piece;
use super::region::{addresses, Found, Shared};
use super::{Attributes, Error};
use crate::tree::{Builder, Env, Reservation, Tree, View};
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
    /// Where these leave a hole, there is one already.
    Run(Tree<Shared<A, E>, E>),
}

/// The entries that one store can add to a leaf: its own, and the far side of one that it cuts.
const GROWTH: usize = 2;

/// A run of more stores than this makes a new tree, since reserving for them all takes many times
/// the memory: 39 nodes for each, where a copy takes one for 14 regions.
const MOST_RESERVED_STORES: usize = 16;

impl<A: Attributes, E: Env> Store<A, E> {
    #[inline]
    pub(super) fn apply(self, writer: &mut Writer<'_, A, E>, flags: E::Flags) -> Result<(), Error> {
        match self.content {
            Content::One(record) => store(writer, self.range, record, flags),
            Content::Run(mut run) => store_run(writer, self.range, run.view(), flags),
        }
    }

    /// Stores, and leaves `writer` able to cut a hole into the region at `cut` without allocating.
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

fn share<A: Attributes, E: Env>(
    entry: Found<'_, A, E>,
    flags: E::Flags,
) -> Result<Shared<A, E>, Error> {
    Piece::like(addresses(&entry), &entry).into_record(flags)
}

#[inline(never)]
fn store_run<A: Attributes, E: Env>(
    writer: &mut Writer<'_, A, E>,
    range: Range<u64>,
    run: View<'_, Shared<A, E>, E>,
    flags: E::Flags,
) -> Result<(), Error> {
    // A store over exactly one entry never takes a node, so only the others count.
    let mut cursor = Cursor::new(writer);
    let mut reshaping = run.iter(..).filter(|new| {
        let old = cursor.at(new.first);
        old.is_none_or(|old| old.range() != new.range())
    });
    let (first, later) = (reshaping.next(), reshaping.count());
    if later >= MOST_RESERVED_STORES {
        return rebuild(writer, range, run, flags);
    }
    if let Some(first) = first {
        let fits = writer
            .room(range)
            .is_some_and(|room| room >= GROWTH * (1 + later));
        let reservation = Reservation::for_stores(if fits { 0 } else { later }, flags)?;
        store(writer, addresses(&first), share(first, flags)?, flags)?;
        writer.supply(reservation);
    }
    // Nothing below allocates: `run` owns the records, and the nodes are there.
    for entry in run.iter(..) {
        store(writer, addresses(&entry), share(entry, flags)?, flags)?;
    }
    Ok(())
}

/// Replaces the tree with a copy that has `run` in `range`.
#[cold]
#[inline(never)]
fn rebuild<A: Attributes, E: Env>(
    writer: &mut Writer<'_, A, E>,
    range: Range<u64>,
    run: View<'_, Shared<A, E>, E>,
    flags: E::Flags,
) -> Result<(), Error> {
    let (old, mut new) = (writer.view(), Builder::new(flags));
    for (view, window) in [
        (old, 0..range.start),
        (run, range.clone()),
        (old, range.end..u64::MAX),
    ] {
        for entry in view.iter(window.clone()) {
            let part = entry.first.max(window.start)..window.end.min(entry.last + 1);
            new.push(part, share(entry, flags)?)?;
        }
    }
    writer.replace_all(new.finish());
    Ok(())
}
