// SPDX-License-Identifier: GPL-2.0

//! An inode's attributes: reading and changing them.

use super::{acl, FileSystem, Inode, Locked, Time};
use core::{mem::MaybeUninit, slice};
use kernel::{
    error::{from_result, to_result},
    prelude::*,
};
use maple_rs::linux::bindings::{self, dentry, mnt_idmap};

/// What a file system knows of an inode beyond what the VFS keeps.
pub(crate) trait Attributes: FileSystem {
    /// Adds to what the VFS has filled in.
    fn stat(inode: &Inode<Self>, stat: &mut Stat<'_>);

    /// Does its part of `changes`, which are permitted. If it succeeds, the VFS's part follows.
    fn change(inode: &Locked<Self>, changes: &Changes) -> Result;

    /// Each name of an extended attribute has its prefix, and the caller may use it.
    fn get_xattr(inode: &Inode<Self>, name: &[u8], reply: &mut Reply<'_>) -> Result;

    fn set_xattr(inode: &Inode<Self>, name: &[u8], value: &[u8], existing: Existing) -> Result;

    fn remove_xattr(inode: &Inode<Self>, name: &[u8]) -> Result;

    fn list_xattrs(inode: &Inode<Self>, reply: &mut Reply<'_>) -> Result;
}

/// The answer to `stat`.
pub(crate) struct Stat<'a> {
    stat: &'a mut bindings::kstat,
    wanted: u32,
}

impl Stat<'_> {
    pub(crate) fn set_birth(&mut self, time: Time) {
        if self.wanted & bindings::STATX_BTIME != 0 {
            self.stat.result_mask |= bindings::STATX_BTIME;
            self.stat.btime = time.0;
        }
    }

    pub(crate) fn set_space(&mut self, bytes: u64) {
        self.stat.blocks = bytes >> bindings::SECTOR_SHIFT;
    }
}

/// What `truncate`, `chmod`, `chown` or `utimes` asks for.
pub(crate) struct Changes {
    valid: u32,
    size: Option<u64>,
}

impl Changes {
    pub(crate) fn size(&self) -> Option<u64> {
        self.size
    }

    pub(crate) fn sets_modification_time(&self) -> bool {
        self.valid & bindings::ATTR_MTIME != 0
    }
}

/// Whether an extended attribute that is being set may have a value already.
#[derive(Clone, Copy)]
pub(crate) enum Existing {
    Allowed,
    Forbidden,
    Required,
}

/// The buffer for an extended attribute, or for their names. An empty one asks only for the length.
pub(crate) struct Reply<'a> {
    buffer: &'a mut [MaybeUninit<u8>],
    length: usize,
}

impl Reply<'_> {
    /// Has `fill` write to a buffer, and returns the length of the reply.
    ///
    /// # Safety
    ///
    /// `buffer` is null, or has `size` bytes that are the caller's to write.
    pub(super) unsafe fn collect(
        buffer: *mut c_void,
        size: usize,
        fill: impl FnOnce(&mut Reply<'_>) -> Result,
    ) -> Result<usize> {
        let buffer = match buffer.is_null() {
            true => &mut [],
            // SAFETY: The caller vouches for the bytes, which need not be initialised.
            false => unsafe { slice::from_raw_parts_mut(buffer.cast(), size) },
        };
        let mut reply = Reply { buffer, length: 0 };
        fill(&mut reply).map(|()| reply.length)
    }

    /// Fails with `ERANGE` if the bytes do not fit.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result {
        let end = self.length + bytes.len();
        if !self.buffer.is_empty() {
            let place = self.buffer.get_mut(self.length..end).ok_or(ERANGE)?;
            for (to, &byte) in place.iter_mut().zip(bytes) {
                to.write(byte);
            }
        }
        self.length = end;
        Ok(())
    }

    pub(crate) fn push_name(&mut self, name: &[u8]) -> Result {
        self.push(name).and_then(|()| self.push(&[0]))
    }
}

/// The operations that every kind of inode has.
pub(super) const fn operations<F: Attributes>() -> bindings::inode_operations {
    bindings::inode_operations {
        getattr: Some(getattr::<F>),
        setattr: Some(setattr::<F>),
        listxattr: Some(listxattr::<F>),
        set_acl: Some(acl::set),
        ..pin_init::zeroed()
    }
}

/// # Safety
///
/// The VFS calls it as `inode_operations::getattr`, for an inode of `F`.
unsafe extern "C" fn getattr<F: Attributes>(
    idmap: *mut mnt_idmap,
    path: *const bindings::path,
    stat: *mut bindings::kstat,
    wanted: u32,
    _flags: c_uint,
) -> c_int {
    // SAFETY: The path keeps its inode, and `stat` is zeroed and ours for the call.
    let (inode, stat) = unsafe {
        let inode = (*(*path).dentry).d_inode;
        bindings::generic_fillattr(idmap, wanted, inode, stat);
        (Inode::from_raw(inode), &mut *stat)
    };
    F::stat(inode, &mut Stat { stat, wanted });
    0
}

/// # Safety
///
/// The VFS calls it as `inode_operations::setattr`, for an inode of `F`.
unsafe extern "C" fn setattr<F: Attributes>(
    idmap: *mut mnt_idmap,
    dentry: *mut dentry,
    changes: *mut bindings::iattr,
) -> c_int {
    // SAFETY: The dentry keeps its inode, which is locked. The changes are ours for the call, and
    // the size is read only if they say that it is set.
    from_result(|| unsafe {
        to_result(bindings::setattr_prepare(idmap, dentry, changes))?;
        let (inode, valid) = ((*dentry).d_inode, (*changes).ia_valid);
        let size = (valid & bindings::ATTR_SIZE != 0).then(|| (*changes).ia_size as u64);
        F::change(Locked::from_raw(inode), &Changes { valid, size })?;
        bindings::setattr_copy(idmap, inode, changes);
        if valid & bindings::ATTR_MODE != 0 {
            to_result(bindings::posix_acl_chmod(idmap, dentry, (*inode).i_mode))?;
        }
        Ok(0)
    })
}

/// # Safety
///
/// The VFS calls it as `inode_operations::listxattr`, for an inode of `F`.
unsafe extern "C" fn listxattr<F: Attributes>(
    dentry: *mut dentry,
    buffer: *mut c_char,
    size: usize,
) -> isize {
    // SAFETY: The dentry keeps its inode.
    let inode = unsafe { Inode::<F>::from_raw((*dentry).d_inode) };
    let fill = |reply: &mut Reply<'_>| {
        for (kind, name) in acl::NAMES {
            // SAFETY: The inode is valid.
            if unsafe { bindings::inode_has_acl(inode.as_raw(), kind) } {
                reply.push_name(name)?;
            }
        }
        F::list_xattrs(inode, reply)
    };
    // SAFETY: The buffer is ours for the call.
    from_result(|| Ok(unsafe { Reply::collect(buffer.cast(), size, fill) }? as isize))
}
