// SPDX-License-Identifier: GPL-2.0

//! The system calls on an open regular file.

#![forbid(unsafe_code)]

use crate::{
    mount::Mount,
    vfs::{Advice, Allocation, File, Files, Request, Seek},
};
use core::ops::Range;
use kernel::{
    iov::{IovIterDest, IovIterSource},
    prelude::*,
};
use maple_rs::cache::{END, PAGE};

/// The indices of the pages that `bytes` touches.
fn touched(bytes: Range<u64>) -> Range<u64> {
    bytes.start / PAGE..bytes.end.div_ceil(PAGE)
}

impl Files for Mount {
    fn read(request: &mut Request<'_, Self>, to: &mut IovIterDest<'_>) -> Result<usize> {
        let file = request.file();
        let read = file.cache().read(request.position(), to);
        file.note_access();
        read.inspect(|&read| request.advance(read))
    }

    fn write(request: &mut Request<'_, Self>, from: &mut IovIterSource<'_>) -> Result<usize> {
        let file = request.file();
        let locked = file.lock();
        if request.check_write(&locked, from)? == 0 {
            return Ok(0);
        }
        locked.note_write()?;
        let written = file.cache().write(request.position(), from)?;
        request.advance(written);
        drop(locked);
        request.sync_if_asked(written)
    }

    fn seek(file: File<'_, Self>, position: u64, to: Seek) -> Result<u64> {
        match to {
            Seek::Data => file.cache().seek_data(position),
            Seek::Hole => file.cache().seek_hole(position),
        }
    }

    fn sync(file: File<'_, Self>, bytes: Range<u64>) -> Result {
        file.cache().write_back(touched(bytes))
    }

    fn allocate(file: File<'_, Self>, bytes: Range<u64>, how: Allocation, grow: bool) -> Result {
        let (cache, locked, end) = (file.cache(), file.lock(), bytes.end);
        if how != Allocation::Punch {
            locked.check_size(end)?;
        }
        match how {
            Allocation::Punch => cache.punch_hole(bytes)?,
            Allocation::Reserve => cache.allocate(bytes)?,
            Allocation::Zero => cache.zero_range(bytes)?,
        }
        if grow && end > cache.size() {
            cache.truncate(end)?;
        }
        // As on tmpfs: the work is done, so the call has succeeded.
        let _ = locked.note_write();
        Ok(())
    }

    /// It is only advice, so nothing fails. What cannot be written stays dirty, for `fsync`.
    fn advise(file: File<'_, Self>, bytes: Range<u64>, advice: Advice) {
        let cache = file.cache();
        match advice {
            Advice::WillNeed => _ = cache.read_ahead(touched(bytes)),
            Advice::DontNeed => {
                // A page stays if the file has bytes in it that are outside the range.
                let end = if bytes.end >= cache.size() {
                    END
                } else {
                    bytes.end / PAGE
                };
                let indices = bytes.start.div_ceil(PAGE)..end;
                let _ = cache.write_back(indices.clone());
                cache.invalidate(indices);
            }
        }
    }
}
