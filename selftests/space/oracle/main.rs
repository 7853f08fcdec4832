// SPDX-License-Identifier: GPL-2.0

//! Tests `AddressSpace` with the running kernel as the oracle, and reports in KTAP.
//!
//! A process and an address space get the same seeded random calls. After each, the results must
//! be equal, and so must `/proc/PID/maps` and the regions.

mod linux;
mod pair;
mod random;
mod subject;

use anyhow::{bail, ensure, Context, Result};
use linux::{Kind, Machine};
use maple_rs::space::{Direction, Error, Relocate, Target};
use pair::{Call, Pair};
use random::Generator;
use std::collections::BTreeMap;
use std::process::ExitCode;
use std::{env, fs};
use subject::Mode;

const USAGE: &str = "usage: space-oracle [--slices] [--set-max-map-count] FIRST_SEED SEEDS CALLS";
const MAX_MAP_COUNT: &str = "/proc/sys/vm/max_map_count";

/// Names what a call did, so that a run which never got there does not pass.
fn outcome(call: Call, result: Result<u64, Error>) -> String {
    let name = match call {
        Call::Map {
            kind: Kind::Huge(_),
            ..
        } => "huge mmap",
        Call::Map { .. } => "mmap",
        Call::Unmap(..) => "munmap",
        Call::Protect(..) => "mprotect",
        Call::Brk(_) => "brk",
        Call::Remap(start, _, _, Relocate::IfNeeded) if result.is_ok_and(|to| to != start) => {
            "moving mremap"
        }
        Call::Remap(.., Relocate::To(_)) => "fixed mremap",
        Call::Remap(..) => "mremap",
    };
    result.map_or_else(|error| format!("{name} {error:?}"), |_| name.into())
}

fn random_calls_agree(machine: &Machine, first_seed: u64, seeds: u64, calls: u64) -> Result<()> {
    let mut seen = BTreeMap::<String, u64>::new();
    for seed in (first_seed..).take(seeds as usize) {
        let direction = [Direction::TopDown, Direction::BottomUp][seed as usize % 2];
        let mut pair = Pair::start(machine, direction, machine.layout.max_regions)?;
        let mut rng = fastrand::Rng::with_seed(seed);
        for step in 0..calls {
            let place = || format!("seed {seed}, step {step}");
            if step == calls / 2 {
                pair.fork().with_context(place)?;
            }
            for call in Generator::next(&mut rng, machine, &pair, step > calls / 3 * 2) {
                let result = pair.call(call);
                let result = result.with_context(|| format!("{}: {call:x?}", place()))?;
                *seen.entry(outcome(call, result)).or_default() += 1;
                if result.is_err() {
                    break;
                }
            }
            if step % 64 == 63 {
                pair.compare_slices().with_context(place)?;
            }
        }
    }
    println!("# {seen:?}");
    let always =
        "mmap, mmap Invalid, mmap NoRoom, mmap Occupied, munmap, munmap Invalid, mprotect, \
                  mprotect Unmapped, brk, brk NoRoom, mremap, mremap NoSuchRegion, \
                  moving mremap, fixed mremap, fixed mremap Invalid";
    let with_slices = ["huge mmap", "huge mmap SliceInUse", "mmap SliceInUse"];
    let with_slices = with_slices.into_iter().filter(|_| machine.has_slices);
    for expected in always.split(", ").chain(with_slices) {
        ensure!(
            seen.contains_key(expected),
            "too few calls: none was `{expected}`"
        );
    }
    Ok(())
}

/// At the limit, both refuse to split. Linux lets `mmap` go one over.
fn the_limit_on_regions_agrees(machine: &Machine, limit: usize) -> Result<()> {
    let mut pair = Pair::start(machine, Direction::TopDown, limit)?;
    let (base, page) = (1 << 40, machine.layout.page_size);
    let map = |slot: usize| Call::Map {
        target: Target::Fixed(base + slot as u64 * 8 * page),
        len: 4 * page,
        kind: Kind::Anonymous,
        protection: libc::PROT_READ,
        offset: 0,
    };
    for slot in 0..limit - pair.space.len() {
        pair.call(map(slot))??;
    }
    for split in [
        Call::Unmap(base + page, page),
        Call::Protect(base, page, libc::PROT_NONE),
    ] {
        ensure!(
            pair.call(split)? == Err(Error::TooManyRegions),
            "{split:x?} was allowed"
        );
    }
    pair.call(Call::Unmap(base, page))??;
    pair.call(Call::Protect(base + page, 3 * page, libc::PROT_NONE))??;
    ensure!(
        pair.ours(map(limit)) == Err(Error::TooManyRegions),
        "the limit was passed"
    );
    ensure!(
        pair.linux(Mode::Direct, map(limit))?.is_ok(),
        "Linux no longer goes one over"
    );
    ensure!(pair.linux(Mode::Direct, map(limit + 1))? == Err(Error::TooManyRegions.errno()));
    Ok(())
}

fn with_max_map_count(limit: usize, test: impl FnOnce(usize) -> Result<()>) -> Result<()> {
    let old = fs::read(MAX_MAP_COUNT)?;
    fs::write(MAX_MAP_COUNT, limit.to_string())?;
    let result = test(limit);
    fs::write(MAX_MAP_COUNT, old)?;
    result
}

/// Prints a test's line, and says whether it passed or was skipped.
fn report(number: u32, name: &str, result: Option<Result<()>>) -> bool {
    match &result {
        None => println!("ok {number} {name} # SKIP not asked for"),
        Some(Ok(())) => println!("ok {number} {name}"),
        Some(Err(error)) => {
            format!("{error:#}")
                .lines()
                .for_each(|line| println!("# {line}"));
            println!("not ok {number} {name}");
        }
    }
    !matches!(result, Some(Err(_)))
}

fn main() -> Result<ExitCode> {
    let (mut slices, mut set_limit, mut numbers) = (false, false, Vec::new());
    for argument in env::args().skip(1) {
        match argument.as_str() {
            subject::ARGUMENT => subject::serve(),
            "--slices" => slices = true,
            "--set-max-map-count" => set_limit = true,
            number => numbers.push(number.parse().context(USAGE)?),
        }
    }
    let [first_seed, seeds, calls] = numbers[..] else {
        bail!(USAGE);
    };
    let machine = Machine::probe()?;
    ensure!(
        machine.has_slices || !slices,
        "--slices needs powerpc booted with disable_radix"
    );

    println!("KTAP version 1\n1..2\n# {:x?}", machine.layout);
    let random = random_calls_agree(&machine, first_seed, seeds, calls);
    let random = report(1, "random_calls_agree", Some(random));
    let at_limit = |limit| the_limit_on_regions_agrees(&machine, limit);
    let limit = set_limit.then(|| with_max_map_count(100, at_limit));
    let limit = report(2, "the_limit_on_regions_agrees", limit);
    Ok(ExitCode::from(u8::from(!(random && limit))))
}
