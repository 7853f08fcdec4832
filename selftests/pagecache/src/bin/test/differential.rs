// SPDX-License-Identifier: GPL-2.0

//! The same seeded calls with the pipeline off and on, and all that can be seen after each.

use crate::{
    cgroup::{self, Cgroup},
    setting,
    subject::{Call, Subject},
    Kind, Test,
};
use fastrand::Rng;
use maplefs_selftests::{check, probe::Probe, Mount};
use pagecache_selftests::{counted, load, pin, switch};
use std::{
    fs::{self, File},
    io::{self, Seek, Write},
    os::fd::AsRawFd,
};

pub const TESTS: &[Test] = &[("linux_and_the_pipeline_agree", Kind::ALL, agree)];

/// The calls of a run, and how many come between two readings of the counters.
const CALLS: u64 = 160;
const CALLS_PER_READING: u64 = 8;

/// Loads the disk's blocks and ext4's map of the free ones, so that no run is charged for them.
fn cache_the_disk(mount: &Mount) {
    let mut file = mount.create("first");
    file.write_all(b"a block").expect("write");
    file.sync_all().expect("fsync");
    fs::remove_file(mount.path("first")).expect("unlink");
    let mut disk = File::open("/dev/ram0").expect("open the disk");
    let size = disk.seek(io::SeekFrom::End(0)).expect("seek");
    load(&disk, 0..size);
}

fn play(mount: &Mount, kind: Kind, seed: u64, cgroup: &Cgroup, log: &mut impl Write) {
    let (mut rng, probe) = (Rng::with_seed(seed), Probe::open());
    let mut subjects = ["a", "b"].map(|name| Subject::new(mount, name, kind));
    for step in 1..=CALLS {
        let (nth, call) = (rng.usize(..2), Call::ALL[rng.usize(..Call::ALL.len())]);
        let call = subjects[nth].call(call, &mut rng, &probe);
        let seen = subjects[nth].describe(&probe);
        writeln!(log, "{step}: file {nth}: {call}: {seen}").expect("log");
        if step % CALLS_PER_READING == 0 {
            writeln!(log, "{:?} {:?}", cgroup.counters(), cgroup::machine()).expect("log");
        }
    }
    for subject in subjects {
        subject.verify(0..u64::MAX);
        subject.unlink();
    }
}

/// One run's log. Everything is back at its start afterwards.
fn run(mount: &Mount, kind: Kind, seed: u64) -> String {
    let (cgroup, before) = (Cgroup::new(), cgroup::machine());
    let (reader, mut writer) = io::pipe().expect("pipe");
    // The whole log fits, so it is read once the run is over.
    // SAFETY: It takes no pointer.
    check(unsafe { libc::fcntl(writer.as_raw_fd(), libc::F_SETPIPE_SZ, 1 << 20) }).expect("fcntl");
    cgroup.run(|| play(mount, kind, seed, &cgroup, &mut writer));
    drop(writer);
    let log = io::read_to_string(reader).expect("read the log");
    cgroup.assert_empty(&before);
    log
}

fn agree(kind: Kind) {
    pin();
    let mount = kind.mount();
    if !kind.is_tmpfs() {
        cache_the_disk(&mount);
    }
    let (mut folios, mut values) = (0, 0);
    for seed in 0..setting("SEEDS", 2) {
        let [mut linux, mut pipeline] = [String::new(), String::new()];
        switch(false);
        assert_eq!(counted(|| linux = run(&mount, kind, seed)), [0; 3]);
        switch(true);
        let went = counted(|| pipeline = run(&mount, kind, seed));
        (folios, values) = (folios + went[1], values + went[2]);

        for (linux, pipeline) in linux.lines().zip(pipeline.lines()) {
            assert_eq!(linux, pipeline, "seed {seed}");
        }
        assert_eq!(linux.lines().count(), pipeline.lines().count());
    }
    assert!(folios > 0 && values > 0, "{folios} folios, {values} values");
}
