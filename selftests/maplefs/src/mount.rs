// SPDX-License-Identifier: GPL-2.0

//! A file system that is mounted on a folder of its own until it is dropped.

use crate::{check, shrink};
use std::{
    ffi::CString,
    fs::{self, File},
    io,
    mem::MaybeUninit,
    os::unix::fs::MetadataExt,
    process,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    thread,
    time::Duration,
};

/// A mounted file system.
pub struct Mount {
    /// Where it is mounted.
    pub folder: String,
}

/// A path or a name for a system call.
pub fn c_string(text: &str) -> CString {
    CString::new(text).expect("no NUL")
}

fn mount(source: &str, folder: &str, kind: &str, flags: u64, options: &str) -> io::Result<()> {
    let [source, folder, kind, options] = [source, folder, kind, options].map(c_string);
    let options = options.as_ptr().cast();
    // SAFETY: All four are strings that outlast the call.
    let result = unsafe {
        libc::mount(
            source.as_ptr(),
            folder.as_ptr(),
            kind.as_ptr(),
            flags,
            options,
        )
    };
    check(result).map(drop)
}

impl Mount {
    /// Mounts a file system that has no device.
    pub fn new(kind: &str, options: &str) -> io::Result<Self> {
        Self::on_device("none", kind, options)
    }

    /// Mounts the file system on `device`.
    pub fn on_device(device: &str, kind: &str, options: &str) -> io::Result<Self> {
        Self::at(Self::new_folder(), device, kind, options)
    }

    /// Makes a folder to mount on.
    pub fn new_folder() -> String {
        static MOUNTS: AtomicU32 = AtomicU32::new(0);
        let folder = format!("/mnt/{}-{}", process::id(), MOUNTS.fetch_add(1, Relaxed));
        fs::create_dir_all(&folder).expect("make a folder");
        folder
    }

    /// Mounts on `folder`, with no other system call.
    pub fn at(folder: String, device: &str, kind: &str, options: &str) -> io::Result<Self> {
        mount(device, &folder, kind, 0, options)?;
        Ok(Self { folder })
    }

    /// Changes its flags and options.
    pub fn remount(&self, flags: u64, options: &str) -> io::Result<()> {
        mount("none", &self.folder, "", libc::MS_REMOUNT | flags, options)
    }

    /// The path of `name` in it.
    pub fn path(&self, name: &str) -> String {
        format!("{}/{name}", self.folder)
    }

    /// Makes an empty file, open for reading and writing.
    pub fn create(&self, name: &str) -> File {
        File::create_new(self.path(name)).expect("create a file")
    }

    /// One of maplefs's counters.
    pub fn counter(&self, name: &str) -> u64 {
        let device = fs::metadata(&self.folder).expect("stat the mount").dev();
        let (major, minor) = (libc::major(device), libc::minor(device));
        let text = fs::read_to_string(format!("/sys/kernel/debug/maplefs/{major}:{minor}/{name}"));
        text.expect("read a counter")
            .trim()
            .parse()
            .expect("a number")
    }

    /// Shrinks until maplefs has no page in memory. All must be clean and unused.
    pub fn evict_all(&self) {
        for _ in 0..1000 {
            shrink();
            if self.counter("pages") == 0 {
                return;
            }
            // Writeback in the background may still hold some.
            thread::sleep(Duration::from_millis(10));
        }
        panic!("{} pages were not evicted", self.counter("pages"));
    }

    /// Its size and its free space, in bytes.
    pub fn space(&self) -> (u64, u64) {
        let stats = self.statistics();
        (
            stats.f_blocks * stats.f_frsize,
            stats.f_bfree * stats.f_frsize,
        )
    }

    /// How many inodes it can have, and how many more.
    pub fn inodes(&self) -> (u64, u64) {
        let stats = self.statistics();
        (stats.f_files, stats.f_ffree)
    }

    fn statistics(&self) -> libc::statvfs {
        let mut stats = MaybeUninit::<libc::statvfs>::uninit();
        // SAFETY: The path is a string, and the call fills the statistics if it succeeds.
        unsafe {
            check(libc::statvfs(
                c_string(&self.folder).as_ptr(),
                stats.as_mut_ptr(),
            ))
            .expect("statvfs");
            stats.assume_init()
        }
    }
}

impl Drop for Mount {
    fn drop(&mut self) {
        // SAFETY: The path is a string.
        let unmounted = check(unsafe { libc::umount(c_string(&self.folder).as_ptr()) });
        assert!(
            unmounted.is_ok() || thread::panicking(),
            "unmount: {unmounted:?}"
        );
    }
}
