// SPDX-License-Identifier: GPL-2.0

//! A folder of another file system, and unnamed files in it.
//!
//! What changes that file system takes no protection from freezing itself. It is for a thread that
//! works on behalf of [`Folder::keep_thawed`], and would deadlock with a freeze if it took more.

use super::open::count;
use core::{mem::MaybeUninit, ops::Range};
use kernel::{
    error::{from_err_ptr, to_result},
    prelude::*,
};
use maple_rs::{
    cache::{LockedFolio, MAX_RUN},
    linux::bindings,
};

/// # Invariants
///
/// It owns a reference to a directory.
pub(crate) struct Folder(bindings::path);

// SAFETY: The path is never changed, and any thread may use and drop it.
unsafe impl Send for Folder {}
// SAFETY: As above.
unsafe impl Sync for Folder {}

impl Folder {
    pub(crate) fn open(name: &CStr) -> Result<Self> {
        let mut path = bindings::path::default();
        // SAFETY: The name is a string, and the path is written only on success.
        to_result(unsafe { bindings::kern_path_folder(name.as_char_ptr(), &mut path) })?;
        // INVARIANT: The lookup took the reference.
        Ok(Self(path))
    }

    fn superblock(&self) -> *mut bindings::super_block {
        // SAFETY: By the invariant the path is valid.
        unsafe { (*self.0.dentry).d_sb }
    }

    /// The bytes that its file system holds, if that has a limit.
    pub(crate) fn capacity(&self) -> Result<Option<u64>> {
        let mut stats = MaybeUninit::<bindings::kstatfs>::zeroed();
        // SAFETY: By the invariant the path is valid, and zeros are valid statistics.
        let stats = unsafe {
            to_result(bindings::vfs_statfs(&self.0, stats.as_mut_ptr().cast()))?;
            stats.assume_init()
        };
        Ok((stats.f_blocks != 0).then(|| stats.f_blocks.saturating_mul(stats.f_frsize as u64)))
    }

    pub(crate) fn max_file_size(&self) -> u64 {
        // SAFETY: The path keeps its superblock.
        unsafe { (*self.superblock()).s_maxbytes as u64 }
    }

    /// Runs `job`, and keeps the file system from freezing meanwhile. If it is frozen or about to
    /// be, this waits if it `may_wait`, and otherwise does nothing.
    pub(crate) fn keep_thawed(&self, may_wait: bool, job: &mut dyn FnMut()) {
        // SAFETY: The path keeps its superblock, and the protection is given back if it was had.
        unsafe {
            if bindings::sb_start_delegated_write(self.superblock(), may_wait) {
                job();
                bindings::sb_end_delegated_write(self.superblock());
            }
        }
    }

    pub(crate) fn create_file(&self) -> Result<UnnamedFile> {
        // With `O_EXCL`, the file can never be given a name.
        let flags = bindings::O_RDWR | bindings::O_EXCL;
        let flags = flags | bindings::O_LARGEFILE | bindings::O_NOATIME;
        let (mount, mode) = (self.0.mnt, bindings::S_IFREG as u16 | 0o600);
        // SAFETY: By the invariant the path is valid. The right to write is given back.
        let file = unsafe {
            to_result(bindings::mnt_get_write_access(mount))?;
            let (idmap, cred) = (bindings::mnt_idmap(mount), bindings::current_cred());
            let file = bindings::kernel_tmpfile_open(idmap, &self.0, mode, flags as c_int, cred);
            bindings::mnt_put_write_access(mount);
            from_err_ptr(file)?
        };
        // SAFETY: Nobody else has the file yet. The first is what `F_SETFL` does.
        unsafe {
            // Direct I/O keeps a second copy of each page out of memory.
            if (*file).f_mode & bindings::FMODE_CAN_ODIRECT != 0 {
                (*file).f_flags |= bindings::O_DIRECT;
                (*file).f_iocb_flags |= bindings::IOCB_DIRECT;
            }
            bindings::mapping_forbid_io_in_reclaim((*file).f_mapping);
        }
        // INVARIANT: It was just opened.
        Ok(UnnamedFile(file))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // SAFETY: By the invariant there is a reference to drop.
        unsafe { bindings::path_put(&self.0) };
    }
}

/// # Invariants
///
/// It owns a reference to a regular file that is open for reading and writing.
pub(crate) struct UnnamedFile(*mut bindings::file);

// SAFETY: The VFS does its own locking, but for the file's position, which nothing here uses.
unsafe impl Send for UnnamedFile {}
// SAFETY: As above.
unsafe impl Sync for UnnamedFile {}

impl UnnamedFile {
    fn operations(&self) -> &bindings::file_operations {
        // SAFETY: By the invariant the file is valid, and it keeps its operations.
        unsafe { &*(*self.0).f_op }
    }

    pub(crate) fn punch(&self, bytes: Range<u64>) -> Result {
        let mode = bindings::FALLOC_FL_PUNCH_HOLE | bindings::FALLOC_FL_KEEP_SIZE;
        let fallocate = self.operations().fallocate.ok_or(EOPNOTSUPP)?;
        if bytes.is_empty() || i64::try_from(bytes.end).is_err() {
            return Err(EINVAL);
        }
        let (start, length) = (bytes.start as i64, (bytes.end - bytes.start) as i64);
        // SAFETY: By the invariant the file is valid and writable, and the range is one of a file.
        count(unsafe { fallocate(self.0, mode, start, length) }).map(drop)
    }

    pub(crate) fn read(&self, position: u64, folios: &[LockedFolio]) -> Result {
        self.transfer(position, folios, bindings::ITER_DEST)
            .map(drop)
    }

    pub(crate) fn write(&self, position: u64, folios: &[LockedFolio]) -> Result {
        let end = self.transfer(position, folios, bindings::ITER_SOURCE)?;
        // If the write was buffered after all, its error must come while we still have the data.
        // SAFETY: By the invariant the file is valid.
        to_result(unsafe { bindings::file_write_and_wait_range(self.0, position as i64, end - 1) })
    }

    /// Reads into `folios` or writes them, as the `direction` of their iterator says. Returns the
    /// position after them.
    fn transfer(&self, position: u64, folios: &[LockedFolio], direction: u32) -> Result<i64> {
        let call = match direction {
            bindings::ITER_DEST => self.operations().read_iter,
            _ => self.operations().write_iter,
        };
        let call = call.ok_or(EINVAL)?;
        let mut parts = [bindings::bio_vec::default(); MAX_RUN];
        let parts = parts.get_mut(..folios.len()).ok_or(EINVAL)?;
        for (part, folio) in parts.iter_mut().zip(folios) {
            (part.bv_page, part.bv_len) = (folio.as_ptr().cast(), folio.size() as u32);
        }
        let length: usize = folios.iter().map(|folio| folio.size()).sum();
        let end = i64::try_from(position.saturating_add(length as u64)).map_err(|_| EFBIG)?;
        let mut done = 0;
        while done < length {
            let (mut request, mut iter) =
                (bindings::kiocb::default(), bindings::iov_iter::default());
            // SAFETY: By the invariant the file is valid. The parts describe whole folios, which
            // outlive the call since it is synchronous.
            let more = count(unsafe {
                bindings::init_sync_kiocb(&mut request, self.0);
                request.ki_pos = end - (length - done) as i64;
                bindings::iov_iter_bvec(&mut iter, direction, parts.as_ptr(), parts.len(), length);
                bindings::iov_iter_advance(&mut iter, done);
                call(&mut request, &mut iter)
            })?;
            if more == 0 {
                return Err(EIO);
            }
            done += more;
        }
        Ok(end)
    }
}

impl Drop for UnnamedFile {
    fn drop(&mut self) {
        // SAFETY: By the invariant there is a reference to drop. The VFS defers the rest, so no
        // lock of the caller's is held when the blocks are freed.
        unsafe { bindings::fput(self.0) };
    }
}
