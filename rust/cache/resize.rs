// SPDX-License-Identifier: GPL-2.0

//! Truncation and holes: what lies around the pipeline, at the edges and in the store.

use super::{
    file::{File, Io},
    fill::Page,
    Cache, END, MAX_SIZE, PAGE,
};
use crate::{
    linux::mm::{reschedule, Effort, Folio},
    pipeline::Policy,
};
use core::{mem, ops::Range};
use kernel::prelude::*;

impl Cache {
    /// Sets the size of the file, and frees what lies past it, private copies included.
    ///
    /// # Errors
    ///
    /// `EFBIG` above the largest size. Otherwise it needs no memory and cannot fail, unless the file
    /// keeps part of its store: then the page that is cut may have to be read back, and the store may
    /// refuse. The size then stays.
    pub fn truncate(&self, size: u64) -> Result {
        if size > MAX_SIZE {
            return Err(EFBIG);
        }
        let mapping = &self.file.mapping;
        if size > self.size() {
            self.zero_past_end();
            mapping.set_size(size);
            return Ok(());
        }
        let shrink = |io: &mut Io| {
            let cut = self.begin_cut(io, size..END * PAGE)?;
            let gone = size.div_ceil(PAGE)..END;
            mapping.set_size(size);
            mapping.unmap_with_copies(gone.clone());
            self.finish_cut(cut);
            // A fault that had a folio locked may have made a private copy since.
            mapping.unmap_with_copies(gone);
            Ok(())
        };
        match size {
            // The store is only dropped, so a frozen backing does not hold this up.
            0 => shrink(&mut self.file.io.lock()),
            _ => self.file.changing(shrink),
        }
    }

    /// Makes `bytes` read as zeros, and frees the pages that lie wholly inside. Private copies
    /// stay, and so does the size.
    ///
    /// # Errors
    ///
    /// Only those of the store, as for [`truncate`](Self::truncate).
    pub fn punch_hole(&self, bytes: Range<u64>) -> Result {
        let bytes = bytes.start..bytes.end.min(END * PAGE);
        if bytes.is_empty() {
            return Ok(());
        }
        self.file.changing(|io| {
            let cut = self.begin_cut(io, bytes)?;
            // Only to save the pipeline from unmapping one folio at a time.
            self.file.mapping.unmap(cut.whole.clone());
            self.finish_cut(cut);
            Ok(())
        })
    }

    /// Before the file grows, wipes what a mapping has written past its end.
    pub(super) fn zero_past_end(&self) {
        let size = self.size();
        if size % PAGE != 0 {
            // Writeback has done it for an evicted folio. The lock waits for one that it is at.
            let folio = self.file.find(size / PAGE).map(Folio::lock);
            if let Some(folio) = folio.filter(|folio| !folio.is_poisoned()) {
                folio.zero(size..size.next_multiple_of(PAGE));
            }
        }
    }

    /// Does all that can fail in removing `bytes`.
    ///
    /// The store is cleared first. The other way round, a failure would bring older data back.
    fn begin_cut(&self, io: &mut Io, bytes: Range<u64>) -> Result<Cut> {
        self.split_around(bytes.start.div_ceil(PAGE)..bytes.end / PAGE);
        let cut = self.plan_cut(io, bytes)?;
        self.file.discard_stored(io, cut.whole.clone())?;
        Ok(cut)
    }

    /// Finds the folios that `bytes` covers only in part.
    pub(super) fn plan_cut(&self, io: &mut Io, bytes: Range<u64>) -> Result<Cut> {
        let edges = [
            self.folio_across(io, bytes.start)?,
            self.folio_across(io, bytes.end)?,
        ];
        let start = edges[0]
            .as_ref()
            .map_or(bytes.start.div_ceil(PAGE), |f| f.indices().end);
        let end = edges[1].as_ref().map_or(bytes.end / PAGE, Folio::index);
        Ok(Cut {
            bytes,
            whole: start..end,
            edges,
        })
    }

    fn finish_cut(&self, cut: Cut) {
        let whole = self.zero_edges(cut);
        self.file.remove(whole, Policy::DISCARD);
    }

    /// Zeroes the ends of a cut, and returns the indices between them.
    pub(super) fn zero_edges(&self, cut: Cut) -> Range<u64> {
        for folio in cut.edges.into_iter().flatten() {
            let folio = folio.lock();
            if folio.pages() > 1 && folio.is_mapped() {
                // A fault that still saw the old size may have mapped all its pages again.
                self.file.mapping.unmap(folio.indices());
            }
            folio.zero(cut.bytes.clone());
            if folio.is_stored() {
                self.dirty(&folio);
            }
        }
        cut.whole
    }

    /// The folio that has bytes on both sides of `position`, read back if it was evicted.
    fn folio_across(&self, io: &mut Io, position: u64) -> Result<Option<Folio>> {
        let index = position / PAGE;
        if position % PAGE != 0 {
            return Ok(
                match self.read_run(io, index..index + 1, Effort::Insistent)? {
                    Page::Data(folio) => Some(folio),
                    Page::Hole(_) => None,
                },
            );
        }
        if index % (1 << self.pool.common.order) == 0 || index == END {
            return Ok(None);
        }
        Ok(self.file.find(index).filter(|folio| folio.index() < index))
    }
}

/// A range of bytes on its way out.
pub(super) struct Cut {
    bytes: Range<u64>,
    /// The indices that go entirely.
    pub(super) whole: Range<u64>,
    /// The folios at the ends, which stay, partly zeroed. These references keep them from eviction.
    edges: [Option<Folio>; 2],
}

impl File {
    /// Drops the whole store, which cannot fail.
    pub(super) fn close_store(&self, io: &mut Io) {
        io.store = None;
        self.uncharge(mem::take(&mut io.stored));
    }

    /// Clears `indices` in the store, and gives back their space.
    pub(super) fn discard_stored(&self, io: &mut Io, indices: Range<u64>) -> Result {
        if indices == (0..END) {
            self.close_store(io);
            return Ok(());
        }
        let (mut from, mut pages) = (indices.start, 0);
        while let Some(run) = io.find(from..indices.end)? {
            pages += run.end - run.start;
            from = run.end;
            reschedule();
        }
        if let Some(store) = io.store.as_mut().filter(|_| pages != 0) {
            store.discard(indices)?;
        }
        // A write that failed may have left pages that were never counted.
        let pages = pages.min(io.stored);
        io.stored -= pages;
        self.uncharge(pages);
        Ok(())
    }
}
