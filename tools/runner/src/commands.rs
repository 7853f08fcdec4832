// SPDX-License-Identifier: GPL-2.0

//! The make targets, but for the tests and benchmarks. Each returns its exit status.

use crate::machine::kbuild;
use crate::process::{file_name, note, read_lossy, Run};
use crate::setup::{build_folder, cache, packages};
use crate::{cmd, settings, Guest, Kernel, Machine, Target};
use anyhow::{ensure, Context, Result};
use std::io::{self, IsTerminal};
use std::{fs, path::Path};

/// `make exec`: runs `CMD` in a guest.
pub fn exec() -> Result<u8> {
    let command = settings::get("CMD").context("say what to run: make exec CMD='uname -a'")?;
    run_script(&settings::undouble_dollars(&command))
}

fn run_script(script: &str) -> Result<u8> {
    let guest = Guest::from_settings("exec")?;
    let outcome = guest.run(&Machine::from_settings()?, script)?;
    let status = outcome.status()?;
    if status != 0 {
        note(&format!(
            "the command failed with status {status}; the kernel's log ends:"
        ));
        eprintln!("{}", outcome.recent_log());
    }
    Ok(status)
}

/// `make shell`: a shell in a guest, which reads its commands from standard input.
pub fn shell() -> Result<u8> {
    if !io::stdin().is_terminal() {
        return run_script(&io::read_to_string(io::stdin())?);
    }
    let guest = Guest::from_settings("shell")?;
    let machine = Machine::from_settings()?;
    note("booting; `exit` ends the guest");
    guest.interact(&machine)?.status()
}

/// `make replay`: replays `TRACE` through `/dev/maple_rs`.
pub fn replay() -> Result<u8> {
    let trace = settings::get("TRACE").context("say which trace: make replay TRACE=file")?;
    let text = fs::read(if trace == "-" { "/dev/stdin" } else { &trace });
    let text = match text {
        Ok(text) => text,
        Err(error) => {
            eprintln!("{trace}: {error}");
            return Ok(2);
        }
    };
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join("trace");
    fs::write(&copy, text)?;

    let mut guest = Guest::from_settings("replay")?;
    guest.memory = settings::parse("MEMORY")?.unwrap_or(2048);
    guest.files = vec!["samples/device/replay.sh".into(), copy];
    let machine = Machine::build(Target::from_settings()?, &["device"])?;
    guest.run(&machine, "sh replay.sh trace")?.status()
}

/// `make paths`: prints the assignments with which a shell builds other modules.
pub fn paths() -> Result<u8> {
    let paths = Machine::from_settings()?.paths();
    for (name, value) in &paths {
        println!("{name}={}", shlex::try_quote(value)?);
    }
    println!("export {}", paths.map(|(name, _)| name).join(" "));
    Ok(0)
}

/// `make cache`: shows the cache, or with `CLEAR` empties it.
pub fn cache() -> Result<u8> {
    if settings::flag("CLEAR") {
        cache::clear()?;
    }
    cache::show()?;
    Ok(0)
}

/// The project's own files, also where there is no git.
pub fn project_files() -> Result<Vec<String>> {
    let mut find = cmd!("find", ".", "(", "-path", "./build", "-o", "-name", "target", "-o");
    find.args([
        "-name", ".git", ")", "-prune", "-o", "-type", "f", "-printf", "%P\n",
    ]);
    let listed = if Path::new(".git").exists() {
        cmd!(
            "git",
            "ls-files",
            "--cached",
            "--others",
            "--exclude-standard"
        )
        .read()?
    } else {
        find.read()?
    };
    let present = listed.lines().filter(|file| Path::new(file).exists());
    Ok(present.map(str::to_owned).collect())
}

/// `make lint`: runs every check, and then fails if any did.
pub fn lint() -> Result<u8> {
    packages::need(&[("shellcheck", "shellcheck")])?;
    let files = project_files()?;
    let ending = |ends: &'static [&str]| {
        let wanted = move |file: &&String| ends.iter().any(|end| file.ends_with(end));
        files.iter().filter(wanted)
    };
    let kernel_clippy = || {
        let kernel = Kernel::get(Target::from_settings()?)?;
        let output = build_folder(&format!("lint-{}", file_name(&kernel.folder)))?;
        let strict = ["-k", "CLIPPY=1", "KRUSTFLAGS=-Dwarnings", "KCFLAGS=-Werror"];
        kbuild(&kernel, &output).args(strict).run()
    };
    let licensed = || {
        let sources = ending(&[
            ".rs", ".c", ".h", ".sh", ".py", ".mk", ".config", "Kbuild", "Makefile",
        ]);
        let bare = sources.filter(|file| !read_lossy(file).contains("SPDX-License-Identifier"));
        let bare: Vec<_> = bare.collect();
        ensure!(bare.is_empty(), "no SPDX line in {bare:?}");
        Ok(())
    };
    let host_clippy = [
        "clippy",
        "-q",
        "--workspace",
        "--all-targets",
        "--keep-going",
        "--",
        "-Dwarnings",
    ];
    let checks: [(&str, &dyn Fn() -> Result<()>); 5] = [
        ("licence lines", &licensed),
        ("rustfmt", &|| {
            cmd!("rustfmt", "--check").args(ending(&[".rs"])).run()
        }),
        ("shellcheck", &|| {
            cmd!("shellcheck", "--shell=dash")
                .args(ending(&[".sh", ".ci/run"]))
                .run()
        }),
        ("clippy on the host", &|| {
            cmd!("cargo").args(host_clippy).run()
        }),
        ("clippy on the modules", &kernel_clippy),
    ];

    let mut failed = Vec::new();
    for (name, check) in checks {
        note(name);
        if let Err(error) = check() {
            eprintln!("{error:#}");
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "lint failed: {}", failed.join(", "));
    Ok(0)
}
