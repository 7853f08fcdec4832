// SPDX-License-Identifier: GPL-2.0

//! Reading, writing and faulting, through system calls. One operation is one page.

use maplefs_selftests::{page, Map, Mount, Run, MIB};
use std::{fs::File, os::unix::fs::FileExt, time::Instant};

/// The bytes of one read or write.
const CALL: usize = 64 << 10;

/// What is done to a file of some size.
type Step = fn(&File, u64);

/// The name, what is done to the empty file beforehand, and what is timed.
const WORKLOADS: [(&str, &[Step], Step); 5] = [
    ("maplefs-read", &[write], read),
    ("maplefs-write", &[write], write),
    ("maplefs-append", &[], write),
    ("maplefs-fault", &[write, fault], fault),
    ("maplefs-fault-first", &[write], fault),
];

fn read(file: &File, size: u64) {
    let mut buffer = [0; CALL];
    for start in (0..size).step_by(CALL) {
        file.read_exact_at(&mut buffer, start).expect("read");
    }
}

fn write(file: &File, size: u64) {
    let buffer = [1; CALL];
    for start in (0..size).step_by(CALL) {
        file.write_all_at(&buffer, start).expect("write");
    }
}

/// Maps the file, has the kernel fault in each page for reading, and unmaps it.
fn fault(file: &File, size: u64) {
    let map = Map::shared(file, size);
    map.advise(0, size, libc::MADV_POPULATE_READ)
        .expect("madvise");
}

pub(crate) fn measure(run: &Run, backing: &Mount) {
    let size = if run.native { 64 * MIB } else { 8 * MIB };
    let backed = format!("size=0,backing={}", backing.folder);
    let mut peers = vec![
        ("maplefs", "maplefs", "size=0"),
        ("backed", "maplefs", &backed),
        ("tmpfs", "tmpfs", "size=0"),
    ];
    peers.retain(|(name, ..)| run.has_implementation(name));
    for (workload, before, timed) in WORKLOADS {
        // The first round warms up.
        for round in (0..=run.rounds).filter(|_| run.has_workload(workload)) {
            let in_turn = peers.iter().cycle().skip(round as usize).take(peers.len());
            for (name, kind, options) in in_turn {
                let mount = Mount::new(kind, options).expect("mount");
                let file = mount.create("file");
                before.iter().for_each(|step| step(&file, size));
                let start = Instant::now();
                timed(&file, size);
                let time = start.elapsed().as_nanos();
                let (pages, length) = (size / page(), file.metadata().expect("stat").len());
                if round != 0 {
                    println!("bench: {workload} 0 {name} ns {pages} {length} {time}");
                }
            }
        }
    }
}
