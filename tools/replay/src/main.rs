// SPDX-License-Identifier: GPL-2.0

//! `maple-replay`: replays a trace on the kernel's tree code, with no kernel.

mod dot;

use maple_rs::{
    host::Heap,
    trace::{Console, Replay, Status, Stop, MAX_LINE},
    tree::Tree,
};
use std::{
    ffi::{OsStr, OsString},
    fmt,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, StdoutLock, Write},
    process::ExitCode,
};

const USAGE: &str = "usage: maple-replay [--dot] FILE";

const HELP: &str = "\
Replays the trace in FILE (- is standard input), and prints one answer a command.

  --dot  print the final tree for Graphviz, instead of the answers

Exit status: 0 if every expected answer matched, 1 if one differed, 2 if the trace
cannot be read or goes past a limit. docs/traces.md has the commands.";

struct Terminal {
    out: BufWriter<StdoutLock<'static>>,
    show_answers: bool,
    /// Why the output took no more.
    error: Option<io::Error>,
}

impl Console for Terminal {
    fn print(&mut self, text: fmt::Arguments<'_>) -> Result<(), Stop> {
        if self.show_answers {
            self.error = self.out.write_fmt(text).err();
        }
        self.error
            .as_ref()
            .map_or(Ok(()), |_| Err(Stop::Interrupted))
    }

    fn report(&mut self, message: fmt::Arguments<'_>) {
        // Keeps both streams in order. If this fails, so will the last flush.
        let _ = self.out.flush();
        complain(message);
    }
}

enum Failure {
    Input(io::Error),
    Output(io::Error),
}

fn replay(path: &OsStr, dot: bool) -> Result<Status, Failure> {
    let input: Box<dyn Read> = match path == "-" {
        true => Box::new(io::stdin()),
        false => Box::new(File::open(path).map_err(Failure::Input)?),
    };
    let mut input = BufReader::new(input);
    let out = BufWriter::new(io::stdout().lock());
    let mut terminal = Terminal {
        out,
        show_answers: !dot,
        error: None,
    };
    let mut replay = Replay::<Heap, _>::new(Tree::new(), (), vec![0; MAX_LINE]);

    loop {
        let mut chunk = input.fill_buf().map_err(Failure::Input)?;
        let len = chunk.len();
        let result = match len {
            0 => replay.finish(&mut terminal),
            _ => replay.feed(&mut chunk, &mut terminal),
        };
        input.consume(len);
        // Someone who types a trace waits for each answer.
        terminal
            .error
            .take()
            .map_or_else(|| terminal.out.flush(), Err)
            .map_err(Failure::Output)?;
        if len == 0 || result.is_err() {
            break;
        }
    }

    if dot && replay.status() != Status::Refused {
        dot::draw(&replay.tree().write(), &mut terminal.out).map_err(Failure::Output)?;
        terminal.out.flush().map_err(Failure::Output)?;
    }
    Ok(replay.status())
}

/// Where standard error takes nothing, the exit status still tells.
fn complain(message: fmt::Arguments<'_>) {
    let _ = writeln!(io::stderr(), "{message}");
}

fn refuse(message: impl fmt::Display) -> ExitCode {
    complain(format_args!("maple-replay: {message}"));
    ExitCode::from(Status::Refused as u8)
}

fn main() -> ExitCode {
    let (mut dot, mut paths) = (false, Vec::<OsString>::new());
    let mut arguments = std::env::args_os().skip(1);
    while let Some(argument) = arguments.next() {
        match argument.to_str() {
            Some("--dot") => dot = true,
            Some("--") => paths.extend(arguments.by_ref()),
            Some("-h" | "--help") => {
                return match writeln!(io::stdout(), "{USAGE}\n\n{HELP}") {
                    Ok(()) => ExitCode::SUCCESS,
                    Err(error) => refuse(format_args!("cannot write: {error}")),
                };
            }
            Some(option) if option.starts_with('-') && option != "-" => {
                return refuse(format_args!("unknown option {option}\n{USAGE}"));
            }
            _ => paths.push(argument),
        }
    }
    let [path] = &paths[..] else {
        return refuse(format_args!(
            "name one trace, or - for standard input\n{USAGE}"
        ));
    };

    match replay(path, dot) {
        Ok(status) => ExitCode::from(status as u8),
        Err(Failure::Input(error)) => refuse(format_args!("{}: {error}", path.to_string_lossy())),
        // The reader has seen enough, as `head` does. The rest of the trace was not checked.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => {
            ExitCode::from(Status::Refused as u8)
        }
        Err(Failure::Output(error)) => refuse(format_args!("cannot write: {error}")),
    }
}
