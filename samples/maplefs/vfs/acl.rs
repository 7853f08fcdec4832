// SPDX-License-Identifier: GPL-2.0

//! POSIX access control lists. They live only in the inode's cache of them, which is never dropped.

use core::ptr;
use kernel::{
    error::{from_result, to_result},
    prelude::*,
};
use maple_rs::linux::bindings::{self, inode, posix_acl, ACL_TYPE_ACCESS, ACL_TYPE_DEFAULT};

/// The extended attributes that stand for the lists.
pub(super) const NAMES: [(c_int, &[u8]); 2] = [
    (ACL_TYPE_ACCESS, b"system.posix_acl_access"),
    (ACL_TYPE_DEFAULT, b"system.posix_acl_default"),
];

/// Gives a new inode the lists that it inherits, and applies them or the umask to its mode.
///
/// # Safety
///
/// Nobody else uses `inode` yet, and `parent` is null or a directory.
pub(super) unsafe fn inherit(inode: *mut inode, parent: *mut inode) -> Result {
    let (mut default, mut access) = (ptr::null_mut(), ptr::null_mut());
    // SAFETY: Both inodes are valid. Each list is null or has a reference, which is dropped once
    // the inode has its own.
    unsafe {
        if !parent.is_null() {
            let mode = &raw mut (*inode).i_mode;
            to_result(bindings::posix_acl_create(
                parent,
                mode,
                &mut default,
                &mut access,
            ))?;
        }
        for (kind, list) in [(ACL_TYPE_ACCESS, access), (ACL_TYPE_DEFAULT, default)] {
            bindings::inode_set_acl(inode, kind, list);
            bindings::posix_acl_release(list);
        }
    }
    Ok(())
}

/// # Safety
///
/// The VFS calls it as `inode_operations::set_acl`.
pub(super) unsafe extern "C" fn set(
    idmap: *mut bindings::mnt_idmap,
    dentry: *mut bindings::dentry,
    mut list: *mut posix_acl,
    kind: c_int,
) -> c_int {
    // SAFETY: The dentry keeps its inode, which is locked, and the caller keeps the list.
    from_result(|| unsafe {
        let inode = (*dentry).d_inode;
        if kind == ACL_TYPE_ACCESS {
            to_result(bindings::inode_mode_from_acl(idmap, inode, &mut list))?;
        }
        bindings::inode_set_acl(inode, kind, list);
        bindings::inode_set_ctime_current(inode);
        Ok(0)
    })
}
