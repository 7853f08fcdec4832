// SPDX-License-Identifier: GPL-2.0

//! A file system in memory whose file data lives in `maple_rs::cache`.
//!
//! Names and inodes are kept by the dentry cache, with the kernel's own helpers. This module is the
//! glue from the VFS to the page cache, and the backing folder that lets the cache evict.

mod backing;
mod file;
mod inode;
mod mmap;
mod mount;
mod options;
mod stats;
mod worker;

use kernel::{error::to_result, prelude::*, sync::rcu, types::Opaque};
use maple_rs::linux::bindings;

module! {
    type: MapleFs,
    name: "maplefs",
    description: "A file system over the maple_rs page cache",
    license: "GPL",
    alias: ["fs-maplefs"],
}

struct FileSystemType(Opaque<bindings::file_system_type>);

// SAFETY: Only the VFS touches it, under its own locks.
unsafe impl Sync for FileSystemType {}

/// Static, as the lock classes in it must be.
static TYPE: FileSystemType = FileSystemType(Opaque::new(bindings::file_system_type {
    name: kernel::str::as_char_ptr_in_const_context(c"maplefs"),
    init_fs_context: Some(mount::init_fs_context),
    kill_sb: Some(mount::kill_sb),
    // Each mount holds the module.
    owner: kernel::module::this_module::<MapleFs>().as_ptr(),
    ..pin_init::zeroed()
}));

/// # Invariants
///
/// [`TYPE`] is registered.
struct MapleFs {
    _stats: stats::Root,
}

impl kernel::Module for MapleFs {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        let stats = stats::Root::new();
        // SAFETY: The type is static, and a module is initialised once.
        to_result(unsafe { bindings::register_filesystem(TYPE.0.get()) })?;
        Ok(Self { _stats: stats })
    }
}

impl Drop for MapleFs {
    fn drop(&mut self) {
        // SAFETY: By the invariant it is registered.
        unsafe { bindings::unregister_filesystem(TYPE.0.get()) };
        // Inodes are freed by this module's code, after a grace period.
        rcu::rcu_barrier();
    }
}
