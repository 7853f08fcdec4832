// SPDX-License-Identifier: GPL-2.0

//! Timing, including the freeing that a write leaves to RCU.
//!
//! Waiting for a grace period takes tens of milliseconds, nearly all idle, so it cannot simply be
//! timed. The clock spins through that wait in short steps instead, and adds up the time by which
//! steps were late: that is when the CPU ran callbacks. What ticks and the grace period itself take
//! from a wait with nothing to free is subtracted.

use crate::shim;
use core::hint::black_box;
use kernel::{
    prelude::*,
    time::{Instant, Monotonic},
};

/// The result of `work` and its duration in nanoseconds.
pub(crate) fn time<T>(work: impl FnOnce() -> T) -> (T, u64) {
    let start = Instant::<Monotonic>::now();
    let result = work();
    (result, start.elapsed().as_nanos() as u64)
}

fn step() {
    for i in 0..200 {
        black_box(i);
    }
}

/// Measures deferred work on the CPU that it pins its thread to.
pub(crate) struct Deferred {
    /// An undisturbed step.
    step: u64,
    /// What a wait costs with nothing to free.
    idle: u64,
}

impl Deferred {
    /// # Safety
    ///
    /// There may be only one at a time.
    pub(crate) unsafe fn new() -> Result<Self> {
        shim::pin(0)?;
        shim::settle();
        let mut this = Self {
            step: median::<15>(|| time(|| (0..64).for_each(|_| _ = time(step))).1 / 64),
            idle: 0,
        };
        this.idle = median::<5>(|| this.collect());
        Ok(this)
    }

    /// Lets all callbacks run that are queued, and returns the time that they took.
    pub(crate) fn collect(&mut self) -> u64 {
        // The margin covers the coarsest clock, um's, which moves by 256 ns.
        let late = 2 * self.step + 512;
        let (mut before, mut taken) = (Instant::<Monotonic>::now(), 0);
        let watch = || {
            step();
            let now = Instant::now();
            let elapsed = (now - before).as_nanos() as u64;
            if elapsed > late {
                taken += elapsed - self.step;
            }
            before = now;
        };
        // SAFETY: There is only one `Deferred`, and it is borrowed exclusively.
        unsafe { shim::until_callbacks_ran(watch) };
        taken.saturating_sub(self.idle)
    }
}

fn median<const N: usize>(mut sample: impl FnMut() -> u64) -> u64 {
    let samples: [u64; N] = core::array::from_fn(|_| sample());
    let in_lower_half = |one: &u64| samples.iter().filter(|other| *other < one).count() <= N / 2;
    samples.into_iter().filter(in_lower_half).max().unwrap_or(0)
}
