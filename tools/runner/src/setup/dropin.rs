// SPDX-License-Identifier: GPL-2.0

//! The drop-in kernel, made from a copy of a built one so that only the difference is compiled.
//!
//! It contains the checkout's sources, so each checkout has its own for each base, and kbuild
//! brings it up to date before every use.

use super::{cache, options::Options, source, tree::Kernel};
use crate::process::{file_name, note, read_lossy, Run};
use crate::{cmd, Target};
use anyhow::Result;
use std::{env, path::Path};

const PATCH: &str = "configs/dropin.patch";
const CONFIG: &str = "configs/dropin.config";

/// The options that only the patched source has, and the others.
pub(super) fn split(options: Options) -> (Options, Options) {
    let patch = read_lossy(PATCH);
    let added = || patch.lines().filter_map(|l| l.strip_prefix("+config "));
    options.split(|one| added().any(|name| one.name.strip_prefix("CONFIG_") == Some(name)))
}

/// `base` with the patch and its options, which those in `chosen` override.
pub(super) fn derive(base: &Kernel, target: Target, chosen: Options) -> Result<Kernel> {
    let purpose = cache::key([
        env::current_dir()?.as_os_str().as_encoded_bytes(),
        file_name(&base.folder).as_bytes(),
        chosen.text().as_bytes(),
    ]);
    let ours = format!("{target}-{purpose}");
    let mut options = Options::read(&[CONFIG])?;
    options.extend(chosen);
    let name = format!("{ours}-{}", cache::key([read_lossy(PATCH), options.text()]));
    let at = |entry: &Path| Kernel {
        target,
        source: entry.join("linux"),
        folder: entry.join(&ours),
    };

    let entry = cache::fresh_entry(&name, |entry| {
        cache::forget(|other| other.starts_with(&ours) && other != name)?;
        note(&format!("copying the {} kernel for {target}", base.target));
        let kernel = at(entry);
        cmd!("cp", "-al", base.source, kernel.source).run()?;
        kernel.copy_objects(base)?;
        source::apply(Path::new(PATCH), &kernel.source)?;
        kernel.configure(&options)
    })?;

    let _lock = cache::lock(&entry)?;
    let kernel = at(&entry);
    kernel.build(&format!("bringing Linux for {target} up to date"))?;
    Ok(kernel)
}
