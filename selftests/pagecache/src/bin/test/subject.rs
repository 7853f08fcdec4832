// SPDX-License-Identifier: GPL-2.0

//! A file, a copy of what it must hold, and seeded calls on both.

use crate::Kind;
use fastrand::Rng;
use maplefs_selftests::{check, page, probe::Probe, punch, read, Map, Mount, MIB};
use pagecache_selftests::{advise, aligned, direct, drain_lru, evict, reclaimable};
use std::{
    fs::{self, File},
    io::{self, PipeReader},
    ops::Range,
    os::{
        fd::AsRawFd,
        unix::fs::{FileExt, MetadataExt},
    },
    ptr,
    sync::atomic::Ordering::Relaxed,
};

/// The size that no file passes: several leaves of the XArray, and several huge pages.
pub fn max_size() -> u64 {
    (5 * MIB).max(160 * page())
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Call {
    Write,
    Read,
    ReadMapped,
    WriteMapped,
    Unmap,
    Sync,
    Evict,
    /// Keeps references to a few pages, in a pipe.
    Hold,
    Truncate,
    Punch,
    DontNeed,
    Invalidate,
    InvalidateHard,
    DirectWrite,
    Unlink,
}

impl Call {
    /// Each as often as it should come. The last two are for a file that nobody else uses.
    pub const ALL: &[Self] = {
        use Call::*;
        &[
            Write,
            Write,
            Write,
            Read,
            Read,
            Read,
            ReadMapped,
            WriteMapped,
            Unmap,
            Sync,
            Sync,
            Evict,
            Evict,
            Evict,
            Hold,
            Truncate,
            Punch,
            Punch,
            DontNeed,
            DontNeed,
            Invalidate,
            InvalidateHard,
            DirectWrite,
            Unlink,
        ]
    };
    pub const SHARED: &[Self] = Self::ALL.split_at(Self::ALL.len() - 2).0;
}

/// Some bytes below `limit`: on whole pages more often than not, and of any length up to all.
pub fn some_bytes(rng: &mut Rng, limit: u64) -> Range<u64> {
    let longest = limit >> [0, 0, 1, 2, 4, 7][rng.usize(..6)];
    let length = rng.u64(1..=longest.max(1));
    let start = if rng.u8(..8) == 0 {
        0
    } else {
        rng.u64(..=limit - length)
    };
    match rng.u8(..3) {
        0 => start..start + length,
        _ => start / page() * page()..(start + length).next_multiple_of(page()).min(limit),
    }
}

/// The pages that `bytes` touches, in bytes.
pub fn whole_pages(bytes: &Range<u64>) -> Range<u64> {
    bytes.start / page() * page()..bytes.end.next_multiple_of(page())
}

pub struct Subject {
    pub file: File,
    pub map: Map,
    path: String,
    kind: Kind,
    model: Vec<u8>,
    held: Option<PipeReader>,
}

impl Subject {
    pub fn new(mount: &Mount, name: &str, kind: Kind) -> Self {
        Self::create(mount.path(name), kind)
    }

    fn create(path: String, kind: Kind) -> Self {
        let file = File::create_new(&path).expect("create");
        let map = reclaimable(&file, max_size());
        if !kind.is_large() {
            advise(&file, 0..0, libc::POSIX_FADV_RANDOM);
            let advised = map.advise(0, max_size(), libc::MADV_RANDOM);
            advised.expect("madvise");
        }
        Self {
            file,
            map,
            path,
            kind,
            model: Vec::new(),
            held: None,
        }
    }

    fn size(&self) -> u64 {
        self.model.len() as u64
    }

    fn store(&mut self, start: u64, data: &[u8]) {
        let end = start as usize + data.len();
        self.model.resize(self.model.len().max(end), 0);
        self.model[start as usize..end].copy_from_slice(data);
    }

    /// Checks that `bytes` of the file are what they must be.
    pub fn verify(&self, bytes: Range<u64>) {
        let bytes = bytes.start.min(self.size())..bytes.end.min(self.size());
        let expected = &self.model[bytes.start as usize..bytes.end as usize];
        let data = read(&self.file, bytes.clone());
        if data != expected {
            let at = data.iter().zip(expected).position(|(a, b)| a != b);
            panic!("{bytes:?} differ, {at:?} bytes in");
        }
    }

    /// Makes one call, and returns what it was given and what it returned.
    pub fn call(&mut self, call: Call, rng: &mut Rng, probe: &Probe) -> String {
        let grows = matches!(call, Call::Write | Call::DirectWrite | Call::Truncate);
        let limit = if grows { max_size() } else { self.size() };
        if limit < 8 {
            return format!("{call:?} has nothing to work on");
        }
        let bytes = some_bytes(rng, limit);
        let (pages, fill) = (whole_pages(&bytes), rng.u8(1..));
        // Words of some of the pages, which lie wholly inside the file.
        let words = (pages.start..pages.end.min(limit - 7)).step_by(page() as usize * 3);
        let mut result = String::new();
        match call {
            Call::Write => self.write(bytes.start, &vec![fill; bytes.clone().count()]),
            Call::Read => self.verify(bytes.clone()),
            Call::ReadMapped => words.for_each(|at| {
                let word = self.map.word(at).load(Relaxed).to_ne_bytes();
                assert_eq!(word, self.model[at as usize..][..8], "mapped at {at}");
            }),
            Call::WriteMapped => words.for_each(|at| {
                // QEMU's radix MMU sets no dirty bit for a store after a load, and tmpfs, which
                // maps clean pages writable, would drop the page.
                if cfg!(target_arch = "powerpc64") && self.kind.is_tmpfs() {
                    let dirtied = self.map.advise(at, page(), libc::MADV_POPULATE_WRITE);
                    dirtied.expect("madvise");
                }
                let word = u64::from_ne_bytes([fill; 8]);
                self.map.word(at).store(word, Relaxed);
                self.store(at, &[fill; 8]);
            }),
            Call::Unmap => (self.map.advise(0, max_size(), libc::MADV_DONTNEED)).expect("unmap"),
            Call::Sync => self.file.sync_data().expect("fsync"),
            Call::Evict => evict(&self.map, pages),
            Call::Hold => self.held = Some(hold(&self.file, bytes.start).expect("splice")),
            Call::Truncate => {
                let size = if rng.bool() { bytes.start } else { bytes.end };
                self.file.set_len(size).expect("truncate");
                self.model.resize(size as usize, 0);
            }
            Call::Punch => {
                punch(&self.file, bytes.clone());
                self.model[bytes.start as usize..bytes.end as usize].fill(0);
            }
            Call::DontNeed => advise(&self.file, bytes.clone(), libc::POSIX_FADV_DONTNEED),
            Call::Invalidate => {
                // As its callers do. Otherwise the pipeline takes new pages that Linux misses.
                drain_lru();
                result = probe.invalidate(&self.file).to_string();
            }
            Call::InvalidateHard => result = format!("{:?}", probe.invalidate_hard(&self.file)),
            Call::DirectWrite => {
                let mut buffer = vec![fill; (pages.end - pages.start + page()) as usize];
                let data = aligned(&mut buffer);
                let written = direct(&self.file).write_all_at(data, pages.start);
                written.expect("write directly");
                self.store(pages.start, data);
            }
            Call::Unlink => {
                self.unlink();
                *self = Self::create(self.path.clone(), self.kind);
            }
        }
        format!("{call:?} {bytes:?} {result}")
    }

    /// ext4 makes folios as large as the write.
    fn write(&mut self, start: u64, data: &[u8]) {
        let step = match self.kind {
            Kind::Ext4 => page() as usize,
            _ => data.len(),
        };
        for (part, at) in data.chunks(step).zip((start..).step_by(step)) {
            self.file.write_all_at(part, at).expect("write");
        }
        self.store(start, data);
    }

    pub fn unlink(&self) {
        fs::remove_file(&self.path).expect("unlink");
    }

    /// What the kernel says that it has of the file.
    pub fn describe(&self, probe: &Probe) -> String {
        const SYS_CACHESTAT: libc::c_long = 451;
        let mut resident = vec![0u8; (max_size() / page()) as usize];
        let (whole, mut stat) = ([0u64; 2], [0u64; 5]);
        // SAFETY: The vector has a byte for each page of the mapping, and the arrays are the
        // structures of `cachestat`.
        unsafe {
            let (start, length) = (self.map.address(0, max_size()), max_size() as usize);
            check(libc::mincore(start, length, resident.as_mut_ptr())).expect("mincore");
            let file = self.file.as_raw_fd();
            check(libc::syscall(SYS_CACHESTAT, file, &whole, &mut stat, 0)).expect("cachestat");
        }
        let runs = resident.chunk_by(|a, b| a == b);
        let runs: Vec<_> = runs.map(|run| (run[0], run.len())).collect();
        let [cached, dirty, writeback, evicted, _] = stat;
        let (folios, values) = probe.census(std::slice::from_ref(&self.file));
        let status = self.file.metadata().expect("stat");
        assert_eq!(status.len(), self.size());
        // ext4's count includes the blocks that describe where the others are.
        let blocks = self.kind.is_tmpfs().then(|| status.blocks());
        format!(
            "{folios} folios, {values} values; {cached} cached, {dirty} dirty, {writeback} being \
             written, {evicted} evicted; {blocks:?} blocks; resident {runs:?}"
        )
    }
}

/// A pipe that refers to a few pages of `file` from `start` on.
pub fn hold(file: &File, start: u64) -> io::Result<PipeReader> {
    let ((reader, writer), mut start) = (io::pipe()?, start as i64);
    let (from, to, length) = (file.as_raw_fd(), writer.as_raw_fd(), 3 * page() as usize);
    // SAFETY: The offset outlasts the call.
    check(unsafe { libc::splice(from, &mut start, to, ptr::null_mut(), length, 0) })?;
    Ok(reader)
}
