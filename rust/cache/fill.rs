// SPDX-License-Identifier: GPL-2.0

//! The way into the cache: a miss reads from the store, or makes a folio of zeros.

use super::{
    counters::{add, subtract},
    file::{indices, overlap, Io},
    Cache, MAX_RUN, PAGE,
};
use crate::linux::mm::{checkpoint, Effort, Folio, FolioBatch, LockedFolio, Slot, Wait};
use core::ops::Range;
use kernel::prelude::*;

/// Who asks for a page.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Access {
    /// A write, or an allocation: it may reach past the end of the file.
    Write,
    /// A page fault: it may not.
    Fault,
}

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

    /// Locks the folio at the start of `wanted`, and fills a hole there first.
    pub(super) fn lock_page(&self, wanted: Range<u64>, access: Access) -> Result<LockedFolio> {
        loop {
            let folio = match self.file.find(wanted.start) {
                Some(folio) => folio,
                None => self.fill(wanted.clone(), access)?,
            };
            let folio = folio.lock();
            if self.file.mapping.holds(&folio) {
                return Ok(folio);
            }
            drop(folio);
            checkpoint()?;
        }
    }

    fn fill(&self, wanted: Range<u64>, access: Access) -> Result<Folio> {
        let mut io = self.file.io.lock();
        let index = wanted.start;
        let effort = match access {
            Access::Write => Effort::Patient,
            Access::Fault if index >= self.size().div_ceil(PAGE) => return Err(ENXIO),
            Access::Fault => Effort::Insistent,
        };
        let hole_end = match self.read_in(&mut io, wanted, effort)? {
            Page::Data(folio) => return Ok(folio),
            Page::Hole(end) => end,
        };
        let order = self.pool.common.order;
        if order != 0 && index % (1 << order) == 0 && hole_end - index >= 1 << order {
            if let Ok(folio) = self.add_zeros(index, order, Effort::Light) {
                return Ok(folio);
            }
        }
        self.add_zeros(index, 0, effort)
    }

    /// As [`look_up`](Self::look_up), under the I/O lock.
    pub(super) fn read_in(&self, io: &mut Io, wanted: Range<u64>, effort: Effort) -> Result<Page> {
        let index = wanted.start;
        let mut end = wanted.end.min(index + MAX_RUN as u64);
        // From here on folios can only leave, and one that leaves is clean.
        if let Some(folio) = self.file.find(index) {
            return Ok(Page::Data(folio));
        }
        if end > index + 1 {
            self.file.survey(index + 1..end, |folio| {
                end = folio.start.max(index + 1);
                false
            });
        }
        match (io.find(index..end)?, &mut io.store) {
            (Some(run), Some(store)) if run.start == index => {
                let mut batch = FolioBatch::new();
                batch.push(self.pool.new_folio(0, effort)?);
                (index + 1..run.end.min(end))
                    .map_while(|_| self.pool.new_folio(0, Effort::Light).ok())
                    .for_each(|folio| batch.push(folio));
                let folios = batch.lock(Wait::Block, |_| true, |_| true);
                store.read(index, folios)?;
                self.insert_read(index, folios, effort).map(Page::Data)
            }
            (run, _) => Ok(Page::Hole(run.map_or(end, |run| run.start))),
        }
    }

    /// Inserts folios that were read, and returns the first. The others are optional.
    fn insert_read(&self, index: u64, folios: &[LockedFolio], effort: Effort) -> Result<Folio> {
        add(&self.pool.counters().reads, folios.len() as u64);
        let (first, ahead) = folios.split_first().ok_or(EIO)?;
        first.mark_stored();
        self.insert(first, index, effort)?;
        for (folio, index) in ahead.iter().zip(index + 1..) {
            folio.mark_stored();
            if self.insert(folio, index, Effort::Light).is_err() {
                break;
            }
        }
        Ok(Folio::clone(first))
    }

    fn add_zeros(&self, index: u64, order: u32, effort: Effort) -> Result<Folio> {
        self.file.charge(1 << order)?;
        let added = self.pool.new_folio(order, effort).and_then(|folio| {
            let folio = folio.lock();
            self.insert(&folio, index, effort)?;
            Ok(folio.unlock())
        });
        added.inspect_err(|_| self.file.uncharge(1 << order))
    }

    /// Puts a new folio where there is nothing but shadows.
    fn insert(&self, folio: &LockedFolio, index: u64, effort: Effort) -> Result {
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
        add(&counters.pages, folio.pages());
        add(&counters.refaults, shadows);
        subtract(&counters.shadows, shadows);
        Ok(())
    }
}
