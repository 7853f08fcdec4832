// SPDX-License-Identifier: GPL-2.0

//! What takes space and what frees it, above all when a call fails.

use crate::{
    assert_fails, assert_holds,
    calls::{seek, used},
    failures::Cgroup,
    filled, is_um, pattern, tests, Kind, SKIPPED,
};
use maplefs_selftests::{check, fallocate, page, punch, read, Map, Mount, MIB};
use std::{
    fs::File,
    os::{
        fd::AsRawFd,
        unix::fs::{FileExt, MetadataExt},
    },
    process,
};

tests! {
    Kind::ALL => [
        a_failed_allocation_gives_its_space_back,
        a_failed_zero_range_destroys_nothing,
        a_short_write_takes_only_what_it_wrote,
        allocation_obeys_the_limit_on_file_size,
        allocated_pages_are_holes_until_written,
        a_file_can_have_the_largest_size,
    ];
    &[Kind::Tmpfs, Kind::Plain, Kind::Backed] => [punching_each_page_of_large_folios_frees_it];
    Kind::BACKED => [
        an_allocation_that_fills_the_store_gives_its_space_back,
        zero_range_reaches_evicted_pages,
    ];
    &[Kind::Plain] => [huge_pages_in_the_backing_folder_hide_no_hole];
}

/// On a mount of 64 pages: a file with data in pages 4 and 9, and another that takes half.
fn crowded(kind: Kind) -> (Mount, File, Vec<u8>) {
    let mount = kind.mount(&format!("size={}", 64 * page()));
    fallocate(&mount.create("other"), 0, 0..32 * page()).unwrap();
    let (file, mut data) = (mount.create("file"), vec![0; 10 * page() as usize]);
    for start in [4 * page(), 9 * page()] {
        let part = &mut data[start as usize..][..page() as usize];
        part.copy_from_slice(&pattern(page()));
        file.write_all_at(part, start).unwrap();
        if start == 4 * page() {
            kind.evict_if_backed(&mount);
        }
    }
    (mount, file, data)
}

/// Has `fallocate` ask a [`crowded`] mount for more than is left, and checks that nothing changes.
fn assert_changes_nothing(kind: Kind, mode: i32, errno: i32) {
    let (mount, file, data) = crowded(kind);
    let state = || {
        let stat = file.metadata().unwrap();
        (
            stat.blocks(),
            stat.modified().unwrap(),
            stat.ctime_nsec(),
            mount.space(),
        )
    };
    let before = state();
    for mode in [mode, mode | libc::FALLOC_FL_KEEP_SIZE] {
        for pages in [40, 100] {
            assert_fails(fallocate(&file, mode, 1..pages * page()), errno);
            assert_eq!(state(), before);
            assert_holds(&file, &data);
        }
    }
}

fn a_failed_allocation_gives_its_space_back(kind: Kind) {
    assert_changes_nothing(kind, 0, libc::ENOSPC);
}

fn a_failed_zero_range_destroys_nothing(kind: Kind) {
    let errno = if kind == Kind::Tmpfs {
        libc::EOPNOTSUPP
    } else {
        libc::ENOSPC
    };
    assert_changes_nothing(kind, libc::FALLOC_FL_ZERO_RANGE, errno);
}

fn an_allocation_that_fills_the_store_gives_its_space_back(kind: Kind) {
    let backing = Kind::Tmpfs.mount("size=8m");
    let mount = kind.mount(&format!("size=0,backing={}", backing.folder));
    let (file, data) = filled(&mount, page());
    file.sync_all().unwrap();
    let cgroup = Cgroup::enter(32 * MIB);
    let result = fallocate(&file, 0, 0..128 * MIB);
    drop(cgroup);
    assert_fails(result, libc::ENOSPC);
    assert!(mount.counter("writes") > 1);
    assert_eq!((used(&file), backing.space().1), (page(), 8 * MIB - page()));
    assert_holds(&file, &data);
}

fn zero_range_reaches_evicted_pages(kind: Kind) {
    let mount = kind.mount("");
    let (file, mut data) = filled(&mount, 20 * page());
    kind.evict_if_backed(&mount);
    read(&file, 8 * page()..9 * page());
    let bytes = page() + 1..18 * page() + 1;
    fallocate(&file, libc::FALLOC_FL_ZERO_RANGE, bytes.clone()).unwrap();
    data[bytes.start as usize..bytes.end as usize].fill(0);
    for _ in 0..2 {
        assert_holds(&file, &data);
        assert_eq!(used(&file), 20 * page());
        kind.evict_if_backed(&mount);
    }
}

fn a_short_write_takes_only_what_it_wrote(kind: Kind) {
    let (mount, other) = (kind.mount(""), Kind::Tmpfs.mount(""));
    let (source, data) = filled(&other, page());
    // Only its first page can be read.
    let (map, file) = (Map::shared(&source, 8 * page()), mount.create("file"));
    let write = |from: u64| {
        let (length, file) = (4 * page(), file.as_raw_fd());
        // SAFETY: The range is mapped, and only the kernel reads it.
        check(unsafe { libc::pwrite(file, map.address(from, length), length as usize, 0) })
    };
    assert_fails(write(page()), libc::EFAULT);
    // tmpfs keeps the page that it could not copy to.
    let spare = if kind == Kind::Tmpfs { page() } else { 0 };
    assert_eq!(used(&file), spare);
    assert_eq!(write(0).unwrap(), page());
    assert_eq!(used(&file), page() + spare);
    assert_holds(&file, &data);
}

fn allocation_obeys_the_limit_on_file_size(kind: Kind) {
    let mount = kind.mount("");
    let file = mount.create("file");
    let limit = libc::rlimit {
        rlim_cur: MIB,
        rlim_max: MIB,
    };
    // SAFETY: The limit outlasts the call, and no handler is installed.
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        check(libc::setrlimit(libc::RLIMIT_FSIZE, &limit)).unwrap();
    }
    for mode in [0, libc::FALLOC_FL_KEEP_SIZE] {
        assert_fails(fallocate(&file, mode, 0..MIB + 1), libc::EFBIG);
    }
    assert_eq!(used(&file), 0);
    punch(&file, 0..2 * MIB);
    fallocate(&file, libc::FALLOC_FL_KEEP_SIZE, 0..MIB).unwrap();
}

fn allocated_pages_are_holes_until_written(kind: Kind) {
    let mount = kind.mount("");
    let file = mount.create("file");
    fallocate(&file, 0, 0..12 * page()).unwrap();
    assert_holds(&file, &vec![0; 12 * page() as usize]);
    assert_fails(seek(&file, 0, libc::SEEK_DATA), libc::ENXIO);
    file.write_all_at(&pattern(4 * page()), 4 * page()).unwrap();
    assert_eq!(seek(&file, 0, libc::SEEK_DATA).unwrap(), 4 * page());
    assert_eq!(
        seek(&file, 4 * page(), libc::SEEK_HOLE).unwrap(),
        8 * page()
    );
}

fn a_file_can_have_the_largest_size(kind: Kind) {
    let (mount, size) = (kind.mount(""), i64::MAX as u64);
    let file = mount.create("file");
    file.set_len(size).unwrap();
    assert_eq!(file.metadata().unwrap().len(), size);
    // Each of these is across an end of what one file of a backing folder can hold.
    let places = Vec::from_iter((32..63).map(|bit| (1 << bit) - 1).chain([size - 2]));
    for &place in &places {
        file.write_all_at(b"ab", place).unwrap();
    }
    kind.evict_if_backed(&mount);
    for &place in &places {
        assert_eq!(read(&file, place..place + 2), b"ab");
    }
    kind.evict_if_backed(&mount);
    file.set_len(size - 1).unwrap();
    file.set_len(size).unwrap();
    assert_eq!(read(&file, size - 2..size), b"a\0");
    file.set_len(1).unwrap();
    assert_eq!(used(&file), 0);
}

fn punching_each_page_of_large_folios_frees_it(kind: Kind) {
    let has_huge_pages = std::path::Path::new("/sys/kernel/mm/transparent_hugepage").exists();
    let mount = kind.mount(match kind {
        Kind::Tmpfs if has_huge_pages => "huge=within_size",
        Kind::Tmpfs => "",
        _ if is_um() => "order=1",
        _ => "order=4",
    });
    let (file, mut data) = filled(&mount, 64 * page());
    file.sync_all().unwrap();
    // Where 64 pages hold a huge one, mapping tmpfs would wake khugepaged, which keeps a folio from
    // being split while it looks, and fills holes.
    // SAFETY: It takes no pointer.
    check(unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1u64, 0u64, 0u64, 0u64) }).unwrap();
    let map = Map::shared(&file, 64 * page());
    map.advise(0, 64 * page(), libc::MADV_POPULATE_READ)
        .unwrap();
    for (index, left) in (0..64).map(|nth| nth * 27 % 64).zip((0..64).rev()) {
        punch(&file, index * page()..(index + 1) * page());
        data[(index * page()) as usize..][..page() as usize].fill(0);
        assert_eq!(used(&file), left * page());
        assert_holds(&file, &data);
    }
    let (size, free) = mount.space();
    assert_eq!(free, size);
}

fn huge_pages_in_the_backing_folder_hide_no_hole(kind: Kind) {
    let Ok(backing) = Mount::new("tmpfs", "huge=always") else {
        process::exit(SKIPPED);
    };
    let mount = kind.mount(&format!("size={},backing={}", 7 * page(), backing.folder));
    let (file, data) = (mount.create("file"), pattern(3 * page()));
    file.set_len(64 * page()).unwrap();
    for start in [0, 8 * page()] {
        file.write_all_at(&data, start).unwrap();
    }
    file.sync_all().unwrap();
    mount.evict_all();
    assert_eq!(seek(&file, 0, libc::SEEK_HOLE).unwrap(), 3 * page());
    assert_eq!(
        seek(&file, 3 * page(), libc::SEEK_DATA).unwrap(),
        8 * page()
    );
    assert_eq!(file.write_at(&data, 3 * page()).unwrap() as u64, page());
}
