// SPDX-License-Identifier: GPL-2.0

//! When things go wrong: bad options, a failing store, no memory, a fatal signal.

use crate::{assert_fails, assert_holds, calls::used, filled, pattern, spawn, tests, wait, Kind};
use maplefs_selftests::{check, fallocate, page, read, shrink, Mount, MIB};
use std::{
    fs::{self, File},
    os::unix::fs::FileExt,
    process, thread,
    time::Duration,
};

tests! {
    &[Kind::Plain] => [
        a_refused_mount_says_why,
        a_full_store_keeps_pages_dirty_and_fsync_says_so,
        a_failed_store_keeps_pages_dirty_and_fsync_says_so,
        a_full_store_stops_writers_before_memory_runs_out,
        pages_and_nodes_are_charged_and_unmounting_frees_them,
        a_failed_allocation_returns_enomem_and_loses_nothing,
        the_module_stays_while_mounted,
    ];
    &[Kind::Tmpfs, Kind::Plain] => [a_fatal_signal_ends_a_long_allocation];
}

/// A new memory cgroup, which this process is in until it is dropped.
pub(crate) struct Cgroup {
    folder: String,
    /// The way out, opened beforehand: in a full cgroup, opening it would call the OOM killer.
    exit: File,
}

impl Cgroup {
    const ROOT: &str = "/sys/fs/cgroup";

    pub(crate) fn enter(limit: u64) -> Self {
        let folder = format!("{}/maplefs-{}", Self::ROOT, process::id());
        fs::write(format!("{}/cgroup.subtree_control", Self::ROOT), "+memory").unwrap();
        fs::create_dir(&folder).unwrap();
        fs::write(format!("{folder}/memory.max"), limit.to_string()).unwrap();
        let exit = File::create(format!("{}/cgroup.procs", Self::ROOT)).unwrap();
        fs::write(format!("{folder}/cgroup.procs"), "0").unwrap();
        Self { folder, exit }
    }

    fn usage(&self) -> u64 {
        let text = fs::read_to_string(format!("{}/memory.current", self.folder)).unwrap();
        text.trim().parse().unwrap()
    }

    /// A line of its `memory.stat`.
    pub(crate) fn statistic(&self, name: &str) -> u64 {
        let text = fs::read_to_string(format!("{}/memory.stat", self.folder)).unwrap();
        let bytes = text
            .lines()
            .find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
        bytes.unwrap().parse().unwrap()
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        self.exit.write_all_at(b"0", 0).unwrap();
        fs::remove_dir(&self.folder).unwrap();
    }
}

/// The end of the kernel's log.
fn log() -> String {
    const READ_ALL: i32 = 3;
    let mut text = [0u8; 400];
    // SAFETY: The kernel writes at most that many bytes.
    let length = unsafe { libc::klogctl(READ_ALL, text.as_mut_ptr().cast(), text.len() as i32) };
    String::from_utf8_lossy(&text[..check(length).unwrap() as usize]).into_owned()
}

fn a_refused_mount_says_why(kind: Kind) {
    let ramfs = Mount::new("ramfs", "").unwrap();
    let no_holes = format!("backing={}", ramfs.folder);
    for (options, errno, message) in [
        ("colour=red", libc::EINVAL, "Unknown parameter 'colour'"),
        ("size=12x", libc::EINVAL, "bad value '12x' for 'size'"),
        (
            "size=99999999999t",
            libc::EINVAL,
            "bad value '99999999999t' for 'size'",
        ),
        (
            "batch=0",
            libc::EINVAL,
            "bad value '0' for 'batch': expected 1 to 4096",
        ),
        ("order=5", libc::EINVAL, "bad value '5' for 'order'"),
        ("backing", libc::EINVAL, "for 'backing': expected a folder"),
        (
            "backing=/missing",
            libc::ENOENT,
            "'/missing' cannot be opened",
        ),
        (
            "backing=/bin/busybox",
            libc::ENOTDIR,
            "'/bin/busybox' cannot be opened",
        ),
        (
            "backing=/proc",
            libc::EOPNOTSUPP,
            "'/proc' cannot hold unnamed files",
        ),
        (&no_holes, libc::EOPNOTSUPP, "cannot punch holes"),
    ] {
        assert_fails(Mount::new("maplefs", options).map(drop), errno);
        assert!(log().contains(message), "{options}: {}", log());
    }
    let mount = kind.mount("");
    let _file = filled(&mount, 2 * page());
    for (options, message) in [
        ("backing=/tmp", "cannot change 'backing'"),
        ("size=1", "is less than"),
    ] {
        assert_fails(mount.remount(0, options), libc::EINVAL);
        assert!(log().contains(message), "{options}: {}", log());
    }
}

fn a_full_store_keeps_pages_dirty_and_fsync_says_so(kind: Kind) {
    let backing = Mount::new("tmpfs", &format!("size={}", 100 * page())).unwrap();
    let mount = kind.mount(&format!("size=0,backing={}", backing.folder));
    let (file, data) = filled(&mount, 200 * page());
    for _ in 0..2 {
        assert_fails(file.sync_all(), libc::ENOSPC);
        shrink();
        assert!(mount.counter("pages") >= 100);
        assert_holds(&file, &data);
    }
    backing
        .remount(0, &format!("size={}", 200 * page()))
        .unwrap();
    file.sync_all().unwrap();
    mount.evict_all();
    assert_holds(&file, &data);
    assert_eq!(used(&file), 200 * page());
}

fn a_failed_store_keeps_pages_dirty_and_fsync_says_so(kind: Kind) {
    let backing = Mount::new("tmpfs", "").unwrap();
    let mount = kind.mount(&format!("backing={}", backing.folder));
    backing.remount(libc::MS_RDONLY, "").unwrap();
    let (file, data) = filled(&mount, 8 * page());
    assert_fails(file.sync_all(), libc::EROFS);
    shrink();
    assert_eq!(mount.counter("pages"), 8);
    backing.remount(0, "").unwrap();
    file.sync_all().unwrap();
    mount.evict_all();
    assert_holds(&file, &data);
}

/// Writes until that fails with `errno`, and checks all that was accepted.
fn write_until(mount: &Mount, limit: u64, errno: i32) {
    let (file, chunk) = (mount.create("file"), pattern(MIB));
    let (cgroup, mut size) = (Cgroup::enter(limit), 0);
    let result = loop {
        match file.write_at(&chunk[(size % MIB) as usize..], size) {
            Ok(written) if size < 2 * limit => size += written as u64,
            result => break result,
        }
    };
    drop(cgroup);
    assert_fails(result, errno);
    assert!(size >= limit / 4, "only {size} bytes were written");
    assert_eq!(file.metadata().unwrap().len(), size);
    for start in (0..size).step_by(MIB as usize) {
        assert!(chunk.starts_with(&read(&file, start..size.min(start + MIB))));
    }
}

fn a_full_store_stops_writers_before_memory_runs_out(kind: Kind) {
    let backing = Mount::new("tmpfs", "size=1m").unwrap();
    let mount = kind.mount(&format!("size=0,backing={}", backing.folder));
    write_until(&mount, 32 * MIB, libc::ENOSPC);
}

fn a_failed_allocation_returns_enomem_and_loses_nothing(kind: Kind) {
    write_until(&kind.mount(""), 16 * MIB, libc::ENOMEM);
}

fn pages_and_nodes_are_charged_and_unmounting_frees_them(kind: Kind) {
    let (mount, size) = (kind.mount(""), 48 * MIB);
    let cgroup = Cgroup::enter(2 * size);
    fallocate(&mount.create("file"), 0, 0..size).unwrap();
    assert!(cgroup.usage() >= size);
    // A leaf has at least a word for each page. Each CPU may keep a page's worth out of the count,
    // which with larger pages is more than all the leaves.
    if page() == 4096 {
        assert!(cgroup.statistic("slab") + 2 * page() >= size / page() * 8);
    }
    drop(mount);
    // Each CPU keeps a stock of up to 64 charged pages.
    assert!(cgroup.usage() < MIB + 256 * page());
}

fn the_module_stays_while_mounted(kind: Kind) {
    let _mount = kind.mount("");
    // SAFETY: The name is a string.
    let removed = unsafe {
        libc::syscall(
            libc::SYS_delete_module,
            c"maplefs".as_ptr(),
            libc::O_NONBLOCK,
        )
    };
    assert_fails(check(removed), libc::EWOULDBLOCK);
}

fn a_fatal_signal_ends_a_long_allocation(kind: Kind) {
    let (mount, size) = (kind.mount("size=0"), 200 * MIB);
    let file = mount.create("file");
    // A host that is busy can make the signal late.
    let interrupted = (0..100).any(|_| {
        file.set_len(0).unwrap();
        let child = spawn(|| fallocate(&file, 0, 0..size).unwrap());
        while used(&file) == 0 {
            thread::sleep(Duration::from_micros(100));
        }
        // SAFETY: It takes no pointer, and the child has not been waited for.
        unsafe { libc::kill(child, libc::SIGKILL) };
        wait(child) == -libc::SIGKILL && used(&file) == 0
    });
    assert!(interrupted);
}

/// For a kernel with fault injection.
pub(crate) mod injection {
    use super::*;
    use crate::names::rename;
    use maplefs_selftests::Map;
    use std::{io, os::unix::fs::symlink};

    tests! {
        Kind::MAPLEFS => [each_allocation_of_a_call_can_fail, each_allocation_of_a_mount_can_fail];
    }

    /// Calls `attempt` with a function that runs a call with its first, second, … allocation
    /// failing, slab or page, until the call needs fewer. Returns how many calls failed.
    fn each_allocation(
        mut attempt: impl FnMut(&mut dyn FnMut(&mut dyn FnMut() -> io::Result<()>) -> bool),
    ) -> u32 {
        let Ok(control) = File::options()
            .read(true)
            .write(true)
            .open("/proc/thread-self/fail-nth")
        else {
            process::exit(crate::SKIPPED);
        };
        for (knob, value) in [
            ("failslab/ignore-gfp-wait", "0"),
            ("failslab/verbose", "0"),
            ("fail_page_alloc/ignore-gfp-wait", "0"),
            ("fail_page_alloc/ignore-gfp-highmem", "0"),
            ("fail_page_alloc/min-order", "0"),
            ("fail_page_alloc/verbose", "0"),
        ] {
            fs::write(format!("/sys/kernel/debug/{knob}"), value).unwrap();
        }
        let (mut failures, mut reached) = (0, true);
        for nth in (1u32..).map(|nth| nth.to_string()) {
            attempt(&mut |call| {
                let mut left = [0; 16];
                control.write_all_at(nth.as_bytes(), 0).unwrap();
                let result = call();
                control.read_at(&mut left, 0).unwrap();
                control.write_all_at(b"0", 0).unwrap();
                reached = left[0] == b'0';
                let succeeded = result.is_ok();
                if !succeeded {
                    assert_fails(result, libc::ENOMEM);
                    failures += 1;
                }
                succeeded
            });
            if !reached {
                break;
            }
        }
        failures
    }

    fn each_allocation_of_a_call_can_fail(kind: Kind) {
        let (mount, size) = (kind.mount(""), 20 * page());
        let (file, old) = filled(&mount, size);
        let (new, mut buffer) = (pattern(2 * size), vec![0; size as usize]);
        let reset = || {
            file.set_len(0).unwrap();
            file.write_all_at(&old, 0).unwrap();
            if kind != Kind::Plain {
                file.sync_all().unwrap();
                mount.evict_all();
            }
        };

        let writes = each_allocation(|run| {
            reset();
            let mut written = 0;
            run(&mut || file.write_at(&new, size / 2).map(|done| written = done));
            let mut expected = old.clone();
            let start = size as usize / 2;
            expected.splice(
                start..(start + written).min(old.len()),
                new[..written].to_vec(),
            );
            assert_holds(&file, &expected);
        });
        assert!(kind == Kind::Plain || writes != 0);
        each_allocation(|run| {
            reset();
            let mut done = 0;
            run(&mut || file.read_at(&mut buffer, 0).map(|read| done = read));
            assert!(buffer[..done] == old[..done]);
            assert_holds(&file, &old);
        });
        each_allocation(|run| {
            reset();
            let map = Map::shared(&file, size);
            run(&mut || map.advise(0, 3 * page(), libc::MADV_POPULATE_WRITE));
            assert_holds(&file, &old);
        });
        let holes = each_allocation(|run| {
            reset();
            let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
            let mut expected = old.clone();
            if run(&mut || fallocate(&file, mode, 5..size - 5)) {
                expected[5..size as usize - 5].fill(0);
            }
            assert_holds(&file, &expected);
        });
        assert!(
            kind != Kind::Plain || holes == 0,
            "without a store, a hole cannot fail"
        );
        for mode in [0, libc::FALLOC_FL_ZERO_RANGE] {
            each_allocation(|run| {
                reset();
                let mut expected = old.clone();
                if run(&mut || fallocate(&file, mode, 5..size + 5 * page())) {
                    expected.truncate(if mode == 0 { old.len() } else { 5 });
                    expected.resize((size + 5 * page()) as usize, 0);
                }
                assert_holds(&file, &expected);
                assert_eq!(used(&file), expected.len() as u64);
            });
        }
        let truncations = each_allocation(|run| {
            reset();
            run(&mut || file.set_len(0));
        });
        assert_eq!(truncations, 0);

        let (name, link) = (mount.path("name"), mount.path("link"));
        let creations = each_allocation(|run| {
            let created = run(&mut || fs::write(&name, "x").and_then(|()| symlink(&name, &link)));
            assert_eq!(fs::remove_file(&link).is_ok(), created);
            let _ = fs::remove_file(&name);
        });
        assert_ne!(creations, 0);
        let renames = each_allocation(|run| {
            fs::write(&name, "x").unwrap();
            let moved = run(&mut || rename(&name, &link, libc::RENAME_WHITEOUT).map(drop));
            assert_eq!(fs::metadata(&name).unwrap().is_file(), !moved);
            assert_eq!(fs::remove_file(&link).is_ok(), moved);
            fs::remove_file(&name).unwrap();
            assert_eq!(fs::read_dir(&mount.folder).unwrap().count(), 1);
        });
        assert_ne!(renames, 0);
        let (inodes, free) = mount.inodes();
        assert_eq!(inodes - free, 2);
        assert_eq!(
            ["pages", "shadows", "used"].map(|name| mount.counter(name)),
            [0; 3]
        );
    }

    fn each_allocation_of_a_mount_can_fail(kind: Kind) {
        let options = if kind == Kind::Plain {
            ""
        } else {
            "backing=/scratch"
        };
        let mounts = each_allocation(|run| {
            let (mut mount, folder) = (None, Mount::new_folder());
            let attempt = || Mount::at(folder.clone(), "none", "maplefs", options);
            run(&mut || attempt().map(|new| mount = Some(new)));
        });
        assert_ne!(mounts, 0);
    }
}
