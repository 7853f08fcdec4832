// SPDX-License-Identifier: GPL-2.0

//! The host's folders that a guest sees: `ROOT=host` and `SHARE`.

use crate::{settings, Arch};
use anyhow::{bail, ensure, Context, Result};
use std::path::{Path, PathBuf};
use std::{fs, os::unix::fs::symlink};

/// What a guest sees of the host's files.
#[derive(Clone, Default)]
pub struct Folders {
    /// Whether it has the host's programs and files, read-only, in place of busybox.
    pub host_root: bool,
    /// A folder that it may write, as `/share`.
    pub share: Option<PathBuf>,
}

impl Folders {
    /// What `ROOT` and `SHARE` ask for.
    pub fn from_settings() -> Result<Self> {
        let host_root = match settings::get("ROOT").as_deref() {
            None => false,
            Some("host") => true,
            Some(other) => bail!("ROOT={other}: expected `host`, or nothing for busybox"),
        };
        let share = Self::share_from_settings()?;
        Ok(Self { host_root, share })
    }

    pub(super) fn share_from_settings() -> Result<Option<PathBuf>> {
        let folder = |name: String| {
            let path = fs::canonicalize(&name).with_context(|| format!("SHARE={name}"))?;
            ensure!(path.is_dir(), "SHARE={name}: this is not a folder");
            Ok(path)
        };
        settings::get("SHARE").map(folder).transpose()
    }

    /// Fails if a guest of `arch` cannot have them.
    pub fn check(&self, arch: Arch) -> Result<()> {
        ensure!(
            !self.host_root || arch.cpu() == std::env::consts::ARCH,
            "ROOT=host: a {arch} guest cannot run this host's programs; PROGRAMS and FILES bring \
             in its own"
        );
        Ok(())
    }

    /// For each folder: the name by which `init.sh` mounts it, its path, and if it is writable.
    pub(super) fn exports(&self) -> impl Iterator<Item = (&'static str, &Path, bool)> {
        let root = self.host_root.then_some(("root", Path::new("/"), false));
        let share = self.share.as_deref().map(|path| ("share", path, true));
        root.into_iter().chain(share)
    }

    /// Links them into a boot's folder, so that no path has to be quoted for an emulator.
    pub(super) fn link_into(&self, folder: &Path) -> Result<()> {
        for (name, path, _) in self.exports() {
            let link = folder.join(name);
            if link.is_symlink() {
                fs::remove_file(&link)?;
            }
            symlink(path, link)?;
        }
        Ok(())
    }
}
