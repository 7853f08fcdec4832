// SPDX-License-Identifier: GPL-2.0

//! Kernels with Debian's cloud configuration, less its modules and what no guest has.

use super::source::{Source, DEBIAN_SUITE, SERIES};
use super::{apt::Apt, cache, dropin, kernel::recipe_key, options::Options, tree::Kernel};
use crate::process::Run;
use crate::{cmd, Arch, Flavor, Target};
use anyhow::Result;

/// The kernel with the C tree, and the one with both drop-in options.
pub fn kernels() -> Result<[Kernel; 2]> {
    let source = Source::get()?;
    let trimmings = Options::read(&["configs/debian-cloud.config"])?;
    let mut stock = Kernel {
        target: Target::new(Arch::X86_64, Flavor::Stock),
        source: source.folder.clone(),
        folder: Default::default(),
    };
    let name = format!("debian-cloud-{}", recipe_key(&source, &trimmings)?);
    stock.folder = cache::entry(&name, |folder| {
        stock.folder = folder.to_owned();
        stock.configure_without_modules(&debians_config()?, &trimmings)?;
        stock.build("building Debian's cloud kernel (about 30 minutes on two cores)")
    })?;
    let target = Target::new(Arch::X86_64, Flavor::Dropin);
    let dropin = dropin::derive(&stock, target, Options::default())?;
    Ok([stock, dropin])
}

fn debians_config() -> Result<String> {
    let (scratch, package) = (tempfile::tempdir()?, format!("linux-config-{SERIES}"));
    Apt::new("amd64", Some(DEBIAN_SUITE))?.unpack(&package, scratch.path())?;
    let file = format!("usr/src/{package}/config.amd64_none_cloud-amd64.xz");
    cmd!("xz", "-dc", scratch.path().join(file)).read()
}
