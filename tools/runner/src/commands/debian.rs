// SPDX-License-Identifier: GPL-2.0

//! `make test-debian`: the tarball is built for Debian's own kernel, and loaded into it.
//! Then Debian boots on the drop-in.

use super::{cloud, dist::tarball};
use crate::process::{list, Run};
use crate::setup::{build_folder, cache, chroot, packages, programs};
use crate::{cmd, settings, Accel, Arch, Flavor, Guest, Kernel, Machine, Target};
use anyhow::{Context, Result};
use std::{fs, os::unix::fs::symlink};
use tempfile::TempDir;

/// Runs the parts that `PART` names, or both.
pub fn test_debian() -> Result<u8> {
    let parts = settings::choices("PART", &["modules", "cloud"])?;
    if parts.is_empty() || parts.contains(&"modules") {
        load_modules()?;
    }
    if parts.is_empty() || parts.contains(&"cloud") {
        cloud::boot_debian()?;
    }
    Ok(0)
}

/// Builds with make and with dkms in a chroot, and then boots its kernel.
fn load_modules() -> Result<()> {
    packages::need_emulator(Arch::X86_64)?;
    let debian = chroot::debian()?;
    let _lock = cache::lock(&debian)?;
    fs::copy(tarball()?, debian.join("root/maple-rs.tar.gz"))?;
    fs::copy("selftests/debian/build.sh", debian.join("root/build.sh"))?;
    chroot::enter(&debian, "/root/build.sh").run()?;

    let modules = list(debian.join("lib/modules"), "")?.pop();
    let modules = modules.context("Debian's kernel is not installed")?;
    let objects = TempDir::new_in(build_folder("guests")?)?;
    let kernel = Kernel {
        target: Target::new(Arch::X86_64, Flavor::Stock),
        source: debian.join("usr/src"),
        folder: objects.path().into(),
    };
    fs::create_dir_all(kernel.folder.join("arch/x86/boot"))?;
    symlink(modules.join("vmlinuz"), kernel.image())?;

    let root = TempDir::new_in(build_folder("guests")?)?;
    for overlay in [
        programs::get("busybox", &kernel)?,
        debian.join("root/guest"),
    ] {
        cmd!("cp", "-aT", overlay, root.path()).run()?;
    }
    let guest = Guest {
        name: "debian".into(),
        files: vec!["selftests/cases".into(), "samples/device/replay.sh".into()],
        accel: Accel::Tcg,
        unload: true,
        echo: true,
        ..Guest::default()
    };
    let machine = Machine {
        kernel,
        modules,
        services: Vec::new(),
        root,
    };
    let script = fs::read_to_string("selftests/debian/load.sh")?;
    guest.run(&machine, &script)?.check().map(drop)
}
