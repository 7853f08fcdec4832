// SPDX-License-Identifier: GPL-2.0

//! A kernel together with the project's modules, built for it and ready to boot.

use crate::process::{file_name, list, make, note, read_lossy, Run};
use crate::setup::{build_folder, cache, packages, programs};
use crate::{cmd, settings, Kernel, Target};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::{env, fs, process::Command};
use tempfile::TempDir;

/// All that a [`Guest`](crate::Guest) boots from.
pub struct Machine {
    /// The kernel.
    pub kernel: Kernel,
    /// The modules' output folder, which holds `Module.symvers`: `MODULES`.
    pub modules: PathBuf,
    /// The modules that a guest loads by default: `maple_rs`, and the samples that offer a service.
    pub services: Vec<String>,
    /// The guests' root: busybox, and a snapshot of the modules that later builds leave alone.
    pub(crate) root: TempDir,
}

impl Machine {
    /// Builds the kernel and the modules: those in the folders that `only` names, or all.
    pub fn build(target: Target, only: &[&str]) -> Result<Self> {
        Self::on(Kernel::get(target)?, only)
    }

    /// Like [`Machine::build`], for a kernel that is at hand.
    pub fn on(kernel: Kernel, only: &[&str]) -> Result<Self> {
        let target = kernel.target;
        packages::need_emulator(target.arch)?;
        // Apart, or `make gdb` and the other targets would each rebuild what the other left.
        let suffix = settings::get("DEBUG_INFO").map_or("", |_| "-debug-info");
        let modules = build_folder(&(file_name(&kernel.folder) + suffix))?;
        let _lock = cache::lock(&modules)?;
        note(&format!("building the modules for {target}"));
        kbuild(&kernel, &modules)
            .arg(format!("ONLY={}", only.join(" ")))
            .run_filtered(worth_showing())?;

        let root = TempDir::new_in(build_folder("guests")?)?;
        let busybox = programs::get("busybox", &kernel)?;
        cmd!("cp", "-aT", busybox, root.path()).run()?;
        install_modules(&kernel, &modules, root.path())?;

        let is_service = |module: &PathBuf| {
            let ours = module.starts_with("rust") || module.starts_with("samples");
            let runs_once = |prefix| file_name(module).starts_with(prefix);
            ours && !["test_", "sample_"].into_iter().any(runs_once)
        };
        let services = built_modules(&modules).into_iter().filter(is_service);
        let services = services.map(|m| file_name(&m.with_extension(""))).collect();
        Ok(Self {
            kernel,
            modules,
            services,
            root,
        })
    }

    /// The machine that `ARCH`, `FLAVOR` and `ONLY` ask for. The selftests take most of a build's
    /// time, so by default it has the samples alone.
    pub fn from_settings() -> Result<Self> {
        Self::with_chosen_modules(Target::from_settings()?, &["samples"])
    }

    /// Like [`Machine::build`], with the folders that `ONLY` names, or else `default`.
    pub fn with_chosen_modules(target: Target, default: &[&str]) -> Result<Self> {
        let only = settings::words("ONLY")?;
        let only: Vec<_> = only.iter().map(String::as_str).collect();
        Self::build(target, if only.is_empty() { default } else { &only })
    }

    /// The variables with which another module is built against this one.
    pub fn paths(&self) -> [(&'static str, String); 6] {
        let text = |path: &Path| path.display().to_string();
        [
            ("KSRC", text(&self.kernel.source)),
            ("KDIR", text(&self.kernel.folder)),
            ("MODULES", text(&self.modules)),
            ("PATH", env::var("PATH").unwrap_or_default()),
            ("MAPLE_RS", env::var("MAPLE_RS").unwrap_or_default()),
            ("LLVM", "1".to_owned()),
        ]
    }
}

/// The project's own `make`, for `kernel` and with its output in `output`.
pub fn kbuild(kernel: &Kernel, output: &Path) -> Command {
    let mut command = make();
    command
        .arg("-s")
        .arg(format!("KDIR={}", kernel.folder.display()));
    command.arg(format!("BUILD={}", output.display()));
    command
}

/// Passes the lines of a build's messages, but for rustc's warnings about the target features that
/// powerpc's kernel turns off. They come for each crate, and no flag silences them alone.
pub(crate) fn worth_showing() -> impl FnMut(&str) -> bool + Send {
    let mut hiding = false;
    move |line| {
        let warning = line.strip_prefix("warning: ").unwrap_or_default();
        let goes_on = line.is_empty() || line.starts_with("  |") || line.starts_with("  = ");
        hiding = warning.contains("feature specified for `-Ctarget-feature`")
            || warning.ends_with(" warnings emitted")
            || (hiding && goes_on);
        !hiding
    }
}

/// The modules of the last build in `folder`, relative to it.
fn built_modules(folder: &Path) -> Vec<PathBuf> {
    let order = read_lossy(folder.join("modules.order"));
    let module = |object| Path::new(object).with_extension("ko");
    order.lines().map(module).collect()
}

/// Puts the kernel's modules and ours where `modprobe` finds them.
fn install_modules(kernel: &Kernel, ours: &Path, root: &Path) -> Result<()> {
    let release = read_lossy(kernel.folder.join("include/config/kernel.release"));
    let folder = root.join("lib/modules").join(release.trim());
    fs::create_dir_all(&folder)?;
    for from in [&kernel.folder, ours] {
        for module in built_modules(from) {
            let copy = fs::copy(from.join(&module), folder.join(file_name(&module)));
            copy.with_context(|| format!("cannot copy {module:?}"))?;
        }
    }
    // With a kernel's own CONFIG_DEBUG_INFO, they would not fit into a small guest.
    if !settings::flag("DEBUG_INFO") {
        let modules = list(&folder, ".ko")?;
        cmd!("llvm-strip", "--strip-debug").args(modules).run()?;
    }
    cmd!("depmod", "-b", root, release.trim()).read()?;
    // busybox reads only the text files.
    for index in list(&folder, ".bin")? {
        fs::remove_file(index)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_warnings_about_target_features_are_hidden() {
        let real = "warning: unused variable: `x`\n --> a.rs:1:1\n  |\n  = note: on by default\n";
        let noise = "warning: unstable feature specified for `-Ctarget-feature`: `vsx`\n  |\n  \
                     = note: this feature is not stably supported\n\n";
        let messages = format!("{noise}{real}\n{noise}warning: 3 warnings emitted\n\nerror: b");
        let mut keep = super::worth_showing();
        let shown: Vec<_> = messages.lines().filter(|line| keep(line)).collect();
        assert_eq!(shown.join("\n"), format!("{real}\nerror: b"));
    }
}
