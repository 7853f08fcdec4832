// SPDX-License-Identifier: GPL-2.0

//! What the guest programs for file systems share: mounts, mappings and a few system calls.

mod map;
mod mount;
pub mod probe;
mod run;
pub mod tap;

pub use map::Map;
pub use mount::{c_string, Mount};
pub use run::Run;

use std::{
    fs::{self, File},
    io,
    ops::Range,
    os::{fd::AsRawFd, unix::fs::FileExt},
};

/// A mebibyte.
pub const MIB: u64 = 1 << 20;

/// The size of a page.
pub fn page() -> u64 {
    // SAFETY: It takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

/// The result of a system call that returns a negative number on failure.
pub fn check(result: impl TryInto<u64>) -> io::Result<u64> {
    result.try_into().map_err(|_| io::Error::last_os_error())
}

/// `fallocate` with `mode`.
pub fn fallocate(file: &File, mode: i32, bytes: Range<u64>) -> io::Result<()> {
    let (start, length) = (bytes.start as i64, (bytes.end - bytes.start) as i64);
    // SAFETY: It takes no pointer.
    check(unsafe { libc::fallocate(file.as_raw_fd(), mode, start, length) }).map(drop)
}

/// Punches a hole.
pub fn punch(file: &File, bytes: Range<u64>) {
    let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
    fallocate(file, mode, bytes).expect("punch a hole");
}

/// Reads all of `bytes`.
pub fn read(file: &File, bytes: Range<u64>) -> Vec<u8> {
    let mut data = vec![0xee; (bytes.end - bytes.start) as usize];
    file.read_exact_at(&mut data, bytes.start).expect("read");
    data
}

/// Runs every shrinker as hard as it goes.
pub fn shrink() {
    // The 4 keeps this out of the kernel's log.
    for command in ["4", "2"] {
        fs::write("/proc/sys/vm/drop_caches", command).expect("drop caches");
    }
}
