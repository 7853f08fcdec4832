// SPDX-License-Identifier: GPL-2.0

//! An allocator of IDs with the calls of `<linux/idr.h>`, and with marks.
//!
//! Each ID is an entry of one index. The tree keeps such entries in dense leaves by itself.

#![forbid(unsafe_code)]

use core::ops::Range;
use kernel::{alloc::Flags, prelude::*, sync::rcu};
use maple_rs::{
    linux::Kernel,
    tree::{self, Fit, Mark, RcuValue, Refused, View},
    MapleTree,
};

/// IDs are below this, so that each is a positive `int`.
const LIMIT: u32 = 1 << 31;

/// Objects by their IDs. Lookups take no lock.
#[pin_data]
pub(crate) struct Idr<T: RcuValue<Kernel>> {
    #[pin]
    tree: MapleTree<T>,
}

impl<T: RcuValue<Kernel>> Idr<T> {
    pub(crate) fn new() -> impl PinInit<Self> {
        pin_init!(Self { tree <- MapleTree::with_readers() })
    }

    /// Gives `object` the lowest free ID among `ids`, as `idr_alloc()` does.
    pub(crate) fn alloc(&self, object: T, ids: Range<u32>, flags: Flags) -> Result<u32> {
        self.place(object, Fit::new(1), ids, flags)
    }

    /// Gives it the first free one after that of the last such call, as `idr_alloc_cyclic()` does.
    pub(crate) fn alloc_cyclic(&self, object: T, ids: Range<u32>, flags: Flags) -> Result<u32> {
        self.place(object, Fit::new(1).cyclic(), ids, flags)
    }

    fn place(&self, object: T, fit: Fit, ids: Range<u32>, flags: Flags) -> Result<u32> {
        let fit = fit.within(u64::from(ids.start)..ids.end.min(LIMIT).into());
        match self.tree.alloc_fit(fit, object, flags) {
            Ok(id) => Ok(id as u32),
            Err(Refused {
                error: tree::Error::NoMemory,
                ..
            }) => Err(ENOMEM),
            Err(_) => Err(ENOSPC),
        }
    }

    /// Gives an ID another object, and returns the old one. The marks stay.
    pub(crate) fn replace(&self, id: u32, object: T) -> Result<T> {
        let replaced = self.tree.lock().replace(id.into(), object);
        Ok(replaced?.value)
    }

    /// Frees an ID, and returns its object. It needs no memory.
    pub(crate) fn remove(&self, id: u32) -> Option<T> {
        self.tree.erase(id.into()).map(|entry| entry.value)
    }

    /// Sets or clears a mark of an ID that is in use.
    pub(crate) fn mark(&self, id: u32, mark: Mark, on: bool) {
        match on {
            true => self.tree.lock().set_mark(id.into(), mark),
            false => self.tree.lock().clear_mark(id.into(), mark),
        };
    }

    /// Sets the mark `to` on each of `ids` that has the mark `from`.
    pub(crate) fn copy_marks(&self, ids: Range<u32>, from: Mark, to: Mark) {
        let window = u64::from(ids.start)..ids.end.into();
        self.tree.lock().copy_marks(window, from, to);
    }

    /// Looks IDs and their marks up, for as long as `guard` lives.
    pub(crate) fn read<'a>(&'a self, guard: &'a rcu::Guard) -> Result<View<'a, T, Kernel>> {
        Ok(self.tree.try_read(guard)?)
    }
}
