// SPDX-License-Identifier: GPL-2.0

//! `readers-bench PEERS.so ROUNDS WORKLOADS IMPLEMENTATIONS` times lookups on all CPUs but one,
//! while that one maps and unmaps as fast as it can, or at a set pace. Every lookup's answer is checked.

mod peers;
mod rust;

use std::error::Error;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::Barrier;
use std::time::{Duration, Instant};
use std::{env, thread};

const ENTRIES: u64 = 1000;
/// An entry fills the first half of this, and the writer uses the second.
const STRIDE: u64 = 0x8000;
/// How long a reader looks up in a round, and how long again timing each lookup.
const PHASE: Duration = Duration::from_millis(30);
/// A thread looks at the clock, or at the others, after this many operations.
const BATCH: usize = 200;
/// The time from one write to the next where they are paced, which the slowest tree can keep.
const PACE: Duration = Duration::from_micros(4);

/// An entry, or with a `value` of 0 a range to clear: `struct extent`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Extent {
    first: u64,
    last: u64,
    value: u64,
}

trait Map: Sync {
    /// Sums the values at `indices`, entering a read-side section or the lock for each.
    fn load(&self, indices: &[u64]) -> u64;
    /// Overwrites or clears each range, taking the lock for each.
    fn store(&self, extents: &[Extent]);
    /// How often this thread's lookups have started again, if that can be known.
    fn retries(&self) -> Option<u64> {
        None
    }
}

fn entry(number: u64) -> Extent {
    let first = (1 + number) * STRIDE;
    Extent {
        first,
        last: first + STRIDE / 2 - 1,
        value: first,
    }
}

/// The same for the same `number`, and with no pattern otherwise.
fn hash(number: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(number)
}

/// What one round gave: a unit, the operations, and their total.
type Sample = (&'static str, u64, u64);

fn read(map: &dyn Map, numbers: &[u64]) -> Vec<Sample> {
    let indices: Vec<_> = numbers.iter().map(|&number| entry(number).first).collect();
    let (start, mut count) = (Instant::now(), 0);
    for batch in indices.chunks(BATCH).cycle() {
        assert_eq!(
            map.load(batch),
            batch.iter().sum(),
            "a lookup missed an entry"
        );
        count += batch.len() as u64;
        if start.elapsed() > PHASE {
            break;
        }
    }
    let mut samples = vec![("ns", count, start.elapsed().as_nanos() as u64)];
    samples.extend(
        map.retries()
            .map(|retries| ("retries", 1, retries * 1_000_000 / count)),
    );

    let (start, mut times) = (Instant::now(), Vec::new());
    for &index in indices.iter().cycle() {
        let before = Instant::now();
        assert_eq!(map.load(&[index]), index, "a lookup missed an entry");
        times.push(before.elapsed().as_nanos() as u64);
        if before - start > PHASE {
            break;
        }
    }
    times.sort_unstable();
    samples.push(("ns-99.9th", 1, times[times.len() * 999 / 1000]));
    samples.push(("ns-slowest", 1, times[times.len() - 1]));
    samples
}

/// Maps and unmaps a page after each of these entries.
fn stores(numbers: &[u64]) -> Vec<Extent> {
    let pair = |&number: &u64| {
        let first = entry(number).last + 1;
        [first, 0].map(|value| Extent {
            first,
            last: first + 0xfff,
            value,
        })
    };
    numbers.iter().flat_map(pair).collect()
}

/// Goes round the stores until no reader is left.
fn write(map: &dyn Map, stores: &[Extent], paced: bool, readers: &AtomicUsize) -> Sample {
    let (start, mut count) = (Instant::now(), 0);
    // A round ends after a clear, so that it leaves the map as it found it.
    for batch in stores.chunks(BATCH).cycle() {
        if paced {
            for (store, number) in batch.iter().zip(count as u32..) {
                while start.elapsed() < PACE * number {}
                map.store(&[*store]);
            }
        } else {
            map.store(batch);
        }
        count += batch.len() as u64;
        if readers.load(Relaxed) == 0 {
            break;
        }
    }
    ("ns-a-write", count, start.elapsed().as_nanos() as u64)
}

fn round(
    peers: &peers::Library,
    map: &dyn Map,
    workload: &str,
    seed: u64,
) -> Result<Vec<Sample>, Box<dyn Error>> {
    let unpaced = workload.strip_suffix("-paced");
    let (workload, paced) = (unpaced.unwrap_or(workload), unpaced.is_some());
    // There are too many for a branch predictor to learn.
    let places = |thread: u64| -> Vec<u64> {
        let place = |step: u64| match workload {
            "readers-same-leaf" => hash(seed) % ENTRIES,
            _ => hash((seed, thread, step)) % ENTRIES,
        };
        (0..50_000).map(place).collect()
    };
    let count = thread::available_parallelism()?.get() - 1;
    if count == 0 {
        return Err("readers beside a writer need two CPUs".into());
    }
    let (readers, together) = (AtomicUsize::new(count), Barrier::new(count + 1));
    let samples = thread::scope(|scope| {
        let reader = |thread| {
            let (numbers, together, readers) = (places(thread), &together, &readers);
            scope.spawn(move || {
                let _registered = peers.register_thread();
                together.wait();
                let samples = read(map, &numbers);
                readers.fetch_sub(1, Relaxed);
                samples
            })
        };
        let threads: Vec<_> = (1..=count as u64).map(reader).collect();
        let stores = stores(&places(0));
        together.wait();
        let written = (workload != "readers-alone").then(|| write(map, &stores, paced, &readers));
        let read = threads
            .into_iter()
            .flat_map(|thread| thread.join().expect("a panic aborts"));
        read.chain(written).collect()
    });
    peers.settle();
    Ok(samples)
}

fn main() -> Result<(), Box<dyn Error>> {
    // The writer would wait for ever for a reader that has died.
    std::panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        std::process::abort();
    }));
    let [library, rounds, workloads, chosen] = &env::args().skip(1).collect::<Vec<_>>()[..] else {
        return Err("usage: readers-bench PEERS.so ROUNDS WORKLOADS IMPLEMENTATIONS".into());
    };
    let peers = peers::Library::open(library)?;
    let _registered = peers.register_thread();
    let mut maps: Vec<(&str, Box<dyn Map>)> = vec![
        ("rust", Box::new(rust::Rust::new())),
        ("c-maple", Box::new(peers.create("maple_peer")?)),
        ("rbtree", Box::new(peers.create("rbtree_peer")?)),
    ];
    maps.retain(|(name, _)| chosen.is_empty() || chosen.split(',').any(|word| word == *name));
    let mut entries: Vec<_> = (0..ENTRIES).map(entry).collect();
    entries.sort_by_key(|entry| hash(entry.first));
    maps.iter().for_each(|(_, map)| map.store(&entries));

    for workload in workloads.split(',') {
        for seed in 0..=rounds.parse()? {
            for (name, map) in &maps {
                let samples = round(&peers, &**map, workload, seed)?;
                // The first round warms up.
                for (unit, operations, total) in samples.into_iter().filter(|_| seed > 0) {
                    println!("bench: {workload} {ENTRIES} {name} {unit} {operations} 0 {total}");
                }
            }
        }
    }
    Ok(())
}
