// SPDX-License-Identifier: GPL-2.0

//! A GPU's address space, in pages, whose bindings are prepared and later committed.
//!
//! A commit runs while a fence is pending, where reclaim may be waiting for that very fence. So it
//! must neither allocate nor fail, although other jobs commit between a job's two steps.

#![forbid(unsafe_code)]

use core::ops::Range;
use kernel::prelude::*;
use kernel::sync::{new_mutex, rcu, Arc, Mutex};
use maple_rs::linux::{Kernel, Worker};
use maple_rs::tree::{self, Piece, RcuRef, RcuSlot, Remap, Reservation};
use maple_rs::{MapleTree, WorkArc};

/// The device's memory.
#[pin_data]
pub(crate) struct Vram {
    #[pin]
    free_pages: Mutex<u64>,
}

impl Vram {
    pub(crate) fn new(pages: u64) -> Result<Arc<Self>> {
        Arc::pin_init(
            pin_init!(Self { free_pages <- new_mutex!(pages) }),
            GFP_KERNEL,
        )
    }

    pub(crate) fn free_pages(&self) -> u64 {
        *self.free_pages.lock()
    }
}

/// A piece of [`Vram`]. Dropping it takes a mutex, and so may sleep.
pub(crate) struct Buffer {
    vram: Arc<Vram>,
    handle: u64,
    pages: u64,
}

impl Buffer {
    pub(crate) fn new(vram: &Arc<Vram>, handle: u64, pages: u64) -> Result<Arc<Self>> {
        let mut free_pages = vram.free_pages.lock();
        *free_pages = free_pages.checked_sub(pages).ok_or(ENOSPC)?;
        drop(free_pages);
        let vram = vram.clone();
        Ok(Arc::new(
            Self {
                vram,
                handle,
                pages,
            },
            GFP_KERNEL,
        )?)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        *self.vram.free_pages.lock() += self.pages;
    }
}

/// What a range of the address space shows: a buffer, from one of its pages on.
struct Mapping {
    buffer: Arc<Buffer>,
    offset: u64,
}

/// A change, with all the memory that it can need. Dropping it cancels it.
#[must_use]
pub(crate) struct Job {
    range: Range<u64>,
    mapping: Option<WorkArc<Mapping>>,
    /// For what is left of the mappings at both ends.
    slots: [RcuSlot<Mapping, Worker>; 2],
    nodes: Reservation<Kernel>,
}

#[pin_data]
pub(crate) struct Vm {
    pages: u64,
    /// A `WorkArc` may be dropped under the lock, and lets go of its buffer in process context.
    #[pin]
    mappings: MapleTree<WorkArc<Mapping>>,
}

impl Vm {
    pub(crate) fn new(pages: u64) -> impl PinInit<Self> {
        pin_init!(Self { pages, mappings <- MapleTree::with_readers() })
    }

    /// Prepares to show `buffer` in `range`, from its page `offset` on.
    pub(crate) fn prepare_map(
        &self,
        range: Range<u64>,
        buffer: Arc<Buffer>,
        offset: u64,
    ) -> Result<Job> {
        if range.end.saturating_sub(range.start) > buffer.pages.saturating_sub(offset) {
            return Err(EINVAL);
        }
        let mut job = self.prepare_unmap(range)?;
        job.mapping = Some(WorkArc::new(Mapping { buffer, offset }, GFP_KERNEL)?);
        Ok(job)
    }

    /// Prepares to show nothing in `range`.
    pub(crate) fn prepare_unmap(&self, range: Range<u64>) -> Result<Job> {
        if range.is_empty() || range.end > self.pages {
            return Err(EINVAL);
        }
        // The reservation is for a tree whose sparse nodes were merged, which a commit may put off.
        let _ = self.mappings.lock().compact(GFP_NOWAIT);
        Ok(Job {
            range,
            mapping: None,
            slots: [RcuSlot::new(GFP_KERNEL)?, RcuSlot::new(GFP_KERNEL)?],
            // There is never more than a mapping for each page.
            nodes: Reservation::for_stores_within(1, self.pages as usize, GFP_KERNEL)?,
        })
    }

    /// Makes the change. A fault sees all of it or none.
    pub(crate) fn commit(&self, job: Job) {
        // The range has been checked, each piece gets a value, and the nodes are for the worst case.
        kernel::warn_on!(self.remap(job).is_err());
    }

    fn remap(&self, job: Job) -> Result<(), tree::Error> {
        let mut writer = self.mappings.lock();
        writer.never_allocate();
        writer.supply(job.nodes);

        let rest = |piece: Option<Piece<RcuRef<'_, Mapping, _>>>, slot: RcuSlot<_, _>| {
            piece.map(|piece| {
                slot.fill(Mapping {
                    buffer: piece.of.value.buffer.clone(),
                    offset: piece.of.value.offset + piece.offset(),
                })
            })
        };
        let (pieces, [low, high]) = (writer.view().pieces(job.range.clone())?, job.slots);
        let values = Remap {
            below: rest(pieces.below, low),
            inside: job.mapping,
            above: rest(pieces.above, high),
        };
        // A driver would update its page tables here, for each mapping that is passed to `drop`.
        Ok(writer.remap(job.range, values, GFP_NOWAIT, drop)?)
    }

    /// Returns the buffer's handle and the page of it that `page` shows. It takes no lock, so the
    /// handler of a fault's interrupt may call it.
    pub(crate) fn translate(&self, page: u64) -> Result<(u64, u64)> {
        let guard = rcu::read_lock();
        let entry = self.mappings.try_read(&guard)?.load(page).ok_or(EFAULT)?;
        Ok((
            entry.value.buffer.handle,
            entry.value.offset + (page - entry.first),
        ))
    }
}
