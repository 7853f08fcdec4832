// SPDX-License-Identifier: GPL-2.0

//! The counters in debugfs: `maplefs/MAJOR:MINOR/NAME`.
//!
//! They are the kernel's own files for integers, so one that is held open refers to no code here.

use core::{
    ptr,
    sync::atomic::{AtomicPtr, Ordering::Relaxed},
};
use kernel::{prelude::*, str::CString, sync::Arc};
use maple_rs::{cache::Pool, linux::bindings};

/// What debugfs returned for [`Root`]. All its functions take such a result, even an error.
static ROOT: AtomicPtr<bindings::dentry> = AtomicPtr::new(ptr::null_mut());

/// Removes a folder, once, and waits for the reads of its files.
fn remove(folder: &AtomicPtr<bindings::dentry>) {
    // SAFETY: It is null, or what `debugfs_create_dir` returned.
    unsafe { bindings::debugfs_remove(folder.swap(ptr::null_mut(), Relaxed)) };
}

/// The module's folder.
pub(crate) struct Root(());

impl Root {
    pub(crate) fn new() -> Self {
        // SAFETY: The name is a string, and a null parent is the top folder.
        let root =
            unsafe { bindings::debugfs_create_dir(c"maplefs".as_char_ptr(), ptr::null_mut()) };
        ROOT.store(root, Relaxed);
        Self(())
    }
}

impl Drop for Root {
    fn drop(&mut self) {
        remove(&ROOT);
    }
}

/// A mount's folder.
pub(crate) struct Stats {
    folder: AtomicPtr<bindings::dentry>,
    _pool: Arc<Pool>,
}

impl Stats {
    pub(crate) fn new(device: u32, pool: Arc<Pool>) -> Result<Self> {
        let (major, minor) = (device >> bindings::MINORBITS, device & bindings::MINORMASK);
        let name = CString::try_from_fmt(fmt!("{major}:{minor}"))?;
        // SAFETY: The root outlives every mount, and debugfs copies the name.
        let folder =
            unsafe { bindings::debugfs_create_dir(name.as_char_ptr(), ROOT.load(Relaxed)) };
        for (name, counter) in pool.counters().iter() {
            // SAFETY: The file is read-only, and is removed before `_pool` lets go of the counter.
            unsafe {
                bindings::debugfs_create_u64(name.as_char_ptr(), 0o444, folder, counter.as_ptr())
            };
        }
        Ok(Self {
            folder: AtomicPtr::new(folder),
            _pool: pool,
        })
    }

    /// Removes the folder ahead of the drop.
    pub(crate) fn hide(&self) {
        remove(&self.folder);
    }
}

impl Drop for Stats {
    fn drop(&mut self) {
        self.hide();
    }
}
