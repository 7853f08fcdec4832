// SPDX-License-Identifier: GPL-2.0

//! Boots a [`Machine`], runs a script in it, and reports how that went.

mod emulator;
mod folders;
mod initramfs;
mod outcome;
mod watch;

pub use folders::Folders;
pub use outcome::Outcome;

use crate::process::{file_name, note, read_lossy, Run};
use crate::setup::{build_folder, cache, options, packages, programs};
use crate::{cmd, interrupt, settings, Arch, Kernel, Machine, Target};
use anyhow::{ensure, Context, Result};
use emulator::Link;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::{process::Command, time::Duration};
use tempfile::TempDir;

/// How QEMU runs a guest. um is always native.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Accel {
    /// KVM where it works, and else emulation.
    Best,
    /// Emulation, with a thread for each processor.
    Tcg,
    /// Emulation of one processor, whose nanoseconds count its instructions.
    Icount,
    /// KVM; see [`kvm_works`].
    Kvm,
}

/// One boot's hardware and contents.
#[derive(Clone)]
pub struct Guest {
    /// Names the kernel log that is kept in `build/logs/`.
    pub name: String,
    /// How it is run.
    pub accel: Accel,
    /// Its processors; um and [`Accel::Icount`] have one.
    pub cpus: u32,
    /// Its memory in MiB.
    pub memory: u64,
    /// The size in MiB of an empty ext4 disk, `$DISK`, mounted on `/scratch`.
    pub disk: Option<u64>,
    /// Additions to the kernel's command line.
    pub cmdline: Vec<String>,
    /// A program, with its arguments, that runs the emulator: a profiler, for instance.
    pub wrapper: Vec<String>,
    /// Files and folders for `/work`, where the script starts.
    pub files: Vec<PathBuf>,
    /// The host's folders that it sees.
    pub folders: Folders,
    /// Programs for `/bin`, by the names of [`programs::get`](crate::setup::programs::get).
    pub programs: Vec<String>,
    /// The script's environment, beside `ARCH` and `FLAVOR`.
    pub env: Vec<(String, String)>,
    /// The modules to load first, if not [`Machine::services`]. `modprobe` finds all others.
    pub load: Option<Vec<String>>,
    /// Whether every module must unload afterwards, and leak nothing.
    pub unload: bool,
    /// Kernel complaints that contain one of these are expected.
    pub allow: Vec<String>,
    /// When it counts as hung.
    pub timeout: Duration,
    /// Whether the script's output also goes to ours as it comes.
    pub echo: bool,
}

impl Default for Guest {
    fn default() -> Self {
        Self {
            name: "guest".into(),
            accel: Accel::Best,
            cpus: 2,
            memory: 1024,
            disk: None,
            cmdline: Vec::new(),
            wrapper: Vec::new(),
            files: Vec::new(),
            folders: Folders::default(),
            programs: Vec::new(),
            env: Vec::new(),
            load: None,
            unload: false,
            allow: Vec::new(),
            timeout: Duration::from_secs(300),
            echo: false,
        }
    }
}

impl Guest {
    /// The guest that make's variables describe, for the kernel that they describe.
    pub fn from_settings(name: &str) -> Result<Self> {
        let guest = Self {
            name: name.into(),
            folders: Folders::from_settings()?,
            echo: true,
            ..Self::default()
        };
        guest.with_settings(Target::from_settings()?, &options::chosen_fragments()?)
    }

    /// This guest, changed by those of make's variables that are set. It fails, without building a
    /// kernel, if the one for `target` with `fragments` could not boot it.
    pub fn with_settings(mut self, target: Target, fragments: &[PathBuf]) -> Result<Self> {
        if let Some(cpus) = settings::parse("CPUS")? {
            let most = options::most_cpus(target, fragments)?.unwrap_or(cpus);
            ensure!(
                cpus <= most,
                "CPUS={cpus}: Linux for {target} uses at most {most}"
            );
            self.cpus = cpus;
        }
        self.memory = settings::parse("MEMORY")?.unwrap_or(self.memory);
        self.disk = settings::parse("DISK")?.or(self.disk);
        let timeout = settings::parse("TIMEOUT")?.map(Duration::from_secs);
        self.timeout = timeout.unwrap_or(self.timeout);
        self.cmdline.extend(settings::words("CMDLINE")?);
        self.allow.extend(settings::get("ALLOW"));
        self.folders.share = Folders::share_from_settings()?.or(self.folders.share);
        self.folders.check(target.arch)?;
        for file in settings::words("FILES")? {
            fs::metadata(&file).with_context(|| format!("FILES: {file}"))?;
            self.files.push(file.into());
        }
        let mut names = BTreeSet::new();
        for name in self.files.iter().map(|file| file_name(file)) {
            ensure!(
                names.insert(name.clone()),
                "two of the guest's files are called {name}"
            );
        }
        for name in settings::words("PROGRAMS")? {
            programs::for_arch(&name, target.arch).with_context(|| format!("PROGRAMS: {name}"))?;
            self.programs.push(name);
        }
        Ok(self)
    }

    /// Boots, and runs `script` with busybox's shell. An error means that it could not be tried;
    /// [`Outcome::check`] says whether it worked.
    pub fn run(&self, machine: &Machine, script: &str) -> Result<Outcome> {
        let folder = TempDir::new_in(build_folder("guests")?)?;
        let emulator = self.prepare(machine, Some(script), folder.path(), Link::Log)?;
        self.follow(emulator, machine.kernel.target, folder.path())
    }

    /// Boots `kernel` from a disk that is a copy of the folder `root`. The system there has to
    /// report and to end as `init.sh` does.
    pub fn boot_system(&self, kernel: &Kernel, root: &Path) -> Result<Outcome> {
        packages::need_emulator(kernel.target.arch)?;
        let folder = TempDir::new_in(build_folder("guests")?)?;
        let size = self.disk.context("a system needs a disk")?;
        mkfs(folder.path(), size)?.arg("-d").arg(root).read()?;
        let mut guest = self.clone();
        guest
            .cmdline
            .extend(["root=/dev/vda", "rw"].map(Into::into));
        let emulator = emulator::command(&guest, kernel, folder.path(), Link::Log);
        guest.follow(emulator, kernel.target, folder.path())
    }

    /// Runs the emulator to its end, and keeps the kernel's log.
    fn follow(&self, emulator: Command, target: Target, folder: &Path) -> Result<Outcome> {
        let log = build_folder("logs")?.join(format!("{target}-{}.log", self.name));
        let outcome = watch::watch(self, emulator, folder)?;
        fs::write(&log, &outcome.log).with_context(|| format!("cannot write {log:?}"))?;
        ensure!(
            !interrupt::happened(),
            "interrupted; the kernel's log is in {}",
            log.display()
        );
        Ok(Outcome {
            log_file: Some(log),
            ..outcome
        })
    }

    /// Boots to a shell on this terminal.
    pub fn interact(&self, machine: &Machine) -> Result<Outcome> {
        let folder = TempDir::new_in(build_folder("guests")?)?;
        let mut emulator = self.prepare(machine, None, folder.path(), Link::Terminal)?;
        let mut emulator = emulator.spawn().context("cannot start the guest")?;
        let status = interrupt::wait(&mut emulator, || ())?;
        let log = read_lossy(folder.path().join(emulator::CONSOLE));
        let mut outcome = Outcome::from_log(&log, &self.allow);
        // Whoever sits at the console may end it in any way.
        outcome.status = Some(u8::from(!status.success()));
        Ok(outcome)
    }

    /// The shell command for gdb's `target remote |`, to be run in `folder`. The guest's console
    /// and its script's output go to files there.
    pub fn gdb_stub(&self, machine: &Machine, script: &str, folder: &Path) -> Result<String> {
        let qemu = self.prepare(machine, Some(script), folder, Link::Gdb)?;
        let words = [qemu.get_program()].into_iter().chain(qemu.get_args());
        let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
        Ok(shlex::try_join(words.iter().map(|word| &**word))?)
    }

    /// Fills `folder` with what this boot needs, and gives the command that starts it.
    fn prepare(
        &self,
        machine: &Machine,
        script: Option<&str>,
        folder: &Path,
        link: Link,
    ) -> Result<Command> {
        self.folders.check(machine.kernel.target.arch)?;
        self.folders.link_into(folder)?;
        initramfs::write(self, machine, script, &folder.join(emulator::INITRAMFS))?;
        if let Some(size) = self.disk {
            mkfs(folder, size)?.arg("-O^has_journal").read()?;
        }
        let accel = match self.accel {
            Accel::Best if kvm_works(machine)? => Accel::Kvm,
            Accel::Best => Accel::Tcg,
            accel => accel,
        };
        let guest = Self {
            accel,
            ..self.clone()
        };
        Ok(emulator::command(&guest, &machine.kernel, folder, link))
    }
}

/// Makes a boot's disk of `size` MiB, and gives the command that formats it.
fn mkfs(folder: &Path, size: u64) -> Result<Command> {
    packages::need(&[("e2fsprogs", "mkfs.ext4")])?;
    let disk = folder.join(emulator::DISK);
    File::create(&disk)?.set_len(size.saturating_mul(1 << 20))?;
    Ok(cmd!(
        "mkfs.ext4",
        disk,
        "-q",
        "-b4096",
        "-m0",
        "-Enodiscard"
    ))
}

/// Whether `machine` boots under KVM. `/dev/kvm` may open and then hang the guest, so only a
/// trial tells; its result is kept until the host restarts.
pub fn kvm_works(machine: &Machine) -> Result<bool> {
    let device = File::options().read(true).write(true).open("/dev/kvm");
    if machine.kernel.target.arch != Arch::X86_64 || device.is_err() {
        return Ok(false);
    }
    let name = format!(
        "kvm-{}",
        cache::key([read_lossy("/proc/sys/kernel/random/boot_id")])
    );
    let entry = cache::fresh_entry(&name, |entry| {
        let probe = Guest {
            name: "kvm-probe".into(),
            accel: Accel::Kvm,
            load: Some(Vec::new()),
            timeout: Duration::from_secs(10),
            ..Guest::default()
        };
        if probe.run(machine, "true")?.check().is_ok() {
            fs::write(entry.join("works"), "")?;
        } else {
            note("KVM does not boot a guest here, so QEMU will emulate");
        }
        Ok(())
    })?;
    Ok(entry.join("works").exists())
}
