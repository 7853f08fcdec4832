// SPDX-License-Identifier: GPL-2.0

//! Reads the lines of a log, and puts the halves of interrupted calls together.

use crate::call::Call;
use anyhow::{bail, ensure, Context, Result};
use std::collections::HashMap;

/// A call, which took effect at some time between two lines.
pub struct Event {
    pub begun: usize,
    pub ended: usize,
    pub thread: u32,
    pub call: Call,
}

struct Reader<'a> {
    page: u64,
    /// The first half of each thread's unfinished call, and its line.
    unfinished: HashMap<u32, (&'a str, usize)>,
    events: Vec<Event>,
}

/// Returns the calls in the order in which they ended.
pub fn read(log: &str, page: u64) -> Result<Vec<Event>> {
    let mut reader = Reader {
        page,
        unfinished: HashMap::new(),
        events: Vec::new(),
    };
    for (number, line) in (1..).zip(log.lines()) {
        let read = reader.line(number, line.trim());
        read.with_context(|| format!("line {number}: {}", excerpt(line)))?;
    }
    reader.events.sort_by_key(|event| event.ended);
    Ok(reader.events)
}

fn excerpt(line: &str) -> String {
    format!("{:?}", line.chars().take(120).collect::<String>())
}

impl<'a> Reader<'a> {
    fn line(&mut self, number: usize, line: &'a str) -> Result<()> {
        ensure!(
            !line.starts_with("[pid "),
            "this is strace's standard error; have it write the log with -o"
        );
        // The thread's id comes with `-f`, and then perhaps a time.
        let (thread, mut text) = match line.split_once(char::is_whitespace) {
            Some((id, rest)) if id.bytes().all(|byte| byte.is_ascii_digit()) => (
                id.parse().context("that is no process id")?,
                rest.trim_start(),
            ),
            _ => (0, line),
        };
        if text.starts_with(|c: char| c.is_ascii_digit()) {
            text = text.split_once(' ').context("the line breaks off")?.1;
        }

        if line.is_empty() || (text.starts_with("--- ") && text.ends_with(" ---")) {
            // A signal changes no mapping.
        } else if let Some(rest) = text.strip_prefix("+++ superseded by execve in pid ") {
            // A thread that calls `exec` takes the id of the first one.
            let caller = rest
                .trim_end_matches(" +++")
                .parse()
                .context("that is no process id")?;
            let exec = self
                .unfinished
                .remove(&caller)
                .context("that thread is in no call")?;
            self.unfinished.insert(thread, exec);
            self.push(number, number, caller, Call::Exit);
        } else if text.starts_with("+++ ") && text.ends_with(" +++") {
            self.unfinished.remove(&thread);
            self.push(number, number, thread, Call::Exit);
        } else if let Some(rest) = text.strip_prefix("<... ") {
            let (name, tail) = rest
                .split_once(" resumed>")
                .context("the line breaks off")?;
            match self.unfinished.remove(&thread) {
                Some((head, begun)) if head.split('(').next() == Some(name) => {
                    self.call(begun, number, thread, &format!("{head}{tail}"))?
                }
                _ => bail!("the thread began no such call"),
            }
        } else if text.ends_with(" ...>") {
            // `<unfinished ...>`, `<detached ...>` or `<pid changed to N ...>`.
            let (head, _) = text.rsplit_once(" <").context("this is no system call")?;
            self.unfinished.insert(thread, (head, number));
        } else {
            self.call(number, number, thread, text)?;
        }
        Ok(())
    }

    fn call(&mut self, begun: usize, ended: usize, thread: u32, text: &str) -> Result<()> {
        match Call::parse(text, self.page)? {
            // The child may run before its parent returns.
            Some(call @ Call::Spawn { .. }) => self.push(begun, begun, thread, call),
            Some(call) => self.push(begun, ended, thread, call),
            None => {}
        }
        Ok(())
    }

    fn push(&mut self, begun: usize, ended: usize, thread: u32, call: Call) {
        self.events.push(Event {
            begun,
            ended,
            thread,
            call,
        });
    }
}
