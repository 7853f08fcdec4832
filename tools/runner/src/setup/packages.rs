// SPDX-License-Identifier: GPL-2.0

//! The system packages that the build needs. They are named before they are installed, and
//! nothing is ever removed.

use super::apt::{codename, Apt};
use super::cache;
use crate::process::{note, on_path, Run};
use crate::{cmd, Arch};
use anyhow::{ensure, Result};
use std::{path::PathBuf, process::Command};

/// A Debian package, and the program by which it is known where there is no apt (none, for
/// a library).
pub type Package = (&'static str, &'static str);

/// What building a kernel takes.
pub const COMPILERS: &[Package] = &[
    ("clang", "clang"),
    ("lld", "ld.lld"),
    ("llvm", "llvm-nm"),
    ("libclang-dev", ""),
    ("rustc", "rustc"),
    ("cargo", "cargo"),
    ("rust-src", ""),
    ("rust-clippy", "clippy-driver"),
    ("rustfmt", "rustfmt"),
    ("gcc", "gcc"),
    ("libc6-dev", ""),
    ("libelf-dev", ""),
    ("libssl-dev", ""),
    ("flex", "flex"),
    ("bison", "bison"),
    ("bc", "bc"),
    ("perl", "perl"),
    ("patch", "patch"),
    ("kmod", "depmod"),
    ("xz-utils", "xz"),
    ("ca-certificates", ""),
];

/// Debian 12's default compilers are too old; it has newer ones under other names.
fn local_name(package: &str) -> &str {
    match (codename().as_str(), package) {
        ("bookworm", "clang") => "clang-22",
        ("bookworm", "lld") => "lld-22",
        ("bookworm", "llvm") => "llvm-22",
        ("bookworm", "libclang-dev") => "libclang-22-dev",
        ("bookworm", "rustc") => "rustc-web",
        ("bookworm", "cargo") => "cargo-web",
        ("bookworm", "rust-src") => "rust-web-src",
        ("bookworm", "rust-clippy") => "rust-web-clippy",
        ("bookworm", "rustfmt") => "rustfmt-web",
        ("bookworm", "libstd-rust-dev") => "libstd-rust-web-dev",
        _ => package,
    }
}

/// Where the LLVM tools are under their plain names.
pub(super) fn llvm_folder() -> PathBuf {
    let folder = PathBuf::from("/usr/lib").join(local_name("llvm"));
    folder.join("bin")
}

/// Whether this system installs packages with apt.
pub fn have_apt() -> bool {
    on_path("apt-get") && on_path("dpkg-query")
}

/// The installed version of a package.
fn version(name: &str) -> Option<String> {
    let format = "${db:Status-Status} ${Version}\n";
    let answer = cmd!("dpkg-query", "-W", "-f", format, name).read().ok()?;
    let mut lines = answer.lines();
    lines.find_map(|line| Some(line.strip_prefix("installed ")?.to_owned()))
}

/// The package of Rust's standard library, as `NAME=VERSION`, if Debian's is installed.
pub(super) fn rust_library() -> Option<String> {
    let name = local_name("libstd-rust-dev");
    Some(format!("{name}={}", version(name)?))
}

fn missing(packages: &[Package]) -> Result<Vec<&'static str>> {
    let format = "${Package} ${db:Status-Status}\n";
    let names = packages.iter().map(|(name, _)| local_name(name));
    // Its status only says that some name is unknown to it.
    let states = cmd!("dpkg-query", "-W", "-f", format)
        .args(names.clone())
        .output()?;
    let states = String::from_utf8_lossy(&states.stdout);
    let installed = |name: &str| states.lines().any(|l| l == format!("{name} installed"));
    Ok(names.filter(|name| !installed(name)).collect())
}

/// Installs those of `packages` that are missing; without apt, lists them in an error.
pub fn need(packages: &[Package]) -> Result<()> {
    if !have_apt() {
        let absent = |(_, program): &Package| !program.is_empty() && !on_path(program);
        let wanted = packages.iter().filter(|p| absent(p) || p.1.is_empty());
        ensure!(
            !packages.iter().any(absent),
            "there is no apt here; please install your system's equivalents of: {}",
            wanted.map(|p| p.0).collect::<Vec<_>>().join(" ")
        );
        return Ok(());
    }
    if missing(packages)?.is_empty() {
        return Ok(());
    }
    let _lock = cache::lock(&cache::folder()?.join("packages"))?;
    match missing(packages)?.as_slice() {
        [] => Ok(()),
        names => install(names),
    }
}

fn install(names: &[&str]) -> Result<()> {
    note(&format!(
        "these packages will be installed: {}",
        names.join(" ")
    ));
    // QEMU's packages must all be of one version, and apt would otherwise remove the newer.
    let backported = |name| version(name).is_some_and(|version| version.contains("~bpo"));
    let from_backports = names.iter().any(|name| name.starts_with("qemu"))
        && ["qemu-utils", "qemu-system-common"]
            .into_iter()
            .any(backported);
    let backports = codename() + "-backports";
    let private = from_backports.then(|| Apt::new("amd64", Some(&backports)));
    let private = private.transpose()?;

    let mut install = apt_get_as_root()?;
    install.args(["install", "-y", "--no-remove", "--no-install-recommends"]);
    if let Some(apt) = &private {
        install.args(apt.options()).args(["-t", &backports]);
        install.args(["-oDir::Cache::pkgcache=", "-oDir::Cache::srcpkgcache="]);
    } else if let Err(error) = apt_get_as_root()?
        .arg("update")
        .step("updating apt's lists")
    {
        // One unreachable third-party source fails the update, and need not stop us.
        eprintln!("warning: {error}");
    }
    install.args(names).step("installing packages")
}

fn apt_get_as_root() -> Result<Command> {
    let mut command = cmd!("env");
    if cmd!("id", "-u").read()? != "0" {
        ensure!(
            on_path("sudo"),
            "there is no sudo; please install them as root"
        );
        // Ask for the password now, before a progress line can cover the prompt.
        cmd!("sudo", "true").run()?;
        command = cmd!("sudo", "env");
    }
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get"]);
    command.arg("-oDPkg::Lock::Timeout=600");
    Ok(command)
}

/// Installs what boots a kernel for `arch`.
pub fn need_emulator(arch: Arch) -> Result<()> {
    match arch {
        Arch::X86_64 => need(&[("qemu-system-x86", "qemu-system-x86_64")]),
        Arch::Powerpc => need(&[("qemu-system-ppc", "qemu-system-ppc64")]),
        Arch::Arm64 => need(&[("qemu-system-arm", "qemu-system-aarch64")]),
        Arch::Um => Ok(()),
    }
}

/// Installs [`Arch::gcc`] and its C library.
pub fn need_gcc(arch: Arch) -> Result<()> {
    match arch {
        Arch::X86_64 | Arch::Um => Ok(()),
        Arch::Powerpc => need(&[
            ("gcc-powerpc64le-linux-gnu", "powerpc64le-linux-gnu-gcc"),
            ("libc6-dev-ppc64el-cross", ""),
        ]),
        Arch::Arm64 => need(&[
            ("gcc-aarch64-linux-gnu", "aarch64-linux-gnu-gcc"),
            ("libc6-dev-arm64-cross", ""),
        ]),
    }
}
