// SPDX-License-Identifier: GPL-2.0

//! Reads and writes.

use super::{counters::add, fill::Page, touched, Cache, MAX_SIZE, PAGE};
use crate::linux::mm::{checkpoint, Contents, Effort, Folio, LockedFolio, Mapping, Wait};
use core::{ops::Range, slice};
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

/// The part of `folio` that holds the start of `bytes` of its file, as far as its memory is sound.
fn within(folio: &Folio, bytes: &Range<u64>) -> Result<Range<usize>> {
    let start = folio.position();
    let part = (bytes.start - start) as usize..folio.size().min((bytes.end - start) as usize);
    Some(folio.before_poison(part))
        .filter(|part| !part.is_empty())
        .ok_or(EIO)
}

impl Cache {
    /// Reads from `position` until `to` is full or the file ends, and returns how much.
    ///
    /// # Errors
    ///
    /// `EFAULT`, `ENOMEM`, `EINTR`, `EIO` for poisoned memory, or the store's error. One after the
    /// first byte makes a short read instead.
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
                    folio.copy_to(within(&folio, &bytes)?, to)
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
    /// Only the pages written take space.
    ///
    /// # Errors
    ///
    /// `EFBIG`, `ENOSPC`, or as for [`read`](Self::read). One after the first byte makes a short
    /// write instead.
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
        let large = PAGE << self.pool.common.order;
        transfer(position..end, |bytes| {
            self.pool.clock.balance(Wait::Block)?;
            let length = (bytes.end - bytes.start).min(large) as usize;
            if large != PAGE && bytes.start % large < PAGE {
                // A large folio is made only if all its pages can be copied at once.
                Mapping::fault_in(length, from);
            }
            match self.write_some(&bytes, from) {
                // The source may be a mapping of this very page, so fault without its lock.
                Err(EFAULT) if Mapping::fault_in(length, from) => Ok(Some(0)),
                written => written.map(Some),
            }
        })
    }

    /// Writes to the folio at the start of `bytes`, or nothing if that has just left.
    ///
    /// Fails with `EFAULT` if the first byte of `from` is not in memory.
    fn write_some(&self, bytes: &Range<u64>, from: &mut IovIterSource<'_>) -> Result<usize> {
        let folio = match self.file.find(bytes.start / PAGE) {
            Some(folio) => folio,
            None => {
                let mut io = self.file.io.lock();
                let mut wanted = touched(bytes);
                if io.store.is_none() {
                    wanted.end = wanted.end.min(wanted.start + (1 << self.pool.common.order));
                }
                match self.read_in(&mut io, wanted.clone(), Effort::Patient)? {
                    Page::Data(folio) => folio,
                    Page::Hole(end) => {
                        return self.in_largest_folio(wanted.start..end, |order, effort| {
                            self.write_new(bytes, order, effort, from)
                        });
                    }
                }
            }
        };
        let folio = folio.lock();
        if !self.file.mapping.holds(&folio) {
            return Ok(0);
        }
        match folio.copy_from(within(&folio, bytes)?, from) {
            0 => Err(EFAULT),
            copied => {
                self.wrote(&folio, bytes.start + copied as u64);
                Ok(copied)
            }
        }
    }

    /// Writes to a new folio, which enters the file only once each of its pages has data.
    fn write_new(
        &self,
        bytes: &Range<u64>,
        order: u32,
        effort: Effort,
        from: &mut IovIterSource<'_>,
    ) -> Result<usize> {
        let (index, offset) = (bytes.start / PAGE, (bytes.start % PAGE) as usize);
        self.file.charge(1 << order, || {
            let folio = self.pool.new_folio(order, Contents::Stale, effort)?.lock();
            let part = offset..(bytes.end - index * PAGE) as usize;
            let copied = folio.fill_from(part, from, |copied| {
                if copied == 0 || offset + copied <= folio.size() - PAGE as usize {
                    return Err(EFAULT);
                }
                self.insert(&folio, index, effort)
            })?;
            self.wrote(&folio, bytes.start + copied as u64);
            Ok(copied)
        })
    }

    #[inline]
    fn wrote(&self, folio: &LockedFolio, end: u64) {
        self.change(folio);
        // Still under the folio lock, since writeback zeroes what lies past the end.
        if end > self.size() {
            self.file.mapping.set_size(end);
        }
    }

    /// Notes that a user has written to a folio, or is about to.
    #[inline]
    pub(super) fn change(&self, folio: &LockedFolio) {
        if self.has_backing() {
            add(&self.file.changes, 1);
        }
        folio.mark_written();
        self.dirty(folio);
    }

    #[inline]
    pub(super) fn dirty(&self, folio: &LockedFolio) {
        if folio.mark_dirty() {
            self.file.update_marks(slice::from_ref(folio));
            self.pool.clock.owe(folio.pages());
        }
    }
}
