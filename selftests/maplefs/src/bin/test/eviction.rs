// SPDX-License-Identifier: GPL-2.0

//! The backing folder: eviction, shadows and memory pressure.

use crate::{
    assert_fails, assert_holds,
    calls::{seek, used},
    failures::Cgroup,
    filled, tests, Kind,
};
use maplefs_selftests::{check, page, punch, read, shrink, Map, Mount, MIB};
use std::{
    fs::{self, File},
    os::{fd::AsRawFd, unix::fs::FileExt},
    sync::atomic::Ordering::Relaxed,
};

tests! {
    Kind::BACKED => [
        an_evicted_page_leaves_a_shadow_and_refaults,
        evict_prune_read_loses_nothing,
        evict_punch_read_gives_zeros,
        evict_truncate_grow_gives_zeros,
        writes_through_a_mapping_survive_eviction,
        a_locked_page_stays,
        dontneed_writes_back_and_drops,
        a_cgroup_can_write_four_times_its_limit,
        a_cgroup_can_dirty_a_mapping_four_times_its_limit,
    ];
    &[Kind::Backed] => [nothing_in_the_backing_folder_outlives_the_mount];
}

/// A file of 64 pages, none of them in memory.
fn evicted(mount: &Mount) -> (File, Vec<u8>) {
    let (file, data) = filled(mount, 64 * page());
    file.sync_all().unwrap();
    mount.evict_all();
    (file, data)
}

/// Both with shadows, and with those pruned as soon as they are made.
fn with_and_without_shadows(kind: Kind, test: impl Fn(&Mount, File, Vec<u8>)) {
    for (options, shadows) in [("", 64), ("shadows=0", 0)] {
        let mount = kind.mount(options);
        let (file, data) = evicted(&mount);
        shrink();
        assert_eq!(mount.counter("shadows"), shadows);
        test(&mount, file, data);
    }
}

fn an_evicted_page_leaves_a_shadow_and_refaults(kind: Kind) {
    let mount = kind.mount("");
    let (file, data) = evicted(&mount);
    let counters =
        || ["pages", "shadows", "evictions", "refaults", "used"].map(|n| mount.counter(n));
    assert_eq!(counters(), [0, 64, 64, 0, 64]);
    read(&file, 5 * page()..5 * page() + 1);
    assert_eq!(counters(), [1, 63, 64, 1, 64]);
    assert_holds(&file, &data);
    assert_eq!(counters(), [64, 0, 64, 64, 64]);
    mount.evict_all();
    assert_eq!(
        mount.counter("writes"),
        64,
        "a clean page is not written again"
    );
    file.set_len(0).unwrap();
    assert_eq!(counters(), [0, 0, 128, 64, 0]);
}

fn evict_prune_read_loses_nothing(kind: Kind) {
    with_and_without_shadows(kind, |mount, file, data| {
        assert_eq!(seek(&file, 0, libc::SEEK_DATA).unwrap(), 0);
        assert_eq!(seek(&file, 0, libc::SEEK_HOLE).unwrap(), 64 * page());
        let shadows = mount.counter("shadows");
        assert_holds(&file, &data);
        assert_eq!(
            (mount.counter("refaults"), used(&file)),
            (shadows, 64 * page())
        );
    });
}

fn evict_punch_read_gives_zeros(kind: Kind) {
    with_and_without_shadows(kind, |mount, file, mut data| {
        let hole = 3 * page() + 5..40 * page() + 9;
        punch(&file, hole.clone());
        data[hole.start as usize..hole.end as usize].fill(0);
        for _ in 0..2 {
            assert_eq!(seek(&file, 0, libc::SEEK_HOLE).unwrap(), 4 * page());
            assert_eq!(
                seek(&file, 4 * page(), libc::SEEK_DATA).unwrap(),
                40 * page()
            );
            assert_eq!(used(&file), 28 * page());
            assert_holds(&file, &data);
            file.sync_all().unwrap();
            mount.evict_all();
        }
    });
}

fn evict_truncate_grow_gives_zeros(kind: Kind) {
    with_and_without_shadows(kind, |mount, file, mut data| {
        let size = 10 * page() + 3;
        file.set_len(size).unwrap();
        file.sync_all().unwrap();
        mount.evict_all();
        file.set_len(64 * page()).unwrap();
        data[size as usize..].fill(0);
        assert_fails(seek(&file, 11 * page(), libc::SEEK_DATA), libc::ENXIO);
        assert_holds(&file, &data);
        assert_eq!(used(&file), 11 * page());
    });
}

fn writes_through_a_mapping_survive_eviction(kind: Kind) {
    let mount = kind.mount("");
    let (file, _) = filled(&mount, 4 * page());
    let map = Map::shared(&file, 4 * page());
    for value in 1..4 {
        // The second write is to a page that is still mapped, and has been cleaned.
        for offset in [0, 8] {
            map.word(page() + offset).store(value, Relaxed);
            file.sync_all().unwrap();
        }
        mount.evict_all();
        assert_eq!(
            [0, 8].map(|offset| map.word(page() + offset).load(Relaxed)),
            [value; 2]
        );
    }
}

fn a_locked_page_stays(kind: Kind) {
    let mount = kind.mount("");
    let (file, _) = filled(&mount, 4 * page());
    let map = Map::shared(&file, 4 * page());
    // SAFETY: The range is mapped.
    check(unsafe { libc::mlock(map.address(0, 4 * page()), 4 * page() as usize) }).unwrap();
    file.sync_all().unwrap();
    (0..3).for_each(|_| shrink());
    assert_eq!(mount.counter("evictions"), 0);
    drop(map);
    // The kernel unlocks pages in batches, one for each CPU, and this flushes them.
    fs::write("/proc/sys/vm/drop_caches", "1").unwrap();
    mount.evict_all();
}

fn dontneed_writes_back_and_drops(kind: Kind) {
    let mount = kind.mount("");
    let (file, data) = filled(&mount, 16 * page());
    let advise = |start: u64, length: u64| {
        let advice = libc::POSIX_FADV_DONTNEED;
        // SAFETY: It takes no pointer.
        let error =
            unsafe { libc::posix_fadvise(file.as_raw_fd(), start as i64, length as i64, advice) };
        assert_eq!(error, 0);
        mount.counter("pages")
    };
    assert_eq!(
        advise(4 * page() - 1, 4 * page() + 2),
        12,
        "partial pages stay"
    );
    let map = Map::shared(&file, 4 * page());
    map.advise(0, 4 * page(), libc::MADV_POPULATE_READ).unwrap();
    assert_eq!(advise(0, 0), 4, "mapped pages stay");
    assert_holds(&file, &data);
}

fn nothing_in_the_backing_folder_outlives_the_mount(_: Kind) {
    let backing = Mount::new("tmpfs", "size=16m").unwrap();
    let mount = Kind::Plain.mount(&format!("backing={}", backing.folder));
    let (file, data) = evicted(&mount);
    assert_eq!(backing.space().1, 16 * MIB - data.len() as u64);
    assert_eq!(fs::read_dir(&backing.folder).unwrap().count(), 0);
    file.set_len(32 * page()).unwrap();
    assert_eq!(backing.space().1, 16 * MIB - 32 * page());
    drop((file, mount));
    assert_eq!(backing.space().1, 16 * MIB);
}

/// Writes `size` bytes in which each 4 KiB has its own offset, and reads them back.
fn write_and_verify(mount: &Mount, size: u64) {
    let (file, mut chunk) = (mount.create("file"), crate::pattern(MIB));
    let stamp = |chunk: &mut [u8], start: u64| {
        for (block, offset) in chunk.chunks_mut(4096).zip((start..).step_by(4096)) {
            block[..8].copy_from_slice(&offset.to_ne_bytes());
        }
    };
    for start in (0..size).step_by(MIB as usize) {
        stamp(&mut chunk, start);
        file.write_all_at(&chunk, start).unwrap();
    }
    let mut data = chunk.clone();
    for start in (0..size).step_by(MIB as usize) {
        stamp(&mut chunk, start);
        file.read_exact_at(&mut data, start).unwrap();
        assert!(data == chunk, "the mebibyte at {start} differs");
    }
    assert_eq!(used(&file), size);
    assert!(mount.counter("evictions") * page() >= size);
    // Those older than the size of memory go; a lap of the shrinker adds that many and a batch.
    assert!(mount.counter("shadows") * page() <= size * 5 / 8);
}

/// 8 MiB, or more where pages are large.
fn small_limit() -> u64 {
    (8 * MIB).max(256 * page())
}

fn a_cgroup_can_write_four_times_its_limit(kind: Kind) {
    let mount = kind.mount("");
    let _cgroup = Cgroup::enter(small_limit());
    write_and_verify(&mount, 4 * small_limit());
}

fn a_cgroup_can_dirty_a_mapping_four_times_its_limit(kind: Kind) {
    let (mount, size) = (kind.mount(""), 4 * small_limit());
    let _cgroup = Cgroup::enter(small_limit());
    let file = mount.create("file");
    file.set_len(size).unwrap();
    let map = Map::shared(&file, size);
    let offsets = (0..size).step_by(page() as usize);
    offsets
        .clone()
        .for_each(|offset| map.word(offset).store(offset, Relaxed));
    offsets
        .step_by(7)
        .for_each(|offset| assert_eq!(map.word(offset).load(Relaxed), offset));
    assert!(mount.counter("evictions") * page() >= size / 2);
}

/// For a guest with little memory.
pub(crate) mod large {
    use super::*;

    tests! {
        &[Kind::Backed] => [a_file_four_times_memory_reads_back_whole];
    }

    fn a_file_four_times_memory_reads_back_whole(kind: Kind) {
        // SAFETY: It takes no pointer.
        let memory = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as u64 * page();
        // The kernel keeps some of the guest's memory out of that count.
        let size = 4 * memory.next_power_of_two();
        println!(
            "# {} MiB of file, in {} MiB of memory",
            size / MIB,
            memory / MIB
        );
        write_and_verify(&kind.mount(""), size);
    }
}
