// SPDX-License-Identifier: GPL-2.0

//! The calls of `bench_truncate.ko`, which documents them.

use crate::check;
use std::{fs::File, io, iter, os::fd::AsRawFd, slice};

const TRUNCATE: u32 = 0x4d01;
const PAGES: u32 = 0x4d02;
const SHADOWS: u32 = 0x4d03;
const INVALIDATE: u32 = 0x4d04;
const INVALIDATE_HARD: u32 = 0x4d05;
const START: u32 = 0x4d06;
const STOP: u32 = 0x4d07;
const WATCH: u32 = 0x4d08;
const UNWATCH: u32 = 0x4d09;

/// The module's device.
pub struct Probe(File);

impl Probe {
    /// Opens it.
    pub fn open() -> Self {
        Self(File::open("/dev/bench_truncate").expect("open /dev/bench_truncate"))
    }

    fn try_ask(&self, command: u32, files: &[File]) -> io::Result<u64> {
        let descriptors = files.iter().map(|file| file.as_raw_fd() as u32);
        let list: Vec<u32> = iter::once(files.len() as u32).chain(descriptors).collect();
        // SAFETY: The module reads only the list. The `ioctl` function would cut the result to an int.
        check(unsafe { libc::syscall(libc::SYS_ioctl, self.0.as_raw_fd(), command, list.as_ptr()) })
    }

    fn ask(&self, command: u32, files: &[File]) -> u64 {
        self.try_ask(command, files).expect("ioctl")
    }

    /// Truncates the files to nothing, and returns the nanoseconds that it took.
    pub fn truncate(&self, files: &[File]) -> u64 {
        self.ask(TRUNCATE, files)
    }

    /// How many folios the kernel's page cache has of the files, and how many other entries.
    pub fn census(&self, files: &[File]) -> (u64, u64) {
        (self.ask(PAGES, files), self.ask(SHADOWS, files))
    }

    /// `invalidate_mapping_pages()` on all of a file.
    pub fn invalidate(&self, file: &File) -> u64 {
        self.ask(INVALIDATE, slice::from_ref(file))
    }

    /// `invalidate_inode_pages2()`.
    pub fn invalidate_hard(&self, file: &File) -> io::Result<()> {
        self.try_ask(INVALIDATE_HARD, slice::from_ref(file))
            .map(drop)
    }

    /// Adds the freeing that `work` leaves to RCU to the nanoseconds that it returns.
    pub fn with_deferred(&self, work: impl FnOnce() -> u64) -> u64 {
        self.ask(START, &[]);
        work() + self.ask(STOP, &[])
    }

    /// The longest delay of an interrupt during `work`, in nanoseconds.
    pub fn longest_delay(&self, work: impl FnOnce()) -> u64 {
        self.ask(WATCH, &[]);
        work();
        self.ask(UNWATCH, &[])
    }
}
