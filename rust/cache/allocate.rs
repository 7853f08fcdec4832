// SPDX-License-Identifier: GPL-2.0

//! Taking space ahead of the writes, and giving it back if that fails half way.

use super::{file::Io, touched, Cache, MAX_SIZE};
use crate::{
    linux::mm::{checkpoint, Effort, Wait},
    pipeline::Policy,
};
use core::{ops::Range, slice};
use kernel::{prelude::*, sync::atomic::Relaxed};

/// The holes that a call has filled, in order.
type Filled = KVVec<Range<u64>>;

impl Cache {
    /// Takes the space for `bytes`, so that writing there cannot run out of it. The size stays.
    ///
    /// # Errors
    ///
    /// `EFBIG`, `ENOSPC`, `ENOMEM`, `EINTR` or the store's error. The holes are then holes again, but for
    /// pages that a mapping has used meanwhile.
    pub fn allocate(&self, bytes: Range<u64>) -> Result {
        self.allocate_and(bytes, || Ok(()))
    }

    /// Makes `bytes` read as zeros, and takes the space for them. The size stays.
    ///
    /// # Errors
    ///
    /// As for [`allocate`](Self::allocate). The data is then as it was.
    pub fn zero_range(&self, bytes: Range<u64>) -> Result {
        let zero = |io: &mut Io| {
            let cut = self.plan_cut(io, bytes.clone())?;
            if let Some(store) = io.store.as_mut().filter(|_| !cut.whole.is_empty()) {
                store.zero(cut.whole.clone())?;
            }
            // Each of these is dirty already, or is now the same as in the store.
            self.file.for_each_locked(self.zero_edges(cut), |folio| {
                if folio.is_written() && !folio.is_poisoned() {
                    folio.zero(bytes.clone());
                }
            });
            Ok(())
        };
        self.allocate_and(bytes.clone(), || self.file.changing(zero))
    }

    /// Allocates `bytes` and runs `then`. If either fails, it undoes the allocation.
    fn allocate_and(&self, bytes: Range<u64>, then: impl FnOnce() -> Result) -> Result {
        if bytes.end > MAX_SIZE {
            return Err(EFBIG);
        }
        if bytes.is_empty() {
            return Ok(());
        }
        let indices = touched(&bytes);
        if indices.end - indices.start > self.pool.config().limit {
            return Err(ENOSPC);
        }
        let (changes, mut filled) = (self.file.changes.load(Relaxed), Filled::new());
        let result = self.fill_holes(indices, &mut filled).and_then(|()| then());
        if result.is_err() && !filled.is_empty() {
            // The first error is the one to report.
            let _ = self.file.changing(|io| {
                let unchanged = self.file.changes.load(Relaxed) == changes;
                let results = filled
                    .into_iter()
                    .map(|run| self.give_back(io, run, unchanged));
                results.fold(Ok(()), Result::and)
            });
        }
        result
    }

    fn fill_holes(&self, mut indices: Range<u64>, filled: &mut Filled) -> Result {
        while !indices.is_empty() {
            checkpoint()?;
            self.pool.clock.balance(Wait::Block)?;
            indices.start = self.allocate_first(indices.clone(), filled)?;
        }
        Ok(())
    }

    /// Sees to the start of `indices`, and returns where to go on.
    fn allocate_first(&self, indices: Range<u64>, filled: &mut Filled) -> Result<u64> {
        let (mut io, index) = (self.file.io.lock(), indices.start);
        if let Some(folio) = self.file.find(index) {
            let folio = folio.lock();
            if !self.file.mapping.holds(&folio) {
                return Ok(index);
            }
            // Eviction would give back the space of a clean folio that is not stored.
            if !folio.is_stored() {
                self.dirty(&folio);
            }
            return Ok(folio.indices().end);
        }
        let mut end = indices.end.min(index + (1 << self.pool.common.order));
        match io.find(indices)? {
            Some(run) if run.start == index => return Ok(run.end),
            run => end = run.map_or(end, |run| end.min(run.start)),
        }
        let next = self.file.first_folio(index + 1..end, |_| true);
        let hole = index..next.map_or(end, |folio| folio.start);

        filled.reserve(1, Effort::Patient.flags())?;
        let folio =
            self.in_largest_folio(hole, |order, effort| self.add_zeros(index, order, effort))?;
        self.dirty(&folio);
        match filled.last_mut() {
            Some(run) if run.end == index => run.end = folio.indices().end,
            _ => filled.push_within_capacity(folio.indices())?,
        }
        Ok(folio.indices().end)
    }

    /// Frees what nobody has used of a hole that was filled.
    ///
    /// The store does not tell allocated pages from written ones, so its part goes only if the whole
    /// file is `unchanged`. What is written from now on cannot reach it before the I/O lock is free.
    fn give_back(&self, io: &mut Io, mut run: Range<u64>, unchanged: bool) -> Result {
        self.file.for_each_locked(run.clone(), |folio| {
            if !folio.is_written() && (unchanged || !folio.is_stored()) {
                folio.mark_clean();
                self.file.update_marks(slice::from_ref(folio));
            }
        });
        self.file.remove(run.clone(), Policy::INVALIDATE);
        while unchanged && !run.is_empty() {
            let kept = self.file.first_folio(run.clone(), |_| true);
            let kept = kept.unwrap_or(run.end..run.end);
            self.file.discard_stored(io, run.start..kept.start)?;
            run.start = kept.end;
        }
        Ok(())
    }
}
