// SPDX-License-Identifier: GPL-2.0

//! Runs `maple-record` as a user does.

use maple_rs::host::{Heap, RangeMap};
use maple_rs::trace::{Console, Replay, Status, Stop, MAX_LINE};
use maple_rs::tree::Tree;
use rustix::process::{getpid, kill_process, Signal};
use std::io::Read;
use std::{env, fmt, fs, hint::black_box, path::Path, process::Command, thread};

/// Returns the trace or, if the exit status is 2, nothing; and standard error.
fn record(folder: &Path, arguments: &[&str]) -> (Option<String>, String) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_maple-record"));
    let output = command
        .current_dir(folder)
        .args(["-o", "trace"])
        .args(arguments)
        .output()
        .unwrap();
    let trace = fs::read_to_string(folder.join("trace")).ok();
    assert_eq!(
        output.status.code(),
        Some(if trace.is_some() { 0 } else { 2 })
    );
    (trace, String::from_utf8(output.stderr).unwrap())
}

fn convert(log: impl AsRef<[u8]>) -> (Option<String>, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("log"), log).unwrap();
    record(folder.path(), &["--from", "log"])
}

/// Asserts that `log` gives these lines, and that all its searches agree with the kernel's.
#[track_caller]
fn assert_gives(log: &str, expected: &str) {
    let (trace, errors) = convert(log);
    let trace = trace.expect(&errors);
    replayed(&trace);
    let lines = trace
        .lines()
        .skip(1)
        .map(|line| line.trim_end_matches(" => ok"));
    assert_eq!(
        Vec::from_iter(lines),
        Vec::from_iter(expected.lines().map(str::trim))
    );
    let (agreed, made) = searches(&errors);
    assert_eq!(agreed, made);
}

fn searches(summary: &str) -> (usize, usize) {
    let words = Vec::from_iter(summary.rsplit_once("; ").unwrap().1.split(' '));
    (words[0].parse().unwrap(), words[2].parse().unwrap())
}

/// Checks every answer of a trace, and returns the addresses that are mapped at its end.
fn replayed(trace: &str) -> RangeMap<()> {
    struct Strict;
    impl Console for Strict {
        fn print(&mut self, _: fmt::Arguments<'_>) -> Result<(), Stop> {
            Ok(())
        }
        fn report(&mut self, message: fmt::Arguments<'_>) {
            panic!("{message}");
        }
    }
    let mut replay = Replay::<Heap, _>::new(Tree::new(), (), vec![0; MAX_LINE]);
    replay.feed(&mut trace.as_bytes(), &mut Strict).unwrap();
    assert_eq!(replay.status(), Status::Matched);
    let mut mapped = RangeMap::joining();
    mapped.extend(
        replay
            .tree()
            .view()
            .iter(..)
            .map(|entry| (entry.range(), ())),
    );
    mapped
}

const RW: &str = "PROT_READ|PROT_WRITE, MAP_PRIVATE|MAP_ANONYMOUS, -1, 0";

#[test]
fn each_call_writes_what_the_kernel_does() {
    assert_gives(
        &format!(
            r#"execve("/bin/a", ["a", ") = 7 <unfinished ...>"], 0x7ffd /* 1 var */) = 0
            brk(NULL) = 0x100000
            brk(0x120001) = 0x120001
            brk(0x140000) = 0x140000
            brk(0xffffffff) = 0x140000
            brk(0x130000) = 0x130000
            mmap(NULL, 131072, {RW}) = 0x7fe0000
            mmap(NULL, 65535, {RW}) = 0x7fd0000
            mmap(NULL, 1099511627776000, {RW}) = -1 ENOMEM (Cannot allocate memory)
            madvise(0x7fd0000, 65536, MADV_DONTNEED) = 0
            mprotect(0x7fe0000, 65536, PROT_READ) = 0
            mprotect(0x7fe0000, 65536, PROT_READ) = 0
            mprotect(0x7fe0000, 65536, PROT_READ|PROT_WRITE) = 0
            mmap(0x5000000, 65536, PROT_READ, MAP_SHARED, 3</a, b>, 0x10000) = 0x5000000
            mremap(0x5000000, 65536, 196608, 0) = 0x5000000
            mremap(0x5000000, 196608, 131072, 0) = 0x5000000
            mremap(0x5000000, 131072, 262144, MREMAP_MAYMOVE) = 0x7f90000
            mremap(0x7f90000, 65536, 65536, MREMAP_MAYMOVE|MREMAP_FIXED, 0x6000000) = 0x6000000
            munmap(0x7fd0000, 65536) = 0
            munmap(0x7fd0001, 65536) = -1 EINVAL (Invalid argument)
            mmap(NULL, 65536, PROT_READ, MAP_PRIVATE|MAP_ANONYMOUS|MAP_32BIT, -1, 0) = 0x40010000
            +++ exited with 0 +++"#
        ),
        "# a
        store 0x100000 0x120fff 1
        store 0x100000 0x13ffff 1
        clear 0x130000 0x13ffff
        rgap 0x20000 0x1000 0x7ffffff => 134086656
        store 0x7fe0000 0x7ffffff 2
        rgap 0x10000 0x1000 0x7ffffff => 134021120
        store 0x7fd0000 0x7ffffff 2
        store 0x7fe0000 0x7feffff 3
        store 0x7fd0000 0x7ffffff 2
        store 0x5000000 0x500ffff 5
        store 0x5000000 0x502ffff 6
        clear 0x5020000 0x502ffff
        rgap 0x40000 0x1000 0x7ffffff => 133758976
        store 0x7f90000 0x7fcffff 8
        clear 0x5000000 0x501ffff
        store 0x6000000 0x600ffff 10
        clear 0x7f90000 0x7f9ffff
        clear 0x7fd0000 0x7fdffff
        gap 0x10000 0x40010000 0x7fffffff => 1073807360
        store 0x40010000 0x4001ffff 11
        count => 5",
    );
}

/// The second thread gets the range of a call that has not returned yet, and the first is killed in one.
#[test]
fn unfinished_calls_take_effect_in_the_kernels_order() {
    assert_gives(
        &format!(
            "1 mmap(NULL, 4096, {RW}) = 0x9000
            1 clone3({{flags=CLONE_VM|CLONE_THREAD, stack=0x1}} <unfinished ...>
            2 mmap(NULL, 4096, PROT_NONE, MAP_SHARED, 3, 0 <unfinished ...>
            1 <... clone3 resumed> => {{parent_tid=[2]}}, 88) = 2
            1 munmap(0x9000, 4096 <unfinished ...>
            2 <... mmap resumed>) = 0x9000
            1 <... munmap resumed>) = 0
            1 mmap(NULL, 4096, PROT_NONE, MAP_SHARED, 3, 0 <unfinished ...>
            2 mmap(NULL, 4096, PROT_NONE, MAP_SHARED, 3, 0) = 0x7000
            1 <... mmap resumed>) = 0x8000
            1 munmap(0x9000, 4096 <unfinished ...>
            1 <... munmap resumed>) = ?
            1 +++ killed by SIGKILL +++"
        ),
        "# the program
        rgap 0x1000 0x1000 0x9fff => 36864
        store 0x9000 0x9fff 1
        clear 0x9000 0x9fff
        rgap 0x1000 0x1000 0x9fff => 36864
        store 0x9000 0x9fff 3
        rgap 0x1000 0x1000 0x9fff => 32768
        store 0x8000 0x8fff 5
        rgap 0x1000 0x1000 0x9fff => 28672
        store 0x7000 0x7fff 7
        count => 3",
    );
}

#[test]
fn each_fork_and_exec_has_a_tree_of_its_own() {
    let fixed = |address| {
        format!("mmap({address}, 4096, PROT_READ, MAP_SHARED|MAP_FIXED, 3, 0) = {address}")
    };
    let [a, b, c, d] = ["0x1000", "0x3000", "0x5000", "0x7000"].map(fixed);
    assert_gives(
        &format!(
            r#"1 execve("/bin/sh", ["sh"], 0x1) = 0
            1 {a}
            1 clone(child_stack=NULL, flags=SIGCHLD) = 2
            1 munmap(0x1000, 4096) = 0
            2 execve("/nonesuch", ["x"], 0x1) = -1 ENOENT (No such file or directory)
            2 {b}
            2 vfork( <unfinished ...>
            3 execve("/bin/cc", ["cc"], 0x1 <unfinished ...>
            2 <... vfork resumed>) = 3
            3 <... execve resumed>) = 0
            3 {c}
            3 clone(child_stack=0x1, flags=CLONE_VM|CLONE_THREAD) = 4
            4 execve("/bin/as", ["as"], 0x1 <pid changed to 3 ...>
            3 +++ superseded by execve in pid 4 +++
            3 <... execve resumed>) = 0
            3 {d}"#
        ),
        "# sh
        store 0x1000 0x1fff 2
        clear 0x1000 0x1fff
        count => 0
        reset
        # a fork of sh
        store 0x1000 0x1fff 2
        store 0x3000 0x3fff 4
        count => 2
        reset
        # cc
        store 0x5000 0x5fff 2
        count => 1
        reset
        # as
        store 0x7000 0x7fff 2
        count => 1",
    );
}

#[test]
fn times_and_the_way_that_a_log_was_saved_make_no_difference() {
    let log = format!("7 mmap(NULL, 4096, {RW}) = 0x9000\n7 munmap(0x9000, 1) = 0\n");
    let utf16 = format!("\u{feff}{log}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let timed = log
        .replace("7 ", "7  12:00:01.000123 ")
        .replace('\n', " <0.000010>\n");
    let forms: [Vec<u8>; 5] = [
        log.replace('\n', "\r").into(),
        log.replace('\n', "\r\n\r\n").into(),
        log.trim().into(),
        timed.into(),
        utf16,
    ];
    assert!(convert(&log).0.is_some());
    for form in forms {
        assert_eq!(convert(form), convert(&log));
    }
}

#[test]
fn a_line_that_cannot_be_read_is_an_error_with_its_number() {
    for (line, cause) in [
        ("hello", "this is no system call"),
        ("1 munmap(0x1000, 40", "the call has no result"),
        (
            "1 munmap(0x1000) = 0",
            "munmap has the wrong number of arguments",
        ),
        ("1 munmap(0x10zz, 4096) = 0", "\"0x10zz\" is not a number"),
        (
            "1 munmap(0xfffffffffffff000, 8192) = 0",
            "the range overflows",
        ),
        (
            "1 mmap(0, 1, 0x3, 0x22, -1, 0) = 0x1000",
            "expected the names of flags",
        ),
        (
            "1 <... mmap resumed>) = 0x1000",
            "the thread began no such call",
        ),
        (
            "[pid 2] brk(NULL) = 0x1000",
            "have it write the log with -o",
        ),
        ("2 brk(NULL) = 0x1000", "no call in the log made thread 2"),
    ] {
        let (trace, errors) = convert(format!("1 brk(NULL) = 0x1000\n\n{line}\n"));
        assert_eq!(trace, None);
        assert!(
            errors.starts_with("maple-record: log: line 3: ") && errors.contains(cause),
            "{errors}"
        );
    }
    assert_eq!(
        convert(""),
        (
            None,
            "maple-record: log: no call changes a mapping\n".into()
        )
    );
}

/// Not a test: the program that the next one records. It saves its mappings, and changes no more.
#[test]
#[ignore = "it does nothing unless it is being recorded"]
fn subject() {
    if !Path::new("is-recorded").exists() {
        return;
    }
    let churn = |seed: usize| {
        let mut blocks = [const { Vec::<u8>::new() }; 5];
        for step in 0..150 {
            // Large enough that the C library maps, remaps and unmaps each by itself.
            let (block, len) = (
                &mut blocks[step * seed % 5],
                (33 << 20) + (step * 7919 * seed % 999) * 4096,
            );
            if step % 3 == 0 {
                *block = Vec::new();
            }
            black_box(block).reserve_exact(len);
        }
        blocks
    };
    let threads = [1, 2, 3, 4].map(|seed| thread::spawn(move || churn(seed)));
    let _kept = threads.map(|thread| thread.join().unwrap());
    let mut maps = String::with_capacity(1 << 16);
    fs::File::open("/proc/self/maps")
        .unwrap()
        .read_to_string(&mut maps)
        .unwrap();
    fs::write("maps", maps.as_bytes()).unwrap();
    kill_process(getpid(), Signal::KILL).unwrap();
}

#[test]
fn a_recording_ends_with_what_the_process_had_mapped() {
    let (folder, this) = (tempfile::tempdir().unwrap(), env::current_exe().unwrap());
    fs::write(folder.path().join("is-recorded"), "").unwrap();
    let script = "ls >/dev/null; exec \"$0\" --ignored --exact subject";
    let (trace, errors) = record(
        folder.path(),
        &["--log=log", "sh", "-c", script, this.to_str().unwrap()],
    );
    let trace = trace.expect(&errors);
    assert!(
        trace.contains("\n# ls\n") && errors.contains("SIGKILL"),
        "{errors}"
    );

    let (mut real, mut recorded) = (RangeMap::joining(), replayed(&trace));
    for line in fs::read_to_string(folder.path().join("maps"))
        .unwrap()
        .lines()
    {
        let ends = line
            .split([' ', '-'])
            .map(|word| u64::from_str_radix(word, 16).unwrap());
        let [start, end] = Vec::from_iter(ends.take(2))[..] else {
            panic!("{line}")
        };
        if line.ends_with("[stack]") {
            // It grows without a call.
            recorded.remove(start..);
            break;
        }
        real.insert(start..end, ());
    }
    assert_eq!(recorded, real);
    // Where calls overlap in time, the log may not tell their order.
    let (agreed, made) = searches(&errors);
    assert!(made > 200 && agreed * 100 >= made * 95, "{errors}");
    println!("{errors}");
    assert_eq!(
        convert(fs::read(folder.path().join("log")).unwrap()).0,
        Some(trace)
    );
}

#[test]
fn a_program_that_cannot_start_leaves_no_trace() {
    let folder = tempfile::tempdir().unwrap();
    let (trace, errors) = record(folder.path(), &["./nonesuch", "--help"]);
    assert!(
        trace.is_none() && errors.contains("./nonesuch was not started"),
        "{errors}"
    );
}
