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
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidRange`] if `range` is empty, or an entry of `other` reaches out of it.
    /// - [`Error::NoMemory`] if an allocation fails.
    ///
    /// # Examples
    ///
    /// ```
    /// use maple_rs::host::Heap;
    /// use maple_rs::tree::Tree;
    ///
    /// let (mut tree, mut parts) = (Tree::<u64, Heap>::new(), Tree::new());
    /// tree.write().store(0..100, 1, ())?;
    /// parts.write().store(20..30, 2, ())?;
    /// parts.write().store(40..50, 3, ())?;
    ///
    /// tree.write().store_all(10..60, parts, ())?;
    /// assert!(tree.view().iter(..).map(|entry| entry.value).eq([1, 2, 3, 1]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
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
        mut other: Tree<T, E>,
        flags: E::Flags,
    ) -> Result<(), Error> {
        self.provide_for_parts(ranges, &mut other, flags)?;
        let ranges = ranges.view().iter(..);
        let ranges = ranges.map(|range| (range.first, range.last));
        let (mut other, mut stored) = (ManuallyDrop::new(other), Ok(()));
        for edit in
            ranges.filter_map(|range| Graft::of((&other.root, other.lone_marks()), range, range))
        {
            // SAFETY: The other tree owns the words, and forgets them below. The ranges are
            // disjoint, so none is stored twice.
            stored = stored.and(unsafe { self.apply(edit, flags, sharing::<T, false>(drop)) });
        }
        forget_values(&mut other);
        // Only a tree at its greatest height can have refused.
        stored
    }

    /// Fills the pool for a [`Writer::store_parts`].
    pub(crate) fn provide_for_parts(
        &mut self,
        ranges: &mut Tree<u64, E>,
        other: &mut Tree<T, E>,
        flags: E::Flags,
    ) -> Result<(), Error> {
        let nodes = ranges.view().iter(..).try_fold(0usize, |nodes, range| {
            let range = (range.first, range.last);
            let edit = Graft::of((&other.root, other.lone_marks()), range, range)
                .ok_or(Error::InvalidRange)?;
            Ok::<_, Error>(nodes.saturating_add(max_nodes_to_store::<E>(edit.value.len())))
        })?;
        let provided = self.pool.provide(nodes, self.for_nodes(flags));
        provided.then_some(()).ok_or(Error::NoMemory)
    }

    /// Fills the pool for a [`Writer::store_all`].
    #[allow(dead_code, reason = "the drop-in kernel has no address spaces")]
    pub(crate) fn provide_for_all(
        &mut self,
        range: impl RangeBounds<u64>,
        other: &mut Tree<T, E>,
        flags: E::Flags,
    ) -> Result<(), Error> {
        let edit = Graft::of(
            (&other.root, other.lone_marks()),
            (0, u64::MAX),
            ends(range)?,
        );
        self.provide_for(edit.ok_or(Error::InvalidRange)?, flags)
    }
}

/// Frees the nodes of a tree whose words another tree owns now.
fn forget_values<T: Share, E: Env>(tree: &mut Tree<T, E>) {
    let mut writer = tree.write();
    // SAFETY: `()` suits any tree, whose words it leaks.
    unsafe { writer.editor(E::NOWAIT).destroy(&mut ()) };
}
