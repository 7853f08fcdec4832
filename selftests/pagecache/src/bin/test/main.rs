// SPDX-License-Identifier: GPL-2.0

//! Tests of the pipeline under Linux's page cache: `pagecache-test GROUP...`, which prints TAP.
//!
//! `selftests/pagecache/prepare.sh` sets the guest up.

mod calls;
mod cgroup;
mod differential;
mod races;
mod subject;

use maplefs_selftests::{tap, Mount};
use pagecache_selftests::has_large_folios;
use std::{env, fs, process};

/// What a test runs on.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Ext4,
    Ext4Large,
    Tmpfs,
    TmpfsLarge,
}

impl Kind {
    const ALL: &[Self] = &[Self::Ext4, Self::Ext4Large, Self::Tmpfs, Self::TmpfsLarge];
    const SMALL: &[Self] = &[Self::Ext4, Self::Tmpfs];
    const LARGE: &[Self] = &[Self::Ext4Large, Self::TmpfsLarge];
    const EXT4: &[Self] = &[Self::Ext4];

    fn is_large(self) -> bool {
        matches!(self, Self::Ext4Large | Self::TmpfsLarge)
    }

    fn is_tmpfs(self) -> bool {
        matches!(self, Self::Tmpfs | Self::TmpfsLarge)
    }

    fn mount(self) -> Mount {
        skip_unless(!self.is_large() || has_large_folios());
        let mount = match self {
            Self::Tmpfs => Mount::new("tmpfs", ""),
            Self::TmpfsLarge => Mount::new("tmpfs", "huge=within_size"),
            // A write to the RAM disk is then over when it has been submitted.
            _ => Mount::on_device("/dev/ram0", "ext4", "dioread_lock,noinit_itable"),
        };
        let mount = mount.expect("mount");
        // The disk still has what earlier tests left on it.
        for entry in fs::read_dir(&mount.folder).expect("list").flatten() {
            if entry.path().is_file() {
                fs::remove_file(entry.path()).expect("unlink");
            }
        }
        mount
    }
}

fn skip_unless(possible: bool) {
    if !possible {
        process::exit(tap::SKIPPED);
    }
}

/// A test's name, the kinds of mount that it runs on, and the test.
type Test = (&'static str, &'static [Kind], fn(Kind));

fn main() -> process::ExitCode {
    let groups = [
        ("calls", calls::TESTS),
        ("differential", differential::TESTS),
        ("races", races::TESTS),
    ];
    let group = |name: String| groups.iter().find(|group| group.0 == name);
    let chosen: Option<Vec<_>> = env::args().skip(1).map(group).collect();
    let Some(chosen) = chosen.filter(|chosen| !chosen.is_empty()) else {
        eprintln!("usage: pagecache-test calls|differential|races...");
        return process::ExitCode::from(2);
    };
    let runs: Vec<_> = (chosen.iter().flat_map(|group| group.1))
        .flat_map(|&(name, kinds, run)| kinds.iter().map(move |&kind| (name, kind, run)))
        .collect();
    tap::report(
        &runs,
        |(name, kind, _)| format!("{name} on {kind:?}"),
        |(_, kind, run)| run(*kind),
    )
}

/// A number from the environment, for a longer run.
fn setting(name: &str, default: u64) -> u64 {
    env::var(name).map_or(default, |text| text.parse().expect(name))
}
