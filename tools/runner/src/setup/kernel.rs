// SPDX-License-Identifier: GPL-2.0

//! Gets kernels, cached by a hash of their source, options and compilers.
//!
//! Only `stock` and `debug` are built from nothing. A kernel with further fragments starts as a
//! copy of one of those, and a drop-in kernel as a copy of either kind.

pub use super::tree::Kernel;

use super::options::{chosen_fragments, Options};
use super::{cache, dropin, source::Source};
use crate::process::{note, Run};
use crate::{cmd, Flavor, Target};
use anyhow::{ensure, Result};
use std::fs;
use std::path::{Path, PathBuf};

/// No fragment may take these away: the project's modules could not be built.
const ESSENTIAL: [&str; 2] = ["CONFIG_RUST", "CONFIG_MODULES"];

impl Kernel {
    /// Builds the kernel, with the fragments that `CONFIG` names, unless the cache has it.
    pub fn get(target: Target) -> Result<Self> {
        Self::with_fragments(target, &chosen_fragments()?)
    }

    /// Like [`Kernel::get`], with `fragments` in place of those of `CONFIG`.
    pub fn with_fragments(target: Target, fragments: &[PathBuf]) -> Result<Self> {
        let (base, of_patch) = Recipe::new(target, fragments)?;
        base.check()?;
        match target.flavor.is_dropin() {
            true => dropin::derive(&base.build()?, target, of_patch),
            false => base.build(),
        }
    }

    /// Fails if that kernel cannot have an option of `fragments`. It builds nothing.
    pub fn check_fragments(target: Target, fragments: &[PathBuf]) -> Result<()> {
        Recipe::new(target, fragments)?.0.check()
    }
}

/// A hash of a kernel's source, options and compilers.
pub(super) fn recipe_key(source: &Source, options: &Options) -> Result<String> {
    let mut parts = vec![source.key.clone(), options.text()];
    for compiler in ["clang", "rustc", "bindgen"] {
        let version = cmd!(compiler, "--version").read()?;
        parts.extend(version.lines().next().map(str::to_owned));
    }
    Ok(cache::key(parts))
}

/// What a kernel without the drop-in patch is made from.
struct Recipe {
    target: Target,
    source: PathBuf,
    /// The flavour's options, and the cache's name for the kernel that has only those.
    plain: (Options, String),
    /// Further options, if they make a difference, and its name for the kernel with them.
    varied: Option<(Options, String)>,
}

impl Recipe {
    /// Also returns those options of `fragments` that have to wait for the drop-in patch.
    fn new(wanted: Target, fragments: &[PathBuf]) -> Result<(Self, Options)> {
        let further = Options::read(fragments)?;
        let (of_patch, further) = match wanted.flavor.is_dropin() {
            true => dropin::split(further),
            false => (Options::default(), further),
        };
        let flavor = match wanted.flavor.is_debug() {
            true => Flavor::Debug,
            false => Flavor::Stock,
        };
        let target = Target { flavor, ..wanted };
        let (source, options) = (Source::get()?, Options::of(target)?);
        let name = format!("{target}-{}", recipe_key(&source, &options)?);
        let varied = format!("{target}-config-{}", cache::key([&name, &further.text()]));
        let recipe = Self {
            target,
            source: source.folder,
            varied: (!further.are_among(&options)).then_some((further, varied)),
            plain: (options, name),
        };
        Ok((recipe, of_patch))
    }

    fn at(&self, folder: &Path) -> Kernel {
        Kernel {
            target: self.target,
            source: self.source.clone(),
            folder: folder.to_owned(),
        }
    }

    /// Tries the further options in a scratch folder, which takes seconds.
    fn check(&self) -> Result<()> {
        let further = match &self.varied {
            Some((further, name)) if !cache::has(name)? => further,
            _ => return Ok(()),
        };
        let scratch = tempfile::tempdir()?;
        let trial = self.at(scratch.path());
        trial.configure_anew(&self.plain.0)?;
        trial.configure(further)?;

        let displaced = self.plain.0.lost_in(&trial.options()?);
        let (essential, others) = displaced.split(|one| ESSENTIAL.contains(&&*one.name));
        ensure!(
            essential.is_empty(),
            "the fragments take away options that the modules need:{}",
            essential.with_origins()
        );
        if !others.is_empty() {
            let list = others.with_origins();
            note(&format!("the fragments override these options:{list}"));
        }
        Ok(())
    }

    fn build(&self) -> Result<Kernel> {
        let (target, (options, name)) = (self.target, &self.plain);
        let plain = || {
            let folder = cache::entry(name, |folder| {
                let kernel = self.at(folder);
                kernel.configure_anew(options)?;
                kernel.build(&format!(
                    "building Linux for {target} (about 10 minutes on two cores)"
                ))
            })?;
            anyhow::Ok(self.at(&folder))
        };
        let Some((further, name)) = &self.varied else {
            return plain();
        };
        let folder = cache::entry(name, |folder| {
            // An interrupted build goes on from where it was.
            let (kernel, copied) = (self.at(folder), folder.join("copied"));
            if !copied.exists() {
                kernel.copy_objects(&plain()?)?;
                kernel.configure(further)?;
                fs::write(copied, "")?;
            }
            kernel.build(&format!("building what the fragments change in {target}"))
        })?;
        Ok(self.at(&folder))
    }
}
