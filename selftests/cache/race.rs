// SPDX-License-Identifier: GPL-2.0

//! Readers, a folio holder and an evictor, racing a writer that truncates and punches.

use crate::{
    fixture::Fixture,
    threads::{while_running, Worker},
};
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};
use kernel::{
    prelude::*,
    time::{delay::fsleep, Delta, Instant, Monotonic},
};
use maple_rs::cache::{Config, END, PAGE};

const PAGES: u64 = 40;

/// What the rivals saw.
#[derive(Default)]
pub(crate) struct Seen {
    pub(crate) data: AtomicU64,
    pub(crate) evictions: AtomicU64,
    pub(crate) wrong: AtomicU64,
}

/// Every byte of a page is this, or zero.
fn value(index: u64) -> u8 {
    index as u8 + 1
}

#[derive(Clone, Copy)]
enum Role {
    Read,
    Fault,
    Evict,
}

struct Rival<'a> {
    role: Role,
    cache: &'a Fixture,
    seen: &'a Seen,
    steps: u64,
}

impl Worker for Rival<'_> {
    fn step(&mut self) {
        self.steps += 1;
        // User-Mode Linux preempts the kernel only where it drops a spinlock, and a hit takes none.
        if cfg!(CONFIG_UML) && self.steps % 64 == 0 {
            fsleep(Delta::from_micros(100));
        }
        let (cache, index) = (self.cache, self.steps * 7 % PAGES);
        let right = match self.role {
            Role::Read => {
                let mut data = [0; 32];
                let read = cache.peek(index * PAGE + 100, &mut data);
                self.seen.data.fetch_add(u64::from(data[0] != 0), Relaxed);
                read.is_ok() && data.iter().all(|&byte| byte == 0 || byte == value(index))
            }
            // A locked folio cannot leave the file.
            Role::Fault => match cache.fault(index) {
                Ok(folio) => {
                    let found = cache.find(index).map(|found| found.as_ptr());
                    folio.indices().contains(&index) && found == Some(folio.as_ptr())
                }
                Err(error) => error == ENXIO,
            },
            Role::Evict => {
                let evicted = cache.swap_out(0..END);
                self.seen.evictions.fetch_add(evicted.unwrap_or(0), Relaxed);
                cache.invalidate(index..index + 5);
                cache.pool.shrink(PAGES);
                evicted.is_ok()
            }
        };
        self.seen.wrong.fetch_add(u64::from(!right), Relaxed);
    }
}

/// Runs the race, and returns what the rivals saw and what the emptied cache still counts.
pub(crate) fn run() -> Result<(Seen, [u64; 3])> {
    let config = Config {
        batch: 7,
        ..Config::default()
    };
    let (cache, seen) = (Fixture::new(config, 0)?, Seen::default());
    let roles = [Role::Evict, Role::Read, Role::Fault, Role::Read];
    let mut rivals = roles.map(|role| Rival {
        role,
        cache: &cache,
        seen: &seen,
        steps: 0,
    });
    let start = Instant::<Monotonic>::now();
    while_running(&mut rivals, || -> Result {
        for round in 0u64.. {
            for index in 0..PAGES {
                cache.fill(index * PAGE..(index + 1) * PAGE, value(index))?;
            }
            let overlapped = seen.data.load(Relaxed) != 0 && seen.evictions.load(Relaxed) != 0;
            if !overlapped {
                fsleep(Delta::from_millis(10));
            }
            let cut = round * 7919 % (PAGES * PAGE);
            cache.punch_hole(cut / 3..cut)?;
            cache.truncate(cut)?;
            let gone = cache.holds(cut / 3..cut, 0)? && cache.find(cut.div_ceil(PAGE)).is_none();
            seen.wrong.fetch_add(u64::from(!gone), Relaxed);
            if start.elapsed().as_millis() > if overlapped { 1500 } else { 20_000 } {
                break;
            }
        }
        Ok(())
    })??;
    cache.truncate(0)?;
    let census = cache.census();
    Ok((seen, census))
}
