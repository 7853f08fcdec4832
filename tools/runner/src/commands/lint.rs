// SPDX-License-Identifier: GPL-2.0

//! `make lint`.

use super::dist::project_files;
use crate::machine::{kbuild, worth_showing};
use crate::process::{file_name, make, note, read_lossy, Run};
use crate::setup::{build_folder, packages};
use crate::{cmd, Flavor, Kernel, Target};
use anyhow::{ensure, Result};
use std::fs;

const STRICT: [&str; 4] = ["-k", "CLIPPY=1", "KRUSTFLAGS=-Dwarnings", "KCFLAGS=-Werror"];

/// Compiles what only a drop-in kernel has, in a folder of its own.
fn clippy_on_dropin() -> Result<()> {
    let target = Target::new(Target::from_settings()?.arch, Flavor::Dropin);
    let kernel = Kernel::get(target)?;
    let output = build_folder(&format!("lint-{}", file_name(&kernel.folder)))?.join("dropin");
    fs::create_dir_all(&output)?;
    let rules = "include $(MAPLE_RS)/rust/dropin/Makefile\n\
                 include $(MAPLE_RS)/rust/dropin/truncate/Makefile\n";
    fs::write(output.join("Kbuild"), rules)?;
    let mut kbuild = make();
    kbuild.args(["-s", "-C"]).arg(&kernel.folder).args(STRICT);
    kbuild.arg(format!("ARCH={}", target.arch));
    kbuild.arg(format!("M={}", output.display()));
    kbuild.args(["maple_rs.o", "truncate_rs.o", "truncate_rs_helpers.o"]);
    kbuild.run_filtered(worth_showing())
}

/// Runs every check, and then fails if any did.
pub fn lint() -> Result<u8> {
    packages::need(&[
        ("shellcheck", "shellcheck"),
        ("pyflakes3", "pyflakes3"),
        ("mypy", "mypy"),
    ])?;
    let files = project_files()?;
    let ending = |ends: &'static [&str]| {
        let wanted = move |file: &&String| ends.iter().any(|end| file.ends_with(end));
        files.iter().filter(wanted)
    };
    let kernel_clippy = || {
        let kernel = Kernel::get(Target::from_settings()?)?;
        let output = build_folder(&format!("lint-{}", file_name(&kernel.folder)))?;
        kbuild(&kernel, &output)
            .args(STRICT)
            .run_filtered(worth_showing())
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
    let python = || {
        cmd!("pyflakes3").args(ending(&[".py"])).run()?;
        // gdb's module exists only inside gdb, and the script of that name is not it.
        let mut mypy = cmd!("mypy", "--strict", "--explicit-package-bases");
        mypy.args(["--ignore-missing-imports", "--allow-subclassing-any"]);
        mypy.args(["--cache-dir=/dev/null", "--no-error-summary"]);
        mypy.args(ending(&[".py"])).run()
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
    let checks: [(&str, &dyn Fn() -> Result<()>); 7] = [
        ("licence lines", &licensed),
        ("rustfmt", &|| {
            cmd!("rustfmt", "--check").args(ending(&[".rs"])).run()
        }),
        ("shellcheck", &|| {
            cmd!("shellcheck", "--shell=dash")
                .args(ending(&[".sh", ".ci/run"]))
                .run()
        }),
        ("pyflakes and mypy", &python),
        ("clippy on the host", &|| {
            cmd!("cargo").args(host_clippy).run()
        }),
        ("clippy on the modules", &kernel_clippy),
        (
            "clippy on the built-in tree and truncation",
            &clippy_on_dropin,
        ),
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
