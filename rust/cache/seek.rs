// SPDX-License-Identifier: GPL-2.0

//! Where a file has data: in a folio or in its store. Shadows do not count, since they come and go,
//! and neither does a folio that is only allocated.

use super::{Cache, PAGE};
use crate::linux::mm::{checkpoint, Seen};
use kernel::prelude::*;

impl Cache {
    /// The first byte of data at or after `position`, as `SEEK_DATA` gives it.
    ///
    /// # Errors
    ///
    /// `ENXIO` if there is none, or the store's error.
    pub fn seek_data(&self, position: u64) -> Result<u64> {
        let mut io = self.file.io.lock();
        let size = self.size();
        if position >= size {
            return Err(ENXIO);
        }
        let (start, end) = (position / PAGE, size.div_ceil(PAGE));
        let stored = io.find(start..end)?.map_or(end, |run| run.start);
        let cached = self.file.first_folio(start..stored, Seen::is_written);
        let data = cached.map_or(stored, |folio| folio.start);
        if data == end {
            return Err(ENXIO);
        }
        Ok(position.max(data * PAGE))
    }

    /// The first byte of a hole at or after `position`, or the size, as `SEEK_HOLE` gives it.
    ///
    /// # Errors
    ///
    /// `ENXIO` at or past the end of the file, or the store's error.
    pub fn seek_hole(&self, position: u64) -> Result<u64> {
        let mut io = self.file.io.lock();
        let size = self.size();
        if position >= size {
            return Err(ENXIO);
        }
        let (mut hole, end) = (position / PAGE, size.div_ceil(PAGE));
        while hole < end {
            checkpoint()?;
            let before = hole;
            self.file.survey(hole..end, |indices, folio| {
                let adjoins = indices.start <= hole && folio.is_written();
                if adjoins {
                    hole = indices.end;
                }
                adjoins
            });
            if let Some(run) = io.find(hole..end)?.filter(|run| run.start == hole) {
                hole = run.end;
            }
            if hole == before {
                break;
            }
        }
        Ok((hole * PAGE).clamp(position, size))
    }
}
