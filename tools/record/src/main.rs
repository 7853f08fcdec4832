// SPDX-License-Identifier: GPL-2.0

//! `maple-record`: runs a program under strace, and writes its mappings as a trace.

#![forbid(unsafe_code)]

mod call;
mod log;
mod processes;
mod space;
mod strace;

use anyhow::{bail, ensure, Context, Result};
use lexopt::prelude::*;
use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const USAGE: &str = "\
usage: maple-record -o TRACE [--log LOG] PROGRAM [ARGUMENT...]
       maple-record -o TRACE --from LOG";

const HELP: &str = "\
Runs PROGRAM under strace, and writes to TRACE what its mmap, munmap, mremap, mprotect
and brk calls did to the tree of each of its processes, with the kernel's searches.

  -o, --output TRACE  where the trace goes
  --log LOG           also keep what strace wrote
  --from LOG          run nothing, and convert that log, or one of
                      strace -f -o LOG -e trace=%memory,%process PROGRAM

Exit status: 0 if the trace was written, however PROGRAM ended; otherwise 2.
docs/traces.md has more.";

#[derive(Default)]
struct Options {
    output: Option<PathBuf>,
    log: Option<PathBuf>,
    from: Option<PathBuf>,
    command: Vec<OsString>,
    help: bool,
}

fn options() -> Result<Options, lexopt::Error> {
    let (mut options, mut parser) = (Options::default(), lexopt::Parser::from_env());
    while let Some(argument) = parser.next()? {
        match argument {
            Short('o') | Long("output") => options.output = Some(parser.value()?.into()),
            Long("log") => options.log = Some(parser.value()?.into()),
            Long("from") => options.from = Some(parser.value()?.into()),
            Short('h') | Long("help") => options.help = true,
            Value(program) => {
                options.command = [program].into_iter().chain(parser.raw_args()?).collect()
            }
            _ => return Err(argument.unexpected()),
        }
    }
    Ok(options)
}

/// Finds out before a long run that its result could not be saved. What the file holds is kept.
fn check_writable(path: &Path) -> Result<()> {
    let is_new = fs::symlink_metadata(path).is_err();
    let opened = OpenOptions::new().append(true).create(true).open(path);
    opened.with_context(|| format!("cannot write {}", path.display()))?;
    if is_new {
        fs::remove_file(path)?;
    }
    Ok(())
}

fn save(path: &Path, text: &str) -> Result<()> {
    fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
}

/// Where standard error takes nothing, the exit status still tells.
fn note(message: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "maple-record: {message}");
}

fn run() -> Result<()> {
    let options = options().or_else(|error| bail!("{error}\n{USAGE}"))?;
    if options.help {
        return Ok(writeln!(io::stdout(), "{USAGE}\n\n{HELP}")?);
    }
    let Some(output) = &options.output else {
        bail!("say where the trace goes, with -o\n{USAGE}");
    };
    let (text, source) = match (&options.from, &options.command[..], &options.log) {
        (Some(path), [], None) => {
            let bytes = fs::read(path).with_context(|| path.display().to_string())?;
            let text = encoding_rs::UTF_8.decode(&bytes).0;
            let text = text.replace("\r\n", "\n").replace('\r', "\n");
            (text, path.display().to_string())
        }
        (None, command @ [_, ..], log) => {
            log.iter()
                .chain([output])
                .try_for_each(|path| check_writable(path))?;
            let (text, status) = strace::run(command)?;
            if !status.success() {
                note(format_args!("the program ended with {status}"));
            }
            log.iter().try_for_each(|path| save(path, &text))?;
            let kept = log.as_ref().map(|path| path.display().to_string());
            (
                text,
                kept.unwrap_or("strace's log, which --log keeps".into()),
            )
        }
        _ => bail!("name either a program or, with --from, a log\n{USAGE}"),
    };

    let page = rustix::param::page_size() as u64;
    let recording = log::read(&text, page).and_then(|events| processes::follow(&events, page));
    let recording = recording.context(source.clone())?;
    ensure!(recording.spaces > 0, "{source}: no call changes a mapping");
    save(output, &recording.trace)?;
    note(recording.summary());
    Ok(())
}

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(format_args!("{error:#}"));
            ExitCode::from(2)
        }
    }
}
