// SPDX-License-Identifier: GPL-2.0

//! An open regular file, and a read or a write of it.

use super::{FileSystem, Inode};
use core::marker::PhantomData;
use kernel::{error::to_result, iov::IovIterSource, prelude::*};
use maple_rs::{cache::Cache, linux::bindings};

/// An open regular file of the file system `F`.
///
/// # Invariants
///
/// `raw` is referenced for `'a`, and `cache` is that of its inode.
pub(crate) struct File<'a, F> {
    raw: *mut bindings::file,
    cache: &'a Cache,
    inode: PhantomData<&'a Inode<F>>,
}

impl<F> Clone for File<'_, F> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<F> Copy for File<'_, F> {}

impl<'a, F: FileSystem> File<'a, F> {
    /// # Safety
    ///
    /// `raw` is a file of `F` that is referenced for `'a`.
    pub(super) unsafe fn from_raw(raw: *mut bindings::file) -> Result<Self> {
        // SAFETY: The file keeps its inode.
        let cache = unsafe { Inode::<F>::from_raw((*raw).f_inode) }.cache();
        Ok(Self {
            raw,
            cache: cache.ok_or(EINVAL)?,
            inode: PhantomData,
        })
    }

    pub(super) fn as_raw(self) -> *mut bindings::file {
        self.raw
    }

    pub(crate) fn cache(self) -> &'a Cache {
        self.cache
    }

    /// Updates the time of the last access, if the mount asks for that.
    pub(crate) fn note_access(self) {
        // SAFETY: By the invariants the file is valid.
        unsafe { bindings::file_accessed(self.raw) };
    }

    /// Takes the lock of its inode.
    pub(crate) fn lock(self) -> LockedFile<'a, F> {
        // SAFETY: By the invariants the file is valid, and it keeps its inode.
        unsafe { bindings::inode_lock((*self.raw).f_inode) };
        // INVARIANT: It was just locked.
        LockedFile(self)
    }
}

/// A file, and the lock of its inode.
///
/// # Invariants
///
/// It owns the inode's `i_rwsem`, for writing.
pub(crate) struct LockedFile<'a, F>(File<'a, F>);

impl<F> LockedFile<'_, F> {
    /// Fails with `EFBIG`, and may send `SIGXFSZ`, if the caller may not make the file this large.
    pub(crate) fn check_size(&self, size: u64) -> Result {
        let size = size.try_into().map_err(|_| EFBIG)?;
        // SAFETY: By the invariants the file is valid, and its inode is locked.
        to_result(unsafe { bindings::inode_newsize_ok((*self.0.raw).f_inode, size) })
    }

    /// Takes away the privileges that a write does, and updates the times.
    pub(crate) fn note_write(&self) -> Result {
        // SAFETY: By the invariants the file is valid, and its inode is locked.
        to_result(unsafe { bindings::file_modified(self.0.raw) })
    }
}

impl<F> Drop for LockedFile<'_, F> {
    fn drop(&mut self) {
        // SAFETY: By the invariants the file is valid, and the lock is ours.
        unsafe { bindings::inode_unlock((*self.0.raw).f_inode) };
    }
}

/// A read or a write.
///
/// # Invariants
///
/// `raw` is a request on `file`, and nobody else uses it for `'a`.
pub(crate) struct Request<'a, F> {
    raw: *mut bindings::kiocb,
    file: File<'a, F>,
}

impl<'a, F: FileSystem> Request<'a, F> {
    /// # Safety
    ///
    /// `raw` is a request on a file of `F`, and is the caller's for `'a`.
    pub(super) unsafe fn from_raw(raw: *mut bindings::kiocb) -> Result<Self> {
        // SAFETY: A request keeps its file.
        let file = unsafe { File::from_raw((*raw).ki_filp) }?;
        Ok(Self { raw, file })
    }

    pub(crate) fn file(&self) -> File<'a, F> {
        self.file
    }

    pub(crate) fn position(&self) -> u64 {
        // SAFETY: By the invariants the request is ours.
        unsafe { (*self.raw).ki_pos as u64 }
    }

    pub(crate) fn advance(&mut self, bytes: usize) {
        // SAFETY: By the invariants the request is ours.
        unsafe { (*self.raw).ki_pos += bytes as i64 };
    }

    /// Moves an append to the end of the file, and cuts `from` to the limits on its size. Returns
    /// how much is left to write.
    pub(crate) fn check_write(
        &mut self,
        _: &LockedFile<'_, F>,
        from: &mut IovIterSource<'_>,
    ) -> Result<usize> {
        // SAFETY: By the invariants the request is ours, and the iterator is a valid source.
        count(unsafe { bindings::generic_write_checks(self.raw, from.as_raw()) })
    }

    /// Syncs the bytes that were just `written`, if the request has `O_SYNC` or its like.
    pub(crate) fn sync_if_asked(&mut self, written: usize) -> Result<usize> {
        // SAFETY: By the invariants the request is ours.
        count(unsafe { bindings::generic_write_sync(self.raw, written as isize) })
    }
}

/// The result of a C function that returns a count or an error.
pub(super) fn count(result: isize) -> Result<usize> {
    usize::try_from(result).map_err(|_| Error::from_errno(result as c_int))
}
