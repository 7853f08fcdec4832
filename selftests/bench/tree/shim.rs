// SPDX-License-Identifier: GPL-2.0

//! Safe wrappers for `shim.c`.

use kernel::{error::to_result, prelude::*};

extern "C" {
    static bench_workloads: *const c_char;
    static bench_implementations: *const c_char;
    static bench_sizes: *const c_char;
    fn bench_queue_marker();
    fn bench_marker_ran() -> bool;
    fn bench_settle();
    fn bench_pin(cpu: c_uint) -> c_int;
}

/// A module parameter that lists words between commas.
#[derive(Clone, Copy)]
pub(crate) struct List(&'static str);

impl List {
    /// The parameters `workloads`, `implementations` and `sizes`.
    pub(crate) fn parameters() -> Result<[Self; 3]> {
        // SAFETY: The parameters are C strings that are set before the module's `init` runs. They
        // are not in sysfs, so they stay as they are until the module is gone.
        let [a, b, c] = unsafe {
            [bench_workloads, bench_implementations, bench_sizes]
                .map(|text| CStr::from_char_ptr(text).to_str().map(Self))
        };
        Ok([a?, b?, c?])
    }

    pub(crate) fn words(self) -> impl Iterator<Item = &'static str> {
        self.0.split(',').filter(|word| !word.is_empty())
    }

    /// An empty list selects everything.
    pub(crate) fn selects(self, name: &str) -> bool {
        self.0.is_empty() || self.words().any(|word| word == name)
    }
}

/// Calls `meanwhile` until the RCU callbacks that this CPU has queued so far have run.
///
/// # Safety
///
/// Only one thread may be in here at a time.
pub(crate) unsafe fn until_callbacks_ran(mut meanwhile: impl FnMut()) {
    // SAFETY: The marker is free: the last call waited for it, and no other is under way.
    unsafe { bench_queue_marker() };
    // SAFETY: The function has no precondition.
    while !unsafe { bench_marker_ran() } {
        meanwhile();
    }
    meanwhile();
}

/// Sleeps until all RCU callbacks that are queued have run.
pub(crate) fn settle() {
    // SAFETY: The function has no precondition.
    unsafe { bench_settle() }
}

/// Keeps this thread on one CPU.
pub(crate) fn pin(cpu: u32) -> Result {
    if cpu >= kernel::cpu::nr_cpu_ids() {
        return Err(EINVAL);
    }
    // SAFETY: The CPU's number is in range.
    to_result(unsafe { bench_pin(cpu) })
}
