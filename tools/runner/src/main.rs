// SPDX-License-Identifier: GPL-2.0

//! Runs the make target that is its argument. Make's variables come in the environment.

use anyhow::{bail, Result};
use maple_runner::{commands, test};
use std::process::ExitCode;

fn run(command: &str) -> Result<u8> {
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
        "test-debian" => commands::test_debian(),
        _ => bail!("unknown command `{command}`; see `make help`"),
    }
}

fn main() -> ExitCode {
    let command = std::env::args().nth(1).unwrap_or_default();
    ExitCode::from(run(&command).unwrap_or_else(|error| {
        eprintln!("error: {error:#}");
        1
    }))
}
