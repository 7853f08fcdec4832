// SPDX-License-Identifier: GPL-2.0

//! Runs a program under strace, and adds to the log what each `exec` mapped.
//!
//! No system call shows those mappings, nor `mmap_base`. So strace stops each process after its
//! `exec`, and it is continued once its `/proc/PID/maps` has been read.

use crate::call::{EXEC_LAYOUT, EXEC_MAPPING};
use anyhow::{bail, ensure, Context, Result};
use rustix::pipe::{pipe_with, PipeFlags};
use rustix::process::{kill_process, Pid, Signal};
use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt::Write;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::fd::AsRawFd;
use std::process::{self, Command, ExitStatus};
use std::{sync::Arc, thread};

/// A `?` marks a call that not every architecture has.
const CALLS: &str = "trace=?mmap,?mmap2,munmap,mremap,mprotect,?pkey_mprotect,brk,\
                     clone,?clone3,?fork,?vfork,execve,execveat";

/// `ADDR_COMPAT_LAYOUT`, the personality in which searches go upward.
const COMPAT_LAYOUT: u64 = 0x20_0000;

/// Returns the log, and how the program ended.
pub fn run(command: &[OsString]) -> Result<(String, ExitStatus)> {
    // strace opens the pipe by its name, so that the program does not inherit it.
    let (reader, writer) = pipe_with(PipeFlags::CLOEXEC)?;
    let path = format!("/proc/{}/fd/{}", process::id(), writer.as_raw_fd());
    let mut strace = Command::new("strace");
    strace.args(["-f", "--pidns-translation", "-o", &path, "-e", CALLS]);
    strace.args(["-e", "inject=execve,execveat:signal=SIGSTOP"]);
    // strace does not stop the `exec` with which it starts a program, so `nice` makes another.
    strace.args(["--", "nice", "-n0", "--"]).args(command);
    let mut strace = match strace.spawn() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => bail!("please install strace"),
        started => started.context("cannot start strace")?,
    };
    // Ctrl-C ends the program, and what it did until then is the trace.
    signal_hook::flag::register(signal_hook::consts::SIGINT, Arc::default())?;

    let waiter = thread::spawn(move || (strace.wait(), drop(writer)).0);
    let log = follow(BufReader::new(File::from(reader)));
    let status = waiter.join().expect("waiting does not panic")?;
    let log = log?;
    ensure!(
        log.contains(EXEC_LAYOUT),
        "{} was not started: {status}",
        command[0].to_string_lossy()
    );
    Ok((log, status))
}

/// Copies the log from the program's own `exec` on.
fn follow(lines: impl BufRead) -> Result<String> {
    let (mut log, mut stopping, mut starting) = (String::new(), HashSet::new(), true);
    for (number, line) in lines.split(b'\n').enumerate() {
        let line = String::from_utf8_lossy(&line?).into_owned();
        let (pid, rest) = line.split_once(' ').unwrap_or_default();
        let (pid, rest) = (pid.parse().ok().and_then(Pid::from_raw), rest.trim_start());
        if starting && rest.starts_with("execve") {
            log.clear();
            starting = number == 0 || !rest.ends_with("= 0");
        }
        writeln!(log, "{line}")?;
        let Some(pid) = pid else { continue };
        // A stop that the program or its user asked for has another code.
        if rest.starts_with("--- SIGSTOP ") && rest.contains("SI_KERNEL") {
            stopping.insert(pid);
        } else if rest.starts_with("--- stopped by SIGSTOP") && stopping.remove(&pid) {
            // A process that has been killed, or that hides its mappings, does without them.
            if !starting {
                log += &describe(pid.as_raw_nonzero().get()).unwrap_or_default();
            }
            let _ = kill_process(pid, Signal::CONT);
        }
    }
    Ok(log)
}

/// Returns lines for the log that give the mappings and the layout of a stopped process.
fn describe(pid: i32) -> Option<String> {
    let read = |path: &str| Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned());
    let hex = |text: &str| u64::from_str_radix(text.trim(), 16).ok();
    let setting = |name| {
        read(&format!("/proc/sys/vm/{name}"))?
            .trim()
            .parse::<u64>()
            .ok()
    };

    let (mut lines, mut base, mut run) = (String::new(), None, 0..0);
    let upward = hex(&read(&format!("/proc/{pid}/personality"))?)? & COMPAT_LAYOUT != 0
        || setting("legacy_va_layout").is_some_and(|value| value != 0);
    for line in read(&format!("/proc/{pid}/maps"))?.lines() {
        let mut words = line.split(' ');
        let (start, end) = words.next()?.split_once('-')?;
        let (start, end, rights) = (hex(start)?, hex(end)?, words.next()?);
        let names = [
            ('r', "|PROT_READ"),
            ('w', "|PROT_WRITE"),
            ('x', "|PROT_EXEC"),
        ];
        let rights = names.iter().filter(|name| rights.contains(name.0));
        let rights: String = rights.map(|name| name.1).collect();
        let len = end - start;
        writeln!(
            lines,
            "{pid} {EXEC_MAPPING}({start:#x}, {len}, PROT_NONE{rights}) = 0"
        )
        .ok()?;
        if line.ends_with("[stack]") {
            // The loader and the vDSO were placed by searches, so they lie against `mmap_base`.
            let (base, direction) = match upward {
                true => (base?, "UP"),
                false => (run.end, "DOWN"),
            };
            let floor = setting("mmap_min_addr")?;
            return Some(
                lines
                    + &format!(
                        "{pid} {EXEC_LAYOUT}({floor:#x}, {base:#x}, {end:#x}, {direction}) = 0\n"
                    ),
            );
        }
        run = if run.end == start { run.start } else { start }..end;
        base = line.ends_with("[vdso]").then_some(run.start).or(base);
    }
    None
}
