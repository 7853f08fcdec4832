// SPDX-License-Identifier: GPL-2.0

//! Turns Ctrl-C and its kin into an error, so that logs are kept and temporary folders go.

use anyhow::{ensure, Result};
use rustix::process::{kill_process, Pid, Signal};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::{flag, low_level::emulate_default_handler};
use std::process::{Child, ExitStatus};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, LazyLock};
use std::{fs, thread, time::Duration};

/// The signal that has come, or 0.
static SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

/// How long the program has to end by itself. It cannot while it waits for input or for a lock.
const GRACE: Duration = Duration::from_secs(5);

const TICK: Duration = Duration::from_millis(50);

/// Starts to catch the signals, but for those that are ignored, as under `nohup`.
pub(crate) fn catch() -> Result<()> {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let ignored = ignored.map_or(Ok(0), |mask| u64::from_str_radix(mask.trim(), 16))?;
    for signal in [SIGHUP, SIGINT, SIGTERM] {
        if ignored & (1 << (signal - 1)) == 0 {
            flag::register_usize(signal, SIGNAL.clone(), signal as usize)?;
        }
    }
    thread::spawn(|| {
        while !happened() {
            thread::sleep(4 * TICK);
        }
        thread::sleep(GRACE);
        resume();
    });
    Ok(())
}

/// Whether the user has asked the program to stop.
pub fn happened() -> bool {
    SIGNAL.load(SeqCst) != 0
}

/// Fails if so.
pub fn check() -> Result<()> {
    ensure!(!happened(), "interrupted");
    Ok(())
}

/// Dies of the signal, if one came, so that a calling shell stops too.
pub fn resume() {
    if happened() {
        let _ = emulate_default_handler(SIGNAL.load(SeqCst) as i32);
    }
}

/// Waits for `child`, calling `tick` now and then. An interruption ends the child, and is an error.
pub(crate) fn wait(child: &mut Child, mut tick: impl FnMut()) -> Result<ExitStatus> {
    let mut pause = Duration::from_millis(1);
    while child.try_wait()?.is_none() && !happened() {
        thread::sleep(pause);
        pause = TICK.min(2 * pause);
        tick();
    }
    if child.try_wait()?.is_none() {
        kill_process(Pid::from_child(child), Signal::TERM)?;
    }
    let status = child.wait()?;
    check()?;
    Ok(status)
}
