// SPDX-License-Identifier: GPL-2.0

//! Registering a file system, and the context that collects the options of a mount.

use super::{superblock, Mounts, Refusal};
use kernel::{
    error::{from_result, to_result},
    prelude::*,
    str::as_char_ptr_in_const_context,
    sync::rcu,
    types::Opaque,
};
use maple_rs::linux::bindings::{self, fs_context};

/// A file system as the VFS knows it. It is for a `static`, as the lock classes in it must be.
pub(crate) struct FileSystemType(Opaque<bindings::file_system_type>);

// SAFETY: Only the VFS touches it, under its own locks.
unsafe impl Sync for FileSystemType {}

impl FileSystemType {
    /// Each mount holds `module`.
    pub(crate) const fn new<F: Mounts>(name: &'static CStr, module: &ThisModule) -> Self {
        Self(Opaque::new(bindings::file_system_type {
            name: as_char_ptr_in_const_context(name),
            // A change that follows a `stat` gets a time that differs from what that said.
            fs_flags: bindings::FS_MGTIME as c_int,
            init_fs_context: Some(init::<F>),
            kill_sb: Some(superblock::kill::<F>),
            owner: module.as_ptr(),
            ..pin_init::zeroed()
        }))
    }

    pub(crate) fn register(&'static self) -> Result<Registration> {
        // SAFETY: The type is static, and the VFS refuses one that is registered already.
        to_result(unsafe { bindings::register_filesystem(self.0.get()) })?;
        // INVARIANT: It was just registered.
        Ok(Registration(self))
    }
}

/// # Invariants
///
/// The type is registered.
pub(crate) struct Registration(&'static FileSystemType);

impl Drop for Registration {
    fn drop(&mut self) {
        // SAFETY: By the invariant it is registered.
        unsafe { bindings::unregister_filesystem(self.0 .0.get()) };
        // Inodes are freed by this module's code, after a grace period.
        rcu::rcu_barrier();
    }
}

fn operations<F: Mounts>() -> &'static bindings::fs_context_operations {
    &const {
        bindings::fs_context_operations {
            free: Some(free::<F>),
            dup: None,
            parse_param: Some(parse_param::<F>),
            parse_monolithic: None,
            get_tree: Some(get_tree::<F>),
            reconfigure: Some(reconfigure::<F>),
        }
    }
}

/// # Safety
///
/// The VFS calls it as `file_system_type::init_fs_context`.
unsafe extern "C" fn init<F: Mounts>(context: *mut fs_context) -> c_int {
    from_result(|| {
        let options = KBox::new(F::Options::default(), GFP_KERNEL_ACCOUNT)?;
        // SAFETY: The context is new and ours. It owns the options until `free`.
        unsafe {
            *bindings::fc_private(context) = KBox::into_raw(options).cast();
            bindings::fc_set_ops(context, operations::<F>());
        }
        Ok(0)
    })
}

/// # Safety
///
/// The VFS calls it as `fs_context_operations::free`, for a context of `F`.
unsafe extern "C" fn free<F: Mounts>(context: *mut fs_context) {
    // SAFETY: `init` put this box there, and the VFS frees a context once.
    drop(unsafe { KBox::from_raw((*bindings::fc_private(context)).cast::<F::Options>()) });
}

/// Calls `action` with the options of `context`, and tells the user why it refused.
///
/// # Safety
///
/// The caller is an operation of `context`, which is one of `F`.
unsafe fn with_options<F: Mounts>(
    context: *mut fs_context,
    action: impl FnOnce(&mut F::Options) -> Result<(), Refusal>,
) -> c_int {
    // SAFETY: The context owns the options, and the VFS serialises its operations.
    let options = unsafe { &mut *(*bindings::fc_private(context)).cast() };
    let Err(refusal) = action(options) else {
        return 0;
    };
    if let Some(message) = refusal.message {
        // SAFETY: The context is valid, and the message is copied.
        unsafe { bindings::fc_error(context, message.as_char_ptr()) };
    }
    refusal.error.to_errno()
}

/// # Safety
///
/// The VFS calls it as `fs_context_operations::parse_param`, for a context of `F`.
unsafe extern "C" fn parse_param<F: Mounts>(
    context: *mut fs_context,
    parameter: *mut bindings::fs_parameter,
) -> c_int {
    // SAFETY: The key, and the value unless it is null, are strings that outlast the call.
    unsafe {
        let key = CStr::from_char_ptr(bindings::fs_param_key(parameter));
        let value = bindings::fs_param_string(parameter);
        let value = (!value.is_null()).then(|| CStr::from_char_ptr(value));
        with_options::<F>(context, |options| F::set_option(options, key, value))
    }
}

/// # Safety
///
/// The VFS calls it as `fs_context_operations::get_tree`, for a context of `F`.
unsafe extern "C" fn get_tree<F: Mounts>(context: *mut fs_context) -> c_int {
    // SAFETY: The context is valid.
    unsafe { bindings::get_tree_nodev(context, Some(fill_super::<F>)) }
}

/// # Safety
///
/// `get_tree_nodev` calls it, for a context of `F`.
unsafe extern "C" fn fill_super<F: Mounts>(
    sb: *mut bindings::super_block,
    context: *mut fs_context,
) -> c_int {
    // SAFETY: This is part of the context's `get_tree`, and the superblock is new and locked.
    unsafe { with_options::<F>(context, |options| superblock::fill::<F>(sb, options)) }
}

/// # Safety
///
/// The VFS calls it as `fs_context_operations::reconfigure`, for a context of `F`.
unsafe extern "C" fn reconfigure<F: Mounts>(context: *mut fs_context) -> c_int {
    // SAFETY: The context of a remount holds the root of its superblock.
    unsafe {
        let mount = superblock::mount_of::<F>(bindings::fc_super(context));
        with_options::<F>(context, |options| mount.remount(options))
    }
}
