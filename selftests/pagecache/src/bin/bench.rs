// SPDX-License-Identifier: GPL-2.0

//! Times Linux's page cache with the pipeline off and on: `pagecache-bench EXT4_FOLDER`.
//!
//! Filling the files is not timed. The freeing that a removal leaves to RCU is.

use maplefs_selftests::{fallocate, page, probe::Probe, Map, Mount, Run, MIB};
use pagecache_selftests::{
    advise, aligned, counted, direct, events::XARRAY_LOCK, evict, load, load_small, stats::vmstat,
    switch,
};
use std::{
    env,
    fs::{self, File},
    io::{IoSlice, Seek, Write},
    os::unix::fs::FileExt,
    time::Instant,
};

/// The most that one call writes or evicts.
const STEP: u64 = 16 * MIB;

/// The buffer that is written again and again, as by `dd bs=1M`.
const BLOCK: u64 = MIB;

/// A sparse file has one page in this many: one in each leaf of its XArray.
const SPARSE: u64 = 64;

/// What the files have in the page cache.
#[derive(Clone, Copy, PartialEq)]
enum Contents {
    /// Small clean folios over allocated blocks.
    Clean,
    /// The same, but as large as readahead makes them.
    Large,
    /// Small clean folios over no blocks.
    Holes,
    /// One of those in every [`SPARSE`] pages.
    Sparse,
    Mapped,
    /// Every other page is mapped, and so cannot be invalidated.
    HalfMapped,
    Dirty,
    /// Clean, with the buffer heads that writing leaves.
    Written,
    /// Read back from written blocks.
    Stored,
    Shadows,
    Tmpfs,
    /// tmpfs, all in swap.
    Swapped,
}

#[derive(Clone, Copy, PartialEq)]
enum Removal {
    Truncate,
    Unlink,
    DontNeed,
    DirectWrite,
    /// What a direct write does to the page cache, without the writing.
    InvalidateHard,
    /// Direct writes of one page where nothing is cached, as many as there are pages elsewhere.
    DirectMisses,
}

struct Workload {
    name: &'static str,
    contents: Contents,
    removal: Removal,
    /// The indices that each file has in the page cache.
    files: Vec<u64>,
}

fn workloads(native: bool) -> Vec<Workload> {
    use {Contents::*, Removal::*};
    // Emulation makes filling slow, and an instruction count does not depend on the size.
    let mib = |full: u64, emulated: u64| vec![if native { full } else { emulated } * MIB / page()];
    let small = (0..if native { 10_000 } else { 500 }).map(|nth| nth % 4 + 1);
    let few = vec![if native { 4096 } else { 256 }];
    let sparse = vec![if native { 16_384 } else { 1024 }];
    let all = [
        ("pagecache-shadows", Shadows, Unlink, mib(1024, 128)),
        ("pagecache-dontneed", Clean, DontNeed, mib(256, 32)),
        ("pagecache-tmpfs", Tmpfs, Truncate, mib(256, 32)),
        ("pagecache-clean", Clean, Truncate, mib(256, 32)),
        ("pagecache-direct", Stored, DirectWrite, mib(256, 32)),
        ("pagecache-invalidate", Clean, InvalidateHard, mib(256, 32)),
        ("pagecache-misses", Stored, DirectMisses, few),
        ("pagecache-busy", HalfMapped, DontNeed, mib(32, 8)),
        ("pagecache-swap", Swapped, Truncate, mib(64, 16)),
        ("pagecache-dirty", Dirty, Truncate, mib(128, 16)),
        ("pagecache-mapped", Mapped, Truncate, mib(256, 32)),
        ("pagecache-written", Written, Truncate, mib(128, 16)),
        ("pagecache-large", Large, Truncate, mib(256, 128)),
        ("pagecache-sparse", Sparse, Truncate, sparse),
        ("pagecache-small", Holes, Truncate, small.clone().collect()),
        ("pagecache-small-tmpfs", Tmpfs, Truncate, small.collect()),
    ];
    let workload = |(name, contents, removal, files)| Workload {
        name,
        contents,
        removal,
        files,
    };
    all.into_iter().map(workload).collect()
}

/// Writes `block` all over the first `size` bytes, in few system calls, since um's are slow.
fn write(mut file: &File, size: u64, block: &[u8]) {
    file.rewind().expect("seek");
    for start in (0..size).step_by(STEP as usize) {
        let length = STEP.min(size - start);
        let part = IoSlice::new(&block[..length.min(BLOCK) as usize]);
        let written = file.write_vectored(&vec![part; length.div_ceil(BLOCK) as usize]);
        assert_eq!(written.expect("write") as u64, length);
    }
}

/// Gives a new file `pages` of `contents`. Returns the mapping, if they need one.
fn fill(file: &File, pages: u64, contents: Contents, buffer: &[u8]) -> Option<Map> {
    use Contents::*;
    let size = pages * page();
    match contents {
        Tmpfs | Swapped => write(file, size, buffer),
        Stored => write(&direct(file), size, buffer),
        Holes | Shadows => file.set_len(size).expect("grow"),
        Sparse => file.set_len(size * SPARSE).expect("grow"),
        Clean | Large | Mapped | HalfMapped | Dirty | Written => {
            fallocate(file, 0, 0..size).expect("allocate")
        }
    }
    match contents {
        Tmpfs => {}
        Swapped => evict(&Map::shared(file, size), 0..size),
        Large => load(file, 0..size),
        Sparse => (0..pages)
            .map(|nth| nth * SPARSE * page())
            .for_each(|start| load_small(file, start..start + page())),
        Shadows => {
            let map = Map::shared(file, size);
            for start in (0..size).step_by(STEP as usize) {
                load_small(file, start..start + STEP);
                evict(&map, start..start + STEP);
            }
        }
        _ => load_small(file, 0..size),
    }
    if matches!(contents, Dirty | Written) {
        write(file, size, buffer);
    }
    if contents == Written {
        file.sync_all().expect("fsync");
    }
    matches!(contents, Mapped | HalfMapped).then(|| {
        let map = Map::shared(file, size);
        map.advise(0, size, libc::MADV_POPULATE_READ).expect("map");
        for index in (0..pages).step_by(2).filter(|_| contents == HalfMapped) {
            let unmapped = map.advise(index * page(), page(), libc::MADV_DONTNEED);
            unmapped.expect("unmap");
        }
        map
    })
}

/// The XArray nodes of the whole machine that hold only shadows.
fn shadow_nodes() -> u64 {
    vmstat(&["workingset_nodes"])["workingset_nodes"]
}

struct Bench<'a> {
    workload: &'a Workload,
    folder: &'a str,
    probe: &'a Probe,
    buffer: &'a [u8],
}

impl Bench<'_> {
    fn indices(&self) -> u64 {
        self.workload.files.iter().sum()
    }

    /// Fills new files, and has `meter` measure their removal, which returns its nanoseconds.
    fn round(&self, on: bool, meter: impl FnOnce(&mut dyn FnMut() -> u64) -> u64) -> u64 {
        let Workload { name, contents, .. } = *self.workload;
        let path = |nth| format!("{}/{nth}", self.folder);
        let create = |nth| File::create_new(path(nth)).expect("create");
        let mut files: Vec<_> = (0..self.workload.files.len()).map(create).collect();
        let filled = files.iter().zip(&self.workload.files);
        let maps: Vec<_> = filled
            .filter_map(|(file, &pages)| fill(file, pages, contents, self.buffer))
            .collect();
        let (folios, shadows) = self.probe.census(&files);
        match contents {
            Contents::Shadows | Contents::Swapped => {
                assert_eq!((folios, shadows), (0, self.indices()), "{name}")
            }
            // With pages of 64 KiB, readahead makes the first folio of one and the rest of two.
            Contents::Large => assert!(folios <= self.indices() / 2 + 1, "{name}: {folios} folios"),
            _ => assert_eq!((folios, shadows), (self.indices(), 0), "{name}"),
        }
        let mut stay = if contents == Contents::HalfMapped {
            folios / 2
        } else {
            0
        };
        match self.workload.removal {
            Removal::Unlink => files.clear(),
            Removal::DirectMisses => {
                advise(&files[0], 0..page(), libc::POSIX_FADV_DONTNEED);
                stay = folios - 1;
            }
            _ => {}
        }
        let nodes = shadow_nodes();

        switch(on);
        let mut figure = 0;
        let [_, went @ ..] = counted(|| figure = meter(&mut || self.remove(&files, &path(0))));
        // The file system may also drop a few blocks of its own.
        let took_all = went[0] + u64::from(stay != 0) >= folios - stay && went[1] >= shadows;
        assert!(
            if on { took_all } else { went == [0, 0] },
            "{name}: {went:?}"
        );
        assert_eq!(self.probe.census(&files), (stay, 0), "{name}");
        // An unlinked file cannot be asked.
        assert!(!files.is_empty() || shadow_nodes() < nodes / 2, "{name}");

        drop(maps);
        (0..files.len()).for_each(|nth| fs::remove_file(path(nth)).expect("unlink"));
        figure
    }

    fn remove(&self, files: &[File], path: &str) -> u64 {
        let removal = self.workload.removal;
        let is_direct = matches!(removal, Removal::DirectWrite | Removal::DirectMisses);
        let reopened = is_direct.then(|| direct(&files[0]));
        let file = || reopened.as_ref().unwrap_or(&files[0]);
        let start = Instant::now();
        match removal {
            Removal::Truncate => return self.probe.truncate(files),
            Removal::Unlink => fs::remove_file(path).expect("unlink"),
            Removal::DontNeed => advise(file(), 0..0, libc::POSIX_FADV_DONTNEED),
            Removal::DirectWrite => write(file(), self.indices() * page(), self.buffer),
            Removal::InvalidateHard => self.probe.invalidate_hard(file()).expect("invalidate"),
            Removal::DirectMisses => (0..self.indices()).for_each(|_| {
                let first_page = &self.buffer[..page() as usize];
                file().write_all_at(first_page, 0).expect("write");
            }),
        }
        start.elapsed().as_nanos() as u64
    }

    fn report(&self, implementation: &str, unit: &str, operations: u64, total: u64) {
        let name = self.workload.name;
        println!("bench: {name} 0 {implementation} {unit} {operations} 0 {total}");
    }
}

/// Whether timers are exact, so that the delay of one shows how long interrupts were off.
fn has_exact_timers() -> bool {
    let mut step = libc::timespec {
        tv_sec: 0,
        tv_nsec: 0,
    };
    // SAFETY: The result outlasts the call.
    unsafe { libc::clock_getres(libc::CLOCK_MONOTONIC, &mut step) == 0 && step.tv_nsec == 1 }
}

fn main() {
    let ext4 = env::args().nth(1).expect("usage: pagecache-bench FOLDER");
    let (run, probe) = (Run::begin(), Probe::open());
    let tmpfs = Mount::new("tmpfs", "size=0").expect("mount tmpfs");
    let mut buffer = vec![1; (BLOCK + page()) as usize];
    let mut sides = vec![("c", false), ("rust", true)];
    sides.retain(|side| run.has_implementation(side.0));

    for workload in workloads(run.native) {
        if !run.has_workload(workload.name) {
            continue;
        }
        let on_tmpfs = matches!(workload.contents, Contents::Tmpfs | Contents::Swapped);
        let bench = Bench {
            workload: &workload,
            folder: if on_tmpfs { &tmpfs.folder } else { &ext4 },
            probe: &probe,
            buffer: aligned(&mut buffer),
        };
        // The first round warms up, and each has the other side go first.
        for round in 0..=run.rounds {
            sides.reverse();
            for &(side, on) in &sides {
                let time = bench.round(on, |remove| probe.with_deferred(remove));
                if round != 0 {
                    bench.report(side, "ns", bench.indices(), time);
                }
            }
        }
        for &(side, on) in &sides {
            if XARRAY_LOCK.exists() {
                let locks = bench.round(on, |remove| XARRAY_LOCK.during(|| _ = remove()).0);
                bench.report(side, "locks", bench.indices(), locks);
            } else if !run.native && has_exact_timers() {
                for _ in 0..run.rounds.min(3) {
                    let delay = bench.round(on, |remove| probe.longest_delay(|| _ = remove()));
                    bench.report(side, "irqs-off", 1, delay);
                }
            }
        }
    }
}
