// SPDX-License-Identifier: GPL-2.0

//! Programs for the guests: Debian's, crates' and this project's own.

use super::{apt::Apt, build_folder, cache, packages};
use crate::process::{file_name, note, on_path, Run};
use crate::{cmd, Arch, Kernel};
use anyhow::{ensure, Context, Result};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{fs, process::Command};

const FSX: &str = "0.3.2";
const DRGN: &str = "0.3.0";

/// Gets a program for a kernel's guests. The result is a file for their `/bin`, or a folder
/// to lay over their root.
pub fn get(name: &str, kernel: &Kernel) -> Result<PathBuf> {
    for_arch(name, kernel.target.arch)
}

/// Like [`get`], before there is a kernel.
pub fn for_arch(name: &str, arch: Arch) -> Result<PathBuf> {
    match name {
        "busybox" => from_debian("busybox-static", None, name, arch),
        "drgn" => drgn(),
        "fio" | "stress-ng" => from_debian(name, None, name, arch),
        "getconf" => from_debian("libc-bin", None, name, arch),
        "mkfs.btrfs" => from_debian("btrfs-progs", None, name, arch),
        "mkfs.ext4" => from_debian("e2fsprogs", None, name, arch),
        "mkfs.xfs" => from_debian("xfsprogs", None, name, arch),
        "stress-ng-trixie" => newer_stress_ng(arch),
        "fsx" => from_crate(name, FSX, arch),
        "mm-selftests" => super::mm_selftests::get(arch),
        _ => from_workspace(name, arch),
    }
}

/// Debian 12's stress-ng has no vma stressor. Where the mirror lacks a newer one, the test of that
/// stressor says that it was skipped.
fn newer_stress_ng(arch: Arch) -> Result<PathBuf> {
    static LACKING: Mutex<Vec<Arch>> = Mutex::new(Vec::new());

    let mut lacking = LACKING.lock().unwrap_or_else(PoisonError::into_inner);
    if !lacking.contains(&arch) {
        if let Ok(folder) = from_debian("stress-ng", Some("trixie"), "stress-ng", arch) {
            return Ok(folder);
        }
        note("the mirror lacks trixie's stress-ng; taking this release's");
        lacking.push(arch);
    }
    for_arch("stress-ng", arch)
}

/// drgn, for the host's Python and so for `ROOT=host`. Debian 12's is older than the maple tree.
fn drgn() -> Result<PathBuf> {
    const START: &str = r#"#!/guest/applets/sh
PYTHONPATH=/guest/lib/drgn${PYTHONPATH:+:$PYTHONPATH} exec /usr/bin/python3 -m drgn "$@"
"#;
    packages::need(&[("python3-pip", "pip3")])?;
    let python = cmd!("/usr/bin/python3", "--version").read()?;
    cache::fresh_entry(&format!("drgn-{DRGN}-{}", cache::key([python])), |root| {
        let mut pip = cmd!("/usr/bin/python3", "-m", "pip", "install");
        pip.args(["--only-binary=:all:", "--target"]);
        pip.arg(root.join("lib/drgn"));
        pip.arg(format!("drgn=={DRGN}")).step("downloading drgn")?;
        fs::create_dir(root.join("bin"))?;
        fs::write(root.join("bin/drgn"), START)?;
        cmd!("chmod", "+x", root.join("bin/drgn")).run()
    })
}

fn triple(arch: Arch) -> String {
    format!("{}-unknown-linux-gnu", arch.cpu())
}

/// A cargo subcommand that makes static programs for `arch`.
fn cargo(subcommand: &str, arch: Arch) -> Result<Command> {
    packages::need_gcc(arch)?;
    let mut flags = vec![
        "-Ctarget-feature=+crt-static".to_owned(),
        "-Cstrip=symbols".into(),
    ];
    if arch.is_foreign() {
        flags.push(format!("-Clinker={}", arch.gcc()));
        // Any other toolchain is expected to have the target, as from `rustup target add`.
        if let Some(package) = packages::rust_library() {
            let name = format!("rust-{}-{}", arch.debian(), cache::key([&package]));
            let root = cache::fresh_entry(&name, |root| {
                Apt::new(arch.debian(), None)?.unpack(&package, root)
            })?;
            flags.push(format!("--sysroot={}/usr", root.display()));
        }
    }
    let mut command = cmd!("cargo", subcommand, "--target", triple(arch));
    command.env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
    Ok(command)
}

fn from_workspace(name: &str, arch: Arch) -> Result<PathBuf> {
    let output = build_folder("programs")?;
    let mut build = cargo("build", arch)?;
    build.args(["--quiet", "--profile=guest", "--workspace", "--bin", name]);
    build.arg("--target-dir").arg(&output).run()?;
    Ok(output.join(triple(arch)).join("guest").join(name))
}

fn from_crate(name: &str, version: &str, arch: Arch) -> Result<PathBuf> {
    let root = cache::fresh_entry(&format!("{name}-{version}-{}", arch.debian()), |root| {
        let mut install = cargo("install", arch)?;
        install
            .arg(format!("{name}@{version}"))
            .args(["--locked", "--root"])
            .arg(root);
        install.env("CARGO_PROFILE_RELEASE_OPT_LEVEL", "1");
        install.step(&format!("building {name} for {}", arch.debian()))
    })?;
    Ok(root.join("bin").join(name))
}

/// A program of a Debian package, with the shared libraries that it loads and nothing else.
fn from_debian(package: &str, suite: Option<&str>, program: &str, arch: Arch) -> Result<PathBuf> {
    let name: Vec<_> = [program]
        .into_iter()
        .chain(suite)
        .chain([arch.debian()])
        .collect();
    cache::fresh_entry(&name.join("-"), |root| {
        let unpacked = tempfile::tempdir_in(root)?;
        let (from, folders) = if packages::have_apt() {
            Apt::new(arch.debian(), suite)?.unpack_with_dependencies(package, unpacked.path())?;
            (unpacked.path(), format!("lib/{}-linux-gnu", arch.cpu()))
        } else {
            ensure!(
                !arch.is_foreign() && on_path(program),
                "there is no apt here to fetch {package} for {arch} with"
            );
            (Path::new("/"), "lib64".to_owned())
        };
        let binary = find(from, "bin", program).or_else(|_| find(from, "sbin", program))?;
        fs::create_dir(root.join("bin"))?;
        fs::copy(&binary, root.join("bin").join(program))?;

        // The loader has a fixed place, and looks for libraries in its own system's folder.
        let loaders = if arch == Arch::Arm64 { "lib" } else { "lib64" };
        fs::create_dir_all(root.join(&folders))?;
        fs::create_dir_all(root.join(loaders))?;
        let mut pending = needed(&binary)?;
        while let Some(name) = pending.pop() {
            let is_loader = name.starts_with("ld-") || name.starts_with("ld64");
            let copy = root
                .join(if is_loader { loaders } else { &folders })
                .join(&name);
            if !copy.exists() {
                fs::copy(find(from, &folders, &name)?, &copy)?;
                pending.extend(needed(&copy)?);
            }
        }
        Ok(())
    })
}

/// Finds a file in or below `folder`, which may be under `usr`.
fn find(root: &Path, folder: &str, name: &str) -> Result<PathBuf> {
    let mut folders = vec![root.join(folder), root.join("usr").join(folder)];
    folders.retain(|folder| folder.is_dir());
    ensure!(!folders.is_empty(), "no package has {name}");
    let found = cmd!("find", "-H")
        .args(folders)
        .args(["-name", name])
        .read()?;
    let first = found.lines().min_by_key(|path| path.len());
    Ok(first
        .with_context(|| format!("no package has {name}"))?
        .into())
}

/// The libraries that an ELF file names.
fn needed(file: &Path) -> Result<Vec<String>> {
    let dynamic = cmd!("llvm-readelf", "--dynamic", file).read()?;
    let name = |line: &str| {
        let name = line.split_once("Shared library: [")?.1.strip_suffix(']')?;
        Some(file_name(Path::new(name)))
    };
    Ok(dynamic.lines().filter_map(name).collect())
}
