// SPDX-License-Identifier: GPL-2.0

//! What `make bench` asks of a benchmark program, through its environment.

use crate::check;
use std::env;

/// One run of a benchmark program.
pub struct Run {
    /// Whether the clock measures time, and does not count instructions.
    pub native: bool,
    /// The rounds that count, after one that warms up.
    pub rounds: u32,
    workloads: String,
    implementations: String,
}

impl Run {
    /// Reads the settings, and makes room for many open files.
    pub fn begin() -> Self {
        let limit = libc::rlimit {
            rlim_cur: 1 << 16,
            rlim_max: 1 << 16,
        };
        // SAFETY: The limit outlasts the call.
        check(unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &limit) }).expect("setrlimit");
        let setting = |name| env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
        Self {
            native: !setting("METER").starts_with("icount"),
            rounds: setting("ROUNDS").parse().expect("ROUNDS is a number"),
            workloads: setting("WORKLOADS"),
            implementations: env::var("IMPLEMENTATIONS").unwrap_or_default(),
        }
    }

    /// Whether a workload is to run.
    pub fn has_workload(&self, name: &str) -> bool {
        self.workloads.split(',').any(|chosen| chosen == name)
    }

    /// Whether an implementation is to run.
    pub fn has_implementation(&self, name: &str) -> bool {
        let mut chosen = self.implementations.split(',');
        self.implementations.is_empty() || chosen.any(|chosen| chosen == name)
    }
}
