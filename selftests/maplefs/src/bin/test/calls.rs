// SPDX-License-Identifier: GPL-2.0

//! One system call at a time.

use crate::{assert_fails, assert_holds, filled, pattern, spawn, tests, wait, Kind};
use maplefs_selftests::{check, fallocate, page, punch, read, Map, MIB};
use std::{
    fs::{self, File, FileTimes, Permissions},
    io::{self, Read, Write},
    os::{
        fd::AsRawFd,
        unix::fs::{symlink, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt},
    },
    process::Command,
    ptr,
    sync::atomic::Ordering::Relaxed,
    thread,
    time::{Duration, UNIX_EPOCH},
};

tests! {
    Kind::ALL => [
        names_and_links_work,
        permissions_are_enforced,
        changes_update_the_times,
        appends_go_to_the_end,
        splice_and_sendfile_copy,
        a_program_runs_from_it,
        only_shared_mappings_change_the_file,
        a_write_from_its_own_page_finishes,
        a_shared_futex_wakes_across_mappings,
        access_past_a_truncation_gets_sigbus,
        a_hole_keeps_private_copies,
        a_file_that_grows_again_reads_zeros,
        a_hole_zeroes_exactly_its_bytes,
        an_unlinked_file_lives_until_closed,
        a_sparse_terabyte_costs_only_its_pages,
        a_full_mount_returns_enospc,
        allocated_space_can_be_written_when_full,
    ];
    Kind::MAPLEFS => [zero_range_zeroes_and_allocates, a_mapping_cannot_write_past_the_end];
    &[Kind::Tmpfs, Kind::Plain] => [the_last_page_of_the_largest_file_works];
    &[Kind::Plain] => [truncation_locks_once_a_batch];
}

pub(crate) fn seek(file: &File, position: u64, whence: i32) -> io::Result<u64> {
    // SAFETY: It takes no pointer.
    check(unsafe { libc::lseek(file.as_raw_fd(), position as i64, whence) })
}

pub(crate) fn used(file: &File) -> u64 {
    file.metadata().unwrap().blocks() * 512
}

fn names_and_links_work(kind: Kind) {
    let mount = kind.mount("");
    let [folder, first, second, link] = ["d", "d/first", "second", "link"].map(|n| mount.path(n));
    fs::create_dir(&folder).unwrap();
    assert_eq!(fs::metadata(&mount.folder).unwrap().nlink(), 3);
    fs::write(&first, "data").unwrap();
    fs::hard_link(&first, &second).unwrap();
    assert_eq!(fs::metadata(&first).unwrap().nlink(), 2);
    symlink("second", &link).unwrap();
    assert_eq!(fs::symlink_metadata(&link).unwrap().len(), 6);
    assert_fails(fs::remove_dir(&folder), libc::ENOTEMPTY);
    fs::remove_file(&first).unwrap();
    assert_eq!(fs::read(&link).unwrap(), b"data");

    fs::write(&first, "other").unwrap();
    fs::rename(&first, &second).unwrap();
    assert_eq!(fs::read(&link).unwrap(), b"other");
    fs::remove_dir(&folder).unwrap();
    let names = fs::read_dir(&mount.folder).unwrap();
    let mut names: Vec<_> = names.map(|entry| entry.unwrap().file_name()).collect();
    names.sort();
    assert_eq!(names, ["link", "second"]);
}

fn permissions_are_enforced(kind: Kind) {
    let mount = kind.mount("");
    let (file, _) = filled(&mount, 10);
    file.set_permissions(Permissions::from_mode(0o4666))
        .unwrap();
    let user = spawn(|| {
        std::env::set_current_dir(&mount.folder).unwrap();
        // SAFETY: It takes no pointer.
        check(unsafe { libc::setuid(1000) }).unwrap();
        File::options()
            .append(true)
            .open("file")
            .unwrap()
            .write_all(b"x")
            .unwrap();
        assert_fails(fs::remove_file("file"), libc::EPERM);
        let own = File::create("own").unwrap();
        assert_eq!(own.metadata().unwrap().uid(), 1000);
        own.set_permissions(Permissions::from_mode(0o200)).unwrap();
        assert_fails(fs::read("own"), libc::EACCES);
    });
    assert_eq!(wait(user), 0);
    assert_eq!(
        file.metadata().unwrap().mode() & 0o7777,
        0o666,
        "a write drops set-user-ID"
    );
}

fn changes_update_the_times(kind: Kind) {
    let mount = kind.mount("");
    let (file, _) = filled(&mount, 2 * page());
    let changes: [&dyn Fn(); 4] = [
        &|| file.write_all_at(b"x", 0).unwrap(),
        &|| file.set_len(page()).unwrap(),
        &|| punch(&file, 0..1),
        &|| Map::shared(&file, page()).word(0).store(1, Relaxed),
    ];
    for change in changes {
        let long_ago = UNIX_EPOCH + Duration::from_nanos(1);
        file.set_times(FileTimes::new().set_modified(long_ago))
            .unwrap();
        assert_eq!(file.metadata().unwrap().modified().unwrap(), long_ago);
        change();
        assert!(file.metadata().unwrap().modified().unwrap() > long_ago);
    }
}

fn appends_go_to_the_end(kind: Kind) {
    let mount = kind.mount("");
    let (file, mut data) = filled(&mount, page() - 2);
    let mut options = File::options();
    let mut appender = options
        .append(true)
        .custom_flags(libc::O_SYNC)
        .open(mount.path("file"))
        .unwrap();
    appender.write_all(b"tail").unwrap();
    data.extend(b"tail");
    assert_holds(&file, &data);
    File::create(mount.path("file")).unwrap();
    assert_holds(&file, b"");
    assert_eq!(used(&file), 0, "O_TRUNC frees the pages");
}

fn splice_and_sendfile_copy(kind: Kind) {
    let mount = kind.mount("");
    let (file, data) = filled(&mount, 5 * page() + 7);
    let (sent, spliced) = (mount.create("sent"), mount.create("spliced"));
    let (mut reader, writer) = io::pipe().unwrap();
    let [from, to, out, into] = [
        file.as_raw_fd(),
        spliced.as_raw_fd(),
        reader.as_raw_fd(),
        writer.as_raw_fd(),
    ];
    let none = ptr::null_mut();
    // SAFETY: The offsets are null, or outlast the calls.
    unsafe {
        while check(libc::sendfile(sent.as_raw_fd(), from, none, data.len())).unwrap() != 0 {}
        assert_eq!(libc::splice(from, &mut 3, into, none, 3000, 0), 3000);
        assert_eq!(libc::splice(out, none, to, none, 2000, 0), 2000);
    }
    assert_holds(&sent, &data);
    assert_holds(&spliced, &data[3..2003]);
    let mut rest = [0; 1000];
    reader.read_exact(&mut rest).unwrap();
    assert_eq!(rest, data[2003..3003]);
}

fn a_program_runs_from_it(kind: Kind) {
    let mount = kind.mount("");
    fs::copy("/bin/busybox", mount.path("echo")).unwrap();
    for _ in 0..2 {
        let output = Command::new(mount.path("echo"))
            .arg("runs")
            .output()
            .unwrap();
        assert_eq!(output.stdout, b"runs\n");
        if Kind::BACKED.contains(&kind) {
            File::open(mount.path("echo")).unwrap().sync_all().unwrap();
            mount.evict_all();
        }
    }
}

fn only_shared_mappings_change_the_file(kind: Kind) {
    let mount = kind.mount("");
    let file = mount.create("file");
    file.set_len(page()).unwrap();
    let (shared, private) = (Map::shared(&file, page()), Map::private(&file, page()));
    file.write_all_at(&1u64.to_ne_bytes(), 0).unwrap();
    shared.word(8).store(2, Relaxed);
    assert_eq!(
        [shared.word(0), private.word(8)].map(|word| word.load(Relaxed)),
        [1, 2]
    );
    private.word(8).store(3, Relaxed);
    assert_eq!(read(&file, 8..16), 2u64.to_ne_bytes());
}

fn a_write_from_its_own_page_finishes(kind: Kind) {
    let mount = kind.mount("");
    let (file, mut data) = filled(&mount, page());
    let (source, target) = (Map::shared(&file, page()), Map::shared(&file, page()));
    // SAFETY: Both ranges are mapped, and neither has been faulted in.
    unsafe {
        assert_eq!(
            libc::pwrite(file.as_raw_fd(), source.address(0, 100), 100, 200),
            100
        );
        assert_eq!(
            libc::pread(file.as_raw_fd(), target.address(400, 100), 100, 0),
            100
        );
        assert_fails(
            check(libc::pwrite(file.as_raw_fd(), ptr::dangling(), 100, 0)),
            libc::EFAULT,
        );
    }
    data.copy_within(..100, 200);
    data.copy_within(..100, 400);
    assert_holds(&file, &data);
}

fn a_shared_futex_wakes_across_mappings(kind: Kind) {
    let mount = kind.mount("");
    let file = mount.create("file");
    file.set_len(page()).unwrap();
    let (one, other) = (Map::shared(&file, page()), Map::shared(&file, page()));
    let futex = |map: &Map, operation: i32, value: u32| {
        let timeout = libc::timespec {
            tv_sec: 20,
            tv_nsec: 0,
        };
        // SAFETY: The word is mapped, and the timeout outlasts the call.
        check(unsafe {
            libc::syscall(
                libc::SYS_futex,
                map.address(0, 4),
                operation,
                value,
                &timeout,
            )
        })
    };
    thread::scope(|scope| {
        let waiter = scope.spawn(|| futex(&one, libc::FUTEX_WAIT, 0));
        while futex(&other, libc::FUTEX_WAKE, 1).unwrap() == 0 && !waiter.is_finished() {
            thread::sleep(Duration::from_millis(1));
        }
        waiter.join().unwrap().expect("a wake-up");
    });
}

fn access_past_a_truncation_gets_sigbus(kind: Kind) {
    let mount = kind.mount("");
    let (file, _) = filled(&mount, 4 * page());
    let maps = [
        Map::shared(&file, 4 * page()),
        Map::private(&file, 4 * page()),
    ];
    for map in &maps {
        let child = spawn(|| {
            file.set_len(4 * page()).unwrap();
            (0..4).for_each(|index| map.word(index * page()).store(7, Relaxed));
            file.set_len(page() + 8).unwrap();
            assert_eq!(map.word(page()).load(Relaxed), 7);
            map.word(2 * page()).load(Relaxed);
        });
        assert_eq!(wait(child), -libc::SIGBUS);
    }
}

fn a_hole_keeps_private_copies(kind: Kind) {
    let mount = kind.mount("");
    let size = 4 * page();
    let (file, _) = filled(&mount, size);
    let (shared, private) = (Map::shared(&file, size), Map::private(&file, size));
    shared.word(0).store(1, Relaxed);
    private.word(0).store(2, Relaxed);
    assert_ne!(private.word(page()).load(Relaxed), 0);
    punch(&file, 0..size);
    let words = [shared.word(0), private.word(0), private.word(page())];
    assert_eq!(words.map(|word| word.load(Relaxed)), [0, 2, 0]);
}

fn a_file_that_grows_again_reads_zeros(kind: Kind) {
    let mount = kind.mount("");
    let (file, data) = filled(&mount, 9 * page());
    for size in [0, 1, page(), page() + 1, 5 * page() - 1, 8 * page()] {
        file.write_all_at(&data, 0).unwrap();
        file.sync_all().unwrap();
        file.set_len(size).unwrap();
        file.set_len(9 * page()).unwrap();
        let mut expected = data.clone();
        expected[size as usize..].fill(0);
        assert_holds(&file, &expected);
    }
}

fn a_hole_zeroes_exactly_its_bytes(kind: Kind) {
    let (mount, page) = (kind.mount(""), page());
    let (file, data) = filled(&mount, 12 * page);
    for hole in [
        1..2,
        5..page,
        page - 1..page + 1,
        page..2 * page,
        3..11 * page + 5,
        4 * page..8 * page,
    ] {
        file.write_all_at(&data, 0).unwrap();
        punch(&file, hole.clone());
        let mut expected = data.clone();
        expected[hole.start as usize..hole.end as usize].fill(0);
        assert_holds(&file, &expected);
    }
    assert_eq!(used(&file), 8 * page);
}

fn an_unlinked_file_lives_until_closed(kind: Kind) {
    let mount = kind.mount("size=8m");
    let (file, data) = filled(&mount, MIB);
    fs::remove_file(mount.path("file")).unwrap();
    file.sync_all().unwrap();
    assert_holds(&file, &data);
    assert_eq!(mount.space(), (8 * MIB, 7 * MIB));
    drop(file);
    assert_eq!(mount.space(), (8 * MIB, 8 * MIB));

    let mut options = File::options();
    let unnamed = options.read(true).write(true).custom_flags(libc::O_TMPFILE);
    let unnamed = unnamed.open(&mount.folder).unwrap();
    unnamed.write_all_at(&data, 0).unwrap();
    assert_holds(&unnamed, &data);
}

fn a_sparse_terabyte_costs_only_its_pages(kind: Kind) {
    let (mount, size) = (kind.mount(""), 1 << 40);
    let file = mount.create("file");
    file.set_len(size).unwrap();
    for position in [size / 2, size - 1] {
        file.write_all_at(b"x", position).unwrap();
    }
    file.sync_all().unwrap();
    assert_eq!(read(&file, 1 << 30..(1 << 30) + MIB), vec![0; MIB as usize]);
    assert_eq!(used(&file), 2 * page());
    assert_eq!(seek(&file, 5, libc::SEEK_HOLE).unwrap(), 5);
    assert_eq!(seek(&file, 5, libc::SEEK_DATA).unwrap(), size / 2);
    assert_eq!(
        seek(&file, size / 2, libc::SEEK_HOLE).unwrap(),
        size / 2 + page()
    );
    assert_eq!(seek(&file, size - 1, libc::SEEK_HOLE).unwrap(), size);
    for whence in [libc::SEEK_DATA, libc::SEEK_HOLE] {
        assert_fails(seek(&file, size, whence), libc::ENXIO);
    }
    punch(&file, size - page()..size);
    assert_fails(seek(&file, size / 2 + page(), libc::SEEK_DATA), libc::ENXIO);
}

fn the_last_page_of_the_largest_file_works(kind: Kind) {
    let (mount, size) = (kind.mount(""), (1 << 63) - page());
    let file = mount.create("file");
    file.write_all_at(b"ab", size - 2).unwrap();
    assert_eq!(seek(&file, 0, libc::SEEK_DATA).unwrap(), size - page());
    punch(&file, size - 1..size);
    assert_eq!(read(&file, size - 2..size), b"a\0");
    file.set_len(1).unwrap();
    assert_eq!(used(&file), 0);
}

fn a_full_mount_returns_enospc(kind: Kind) {
    let mount = kind.mount("size=1m");
    let (file, data) = (mount.create("file"), pattern(2 * MIB));
    assert_eq!(file.write_at(&data, 0).unwrap() as u64, MIB);
    assert_fails(file.write_at(b"x", MIB), libc::ENOSPC);
    assert_fails(fallocate(&file, 0, 0..MIB + 1), libc::ENOSPC);
    assert_eq!(mount.space(), (MIB, 0));
    assert_holds(&file, &data[..MIB as usize]);

    file.set_len(2 * MIB).unwrap();
    let map = Map::shared(&file, 2 * MIB);
    assert_eq!(
        wait(spawn(|| map.word(MIB).store(1, Relaxed))),
        -libc::SIGBUS
    );
    punch(&file, 0..4 * page());
    map.word(MIB).store(1, Relaxed);
    mount.remount(0, "size=2m").unwrap();
    file.write_all_at(&data, 0).unwrap();
}

fn allocated_space_can_be_written_when_full(kind: Kind) {
    let mount = kind.mount("size=1m");
    let (file, data) = (mount.create("file"), pattern(MIB));
    fallocate(&file, libc::FALLOC_FL_KEEP_SIZE, 0..MIB).unwrap();
    assert_eq!((file.metadata().unwrap().len(), used(&file)), (0, MIB));
    if Kind::BACKED.contains(&kind) {
        file.sync_all().unwrap();
        mount.evict_all();
    }
    assert_fails(mount.create("other").write(b"x"), libc::ENOSPC);
    file.write_all_at(&data, 0).unwrap();
    assert_holds(&file, &data);
}

fn zero_range_zeroes_and_allocates(kind: Kind) {
    let mount = kind.mount("");
    let (file, mut data) = filled(&mount, 2 * page());
    fallocate(&file, libc::FALLOC_FL_ZERO_RANGE, 10..3 * page() + 1).unwrap();
    data.truncate(10);
    data.resize(3 * page() as usize + 1, 0);
    assert_holds(&file, &data);
    assert_eq!(used(&file), 4 * page());
    assert_fails(
        fallocate(&file, libc::FALLOC_FL_COLLAPSE_RANGE, 0..page()),
        libc::EOPNOTSUPP,
    );
}

/// tmpfs keeps such bytes; file systems on disk do not.
fn a_mapping_cannot_write_past_the_end(kind: Kind) {
    let mount = kind.mount("");
    let (file, _) = filled(&mount, 8);
    let map = Map::shared(&file, page());
    let grow: [&dyn Fn(); 3] = [
        &|| file.set_len(200).unwrap(),
        &|| file.write_all_at(b"x", 199).unwrap(),
        &|| file.sync_all().and_then(|()| file.set_len(200)).unwrap(),
    ];
    for grow in grow {
        map.word(96).store(u64::MAX, Relaxed);
        grow();
        assert_eq!(read(&file, 8..199), [0; 191]);
        file.set_len(8).unwrap();
    }
}

fn truncation_locks_once_a_batch(kind: Kind) {
    for (batch, batches) in [(1, 120), (8, 15), (1024, 2)] {
        let mount = kind.mount(&format!("batch={batch}"));
        let (file, _) = filled(&mount, 120 * page());
        let before = mount.counter("lock_acquisitions");
        file.set_len(0).unwrap();
        assert_eq!(mount.counter("lock_acquisitions") - before, batches);
        assert_eq!(
            ["batches", "removed", "pages"].map(|name| mount.counter(name)),
            [batches, 120, 0]
        );
    }
}
