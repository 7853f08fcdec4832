// SPDX-License-Identifier: GPL-2.0

//! What the kernel's memory management sees of a file: faults, residence, pins and statistics.

use crate::{assert_fails, assert_holds, failures::Cgroup, filled, pattern, tests, Kind};
use maplefs_selftests::{check, page, punch, read, Map, Mount, MIB};
use std::{
    fs::{self, File},
    io,
    mem::MaybeUninit,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::fs::FileExt,
    },
    process::Command,
    sync::{atomic::Ordering::Relaxed, OnceLock},
    thread,
    time::{Duration, Instant},
};

tests! {
    Kind::ALL => [
        mincore_sees_cached_pages_that_were_never_touched,
        a_fault_maps_the_pages_around_it,
        dropping_the_kernels_caches_loses_nothing,
        the_data_is_counted_as_a_files,
        a_frozen_backing_folder_holds_up_no_fault,
    ];
    &[Kind::Tmpfs, Kind::Plain] => [a_mapping_can_be_pinned_for_long];
    &[Kind::Tmpfs, Kind::Backed, Kind::Large] => [
        a_refault_is_major,
        willneed_brings_evicted_pages_back,
    ];
    Kind::BACKED => [
        only_sequential_misses_read_ahead,
        a_fault_gives_up_its_lock_while_the_store_is_slow,
    ];
}

/// A digit for each of the first `pages`: 1 if it is in memory.
fn resident(map: &Map, pages: u64) -> String {
    let (mut flags, length) = (vec![0u8; pages as usize], pages * page());
    // SAFETY: The range is mapped, and there is a byte for each page.
    check(unsafe { libc::mincore(map.address(0, length), length as usize, flags.as_mut_ptr()) })
        .unwrap();
    flags
        .iter()
        .map(|flag| char::from(b'0' + (flag & 1)))
        .collect()
}

/// The minor and the major faults that `job` takes.
fn faults(job: impl FnOnce()) -> (i64, i64) {
    let count = || {
        let mut usage = MaybeUninit::<libc::rusage>::zeroed();
        // SAFETY: The structure outlasts the call, and zeros are a valid one.
        unsafe {
            libc::getrusage(libc::RUSAGE_THREAD, usage.as_mut_ptr());
            usage.assume_init()
        }
    };
    let before = count();
    job();
    let after = count();
    (
        after.ru_minflt - before.ru_minflt,
        after.ru_majflt - before.ru_majflt,
    )
}

/// Runs a line of the shell, which must succeed.
fn run(line: &str) {
    let output = Command::new("sh").args(["-ec", line]).output().unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
}

/// Swap space for tmpfs, until it is dropped.
struct Swap;

impl Swap {
    fn on() -> Self {
        run("mkswap /dev/ram0; swapon /dev/ram0");
        Self
    }
}

impl Drop for Swap {
    fn drop(&mut self) {
        run("swapoff /dev/ram0");
    }
}

/// Runs `test` with a new mapping of a file whose 16 pages are all evicted, or swapped out.
fn with_evicted(kind: Kind, test: impl FnOnce(&Map, &[u8])) {
    let _swap = (kind == Kind::Tmpfs).then(Swap::on);
    let (mount, size) = (kind.mount(""), 16 * page());
    let (file, data) = filled(&mount, size);
    kind.evict_if_backed(&mount);
    let map = Map::shared(&file, size);
    let is_out = || !resident(&map, 16).contains('1');
    eventually(|| {
        if kind == Kind::Tmpfs {
            // The kernel adds pages to its lists in batches, one for each CPU, and this flushes them.
            fs::write("/proc/sys/vm/drop_caches", "1").unwrap();
            for advice in [libc::MADV_POPULATE_READ, libc::MADV_PAGEOUT] {
                map.advise(0, size, advice).unwrap();
            }
        }
        is_out()
    })
    .expect("eviction");
    test(&map, &data);
}

/// Waits up to ten seconds for `condition`.
fn eventually(condition: impl Fn() -> bool) -> Option<()> {
    let start = Instant::now();
    while !condition() {
        (start.elapsed().as_secs() < 10).then_some(())?;
        thread::sleep(Duration::from_millis(5));
    }
    Some(())
}

fn mincore_sees_cached_pages_that_were_never_touched(kind: Kind) {
    let mount = kind.mount("");
    let (file, _) = filled(&mount, 6 * page());
    file.set_len(10 * page()).unwrap();
    let map = Map::shared(&file, 10 * page());
    assert_eq!(resident(&map, 10), "1111110000");
    file.write_all_at(b"x", 8 * page()).unwrap();
    punch(&file, page()..2 * page());
    assert_eq!(resident(&map, 10), "1011110010");
    file.set_len(3 * page()).unwrap();
    assert_eq!(resident(&map, 10), "1010000000");
}

fn a_fault_maps_the_pages_around_it(kind: Kind) {
    let mount = kind.mount("");
    let (file, data) = filled(&mount, 4 * MIB);
    let map = Map::private(&file, 4 * MIB);
    let (minor, major) = faults(|| {
        for at in (0..4 * MIB).step_by(page() as usize) {
            assert_eq!(
                map.word(at).load(Relaxed).to_ne_bytes(),
                data[at as usize..][..8]
            );
        }
    });
    // A fault covers 64 KiB, and this program may take a few of its own.
    assert!(minor <= 64 + 8 && major == 0, "{minor} and {major}");
}

fn dropping_the_kernels_caches_loses_nothing(kind: Kind) {
    let mount = kind.mount("");
    let (file, mut data) = filled(&mount, 8 * page());
    file.sync_all().unwrap();
    data.resize(9 * page() as usize, 0);
    file.set_len(9 * page()).unwrap();
    // A page that is read first becomes writable without another fault, where writes are not tracked.
    let map = Map::shared(&file, 9 * page());
    // On the emulated powerpc the page table entry then stays clean, and tmpfs drops the page.
    if kind != Kind::Tmpfs || !cfg!(target_arch = "powerpc64") {
        assert_eq!(map.word(8 * page()).load(Relaxed), 0);
    }
    map.word(8 * page()).store(u64::MAX, Relaxed);
    data[8 * page() as usize..][..8].fill(0xff);
    drop(map);
    fs::write("/proc/sys/vm/drop_caches", "1").unwrap();
    assert_eq!(resident(&Map::shared(&file, 9 * page()), 9), "111111111");
    // SAFETY: It takes no pointer.
    unsafe { libc::posix_fadvise(file.as_raw_fd(), 0, 0, libc::POSIX_FADV_DONTNEED) };
    assert_holds(&file, &data);
}

fn the_data_is_counted_as_a_files(kind: Kind) {
    let (mount, size) = (kind.mount(""), 1024 * page());
    let cgroup = Cgroup::enter(16 * size);
    let file = mount.create("file");
    // The kernel's counters lag by a batch for each CPU, for up to two seconds.
    let counted = |bytes: u64| {
        let close = |name| cgroup.statistic(name).abs_diff(bytes) <= size / 8;
        eventually(|| close("file") && close("shmem")).expect("the right statistics");
    };
    let chunk = pattern(size / 16);
    (0..16).for_each(|nth| file.write_all_at(&chunk, nth * size / 16).unwrap());
    counted(size);
    file.set_len(size / 2 + page()).unwrap();
    counted(size / 2);
    file.set_len(0).unwrap();
    counted(0);
}

fn a_mapping_can_be_pinned_for_long(kind: Kind) {
    const REGISTER_BUFFERS: u32 = 0;
    let mount = kind.mount("");
    let (file, _) = filled(&mount, 4 * page());
    let map = Map::shared(&file, 4 * page());
    let buffer = libc::iovec {
        iov_base: map.address(0, 4 * page()),
        iov_len: 4 * page() as usize,
    };
    let mut parameters = [0u64; 15];
    // SAFETY: The parameters have the size of the kernel's, the ring is ours, and nothing is submitted.
    unsafe {
        let ring = check(libc::syscall(
            libc::SYS_io_uring_setup,
            1,
            parameters.as_mut_ptr(),
        ));
        let ring = OwnedFd::from_raw_fd(ring.unwrap() as i32);
        let call = libc::SYS_io_uring_register;
        check(libc::syscall(
            call,
            ring.as_raw_fd(),
            REGISTER_BUFFERS,
            &buffer,
            1,
        ))
        .unwrap();
        // A pinned page may leave its file.
        file.set_len(0).unwrap();
    }
    assert_fails(
        map.advise(0, page(), libc::MADV_POPULATE_READ),
        libc::EFAULT,
    );
}

fn a_refault_is_major(kind: Kind) {
    with_evicted(kind, |map, data| {
        let mut word = 0;
        assert_eq!(faults(|| word = map.word(0).load(Relaxed)).1, 1);
        assert_eq!(word.to_ne_bytes(), data[..8]);
        map.advise(0, page(), libc::MADV_DONTNEED).unwrap();
        assert_eq!(faults(|| word = map.word(0).load(Relaxed)).1, 0);
    });
}

fn willneed_brings_evicted_pages_back(kind: Kind) {
    with_evicted(kind, |map, _| {
        map.advise(4 * page(), 8 * page(), libc::MADV_WILLNEED)
            .unwrap();
        eventually(|| &resident(map, 16)[4..12] == "11111111").expect("the pages");
    });
}

fn only_sequential_misses_read_ahead(kind: Kind) {
    let mount = kind.mount("");
    let (file, data) = filled(&mount, 256 * page());
    kind.evict_if_backed(&mount);
    for index in [200, 7, 150, 90] {
        read(&file, index * page()..(index + 1) * page());
    }
    assert_eq!(mount.counter("reads"), 4);
    mount.evict_all();

    // Two readers take turns, one by calls and one through a mapping.
    let (map, mut misses) = (Map::shared(&file, 256 * page()), 0);
    for at in (0..128).flat_map(|index| [index * page(), (128 + index) * page()]) {
        let before = mount.counter("reads");
        let word = match at < 128 * page() {
            true => read(&file, at..at + 8),
            false => map.word(at).load(Relaxed).to_ne_bytes().into(),
        };
        assert_eq!(word, data[at as usize..][..8]);
        misses += u64::from(mount.counter("reads") != before);
    }
    // Each reads 1, 4, 16, 62 and 45 pages.
    assert_eq!((misses, mount.counter("reads")), (10, 4 + 256));
}

/// Freezes or thaws the file system of `folder`.
pub(crate) fn freeze(folder: &str, frozen: bool) -> io::Result<u64> {
    let request = libc::_IOWR::<i32>(b'X'.into(), if frozen { 119 } else { 120 });
    // SAFETY: The kernel ignores the argument.
    check(unsafe { libc::ioctl(File::open(folder)?.as_raw_fd(), request, 0) })
}

/// The task that faults might be in a write to the backing file system, which a freeze waits for.
fn a_frozen_backing_folder_holds_up_no_fault(kind: Kind) {
    let mount = kind.mount("");
    let (file, data) = filled(&mount, 16 * page());
    kind.evict_if_backed(&mount);
    file.write_all_at(&data[..8], 0).unwrap();
    let map = Map::shared(&file, 16 * page());
    freeze("/scratch", true).unwrap();
    let finished = thread::scope(|scope| {
        scope.spawn(|| file.sync_all().unwrap());
        scope.spawn(|| punch(&file, 12 * page()..16 * page()));
        thread::sleep(Duration::from_millis(200));
        let faults = scope.spawn(|| {
            for at in [0, 8 * page()] {
                let word = map.word(at).fetch_add(0, Relaxed);
                assert_eq!(word.to_ne_bytes(), data[at as usize..][..8]);
                map.word(at).store(word, Relaxed);
            }
        });
        let finished = eventually(|| faults.is_finished());
        freeze("/scratch", false).unwrap();
        finished
    });
    finished.expect("the faults waited for the thaw");
}

/// A loop device with a file system. While `/scratch` is frozen, all waits behind its first write.
struct Disk;

impl Disk {
    const DEVICE: &str = "/dev/loop0";

    fn new() -> Self {
        let device = Self::DEVICE;
        run(&format!(
            "truncate -s 32M /scratch/disk; losetup {device} /scratch/disk; rm /scratch/disk
            mke2fs -b 4096 {device}"
        ));
        Self
    }

    fn is_writing(&self) -> bool {
        let counts = fs::read_to_string("/sys/block/loop0/inflight").unwrap();
        counts.split_whitespace().nth(1) != Some("0")
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        run(&format!("losetup -d {}", Self::DEVICE));
    }
}

/// Whether a thread of this process sleeps in the kernel, and cannot be interrupted.
fn is_stuck(thread: i32) -> bool {
    let status = fs::read_to_string(format!("/proc/self/task/{thread}/status"));
    status.is_ok_and(|status| status.contains("State:\tD"))
}

/// One fault reads the store, and the other waits for its turn. `mprotect` needs both their locks.
fn a_fault_gives_up_its_lock_while_the_store_is_slow(kind: Kind) {
    let (disk, size) = (Disk::new(), 16 * page());
    let backing = Mount::on_device(Disk::DEVICE, "ext4", "").unwrap();
    let mount = kind.mount(&format!("backing={}", backing.folder));
    let ((file, data), (blocker, _)) = (filled(&mount, size), filled(&backing, page()));
    kind.evict_if_backed(&mount);
    let (map, faulting) = (&Map::shared(&file, size), [(); 2].map(|()| OnceLock::new()));

    freeze("/scratch", true).unwrap();
    let changed_meanwhile = thread::scope(|scope| {
        scope.spawn(|| blocker.sync_all().unwrap());
        let attempt = || {
            eventually(|| disk.is_writing()).ok_or("the disk is idle")?;
            for (thread, at) in faulting.iter().zip([0, 8 * page()]) {
                let expected = &data[at as usize..][..8];
                scope.spawn(move || {
                    // SAFETY: It takes no pointer.
                    thread.get_or_init(|| unsafe { libc::gettid() });
                    assert_eq!(map.word(at).load(Relaxed).to_ne_bytes(), expected);
                });
                eventually(|| thread.get().is_some_and(|&thread| is_stuck(thread)))
                    .ok_or("a fault did not wait")?;
            }
            let change = scope.spawn(|| {
                // SAFETY: The range is this mapping, which is only read from here on.
                check(unsafe { libc::mprotect(map.address(0, size), size as _, libc::PROT_READ) })
                    .unwrap();
            });
            eventually(|| change.is_finished()).ok_or("mprotect waited for the store")?;
            (resident(map, 16) == "0".repeat(16))
                .then_some(())
                .ok_or("the store was not slow")
        };
        let result = attempt();
        freeze("/scratch", false).unwrap();
        result
    });
    changed_meanwhile.unwrap();
}
