// SPDX-License-Identifier: GPL-2.0

//! One thread changes a file and checks it, while others do all that must not change it.

use crate::{
    cgroup::{self, Cgroup},
    setting,
    subject::{max_size, some_bytes, whole_pages, Call, Subject},
    Kind, Test,
};
use fastrand::Rng;
use maplefs_selftests::{page, probe::Probe, shrink, Mount};
use pagecache_selftests::{
    advise, counters, evict, lock_own_memory, number, reclaimable, stats::vmstat, switch,
};
use std::{
    fs,
    os::unix::fs::FileExt,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

pub const TESTS: &[Test] = &[("removal_races_with_everything", Kind::ALL, race)];

const MADV_COLLAPSE: i32 = 25;

/// Makes a file of many nodes with one shadow or swap entry each, and unlinks it.
///
/// The shadow shrinker starts at one node for eight of the cgroup's pages, so on ext4 there are
/// many, and the cgroup is squeezed.
fn churn(mount: &Mount, kind: Kind, cgroup: &Cgroup) {
    let nodes = if kind.is_tmpfs() { 32 } else { 1024 };
    let (file, stride) = (mount.create("churn"), 64 * page());
    file.set_len(nodes * stride).expect("grow");
    let starts = (0..nodes).map(|nth| nth * stride);
    if kind.is_tmpfs() {
        let map = reclaimable(&file, nodes * stride);
        for start in starts {
            // A page that was only read would be dropped, and not swapped.
            file.write_all_at(b"x", start).expect("write");
            evict(&map, start..start + page());
        }
    } else {
        advise(&file, 0..0, libc::POSIX_FADV_RANDOM);
        starts.for_each(|start| file.read_exact_at(&mut [0], start).expect("read"));
        _ = fs::write(
            cgroup.file("memory.reclaim"),
            (4 * nodes * page()).to_string(),
        );
        shrink();
    }
    fs::remove_file(mount.path("churn")).expect("unlink");
}

/// `PIPELINE=0` races Linux's own loops, to tell whose fault a failure is.
fn through_pipeline() -> bool {
    setting("PIPELINE", 1) != 0
}

/// How many large folios have been split. `thp_split_page` counts only the very largest.
fn splits() -> u64 {
    let sizes = fs::read_dir("/sys/kernel/mm/transparent_hugepage").expect("list the sizes");
    let files = sizes.flatten().map(|size| size.path().join("stats/split"));
    let counts = files.filter(|file| file.exists());
    counts.map(|file| number(&file.to_string_lossy())).sum()
}

/// Stops the other threads however the first ends.
struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Relaxed);
    }
}

fn play(mount: &Mount, kind: Kind, cgroup: &Cgroup) {
    // Linux on um, and under QEMU's radix MMU, loses stores to memory that is being swapped.
    lock_own_memory();
    let mut subject = Subject::new(mount, "file", kind);
    let file = subject.file.try_clone().expect("dup");
    let (map, probe) = (reclaimable(&file, max_size()), Probe::open());
    let pause = || thread::sleep(Duration::from_millis(20));
    // These fail past the end of the file, or for want of anything to reclaim.
    let rivals: [&(dyn Fn(&mut Rng) + Sync); 8] = [
        &|rng| {
            let pages = whole_pages(&some_bytes(rng, max_size()));
            let advice = [libc::MADV_POPULATE_READ, libc::MADV_POPULATE_WRITE][rng.usize(..2)];
            _ = map.advise(pages.start, pages.end - pages.start, advice);
            _ = map.advise(0, max_size(), libc::MADV_DONTNEED);
        },
        &|rng| {
            let bytes = some_bytes(rng, max_size());
            _ = file.read_at(&mut vec![0; bytes.clone().count()], bytes.start);
        },
        &|rng| match rng.u8(..4) {
            0 => file.sync_data().expect("fsync"),
            1 => advise(
                &file,
                some_bytes(rng, max_size()),
                libc::POSIX_FADV_DONTNEED,
            ),
            2 => _ = probe.invalidate(&file),
            _ => _ = probe.invalidate_hard(&file),
        },
        &|rng| {
            _ = fs::write(cgroup.file("memory.reclaim"), format!("{}M", rng.u8(1..32)));
            pause();
        },
        &|_| {
            _ = fs::write("/proc/sys/vm/compact_memory", "1");
            pause();
        },
        &|_| {
            shrink();
            pause();
        },
        &|_| churn(mount, kind, cgroup),
        &|rng| {
            // Advice for a part of a large folio splits it.
            let at = rng.u64(..max_size() / page()) * page();
            for advice in [libc::MADV_POPULATE_READ, libc::MADV_COLD] {
                _ = map.advise(at, page(), advice);
            }
            if kind == Kind::TmpfsLarge && rng.u8(..8) == 0 {
                _ = map.advise(0, max_size(), MADV_COLLAPSE);
            }
        },
    ];

    // It goes on until the kernel has been seen to migrate, to swap or prune shadows, and to split.
    let mut evidence = vec!["pgmigrate_success"];
    evidence.push(if kind.is_tmpfs() {
        "pswpout"
    } else {
        "workingset_nodereclaim"
    });
    let progress = || -> Vec<u64> {
        let kernel = vmstat(&evidence).into_values();
        let ours = counters().into_iter().filter(|_| through_pipeline());
        let splits = kind.is_large().then(splits);
        kernel.chain(splits).chain(ours).collect()
    };
    let (stop, before, start) = (AtomicBool::new(false), progress(), Instant::now());
    let all_moved = || progress().iter().zip(&before).all(|(now, then)| now > then);
    thread::scope(|scope| {
        let _stop = Stop(&stop);
        for (rival, seed) in rivals.into_iter().zip(1..) {
            let (stop, mut rng) = (&stop, Rng::with_seed(seed));
            scope.spawn(move || {
                while !stop.load(Relaxed) {
                    rival(&mut rng);
                }
            });
        }
        let (mut rng, length) = (Rng::with_seed(0), setting("RACE_MS", 3000));
        while start.elapsed() < Duration::from_millis(length) || !all_moved() {
            let patience = Duration::from_millis(length) + Duration::from_secs(120);
            assert!(start.elapsed() < patience, "{before:?}, {:?}", progress());
            let call = Call::SHARED[rng.usize(..Call::SHARED.len())];
            subject.call(call, &mut rng, &probe);
        }
    });
    subject.verify(0..u64::MAX);
    subject.unlink();
}

fn race(kind: Kind) {
    switch(through_pipeline());
    let (cgroup, before) = (Cgroup::new(), cgroup::machine());
    let mount = kind.mount();
    cgroup.run(|| play(&mount, kind, &cgroup));
    drop(mount);
    cgroup.assert_empty(&before);
}
