// SPDX-License-Identifier: GPL-2.0

//! The make targets, but for the tests and benchmarks. Each returns its exit status.

mod cloud;
mod debian;
mod dist;
mod gdb;
mod guest;
mod lint;
mod reference;

pub use debian::test_debian;
pub use dist::dist;
pub use gdb::gdb;
pub use guest::{exec, replay, shell};
pub use lint::lint;
pub use reference::{doc, rust_analyzer};

use crate::{process::print, settings, setup::cache, Machine};
use anyhow::Result;

/// `make paths`: prints the assignments with which a shell builds other modules.
pub fn paths() -> Result<u8> {
    let paths = Machine::from_settings()?.paths();
    for (name, value) in &paths {
        print(format!("{name}={}", shlex::try_quote(value)?))?;
    }
    print(format!("export {}", paths.map(|(name, _)| name).join(" ")))?;
    Ok(0)
}

/// `make cache`: shows the cache, or with `CLEAR` empties it.
pub fn cache() -> Result<u8> {
    if settings::flag("CLEAR") {
        cache::clear()?;
    }
    cache::show()?;
    Ok(0)
}
