// SPDX-License-Identifier: GPL-2.0

//! What happens to the whole machine: failed memory, suspending, and real-time priorities.
//!
//! `configs/strict.config` has the options for them all.

use crate::{
    assert_fails, assert_holds, failures::Cgroup, filled, mappings::freeze, pattern, races::race,
    spawn, tests, wait, Kind, SKIPPED,
};
use fastrand::Rng;
use maplefs_selftests::{check, page, punch, read, shrink, Map, MIB};
use std::{
    fs::{self, File},
    mem,
    os::unix::fs::FileExt,
    process,
    sync::{atomic::Ordering::Relaxed, OnceLock},
    thread,
    time::Duration,
};

tests! {
    Kind::ALL => [
        failed_memory_gives_errors_until_it_is_punched_out,
        suspending_stops_every_user,
        suspending_can_freeze_the_file_systems_first,
        a_user_cannot_freeze_it,
    ];
    Kind::BACKED => [failed_memory_fails_fsync_and_no_other_writer];
    &[Kind::Backed] => [failed_memory_that_was_clean_is_read_back_once_evicted];
    &[Kind::Large] => [a_large_folio_with_failed_memory_is_never_freed];
    &[Kind::Tmpfs, Kind::Plain] => [a_real_time_reader_starves_no_hole];
}

/// Makes the memory of the page at `index` fail.
fn poison(file: &File, index: u64) {
    // The kernel kills the caller for a page of tmpfs. It gives an error for one of maplefs, which
    // it marks all the same.
    wait(spawn(|| {
        let map = Map::shared(file, (index + 1) * page());
        let _ = map.advise(index * page(), page(), libc::MADV_HWPOISON);
    }));
}

/// Skips the test, before it has mounted anything, unless the kernel can make memory fail.
fn need_memory_failure() {
    if fs::metadata("/proc/sys/vm/memory_failure_recovery").is_err() {
        process::exit(SKIPPED);
    }
}

fn failed_memory_gives_errors_until_it_is_punched_out(kind: Kind) {
    need_memory_failure();
    let (mount, page) = (kind.mount(""), page());
    let (file, mut data) = filled(&mount, 12 * page);
    poison(&file, 5);

    let mut buffer = vec![0; data.len()];
    assert_eq!(file.read_at(&mut buffer, 0).unwrap() as u64, 5 * page);
    assert!(buffer[..5 * page as usize] == data[..5 * page as usize]);
    assert_fails(file.read_at(&mut buffer, 5 * page + 9), libc::EIO);
    assert_fails(file.write_at(b"x", 5 * page + 9), libc::EIO);
    assert!(read(&file, 6 * page..12 * page) == data[6 * page as usize..]);
    let map = Map::shared(&file, 12 * page);
    // This must not map its neighbour along with it.
    map.advise(4 * page, page, libc::MADV_POPULATE_READ)
        .unwrap();
    assert_fails(
        map.advise(5 * page, page, libc::MADV_POPULATE_READ),
        libc::EHWPOISON,
    );

    punch(&file, 4 * page..8 * page);
    data[4 * page as usize..8 * page as usize].fill(0);
    assert_holds(&file, &data);
    file.set_len(0).unwrap();
    let (size, free) = mount.space();
    assert_eq!(free, size);
}

fn failed_memory_fails_fsync_and_no_other_writer(kind: Kind) {
    need_memory_failure();
    let (mount, limit) = (kind.mount(""), 16 * MIB);
    let (file, _) = filled(&mount, 12 * page());
    poison(&file, 5);
    for _ in 0..2 {
        assert_fails(file.sync_all(), libc::EIO);
    }
    // Only its folio was held back.
    let folio = if kind == Kind::Large { 4 } else { 1 };
    assert_eq!(mount.counter("writes"), 12 - folio);

    let (other, chunk) = (mount.create("other"), pattern(MIB));
    let cgroup = Cgroup::enter(limit);
    let written = (0..3 * limit / MIB).try_for_each(|nth| other.write_all_at(&chunk, nth * MIB));
    drop(cgroup);
    written.unwrap();
    assert_fails(file.read_at(&mut [0], 5 * page()), libc::EIO);
}

fn failed_memory_that_was_clean_is_read_back_once_evicted(kind: Kind) {
    need_memory_failure();
    let mount = kind.mount("");
    let (file, data) = filled(&mount, 12 * page());
    file.sync_all().unwrap();
    poison(&file, 5);
    assert_fails(file.read_at(&mut [0], 5 * page()), libc::EIO);
    mount.evict_all();
    assert_holds(&file, &data);
}

/// The `nth` word of one of the kernel's tables of pages.
fn word_of(table: &str, nth: u64) -> u64 {
    let word = read(&File::open(table).unwrap(), 8 * nth..8 * nth + 8);
    u64::from_ne_bytes(word.try_into().unwrap())
}

/// The page allocator keeps a failed page out of use only if that is freed alone.
fn a_large_folio_with_failed_memory_is_never_freed(kind: Kind) {
    const FAILED_TAIL: u64 = 1 << 16 | 1 << 19;
    need_memory_failure();
    let mount = kind.mount("");
    let (file, _) = filled(&mount, 12 * page());
    let map = Map::shared(&file, 12 * page());
    map.word(5 * page()).load(Relaxed);
    let address = map.address(5 * page(), 8) as u64;
    let frame = word_of("/proc/self/pagemap", address / page()) % (1 << 55);
    poison(&file, 5);
    drop((map, file, mount));
    assert_eq!(
        word_of("/proc/kpageflags", frame) & FAILED_TAIL,
        FAILED_TAIL
    );
}

/// Has the kernel freeze all tasks and workqueues, and thaw them again, while a file is in use.
fn suspend(kind: Kind, freeze_file_systems: &str) {
    if fs::write("/sys/power/pm_test", "freezer").is_err() {
        process::exit(SKIPPED);
    }
    fs::write("/sys/module/suspend/parameters/pm_test_delay", "0").unwrap();
    fs::write("/sys/power/freeze_filesystems", freeze_file_systems).unwrap();
    // That would leave the workers nothing to write.
    fs::write("/sys/power/sync_on_suspend", "0").unwrap();

    let (mount, page) = (kind.mount(""), page());
    let (file, data) = filled(&mount, 64 * page);
    let map = Map::shared(&file, 64 * page);
    let write = |random: &mut Rng| {
        let at = random.u64(..64) * page;
        file.write_all_at(&data[at as usize..][..page as usize], at)
            .unwrap();
    };
    let hole = |random: &mut Rng| punch(&file, random.u64(32..64) * page..64 * page);
    let fault = |random: &mut Rng| {
        let at = random.u64(..32) * page;
        let word = map.word(at).fetch_add(0, Relaxed);
        assert_eq!(word.to_ne_bytes(), data[at as usize..][..8]);
        map.word(at).store(word, Relaxed);
    };
    // A shrinker that meets dirty pages wakes the worker that cleans them.
    let clean = |_: &mut Rng| shrink();
    race(
        kind,
        &mount,
        &file,
        &[&write, &hole, &fault, &clean],
        |_| {
            thread::sleep(Duration::from_millis(20));
            fs::write("/sys/power/state", "freeze").expect("suspend");
            assert!(read(&file, 0..32 * page) == data[..32 * page as usize]);
        },
    );
}

fn suspending_stops_every_user(kind: Kind) {
    suspend(kind, "0");
}

/// A task that waited for the frozen backing with an inode's lock would keep the next from stopping.
fn suspending_can_freeze_the_file_systems_first(kind: Kind) {
    suspend(kind, "1");
}

fn a_user_cannot_freeze_it(kind: Kind) {
    let mount = kind.mount("");
    assert_fails(freeze(&mount.folder, true), libc::EOPNOTSUPP);
    assert_fails(freeze(&mount.folder, false), libc::EINVAL);
}

/// Gives this thread the first CPU whenever no higher `priority` wants it.
fn run_in_real_time(priority: i32) {
    let parameters = libc::sched_param {
        sched_priority: priority,
    };
    // SAFETY: Zeros are an empty set, and both structures outlast the calls.
    unsafe {
        let mut cpus = mem::zeroed();
        libc::CPU_SET(0, &mut cpus);
        check(libc::sched_setaffinity(0, mem::size_of_val(&cpus), &cpus)).unwrap();
        check(libc::sched_setscheduler(0, libc::SCHED_FIFO, &parameters)).unwrap();
    }
}

/// With `PREEMPT_RT` the reader preempts a hole that has detached its folios and not yet removed
/// them. If it spun until they are gone, the guest would hang.
fn a_real_time_reader_starves_no_hole(kind: Kind) {
    let (mount, size) = (kind.mount(""), 60 * page());
    let (file, data) = filled(&mount, size);
    let started = OnceLock::new();
    let reader = |random: &mut Rng| {
        started.get_or_init(|| run_in_real_time(2));
        thread::sleep(Duration::from_micros(random.u64(100..1000)));
        let byte = read(&file, 0..1)[0];
        assert!(byte == 0 || byte == data[0]);
    };
    race(kind, &mount, &file, &[&reader], |_| {
        // Until then the reader could not preempt this thread.
        while started.get().is_none() {
            thread::yield_now();
        }
        run_in_real_time(1);
        file.write_all_at(&data, 0).unwrap();
        punch(&file, 0..size);
    });
}
