// SPDX-License-Identifier: GPL-2.0

//! The way into the cache: a miss reads from the store, or makes a new folio.

use super::{
    counters::{add, subtract},
    file::{indices, overlap, Io},
    Cache, END, MAX_RUN,
};
use crate::linux::mm::{Contents, Effort, Folio, FolioBatch, LockedFolio, Slot, Wait};
use core::ops::Range;
use kernel::prelude::*;

/// What a file has at an index.
pub(super) enum Page {
    Data(Folio),
    /// Zeros, up to this index.
    Hole(u64),
}

impl Cache {
    /// What is at the start of `wanted`. A miss reads the rest ahead, and leaves a hole alone.
    pub(super) fn look_up(&self, wanted: Range<u64>) -> Result<Page> {
        match self.file.find(wanted.start) {
            Some(folio) => Ok(Page::Data(folio)),
            None if self.pool.common.backing.is_none() => Ok(Page::Hole(wanted.start + 1)),
            None => self.read_in(&mut self.file.io.lock(), wanted, Effort::Patient),
        }
    }

    /// As [`look_up`](Self::look_up), under the I/O lock. A miss that follows on from an earlier
    /// one reads further.
    pub(super) fn read_in(&self, io: &mut Io, wanted: Range<u64>, effort: Effort) -> Result<Page> {
        let ahead = END.min(wanted.start + io.streams.expected(wanted.start));
        match self.read_run(io, wanted.start..wanted.end.max(ahead), effort)? {
            Page::Hole(end) => Ok(Page::Hole(end.min(wanted.end))),
            data => Ok(data),
        }
    }

    /// What is at the start of `wanted`. A miss reads nothing outside that.
    pub(super) fn read_run(&self, io: &mut Io, wanted: Range<u64>, effort: Effort) -> Result<Page> {
        let index = wanted.start;
        let mut end = wanted.end.min(index + MAX_RUN as u64);
        // From here on folios can only leave, and one that leaves is clean.
        if let Some(folio) = self.file.find(index) {
            return Ok(Page::Data(folio));
        }
        if end > index + 1 {
            let next = self.file.first_folio(index + 1..end, |_| true);
            end = next.map_or(end, |folio| folio.start.max(index + 1));
        }
        match (io.find(index..end)?, &mut io.store) {
            (Some(run), Some(store)) if run.start == index => {
                let mut batch = FolioBatch::new();
                batch.push(self.pool.new_folio(0, Contents::Zeros, effort)?);
                (index + 1..run.end.min(end))
                    .map_while(|_| self.pool.new_folio(0, Contents::Zeros, Effort::Light).ok())
                    .for_each(|folio| batch.push(folio));
                let folios = batch.lock(Wait::Block, |_| true, |_| true);
                self.file.transfer(|| store.read(index, folios))?;
                io.streams.note(index..index + folios.len() as u64);
                self.insert_read(index, folios, effort).map(Page::Data)
            }
            (run, _) => Ok(Page::Hole(run.map_or(end, |run| run.start))),
        }
    }

    /// Inserts folios that were read, and returns the first. The others are optional.
    fn insert_read(&self, index: u64, folios: &[LockedFolio], effort: Effort) -> Result<Folio> {
        add(&self.pool.counters().reads, folios.len() as u64);
        let (first, ahead) = folios.split_first().ok_or(EIO)?;
        for folio in folios {
            folio.mark_written();
            folio.mark_stored();
        }
        self.insert(first, index, effort)?;
        for (folio, index) in ahead.iter().zip(index + 1..) {
            if self.insert(folio, index, Effort::Light).is_err() {
                break;
            }
        }
        Ok(Folio::clone(first))
    }

    /// Has `add` put a folio at the start of `hole`: a large one if it fits and is easily had.
    #[inline]
    pub(super) fn in_largest_folio<R>(
        &self,
        hole: Range<u64>,
        mut add: impl FnMut(u32, Effort) -> Result<R>,
    ) -> Result<R> {
        let order = self.pool.common.order;
        if order != 0 && hole.start % (1 << order) == 0 && hole.end - hole.start >= 1 << order {
            if let Ok(added) = add(order, Effort::Light) {
                return Ok(added);
            }
        }
        add(0, Effort::Patient)
    }

    /// Puts a folio of zeros in a hole, under the I/O lock.
    pub(super) fn add_zeros(&self, index: u64, order: u32, effort: Effort) -> Result<LockedFolio> {
        self.file.charge(1 << order, || {
            let folio = self.pool.new_folio(order, Contents::Zeros, effort)?.lock();
            self.insert(&folio, index, effort)?;
            Ok(folio)
        })
    }

    /// Puts a new folio where there is nothing but shadows, under the I/O lock.
    pub(super) fn insert(&self, folio: &LockedFolio, index: u64, effort: Effort) -> Result {
        self.pool.common.may_allocate()?;
        let (file, counters) = (&self.file, self.pool.counters());
        let shadows = self.pool.persist(effort, |effort| {
            file.mapping.attach(folio, index);
            let place = folio.indices();
            // If the slot is refused, dropping it detaches the folio again.
            let slot = Slot::folio(Folio::clone(folio));
            Ok(file.tree.write(slot, effort.flags(), |tree, slot| {
                add(&counters.lock_acquisitions, 1);
                let replaced = tree.view().iter(place.clone());
                let shadows = replaced
                    .map(|entry| overlap(&indices(&entry), &place))
                    .sum();
                tree.store(place.clone(), slot, effort.flags())?;
                file.set_resident(file.resident() + folio.pages());
                Ok(shadows)
            })?)
        })?;
        file.mapping.count(folio);
        if file.is_listed() {
            file.mapping.list(folio);
        }
        add(&counters.pages, folio.pages());
        add(&counters.refaults, shadows);
        subtract(&counters.shadows, shadows);
        Ok(())
    }
}
