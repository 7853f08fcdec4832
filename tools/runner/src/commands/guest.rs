// SPDX-License-Identifier: GPL-2.0

//! The targets that boot a guest for the user: `exec`, `shell` and `replay`.

use crate::process::note;
use crate::{settings, Guest, Machine, Target};
use anyhow::{Context, Result};
use std::fs;
use std::io::{self, IsTerminal};

/// `make exec`: runs `CMD` in a guest.
pub fn exec() -> Result<u8> {
    let command = settings::get("CMD").context("say what to run: make exec CMD='uname -a'")?;
    run_script(&settings::undouble_dollars(&command))
}

fn run_script(script: &str) -> Result<u8> {
    let guest = Guest::from_settings("exec")?;
    let outcome = guest.run(&Machine::from_settings()?, script)?;
    let status = outcome.status()?;
    if status != 0 {
        note(&format!(
            "the command failed with status {status}; the kernel's log ends:"
        ));
        eprintln!("{}", outcome.recent_log());
    }
    Ok(status)
}

/// `make shell`: a shell in a guest, which reads its commands from standard input.
pub fn shell() -> Result<u8> {
    if !io::stdin().is_terminal() {
        return run_script(&io::read_to_string(io::stdin())?);
    }
    let guest = Guest::from_settings("shell")?;
    let machine = Machine::from_settings()?;
    note("booting; `exit` ends the guest");
    guest.interact(&machine)?.status()
}

/// `make replay`: replays `TRACE` through `/dev/maple_rs`.
pub fn replay() -> Result<u8> {
    let trace = settings::get("TRACE").context("say which trace: make replay TRACE=file")?;
    let text = fs::read(if trace == "-" { "/dev/stdin" } else { &trace });
    let text = match text {
        Ok(text) => text,
        Err(error) => {
            eprintln!("{trace}: {error}");
            return Ok(2);
        }
    };
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join("trace");
    fs::write(&copy, text)?;

    let mut guest = Guest::from_settings("replay")?;
    guest.memory = settings::parse("MEMORY")?.unwrap_or(2048);
    guest
        .files
        .extend(["samples/device/replay.sh".into(), copy]);
    let mut only = settings::words("ONLY")?;
    only.push("device".into());
    let only: Vec<_> = only.iter().map(String::as_str).collect();
    let machine = Machine::build(Target::from_settings()?, &only)?;
    guest.run(&machine, "sh replay.sh trace")?.status()
}
