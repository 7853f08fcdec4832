// SPDX-License-Identifier: GPL-2.0

//! Moving the entries of one tree into another.

use super::entry::ends;
use super::raw::{max_nodes_to_store, Content, Graft};
use super::value::sharing;
use super::{Env, Error, Refused, Share, Tree, Writer};
use core::mem::ManuallyDrop;
use core::ops::RangeBounds;

impl<T: Share, E: Env> Writer<'_, T, E> {
    /// As [`Writer::store`], but `range` gets all entries of `other`, which must lie inside it.
    ///
    /// It is one write: readers see all of it or none, and it allocates exactly its own nodes.
    pub fn store_all(
        &mut self,
        range: impl RangeBounds<u64>,
        other: Tree<T, E>,
        flags: E::Flags,
    ) -> Result<(), Refused<Tree<T, E>>> {
        // Both trees hold the words while removed values are dropped, which on a host may panic.
        let mut other = ManuallyDrop::new(other);
        let stored = ends(range).and_then(|range| {
            let edit = Graft::of((&other.root, other.lone_marks()), (0, u64::MAX), range)
                .ok_or(Error::InvalidRange)?;
            // SAFETY: The other tree owns the words, and forgets them below if this succeeds.
            unsafe { self.apply(edit, flags, sharing::<T, false>(drop)) }
        });
        if let Err(error) = stored {
            let value = ManuallyDrop::into_inner(other);
            return Err(Refused { error, value });
        }
        forget_values(&mut other);
        Ok(())
    }

    /// Gives each range of `ranges` the entries that `other` has inside it, with a write for each,
    /// and leaves what lies between alone. It does all of them or, with an error, none.
    ///
    /// What one write needs depends on those before it, so this reserves the worst case. An entry of
    /// `other` that meets no range is leaked.
    pub(crate) fn store_parts(
        &mut self,
        ranges: &mut Tree<u64, E>,
        other: Tree<T, E>,
        flags: E::Flags,
    ) -> Result<(), Error> {
        let ranges = ranges.view();
        let ranges = || ranges.iter(..).map(|range| (range.first, range.last));
        let nodes = ranges().try_fold(0usize, |nodes, range| {
            let edit = Graft::of((&other.root, other.lone_marks()), range, range)
                .ok_or(Error::InvalidRange)?;
            Ok::<_, Error>(nodes.saturating_add(max_nodes_to_store::<E>(edit.value.len())))
        })?;
        if !self.pool.provide(nodes, self.for_nodes(flags)) {
            return Err(Error::NoMemory);
        }

        let (mut other, mut stored) = (ManuallyDrop::new(other), Ok(()));
        for edit in
            ranges().filter_map(|range| Graft::of((&other.root, other.lone_marks()), range, range))
        {
            // SAFETY: The other tree owns the words, and forgets them below. The ranges are
            // disjoint, so none is stored twice.
            stored = stored.and(unsafe { self.apply(edit, flags, sharing::<T, false>(drop)) });
        }
        forget_values(&mut other);
        // Only a tree at its greatest height can have refused.
        stored
    }
}

/// Frees the nodes of a tree whose words another tree owns now.
fn forget_values<T: Share, E: Env>(tree: &mut Tree<T, E>) {
    let mut writer = tree.write();
    // SAFETY: `()` suits any tree, whose words it leaks.
    unsafe { writer.editor(E::NOWAIT).destroy(&mut ()) };
}
