// SPDX-License-Identifier: GPL-2.0

//! What the guest programs for Linux's page cache share: the switch, and ways to fill a file.

pub mod events;
pub mod stats;

use maplefs_selftests::{check, page, Map, MIB};
use std::{
    fs::{self, File},
    ops::Range,
    os::{
        fd::AsRawFd,
        unix::fs::{FileExt, OpenOptionsExt},
    },
    path::Path,
};

/// The pipeline's folder in debugfs.
pub const DEBUGFS: &str = "/sys/kernel/debug/truncate_rs";

/// Writes to a file of the kernel's.
pub fn set(path: &str, value: &str) {
    fs::write(path, value).unwrap_or_else(|error| panic!("{path}: {error}"));
}

/// Reads a file of the kernel's that holds one number.
pub fn number(path: &str) -> u64 {
    let text = fs::read_to_string(path).unwrap_or_else(|error| panic!("{path}: {error}"));
    text.trim().parse().expect("a number")
}

/// Switches the pipeline on or off.
pub fn switch(on: bool) {
    set(&format!("{DEBUGFS}/enabled"), if on { "1" } else { "0" });
}

/// What the pipeline has done since boot: `batches`, `folios` and `shadows`.
pub fn counters() -> [u64; 3] {
    ["batches", "folios", "shadows"].map(|name| number(&format!("{DEBUGFS}/{name}")))
}

/// What `work` adds to the [`counters`].
pub fn counted(work: impl FnOnce()) -> [u64; 3] {
    let before = counters();
    work();
    let after = counters();
    [0, 1, 2].map(|nth| after[nth] - before[nth])
}

/// Whether the page cache can have large folios.
pub fn has_large_folios() -> bool {
    Path::new("/sys/kernel/mm/transparent_hugepage").exists()
}

/// `posix_fadvise`. An empty range means the rest of the file.
pub fn advise(file: &File, bytes: Range<u64>, advice: i32) {
    let (start, length) = (bytes.start as i64, (bytes.end - bytes.start) as i64);
    // SAFETY: It takes no pointer.
    let error = unsafe { libc::posix_fadvise(file.as_raw_fd(), start, length, advice) };
    assert_eq!(error, 0, "posix_fadvise");
}

/// Reads `bytes` into the page cache, as folios of one page where the file system allows.
pub fn load_small(file: &File, bytes: Range<u64>) {
    advise(file, 0..0, libc::POSIX_FADV_RANDOM);
    load(file, bytes);
    advise(file, 0..0, libc::POSIX_FADV_NORMAL);
}

/// Reads `bytes` in order, and throws them away.
pub fn load(file: &File, bytes: Range<u64>) {
    let mut buffer = vec![0; (bytes.end - bytes.start).min(MIB) as usize];
    for start in bytes.clone().step_by(MIB as usize) {
        let part = &mut buffer[..(bytes.end - start).min(MIB) as usize];
        file.read_exact_at(part, start).expect("read");
    }
}

/// Has reclaim take the pages of `bytes`, which leaves shadows or swap entries.
pub fn evict(map: &Map, bytes: Range<u64>) {
    for advice in [libc::MADV_POPULATE_READ, libc::MADV_PAGEOUT] {
        let advised = map.advise(bytes.start, bytes.end - bytes.start, advice);
        advised.expect("madvise");
    }
}

/// Keeps all that this process has or will have out of swap, except for each [`reclaimable`] map.
pub fn lock_own_memory() {
    let flags = libc::MCL_CURRENT | libc::MCL_FUTURE | libc::MCL_ONFAULT;
    // SAFETY: It takes no pointer.
    check(unsafe { libc::mlockall(flags) }).expect("mlockall");
}

/// A shared mapping that [`lock_own_memory`] does not cover.
pub fn reclaimable(file: &File, length: u64) -> Map {
    let map = Map::shared(file, length);
    // SAFETY: The range is the mapping's, and keeps its contents.
    check(unsafe { libc::munlock(map.address(0, length), length as usize) }).expect("munlock");
    map
}

/// Empties this processor's LRU queues, whose references keep a folio from being invalidated.
pub fn drain_lru() {
    let zero = File::options().read(true).write(true).open("/dev/zero");
    let map = reclaimable(&zero.expect("open /dev/zero"), page());
    map.advise(0, page(), libc::MADV_COLD).expect("madvise");
}

/// Opens a file again, for direct I/O.
pub fn direct(file: &File) -> File {
    let mut options = File::options();
    let options = options.read(true).write(true).custom_flags(libc::O_DIRECT);
    let path = format!("/proc/self/fd/{}", file.as_raw_fd());
    options.open(path).expect("open for direct I/O")
}

/// The part of `buffer` that starts on a page and is a page shorter, for direct I/O.
pub fn aligned(buffer: &mut [u8]) -> &mut [u8] {
    let (start, page) = (buffer.as_ptr().align_offset(page() as usize), page());
    let length = buffer.len() - page as usize;
    &mut buffer[start..start + length]
}

/// Keeps this thread, and those that it starts, on the first processor.
pub fn pin() {
    let mask = [1u64];
    // SAFETY: The mask has that size, and outlasts the call.
    check(unsafe { libc::syscall(libc::SYS_sched_setaffinity, 0, 8, mask.as_ptr()) })
        .expect("sched_setaffinity");
}
