// SPDX-License-Identifier: GPL-2.0

//! Mappings of a file, and their page faults.

use super::{fill::Page, Cache, PAGE};
use crate::linux::mm::{checkpoint, Effort, Folio, LockedFolio, Wait};
use kernel::prelude::*;

impl Cache {
    /// Lets `mincore` and `filemap_map_pages` find the folios, ahead of a mapping.
    ///
    /// The first call takes time for each folio that the file has. From then on each that comes or
    /// goes is also entered in the XArray, or taken out of it.
    pub fn prepare_to_map(&self) {
        if !self.file.is_listed() {
            self.file.list();
        }
    }

    /// Whether [`fault`](Self::fault) would now wait for a read or a write of the store.
    pub fn fault_would_wait(&self, index: u64) -> bool {
        if !self.has_backing() || !self.reaches(index) {
            return false;
        }
        match self.file.find(index) {
            Some(folio) => folio.is_locked() && self.file.is_transferring(),
            None if self.file.is_transferring() => true,
            None => self.file.io.lock().find(index..index + 1) != Ok(None),
        }
    }

    /// The folio to map at `index`, locked so that a truncation waits until it is mapped.
    ///
    /// If the cache [has a backing](Self::has_backing), map it for writing only after
    /// [`make_writable`](Self::make_writable).
    ///
    /// # Errors
    ///
    /// `ENXIO` past the end of the file, `ENOSPC`, `ENOMEM`, `EINTR` or the store's error.
    pub fn fault(&self, index: u64) -> Result<LockedFolio> {
        while self.reaches(index) {
            let folio = match self.file.find(index) {
                Some(folio) => folio.lock(),
                None => self.fault_in(index)?,
            };
            if self.file.mapping.holds(&folio) && self.reaches(index) {
                folio.mark_written();
                if !self.has_backing() {
                    // Nobody hears of a write to it, and this is the only copy.
                    folio.mark_dirty();
                }
                return Ok(folio);
            }
            drop(folio);
            checkpoint()?;
        }
        Err(ENXIO)
    }

    fn fault_in(&self, index: u64) -> Result<LockedFolio> {
        let mut io = self.file.io.lock();
        if !self.reaches(index) {
            return Err(ENXIO);
        }
        match self.read_in(&mut io, index..index + 1, Effort::Insistent)? {
            Page::Data(folio) => {
                drop(io);
                Ok(folio.lock())
            }
            Page::Hole(_) => self.add_zeros(index, 0, Effort::Insistent),
        }
    }

    /// Locks and dirties a folio that is about to be written through a mapping at `index`.
    ///
    /// Returns `None` if it has left the file, and the fault must start again.
    ///
    /// # Errors
    ///
    /// The store's error, if the pool fills half of memory and its dirty pages cannot be written.
    pub fn make_writable(&self, folio: Folio, index: u64) -> Result<Option<LockedFolio>> {
        // The task that faults may be the one that a freeze of the backing waits for.
        self.pool.clock.balance(Wait::Skip)?;
        let folio = folio.lock();
        if !self.file.mapping.holds(&folio) || !self.reaches(index) {
            return Ok(None);
        }
        self.change(&folio);
        Ok(Some(folio))
    }

    /// Whether the file has bytes at `index`.
    #[inline]
    fn reaches(&self, index: u64) -> bool {
        index < self.size().div_ceil(PAGE)
    }
}
