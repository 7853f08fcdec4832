// SPDX-License-Identifier: GPL-2.0

//! Kernel threads that are bound to a CPU, and end with a scope.

use core::ffi::c_void;
use kernel::{bindings, error::from_err_ptr, prelude::*, task::might_sleep};

/// What a thread does over and over.
pub(super) trait Worker: Send {
    /// One short step.
    fn step(&mut self);
}

/// The number of online CPUs. Test guests number theirs from 0, with no gaps.
pub fn cpus() -> u32 {
    // SAFETY: The counter is a static `atomic_t`, which C too reads with a plain volatile load.
    unsafe { (&raw const bindings::__num_online_cpus.counter).read_volatile() as u32 }
}

/// # Safety
///
/// Must run as a kernel thread, with `worker` a `W` that nothing else uses until the thread ends.
unsafe extern "C" fn main<W: Worker>(worker: *mut c_void) -> c_int {
    // SAFETY: By the requirements above.
    let worker = unsafe { &mut *worker.cast::<W>() };
    // SAFETY: This is a kernel thread.
    while !unsafe { bindings::kthread_should_stop() } {
        worker.step();
        might_sleep();
        // User-Mode Linux never preempts on an interrupt, whatever its configuration says.
        if cfg!(CONFIG_UML) {
            // SAFETY: The thread is running, and holds no lock between steps.
            unsafe { bindings::schedule() };
        }
    }
    0
}

/// # Invariants
///
/// The pointer is a kernel thread that runs [`main`] and has not been stopped.
struct Thread(*mut bindings::task_struct);

impl Drop for Thread {
    fn drop(&mut self) {
        // SAFETY: By the invariant, and `main` does not return before this call.
        unsafe { bindings::kthread_stop(self.0) };
    }
}

/// Runs `body` while each worker steps in a thread of its own. Neighbours get different CPUs.
pub(super) fn while_running<W: Worker, R>(
    workers: &mut [W],
    body: impl FnOnce() -> R,
) -> Result<R> {
    let mut threads = KVec::with_capacity(workers.len(), GFP_KERNEL)?;
    for (number, worker) in (0u32..).zip(workers) {
        // SAFETY: `worker` stays borrowed until `threads` is dropped, which ends the thread, and
        // `W` is `Send`. The format takes one unsigned number.
        let task = from_err_ptr(unsafe {
            bindings::kthread_create_on_node(
                Some(main::<W>),
                core::ptr::from_mut(worker).cast(),
                bindings::NUMA_NO_NODE,
                c"maple_race/%u".as_char_ptr(),
                number,
            )
        })?;
        // SAFETY: `task` was just created, and has not run.
        unsafe {
            bindings::kthread_bind(task, number % cpus().max(1));
            bindings::wake_up_process(task);
        }
        // INVARIANT: See above.
        threads.push(Thread(task), GFP_KERNEL)?;
    }
    Ok(body())
}
