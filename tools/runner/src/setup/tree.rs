// SPDX-License-Identifier: GPL-2.0

//! A kernel's object tree, and what kbuild does to it.

use super::options::Options;
use crate::process::{file_name, make, read_lossy, Run};
use crate::{cmd, Arch, Target};
use anyhow::{ensure, Result};
use std::{fs, path::PathBuf, process::Command};

/// A built kernel.
pub struct Kernel {
    /// Which one it is.
    pub target: Target,
    /// Its source: `KSRC`.
    pub source: PathBuf,
    /// Its object tree: `KDIR`.
    pub folder: PathBuf,
}

impl Kernel {
    /// The file that boots.
    pub fn image(&self) -> PathBuf {
        self.folder.join(match self.target.arch {
            Arch::X86_64 => "arch/x86/boot/bzImage",
            Arch::Powerpc => "vmlinux",
            Arch::Arm64 => "arch/arm64/boot/Image",
            Arch::Um => "linux",
        })
    }

    fn make(&self) -> Command {
        let mut command = make();
        command.arg("-C").arg(&self.source);
        command.arg(format!("O={}", self.folder.display()));
        command.arg(format!("ARCH={}", self.target.arch));
        // Nobody reads the kernel's own warnings here, and they take a tenth of its build.
        command.arg("CFLAGS_KERNEL=-w");
        command
    }

    /// Starts a `.config` that has `options` and as little else as can be.
    pub(super) fn configure_anew(&self, options: &Options) -> Result<()> {
        let label = format!("configuring Linux for {}", self.target);
        self.make().arg("rustavailable").step(&label)?;
        self.make().arg("tinyconfig").read()?;
        self.configure(options)
    }

    /// Starts from the text of another `.config`, turns its modules off, and merges `options`.
    pub(super) fn configure_without_modules(&self, config: &str, options: &Options) -> Result<()> {
        fs::write(self.folder.join(".config"), format!("{config}\n"))?;
        for goal in ["olddefconfig", "mod2noconfig"] {
            self.make().arg(goal).read()?;
        }
        self.configure(options)
    }

    /// Merges `options` over `.config`, and checks that each one holds.
    pub(super) fn configure(&self, options: &Options) -> Result<()> {
        let fragment = self.folder.join("wanted.config");
        fs::write(&fragment, options.text() + "\n")?;
        let merge = self.source.join("scripts/kconfig/merge_config.sh");
        cmd!(merge, "-m", ".config", fragment)
            .current_dir(&self.folder)
            .read()?;
        self.make().arg("olddefconfig").read()?;

        let lost = options.lost_in(&self.options()?);
        ensure!(
            lost.is_empty(),
            "these options do not survive olddefconfig on {}; each is misspelt, or Kconfig or \
             the compilers rule it out:{}",
            self.target,
            lost.with_origins()
        );
        Ok(())
    }

    /// What `.config` says.
    pub(super) fn options(&self) -> Result<Options> {
        Options::read(&[self.folder.join(".config")])
    }

    pub(super) fn build(&self, label: &str) -> Result<()> {
        // powerpc's default adds boot wrappers that QEMU has no use for.
        let image = file_name(&self.image());
        self.make().args([&image, "modules"]).step(label)
    }

    /// Builds the kernel's own gdb scripts, and returns the one to load, if it has `GDB_SCRIPTS`.
    pub fn gdb_scripts(&self) -> Result<Option<PathBuf>> {
        if !read_lossy(self.folder.join(".config")).contains("\nCONFIG_GDB_SCRIPTS=y\n") {
            return Ok(None);
        }
        let _lock = super::cache::lock(&self.folder)?;
        // In a copy of another kernel, they would be links to that one's source.
        cmd!("rm", "-rf", self.folder.join("scripts/gdb")).run()?;
        self.make().arg("scripts_gdb").read()?;
        Ok(Some(self.folder.join("vmlinux-gdb.py")))
    }

    /// Starts this tree as a copy of `base`, so that only the difference is compiled.
    pub(super) fn copy_objects(&self, base: &Self) -> Result<()> {
        cmd!("cp", "-aT", "--reflink=auto", base.folder, self.folder).run()?;
        // With the old paths in them, kbuild's saved commands would all count as changed.
        let moves = [(&base.source, &self.source), (&base.folder, &self.folder)];
        for path in cmd!("find", self.folder, "-name", ".*.cmd").read()?.lines() {
            let mut text = read_lossy(path);
            for (old, new) in moves {
                text = text.replace(&*old.to_string_lossy(), &new.to_string_lossy());
            }
            fs::write(path, text)?;
        }
        Ok(())
    }
}
