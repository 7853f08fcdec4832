// SPDX-License-Identifier: GPL-2.0

//! Packs a guest's root file system.

use super::Guest;
use crate::process::{file_name, list};
use crate::setup::programs;
use crate::{Arch, Machine};
use anyhow::{ensure, Context, Result};
use cpio::newc::{trailer, Builder};
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::{os::unix::fs::MetadataExt, path::Path};

const FOLDER: u32 = 0o040_755;
const PROGRAM: u32 = 0o100_755;

struct Archive(BufWriter<File>);

impl Archive {
    fn add(&mut self, name: &str, mode: u32, contents: &[u8]) -> Result<()> {
        let size = contents.len().try_into().context("it is too large")?;
        let mut entry = Builder::new(name).mode(mode).write(&mut self.0, size);
        entry.write_all(contents)?;
        entry.finish()?;
        Ok(())
    }

    /// Adds a file, or a folder with all that it holds. Links are followed.
    fn copy(&mut self, from: &Path, name: &str) -> Result<()> {
        let failed = || format!("cannot put {} into the guest", from.display());
        let metadata = fs::metadata(from).with_context(failed)?;
        if !metadata.is_dir() {
            let contents = fs::read(from).with_context(failed)?;
            let mode = 0o100_000 | metadata.mode() & 0o777;
            return self.add(name, mode, &contents).with_context(failed);
        }
        self.add(name, FOLDER, &[])?;
        for child in list(from, "")? {
            self.copy(&child, &format!("{name}/{}", file_name(&child)))?;
        }
        Ok(())
    }
}

/// The shell assignments that tell `init.sh` what to do.
fn settings(guest: &Guest, machine: &Machine) -> Result<String> {
    let target = machine.kernel.target;
    let load = guest.load.as_ref().unwrap_or(&machine.services).join(" ");
    let mut text = format!("load={}\n", shlex::try_quote(&load)?);
    if guest.unload {
        text += "unload=yes\n";
    }
    if guest.folders.host_root {
        let path = std::env::var("PATH").unwrap_or_default();
        text += &format!("host_path={}\n", shlex::try_quote(&path)?);
    }
    if guest.folders.share.is_some() {
        text += "export SHARE=/share\n";
    }
    let disk = if target.arch == Arch::Um {
        "/dev/ubda"
    } else {
        "/dev/vda"
    };
    let fixed = [
        ("ARCH", target.arch.name()),
        ("FLAVOR", target.flavor.name()),
    ];
    let own = guest.env.iter().map(|(name, value)| (&**name, &**value));
    for (name, value) in own.chain(fixed).chain(guest.disk.map(|_| ("DISK", disk))) {
        text += &format!("export {name}={}\n", shlex::try_quote(value)?);
    }
    Ok(text)
}

/// Writes the initramfs that runs `script`, or without one a shell.
pub(super) fn write(
    guest: &Guest,
    machine: &Machine,
    script: Option<&str>,
    to: &Path,
) -> Result<()> {
    let mut archive = Archive(BufWriter::new(File::create(to)?));
    archive.copy(machine.root.path(), ".")?;
    archive.add("init", PROGRAM, include_bytes!("init.sh"))?;
    archive.add("etc", FOLDER, &[])?;
    archive.add(
        "etc/settings",
        PROGRAM,
        settings(guest, machine)?.as_bytes(),
    )?;
    if guest.folders.host_root {
        archive.add("etc/host-root", PROGRAM, include_bytes!("host-root.sh"))?;
    }
    if let Some(script) = script {
        archive.add("etc/script", PROGRAM, script.as_bytes())?;
    }
    for name in &guest.programs {
        match programs::get(name, &machine.kernel)? {
            overlay if overlay.is_dir() => archive.copy(&overlay, ".")?,
            program => archive.copy(&program, &format!("bin/{name}"))?,
        }
    }

    archive.add("work", FOLDER, &[])?;
    let mut names = BTreeSet::new();
    for file in &guest.files {
        let name = file_name(file);
        ensure!(
            names.insert(name.clone()),
            "two of the guest's files are called {name}"
        );
        archive.copy(file, &format!("work/{name}"))?;
    }
    trailer(archive.0)?.flush()?;

    // The kernel holds the archive and its unpacked copy at once.
    let size = fs::metadata(to)?.len() >> 20;
    ensure!(
        size * 3 < guest.memory,
        "the guest's files take {size} MiB, too much for {} MiB of memory; raise MEMORY",
        guest.memory
    );
    Ok(())
}
