// SPDX-License-Identifier: GPL-2.0

//! Reads, writes and page faults.

use super::{
    fill::{Access, Page},
    touched, Cache, MAX_SIZE, PAGE,
};
use crate::linux::mm::{checkpoint, Folio, LockedFolio, Mapping};
use core::ops::Range;
use kernel::{
    iov::{IovIterDest, IovIterSource},
    prelude::*,
};

/// Repeats `step` over `bytes`, each time from where it got to, until it returns `None`.
///
/// Returns the bytes done, or the error if there are none.
fn transfer(
    bytes: Range<u64>,
    mut step: impl FnMut(Range<u64>) -> Result<Option<usize>>,
) -> Result<usize> {
    let mut at = bytes.start;
    while at < bytes.end {
        match checkpoint().and_then(|()| step(at..bytes.end)) {
            Ok(Some(done)) => at += done as u64,
            Err(error) if at == bytes.start => return Err(error),
            Ok(None) | Err(_) => break,
        }
    }
    Ok((at - bytes.start) as usize)
}

/// The part of `folio` that holds the start of `bytes` of its file.
fn within(folio: &Folio, bytes: &Range<u64>) -> Range<usize> {
    let start = folio.position();
    (bytes.start - start) as usize..folio.size().min((bytes.end - start) as usize)
}

impl Cache {
    /// Reads from `position` until `to` is full or the file ends, and returns how much.
    ///
    /// An error after the first byte makes a short read.
    pub fn read(&self, position: u64, to: &mut IovIterDest<'_>) -> Result<usize> {
        let end = position.saturating_add(to.len() as u64);
        transfer(position..end.min(self.size()), |bytes| {
            let page = self.look_up(touched(&bytes))?;
            // Only a size read after the lookup says that the page is not a truncated one.
            let bytes = bytes.start..bytes.end.min(self.size());
            if bytes.is_empty() {
                return Ok(None);
            }
            let copied = match page {
                Page::Data(folio) => {
                    folio.touch();
                    folio.copy_to(within(&folio, &bytes), to)
                }
                Page::Hole(end) => {
                    Mapping::copy_zeros((bytes.end.min(end * PAGE) - bytes.start) as usize, to)
                }
            };
            if copied == 0 {
                return Err(EFAULT);
            }
            Ok(Some(copied))
        })
    }

    /// Writes `from` at `position`, grows the file over it, and returns how much it wrote.
    ///
    /// An error after the first byte makes a short write.
    pub fn write(&self, position: u64, from: &mut IovIterSource<'_>) -> Result<usize> {
        if from.is_empty() {
            return Ok(0);
        }
        if position >= MAX_SIZE {
            return Err(EFBIG);
        }
        if position > self.size() {
            self.zero_past_end();
        }
        let end = position.saturating_add(from.len() as u64).min(MAX_SIZE);
        transfer(position..end, |bytes| {
            self.pool.clock.balance()?;
            let folio = self.lock_page(touched(&bytes), Access::Write)?;
            let part = within(&folio, &bytes);
            let copied = folio.copy_from(part.clone(), from);
            if copied == 0 {
                // The source may be a mapping of this very folio, so fault without its lock.
                drop(folio);
                let readable = Mapping::fault_in(part.len(), from);
                return if readable { Ok(Some(0)) } else { Err(EFAULT) };
            }
            self.dirty(&folio);
            // Still under the folio lock, since writeback zeroes what lies past the end.
            let end = bytes.start + copied as u64;
            if end > self.size() {
                self.file.mapping.set_size(end);
            }
            Ok(Some(copied))
        })
    }

    /// The folio to map at `index`, locked so that a truncation waits until it is mapped.
    ///
    /// Fails with `ENXIO` past the end of the file. Map it for writing only after
    /// [`make_writable`](Self::make_writable).
    pub fn fault(&self, index: u64) -> Result<LockedFolio> {
        let inside = || index < self.size().div_ceil(PAGE);
        if !inside() {
            return Err(ENXIO);
        }
        let folio = self.lock_page(index..index + 1, Access::Fault)?;
        if !inside() {
            return Err(ENXIO);
        }
        Ok(folio)
    }

    /// Locks and dirties a folio that is about to be written through a mapping at `index`.
    ///
    /// Returns `None` if it has left the file, and the fault must start again.
    pub fn make_writable(&self, folio: Folio, index: u64) -> Result<Option<LockedFolio>> {
        self.pool.clock.balance()?;
        let folio = folio.lock();
        if !self.file.mapping.holds(&folio) || index >= self.size().div_ceil(PAGE) {
            return Ok(None);
        }
        self.dirty(&folio);
        Ok(Some(folio))
    }

    pub(super) fn dirty(&self, folio: &LockedFolio) {
        if folio.mark_dirty() {
            self.pool.clock.owe(folio.pages());
        }
    }
}
