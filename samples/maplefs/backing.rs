// SPDX-License-Identifier: GPL-2.0

//! The backing folder, in which each file that is written back gets an unnamed sparse file.

use crate::{options::Refusal, worker::Worker};
use core::{mem::MaybeUninit, ops::Range};
use kernel::{
    error::{from_err_ptr, to_result},
    prelude::*,
    sync::Arc,
};
use maple_rs::{
    cache::{Backing, LockedFolio, Store, MAX_RUN, MAX_SIZE, PAGE},
    linux::bindings,
};

/// # Invariants
///
/// `path` owns a reference to a directory.
pub(crate) struct Folder {
    path: bindings::path,
    worker: Arc<Worker>,
}

// SAFETY: The path is never changed, and any thread may use and drop it.
unsafe impl Send for Folder {}
// SAFETY: As above.
unsafe impl Sync for Folder {}

impl Folder {
    /// Opens a folder, and tries on a file in it all that a store needs.
    pub(crate) fn open(name: &CStr) -> Result<Self, Refusal> {
        let refuse = |error: Error, why: &str| {
            Refusal::new(error, fmt!("backing folder '{name}' {why} ({error:?})"))
        };
        let worker = Arc::new(Worker::new()?, GFP_KERNEL)?;
        let mut path = bindings::path::default();
        // SAFETY: The name is a string, and the path is written only on success.
        to_result(unsafe { bindings::kern_path_folder(name.as_char_ptr(), &mut path) })
            .map_err(|error| refuse(error, "cannot be opened"))?;
        // INVARIANT: The lookup took the reference.
        let folder = Self { path, worker };

        let probe = folder.create_file();
        let probe = probe.map_err(|error| refuse(error, "cannot hold unnamed files"))?;
        let sparse = folder.worker.run(|| {
            probe.truncate(2)?;
            probe.punch(0..1)?;
            Ok(probe.seek(0, bindings::SEEK_DATA)?.is_none())
        });
        // A larger block would keep the neighbours of a page, and make holes look like data.
        match sparse.map(|sparse| sparse && folder.block_size() <= PAGE) {
            Ok(true) => Ok(folder),
            Ok(false) => Err(refuse(EINVAL, "cannot tell each page of a hole from data")),
            Err(error) => Err(refuse(error, "cannot punch holes")),
        }
    }

    /// The size of its file system, in pages.
    pub(crate) fn pages(&self) -> Result<u64> {
        let mut stats = MaybeUninit::<bindings::kstatfs>::zeroed();
        // SAFETY: By the invariant the path is valid, and zeros are valid statistics.
        let stats = unsafe {
            to_result(bindings::vfs_statfs(&self.path, stats.as_mut_ptr().cast()))?;
            stats.assume_init()
        };
        Ok(match stats.f_blocks {
            0 => u64::MAX,
            blocks => blocks.saturating_mul(stats.f_frsize as u64) / PAGE,
        })
    }

    /// The size of the largest file that it can back.
    pub(crate) fn max_size(&self) -> u64 {
        // SAFETY: By the invariant the path is valid, and it keeps its superblock.
        MAX_SIZE.min(unsafe { (*(*self.path.dentry).d_sb).s_maxbytes } as u64 / PAGE * PAGE)
    }

    fn block_size(&self) -> u64 {
        // SAFETY: By the invariant the path is valid, and it keeps its superblock.
        unsafe { (*(*self.path.dentry).d_sb).s_blocksize as u64 }
    }

    fn create_file(&self) -> Result<SparseFile> {
        self.worker.run(|| self.open_file())
    }

    fn open_file(&self) -> Result<SparseFile> {
        // With `O_EXCL`, the file can never be given a name.
        let flags = bindings::O_RDWR | bindings::O_EXCL;
        let flags = flags | bindings::O_LARGEFILE | bindings::O_NOATIME;
        let (mount, mode) = (self.path.mnt, bindings::S_IFREG as u16 | 0o600);
        // SAFETY: By the invariant the path is valid. The right to write is given back.
        let file = unsafe {
            to_result(bindings::mnt_want_write(mount))?;
            let (idmap, cred) = (bindings::mnt_idmap(mount), bindings::current_cred());
            let file = bindings::kernel_tmpfile_open(idmap, &self.path, mode, flags as c_int, cred);
            bindings::mnt_drop_write(mount);
            from_err_ptr(file)?
        };
        // SAFETY: Nobody else has the file yet. This is what `F_SETFL` does.
        unsafe {
            // Direct I/O keeps a second copy of each page out of memory.
            if (*file).f_mode & bindings::FMODE_CAN_ODIRECT != 0 {
                (*file).f_flags |= bindings::O_DIRECT;
                (*file).f_iocb_flags |= bindings::IOCB_DIRECT;
            }
        }
        // INVARIANT: It was just opened.
        Ok(SparseFile {
            file,
            worker: self.worker.clone(),
        })
    }
}

impl Backing for Folder {
    fn create(&self) -> Result<KBox<dyn Store>> {
        Ok(KBox::new(self.create_file()?, GFP_KERNEL)?)
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // SAFETY: By the invariant there is a reference to drop.
        unsafe { bindings::path_put(&self.path) };
    }
}

/// An unnamed file. Its inherent methods count in pages, and are for the worker to call.
///
/// # Invariants
///
/// `file` owns a reference to a regular file that is open for reading and writing.
struct SparseFile {
    file: *mut bindings::file,
    worker: Arc<Worker>,
}

// SAFETY: The VFS does its own locking, but for the file's position, which nothing here reads.
unsafe impl Send for SparseFile {}
// SAFETY: As above.
unsafe impl Sync for SparseFile {}

impl SparseFile {
    fn end(&self) -> u64 {
        // SAFETY: By the invariant the file is valid.
        (unsafe { bindings::i_size_read((*self.file).f_inode) } as u64).div_ceil(PAGE)
    }

    /// The first byte of data or of a hole from page `index` on.
    fn seek(&self, index: u64, whence: u32) -> Result<Option<u64>> {
        // SAFETY: By the invariant the file is valid.
        let found =
            unsafe { bindings::vfs_llseek(self.file, (index * PAGE) as i64, whence as c_int) };
        match u64::try_from(found).map_err(|_| Error::from_errno(found as c_int)) {
            Err(ENXIO) => Ok(None),
            found => found.map(Some),
        }
    }

    fn first_run(&self, indices: &Range<u64>) -> Result<Option<Range<u64>>> {
        let data =
            |index| Ok::<_, Error>(self.seek(index, bindings::SEEK_DATA)?.map(|at| at / PAGE));
        let Some(start) = data(indices.start)?.filter(|start| indices.contains(start)) else {
            return Ok(None);
        };
        let mut end = start + 1;
        if indices.end - start > MAX_RUN as u64 {
            let hole = self.seek(start, bindings::SEEK_HOLE)?;
            end = hole.map_or(end, |at| at.div_ceil(PAGE).clamp(end, indices.end));
        } else {
            // The next hole may be far off, and some file systems look at each page on the way.
            while end < indices.end && data(end)? == Some(end) {
                end += 1;
            }
        }
        Ok(Some(start..end))
    }

    fn truncate(&self, end: u64) -> Result {
        // SAFETY: By the invariant the file is valid, and so is its path.
        to_result(unsafe {
            let path = &raw const (*self.file).__bindgen_anon_1.f_path;
            bindings::vfs_truncate(path, (end * PAGE) as i64)
        })
    }

    fn punch(&self, indices: Range<u64>) -> Result {
        let mode = bindings::FALLOC_FL_PUNCH_HOLE | bindings::FALLOC_FL_KEEP_SIZE;
        let (start, length) = (indices.start * PAGE, (indices.end - indices.start) * PAGE);
        // SAFETY: By the invariant the file is valid.
        to_result(unsafe { bindings::vfs_fallocate(self.file, mode, start as i64, length as i64) })
    }

    /// Reads into `folios` or writes them, as the `direction` of their iterator says.
    fn transfer(&self, index: u64, folios: &[LockedFolio], direction: u32) -> Result {
        let mut parts = [bindings::bio_vec::default(); MAX_RUN];
        let parts = parts.get_mut(..folios.len()).ok_or(EINVAL)?;
        for (part, folio) in parts.iter_mut().zip(folios) {
            (part.bv_page, part.bv_len) = (folio.as_ptr().cast(), folio.size() as u32);
        }
        let length: usize = folios.iter().map(|folio| folio.size()).sum();
        let start = (index * PAGE) as i64;
        let (mut at, end) = (start, start + length as i64);
        while at < end {
            let mut iter = bindings::iov_iter::default();
            // SAFETY: By the invariant the file is valid. The parts describe whole folios, which
            // outlive the call since it is synchronous.
            let done = unsafe {
                bindings::iov_iter_bvec(&mut iter, direction, parts.as_ptr(), parts.len(), length);
                bindings::iov_iter_advance(&mut iter, (at - start) as usize);
                match direction {
                    bindings::ITER_DEST => {
                        bindings::vfs_iter_read(self.file, &mut iter, &mut at, 0)
                    }
                    _ => bindings::vfs_iter_write(self.file, &mut iter, &mut at, 0),
                }
            };
            match done {
                ..0 => return Err(Error::from_errno(done as c_int)),
                0 => return Err(EIO),
                _ => {}
            }
        }
        if direction == bindings::ITER_DEST {
            return Ok(());
        }
        // If the write was buffered after all, its error must come while we still have the data.
        // SAFETY: By the invariant the file is valid.
        to_result(unsafe { bindings::file_write_and_wait_range(self.file, start, end - 1) })
    }
}

impl Store for SparseFile {
    fn find(&mut self, indices: Range<u64>) -> Result<Option<Range<u64>>> {
        if indices.start >= self.end() {
            return Ok(None);
        }
        self.worker.run(|| self.first_run(&indices))
    }

    fn read(&mut self, index: u64, folios: &[LockedFolio]) -> Result {
        self.worker
            .run(|| self.transfer(index, folios, bindings::ITER_DEST))
    }

    fn write(&mut self, index: u64, folios: &[LockedFolio]) -> Result {
        self.worker
            .run(|| self.transfer(index, folios, bindings::ITER_SOURCE))
    }

    fn discard(&mut self, indices: Range<u64>) -> Result {
        self.worker.run(|| match self.end() {
            end if end <= indices.start => Ok(()),
            end if end <= indices.end => self.truncate(indices.start),
            _ => self.punch(indices.clone()),
        })
    }
}

impl Drop for SparseFile {
    fn drop(&mut self) {
        // SAFETY: By the invariant there is a reference to drop. The VFS defers the rest, so no
        // lock of the caller's is held when the blocks are freed.
        unsafe { bindings::fput(self.file) };
    }
}
