// SPDX-License-Identifier: GPL-2.0

//! Truncation. One operation removes one index.
//!
//! This program fills the files, which is not timed; `bench_truncate.ko` truncates them. On ext2
//! they are sparse, so that it too has only its page cache to clear, and no blocks to free.

use maplefs_selftests::{page, probe::Probe, Map, Mount, Run, MIB};
use std::{fs::File, os::unix::fs::FileExt, time::Instant};

#[derive(Clone, Copy, PartialEq)]
enum Peer {
    Batched,
    Unbatched,
    Ext2,
    Tmpfs,
}

#[derive(Clone, Copy, PartialEq)]
enum Contents {
    Pages,
    Shadows,
    /// Shadows, with their data in the backing file.
    Evicted,
}

struct Workload {
    name: &'static str,
    contents: Contents,
    /// The size of each file, in pages.
    files: Vec<u64>,
    peers: &'static [Peer],
}

/// One implementation, with the files of a workload. They close before it is unmounted.
struct Subject {
    files: Vec<File>,
    mount: Mount,
    peer: Peer,
}

impl Subject {
    fn new(peer: Peer, workload: &Workload, device: &str, backing: &Mount) -> Self {
        let options = format!("size=0,shadows={},backing={}", u32::MAX, backing.folder);
        let mount = match peer {
            Peer::Batched => Mount::new("maplefs", &options),
            Peer::Unbatched => Mount::new("maplefs", &format!("batch=1,{options}")),
            Peer::Ext2 => Mount::on_device(device, "ext2", ""),
            Peer::Tmpfs => Mount::new("tmpfs", "size=0"),
        };
        let mount = mount.expect("mount");
        let names = (0..workload.files.len()).map(|nth| format!("{}-{nth}", workload.name));
        let files = names.map(|name| mount.create(&name)).collect();
        Self { files, mount, peer }
    }

    fn is_maplefs(&self) -> bool {
        matches!(self.peer, Peer::Batched | Peer::Unbatched)
    }

    /// How many pages and shadows the files have.
    fn census(&self) -> (u64, u64) {
        match self.is_maplefs() {
            true => (self.mount.counter("pages"), self.mount.counter("shadows")),
            false => Probe::open().census(&self.files),
        }
    }

    fn fill(&self, workload: &Workload) {
        let mut buffer = vec![1; MIB as usize];
        for (file, pages) in self.files.iter().zip(&workload.files) {
            let size = pages * page();
            if workload.contents == Contents::Shadows {
                self.read_and_drop(file, size);
                continue;
            }
            if self.peer == Peer::Ext2 {
                file.set_len(size).expect("grow");
            }
            for start in (0..size).step_by(buffer.len()) {
                let part = &mut buffer[..(size - start).min(MIB) as usize];
                match self.peer {
                    Peer::Ext2 => file.read_exact_at(part, start).expect("read"),
                    _ => file.write_all_at(part, start).expect("write"),
                }
            }
        }
        // Small files stay as they were written, as on tmpfs.
        if let [file] = &self.files[..] {
            file.sync_all().expect("fsync");
        }
        if self.is_maplefs() && workload.contents != Contents::Pages {
            self.evict_one_by_one();
        }
    }

    /// Faults in a sparse file. ext2 evicts it at once; maplefs is left to its shrinker.
    fn read_and_drop(&self, file: &File, size: u64) {
        file.set_len(size).expect("grow");
        let (map, step) = (Map::shared(file, size), size.min(16 * MIB));
        let last = if self.is_maplefs() {
            libc::MADV_DONTNEED
        } else {
            libc::MADV_PAGEOUT
        };
        for start in (0..size).step_by(step as usize) {
            for advice in [libc::MADV_POPULATE_READ, last] {
                map.advise(start, step, advice).expect("madvise");
            }
        }
    }

    /// Pages that leave in one batch would share an age, and so an entry.
    fn evict_one_by_one(&self) {
        let mounts = std::fs::read_to_string("/proc/mounts").expect("read the mounts");
        let line = mounts
            .lines()
            .find(|line| line.contains(&format!("{} maplefs", self.mount.folder)));
        let batch =
            line.and_then(|line| line.split(',').find(|option| option.starts_with("batch=")));
        self.mount.remount(0, "batch=1").expect("remount");
        self.mount.evict_all();
        self.mount
            .remount(0, batch.expect("a batch size"))
            .expect("remount");
    }

    /// Fills the files and truncates them, and returns the lines to report.
    fn round(&self, workload: &Workload) -> String {
        self.fill(workload);
        let (indices, (pages, shadows)) = (workload.files.iter().sum::<u64>(), self.census());
        let removed = if workload.contents == Contents::Pages {
            pages
        } else {
            shadows
        };
        assert_eq!(
            (removed, pages + shadows),
            (indices, indices),
            "{}",
            workload.name
        );

        let locks = || {
            self.is_maplefs()
                .then(|| self.mount.counter("lock_acquisitions"))
        };
        let (before, probe) = (locks(), Probe::open());
        let truncate = || probe.truncate(&self.files);
        let (name, time) = if workload.contents == Contents::Evicted {
            // The backing file is closed, and so cleared, on the way back from the system call.
            let (start, time) = (Instant::now(), truncate());
            ("backing", start.elapsed().as_nanos() as u64 - time)
        } else {
            (NAMES[self.peer as usize], probe.with_deferred(truncate))
        };
        assert_eq!(self.census(), (0, 0));

        let row = format!("bench: {} 0 {name}", workload.name);
        let mut lines = format!("{row} ns {indices} {removed} {time}\n");
        if let (Some(before), Some(after), false) = (before, locks(), name == "backing") {
            lines += &format!("{row} locks {indices} 0 {}\n", after - before);
        }
        lines
    }
}

const NAMES: [&str; 4] = ["batched", "unbatched", "ext2", "tmpfs"];

fn workloads(native: bool) -> [Workload; 4] {
    use Peer::*;
    // Emulation makes filling slow, and an instruction count does not depend on the size.
    let pages =
        |full: u64, emulated: u64| vec![if native { full } else { emulated } * MIB / page()];
    let small = if native { 10_000 } else { 500 };
    let all = &[Batched, Unbatched, Ext2, Tmpfs];
    let workload = |name, contents, files, peers| Workload {
        name,
        contents,
        files,
        peers,
    };
    [
        workload("truncate-pages", Contents::Pages, pages(256, 32), all),
        workload(
            "truncate-shadows",
            Contents::Shadows,
            pages(1024, 64),
            &all[..3],
        ),
        workload(
            "truncate-small",
            Contents::Pages,
            (0..small).map(|n| n % 4 + 1).collect(),
            all,
        ),
        workload(
            "truncate-backing",
            Contents::Evicted,
            pages(64, 16),
            &all[..1],
        ),
    ]
}

pub(crate) fn measure(run: &Run, device: &str, backing: &Mount) {
    let mut workloads = Vec::from(workloads(run.native));
    workloads.retain(|workload| run.has_workload(workload.name));
    let wanted = |&&peer: &&Peer| run.has_implementation(NAMES[peer as usize]);
    for workload in &workloads {
        let subject = |&peer| Subject::new(peer, workload, device, backing);
        let subjects: Vec<_> = workload.peers.iter().filter(wanted).map(subject).collect();
        // The first round warms up.
        for round in 0..=run.rounds {
            for subject in &subjects {
                let lines = subject.round(workload);
                if round != 0 {
                    print!("{lines}");
                }
            }
        }
    }
}
