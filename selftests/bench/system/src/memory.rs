// SPDX-License-Identifier: GPL-2.0

//! Memory from `mmap` and `brk` that is given back when it is dropped.

use std::{io, ptr};

pub fn page_size() -> usize {
    // SAFETY: It takes no pointer.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
}

/// Writes to each page, and returns the address.
///
/// # Safety
///
/// The memory is writable, and nothing else uses it.
unsafe fn touch(start: *mut libc::c_void, length: usize) -> usize {
    for offset in (0..length).step_by(page_size()) {
        // SAFETY: The offset is inside the caller's memory.
        unsafe { start.cast::<u8>().add(offset).write_volatile(1) };
    }
    start as usize
}

/// A private, anonymous mapping.
pub struct Mapping {
    start: *mut libc::c_void,
    length: usize,
    protection: i32,
}

impl Mapping {
    pub fn new(length: usize, protection: i32) -> io::Result<Self> {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: The kernel chooses an unused address.
        match unsafe { libc::mmap(ptr::null_mut(), length, protection, flags, -1, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self {
                start,
                length,
                protection,
            }),
        }
    }

    pub fn address(&self) -> usize {
        self.start as usize
    }

    pub fn touch(&mut self) -> usize {
        assert!(self.protection & libc::PROT_WRITE != 0);
        // SAFETY: The mapping is ours, and writable.
        unsafe { touch(self.start, self.length) }
    }

    /// Takes all access from the second page, and gives it back.
    pub fn split_and_merge(&self) -> io::Result<usize> {
        let page = page_size();
        assert!(self.length >= 3 * page);
        for protection in [libc::PROT_NONE, self.protection] {
            // SAFETY: The page is ours, and no reference points into it.
            if unsafe { libc::mprotect(self.start.add(page), page, protection) } != 0 {
                return Err(io::Error::last_os_error());
            }
        }
        Ok(self.address())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: The mapping is ours, and no reference points into it.
        let result = unsafe { libc::munmap(self.start, self.length) };
        assert_eq!(result, 0, "munmap: {}", io::Error::last_os_error());
    }
}

/// What raising the program break added.
pub struct Break {
    start: *mut libc::c_void,
    length: usize,
}

impl Break {
    pub fn raise(length: usize) -> io::Result<Self> {
        // SAFETY: Raising the break takes memory from nobody.
        match unsafe { libc::sbrk(length as isize) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self { start, length }),
        }
    }

    pub fn address(&self) -> usize {
        self.start as usize
    }

    pub fn touch(&mut self) -> usize {
        // SAFETY: The memory is ours, and the heap is writable.
        unsafe { touch(self.start, self.length) }
    }
}

impl Drop for Break {
    fn drop(&mut self) {
        // SAFETY: The break is lowered only if nothing, such as `malloc`, has moved it since, and
        // the workloads that use it have one thread.
        let lowered =
            unsafe { libc::sbrk(0) == self.start.add(self.length) && libc::brk(self.start) == 0 };
        assert!(lowered, "cannot lower the break");
    }
}
