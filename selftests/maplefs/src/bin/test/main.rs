// SPDX-License-Identifier: GPL-2.0

//! Tests of maplefs through system calls: `maplefs-test GROUP|TEST...`, which prints TAP.
//!
//! What any Linux file system in memory must do is run on tmpfs too. A backing folder is `/scratch`.

mod calls;
mod eviction;
mod failures;
mod machine;
mod mappings;
mod names;
mod races;
mod space;
mod xattrs;

use maplefs_selftests::{
    c_string, check,
    tap::{report, spawn, wait, SKIPPED},
    Mount,
};
use std::{
    env,
    fs::File,
    io,
    os::{fd::AsRawFd, unix::fs::FileExt},
    process::ExitCode,
    time::SystemTime,
};

/// What a test runs on.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Tmpfs,
    Plain,
    Backed,
    /// Backed, with folios of four pages, or of two where User-Mode Linux can map no more.
    Large,
}

impl Kind {
    const ALL: &[Self] = &[Self::Tmpfs, Self::Plain, Self::Backed, Self::Large];
    const MAPLEFS: &[Self] = &[Self::Plain, Self::Backed, Self::Large];
    const BACKED: &[Self] = &[Self::Backed, Self::Large];

    fn mount(self, options: &str) -> Mount {
        let (kind, own) = match self {
            Self::Tmpfs => ("tmpfs", ""),
            Self::Plain => ("maplefs", ""),
            Self::Backed => ("maplefs", "backing=/scratch"),
            Self::Large if is_um() => ("maplefs", "backing=/scratch,order=1"),
            Self::Large => ("maplefs", "backing=/scratch,order=2"),
        };
        let options = format!("{own},{options}");
        Mount::new(kind, options.trim_matches(',')).expect("mount")
    }

    fn evict_if_backed(self, mount: &Mount) {
        if Self::BACKED.contains(&self) {
            let root = File::open(&mount.folder).unwrap();
            // SAFETY: It takes no pointer.
            check(unsafe { libc::syncfs(root.as_raw_fd()) }).unwrap();
            mount.evict_all();
        }
    }
}

fn is_um() -> bool {
    env::var("ARCH").is_ok_and(|arch| arch == "um")
}

struct Test {
    name: &'static str,
    kinds: &'static [Kind],
    run: fn(Kind),
}

/// Lists tests, by the kinds of mount that they run on.
macro_rules! tests {
    ($($kinds:expr => [$($test:ident),* $(,)?];)*) => {
        pub(crate) const TESTS: &[crate::Test] =
            &[$($(crate::Test { name: stringify!($test), kinds: $kinds, run: $test }),*),*];
    };
}
use tests;

/// Bytes that are never zero, and differ from page to page.
fn pattern(length: u64) -> Vec<u8> {
    let mut data = vec![0; length as usize];
    fastrand::Rng::with_seed(length).fill(&mut data);
    data.iter_mut().for_each(|byte| *byte |= 1);
    data
}

/// Makes a file of [`pattern`].
fn filled(mount: &Mount, length: u64) -> (File, Vec<u8>) {
    let (file, data) = (mount.create("file"), pattern(length));
    file.write_all_at(&data, 0).expect("write");
    (file, data)
}

/// Returns once the clock has moved, so that a change can get a later time than any so far.
///
/// An emulated PC that could not calibrate its TSC has only the timer's tick for a clock.
fn let_the_clock_move() {
    let now = SystemTime::now();
    while SystemTime::now() == now {}
}

#[track_caller]
fn assert_holds(file: &File, expected: &[u8]) {
    assert_eq!(file.metadata().unwrap().len(), expected.len() as u64);
    let data = maplefs_selftests::read(file, 0..expected.len() as u64);
    if data != expected {
        let at = data.iter().zip(expected).position(|(a, b)| a != b);
        panic!("the file differs at byte {at:?}");
    }
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: io::Result<T>, errno: i32) {
    assert_eq!(result.expect_err("an error").raw_os_error(), Some(errno));
}

fn main() -> ExitCode {
    let groups = [
        ("calls", calls::TESTS),
        ("names", names::TESTS),
        ("xattrs", xattrs::TESTS),
        ("space", space::TESTS),
        ("mappings", mappings::TESTS),
        ("eviction", eviction::TESTS),
        ("failures", failures::TESTS),
        ("machine", machine::TESTS),
        ("races", races::TESTS),
        ("large", eviction::large::TESTS),
        ("injection", failures::injection::TESTS),
    ];
    let wanted = |name: &str| env::args().skip(1).any(|argument| argument == name);
    let runs: Vec<_> = groups
        .iter()
        .flat_map(|(group, tests)| {
            tests
                .iter()
                .filter(|test| wanted(group) || wanted(test.name))
        })
        .flat_map(|test| test.kinds.iter().map(move |&kind| (test, kind)))
        .collect();
    if runs.is_empty() {
        eprintln!(
            "usage: maplefs-test TEST|{}...",
            groups.map(|group| group.0).join("|")
        );
        return ExitCode::from(2);
    }

    report(
        &runs,
        |(test, kind)| format!("{} on {kind:?}", test.name),
        |(test, kind)| (test.run)(*kind),
    )
}
