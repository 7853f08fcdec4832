// SPDX-License-Identifier: GPL-2.0

//! A mapping of a file.

use crate::check;
use std::{fs::File, io, os::fd::AsRawFd, ptr, sync::atomic::AtomicU64};

/// A mapping for reading and writing, from the start of a file.
pub struct Map {
    start: *mut u8,
    length: u64,
}

// SAFETY: The memory is reached only through atomics and system calls.
unsafe impl Sync for Map {}

impl Map {
    /// Maps `length` bytes with `MAP_SHARED`.
    pub fn shared(file: &File, length: u64) -> Self {
        Self::new(file, length, libc::MAP_SHARED)
    }

    /// Maps `length` bytes with `MAP_PRIVATE`.
    pub fn private(file: &File, length: u64) -> Self {
        Self::new(file, length, libc::MAP_PRIVATE)
    }

    fn new(file: &File, length: u64, flags: i32) -> Self {
        let (access, file) = (libc::PROT_READ | libc::PROT_WRITE, file.as_raw_fd());
        // SAFETY: The kernel picks an unused address.
        let start = unsafe { libc::mmap(ptr::null_mut(), length as usize, access, flags, file, 0) };
        assert!(
            start != libc::MAP_FAILED,
            "mmap: {}",
            io::Error::last_os_error()
        );
        Self {
            start: start.cast(),
            length,
        }
    }

    /// The address of `length` bytes at `offset`.
    pub fn address(&self, offset: u64, length: u64) -> *mut libc::c_void {
        assert!(offset + length <= self.length);
        self.start.wrapping_add(offset as usize).cast()
    }

    /// The word at `offset`. Using it past the end of the file raises `SIGBUS`.
    pub fn word(&self, offset: u64) -> &AtomicU64 {
        assert_eq!(offset % 8, 0);
        // SAFETY: It is aligned, and mapped while `self` lives.
        unsafe { AtomicU64::from_ptr(self.address(offset, 8).cast()) }
    }

    /// `madvise`. In populating the mapping, it returns `EFAULT` where an access gets `SIGBUS`.
    pub fn advise(&self, offset: u64, length: u64, advice: i32) -> io::Result<()> {
        // SAFETY: The range is part of this mapping, whose contents may change at any time anyway.
        check(unsafe { libc::madvise(self.address(offset, length), length as usize, advice) })
            .map(drop)
    }
}

impl Drop for Map {
    fn drop(&mut self) {
        // SAFETY: This is the mapping, and nothing borrows it.
        unsafe { libc::munmap(self.start.cast(), self.length as usize) };
    }
}
