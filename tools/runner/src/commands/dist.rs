// SPDX-License-Identifier: GPL-2.0

//! `make dist`: a tarball of the source.

use crate::cmd;
use crate::process::{print, read_lossy, Run};
use crate::setup::build_folder;
use anyhow::{ensure, Context, Result};
use std::path::{Path, PathBuf};

/// Writes the tarball, and prints its path.
pub fn dist() -> Result<u8> {
    print(tarball()?.display())?;
    Ok(0)
}

pub(super) fn tarball() -> Result<PathBuf> {
    let field = |file, start: &str| {
        let text = read_lossy(file);
        let value = text.lines().find_map(|line| line.strip_prefix(start));
        value.map(|value| value.trim_matches('"').to_owned())
    };
    let version = field("rust/Cargo.toml", "version = ").context("the crate has no version")?;
    ensure!(
        field("dkms.conf", "PACKAGE_VERSION=").as_ref() == Some(&version),
        "dkms.conf does not have the crate's version, {version}"
    );
    let name = format!("maple-rs-{version}");
    let tarball = build_folder("")?.join(format!("{name}.tar.gz"));
    cmd!("tar", "-czf", tarball, format!("--transform=s,^,{name}/,S"))
        .args(["--owner=0", "--group=0", "--numeric-owner", "--"])
        .args(project_files()?)
        .run()?;
    Ok(tarball)
}

/// The project's own files, also where there is no git.
pub(super) fn project_files() -> Result<Vec<String>> {
    let listed = if Path::new(".git").exists() {
        cmd!("git", "ls-files", "-z", "-co", "--exclude-standard").read()?
    } else {
        let mut find = cmd!("find", ".", "(", "-name", "target");
        for made in ["./build", "./rust-project.json"] {
            find.args(["-o", "-path", made]);
        }
        find.args([")", "-prune", "-o", "-type", "f", "-printf", r"%P\0"]);
        find.read()?
    };
    let present = listed.split('\0').filter(|file| Path::new(file).exists());
    Ok(present.map(str::to_owned).collect())
}
