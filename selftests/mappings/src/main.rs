// SPDX-License-Identifier: GPL-2.0

//! Drives a process's mappings hard, to judge the tree that the kernel keeps them in.
//!
//! `mappings faults` has threads fault in stable pages while others map, split, merge and unmap
//! all round them. `mappings many COUNT` forks and exits with that many mappings.
//! `mappings hold` leaves a process with a thousand mappings for a debugger, and prints its PID.

use std::io::Error;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{env, fs, panic, process, ptr, thread};

use fastrand::Rng;
use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE};
use libc::{PROT_NONE, PROT_READ, PROT_WRITE};

/// A range of pages that nothing else in the process uses.
struct Window {
    start: usize,
    page: usize,
}

fn check(call: &str, status: i32) {
    assert!(status == 0, "{call}: {}", Error::last_os_error());
}

fn map(address: usize, bytes: usize, protection: i32, flags: i32) -> usize {
    let flags = flags | MAP_ANONYMOUS | MAP_PRIVATE | MAP_NORESERVE;
    // SAFETY: The address is the kernel's choice or in a `Window`, which holds no Rust object.
    let mapped = unsafe { libc::mmap(address as _, bytes, protection, flags, -1, 0) };
    check("mmap", (mapped == libc::MAP_FAILED).into());
    mapped as usize
}

impl Window {
    /// Takes `pages` pages at an address far from those that the kernel hands out, and from the
    /// heap, which begins at 1 TiB under powerpc's hash MMU.
    fn new(pages: usize) -> Self {
        // SAFETY: `sysconf` has no precondition.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let start = map(1 << 42, pages * page, PROT_NONE, libc::MAP_FIXED_NOREPLACE);
        Self { start, page }
    }

    fn at(&self, page: usize) -> *mut libc::c_void {
        ptr::with_exposed_provenance_mut(self.start + page * self.page)
    }

    fn map(&self, first: usize, pages: usize, protection: i32) {
        map(
            self.at(first) as usize,
            pages * self.page,
            protection,
            MAP_FIXED,
        );
    }

    fn unmap(&self, first: usize, pages: usize) {
        // SAFETY: The window holds no Rust object.
        check("munmap", unsafe {
            libc::munmap(self.at(first), pages * self.page)
        });
    }

    fn protect(&self, first: usize, pages: usize, protection: i32) {
        // SAFETY: The window holds no Rust object.
        check("mprotect", unsafe {
            libc::mprotect(self.at(first), pages * self.page, protection)
        });
    }

    /// Faults the page in, and throws it away again. A tree that loses it brings `SIGSEGV`.
    fn fault(&self, page: usize) {
        // SAFETY: Callers keep the page mapped and writable, and to themselves.
        unsafe {
            assert_eq!(self.at(page).cast::<usize>().read_volatile(), 0);
            self.at(page).cast::<usize>().write_volatile(page);
            check(
                "madvise",
                libc::madvise(self.at(page), self.page, libc::MADV_DONTNEED),
            );
        }
    }

    /// The first page of each mapping that `/proc/self/maps` lists among the first `pages`.
    fn listed(&self, pages: usize) -> Vec<usize> {
        let maps = fs::read_to_string("/proc/self/maps").unwrap();
        maps.lines()
            .map(|line| usize::from_str_radix(line.split('-').next().unwrap(), 16).unwrap())
            .filter_map(|start| Some(start.checked_sub(self.start)? / self.page))
            .filter(|&page| page < pages)
            .collect()
    }
}

fn faults() {
    // The first page of each cell is stable. The others keep changing, and often merge with it.
    const CELLS: usize = 256;
    const CELL: usize = 32;
    const ROUNDS: usize = 300;
    const WRITABLE: i32 = PROT_READ | PROT_WRITE;

    let window = Window::new(CELLS * CELL);
    window.map(0, CELLS * CELL, WRITABLE);
    // All go on until each has done its rounds, however slow the machine is.
    let (behind, start) = (AtomicUsize::new(4), Instant::now());

    // Each kind of thread comes in two, which take the even cells and the odd ones.
    let run = |half: usize, work: &(dyn Fn(usize, &mut Rng) + Sync)| {
        let (mut random, mut rounds) = (Rng::with_seed(half as u64), 0);
        while behind.load(Relaxed) > 0 || start.elapsed() < Duration::from_secs(10) {
            work((random.usize(..CELLS / 2) * 2 + half) * CELL, &mut random);
            rounds += 1;
            behind.fetch_sub((rounds == ROUNDS).into(), Relaxed);
        }
        rounds
    };
    let fault = |cell, _: &mut Rng| window.fault(cell);
    let churn = |cell: usize, random: &mut Rng| {
        let pages = 1 + random.usize(..CELL - 1);
        let first = cell + 1 + random.usize(..CELL - pages);
        match random.usize(..3) {
            0 => window.unmap(first, pages),
            1 => window.map(first, pages, WRITABLE),
            _ => {
                window.map(first, pages, WRITABLE);
                (first..first + pages)
                    .step_by(2)
                    .for_each(|at| window.protect(at, 1, PROT_READ));
            }
        }
    };

    thread::scope(|scope| {
        let faulting = [0, 1].map(|half| scope.spawn(move || run(half, &fault)));
        let mapping = [0, 1].map(|half| scope.spawn(move || run(half, &churn)));
        let [faults, changes] =
            [faulting, mapping].map(|threads| threads.map(|thread| thread.join().unwrap()));
        println!("{faults:?} faults beside {changes:?} changes");
    });
}

fn many(mappings: usize) {
    // A stride that shares no factor with the count visits each place once, out of order.
    const STRIDE: usize = 7919;
    assert!(
        matches!((mappings % 4, mappings % STRIDE), (0, 1..)),
        "choose another count"
    );

    let window = Window::new(2 * mappings);
    window.unmap(0, 2 * mappings);
    for n in 0..mappings {
        window.map(2 * (n * STRIDE % mappings), 1, PROT_READ | PROT_WRITE);
    }
    let verify = || {
        let expected = (0..mappings).map(|n| 2 * n);
        assert!(window.listed(2 * mappings).into_iter().eq(expected.clone()));
        expected.step_by(97).for_each(|page| window.fault(page));
    };

    // SAFETY: The process has one thread.
    let child = unsafe { libc::fork() };
    assert!(child >= 0, "fork: {}", Error::last_os_error());
    if child == 0 {
        verify();
        window.unmap(mappings / 2, mappings);
        assert_eq!(window.listed(2 * mappings).len(), mappings / 2);
        return;
    }
    let mut status = -1;
    // SAFETY: `status` is writable.
    unsafe { libc::waitpid(child, &mut status, 0) };
    assert_eq!(status, 0, "the child failed");
    verify();
}

fn hold() {
    const MAPPINGS: usize = 1000;

    // SAFETY: The process has one thread.
    let child = unsafe { libc::fork() };
    assert!(child >= 0, "fork: {}", Error::last_os_error());
    if child > 0 {
        return println!("{child}");
    }
    // Out of order, so that the slots of a leaf are too. Every third touches the next.
    let window = Window::new(3 * MAPPINGS);
    window.unmap(0, 3 * MAPPINGS);
    for n in (0..MAPPINGS).map(|n| n * 37 % MAPPINGS) {
        window.map(3 * n, 1 + n % 3, [PROT_READ, PROT_READ | PROT_WRITE][n % 2]);
    }
    // SAFETY: Nothing is printed afterwards. Whoever reads the output now gets to its end.
    unsafe { libc::close(libc::STDOUT_FILENO) };
    loop {
        thread::park();
    }
}

fn main() {
    // One thread's failure must not leave the others waiting for it.
    panic::set_hook(Box::new(|failure| {
        eprintln!("{failure}");
        process::exit(1);
    }));
    let count = env::args().nth(2).and_then(|count| count.parse().ok());
    match (env::args().nth(1).as_deref(), count) {
        (Some("faults"), None) => faults(),
        (Some("hold"), None) => hold(),
        (Some("many"), Some(mappings)) => many(mappings),
        _ => panic!("usage: mappings faults | hold | many COUNT"),
    }
}
