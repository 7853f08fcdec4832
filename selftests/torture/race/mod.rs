// SPDX-License-Identifier: GPL-2.0

//! Runs writers, readers and interrupts against one another on every CPU.

mod arena;
mod threads;

pub use threads::cpus;

use crate::model::{Checked, Checker, Habit, Item, Outcome, Rng, Source};
use arena::{Arena, Ledger, LIVE_VALUES};
use core::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use kernel::{
    impl_has_hr_timer,
    prelude::*,
    sync::{Arc, ArcBorrow},
    task::might_sleep,
    time::{
        delay::fsleep,
        hrtimer::{
            ArcHrTimerHandle, HrTimer, HrTimerCallback, HrTimerCallbackContext, HrTimerPointer,
            HrTimerRestart, RelativePinnedHardMode,
        },
        Delta, Instant, Monotonic,
    },
};
use maple_rs::{
    linux::Kernel,
    tree::{self, Tree},
    MapleTree,
};

/// What the threads share.
struct Race {
    /// A deep tree, a shallow one, one whose root keeps coming and going, and one of single indices.
    arenas: [Arena; 4],
    ledgers: Pin<KBox<MapleTree<u64>>>,
    validate: bool,
    failed: AtomicBool,
    writes: AtomicU64,
    starved: AtomicU64,
    reads: AtomicU64,
    interrupts: AtomicU64,
    switches: AtomicU64,
}

impl Race {
    fn arena(&self, rng: &mut Rng) -> &Arena {
        &self.arenas[rng.pick([0, 0, 1, 2, 3, 3])]
    }

    /// Stops everything at the first failure.
    fn attempt(&self, check: impl FnOnce() -> Checked) {
        if !self.failed.load(Relaxed) && check().is_err() {
            self.failed.store(true, Relaxed);
        }
    }

    fn all_took_part(&self) -> bool {
        [&self.writes, &self.reads, &self.interrupts, &self.switches]
            .iter()
            .all(|count| count.load(Relaxed) > 0)
    }
}

/// A reader in a hard interrupt, which may have stopped a writer anywhere.
#[pin_data]
struct Interrupt {
    #[pin]
    timer: HrTimer<Self>,
    race: Arc<Race>,
    seed: AtomicU64,
}

const INTERRUPT_PERIOD: Delta = Delta::from_millis(1);

impl_has_hr_timer! {
    impl HasHrTimer<Self> for Interrupt { mode: RelativePinnedHardMode<Monotonic>, field: self.timer }
}

impl HrTimerCallback for Interrupt {
    type Pointer<'a> = Arc<Self>;

    fn run(
        this: ArcBorrow<'_, Self>,
        mut timer: HrTimerCallbackContext<'_, Self>,
    ) -> HrTimerRestart {
        let (race, mut rng) = (&this.race, Rng(this.seed.fetch_add(1, Relaxed)));
        race.attempt(|| {
            let read = race.arena(&mut rng).read(&mut rng, 24)?;
            race.interrupts.fetch_add(read.into(), Relaxed);
            Ok(())
        });
        timer.forward_now(INTERRUPT_PERIOD);
        HrTimerRestart::Restart
    }
}

enum Role {
    Writer(Ledger),
    /// Starts the timer on its own CPU, at its first step.
    Reader(Arc<Interrupt>, Option<ArcHrTimerHandle<Interrupt>>),
    Stroller,
    Switcher,
}

struct Worker<'a> {
    race: &'a Race,
    role: Role,
    rng: Rng,
}

impl Worker<'_> {
    fn work(&mut self) -> Checked {
        let Self { race, role, rng } = self;
        let arena = race.arena(rng);
        match role {
            Role::Writer(ledger) => {
                let starved = arena.write(rng) == Err(tree::Error::NoMemory);
                if race.validate || rng.one_in(500) {
                    arena.validate()?;
                }
                let starved = u64::from(starved) + u64::from(!ledger.step(&race.ledgers, rng)?);
                race.starved.fetch_add(starved, Relaxed);
                race.writes.fetch_add(2, Relaxed);
            }
            Role::Reader(interrupt, timer) => {
                timer.get_or_insert_with(|| interrupt.clone().start(INTERRUPT_PERIOD));
                let reach = rng.pick([1, 20, 600]);
                race.reads
                    .fetch_add(arena.read(rng, reach)?.into(), Relaxed);
            }
            Role::Stroller => arena.stroll(rng)?,
            Role::Switcher => {
                fsleep(Delta::from_millis(100));
                arena.switch_modes();
                race.switches.fetch_add(1, Relaxed);
            }
        }
        Ok(())
    }
}

impl threads::Worker for Worker<'_> {
    fn step(&mut self) {
        let race = self.race;
        race.attempt(|| self.work());
    }
}

fn workers(race: &Arc<Race>, seed: u64) -> Result<KVec<Worker<'_>>> {
    let (cpus, mut seeds, mut workers) = (u64::from(cpus()), Rng(seed), KVec::new());
    let numbers = (0..3).flat_map(|role| (0..cpus).map(move |number| (role, number)));
    for (role, number) in Iterator::chain(numbers, [(3, 0)]) {
        let rng = Rng(seeds.below(u64::MAX));
        let role = match role {
            0 => Role::Writer(Ledger::new(number, cpus)?),
            1 => {
                let (race, seed) = (race.clone(), AtomicU64::new(rng.0));
                let interrupt = pin_init!(Interrupt { timer <- HrTimer::new(), race, seed });
                Role::Reader(Arc::pin_init(interrupt, GFP_KERNEL)?, None)
            }
            2 => Role::Stroller,
            _ => Role::Switcher,
        };
        workers.push(Worker { race, role, rng }, GFP_KERNEL)?;
    }
    Ok(workers)
}

/// Races for `seconds`, and logs what was done. With `validate`, each write is validated.
pub fn race(seed: u64, seconds: i64, validate: bool) -> Result {
    let race = Race {
        arenas: [
            Arena::new(16, 256)?,
            Arena::new(2, 48)?,
            Arena::new(1, 4)?,
            Arena::dense(6, 128)?,
        ],
        ledgers: KBox::pin_init(MapleTree::with_readers(), GFP_KERNEL)?,
        validate,
        failed: AtomicBool::new(false),
        writes: AtomicU64::new(0),
        starved: AtomicU64::new(0),
        reads: AtomicU64::new(0),
        interrupts: AtomicU64::new(0),
        switches: AtomicU64::new(0),
    };
    let race = Arc::new(race, GFP_KERNEL)?;
    let start = Instant::<Monotonic>::now();
    threads::while_running(&mut workers(&race, seed)?, || {
        // A slow machine gets more time for its first grace period.
        let limit = || {
            Delta::from_secs(if race.all_took_part() {
                seconds
            } else {
                seconds + 60
            })
        };
        while start.elapsed() < limit()
            && !race.failed.load(Relaxed)
            && !current!().signal_pending()
        {
            fsleep(Delta::from_millis(50));
        }
    })?;

    let [writes, starved, reads, interrupts, switches] = [
        &race.writes,
        &race.starved,
        &race.reads,
        &race.interrupts,
        &race.switches,
    ]
    .map(|count| count.load(Relaxed));
    pr_info!(
        "{} CPUs: {writes} writes, {starved} without memory, {reads} reads, {interrupts} in interrupts, {switches} mode switches\n",
        cpus()
    );
    race.attempt(|| race.arenas.iter().try_for_each(Arena::validate));
    let passed = !race.failed.load(Relaxed) && race.all_took_part();
    drop(race);
    kernel::sync::rcu::rcu_barrier();
    let leaked = LIVE_VALUES.load(Relaxed);
    if !passed || leaked > 0 {
        pr_err!("the race FAILED with seed={seed}; {leaked} values leaked\n");
        return Err(EINVAL);
    }
    Ok(())
}

/// Does `steps` random operations on a tree of about `target` entries and on the model, comparing
/// them after each. Returns how many lacked memory.
pub fn against_model(seed: u64, target: usize, steps: usize) -> Result<usize> {
    let storage = || KVVec::from_elem(Item::default(), 2 * target + 100, GFP_KERNEL);
    let mut checker = Checker::new(storage()?, storage()?);
    let (mut tree, mut rng, mut starved) = (Tree::<u64, Kernel>::with_readers(), Rng(seed), 0);
    for _ in 0..steps / 50 {
        let mut habit = Habit::choose(&mut rng, checker.model.items().len(), target);
        let mut writer = tree.write();
        for _ in 0..50 {
            let op = match checker.model.items() {
                [] if rng.one_in(4) => Habit::dense_start(&mut rng, target),
                items => habit.next(&mut rng, items),
            };
            let outcome = checker.apply(op, &mut writer, GFP_KERNEL | __GFP_NOWARN);
            let Ok(outcome) =
                outcome.and_then(|outcome| checker.compare(&writer).map(|()| outcome))
            else {
                crate::complain(format_args!("the model FAILED with seed={seed} at {op:?}"));
                return Err(EINVAL);
            };
            starved += usize::from(outcome == Outcome::NoMemory);
            might_sleep();
        }
    }
    Ok(starved)
}
