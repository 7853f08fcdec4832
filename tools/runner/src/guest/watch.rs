// SPDX-License-Identifier: GPL-2.0

//! Follows a running guest's output, and stops a guest that hangs or whose kernel complains.

use super::outcome::is_complaint;
use super::{emulator::STREAMS, Guest, Outcome};
use crate::process::{read_lossy, tail};
use crate::{interrupt, settings};
use anyhow::{Context, Result};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};
use std::{path::Path, thread};

/// How long a kernel that has complained gets to finish its report.
const LAST_WORDS: Duration = Duration::from_secs(5);

pub(super) fn watch(guest: &Guest, mut emulator: Command, folder: &Path) -> Result<Outcome> {
    let [stdout, stderr] = STREAMS.map(|name| folder.join(name));
    let errors = folder.join("errors");
    File::create(&stdout)?;
    File::create(&stderr)?;
    let mut streams = [File::open(&stdout)?, File::open(&stderr)?];
    let unwritten = OnceLock::new();
    let mut probed = Instant::now();
    let mut echo = || {
        // Where the disk is full, QEMU holds the output back, and the guest would seem to hang.
        if probed.elapsed() > Duration::from_secs(1) {
            probed = Instant::now();
            let probe = tempfile::tempfile_in(folder).and_then(|mut file| file.write_all(b"?"));
            if let Err(error) = probe {
                unwritten.get_or_init(|| error);
            }
        }
        if guest.echo {
            let out = io::copy(&mut streams[0], &mut io::stdout()).and(io::stdout().flush());
            let err = io::copy(&mut streams[1], &mut io::stderr()).map(drop);
            // A reader that has gone away, such as `head`, is no reason to stop the guest.
            let mut errors = [out, err].into_iter().filter_map(Result::err);
            if let Some(error) = errors.find(|error| error.kind() != io::ErrorKind::BrokenPipe) {
                unwritten.get_or_init(|| error);
            }
        }
    };

    emulator.stdin(Stdio::null()).stdout(Stdio::piped());
    let child = emulator.stderr(File::create(&errors)?).spawn();
    let mut child = child.context("cannot start the guest")?;
    let console = child.stdout.take().context("the guest has no console")?;
    let complained = OnceLock::new();
    let start = Instant::now();
    let overdue = || {
        let said_enough = complained
            .get()
            .is_some_and(|at: &Instant| at.elapsed() > LAST_WORDS);
        let pointless = interrupt::happened() || unwritten.get().is_some();
        said_enough || pointless || start.elapsed() > guest.timeout
    };

    let mut log = String::new();
    let stopped = thread::scope(|scope| {
        scope.spawn(|| log = read_console(console, guest, &complained));
        wait(&mut child, overdue, &mut echo)
    })?;
    echo();

    let mut outcome = Outcome::from_log(&(read_lossy(errors) + &log), &guest.allow);
    if let Some(error) = unwritten.get() {
        outcome.fault = Some(format!("cannot write the guest's output: {error}"));
    } else if stopped && outcome.fault.is_none() {
        let (limit, last) = (guest.timeout.as_secs(), tail(&outcome.log, 25));
        outcome.fault = Some(format!(
            "the guest hung: no end after {limit} s (TIMEOUT):\n{last}"
        ));
    }
    (outcome.stdout, outcome.stderr) = (read_lossy(stdout), read_lossy(stderr));
    Ok(outcome)
}

/// Waits for the emulator's end, and tells whether it had to be killed.
fn wait(child: &mut Child, overdue: impl Fn() -> bool, mut tick: impl FnMut()) -> Result<bool> {
    while child.try_wait()?.is_none() {
        if overdue() {
            child.kill()?;
            child.wait()?;
            return Ok(true);
        }
        tick();
        thread::sleep(Duration::from_millis(50));
    }
    Ok(false)
}

/// Reads the kernel's log to its end, noting when it first complains.
fn read_console(console: impl Read, guest: &Guest, complained: &OnceLock<Instant>) -> String {
    let show = settings::flag("LOG");
    let mut log = String::new();
    for line in BufReader::new(console).split(b'\n').map_while(Result::ok) {
        let line = String::from_utf8_lossy(&line);
        if is_complaint(&line, &guest.allow) {
            complained.get_or_init(Instant::now);
        }
        if show {
            eprintln!("{line}");
        }
        log.extend([&line, "\n"]);
    }
    log
}
