// SPDX-License-Identifier: GPL-2.0

//! Getting the memory for a write before the point where it may no longer fail.

use super::entry::ends;
use super::raw::{max_height, max_nodes_to_load, Edit, Pool, Shortage};
use super::raw::{MAX_NODES_PER_STORE, NODES_PER_LEVEL};
use super::value::{offer, sharing};
use super::{Entry, Env, Error, Refused, Share, Value, Writer};
use core::ops::RangeBounds;

/// Nodes for writes to come, whatever happens to the tree meanwhile. Dropping it frees the rest.
///
/// # Examples
///
/// ```
/// use maple_rs::host::Heap;
/// use maple_rs::tree::{Reservation, Tree};
///
/// let mut tree = Tree::<u64, Heap>::new();
/// let mut nodes = Reservation::new();
/// for job in 0..100 {
///     // Where it may sleep and fail:
///     nodes.top_up(Reservation::<Heap>::nodes_for(1, 100), ())?;
///
///     // Where it may do neither:
///     let mut writer = tree.write();
///     writer.never_allocate();
///     writer.supply(nodes);
///     assert!(writer.store(10 * job..10 * job + 5, job, ()).is_ok());
///     nodes = writer.take_reservation();
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Reservation<E: Env>(pub(super) Pool<E>);

impl<E: Env> Reservation<E> {
    /// Returns one without nodes.
    pub const fn new() -> Self {
        Self(Pool::new())
    }

    /// Returns the most nodes that `stores` stores of one entry or clears can take, in a tree that
    /// never has more than `entries`.
    ///
    /// That is three for each level that such a tree can have, once its sparse leaves are merged. One
    /// that has been refused the memory for many merges may be taller until [`Writer::compact`].
    pub fn nodes_for(stores: usize, entries: usize) -> usize {
        stores.saturating_mul(NODES_PER_LEVEL * max_height::<E>(entries))
    }

    /// Returns the most nodes that a [`super::Builder`] takes for `entries`.
    pub fn nodes_to_build(entries: usize) -> usize {
        max_nodes_to_load::<E>(entries)
    }

    /// Allocates [`Reservation::nodes_for`] these.
    ///
    /// # Errors
    ///
    /// [`Error::NoMemory`] if an allocation fails.
    pub fn for_stores_within(
        stores: usize,
        entries: usize,
        flags: E::Flags,
    ) -> Result<Self, Error> {
        Self::of_nodes(Self::nodes_for(stores, entries), flags)
    }

    /// Allocates enough for any `count` stores of one entry or clears. Most need far less.
    ///
    /// # Errors
    ///
    /// [`Error::NoMemory`] if an allocation fails.
    pub fn for_stores(count: usize, flags: E::Flags) -> Result<Self, Error> {
        let nodes = count.checked_mul(MAX_NODES_PER_STORE);
        Self::of_nodes(nodes.ok_or(Error::NoMemory)?, flags)
    }

    /// Allocates `count` nodes; see [`Prepared::nodes`].
    ///
    /// # Errors
    ///
    /// [`Error::NoMemory`] if an allocation fails.
    pub fn of_nodes(count: usize, flags: E::Flags) -> Result<Self, Error> {
        let mut nodes = Self::new();
        nodes.top_up(count, flags).map(|()| nodes)
    }

    /// Allocates until there are `count` nodes. If that fails, those so far are kept.
    ///
    /// # Errors
    ///
    /// [`Error::NoMemory`] if an allocation fails.
    pub fn top_up(&mut self, count: usize, flags: E::Flags) -> Result<(), Error> {
        // No machine has the memory for a count that has saturated.
        let provided = count < usize::MAX && self.0.provide(count, Some(flags));
        provided.then_some(()).ok_or(Error::NoMemory)
    }

    /// Returns how many nodes are left.
    pub fn nodes(&self) -> usize {
        self.0.len()
    }
}

impl<E: Env> Default for Reservation<E> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Value, E: Env> Writer<'_, T, E> {
    /// Makes this writer take the tree's nodes only from what [`Writer::supply`] gives it, and never
    /// from the allocator, whatever the flags. A write for which there are too few is refused.
    ///
    /// Merges are done with what a write has left of one store's worst case, or else later. So count
    /// each call that removes entries as a store, `erase` and `drain` too, when you reserve.
    #[inline]
    pub fn never_allocate(&mut self) {
        self.allocates = false;
    }

    /// Gives this writer nodes to use before it allocates any.
    pub fn supply(&mut self, reservation: Reservation<E>) {
        self.pool.absorb(reservation.0);
    }

    /// Takes back the nodes that were not used.
    pub fn take_reservation(&mut self) -> Reservation<E> {
        Reservation(core::mem::replace(&mut self.pool, Pool::new()))
    }

    /// Returns how many more entries fit into the leaf that covers `range`, if one leaf does.
    ///
    /// There a store needs room for two at most and a clear for one, and then needs no node. A dense
    /// leaf has no room, since it takes only some indices.
    #[inline]
    pub fn room(&mut self, range: impl RangeBounds<u64>) -> Option<usize> {
        let (first, last) = ends(range).ok()?;
        Some(self.editor(E::NOWAIT).room(first, last)? as usize)
    }

    /// After a write failed for lack of memory, drops the writer, and allocates with `flags` what
    /// that write needed. The tree may change before the next attempt.
    ///
    /// That releases only a lock which the writer itself owns, as a `MapleTree`'s does. Any other is
    /// still held while this allocates, and interrupts stay as they are; use [`super::Retry`] then.
    ///
    /// # Errors
    ///
    /// [`Error::NoMemory`] if an allocation fails, or if no write lacked nodes.
    #[cold]
    pub fn unlock_and_reserve(mut self, flags: E::Flags) -> Result<Reservation<E>, Error> {
        let (mut nodes, shortage) = (self.take_reservation(), self.shortage);
        drop(self);
        // If nodes were not what was lacking, another attempt would only fail again.
        let mended = shortage != Shortage::Nodes(0) && nodes.0.mend(shortage, flags);
        mended.then_some(nodes).ok_or(Error::NoMemory)
    }
}

impl<'a, T: Share, E: Env> Writer<'a, T, E> {
    /// Allocates exactly the nodes that storing `value` in `range` needs, and changes nothing yet.
    ///
    /// # Errors
    ///
    /// As for [`Writer::store`].
    #[inline]
    pub fn prepare_store(
        &mut self,
        range: impl RangeBounds<u64>,
        value: T,
        flags: E::Flags,
    ) -> Result<Prepared<'_, 'a, T, E>, Refused<T>> {
        // SAFETY: The word is a `T`, which nothing has taken unless there is a `Prepared`.
        unsafe { offer(value, |word| self.prepare(range, Some(word), flags)) }
    }

    /// Allocates exactly the nodes that clearing `range` needs, and changes nothing yet.
    ///
    /// # Errors
    ///
    /// As for [`Writer::clear`].
    #[inline]
    pub fn prepare_clear(
        &mut self,
        range: impl RangeBounds<u64>,
        flags: E::Flags,
    ) -> Result<Prepared<'_, 'a, T, E>, Error> {
        // SAFETY: There is no word.
        unsafe { self.prepare(range, None, flags) }
    }

    /// # Safety
    ///
    /// The caller owns `word`, which came from `T::into_word`, and gives it up if this succeeds.
    #[inline(always)]
    unsafe fn prepare(
        &mut self,
        range: impl RangeBounds<u64>,
        word: Option<u64>,
        flags: E::Flags,
    ) -> Result<Prepared<'_, 'a, T, E>, Error> {
        let (first, last) = ends(range)?;
        let edit = Entry::new(first, last, word);
        let needed = self.editor(flags).nodes_needed(edit);
        let nodes = match needed {
            Shortage::Nodes(0) => 0,
            Shortage::Nodes(nodes) if self.pool.provide(nodes as usize, self.for_nodes(flags)) => {
                nodes as usize
            }
            _ => {
                self.shortage = needed;
                return Err(Error::NoMemory);
            }
        };
        // INVARIANT: The caller owned the word, and the nodes are in the pool.
        Ok(Prepared {
            writer: self,
            edit,
            nodes,
        })
    }
}

/// A write that can no longer fail. Dropping it leaves the tree as it is, and drops the value.
///
/// # Examples
///
/// ```
/// use maple_rs::host::Heap;
/// use maple_rs::tree::Tree;
///
/// let mut tree = Tree::<u64, Heap>::new();
/// let mut writer = tree.write();
/// writer.store(0..10, 1, ())?;
///
/// drop(writer.prepare_clear(.., ())?);
/// let prepared = writer.prepare_store(0..20, 2, ())?;
/// // The caller's own steps that may fail go here.
/// prepared.commit(|old| assert_eq!(old.value, 1));
/// assert_eq!(writer.view().load(15).map(|entry| entry.value), Some(2));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Invariants
///
/// It owns the word of `edit`, if there is one, and the writer's pool has the nodes for `edit`.
#[must_use]
pub struct Prepared<'w, 'a, T: Share, E: Env> {
    writer: &'w mut Writer<'a, T, E>,
    edit: Edit,
    nodes: usize,
}

impl<T: Share, E: Env> Prepared<'_, '_, T, E> {
    /// Returns how many nodes the write takes.
    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// Does the write, and passes the entries that it removes to `removed`, in order.
    #[inline]
    pub fn commit(mut self, removed: impl FnMut(Entry<T>)) {
        let edit = Entry {
            value: self.edit.value.take(),
            ..self.edit
        };
        let flags = self.writer.tree.merge_flags;
        let values = sharing::<T, true>(removed);
        // SAFETY: By the invariants this owned the word, and the owner can share.
        let written = unsafe { self.writer.apply(edit, flags, values) };
        // Nothing could change the tree since the nodes were counted, so they suffice.
        debug_assert!(written.is_ok());
    }
}

impl<T: Share, E: Env> Drop for Prepared<'_, '_, T, E> {
    fn drop(&mut self) {
        if let Some(word) = self.edit.value {
            // SAFETY: By the invariants, this owns the word.
            drop(unsafe { T::from_word(word) });
        }
    }
}
