// SPDX-License-Identifier: GPL-2.0

//! The targets for reading the code: `doc` and `rust-analyzer`.

use crate::machine::{kbuild, worth_showing};
use crate::process::{print, Run};
use crate::setup::{build_folder, packages};
use crate::{cmd, Machine, Target};
use anyhow::Result;

/// `make doc`: the API references of the kernel's crate and of the host's.
pub fn doc() -> Result<u8> {
    let machine = Machine::build(Target::from_settings()?, &["rust"])?;
    let output = build_folder("doc")?;
    let mut kernel = kbuild(&machine.kernel, &machine.modules);
    kernel
        .args(["ONLY=rust", &format!("DOC={}/kernel", output.display())])
        .run_filtered(worth_showing())?;
    cmd!("cargo", "doc", "--quiet", "--no-deps", "--package=maple-rs")
        .env("CARGO_TARGET_DIR", output.join("host"))
        .env("RUSTDOCFLAGS", "-Dwarnings")
        .run()?;
    for pages in ["kernel", "host/doc"] {
        print(output.join(pages).join("maple_rs/index.html").display())?;
    }
    Ok(0)
}

/// `make rust-analyzer`: describes the kernel-side crates in `rust-project.json`.
pub fn rust_analyzer() -> Result<u8> {
    packages::need(&[("python3", "python3")])?;
    let machine = Machine::build(Target::from_settings()?, &["rust"])?;
    kbuild(&machine.kernel, &machine.modules)
        .arg("kernel-rust-analyzer")
        .run()?;
    cmd!("python3", "scripts/rust-analyzer.py", machine.modules).run()?;
    print("rust-project.json")?;
    Ok(0)
}
