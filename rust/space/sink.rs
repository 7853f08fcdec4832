// SPDX-License-Identifier: GPL-2.0

//! Where a call's writes go once it has been worked out: into the tree, or into a prepared change.

use super::access::{clear, Cursor, Writer};
use super::store::Store;
use super::{Attributes, Error, Policy};
use crate::tree::Env;
use core::ops::Range;

/// Takes the last step of a call that can fail. A call takes one such step at most.
pub(super) trait Sink<A: Attributes, E: Env> {
    fn store(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        store: Store<A, E>,
        flags: E::Flags,
    ) -> Result<(), Error>;

    fn clear(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        range: Range<u64>,
        flags: E::Flags,
    ) -> Result<(), Error>;

    /// Stores, and then clears `source`, which lies inside a region if it `cuts`.
    fn relocate(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        store: Store<A, E>,
        source: Range<u64>,
        cuts: bool,
        flags: E::Flags,
    ) -> Result<(), Error>;

    /// Learns that the step maps what `policy` placed last.
    fn placed(&mut self, policy: &mut impl Policy);
}

/// Writes at once.
pub(super) struct Now;

impl<A: Attributes, E: Env> Sink<A, E> for Now {
    #[inline(always)]
    fn store(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        store: Store<A, E>,
        flags: E::Flags,
    ) -> Result<(), Error> {
        store.apply(writer, flags)
    }

    #[inline(always)]
    fn clear(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        range: Range<u64>,
        flags: E::Flags,
    ) -> Result<(), Error> {
        clear(writer, range, flags)
    }

    #[inline(always)]
    fn relocate(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        store: Store<A, E>,
        source: Range<u64>,
        cuts: bool,
        flags: E::Flags,
    ) -> Result<(), Error> {
        match cuts {
            true => store.apply_before_cut(writer, source.start, flags)?,
            false => store.apply(writer, flags)?,
        }
        vacate(writer, source, flags);
        Ok(())
    }

    #[inline(always)]
    fn placed(&mut self, policy: &mut impl Policy) {
        policy.commit();
    }
}

/// Clears `range` whether or not there is memory, given nodes for a cut if it lies inside a region.
pub(super) fn vacate<A: Attributes, E: Env>(
    writer: &mut Writer<'_, A, E>,
    mut range: Range<u64>,
    flags: E::Flags,
) {
    if clear(writer, range.clone(), flags).is_ok() {
        return;
    }
    // To remove or trim one entry takes no node.
    while let Some(found) = Cursor::new(writer)
        .first(range.clone())
        .map(|entry| entry.map(drop))
    {
        let part = found.first.max(range.start)..range.end.min(found.last + 1);
        range.start = part.end;
        let cleared = clear(writer, part, flags);
        debug_assert!(cleared.is_ok());
    }
}
