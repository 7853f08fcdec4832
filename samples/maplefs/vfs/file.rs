// SPDX-License-Identifier: GPL-2.0

//! The operations of an open regular file.

use super::{mapping, File, Mappings, Request};
use core::ops::Range;
use kernel::{
    error::{from_result, to_result},
    iov::{IovIterDest, IovIterSource},
    prelude::*,
};
use maple_rs::linux::bindings::{self, file, iov_iter, kiocb};

/// What `lseek` looks for.
pub(crate) enum Seek {
    Data,
    Hole,
}

/// What `fallocate` does to its range.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Allocation {
    Reserve,
    Punch,
    Zero,
}

/// What `fadvise` and `madvise` say of a range.
pub(crate) enum Advice {
    WillNeed,
    DontNeed,
}

/// A file system's regular files.
pub(crate) trait Files: Mappings {
    fn read(request: &mut Request<'_, Self>, to: &mut IovIterDest<'_>) -> Result<usize>;

    fn write(request: &mut Request<'_, Self>, from: &mut IovIterSource<'_>) -> Result<usize>;

    /// Finds data or a hole from `position` on, or fails with `ENXIO`.
    fn seek(file: File<'_, Self>, position: u64, to: Seek) -> Result<u64>;

    fn sync(file: File<'_, Self>, bytes: Range<u64>) -> Result;

    /// `fallocate`. If it is to `grow`, the file then reaches to the end of `bytes` at least.
    fn allocate(file: File<'_, Self>, bytes: Range<u64>, how: Allocation, grow: bool) -> Result;

    fn advise(file: File<'_, Self>, bytes: Range<u64>, advice: Advice);
}

pub(super) fn operations<F: Files>() -> &'static bindings::file_operations {
    &const {
        bindings::file_operations {
            open: Some(open),
            llseek: Some(llseek::<F>),
            read_iter: Some(read_iter::<F>),
            write_iter: Some(write_iter::<F>),
            // A pipe that held the folios themselves would keep them from eviction.
            splice_read: Some(bindings::copy_splice_read),
            splice_write: Some(bindings::iter_file_splice_write),
            mmap_prepare: Some(mapping::prepare::<F>),
            fsync: Some(fsync::<F>),
            fallocate: Some(fallocate::<F>),
            fadvise: Some(fadvise::<F>),
            #[cfg(CONFIG_FILE_LOCKING)]
            setlease: Some(bindings::generic_setlease),
            ..pin_init::zeroed()
        }
    }
}

/// # Safety
///
/// The VFS calls it as `file_operations::open`.
unsafe extern "C" fn open(inode: *mut bindings::inode, file: *mut file) -> c_int {
    // SAFETY: The file is not shared yet. As on tmpfs, `O_DIRECT` is accepted and changes nothing.
    unsafe {
        (*file).f_mode |= bindings::FMODE_CAN_ODIRECT;
        bindings::generic_file_open(inode, file)
    }
}

/// # Safety
///
/// The VFS calls it as `file_operations::llseek`, for a file of `F`.
unsafe extern "C" fn llseek<F: Files>(file: *mut file, offset: i64, whence: c_int) -> i64 {
    let to = match whence as u32 {
        bindings::SEEK_DATA => Seek::Data,
        bindings::SEEK_HOLE => Seek::Hole,
        // SAFETY: The caller keeps the file.
        _ => return unsafe { bindings::generic_file_llseek(file, offset, whence) },
    };
    from_result(|| {
        // A negative offset becomes one past any end, and gets `ENXIO` as on tmpfs.
        // SAFETY: The caller keeps the file.
        let found = F::seek(unsafe { File::from_raw(file) }?, offset as u64, to)?;
        // SAFETY: As above.
        Ok(unsafe { bindings::vfs_setpos(file, found as i64, i64::MAX) })
    })
}

/// # Safety
///
/// The VFS calls it as `file_operations::read_iter`, for a file of `F`.
unsafe extern "C" fn read_iter<F: Files>(request: *mut kiocb, to: *mut iov_iter) -> isize {
    // SAFETY: The request and its destination are ours for the call.
    let (request, to) = unsafe { (Request::from_raw(request), IovIterDest::from_raw(to)) };
    from_result(|| Ok(F::read(&mut request?, to)? as isize))
}

/// # Safety
///
/// The VFS calls it as `file_operations::write_iter`, for a file of `F`.
unsafe extern "C" fn write_iter<F: Files>(request: *mut kiocb, from: *mut iov_iter) -> isize {
    // SAFETY: The request and its source are ours for the call.
    let (request, from) = unsafe { (Request::from_raw(request), IovIterSource::from_raw(from)) };
    from_result(|| Ok(F::write(&mut request?, from)? as isize))
}

/// # Safety
///
/// The VFS calls it as `file_operations::fsync`, for a file of `F`.
unsafe extern "C" fn fsync<F: Files>(file: *mut file, first: i64, last: i64, _: c_int) -> c_int {
    // SAFETY: The caller keeps the file.
    let file = unsafe { File::from_raw(file) };
    let bytes = first as u64..(last as u64).saturating_add(1);
    from_result(|| F::sync(file?, bytes).map(|()| 0))
}

/// # Safety
///
/// The VFS calls it as `file_operations::fallocate`, for a file of `F`.
unsafe extern "C" fn fallocate<F: Files>(
    file: *mut file,
    mode: c_int,
    offset: i64,
    length: i64,
) -> c_long {
    // SAFETY: The caller keeps the file.
    let file = unsafe { File::from_raw(file) };
    from_result(|| {
        let how = match mode & !bindings::FALLOC_FL_KEEP_SIZE {
            0 => Allocation::Reserve,
            bindings::FALLOC_FL_PUNCH_HOLE => Allocation::Punch,
            bindings::FALLOC_FL_ZERO_RANGE => Allocation::Zero,
            _ => return Err(EOPNOTSUPP),
        };
        let bytes = offset as u64..(offset as u64).saturating_add(length as u64);
        let grow = mode & bindings::FALLOC_FL_KEEP_SIZE == 0;
        F::allocate(file?, bytes, how, grow).map(|()| 0)
    })
}

/// # Safety
///
/// The VFS calls it as `file_operations::fadvise`, for a file of `F`.
unsafe extern "C" fn fadvise<F: Files>(
    file: *mut file,
    offset: i64,
    length: i64,
    advice: c_int,
) -> c_int {
    from_result(|| {
        // SAFETY: The caller keeps the file. With no block device behind it, this only checks the
        // arguments.
        to_result(unsafe { bindings::generic_fadvise(file, offset, length, advice) })?;
        let advice = match advice {
            bindings::POSIX_FADV_WILLNEED => Advice::WillNeed,
            bindings::POSIX_FADV_DONTNEED => Advice::DontNeed,
            _ => return Ok(0),
        };
        let end = match length {
            0 => u64::MAX,
            _ => offset as u64 + length as u64,
        };
        // SAFETY: The caller keeps the file.
        F::advise(unsafe { File::from_raw(file) }?, offset as u64..end, advice);
        Ok(0)
    })
}
