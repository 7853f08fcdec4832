// SPDX-License-Identifier: GPL-2.0

//! A private apt, which fetches from other suites and architectures and leaves the system's
//! sources and lists alone.

use crate::cmd;
use crate::process::{list, read_lossy, Run};
use anyhow::{Context, Result};
use std::{fs, path::Path, process::Command};
use tempfile::TempDir;

const KEYRING: &str = "/usr/share/keyrings/debian-archive-keyring.gpg";

/// The name of the system's release, such as `bookworm`.
pub(super) fn codename() -> String {
    let release = read_lossy("/etc/os-release");
    let mut lines = release.lines();
    let name = lines.find_map(|line| line.strip_prefix("VERSION_CODENAME="));
    name.unwrap_or_default().to_owned()
}

/// The system's own Debian suites, each with its mirror; the release itself comes first.
fn system_suites() -> Result<Vec<(String, String)>> {
    let format = "$(RELEASE) $(REPO_URI)";
    let targets = cmd!(
        "apt-get",
        "indextargets",
        "--no-release-info",
        "--format",
        format
    )
    .read()?;
    let find = |suite: String| {
        let mirror = |line: &str| Some(line.strip_prefix(&suite)?.strip_prefix(' ')?.to_owned());
        let mirror = targets.lines().find_map(mirror)?;
        Some((suite, mirror))
    };
    let suites = ["", "-updates", "-security"].map(|suffix| codename() + suffix);
    Ok(suites.into_iter().filter_map(find).collect())
}

/// The mirror of the system's release.
pub(super) fn mirror() -> Result<String> {
    let release = system_suites()?.into_iter().next();
    Ok(release.context("apt knows no Debian mirror")?.1)
}

/// Sources and package lists in a temporary folder.
pub(super) struct Apt {
    folder: TempDir,
    arch: &'static str,
}

impl Apt {
    /// Fetches the lists of the system's suites, and of `extra` from the same mirror.
    pub(super) fn new(arch: &'static str, extra: Option<&str>) -> Result<Self> {
        let mut suites = system_suites()?;
        let mirror = mirror()?;
        suites.extend(extra.map(|suite| (suite.to_owned(), mirror)));

        let folder = TempDir::with_prefix("maple-rs-apt-")?;
        for name in ["parts", "lists/partial", "cache/archives/partial"] {
            fs::create_dir_all(folder.path().join(name))?;
        }
        let line = |(suite, mirror)| format!("deb [signed-by={KEYRING}] {mirror} {suite} main\n");
        let sources: String = suites.into_iter().map(line).collect();
        fs::write(folder.path().join("sources.list"), sources)?;
        fs::write(folder.path().join("status"), "")?;

        let apt = Self { folder, arch };
        let mut update = apt.isolated();
        update.args(["update", "--error-on=any"]);
        update.step(&format!("fetching Debian's package lists for {arch}"))?;
        Ok(apt)
    }

    /// The options that point `apt-get` at these lists.
    pub(super) fn options(&self) -> Vec<String> {
        let folder = self.folder.path().display();
        vec![
            format!("-oDir::Etc::SourceList={folder}/sources.list"),
            format!("-oDir::Etc::SourceParts={folder}/parts"),
            format!("-oDir::State::Lists={folder}/lists"),
            format!("-oAPT::Architecture={}", self.arch),
            format!("-oAPT::Architectures={}", self.arch),
            "-oAcquire::Retries=3".into(),
            "-oAcquire::Languages=none".into(),
        ]
    }

    /// An `apt-get` for which nothing is installed.
    fn isolated(&self) -> Command {
        let folder = self.folder.path().display();
        let mut command = cmd!("apt-get", "-y", "-oAPT::Sandbox::User=root");
        command.args(self.options());
        command.arg(format!("-oDir::Cache={folder}/cache"));
        command.arg(format!("-oDir::State::Status={folder}/status"));
        command.arg("-oDebug::NoLocking=true");
        command
    }

    /// Unpacks one package into `root`.
    pub(super) fn unpack(&self, package: &str, root: &Path) -> Result<()> {
        self.fetch(&["download"], package, root)
    }

    /// Unpacks a package and all that it depends on into `root`.
    pub(super) fn unpack_with_dependencies(&self, package: &str, root: &Path) -> Result<()> {
        let action = ["install", "--download-only", "--no-install-recommends"];
        self.fetch(&action, package, root)
    }

    fn fetch(&self, action: &[&str], package: &str, root: &Path) -> Result<()> {
        let archives = self.folder.path().join("cache/archives");
        let mut command = self.isolated();
        command.current_dir(&archives).args(action).arg(package);
        command.step(&format!("downloading {package} for {}", self.arch))?;
        for deb in list(archives, ".deb")? {
            cmd!("dpkg-deb", "-x", deb, root).run()?;
            fs::remove_file(deb)?;
        }
        Ok(())
    }
}
