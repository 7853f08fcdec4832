// SPDX-License-Identifier: GPL-2.0

//! Inodes: making and freeing them, their names in directories, and their attributes.

use crate::{file, mount::Mount};
use core::{mem::ManuallyDrop, ptr};
use kernel::{
    error::{from_result, to_result},
    page::{PAGE_SHIFT, PAGE_SIZE},
    prelude::*,
};
use maple_rs::{
    cache::{Cache, Mapping},
    linux::bindings::{self, dentry, inode, mnt_idmap, S_IFDIR, S_IFLNK, S_IFMT, S_IFREG},
};

const DIRECTORY: &bindings::inode_operations = &bindings::inode_operations {
    lookup: Some(bindings::simple_lookup),
    create: Some(create),
    mkdir: Some(mkdir),
    mknod: Some(mknod),
    symlink: Some(symlink),
    tmpfile: Some(tmpfile),
    link: Some(bindings::simple_link),
    unlink: Some(bindings::simple_unlink),
    rmdir: Some(bindings::simple_rmdir),
    rename: Some(bindings::simple_rename),
    ..pin_init::zeroed()
};

const REGULAR: &bindings::inode_operations = &bindings::inode_operations {
    setattr: Some(setattr),
    getattr: Some(getattr),
    ..pin_init::zeroed()
};

/// The data of a regular file, which its `i_private` owns.
///
/// # Safety
///
/// `inode` is a regular file of maplefs, and is referenced for all of `'a`.
pub(crate) unsafe fn cache_of<'a>(inode: *mut inode) -> &'a Cache {
    // SAFETY: A regular file gets its cache before it gets a name, and keeps it until `evict`.
    unsafe { &*(*inode).i_private.cast() }
}

/// An inode that has no dentry yet.
///
/// # Invariants
///
/// It owns the only reference.
struct NewInode(*mut inode);

impl NewInode {
    /// # Safety
    ///
    /// `sb` is a filled superblock of maplefs, and `parent` is null or a directory in it.
    unsafe fn new(
        sb: *mut bindings::super_block,
        parent: *mut inode,
        mode: u16,
        device: u32,
    ) -> Result<Self> {
        // SAFETY: The superblock is valid.
        let inode = unsafe { bindings::new_inode(sb) };
        if inode.is_null() {
            return Err(ENOMEM);
        }
        let new = Self(inode);
        // SAFETY: Nobody else uses the inode yet, and the operations are static. A cache is dropped
        // when its inode is evicted.
        unsafe {
            (*inode).i_ino = bindings::get_next_ino().into();
            bindings::inode_init_owner(&raw mut bindings::nop_mnt_idmap, inode, parent, mode);
            bindings::simple_inode_init_ts(inode);
            match u32::from(mode) & S_IFMT {
                S_IFREG => {
                    (*inode).i_op = REGULAR;
                    (*inode).__bindgen_anon_3.i_fop = file::OPERATIONS;
                    let cache = Cache::new(Mount::of(sb).pool.clone(), Mapping::of_inode(inode))?;
                    let cache = KBox::new(cache, GFP_KERNEL_ACCOUNT)?;
                    (*inode).i_private = KBox::into_raw(cache).cast();
                }
                S_IFDIR => {
                    (*inode).i_op = DIRECTORY;
                    (*inode).__bindgen_anon_3.i_fop = &raw const bindings::simple_dir_operations;
                    // For its "." entry.
                    bindings::inc_nlink(inode);
                }
                S_IFLNK => (*inode).i_op = &raw const bindings::simple_symlink_inode_operations,
                _ => bindings::init_special_inode(inode, mode, device),
            }
        }
        Ok(new)
    }

    /// # Safety
    ///
    /// `parent` is a directory of maplefs.
    unsafe fn under(parent: *mut inode, mode: u16, device: u32) -> Result<Self> {
        // SAFETY: A superblock that has an inode is filled.
        unsafe { Self::new((*parent).i_sb, parent, mode, device) }
    }

    fn into_raw(self) -> *mut inode {
        ManuallyDrop::new(self).0
    }

    /// Gives it a name, which keeps it in memory until it is unlinked.
    ///
    /// # Safety
    ///
    /// `name` is a negative dentry in the locked directory `parent`.
    unsafe fn link(self, parent: *mut inode, name: *mut dentry) {
        // SAFETY: The dentry takes over the reference.
        unsafe {
            bindings::d_make_persistent(name, self.into_raw());
            bindings::inode_touch(parent);
        }
    }
}

impl Drop for NewInode {
    fn drop(&mut self) {
        // SAFETY: By the invariant there is a reference to drop.
        unsafe { bindings::iput(self.0) };
    }
}

/// Makes the root directory.
///
/// # Safety
///
/// `sb` is a filled superblock of maplefs.
pub(crate) unsafe fn make_root(sb: *mut bindings::super_block, mode: u16) -> Result<*mut dentry> {
    // SAFETY: The dentry takes over the reference, even if it fails.
    let root = unsafe {
        let root = NewInode::new(sb, ptr::null_mut(), S_IFDIR as u16 | mode, 0)?;
        bindings::d_make_root(root.into_raw())
    };
    (!root.is_null()).then_some(root).ok_or(ENOMEM)
}

/// # Safety
///
/// The VFS calls it as `super_operations::evict_inode`.
pub(crate) unsafe extern "C" fn evict(inode: *mut inode) {
    // SAFETY: The last reference is gone, and `i_private` is null or a boxed cache.
    unsafe {
        let cache = (*inode).i_private.cast::<Cache>();
        if !cache.is_null() {
            drop(KBox::from_raw(cache));
        }
        bindings::clear_inode(inode);
    }
}

/// # Safety
///
/// The VFS calls it as `super_operations::free_inode`.
pub(crate) unsafe extern "C" fn free(inode: *mut inode) {
    // SAFETY: A grace period has passed, so no path walk reads the link, which is null or ours. An
    // inode that failed to initialise comes here too, with a stale mode but not these operations.
    unsafe {
        if (*inode).i_op == &raw const bindings::simple_symlink_inode_operations {
            bindings::kfree((*inode).__bindgen_anon_5.i_link.cast());
        }
        bindings::free_inode_nonrcu(inode);
    }
}

/// # Safety
///
/// The VFS calls it as `inode_operations::mknod`.
unsafe extern "C" fn mknod(
    _: *mut mnt_idmap,
    parent: *mut inode,
    name: *mut dentry,
    mode: u16,
    device: u32,
) -> c_int {
    from_result(|| {
        // SAFETY: The VFS passes a locked directory, and a negative dentry in it.
        unsafe { NewInode::under(parent, mode, device)?.link(parent, name) };
        Ok(0)
    })
}

/// # Safety
///
/// The VFS calls it as `inode_operations::create`.
unsafe extern "C" fn create(
    idmap: *mut mnt_idmap,
    parent: *mut inode,
    name: *mut dentry,
    mode: u16,
) -> c_int {
    // SAFETY: The arguments are as for `mknod`.
    unsafe { mknod(idmap, parent, name, mode | S_IFREG as u16, 0) }
}

/// # Safety
///
/// The VFS calls it as `inode_operations::mkdir`.
unsafe extern "C" fn mkdir(
    idmap: *mut mnt_idmap,
    parent: *mut inode,
    name: *mut dentry,
    mode: u16,
) -> *mut dentry {
    // SAFETY: The arguments are as for `mknod`.
    if let Err(error) = to_result(unsafe { mknod(idmap, parent, name, mode | S_IFDIR as u16, 0) }) {
        return error.to_ptr();
    }
    // SAFETY: The parent is locked, and has gained a ".." entry.
    unsafe { bindings::inc_nlink(parent) };
    ptr::null_mut()
}

/// # Safety
///
/// The VFS calls it as `inode_operations::symlink`.
unsafe extern "C" fn symlink(
    _: *mut mnt_idmap,
    parent: *mut inode,
    name: *mut dentry,
    target: *const c_char,
) -> c_int {
    from_result(|| {
        // SAFETY: The VFS passes a locked directory, a negative dentry in it, and a string. The
        // new inode is ours, and `free` frees its link.
        unsafe {
            let length = CStr::from_char_ptr(target).count_bytes();
            if length >= PAGE_SIZE {
                return Err(ENAMETOOLONG);
            }
            let new = NewInode::under(parent, S_IFLNK as u16 | 0o777, 0)?;
            let link = bindings::kmemdup_nul(target, length, bindings::GFP_KERNEL_ACCOUNT);
            if link.is_null() {
                return Err(ENOMEM);
            }
            (*new.0).__bindgen_anon_5.i_link = link;
            (*new.0).i_size = length as i64;
            new.link(parent, name);
        }
        Ok(0)
    })
}

/// # Safety
///
/// The VFS calls it as `inode_operations::tmpfile`.
unsafe extern "C" fn tmpfile(
    _: *mut mnt_idmap,
    parent: *mut inode,
    file: *mut bindings::file,
    mode: u16,
) -> c_int {
    from_result(|| {
        // SAFETY: The VFS passes a directory, and a file whose dentry takes over the reference.
        unsafe {
            bindings::d_tmpfile(file, NewInode::under(parent, mode, 0)?.into_raw());
            Ok(bindings::finish_open(
                file,
                (*file).__bindgen_anon_1.f_path.dentry,
                None,
            ))
        }
    })
}

/// # Safety
///
/// The VFS calls it as `inode_operations::setattr`.
unsafe extern "C" fn setattr(
    idmap: *mut mnt_idmap,
    dentry: *mut dentry,
    changes: *mut bindings::iattr,
) -> c_int {
    from_result(|| {
        // SAFETY: The dentry keeps its inode, a regular file that is locked.
        unsafe {
            to_result(bindings::setattr_prepare(idmap, dentry, changes))?;
            let inode = (*dentry).d_inode;
            if (*changes).ia_valid & bindings::ATTR_SIZE != 0 {
                let (cache, size) = (cache_of(inode), (*changes).ia_size as u64);
                let resized = size != cache.size();
                cache.truncate(size)?;
                // truncate(2) leaves the times to the file system.
                if resized && (*changes).ia_valid & bindings::ATTR_MTIME == 0 {
                    bindings::inode_touch(inode);
                }
            }
            bindings::setattr_copy(idmap, inode, changes);
        }
        Ok(0)
    })
}

/// # Safety
///
/// The VFS calls it as `inode_operations::getattr`.
unsafe extern "C" fn getattr(
    idmap: *mut mnt_idmap,
    path: *const bindings::path,
    stat: *mut bindings::kstat,
    mask: u32,
    _flags: c_uint,
) -> c_int {
    // SAFETY: The path keeps its inode, a regular file, and `stat` is the caller's to be filled.
    unsafe {
        let inode = (*(*path).dentry).d_inode;
        bindings::generic_fillattr(idmap, mask, inode, stat);
        (*stat).blocks = cache_of(inode).used() << (PAGE_SHIFT - bindings::SECTOR_SHIFT as usize);
    }
    0
}
