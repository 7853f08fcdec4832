// SPDX-License-Identifier: GPL-2.0

//! A memory cgroup for one run, and the kernel's counters, read when they are exact.

use maplefs_selftests::{page, tap};
use pagecache_selftests::{
    drain_lru, number, set,
    stats::{read, vmstat, Counters},
};
use std::{
    fs, process, ptr,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

/// The machine's counters that removing an entry changes.
pub fn machine() -> Counters {
    vmstat(&[
        "nr_file_pages",
        "nr_shmem",
        "nr_file_hugepages",
        "nr_shmem_hugepages",
        "nr_kernel_file_pages",
        "nr_swapcached",
        "workingset_nodes",
    ])
}

/// Empties this processor's LRU queues, and changes enough of the cgroup's counters that the next
/// reader has them all added up.
fn flush() {
    let length = 128
        * thread::available_parallelism()
            .map_or(1, usize::from)
            .max(2);
    let length = length * page() as usize;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_POPULATE;
    // SAFETY: The kernel picks an unused address, and nothing else uses the mapping.
    unsafe {
        let start = libc::mmap(ptr::null_mut(), length, libc::PROT_WRITE, flags, -1, 0);
        assert_ne!(start, libc::MAP_FAILED);
        drain_lru();
        libc::munmap(start, length);
    }
}

/// A cgroup that goes when it is dropped.
pub struct Cgroup(String);

impl Cgroup {
    pub fn new() -> Self {
        static MADE: AtomicU32 = AtomicU32::new(0);
        let folder = format!(
            "/sys/fs/cgroup/{}-{}",
            process::id(),
            MADE.fetch_add(1, Relaxed)
        );
        fs::create_dir(&folder).expect("make a cgroup");
        Self(folder)
    }

    pub fn file(&self, name: &str) -> String {
        format!("{}/{name}", self.0)
    }

    /// Runs `job` in a process inside it.
    pub fn run(&self, job: impl FnOnce()) {
        let status = tap::wait(tap::spawn(|| {
            set(&self.file("cgroup.procs"), "0");
            job();
            flush();
        }));
        assert_eq!(status, 0, "the run failed");
    }

    fn read(&self, also: &[&str]) -> Counters {
        let names = [
            "file",
            "shmem",
            "file_mapped",
            "file_dirty",
            "file_thp",
            "shmem_thp",
        ];
        let lists = ["active_file", "inactive_file"];
        let mut counters = read(
            &self.file("memory.stat"),
            &[&names, &lists[..], also].concat(),
        );
        // Which of the lists a page is on depends on when the queues were emptied.
        let listed = lists.iter().filter_map(|name| counters.remove(*name)).sum();
        counters.insert("on the file lists".into(), listed);
        counters.insert("swap".into(), number(&self.file("memory.swap.current")));
        counters
    }

    /// Its counters of the page cache, for the process inside it.
    pub fn counters(&self) -> Counters {
        flush();
        self.read(&[])
    }

    /// Checks that it has no page left, and that the machine's counters are `as_before`.
    pub fn assert_empty(&self, as_before: &Counters) {
        let start = Instant::now();
        loop {
            let mut left = self.read(&["active_anon", "inactive_anon", "unevictable"]);
            left.retain(|_, value| *value != 0);
            let now = machine();
            if left.is_empty() && now == *as_before {
                return;
            }
            // The kernel adds a cgroup's counters up every two seconds.
            let in_time = start.elapsed() < Duration::from_secs(10);
            assert!(in_time, "left: {left:?}; {now:?} were {as_before:?}");
            // Failing to reclaim this much empties the LRU queues of all processors.
            let _ = fs::write(self.file("memory.reclaim"), "1G");
            thread::sleep(Duration::from_millis(200));
        }
    }
}

impl Drop for Cgroup {
    fn drop(&mut self) {
        let removed = fs::remove_dir(&self.0);
        assert!(removed.is_ok() || thread::panicking(), "{removed:?}");
    }
}
