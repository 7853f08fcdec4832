// SPDX-License-Identifier: GPL-2.0

//! The kernel's own tests of mapping, remapping, merging and protection, built for a guest.

use super::{cache, packages, source::Source};
use crate::process::{make, Run};
use crate::{cmd, Arch};
use anyhow::Result;
use std::{fs, path::PathBuf};

const PROGRAMS: &[&str] = &[
    "droppable",
    "guard-regions",
    "madv_populate",
    "map_fixed_noreplace",
    "map_populate",
    "mdwe_test",
    "merge",
    "mlock2-tests",
    "mremap_dontunmap",
    "mremap_test",
    "mseal_test",
];

/// Returns a folder whose `mm-selftests` holds the programs.
pub(super) fn get(arch: Arch) -> Result<PathBuf> {
    let source = Source::get()?;
    packages::need_gcc(arch)?;
    let key = cache::key([source.key, PROGRAMS.join(" ")]);
    cache::fresh_entry(&format!("mm-selftests-{}-{key}", arch.debian()), |root| {
        // They need this kernel's headers, which may be newer than the system's.
        let headers = tempfile::tempdir_in(root)?;
        let mut install = make();
        install.arg("-C").arg(&source.folder).arg("headers");
        install.arg(format!("O={}", headers.path().display()));
        install.args(arch.is_foreign().then(|| format!("ARCH={arch}")));
        install.step(&format!("making the kernel's headers for {arch}"))?;

        let output = root.join("mm-selftests");
        fs::create_dir(&output)?;
        for name in PROGRAMS {
            cmd!(arch.gcc(), "-static", "-O1", "-w", "-D_GNU_SOURCE=")
                .current_dir(source.folder.join("tools/testing/selftests/mm"))
                .args(["-I..", "-I../../../..", "-isystem"])
                .arg(headers.path().join("usr/include"))
                .args(["-isystem", "../../../include/uapi"])
                .args([&format!("{name}.c"), "vm_util.c", "hugepage_settings.c"])
                .args(["-s", "-lm", "-o"])
                .arg(output.join(name))
                .step(&format!("building {name} for {arch}"))?;
        }
        Ok(())
    })
}
