// SPDX-License-Identifier: GPL-2.0

//! Finds the longest stretch with interrupts off, as the longest delay of a busy timer.

use kernel::{
    impl_has_hr_timer,
    prelude::*,
    sync::{
        atomic::{Atomic, Relaxed},
        Arc, ArcBorrow,
    },
    time::{
        hrtimer::{
            HrTimer, HrTimerCallback, HrTimerCallbackContext, HrTimerPointer, HrTimerRestart,
            RelativeMode,
        },
        Delta, Instant, Monotonic,
    },
};

/// From one callback to the next expiry. A stretch that occurs only once may read this much short.
const PAUSE: Delta = Delta::from_micros(4);

#[pin_data]
struct Ticker {
    #[pin]
    timer: HrTimer<Self>,
    worst: Atomic<i64>,
}

impl_has_hr_timer! {
    impl HasHrTimer<Self> for Ticker { mode: RelativeMode<Monotonic>, field: self.timer }
}

impl HrTimerCallback for Ticker {
    type Pointer<'a> = Arc<Self>;

    fn run(
        this: ArcBorrow<'_, Self>,
        mut timer: HrTimerCallbackContext<'_, Self>,
    ) -> HrTimerRestart {
        let now = Instant::now();
        let delay = (now - this.timer.expires()).as_nanos();
        this.worst
            .store(delay.max(this.worst.load(Relaxed)), Relaxed);
        timer.forward(now + PAUSE, Delta::from_micros(1));
        HrTimerRestart::Restart
    }
}

/// Keeps the timer going on the CPU that made it.
pub(crate) struct Watch {
    ticker: Arc<Ticker>,
    _running: <Arc<Ticker> as HrTimerPointer>::TimerHandle,
}

impl Watch {
    pub(crate) fn start() -> Result<Self> {
        let ticker = pin_init!(Ticker { timer <- HrTimer::new(), worst: Atomic::new(0) });
        let ticker = Arc::pin_init(ticker, GFP_KERNEL)?;
        let _running = ticker.clone().start(PAUSE);
        Ok(Self { ticker, _running })
    }

    /// The longest delay in nanoseconds, the interrupt's own entry included.
    pub(crate) fn stop(self) -> i64 {
        self.ticker.worst.load(Relaxed)
    }
}
