// SPDX-License-Identifier: GPL-2.0

//! Writing dirty folios to the store. One that cannot be written stays dirty.

use super::{
    clip,
    counters::add,
    file::{File, Found, Io},
    Cache,
};
use crate::linux::mm::{checkpoint, Folio, FolioBatch, LockedFolio, Wait};
use core::ops::Range;
use kernel::prelude::*;

impl Cache {
    /// Writes the dirty folios that touch `indices` to the store; without a backing, does nothing.
    ///
    /// # Errors
    ///
    /// The first that a folio's write met. It goes on after one.
    pub fn write_back(&self, indices: Range<u64>) -> Result {
        let common = &self.pool.common;
        if common.backing.is_none() || indices.is_empty() {
            return Ok(());
        }
        // A large folio is aligned to its size, and is written whole.
        let (indices, large) = (clip(indices), 1 << common.order);
        let window = indices.start / large * large..indices.end.next_multiple_of(large);
        self.file.write_back(window)
    }
}

impl File {
    pub(super) fn write_back(&self, mut window: Range<u64>) -> Result {
        let mut result = Ok(());
        while !window.is_empty() && self.may_be_dirty(&window) {
            checkpoint()?;
            let batch = || {
                let (mut io, mut batch) = (self.io.lock(), FolioBatch::new());
                window.start = self.gather_dirty(&window, &mut batch);
                self.write_dirty(&mut io, &mut batch, |_| true)
            };
            let written = self.common.with_write_access(Wait::Block, batch);
            result = result.and(written.ok_or(EIO)?);
        }
        result
    }

    /// Writes the dirty folios among the first `limit` entries of `window`, for a hand that
    /// is paced by the pages that it passes.
    ///
    /// The caller has the backing's leave to write.
    pub(super) fn write_batch(&self, window: &Range<u64>, limit: u64) -> (Found, Result) {
        let mut io = self.io.lock();
        let mut batch = FolioBatch::new();
        let found = self.gather(window, limit, &mut batch);
        self.common.note_examined(found.pages);
        // Failed memory is no fault of the store, and must not stop whoever moves the hand.
        let sound = |folio: &Folio| !folio.is_poisoned();
        (found, self.write_dirty(&mut io, &mut batch, sound))
    }

    /// Writes the dirty folios of `batch` that are `wanted`, and empties it.
    fn write_dirty(
        &self,
        io: &mut Io,
        batch: &mut FolioBatch,
        wanted: impl Fn(&Folio) -> bool,
    ) -> Result {
        let dirty = batch.lock(
            Wait::Block,
            |folio| folio.is_dirty() && wanted(folio),
            |folio| self.mapping.holds(folio),
        );
        let runs = dirty
            .chunk_by(|a, b| a.indices().end == b.index() && a.is_poisoned() == b.is_poisoned());
        let results = runs.map(|run| self.write_run(io, run));
        let result = results.fold(Ok(()), Result::and);
        if !dirty.is_empty() {
            self.update_marks(dirty);
        }
        batch.release();
        result
    }

    fn write_run(&self, io: &mut Io, run: &[LockedFolio]) -> Result {
        let (Some(backing), Some(first)) = (&self.common.backing, run.first()) else {
            return Ok(());
        };
        if first.is_poisoned() {
            return Err(EIO);
        }
        let store = match &mut io.store {
            Some(store) => store,
            none => none.insert(backing.create()?),
        };
        for folio in run {
            folio.mark_clean();
            // A mapping can write past the end of the file, and that must not come back. The size
            // is read only now that no mapping can write, since the file may be growing.
            folio.zero(self.mapping.size()..u64::MAX);
        }
        let written = self.transfer(|| store.write(first.index(), run));
        for folio in run {
            if written.is_ok() {
                add(&self.common.counters.writes, folio.pages());
                io.stored += if folio.mark_stored() {
                    folio.pages()
                } else {
                    0
                };
            } else {
                folio.mark_dirty();
            }
        }
        if written.is_err() {
            // What part of the write did arrive would take space that nobody has counted.
            for part in run.chunk_by(|a, b| a.is_stored() == b.is_stored()) {
                if let (Some(first), Some(last)) = (part.first(), part.last()) {
                    if !first.is_stored() {
                        let _ = store.discard(first.index()..last.indices().end);
                    }
                }
            }
        }
        written
    }
}
