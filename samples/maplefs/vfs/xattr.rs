// SPDX-License-Identifier: GPL-2.0

//! The handlers through which the VFS reads and sets extended attributes.

use super::{Attributes, Existing, Inode, Reply};
use core::{ptr, slice};
use kernel::{error::from_result, prelude::*, str::as_char_ptr_in_const_context};
use maple_rs::linux::bindings::{self, dentry, inode, xattr_handler};

const fn handler<F: Attributes>(prefix: &'static CStr) -> xattr_handler {
    xattr_handler {
        prefix: as_char_ptr_in_const_context(prefix),
        get: Some(get::<F>),
        set: Some(set::<F>),
        ..pin_init::zeroed()
    }
}

/// For `s_xattr`.
pub(super) fn handlers<F: Attributes>() -> &'static [*const xattr_handler; 4] {
    &const {
        [
            ptr::from_ref(&const { handler::<F>(c"security.") }),
            ptr::from_ref(&const { handler::<F>(c"trusted.") }),
            ptr::from_ref(&const { handler::<F>(c"user.") }),
            ptr::null(),
        ]
    }
}

/// The name with its prefix.
///
/// # Safety
///
/// The VFS passed both to a callback of the handler, which does not return during `'a`.
unsafe fn full_name<'a>(handler: *const xattr_handler, name: *const c_char) -> &'a [u8] {
    // SAFETY: The name is the end of a string that starts with the handler's prefix.
    unsafe { CStr::from_char_ptr(bindings::xattr_full_name(handler, name)) }.to_bytes()
}

/// # Safety
///
/// The VFS calls it as `xattr_handler::get`, for an inode of `F`.
unsafe extern "C" fn get<F: Attributes>(
    handler: *const xattr_handler,
    _: *mut dentry,
    inode: *mut inode,
    name: *const c_char,
    buffer: *mut c_void,
    size: usize,
) -> c_int {
    // SAFETY: The caller keeps the inode and the name, and the buffer is ours for the call.
    from_result(|| unsafe {
        let (inode, name) = (Inode::from_raw(inode), full_name(handler, name));
        Ok(Reply::collect(buffer, size, |reply| F::get_xattr(inode, name, reply))? as c_int)
    })
}

/// # Safety
///
/// The VFS calls it as `xattr_handler::set`, for an inode of `F`.
unsafe extern "C" fn set<F: Attributes>(
    handler: *const xattr_handler,
    _: *mut bindings::mnt_idmap,
    _: *mut dentry,
    inode: *mut inode,
    name: *const c_char,
    value: *const c_void,
    size: usize,
    flags: c_int,
) -> c_int {
    let has = |flag: u32| flags as u32 & flag != 0;
    // SAFETY: The caller keeps the inode, the name, and the value unless that is null.
    let (inode, name, value) = unsafe {
        let value = (!value.is_null()).then(|| slice::from_raw_parts(value.cast(), size));
        (Inode::<F>::from_raw(inode), full_name(handler, name), value)
    };
    from_result(|| {
        let set = |value, existing| F::set_xattr(inode, name, value, existing);
        match (
            value,
            has(bindings::XATTR_CREATE),
            has(bindings::XATTR_REPLACE),
        ) {
            (None, ..) => F::remove_xattr(inode, name),
            (Some(value), false, false) => set(value, Existing::Allowed),
            (Some(value), true, false) => set(value, Existing::Forbidden),
            (Some(value), false, true) => set(value, Existing::Required),
            // Nothing can be both new and old. The error says which it is not.
            (Some(_), true, true) => {
                // SAFETY: A null buffer asks only for the length.
                let old = unsafe {
                    Reply::collect(ptr::null_mut(), 0, |reply| F::get_xattr(inode, name, reply))
                };
                old.and(Err(EEXIST))
            }
        }?;
        // SAFETY: The inode is valid.
        unsafe { bindings::inode_set_ctime_current(inode.as_raw()) };
        Ok(0)
    })
}
