// SPDX-License-Identifier: GPL-2.0

//! Running other programs, without letting them write to standard output, which is for results.

use crate::interrupt;
use anyhow::{bail, ensure, Context, Result};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

/// Makes a [`Command`] from a program and its arguments, which may be of different types.
#[macro_export]
macro_rules! cmd {
    ($program:expr $(, $arg:expr)* $(,)?) => {{
        #[allow(unused_mut)]
        let mut command = ::std::process::Command::new(&$program);
        $(command.arg(&$arg);)*
        command
    }};
}

/// Ways to run a command to its end. Each fails unless the command succeeds.
pub trait Run {
    /// Shows all its output on standard error.
    fn run(&mut self) -> Result<()>;
    /// The same, but of its standard error only the lines that `keep` passes.
    fn run_filtered(&mut self, keep: impl FnMut(&str) -> bool + Send) -> Result<()>;
    /// Returns its standard output, trimmed. Its standard error shows only in a failure.
    fn read(&mut self) -> Result<String>;
    /// Shows progress under `label`, and the end of its output only in a failure.
    fn step(&mut self, label: &str) -> Result<()>;
}

impl Run for Command {
    fn run(&mut self) -> Result<()> {
        let child = self.stdout(io::stderr()).spawn();
        let status = interrupt::wait(&mut child.with_context(|| cannot_start(self))?, || ())?;
        ensure!(status.success(), "`{}` failed", describe(self));
        Ok(())
    }

    fn run_filtered(&mut self, mut keep: impl FnMut(&str) -> bool + Send) -> Result<()> {
        let child = self.stdout(io::stderr()).stderr(Stdio::piped()).spawn();
        let mut child = child.with_context(|| cannot_start(self))?;
        let errors = BufReader::new(child.stderr.take().context("no standard error")?);
        let status = std::thread::scope(|scope| {
            scope.spawn(move || {
                for line in errors.split(b'\n').map_while(Result::ok) {
                    let line = String::from_utf8_lossy(&line);
                    if keep(&line) {
                        let _ = writeln!(io::stderr(), "{line}");
                    }
                }
            });
            interrupt::wait(&mut child, || ())
        })?;
        ensure!(status.success(), "`{}` failed", describe(self));
        Ok(())
    }

    fn read(&mut self) -> Result<String> {
        let output = self.output().with_context(|| cannot_start(self))?;
        interrupt::check()?;
        let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
        if !output.status.success() {
            let said = text(&output.stdout) + "\n" + &text(&output.stderr);
            bail!("`{}` failed:\n{}", describe(self), tail(said.trim(), 30));
        }
        Ok(text(&output.stdout))
    }

    fn step(&mut self, label: &str) -> Result<()> {
        let log = tempfile::NamedTempFile::new()?;
        let file = File::options().append(true).open(&log)?;
        self.stdin(Stdio::null());
        self.stdout(file.try_clone()?).stderr(file);
        let mut child = self.spawn().with_context(|| cannot_start(self))?;
        let mut progress = Progress::new(label);
        let status = interrupt::wait(&mut child, || progress.tick(log.path()))?;
        drop(progress);
        ensure!(
            status.success(),
            "{label} failed:\n{}",
            tail(&read_lossy(log.path()), 60)
        );
        Ok(())
    }
}

/// Shows the time spent and a log's last line: in place on a terminal, else now and then.
struct Progress {
    start: Instant,
    shown: Instant,
    terminal: bool,
}

impl Progress {
    const ERASE_LINE: &str = "\r\x1b[K";

    fn new(label: &str) -> Self {
        note(label);
        Self {
            start: Instant::now(),
            shown: Instant::now(),
            terminal: io::stderr().is_terminal(),
        }
    }

    fn tick(&mut self, log: &Path) {
        if self.shown.elapsed().as_secs() < if self.terminal { 1 } else { 30 } {
            return;
        }
        self.shown = Instant::now();
        let seconds = self.start.elapsed().as_secs();
        let last = tail(&read_lossy(log), 1);
        let line = format!(
            "    {}:{:02}  {:.64}",
            seconds / 60,
            seconds % 60,
            last.trim()
        );
        if self.terminal {
            eprint!("{}{line}", Self::ERASE_LINE);
        } else {
            eprintln!("{line}");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.terminal {
            eprint!("{}", Self::ERASE_LINE);
        }
    }
}

fn describe(command: &Command) -> String {
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let words: Vec<_> = words.take(12).map(|word| word.to_string_lossy()).collect();
    words.join(" ")
}

fn cannot_start(command: &Command) -> String {
    format!("cannot start {}", command.get_program().to_string_lossy())
}

/// Tells the user what is going on.
pub fn note(message: &str) {
    let _ = writeln!(io::stderr(), "==> {message}");
}

/// Prints a line of results.
pub fn print(line: impl std::fmt::Display) -> Result<()> {
    writeln!(io::stdout(), "{line}").context("cannot write the output")
}

/// The last `count` lines of `text`.
pub fn tail(text: &str, count: usize) -> String {
    let lines: Vec<_> = text.lines().collect();
    lines[lines.len().saturating_sub(count)..].join("\n")
}

/// A file's text, which is empty if it cannot be read.
pub fn read_lossy(path: impl AsRef<Path>) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The entries of a folder whose names end in `suffix`, in order.
pub fn list(folder: impl AsRef<Path>, suffix: &str) -> Result<Vec<PathBuf>> {
    let folder = folder.as_ref();
    let entries = fs::read_dir(folder).with_context(|| format!("cannot read {folder:?}"))?;
    let mut paths = entries
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    paths.retain(|path| path.to_string_lossy().ends_with(suffix));
    paths.sort();
    Ok(paths)
}

/// The last part of a path.
pub fn file_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default();
    name.to_string_lossy().into_owned()
}

/// Whether `program` is on the `PATH`.
pub fn on_path(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|folder| folder.join(program).is_file())
}

/// How many processors there are to use.
pub fn processors() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// `make`, with a job for each processor.
pub fn make() -> Command {
    cmd!(
        "make",
        format!("-j{}", processors()),
        "--no-print-directory"
    )
}
