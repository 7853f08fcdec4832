// SPDX-License-Identifier: GPL-2.0

//! The drop-in kernel, made from a copy of a built one so that only the difference is compiled.
//!
//! It contains the checkout's sources, so each checkout has its own, and kbuild brings it up to
//! date before every use.

use super::{cache, kernel::Kernel, source};
use crate::process::{file_name, note, read_lossy, Run};
use crate::{cmd, Target};
use anyhow::Result;
use std::{env, fs, path::Path};

const PATCH: &str = "configs/dropin.patch";
const CONFIG: &str = "configs/dropin.config";

pub(super) fn derive(base: &Kernel, target: Target) -> Result<Kernel> {
    let checkout = env::current_dir()?;
    let ours = format!(
        "{target}-{}-",
        cache::key([checkout.as_os_str().as_encoded_bytes()])
    );
    let key = cache::key([
        file_name(&base.folder),
        read_lossy(PATCH),
        read_lossy(CONFIG),
    ]);
    let name = format!("{ours}{key}");
    let at = |entry: &Path| Kernel {
        target,
        source: entry.join("linux"),
        folder: entry.join(target.to_string()),
    };

    let entry = cache::fresh_entry(&name, |entry| {
        cache::forget(|other| other.starts_with(&ours) && other != name)?;
        note(&format!("copying the {} kernel for {target}", base.target));
        let kernel = at(entry);
        cmd!("cp", "-al", base.source, kernel.source).run()?;
        cmd!("cp", "-a", "--reflink=auto", base.folder, kernel.folder).run()?;
        relocate(base, &kernel)?;
        source::apply(Path::new(PATCH), &kernel.source)?;
        kernel.configure()
    })?;

    let _lock = cache::lock(&entry)?;
    let kernel = at(&entry);
    kernel.build(&format!("bringing Linux for {target} up to date"))?;
    Ok(kernel)
}

/// Rewrites the paths in kbuild's saved commands, which would otherwise all count as changed.
fn relocate(from: &Kernel, to: &Kernel) -> Result<()> {
    let moves = [(&from.source, &to.source), (&from.folder, &to.folder)];
    for path in cmd!("find", to.folder, "-name", ".*.cmd").read()?.lines() {
        let mut text = read_lossy(path);
        for (old, new) in moves {
            text = text.replace(&*old.to_string_lossy(), &new.to_string_lossy());
        }
        fs::write(path, text)?;
    }
    Ok(())
}
