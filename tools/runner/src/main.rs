// SPDX-License-Identifier: GPL-2.0

//! Runs the make target that is its argument. Make's variables come in the environment.

use anyhow::{bail, Result};
use maple_runner::{commands, interrupt, test, usage};
use std::io::{self, Write};
use std::process::ExitCode;

fn run(command: &str) -> Result<u8> {
    usage::check(command)?;
    match command {
        "cache" => return commands::cache(),
        "dist" => return commands::dist(),
        _ => maple_runner::init()?,
    }
    match command {
        "exec" => commands::exec(),
        "shell" => commands::shell(),
        "replay" => commands::replay(),
        "paths" => commands::paths(),
        "lint" => commands::lint(),
        "gdb" => commands::gdb(),
        "doc" => commands::doc(),
        "rust-analyzer" => commands::rust_analyzer(),
        "test" => test::run(test::Tier::Quick),
        "test-all" => test::run(test::Tier::All),
        "torture" => test::torture(),
        "test-debian" => commands::test_debian(),
        _ => bail!("unknown command `{command}`; see `make help`"),
    }
}

fn main() -> ExitCode {
    let command = std::env::args().nth(1).unwrap_or_default();
    let status = run(&command).unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {error:#}");
        1
    });
    interrupt::resume();
    ExitCode::from(status)
}
