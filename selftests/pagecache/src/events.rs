// SPDX-License-Identifier: GPL-2.0

//! Counts the hits of a tracepoint.

use crate::set;
use std::{fs, path::Path};

const TRACEFS: &str = "/sys/kernel/tracing";

/// A tracepoint, and which of its hits count.
pub struct Event {
    name: &'static str,
    filter: &'static str,
}

/// Any acquisition of an XArray's lock. Only a kernel with lockdep has this tracepoint.
pub const XARRAY_LOCK: Event = Event {
    name: "lock/lock_acquire",
    filter: "name ~ \"*xa_lock*\"",
};

impl Event {
    /// All hits of the tracepoint `SYSTEM/NAME`.
    pub const fn new(name: &'static str) -> Self {
        Self { name, filter: "0" }
    }

    fn file(&self, name: &str) -> String {
        format!("{TRACEFS}/events/{}/{name}", self.name)
    }

    /// Whether this kernel has it.
    pub fn exists(&self) -> bool {
        Path::new(&self.file("enable")).exists()
    }

    /// How often it is hit during `work`, and the lines of the latest hits.
    pub fn during(&self, work: impl FnOnce()) -> (u64, String) {
        let trace = format!("{TRACEFS}/trace");
        set(&trace, "");
        set(&self.file("filter"), self.filter);
        set(&self.file("enable"), "1");
        work();
        set(&self.file("enable"), "0");
        let text = fs::read_to_string(trace).expect("read the trace");
        // Its header says "entries-in-buffer/entries-written: KEPT/ALL".
        let counts = text.split_once("entries-written: ").expect("a header").1;
        let all = counts.split(['/', ' ']).nth(1).expect("two counts");
        (all.parse().expect("a count"), text)
    }
}
