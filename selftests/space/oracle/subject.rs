// SPDX-License-Identifier: GPL-2.0

//! The process whose address space is compared. It makes the system calls that it is sent and no
//! others, so neither the allocator nor the comparison itself leaves a trace in its mappings.

use anyhow::{ensure, Context, Result};
use std::io::{self, Read, Write};
use std::process::{Child, Command, Stdio};
use std::{env, fs, ptr};

/// The argument that makes this program a subject.
pub const ARGUMENT: &str = "--subject";

/// A system call's number and arguments.
pub type Syscall = (libc::c_long, [u64; 6]);

/// Which process makes a call.
#[derive(Clone, Copy)]
pub enum Mode {
    /// The subject.
    Direct,
    /// A copy, which then exits.
    Trial,
    /// A copy, which is the subject from then on.
    Fork,
}

/// A [`Mode`], a system call's number, and its arguments.
type Message = [u64; 8];

/// A line of `/proc/PID/maps`.
#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub start: u64,
    pub end: u64,
    pub rights: [u8; 4],
    pub offset: u64,
}

pub struct Subject {
    child: Child,
    pid: u64,
}

impl Subject {
    /// Starts a subject whose layout is the same on every run, and bottom-up if `legacy`.
    pub fn start(legacy: bool) -> Result<Self> {
        let persona = libc::ADDR_NO_RANDOMIZE | if legacy { libc::ADDR_COMPAT_LAYOUT } else { 0 };
        // The child inherits this. Setting it there would need a socket, which the guests lack.
        // SAFETY: The call takes no pointer.
        if unsafe { libc::personality(persona as _) } == -1 {
            return Err(io::Error::last_os_error()).context("cannot set the personality");
        }
        let mut command = Command::new(env::current_exe()?);
        command
            .arg(ARGUMENT)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let child = command.spawn().context("cannot start the subject")?;
        let pid = child.id().into();
        Ok(Self { child, pid })
    }

    /// Returns what the system call returned, or its error number.
    pub fn call(&mut self, mode: Mode, (number, a): Syscall) -> Result<Result<u64, i32>> {
        let message: Message = [
            mode as u64,
            number as u64,
            a[0],
            a[1],
            a[2],
            a[3],
            a[4],
            a[5],
        ];
        let input = self.child.stdin.as_mut().context("no pipe")?;
        input.write_all(message.map(u64::to_ne_bytes).as_flattened())?;
        let mut reply = [0; 8];
        let output = self.child.stdout.as_mut().context("no pipe")?;
        output.read_exact(&mut reply).context("the subject died")?;
        let reply = i64::from_ne_bytes(reply);
        Ok(u64::try_from(reply).map_err(|_| -reply as i32))
    }

    /// Makes a call that must succeed.
    pub fn must(&mut self, mode: Mode, call: Syscall) -> Result<u64> {
        let result = self.call(mode, call)?.map_err(io::Error::from_raw_os_error);
        result.with_context(|| format!("system call {call:x?}"))
    }

    /// Forks, and goes on with the child.
    pub fn fork(&mut self) -> Result<()> {
        self.pid = self.must(Mode::Fork, (libc::SYS_getpid, [0; 6]))?;
        Ok(())
    }

    pub fn read_proc(&self, file: &str) -> Result<String> {
        Ok(fs::read_to_string(format!("/proc/{}/{file}", self.pid))?)
    }

    pub fn maps(&self) -> Result<Vec<Line>> {
        let maps = self.read_proc("maps")?;
        // That page is no part of the address space.
        let lines = maps.lines().filter(|line| !line.ends_with("[vsyscall]"));
        lines.map(parse).collect()
    }
}

impl Drop for Subject {
    fn drop(&mut self) {
        // Waiting closes the pipe, which ends the subject and the ancestors that wait for it.
        let _ = self.child.wait();
    }
}

fn parse(line: &str) -> Result<Line> {
    let fields: Vec<_> = line.splitn(4, ' ').collect();
    ensure!(fields.len() == 4, "not a mapping: {line}");
    let (start, end) = fields[0].split_once('-').context("no range")?;
    Ok(Line {
        start: u64::from_str_radix(start, 16)?,
        end: u64::from_str_radix(end, 16)?,
        rights: fields[1].as_bytes().try_into()?,
        offset: u64::from_str_radix(fields[2], 16)?,
    })
}

/// Is the subject, until standard input ends.
pub fn serve() -> ! {
    let mut message: Message = [0; 8];
    let size = size_of::<Message>();
    // SAFETY: The process has one thread, so a fork may go on running. The pointers are to locals
    // of the sizes given. The oracle sends no call that changes memory which this program uses.
    unsafe {
        while libc::read(0, message.as_mut_ptr().cast(), size) == size as isize {
            let [mode, number, a, b, c, d, e, f] = message;
            let child = if mode == Mode::Direct as u64 {
                0
            } else {
                libc::fork()
            };
            if child != 0 {
                let mut status = 0;
                if child < 0
                    || libc::waitpid(child, ptr::from_mut(&mut status), 0) < 0
                    || status != 0
                {
                    libc::_exit(1);
                }
                continue;
            }
            let reply: i64 = match libc::syscall(number as _, a, b, c, d, e, f) {
                -1 => -i64::from(*libc::__errno_location()),
                result => result,
            };
            libc::write(1, ptr::from_ref(&reply).cast(), size_of_val(&reply));
            if mode == Mode::Trial as u64 {
                break;
            }
        }
        libc::_exit(0)
    }
}
