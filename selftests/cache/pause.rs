// SPDX-License-Identifier: GPL-2.0

//! Interleavings that a race seldom meets, made certain by stopping a call at a folio's lock.

use crate::{
    fixture::{is_awaited, is_mapped, Fixture},
    threads::{while_running, Worker},
};
use core::sync::atomic::{AtomicBool, Ordering::SeqCst};
use kernel::{
    prelude::*,
    time::{delay::fsleep, Delta},
};
use maple_rs::cache::{Config, LockedFolio, END, PAGE};

/// One call, in a thread of its own.
struct Call<'a, F> {
    call: Option<F>,
    result: Result,
    done: &'a AtomicBool,
}

impl<F: FnOnce() -> Result + Send> Worker for Call<'_, F> {
    fn step(&mut self) {
        match self.call.take() {
            Some(call) => self.result = call(),
            None => fsleep(Delta::from_millis(1)),
        }
        self.done.store(true, SeqCst);
    }
}

/// Runs `body` beside `call`. It gets a way to wait until the call stops at a folio, or ends.
fn beside<R>(
    call: impl FnOnce() -> Result + Send,
    body: impl FnOnce(&dyn Fn(&LockedFolio)) -> Result<R>,
) -> Result<R> {
    let done = &AtomicBool::new(false);
    let (call, result) = (Some(call), Err(EINTR));
    let mut calls = [Call { call, result, done }];
    let wait = |folio: &LockedFolio| {
        while !is_awaited(folio) && !done.load(SeqCst) {
            fsleep(Delta::from_millis(1));
        }
    };
    let seen = while_running(&mut calls, || body(&wait))?;
    calls[0].result.and(seen)
}

/// Has `grow` meet a file of 100 bytes as writeback has it for a moment: locked, marked clean and
/// not yet zeroed past its end. Returns the size at that moment, and afterwards.
pub(crate) fn grow_during_writeback(grow: fn(&Fixture) -> Result) -> Result<[u64; 2]> {
    let cache = Fixture::new(Config::default(), 0)?;
    cache.fill(0..100, 1)?;
    cache.write_back(0..END)?;
    let folio = cache.fault(0)?;
    let during = beside(
        || grow(&cache),
        |wait| {
            wait(&folio);
            let size = cache.size();
            drop(folio);
            Ok(size)
        },
    )?;
    Ok([during, cache.size()])
}

/// Truncates inside a large folio, whose last page a fault that saw the old size then maps. Returns
/// whether it is mapped after the fault, and after the truncation has zeroed that page.
pub(crate) fn fault_during_truncation() -> Result<[bool; 2]> {
    let config = Config {
        order: 1,
        ..Config::default()
    };
    let cache = Fixture::new(config, 4)?;
    let (cut, next) = (cache.fault(0)?, cache.fault(2)?);
    // A large folio is only tried for, and with small ones the truncation would not stop at `cut`.
    if cut.pages() != 2 {
        return Err(ENOMEM);
    }
    // It has to stay whole.
    cache.pool.fail_allocation(1);
    beside(
        || cache.truncate(PAGE),
        |wait| {
            // Owned here, so that an error releases them before the thread is joined.
            let (cut, next) = (cut, next);
            wait(&cut);
            cache.map(&cut)?;
            let faulted = is_mapped(&cut);
            let cut = cut.unlock();
            wait(&next);
            Ok([faulted, is_mapped(&cut)])
        },
    )
}
