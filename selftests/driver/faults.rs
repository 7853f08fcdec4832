// SPDX-License-Identifier: GPL-2.0

//! Makes this task's allocations fail, as `/proc/self/fail-nth` does.
//!
//! Without `CONFIG_FAILSLAB` none fails, and none is counted.

use kernel::prelude::*;

/// Makes the `nth` allocation from now on fail, or none for 0, and returns what was left to go.
#[cfg(CONFIG_FAILSLAB)]
fn countdown(nth: u32) -> u32 {
    // SAFETY: The current task is valid, and only it uses this field.
    unsafe { (&raw mut (*kernel::task::Task::current_raw()).fail_nth).replace(nth) }
}

#[cfg(not(CONFIG_FAILSLAB))]
fn countdown(_: u32) -> u32 {
    u32::MAX
}

/// Returns what `work` gives, and how often it called the allocator.
pub(crate) fn counted<R>(work: impl FnOnce() -> R) -> (R, u32) {
    countdown(u32::MAX);
    (work(), u32::MAX - countdown(0))
}

/// Calls `work` with its first allocation failing, then its second, and so on, and last with none.
/// It passes what each call gave to `check`, and returns how many allocations there were.
///
/// Each call starts from what `set_up` makes. The allocator's own allocations count too, and it does
/// without those. They vary from call to call, as slabs fill up, so one of `work`'s may fail twice,
/// or never.
pub(crate) fn in_turn<S, R>(
    set_up: impl Fn() -> Result<S>,
    mut work: impl FnMut(&S) -> R,
    mut check: impl FnMut(S, R) -> Result,
) -> Result<u32> {
    for nth in 1.. {
        let state = set_up()?;
        countdown(nth);
        let (result, left) = (work(&state), countdown(0));
        check(state, result)?;
        if left > 0 {
            return Ok(nth - 1);
        }
    }
    Err(ERANGE)
}

/// Whether allocations can be made to fail.
pub(crate) const INJECTS: bool = cfg!(CONFIG_FAILSLAB);
