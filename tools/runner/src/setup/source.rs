// SPDX-License-Identifier: GPL-2.0

//! The patched Linux source: a copy of the user's `KSRC`, or else Debian's or kernel.org's.

use super::{apt::Apt, cache, packages};
use crate::process::{list, note, read_lossy, Run};
use crate::{cmd, settings};
use anyhow::{ensure, Context, Result};
use std::fs;
use std::path::{Path, PathBuf};

/// The pool drops old point releases, so only the series is fixed.
pub(super) const SERIES: &str = "7.3";
pub(super) const DEBIAN_SUITE: &str = "trixie-backports";
const UPSTREAM: &str = "https://cdn.kernel.org/pub/linux/kernel/v7.x";

/// A source tree in the cache.
pub struct Source {
    /// Its folder.
    pub folder: PathBuf,
    /// The hash of what it was made from.
    pub key: String,
}

impl Source {
    /// Fetches and patches the source, unless the cache has it.
    pub fn get() -> Result<Self> {
        let patches = list("configs/patches", ".patch")?;
        let own = own_tree()?;
        let origin = match &own {
            Some(tree) => fingerprint(tree)?,
            None => SERIES.to_owned(),
        };
        let key = cache::key(patches.iter().map(read_lossy).chain([origin]));
        let folder = cache::fresh_entry(&format!("linux-{key}"), |folder| {
            match &own {
                Some(tree) => copy(tree, folder)?,
                None => download(folder)?,
            }
            patches.iter().try_for_each(|patch| apply(patch, folder))
        })?;
        Ok(Self { folder, key })
    }
}

/// The tree that `KSRC` names, unless it is the cache's own, as after `make paths`.
fn own_tree() -> Result<Option<PathBuf>> {
    let Some(name) = settings::get("KSRC") else {
        return Ok(None);
    };
    let tree = fs::canonicalize(&name).with_context(|| format!("KSRC={name}"))?;
    if tree.starts_with(cache::folder()?) {
        return Ok(None);
    }
    ensure!(
        series(&tree).as_deref() == Some(SERIES),
        "KSRC={name} is not the source of Linux {SERIES}"
    );
    Ok(Some(tree))
}

fn series(tree: &Path) -> Option<String> {
    let makefile = read_lossy(tree.join("Makefile"));
    let field = |name| makefile.lines().find_map(|line| line.strip_prefix(name));
    Some(format!(
        "{}.{}",
        field("VERSION = ")?,
        field("PATCHLEVEL = ")?
    ))
}

/// Text that changes whenever a file of the tree does.
fn fingerprint(tree: &Path) -> Result<String> {
    let mut find = cmd!("find", tree, "-name", ".git", "-prune", "-o");
    find.args(["-type", "f", "-printf", "%p %s %T@\n"]).read()
}

fn copy(tree: &Path, folder: &Path) -> Result<()> {
    let mut entries = list(tree, "")?;
    entries.retain(|entry| !entry.ends_with(".git"));
    cmd!("cp", "-a", "--reflink=auto", "-t", folder)
        .args(entries)
        .step(&format!("copying {}", tree.display()))?;
    cmd!("make", "-C", folder, "mrproper").step("cleaning the copy")
}

fn download(folder: &Path) -> Result<()> {
    let scratch = tempfile::tempdir_in(folder)?;
    let tarball = from_debian(scratch.path()).or_else(|error| {
        note(&format!("Debian's source is not to be had: {error:#}"));
        from_upstream(scratch.path())
            .with_context(|| format!("cannot download Linux {SERIES}; set KSRC to its source"))
    })?;
    cmd!("tar", "-xf", tarball, "-C", folder)
        .args(["--strip-components=1", "--no-same-owner"])
        .step("unpacking Linux")
}

fn from_debian(scratch: &Path) -> Result<PathBuf> {
    ensure!(packages::have_apt(), "there is no apt");
    let package = format!("linux-source-{SERIES}");
    Apt::new("amd64", Some(DEBIAN_SUITE))?.unpack(&package, scratch)?;
    Ok(scratch.join(format!("usr/src/{package}.tar.xz")))
}

fn from_upstream(scratch: &Path) -> Result<PathBuf> {
    packages::need(&[("curl", "curl")])?;
    let curl = |name: &str| cmd!("curl", "-fL", "--retry", "3", format!("{UPSTREAM}/{name}"));
    let sums = curl("sha256sums.asc").read()?;
    let (sum, name) = newest(&sums).context("kernel.org does not list it")?;
    let tarball = scratch.join(name);
    let label = format!("downloading {name}");
    curl(name).arg("-o").arg(&tarball).step(&label)?;
    let actual = cmd!("sha256sum", tarball).read()?;
    ensure!(actual.starts_with(sum), "{name} has the wrong checksum");
    Ok(tarball)
}

/// The checksum and name of the series' newest tarball, from kernel.org's list.
fn newest(sums: &str) -> Option<(&str, &str)> {
    let point = |name: &str| {
        let version = name.strip_prefix("linux-")?.strip_suffix(".tar.xz")?;
        match version.strip_prefix(SERIES)? {
            "" => Some(0),
            rest => rest.strip_prefix('.')?.parse::<u32>().ok(),
        }
    };
    let files = sums.lines().filter_map(|line| line.split_once("  "));
    let releases = files.filter_map(|file| Some((point(file.1)?, file)));
    Some(releases.max()?.1)
}

/// Applies a patch, unless the tree has it already. Files are replaced and not written in
/// place, so hard links to them keep the old text.
pub(super) fn apply(patch: &Path, tree: &Path) -> Result<()> {
    let path = patch.canonicalize().with_context(|| format!("{patch:?}"))?;
    let command = || cmd!("patch", "-p1", "--force", "-d", tree, "-i", path);
    if command().args(["--reverse", "--dry-run"]).read().is_err() {
        command().arg("--no-backup-if-mismatch").read()?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_newest_point_release_of_the_series_is_chosen() {
        let sums = "a  linux-7.3.tar.xz\nb  linux-7.3.10.tar.xz\nc  linux-7.3.9.tar.xz\n\
                    d  linux-7.30.tar.xz\ne  linux-7.3.11.tar.gz\nf  linux-7.4.tar.xz";
        assert_eq!(super::newest(sums), Some(("b", "linux-7.3.10.tar.xz")));
    }
}
