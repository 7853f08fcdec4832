// SPDX-License-Identifier: GPL-2.0

//! Gets what a fresh machine lacks: packages, the Linux source, kernels and the guests' programs.

mod apt;
pub mod cache;
pub mod chroot;
pub mod cloud;
mod dropin;
pub mod kernel;
mod mm_selftests;
pub mod options;
pub mod packages;
pub mod programs;
pub mod source;
mod tree;

use crate::{cmd, interrupt, process::Run};
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use std::{env, fs, os::unix::fs::symlink};

const BINDGEN: &str = "0.72.1";

/// Enters the project's top folder, installs the compilers if need be, and puts them on the
/// `PATH`. Call it first, before any thread starts.
pub fn init() -> Result<()> {
    enter_project()?;
    env::set_var("MAPLE_RS", env::current_dir()?);

    // The calling make's flags and variables are not meant for the kernel's build.
    for name in ["MAKEFLAGS", "MFLAGS", "MAKELEVEL", "MAKEOVERRIDES"] {
        env::remove_var(name);
    }
    env::set_var("LLVM", "1");
    extend_path(&[], &["/usr/sbin".into(), "/sbin".into()])?;

    interrupt::catch()?;
    cache::hold()?;
    packages::need(packages::COMPILERS)?;
    if packages::have_apt() {
        extend_path(&[debian_rust()?, packages::llvm_folder()], &[])?;
    }
    let bindgen = cache::entry(&format!("bindgen-{BINDGEN}"), |folder| {
        let name = format!("bindgen-cli@{BINDGEN}");
        cmd!("cargo", "install", "--locked", "--root", folder, name)
            .step("building bindgen (2 minutes)")
    })?;
    extend_path(&[bindgen.join("bin")], &[])
}

pub(crate) fn enter_project() -> Result<()> {
    let here = env::current_dir()?;
    let is_top = |folder: &&Path| folder.join("configs/common.config").exists();
    let top = here.ancestors().find(is_top);
    Ok(env::set_current_dir(
        top.context("run this inside the project's folder")?,
    )?)
}

/// A folder of links to Debian's Rust, to go ahead of rustup's, which may lack `rust-src`.
fn debian_rust() -> Result<PathBuf> {
    cache::fresh_entry("rust", |folder| {
        let tools = "cargo cargo-clippy cargo-fmt clippy-driver rustc rustdoc rustfmt";
        for tool in tools.split(' ') {
            symlink(Path::new("/usr/bin").join(tool), folder.join(tool))?;
        }
        Ok(())
    })
}

fn extend_path(front: &[PathBuf], back: &[PathBuf]) -> Result<()> {
    let old: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    let middle = old.iter().filter(|folder| !front.contains(folder));
    let back = back.iter().filter(|folder| !old.contains(folder));
    env::set_var(
        "PATH",
        env::join_paths(front.iter().chain(middle).chain(back))?,
    );
    Ok(())
}

/// A folder for output under the project's `build/`, created if need be.
pub fn build_folder(name: &str) -> Result<PathBuf> {
    let folder = env::current_dir()?.join("build").join(name);
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {folder:?}"))?;
    Ok(folder)
}
