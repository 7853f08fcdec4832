// SPDX-License-Identifier: GPL-2.0

//! The make targets for working on the project: `gdb`, `doc`, `rust-analyzer` and `dist`.

use crate::commands::project_files;
use crate::machine::kbuild;
use crate::process::{note, read_lossy, Run};
use crate::setup::{build_folder, packages};
use crate::{cmd, settings, Accel, Arch, Guest, Machine, Target};
use anyhow::{ensure, Context, Result};
use std::os::unix::process::CommandExt;
use std::{env, fs};

/// Writes the gdb commands that load the modules' symbols, and then runs into gdb's breakpoint.
const LIST_SYMBOLS: &str = r#"
for folder in /sys/module/*/sections; do
    module=${folder%/*}
    printf 'add-symbol-file %s.ko' "${module##*/}"
    for section in "$folder"/.[a-z]* "$folder"/_*; do
        [ -f "$section" ] && printf ' -s %s %s' "${section##*/}" "$(cat "$section")"
    done
    echo
done >&2
sleep 1
sync
exec 2>&1
"#;

/// `make gdb`: boots under gdb, and stops when the modules are loaded. `continue` runs `CMD`.
pub fn gdb() -> Result<u8> {
    let (package, gdb) = match Target::from_settings()?.arch {
        Arch::X86_64 => ("gdb", "gdb"),
        Arch::Powerpc => ("gdb-multiarch", "gdb-multiarch"),
        Arch::Um => anyhow::bail!("`make gdb` needs QEMU: use ARCH=x86_64 or ARCH=powerpc"),
    };
    packages::need(&[(package, gdb)])?;
    env::set_var("DEBUG_INFO", "1");
    let machine = Machine::from_settings()?;
    let mut guest = Guest::from_settings("gdb")?;
    guest.accel = Accel::Tcg;
    guest.cmdline.push("nokaslr".into());
    let command = settings::get("CMD").unwrap_or("while sleep 60; do :; done".into());
    let script = LIST_SYMBOLS.to_owned() + &settings::undouble_dollars(&command);

    let folder = build_folder("gdb")?;
    let stub = guest.gdb_stub(&machine, &script, &folder)?;
    let modules = machine.root.path().join("lib/modules");
    cmd!("find", modules, "-name", "*.ko", "-exec", "cp", "-t", folder, "{}", "+").run()?;

    let mut debugger = cmd!(gdb, "-q", machine.kernel.folder.join("vmlinux"));
    debugger.arg("-x").arg(fs::canonicalize("scripts/gdb.py")?);
    let (connect, enter) = (
        format!("target remote | exec {stub}"),
        format!("cd {}", folder.display()),
    );
    let steps = ["set confirm off", "set pagination off", &enter, &connect];
    let stop = ["thbreak sync_bdevs", "continue", "source stderr"];
    debugger.args(steps.iter().chain(&stop).flat_map(|step| ["-ex", step]));
    drop(machine);
    note("`continue` runs the guest; its output and console are files in build/gdb/");
    // gdb takes this process's place, since ^C is meant for it alone.
    Err(debugger.exec()).context("cannot start gdb")
}

/// `make doc`: the API references of the kernel's crate and of the host's.
pub fn doc() -> Result<u8> {
    let machine = Machine::build(Target::from_settings()?, &["rust"])?;
    let output = build_folder("doc")?;
    let mut kernel = kbuild(&machine.kernel, &machine.modules);
    kernel
        .args(["ONLY=rust", &format!("DOC={}/kernel", output.display())])
        .run()?;
    cmd!(
        "cargo",
        "doc",
        "--quiet",
        "--no-deps",
        "--package=maple-rs",
        "--target-dir"
    )
    .arg(output.join("host"))
    .env("RUSTDOCFLAGS", "-Dwarnings")
    .run()?;
    for pages in ["kernel", "host/doc"] {
        println!("{}/{pages}/maple_rs/index.html", output.display());
    }
    Ok(0)
}

/// `make rust-analyzer`: describes the kernel-side crates in `rust-project.json`.
pub fn rust_analyzer() -> Result<u8> {
    packages::need(&[("python3", "python3")])?;
    let machine = Machine::build(Target::from_settings()?, &["rust"])?;
    kbuild(&machine.kernel, &machine.modules)
        .arg("kernel-rust-analyzer")
        .run()?;
    cmd!("python3", "scripts/rust-analyzer.py", machine.modules).run()?;
    println!("rust-project.json");
    Ok(0)
}

/// `make dist`: a tarball of the source.
pub fn dist() -> Result<u8> {
    let field = |file, start: &str| {
        let text = read_lossy(file);
        let value = text.lines().find_map(|line| line.strip_prefix(start));
        value.map(|value| value.trim_matches('"').to_owned())
    };
    let version = field("rust/Cargo.toml", "version = ").context("the crate has no version")?;
    ensure!(
        field("dkms.conf", "PACKAGE_VERSION=").as_ref() == Some(&version),
        "dkms.conf does not have the crate's version, {version}"
    );
    let name = format!("maple-rs-{version}");
    let tarball = build_folder("")?.join(format!("{name}.tar.gz"));
    cmd!("tar", "-czf", tarball, format!("--transform=s,^,{name}/,S"))
        .args(["--owner=0", "--group=0", "--numeric-owner", "--"])
        .args(project_files()?)
        .run()?;
    println!("{}", tarball.display());
    Ok(0)
}
