// SPDX-License-Identifier: GPL-2.0

//! Which variables each make target takes. One that is misspelt, wrong or of no use to the target is
//! refused here, before anything is built.

use crate::process::{file_name, list};
use crate::setup::{enter_project, options::chosen_fragments};
use crate::{settings, test, Arch, Flavor, Target};
use anyhow::{bail, ensure, Result};
use std::num::{NonZeroU32, NonZeroU64};
use std::path::Path;

const KERNEL: &str = "ARCH FLAVOR CONFIG KSRC MAPLE_RS_CACHE DEBUG_INFO";
const GUEST: &str = "MEMORY CPUS DISK CMDLINE PROGRAMS FILES SHARE TIMEOUT ALLOW LOG";
const TESTS: &str = "ONLY FILTER JOBS SEED EFFORT";
const MEASURING: &str = "MEMORY TIMEOUT LOG";
const WORKLOADS: &str = "FILTER SIZES IMPLEMENTATIONS ROUNDS OPERATIONS";

/// The targets, each with its variables.
const TARGETS: &[(&str, &[&str])] = &[
    ("exec", &[KERNEL, GUEST, "ONLY ROOT CMD"]),
    ("shell", &[KERNEL, GUEST, "ONLY ROOT"]),
    ("replay", &[KERNEL, GUEST, "ONLY ROOT TRACE"]),
    (
        "gdb",
        &[
            KERNEL,
            "ONLY ROOT CMD MEMORY CPUS DISK CMDLINE PROGRAMS FILES SHARE",
        ],
    ),
    ("test", &[KERNEL, GUEST, TESTS]),
    ("test-all", &[KERNEL, GUEST, TESTS, "PART"]),
    ("torture", &[KERNEL, GUEST, "ONLY MINUTES SEED VALIDATE"]),
    ("test-debian", &["MAPLE_RS_CACHE LOG PART"]),
    ("run", &[KERNEL, MEASURING]),
    ("bench", &[KERNEL, MEASURING, WORKLOADS, "METERS BASE"]),
    ("profile", &[KERNEL, MEASURING, WORKLOADS]),
    (
        "bench-trace",
        &[MEASURING, "ARCH CONFIG KSRC MAPLE_RS_CACHE TRACE ROUNDS"],
    ),
    ("bench-report", &["FROM BASE"]),
    ("bench-docs", &["FROM"]),
    ("paths", &[KERNEL, "ONLY"]),
    ("lint", &[KERNEL, "ONLY"]),
    ("doc", &[KERNEL]),
    ("rust-analyzer", &[KERNEL]),
    ("cache", &["MAPLE_RS_CACHE CLEAR"]),
    ("modules", &["KDIR BUILD ARCH ONLY DEBUG_INFO"]),
    ("modules_install", &["KDIR BUILD ARCH ONLY"]),
];

/// What cargo, kbuild and the other programs read. A `*` stands for any text.
const FOR_OTHERS: &str =
    "PATH HOME SHELL TMPDIR TERM LANG LC_* XDG_* NO_COLOR LD_* *_proxy *_PROXY \
    MAKE* CARGO* RUST* CLIPPY* BINDGEN* LIBCLANG_PATH LOOM_* WEAKEN QEMU_* CCACHE_* \
    V W C CC CFLAGS LLVM* HOST* KBUILD_* KCONFIG_* K*FLAGS INSTALL_* SOURCE_DATE_EPOCH \
    MAPLE_RS MODULES BENCH_SUITES";

/// Refuses the settings that `command` would get wrong or ignore.
pub fn check(command: &str) -> Result<()> {
    enter_project()?;
    let of_suites = test::settings_of_suites()?;
    let taken_by = |target: &str| {
        let groups = TARGETS.iter().filter(|row| row.0 == target);
        let groups = groups.flat_map(|row| row.1);
        let mut names: Vec<_> = groups.flat_map(|group| group.split(' ')).collect();
        if matches!(target, "test" | "test-all") {
            names.extend(of_suites.iter().map(String::as_str));
        }
        names
    };
    let goals = settings::words("MAPLE_RS_GOALS")?;
    let goals = goals.iter().map(String::as_str).chain([command]);
    let taken: Vec<_> = goals.flat_map(taken_by).collect();

    let mut given = settings::given();
    given.extend(settings::get("FLAVOUR").map(|_| "FLAVOUR".to_owned()));
    for name in given.iter().filter(|name| !taken.contains(&name.as_str())) {
        let targets = TARGETS.iter().map(|row| row.0);
        let users = targets.filter(|target| taken_by(target).contains(&name.as_str()));
        let users = users.collect::<Vec<_>>().join(", ");
        // The cache is a property of the machine, which a script may name on every call.
        ensure!(
            users.is_empty() || name == "MAPLE_RS_CACHE",
            "`make {command}` would ignore {name}, which is for: {users}"
        );
        if users.is_empty() && !FOR_OTHERS.split_whitespace().any(|glob| fits(name, glob)) {
            let close = |known: &&&str| strsim::osa_distance(known, &name.to_uppercase()) <= 1;
            match taken.iter().find(close) {
                Some(known) => bail!("there is no setting {name}; did you mean {known}?"),
                None => bail!(
                    "there is no setting {name}; see `make help`. If it is for another program, \
                     put it in the environment"
                ),
            }
        }
    }
    taken_by(command).into_iter().try_for_each(check_value)?;

    let arch = || Target::from_settings().map(|target| target.arch);
    if command == "profile" && settings::get("ARCH").is_some() {
        ensure!(arch()? == Arch::Um, "`make profile` runs only on ARCH=um");
    }
    Ok(())
}

fn fits(name: &str, glob: &str) -> bool {
    match glob.split_once('*') {
        Some((start, end)) => name.starts_with(start) && name.ends_with(end),
        None => name == glob,
    }
}

/// Checks a value that would otherwise be read late, or by a program that takes anything.
fn check_value(name: &str) -> Result<()> {
    match name {
        "ARCH" => settings::parse::<Arch>(name).map(drop),
        "FLAVOR" => settings::parse::<Flavor>(name).map(drop),
        "CONFIG" => chosen_fragments().map(drop),
        "CMDLINE" | "PROGRAMS" | "FILES" => settings::words(name).map(drop),
        "CLEAR" | "LOG" | "VALIDATE" | "DEBUG_INFO" => settings::settle_flag(name),
        "CPUS" | "JOBS" | "MINUTES" | "EFFORT" => settings::parse::<NonZeroU32>(name).map(drop),
        "MEMORY" | "DISK" | "TIMEOUT" => settings::parse::<NonZeroU64>(name).map(drop),
        "SEED" => settings::parse::<u64>(name).map(drop),
        "ONLY" => check_folders(),
        "FILTER" | "METERS" | "IMPLEMENTATIONS" | "SIZES" => check_list(name),
        _ => Ok(()),
    }
}

fn check_folders() -> Result<()> {
    let mut known = ["rust", "samples", "selftests"].map(String::from).to_vec();
    for folder in list("samples", "")?.iter().chain(&list("selftests", "")?) {
        let has_modules = Path::exists(&folder.join("Kbuild"));
        known.extend(has_modules.then(|| file_name(folder)));
    }
    for word in settings::words("ONLY")? {
        let known_words = known.join(" ");
        ensure!(
            known.contains(&word),
            "ONLY={word} is none of: {known_words}"
        );
    }
    Ok(())
}

fn check_list(name: &str) -> Result<()> {
    let Some(text) = settings::get(name) else {
        return Ok(());
    };
    let mut words = text.split([',', ' ']).filter(|word| !word.is_empty());
    ensure!(
        words.clone().next().is_some(),
        "{name}={text} names nothing"
    );
    ensure!(
        name != "SIZES" || words.all(|word| word.parse::<NonZeroU32>().is_ok()),
        "{name}={text}: expected numbers of entries"
    );
    Ok(())
}
