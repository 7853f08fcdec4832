// SPDX-License-Identifier: GPL-2.0

//! A file system in memory whose file data lives in `maple_rs::cache`.
//!
//! [`vfs`] wraps the kernel's objects in types, and calls the traits that it declares. The other
//! modules implement those traits for [`Mount`], and forbid `unsafe`.

mod attributes;
mod backing;
mod budget;
mod directory;
mod file;
mod mmap;
mod mount;
mod node;
mod options;
mod vfs;

use kernel::prelude::*;
use mount::Mount;
use vfs::{debugfs, FileSystemType, Registration};

module! {
    type: MapleFs,
    name: "maplefs",
    description: "A file system over the maple_rs page cache",
    license: "GPL",
    alias: ["fs-maplefs"],
}

static TYPE: FileSystemType =
    FileSystemType::new::<Mount>(c"maplefs", kernel::module::this_module::<MapleFs>());

struct MapleFs {
    _registration: Registration,
    _counters: debugfs::Root,
}

impl kernel::Module for MapleFs {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self {
            _counters: debugfs::Root::new(),
            _registration: TYPE.register()?,
        })
    }
}
