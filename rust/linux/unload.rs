// SPDX-License-Identifier: GPL-2.0

//! Keeps a module in memory until the values that it dropped are gone.
//!
//! The drop of an `RcuArc<T>` is compiled into the module that chose `T`, and runs a grace period
//! late. Safe code cannot be asked to remember `rcu_barrier()`, so it is called for every module.

use super::{bindings, worker};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use kernel::error::to_result;
use kernel::ffi::{c_int, c_ulong, c_void};
use kernel::prelude::*;
use kernel::sync::rcu;
use kernel::types::Opaque;

/// Counts the deferred drops that deferred another, which one `rcu_barrier()` does not wait for.
static NESTED: AtomicUsize = AtomicUsize::new(0);

/// Notes that this CPU has just queued the drop of a value or a subtree.
#[inline]
pub(super) fn note_deferral() {
    // SAFETY: It only touches a per-CPU counter.
    unsafe { bindings::note_deferral() };
    // A drop that sleeps does not stay on its CPU.
    if worker::is_running_here() {
        NESTED.fetch_add(1, Relaxed);
    }
}

/// Runs such a drop in its RCU callback, and notes whether it queued another.
#[inline]
pub(super) fn watch_for_deferrals(drop: impl FnOnce()) {
    // SAFETY: It only reads a per-CPU counter.
    let deferrals = || unsafe { bindings::deferrals() };
    let before = deferrals();
    drop();
    if deferrals() != before {
        NESTED.fetch_add(1, Relaxed);
    }
}

/// Sleeps until the contents of each [`RcuArc`](super::RcuArc) and [`WorkArc`](super::WorkArc) that
/// has lost its last owner are gone, with those that they held.
///
/// A driver calls it before it takes down what those drops use. Unloading a module does so by
/// itself. Such a drop must not call it, nor need a lock that the caller holds.
pub fn wait_for_drops() {
    loop {
        let before = NESTED.load(Relaxed);
        rcu::rcu_barrier();
        worker::flush();
        if NESTED.load(Relaxed) == before {
            return;
        }
    }
}

/// Waits for deferred values whenever a module has exited or failed to load, this one included.
#[pin_data(PinnedDrop)]
pub(crate) struct UnloadBarrier {
    #[pin]
    notifier: Opaque<bindings::notifier_block>,
}

// SAFETY: The notifier block is only touched by the module loader, under its own lock.
unsafe impl Send for UnloadBarrier {}
// SAFETY: There are no methods.
unsafe impl Sync for UnloadBarrier {}

impl UnloadBarrier {
    /// # Safety
    ///
    /// It is called once, when this module is initialised.
    pub(crate) unsafe fn new() -> impl PinInit<Self, Error> {
        // SAFETY: Nothing has been deferred yet, and the drop flushes.
        unsafe { worker::init() };
        try_pin_init!(Self {
            notifier <- Opaque::try_ffi_init(|slot: *mut bindings::notifier_block| {
                let notifier_call: bindings::notifier_fn_t = Some(Self::notify);
                // SAFETY: The slot is writable and pinned, and is unregistered before it is freed.
                to_result(unsafe {
                    slot.write(bindings::notifier_block { notifier_call, ..Default::default() });
                    bindings::register_module_notifier(slot)
                })
            }),
        })
    }

    extern "C" fn notify(
        _: *mut bindings::notifier_block,
        state: c_ulong,
        _: *mut c_void,
    ) -> c_int {
        if state == bindings::module_state_MODULE_STATE_GOING as c_ulong {
            wait_for_drops();
        }
        bindings::NOTIFY_DONE as c_int
    }
}

#[pinned_drop]
impl PinnedDrop for UnloadBarrier {
    fn drop(self: Pin<&mut Self>) {
        // SAFETY: `new` registered the block.
        unsafe { bindings::unregister_module_notifier(self.notifier.get()) };
        wait_for_drops();
    }
}
