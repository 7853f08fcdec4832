// SPDX-License-Identifier: GPL-2.0

//! Configures and builds kernels, cached by a hash of their source, options and compilers.

use super::{cache, dropin, source::Source};
use crate::process::{file_name, make, read_lossy, Run};
use crate::{cmd, Arch, Flavor, Target};
use anyhow::{ensure, Context, Result};
use std::path::{Path, PathBuf};
use std::{fs, process::Command};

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
    /// Builds the kernel, unless the cache has it.
    pub fn get(target: Target) -> Result<Self> {
        let base = |flavor| Self::get(Target { flavor, ..target });
        match target.flavor {
            Flavor::Stock | Flavor::Debug => Self::from_scratch(target),
            Flavor::Dropin => dropin::derive(&base(Flavor::Stock)?, target),
            Flavor::DebugDropin => dropin::derive(&base(Flavor::Debug)?, target),
        }
    }

    fn from_scratch(target: Target) -> Result<Self> {
        let source = Source::get()?;
        let options = options(target)?;
        let mut parts = vec![source.key, options.join("\n")];
        for compiler in ["clang", "rustc", "bindgen"] {
            let version = cmd!(compiler, "--version").read()?;
            parts.extend(version.lines().next().map(str::to_owned));
        }
        let at = |folder: &Path| Self {
            target,
            source: source.folder.clone(),
            folder: folder.to_owned(),
        };
        let folder = cache::entry(&format!("{target}-{}", cache::key(parts)), |folder| {
            let kernel = at(folder);
            let label = format!("configuring Linux for {target}");
            kernel.make().arg("rustavailable").step(&label)?;
            kernel.make().arg("tinyconfig").read()?;
            kernel.configure()?;
            kernel.build(&format!(
                "building Linux for {target} (about 10 minutes on two cores)"
            ))
        })?;
        Ok(at(&folder))
    }

    /// The file that boots.
    pub fn image(&self) -> PathBuf {
        self.folder.join(match self.target.arch {
            Arch::X86_64 => "arch/x86/boot/bzImage",
            Arch::Powerpc => "vmlinux",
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

    /// Merges the target's options over `.config`, and checks that each one holds.
    pub(super) fn configure(&self) -> Result<()> {
        let options = options(self.target)?;
        let fragment = self.folder.join("wanted.config");
        fs::write(&fragment, options.join("\n") + "\n")?;
        let merge = self.source.join("scripts/kconfig/merge_config.sh");
        cmd!(merge, "-m", ".config", fragment)
            .current_dir(&self.folder)
            .read()?;
        self.make().arg("olddefconfig").read()?;

        let lost = lost(&options, &read_lossy(self.folder.join(".config")));
        ensure!(
            lost.is_empty(),
            "Linux for {} cannot have these options, with these compilers: {}",
            self.target,
            lost.join(", ")
        );
        Ok(())
    }

    pub(super) fn build(&self, label: &str) -> Result<()> {
        // powerpc's default adds boot wrappers that QEMU has no use for.
        let image = file_name(&self.image());
        self.make().args([&image, "modules"]).step(label)
    }
}

/// The lines of the target's fragments that set or clear an option.
fn options(target: Target) -> Result<Vec<String>> {
    let fragments = [
        ("common", true),
        (target.arch.name(), true),
        ("qemu", target.arch != Arch::Um),
        ("debug", target.flavor.is_debug()),
        ("dropin", target.flavor.is_dropin()),
    ];
    let mut options = Vec::new();
    for (name, _) in fragments.iter().filter(|(_, wanted)| *wanted) {
        let path = format!("configs/{name}.config");
        let text = fs::read_to_string(&path).context(path)?;
        let lines = text.lines().map(str::to_owned);
        options.extend(lines.filter(|line| line.starts_with("CONFIG_") || cleared(line).is_some()));
    }
    Ok(options)
}

fn cleared(line: &str) -> Option<&str> {
    line.strip_prefix("# ")?.strip_suffix(" is not set")
}

/// The options that `config` does not honour.
fn lost(options: &[String], config: &str) -> Vec<String> {
    let holds = |option: &str| match cleared(option) {
        Some(name) => !config
            .lines()
            .any(|line| line.starts_with(&format!("{name}="))),
        None => config.lines().any(|line| line == option),
    };
    options.iter().filter(|o| !holds(o)).cloned().collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn options_that_did_not_survive_are_named() {
        let options = [
            "CONFIG_A=y",
            "CONFIG_B=y",
            "# CONFIG_C is not set",
            "# CONFIG_D is not set",
        ];
        let lost = super::lost(
            &options.map(String::from),
            "CONFIG_A=y\nCONFIG_B=m\nCONFIG_C=y\nCONFIG_DE=y",
        );
        assert_eq!(lost, ["CONFIG_B=y", "# CONFIG_C is not set"]);
    }
}
