// SPDX-License-Identifier: GPL-2.0

//! `system-bench WORKLOAD ROUNDS` times a loop of system calls, after will-it-scale's and AIM9's
//! tests of the same names, or a whole program. It prints the operations in a round, a checksum of the addresses that
//! the kernel chose, and each round's nanoseconds.

mod memory;

use memory::{page_size, Break, Mapping};
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};
use std::{env, hint::black_box, io, mem, thread};

const MIB: usize = 1 << 20;
const MAPPINGS: usize = 1000;
const WRITABLE: i32 = libc::PROT_READ | libc::PROT_WRITE;

fn wall_clock() -> impl Fn() -> Duration {
    let start = Instant::now();
    move || start.elapsed()
}

/// The CPU time of all children that have ended, which leaves out their waits for the host's files.
fn children_clock() -> Duration {
    // SAFETY: The structure holds only numbers.
    let mut usage: libc::rusage = unsafe { mem::zeroed() };
    // SAFETY: `usage` is valid for a write.
    let result = unsafe { libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage) };
    assert_eq!(result, 0, "getrusage: {}", io::Error::last_os_error());
    let duration = |at: libc::timeval| Duration::new(at.tv_sec as u64, at.tv_usec as u32 * 1000);
    duration(usage.ru_utime) + duration(usage.ru_stime)
}

/// Times `round`, which does `count` operations, after a first call that warms up.
///
/// Rounds follow each other without a pause, and last for several grace periods, so that each pays
/// for as much deferred freeing as it causes.
fn measure_rounds(
    rounds: usize,
    count: usize,
    clock: impl Fn() -> Duration,
    mut round: impl FnMut(usize) -> io::Result<usize>,
) -> io::Result<()> {
    let mut totals = Vec::with_capacity(rounds + 1);
    let mut checksum = 0usize;
    for _ in 0..=rounds {
        let start = clock();
        checksum = checksum.wrapping_add(round(count)?);
        totals.push((clock() - start).as_nanos());
    }
    let totals: Vec<_> = totals[1..].iter().map(u128::to_string).collect();
    println!("{count} {checksum} {}", totals.join(" "));
    Ok(())
}

fn measure(
    rounds: usize,
    count: usize,
    mut operation: impl FnMut() -> io::Result<usize>,
) -> io::Result<()> {
    measure_rounds(rounds, count, wall_clock(), |count| {
        (0..count).try_fold(0usize, |sum, _| Ok(sum.wrapping_add(operation()?)))
    })
}

fn mmap1() -> io::Result<usize> {
    Ok(Mapping::new(128 * MIB, WRITABLE)?.address())
}

/// All CPUs share `count` of `mmap1` in one address space. The addresses depend on the race.
fn mmap1_threads(count: usize) -> io::Result<usize> {
    let cpus = thread::available_parallelism()?.get();
    thread::scope(|scope| {
        let work = || (0..count / cpus).try_for_each(|_| mmap1().map(drop));
        let threads: Vec<_> = (0..cpus).map(|_| scope.spawn(work)).collect();
        let mut results = threads.into_iter().map(|thread| thread.join());
        results.try_for_each(|result| result.map_err(|_| io::Error::other("a thread panicked"))?)
    })?;
    Ok(0)
}

fn malloc1() -> io::Result<usize> {
    let mut buffer = Vec::<u8>::new();
    buffer.try_reserve_exact(128 * MIB)?;
    Ok(black_box(&buffer).as_ptr() as usize)
}

/// Mappings of three pages that cannot merge, since every other one is executable.
fn crowd() -> io::Result<Vec<Mapping>> {
    let protection = |i| libc::PROT_READ | if i % 2 == 0 { 0 } else { libc::PROT_EXEC };
    (0..MAPPINGS)
        .map(|i| Mapping::new(3 * page_size(), protection(i)))
        .collect()
}

fn fork() -> io::Result<usize> {
    // SAFETY: The child does nothing but exit.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: It takes no pointer, and runs no handler.
        unsafe { libc::_exit(0) };
    }
    let mut status = 0;
    // SAFETY: `status` is valid for a write.
    if child < 0 || unsafe { libc::waitpid(child, &mut status, 0) } != child {
        return Err(io::Error::last_os_error());
    }
    match status {
        0 => Ok(1),
        _ => Err(io::Error::other("the child failed")),
    }
}

/// Runs a program to its end.
fn execute(program: &str, arguments: &[&str]) -> io::Result<usize> {
    let mut command = Command::new(program);
    command.args(arguments).stdout(Stdio::null());
    match command.status() {
        Ok(status) if status.success() => Ok(1),
        Ok(status) => Err(io::Error::other(format!("{program}: {status}"))),
        Err(error) => Err(io::Error::other(format!("{program}: {error}"))),
    }
}

fn run(workload: &str, rounds: usize) -> io::Result<()> {
    let page = page_size();
    // The memory that takes as many page faults on each architecture.
    let faults = 2048 * page;
    match workload {
        "mmap1" => measure(rounds, 2500, mmap1),
        "mmap1-threads" => measure_rounds(rounds, 100_000, wall_clock(), mmap1_threads),
        "brk1" => measure(rounds, 3000, || Ok(Break::raise(page)?.address())),
        "page_test" => measure(rounds, faults / MIB, || Ok(Break::raise(MIB)?.touch())),
        "malloc1" => measure(rounds, 1000, malloc1),
        "page_fault1" => measure(rounds, faults / (4 * MIB), || {
            Ok(Mapping::new(4 * MIB, WRITABLE)?.touch())
        }),
        "mprotect" => {
            let mappings = crowd()?;
            // A stride that shares no factor with their number visits them all, far apart.
            let mut order = (0..).map(|i| &mappings[i * 617 % MAPPINGS]);
            measure(rounds, 2000, || {
                order.next().map_or(Ok(0), Mapping::split_and_merge)
            })
        }
        "fork" => {
            let _mappings = crowd()?;
            measure(rounds, 12, fork)
        }
        "exec" => measure(rounds, 20, || execute("/bin/getconf", &["PAGESIZE"])),
        "start-jvm" => measure_rounds(rounds, 1, children_clock, |_| {
            execute("java", &["--version"])
        }),
        "compile" => measure_rounds(rounds, 1, children_clock, |_| {
            execute("gcc", &["-O2", "hello.c"])
        }),
        _ => Err(io::Error::other("no such workload")),
    }
}

fn main() -> ExitCode {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let result = match &arguments[..] {
        [workload, rounds] => rounds
            .parse()
            .map_err(io::Error::other)
            .and_then(|rounds| run(workload, rounds)),
        _ => Err(io::Error::other("usage: system-bench WORKLOAD ROUNDS")),
    };
    if let Err(error) = &result {
        eprintln!("system-bench {}: {error}", arguments.join(" "));
    }
    ExitCode::from(u8::from(result.is_err()))
}
