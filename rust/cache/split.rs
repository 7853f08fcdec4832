// SPDX-License-Identifier: GPL-2.0

//! Splitting a large folio, so that a hole can free some of its pages.
//!
//! The kernel splits only the folios of its own page cache, so the pages are copied.

use super::{counters::add, Cache};
use crate::{
    linux::mm::{Contents, Effort, Folio, FolioBatch, Slot, Wait},
    tree::Reservation,
};
use core::{iter, ops::Range};
use kernel::prelude::*;

impl Cache {
    /// Splits the large folios that lie across an end of `indices`, under the I/O lock.
    ///
    /// One that is pinned stays whole, and so does one for whose pieces there is no memory.
    pub(super) fn split_around(&self, indices: Range<u64>) {
        if self.pool.common.order == 0 || indices.is_empty() {
            return;
        }
        for edge in [indices.start, indices.end] {
            if let Some(folio) = self.file.find(edge).filter(|folio| folio.index() < edge) {
                let _ = self.split(folio);
            }
        }
    }

    fn split(&self, folio: Folio) -> Result {
        let (file, effort) = (&self.file, Effort::Patient);
        let mut pieces = FolioBatch::new();
        for _ in folio.indices() {
            pieces.push(self.pool.new_folio(0, Contents::Stale, effort)?);
        }
        let nodes = Reservation::for_stores(pieces.len(), effort.flags())?;

        let folio = folio.lock();
        if !file.mapping.holds(&folio) || folio.is_poisoned() {
            return Err(EBUSY);
        }
        file.mapping.unmap(folio.indices());
        // From here on it can only be read: each way to write it needs its lock or a mapping.
        if !folio.is_unused() {
            return Err(EBUSY);
        }
        let pieces = pieces.lock(Wait::Block, |_| true, |_| true);
        for (piece, nth) in pieces.iter().zip(0..) {
            piece.copy_page_of(&folio, nth);
            file.mapping.attach(piece, folio.index() + nth);
            file.mapping.count(piece);
        }

        add(&file.common.counters.lock_acquisitions, 1);
        let mut tree = file.tree.lock();
        tree.supply(nodes);
        // Last first, so that readers find the large folio where it starts, until that goes too.
        for piece in pieces.iter().rev() {
            let slot = Slot::folio(Folio::clone(piece));
            let stored = tree.store(piece.indices(), slot, effort.flags());
            kernel::warn_on!(stored.is_err());
        }
        let unused = tree.take_reservation();
        drop((tree, unused));

        file.update_marks(pieces);
        file.mapping.uncount(iter::once(&folio));
        if file.is_listed() {
            file.mapping.unlist(&folio);
            pieces.iter().for_each(|piece| file.mapping.list(piece));
        }
        Ok(())
    }
}
