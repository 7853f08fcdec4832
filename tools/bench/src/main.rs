// SPDX-License-Identifier: GPL-2.0

//! Runs the make target that is its argument. Make's variables come in the environment.

#![forbid(unsafe_code)]

mod charts;
mod commands;
mod grid;
mod headline;
mod manual;
mod measure;
mod profile;
mod report;
mod results;
mod tables;
mod trace;

use anyhow::{bail, Result};
use std::process::ExitCode;

fn run(command: &str) -> Result<()> {
    maple_runner::usage::check(command)?;
    match command {
        "run" => maple_runner::init().and_then(|()| commands::run()),
        "bench" => maple_runner::init().and_then(|()| commands::bench()),
        "profile" => maple_runner::init().and_then(|()| profile::profile()),
        "bench-trace" => trace::bench(),
        "bench-report" => commands::report(),
        "bench-docs" => commands::docs(),
        _ => bail!("unknown command `{command}`; see `make help`"),
    }
}

fn main() -> ExitCode {
    match run(&std::env::args().nth(1).unwrap_or_default()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
