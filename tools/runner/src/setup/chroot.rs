// SPDX-License-Identifier: GPL-2.0

//! Debian 13 in the cache: one with its own compilers and its backported kernel, and one to boot.

use super::{apt, cache, packages};
use crate::cmd;
use crate::process::{read_lossy, Run};
use anyhow::{ensure, Result};
use std::path::{Path, PathBuf};
use std::{fs, process::Command};

const SUITE: &str = "trixie";
const PREPARE: [&str; 2] = ["selftests/debian/prepare.sh", "scripts/debian-rust.sh"];
const INSTALL: &str = "selftests/debian/install.sh";

fn need_debootstrap() -> Result<()> {
    ensure!(
        cmd!("id", "-u").read()? == "0",
        "a chroot needs root; run this with sudo"
    );
    packages::need(&[("debootstrap", "debootstrap")])
}

fn bootstrap(root: &Path, mirror: &str) -> Result<()> {
    cmd!("unshare", "--mount", "debootstrap", "--variant=minbase")
        .args([SUITE.as_ref(), root.as_os_str(), mirror.as_ref()])
        .step("installing Debian 13")?;
    let options = root.join("etc/dpkg/dpkg.cfg.d/quick");
    Ok(fs::write(options, "force-unsafe-io\n")?)
}

/// Returns the root folder of a Debian that boots with systemd.
pub fn system() -> Result<PathBuf> {
    need_debootstrap()?;
    let name = format!(
        "debian-system-{}",
        cache::key([SUITE, &read_lossy(INSTALL)])
    );
    cache::fresh_entry(&name, |root| {
        bootstrap(root, &apt::mirror()?)?;
        cmd!("cp", "--parents", "/etc/hosts", "/etc/resolv.conf", root).run()?;
        cmd!("cp", INSTALL, root.join("root")).run()?;
        enter(root, "/root/install.sh").step("installing systemd, a JVM and a compiler")
    })
}

/// Returns the root folder of a Debian that is ready to build Rust modules.
pub fn debian() -> Result<PathBuf> {
    need_debootstrap()?;
    let name = format!("debian-{SUITE}-{}", cache::key(PREPARE.map(read_lossy)));
    cache::entry(&name, |root| {
        let mirror = apt::mirror()?;
        let sources = root.join("etc/apt/sources.list.d/backports.list");
        if !sources.exists() {
            bootstrap(root, &mirror)?;
            fs::write(sources, format!("deb {mirror} {SUITE}-backports main\n"))?;
        }
        cmd!("cp", "--parents", "/etc/hosts", "/etc/resolv.conf", root).run()?;
        cmd!("cp", "-t", root.join("root")).args(PREPARE).run()?;
        enter(root, "/root/prepare.sh").step("preparing its kernel for Rust modules (5 minutes)")
    })
}

/// The command that runs `script` inside `root`, with nothing of this system's environment.
pub fn enter(root: &Path, script: &str) -> Command {
    let mut command = cmd!("unshare", "--pid", "--kill-child", "--mount-proc");
    command.arg("--root").arg(root).args(["env", "-i"]);
    command.args(["PATH=/usr/sbin:/usr/bin", "HOME=/root", "sh", script]);
    command
}
