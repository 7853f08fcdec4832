// SPDX-License-Identifier: GPL-2.0

//! Calls in two steps, of which the second neither allocates nor fails.

use super::access::{add_range, store_parts, Writer};
use super::address_space::Books;
use super::remap::Remap;
use super::sink::{vacate, Sink};
use super::store::{Content, Store};
use super::{AddressSpace, Attributes, Error, Mapped, Policy, Relocate, Removed, Request};
use crate::tree::{Env, Reservation};
use core::mem;
use core::ops::Range;

/// A call that has been checked and has all its memory. Dropping it leaves everything as it is.
///
/// It keeps the address space borrowed, so nothing comes between. Lock-free readers go on, and see
/// no change until the commit.
///
/// # Examples
///
/// ```
/// use maple_rs::host::Heap;
/// use maple_rs::space::{AddressSpace, Attributes, Layout, Request};
///
/// #[derive(Clone, PartialEq)]
/// struct Memory;
/// impl Attributes for Memory {}
///
/// let mut space = AddressSpace::<Memory, Heap>::new(Layout::new(4096, 0, 1 << 40), ())?;
/// let mut prepared = space.prepare_map_within(Request::new(4096), 0..1 << 32, &Memory, ())?;
/// assert_eq!(prepared.outcome().start, 0xffff_f000);
/// // The caller's own steps that may fail, such as allocating page tables, go here.
/// let mapped = prepared.commit();
/// assert!(space.regions().at(mapped.start).is_some());
/// # Ok::<(), maple_rs::space::Error>(())
/// ```
#[must_use]
pub struct Prepared<'a, A: Attributes, E: Env, P, R> {
    space: &'a mut AddressSpace<A, E, P>,
    later: Later<A, E>,
    /// For the first write.
    nodes: Reservation<E>,
    len: usize,
    heap_end: u64,
    outcome: R,
}

/// Keeps a call's writes. The nodes for the first stay with the writer.
struct Later<A: Attributes, E: Env> {
    store: Option<Store<A, E>>,
    /// Comes after the store, with nodes of its own if there is one.
    clear: Option<(Range<u64>, Reservation<E>)>,
    placed: bool,
}

impl<A: Attributes, E: Env> Sink<A, E> for Later<A, E> {
    fn store(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        mut store: Store<A, E>,
        flags: E::Flags,
    ) -> Result<(), Error> {
        let range = store.range.clone();
        store.content = match store.content {
            Content::One(record) => Content::One(writer.provide_for_store(range, record, flags)?),
            Content::Run(mut run, mut ranges) => {
                if ranges.is_empty() {
                    writer.provide_for_all(range, &mut run, flags)?;
                } else {
                    add_range(&mut ranges, range, flags)?;
                    writer.provide_for_parts(&mut ranges, &mut run, flags)?;
                }
                Content::Run(run, ranges)
            }
        };
        self.store = Some(store);
        Ok(())
    }

    fn clear(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        range: Range<u64>,
        flags: E::Flags,
    ) -> Result<(), Error> {
        writer.provide_for_clear(range.clone(), flags)?;
        self.clear = Some((range, Reservation::new()));
        Ok(())
    }

    fn relocate(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        store: Store<A, E>,
        source: Range<u64>,
        _cuts: bool,
        flags: E::Flags,
    ) -> Result<(), Error> {
        // What the second write needs depends on the first.
        self.clear = Some((source, Reservation::for_stores(1, flags)?));
        self.store(writer, store, flags)
    }

    fn placed(&mut self, _: &mut impl Policy) {
        self.placed = true;
    }
}

impl<A: Attributes, E: Env, P: Policy, R> Prepared<'_, A, E, P, R> {
    /// Lends what the commit will return: the address, and the regions that will go.
    pub fn outcome(&mut self) -> &mut R {
        &mut self.outcome
    }

    /// Makes the change, without allocating, and returns what the plain call would have.
    pub fn commit(self) -> R {
        let Later {
            store,
            clear,
            placed,
        } = self.later;
        if let Ok((mut writer, books)) = self.space.open() {
            writer.never_allocate();
            writer.supply(self.nodes);
            // Nothing could change the tree since the nodes were counted, so they suffice.
            let stored = store.map_or(Ok(()), |store| store.apply_prepared(&mut writer));
            debug_assert!(stored.is_ok());
            if let Some((range, nodes)) = clear {
                writer.supply(nodes);
                vacate(&mut writer, range, E::NOWAIT);
            }
            (books.len, books.heap.end) = (self.len, self.heap_end);
            if placed {
                books.policy.commit();
            }
        }
        self.outcome
    }
}

impl<A: Attributes, E: Env> Store<A, E> {
    /// As [`Store::apply`], once the ranges of several writes are complete.
    fn apply_prepared(self, writer: &mut Writer<'_, A, E>) -> Result<(), Error> {
        match self.content {
            Content::Run(run, mut ranges) if !ranges.is_empty() => {
                store_parts(writer, &mut ranges, run, E::NOWAIT)
            }
            _ => self.apply(writer, E::NOWAIT),
        }
    }
}

/// Each of these does all that can fail in the call that it is named after, and changes nothing.
impl<A: Attributes, E: Env, P: Policy> AddressSpace<A, E, P> {
    /// Prepares [`Self::map`].
    ///
    /// # Errors
    ///
    /// The same.
    pub fn prepare_map(
        &mut self,
        request: Request,
        attributes: &A,
        flags: E::Flags,
    ) -> Result<Prepared<'_, A, E, P, Mapped<A, E>>, Error> {
        self.prepare(flags, |books, writer, later| {
            books.map(writer, later, &request, None, attributes, flags)
        })
    }

    /// Prepares [`Self::map_within`].
    ///
    /// # Errors
    ///
    /// The same.
    pub fn prepare_map_within(
        &mut self,
        request: Request,
        window: Range<u64>,
        attributes: &A,
        flags: E::Flags,
    ) -> Result<Prepared<'_, A, E, P, Mapped<A, E>>, Error> {
        self.prepare(flags, |books, writer, later| {
            books.map(writer, later, &request, Some(window), attributes, flags)
        })
    }

    /// Prepares [`Self::unmap`].
    ///
    /// # Errors
    ///
    /// The same.
    pub fn prepare_unmap(
        &mut self,
        start: u64,
        len: u64,
        flags: E::Flags,
    ) -> Result<Prepared<'_, A, E, P, Removed<A, E>>, Error> {
        self.prepare(flags, |books, writer, later| {
            books.unmap(writer, later, books.unmappable(start, len)?, flags)
        })
    }

    /// Prepares [`Self::protect`].
    ///
    /// # Errors
    ///
    /// The same.
    pub fn prepare_protect(
        &mut self,
        start: u64,
        len: u64,
        flags: E::Flags,
        change: impl FnMut(&A) -> Result<A, Error>,
    ) -> Result<Prepared<'_, A, E, P, ()>, Error> {
        self.prepare(flags, |books, writer, later| {
            books.protect(writer, later, start, len, flags, change)
        })
    }

    /// Prepares [`Self::brk`].
    ///
    /// # Errors
    ///
    /// The same.
    pub fn prepare_brk(
        &mut self,
        to: u64,
        attributes: &A,
        flags: E::Flags,
    ) -> Result<Prepared<'_, A, E, P, Removed<A, E>>, Error> {
        self.prepare(flags, |books, writer, later| {
            books.brk(writer, later, to, attributes, flags)
        })
    }

    /// Prepares [`Self::remap`].
    ///
    /// # Errors
    ///
    /// The same.
    pub fn prepare_remap(
        &mut self,
        start: u64,
        old_len: u64,
        new_len: u64,
        how: Relocate,
        flags: E::Flags,
    ) -> Result<Prepared<'_, A, E, P, Mapped<A, E>>, Error> {
        let call = Remap {
            start,
            old_len,
            new_len,
            how,
        };
        self.prepare(flags, |books, writer, later| {
            books.remap(writer, later, call, flags)
        })
    }

    fn prepare<R>(
        &mut self,
        flags: E::Flags,
        call: impl FnOnce(&mut Books<P>, &mut Writer<'_, A, E>, &mut Later<A, E>) -> Result<R, Error>,
    ) -> Result<Prepared<'_, A, E, P, R>, Error> {
        let (mut writer, books) = self.open()?;
        // A commit has no nodes to spare for merges, so this does those that earlier ones left.
        let _ = writer.compact(E::nowait(flags));
        let mut later = Later {
            store: None,
            clear: None,
            placed: false,
        };
        let (old_len, old_heap_end) = (books.len, books.heap.end);
        let outcome = call(books, &mut writer, &mut later)?;
        let len = mem::replace(&mut books.len, old_len);
        let heap_end = mem::replace(&mut books.heap.end, old_heap_end);
        let nodes = writer.take_reservation();
        drop(writer);
        Ok(Prepared {
            space: self,
            later,
            nodes,
            len,
            heap_end,
            outcome,
        })
    }
}
