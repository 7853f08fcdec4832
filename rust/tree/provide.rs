// SPDX-License-Identifier: GPL-2.0

//! Getting exactly the nodes that a write needs, for callers that keep its values themselves.

#![allow(dead_code, reason = "the drop-in kernel has no address spaces")]

use super::entry::ends;
use super::raw::{Content, Edit, Shortage};
use super::{Entry, Env, Error, Value, Writer};
use core::ops::RangeBounds;

impl<T: Value, E: Env> Writer<'_, T, E> {
    /// Fills the pool with what `edit` needs.
    pub(super) fn provide_for(
        &mut self,
        edit: Entry<impl Content>,
        flags: E::Flags,
    ) -> Result<(), Error> {
        let (needed, flags) = (self.editor(flags).nodes_needed(edit), self.for_nodes(flags));
        if matches!(needed, Shortage::Nodes(nodes) if self.pool.provide(nodes as usize, flags)) {
            return Ok(());
        }
        self.shortage = needed;
        Err(Error::NoMemory)
    }

    /// Fills the pool for storing `value`, and hands that back.
    pub(crate) fn provide_for_store(
        &mut self,
        range: impl RangeBounds<u64>,
        value: T,
        flags: E::Flags,
    ) -> Result<T, Error> {
        let ((first, last), word) = (ends(range)?, value.into_word());
        let provided = self.provide_for(Edit::new(first, last, Some(word)), flags);
        // SAFETY: The word has just been made, and counting nodes does not take it.
        let value = unsafe { T::from_word(word) };
        provided.map(|()| value)
    }

    /// Fills the pool for clearing `range`.
    pub(crate) fn provide_for_clear(
        &mut self,
        range: impl RangeBounds<u64>,
        flags: E::Flags,
    ) -> Result<(), Error> {
        let (first, last) = ends(range)?;
        self.provide_for(Edit::new(first, last, None), flags)
    }
}
