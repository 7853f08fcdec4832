// SPDX-License-Identifier: GPL-2.0

//! The system calls on an open regular file.

use crate::{inode::cache_of, mmap};
use kernel::{
    error::{from_result, to_result},
    iov::{IovIterDest, IovIterSource},
    prelude::*,
    types::ScopeGuard,
};
use maple_rs::{
    cache::{END, PAGE},
    linux::bindings::{
        self, file, inode, iov_iter, kiocb, FALLOC_FL_KEEP_SIZE, FALLOC_FL_PUNCH_HOLE,
        FALLOC_FL_ZERO_RANGE,
    },
};

pub(crate) const OPERATIONS: &bindings::file_operations = &bindings::file_operations {
    open: Some(open),
    llseek: Some(llseek),
    read_iter: Some(read_iter),
    write_iter: Some(write_iter),
    // A pipe that held the folios themselves would keep them from eviction.
    splice_read: Some(bindings::copy_splice_read),
    splice_write: Some(bindings::iter_file_splice_write),
    mmap: Some(mmap::mmap),
    fsync: Some(fsync),
    fallocate: Some(fallocate),
    fadvise: Some(fadvise),
    setlease: Some(bindings::generic_setlease),
    ..pin_init::zeroed()
};

/// Takes the inode lock, until the result is dropped.
///
/// # Safety
///
/// `inode` outlives the result.
unsafe fn lock(inode: *mut inode) -> impl Drop {
    // SAFETY: The inode is valid.
    unsafe { bindings::inode_lock(inode) };
    // SAFETY: The inode is still valid, and was locked above.
    ScopeGuard::new(move || unsafe { bindings::inode_unlock(inode) })
}

/// # Safety
///
/// The VFS calls it as `file_operations::open`.
unsafe extern "C" fn open(inode: *mut inode, file: *mut file) -> c_int {
    // SAFETY: The file is not shared yet. As on tmpfs, `O_DIRECT` is accepted and changes nothing.
    unsafe {
        (*file).f_mode |= bindings::FMODE_CAN_ODIRECT;
        bindings::generic_file_open(inode, file)
    }
}

/// # Safety
///
/// The VFS calls it as `file_operations::llseek`.
unsafe extern "C" fn llseek(file: *mut file, offset: i64, whence: c_int) -> i64 {
    // SAFETY: The file keeps its inode.
    let cache = unsafe { cache_of((*file).f_inode) };
    // A negative offset becomes one past any end, and gets `ENXIO` as on tmpfs.
    let found = match whence as u32 {
        bindings::SEEK_DATA => cache.seek_data(offset as u64),
        bindings::SEEK_HOLE => cache.seek_hole(offset as u64),
        // SAFETY: The file is valid.
        _ => return unsafe { bindings::generic_file_llseek(file, offset, whence) },
    };
    match found {
        // SAFETY: The file is valid.
        Ok(position) => unsafe { bindings::vfs_setpos(file, position as i64, i64::MAX) },
        Err(error) => error.to_errno().into(),
    }
}

/// # Safety
///
/// The VFS calls it as `file_operations::read_iter`.
unsafe extern "C" fn read_iter(request: *mut kiocb, to: *mut iov_iter) -> isize {
    from_result(|| {
        // SAFETY: The request and its destination are ours for the call.
        unsafe {
            let (file, position) = ((*request).ki_filp, (*request).ki_pos);
            let read =
                cache_of((*file).f_inode).read(position as u64, IovIterDest::from_raw(to))?;
            (*request).ki_pos += read as i64;
            bindings::file_accessed(file);
            Ok(read as isize)
        }
    })
}

/// # Safety
///
/// The VFS calls it as `file_operations::write_iter`.
unsafe extern "C" fn write_iter(request: *mut kiocb, from: *mut iov_iter) -> isize {
    from_result(|| {
        // SAFETY: The request and its source are ours for the call.
        unsafe {
            let file = (*request).ki_filp;
            let locked = lock((*file).f_inode);
            // This moves an append to the end, and cuts the write to the limits on file size.
            let allowed = bindings::generic_write_checks(request, from);
            if allowed <= 0 {
                return Ok(allowed);
            }
            to_result(bindings::file_modified(file))?;
            let (cache, position) = (cache_of((*file).f_inode), (*request).ki_pos as u64);
            let written = cache.write(position, IovIterSource::from_raw(from))?;
            (*request).ki_pos += written as i64;
            drop(locked);
            Ok(bindings::generic_write_sync(request, written as isize))
        }
    })
}

/// # Safety
///
/// The VFS calls it as `file_operations::fsync`.
unsafe extern "C" fn fsync(file: *mut file, first: i64, last: i64, _data_only: c_int) -> c_int {
    // SAFETY: The file keeps its inode.
    let cache = unsafe { cache_of((*file).f_inode) };
    from_result(|| {
        cache
            .write_back(first as u64 / PAGE..last as u64 / PAGE + 1)
            .map(|()| 0)
    })
}

/// # Safety
///
/// The VFS calls it as `file_operations::fallocate`.
unsafe extern "C" fn fallocate(file: *mut file, mode: c_int, offset: i64, length: i64) -> c_long {
    from_result(|| {
        let (punch, allocate) = match mode & !FALLOC_FL_KEEP_SIZE {
            0 => (false, true),
            FALLOC_FL_PUNCH_HOLE => (true, false),
            FALLOC_FL_ZERO_RANGE => (true, true),
            _ => return Err(EOPNOTSUPP),
        };
        // The VFS has checked that the sum is a valid size.
        let bytes = offset as u64..offset as u64 + length as u64;
        // SAFETY: The file keeps its inode.
        let (inode, cache, _locked) = unsafe {
            let inode = (*file).f_inode;
            (inode, cache_of(inode), lock(inode))
        };
        let grows = mode & FALLOC_FL_KEEP_SIZE == 0 && bytes.end > cache.size();
        // SAFETY: The inode is locked.
        unsafe {
            if grows {
                to_result(bindings::inode_newsize_ok(inode, bytes.end as i64))?;
            }
            to_result(bindings::file_modified(file))?;
        }
        if punch {
            cache.punch_hole(bytes.clone())?;
        }
        if allocate {
            cache.allocate(bytes.clone())?;
        }
        if grows {
            cache.truncate(bytes.end)?;
        }
        Ok(0)
    })
}

/// # Safety
///
/// The VFS calls it as `file_operations::fadvise`.
unsafe extern "C" fn fadvise(file: *mut file, offset: i64, length: i64, advice: c_int) -> c_int {
    // SAFETY: The file is valid. With no block device behind it, this only checks the arguments.
    let checked = unsafe { bindings::generic_fadvise(file, offset, length, advice) };
    if checked == 0 && advice == bindings::POSIX_FADV_DONTNEED {
        // SAFETY: The file keeps its inode.
        let cache = unsafe { cache_of((*file).f_inode) };
        // A page stays if the file has bytes in it that are outside the range.
        let end = offset as u64 + length as u64;
        let end = if length == 0 || end >= cache.size() {
            END
        } else {
            end / PAGE
        };
        let indices = (offset as u64).div_ceil(PAGE)..end;
        // It is only advice. What cannot be written stays dirty, for `fsync` to report.
        let _ = cache.write_back(indices.clone());
        cache.invalidate(indices);
    }
    checked
}
