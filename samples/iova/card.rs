// SPDX-License-Identifier: GPL-2.0

//! A network card that is played by a timer. Its interrupt unmaps the buffers that were received
//! and maps new ones, while a task maps and unmaps those that are sent.

#![forbid(unsafe_code)]

use crate::domain::Domain;
use kernel::prelude::*;
use kernel::sync::{new_spinlock_irq, SpinLockIrq};
use kernel::time::hrtimer::{HrTimer, HrTimerCallback, HrTimerCallbackContext, HrTimerRestart};
use kernel::time::hrtimer::{RelativeMode, ScopedHrTimerPointer};
use kernel::time::{delay::fsleep, Delta, Monotonic};

/// The card addresses 32 bits.
const LIMIT: u64 = 1 << 20;
const SLOTS: usize = 48;
/// The slots that one interrupt refills.
const BATCH: usize = 8;
const PERIOD: Delta = Delta::from_millis(1);

#[derive(Clone, Copy, Default)]
pub(crate) struct Counts {
    pub(crate) interrupts: u32,
    pub(crate) received: u32,
    /// The buffers that could not be mapped, by the interrupt and by the task.
    pub(crate) starved: u32,
    pub(crate) unsent: u32,
    /// Wrong answers of the domain.
    pub(crate) faults: u32,
}

struct Ring {
    /// The I/O page of each slot's buffer, if it has one.
    slots: [Option<u64>; SLOTS],
    counts: Counts,
}

#[pin_data]
pub(crate) struct Card {
    #[pin]
    timer: HrTimer<Self>,
    #[pin]
    domain: Domain,
    #[pin]
    ring: SpinLockIrq<Ring>,
    interrupts: u32,
}

// Like a device's handler, this runs in a hard interrupt, but in a thread on `PREEMPT_RT`.
kernel::impl_has_hr_timer! {
    impl HasHrTimer<Self> for Card {
        mode: RelativeMode<Monotonic>, field: self.timer
    }
}

/// The first physical page and the number of pages of a slot's buffer.
fn buffer(slot: usize) -> (u64, u64) {
    (0x10_0000 + 16 * slot as u64, 1 + slot as u64 % 5)
}

impl HrTimerCallback for Card {
    type Pointer<'a> = Pin<&'a Self>;

    /// The interrupt.
    fn run(this: Pin<&Self>, mut context: HrTimerCallbackContext<'_, Self>) -> HrTimerRestart {
        let mut ring = this.ring.lock();
        if ring.counts.interrupts == this.interrupts {
            return HrTimerRestart::NoRestart;
        }
        let first = ring.counts.interrupts as usize * BATCH % SLOTS;
        for slot in first..first + BATCH {
            this.receive(&mut ring, slot);
            let (physical, pages) = buffer(slot);
            match this.domain.map(physical, pages, LIMIT, GFP_ATOMIC) {
                Ok(page) => ring.slots[slot] = Some(page),
                // The slot stays empty until its next turn.
                Err(error) if error == ENOMEM => ring.counts.starved += 1,
                Err(_) => ring.counts.faults += 1,
            }
        }
        ring.counts.interrupts += 1;
        context.forward_now(PERIOD);
        HrTimerRestart::Restart
    }
}

impl Card {
    pub(crate) fn new(interrupts: u32) -> impl PinInit<Self> {
        pin_init!(Self {
            timer <- HrTimer::new(),
            domain <- Domain::new(),
            ring <- new_spinlock_irq!(Ring { slots: [None; SLOTS], counts: Counts::default() }),
            interrupts,
        })
    }

    /// Sends until the card has raised its interrupts, and then empties the ring.
    pub(crate) fn work(self: Pin<&Self>) -> Counts {
        self.start_scoped(PERIOD, || {
            while self.ring.lock().counts.interrupts < self.interrupts {
                match self.send() {
                    Ok(()) => {}
                    Err(error) if error == ENOMEM => self.ring.lock().counts.unsent += 1,
                    Err(_) => self.ring.lock().counts.faults += 1,
                }
            }
        });
        let mut ring = self.ring.lock();
        (0..SLOTS).for_each(|slot| self.receive(&mut ring, slot));
        ring.counts.faults += u32::from(!self.domain.is_empty());
        ring.counts
    }

    fn send(&self) -> Result {
        let (physical, pages) = buffer(SLOTS);
        // If nodes cannot be had at once, this enables interrupts again and sleeps for them.
        let page = self.domain.map(physical, pages, LIMIT, GFP_KERNEL);
        fsleep(PERIOD);
        self.finish(page?, SLOTS)
    }

    fn receive(&self, ring: &mut Ring, slot: usize) {
        match ring.slots[slot].take().map(|page| self.finish(page, slot)) {
            Some(Ok(())) => ring.counts.received += 1,
            Some(Err(_)) => ring.counts.faults += 1,
            None => {}
        }
    }

    /// Checks that the card reaches the end of a buffer through `page`, and unmaps it.
    fn finish(&self, page: u64, slot: usize) -> Result {
        let (physical, pages) = buffer(slot);
        let last = self.domain.translate(page + pages - 1)?;
        let is_right = self.domain.unmap(page)? == physical && last == physical + pages - 1;
        is_right.then_some(()).ok_or(EFAULT)
    }
}
