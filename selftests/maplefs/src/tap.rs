// SPDX-License-Identifier: GPL-2.0

//! Runs tests in processes of their own, and prints TAP.

use crate::check;
use std::{
    panic::{self, AssertUnwindSafe},
    process::{self, ExitCode},
};

/// The exit status of a test that cannot run on this kernel.
pub const SKIPPED: i32 = 77;

/// Runs `job` in a new process.
pub fn spawn(job: impl FnOnce()) -> i32 {
    // SAFETY: This process has one thread whenever a test forks.
    let child = check(unsafe { libc::fork() }).expect("fork");
    if child == 0 {
        process::exit(panic::catch_unwind(AssertUnwindSafe(job)).map_or(1, |()| 0));
    }
    child as i32
}

/// The exit status of `child`, or minus the signal that killed it.
pub fn wait(child: i32) -> i32 {
    let mut status = 0;
    // SAFETY: The status outlasts the call.
    check(unsafe { libc::waitpid(child, &mut status, 0) }).expect("waitpid");
    match libc::WIFEXITED(status) {
        true => libc::WEXITSTATUS(status),
        false => -libc::WTERMSIG(status),
    }
}

/// Runs each of `tests`, and fails if any does.
pub fn report<T>(tests: &[T], name: impl Fn(&T) -> String, run: impl Fn(&T)) -> ExitCode {
    println!("1..{}", tests.len());
    let mut code = ExitCode::SUCCESS;
    for (test, number) in tests.iter().zip(1..) {
        let name = format!("{number} {}", name(test));
        match wait(spawn(|| run(test))) {
            0 => println!("ok {name}"),
            SKIPPED => println!("ok {name} # SKIP the kernel lacks what it needs"),
            status => {
                println!("not ok {name} # status {status}");
                code = ExitCode::FAILURE;
            }
        }
    }
    code
}
