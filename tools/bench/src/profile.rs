// SPDX-License-Identifier: GPL-2.0

//! `make profile`: samples um with `perf` while it runs a workload.
//!
//! `perf` cannot know where um has loaded its modules, so the guest's own symbol table names the
//! samples.

use crate::measure::{self, Machines, Options};
use crate::tables::{PAGECACHE, TRUNCATE, UM};
use anyhow::{bail, ensure, Context, Result};
use maple_runner::process::{file_name, note, read_lossy, Run};
use maple_runner::setup::{build_folder, packages};
use maple_runner::{cmd, Machine};
use std::collections::{BTreeMap, HashMap};
use std::{cmp::Reverse, fmt::Write, fs, path::PathBuf};

const LISTED: usize = 25;
const ANNOTATED: usize = 8;

/// The functions in which a suite spins before and after what it times, if `PROFILE` is set and
/// its set-up would drown that.
const MARKS: [&str; 2] = ["bench_profile_start", "bench_profile_stop"];

#[derive(PartialEq, Eq, Hash)]
struct Symbol<'a> {
    name: &'a str,
    /// `None` for the kernel itself.
    module: Option<&'a str>,
}

/// Reads the functions of `/proc/kallsyms`.
fn symbols<'a>(kallsyms: &'a str) -> BTreeMap<u64, Symbol<'a>> {
    let symbol = |line: &'a str| {
        let mut words = line.split_whitespace();
        let address = u64::from_str_radix(words.next()?, 16).ok()?;
        let (kind, name) = (words.next()?, words.next()?);
        let module = words.next().map(|word| word.trim_matches(['[', ']']));
        kind.eq_ignore_ascii_case("t")
            .then_some((address, Symbol { name, module }))
    };
    kallsyms.lines().filter_map(symbol).collect()
}

/// The file that holds a module's code, or the kernel's.
fn object(machine: &Machine, module: Option<&str>) -> Result<PathBuf> {
    let Some(module) = module else {
        return Ok(machine.kernel.image());
    };
    let order = read_lossy(machine.modules.join("modules.order"));
    let mut files = order
        .lines()
        .map(|line| machine.modules.join(line).with_extension("ko"));
    files
        .find(|file| file_name(file) == format!("{module}.ko"))
        .context("a module has no file")
}

/// A function's assembly, with each instruction's share of all samples.
fn annotate(
    machine: &Machine,
    symbol: &Symbol,
    hits: &HashMap<u64, usize>,
    total: usize,
) -> Result<String> {
    let only = format!("--disassemble-symbols={}", symbol.name);
    let listing = cmd!(
        "llvm-objdump",
        "--no-show-raw-insn",
        "-r",
        only,
        object(machine, symbol.module)?
    )
    .read()?;
    let (mut text, mut start) = (String::new(), None);
    for line in listing.lines().skip_while(|line| !line.ends_with(">:")) {
        let address = line
            .split_once(':')
            .and_then(|(hex, _)| u64::from_str_radix(hex.trim(), 16).ok());
        let offset = address
            .filter(|_| !line.contains("R_X86_64"))
            .map(|at| at - *start.get_or_insert(at));
        let share = offset
            .and_then(|offset| hits.get(&offset))
            .map(|&count| percent(count, total));
        let pieces = line
            .split_inclusive(|c: char| !c.is_alphanumeric() && c != '_')
            .map(|piece| {
                let word = piece.trim_end_matches(|c: char| !c.is_alphanumeric() && c != '_');
                format!(
                    "{:#}{}",
                    rustc_demangle::demangle(word),
                    &piece[word.len()..]
                )
            });
        writeln!(
            text,
            "{:>7} {}",
            share.unwrap_or_default(),
            pieces.collect::<String>()
        )?;
    }
    Ok(text + "\n")
}

fn percent(count: usize, total: usize) -> String {
    format!("{:.2}%", 100.0 * count as f64 / total as f64)
}

pub fn profile() -> Result<()> {
    let filter = measure::list("FILTER");
    ensure!(
        !filter.is_empty(),
        "say what to profile: make profile FILTER=map-unmap"
    );
    let jobs = measure::plan(&[UM], &measure::pick(&filter)?)?;
    let [job] = &jobs[..] else {
        bail!("these workloads need different guests; pick fewer");
    };
    // Long rounds keep the set-up and the waits between them out of the picture.
    let mut options = Options::from_settings()?;
    options.operations.get_or_insert(1_000_000);
    let marked = [TRUNCATE, PAGECACHE].contains(job.suite);
    let ours = if *job.suite == TRUNCATE {
        "batched"
    } else {
        "rust"
    };
    for (list, default) in [
        (&mut options.implementations, ours),
        (&mut options.sizes, "1000"),
    ] {
        if list.is_empty() {
            list.push(default.into());
        }
    }
    packages::need(&[("linux-perf", "perf")])?;
    let target = job.target();
    let machines = Machines::build(&jobs);
    let machine = machines.get(target)?;

    let data = build_folder("profile")?.join("perf.data");
    let mut guest = job.guest(target.flavor, &options)?;
    guest.env.push(("PROFILE".into(), "1".into()));
    let perf = [
        "perf",
        "record",
        "-q",
        "-ecpu-clock:u",
        if marked { "-F19999" } else { "-F4999" },
        "-N",
        "-o",
        &data.to_string_lossy(),
        "setsid",
        "-w",
    ];
    guest.wrapper = perf.map(str::to_owned).into();
    let outcome = guest
        .run(machine, "sh run.sh >&2 && cat /proc/kallsyms")?
        .check()?;
    let symbols = symbols(&outcome.stdout);

    let samples = cmd!("perf", "script", "-Fip", "-i", data).read()?;
    let mut functions: HashMap<&Symbol, HashMap<u64, usize>> = HashMap::new();
    let outside = Symbol {
        name: "(the host's libraries and the guest's programs)",
        module: None,
    };
    let mut wanted = !marked;
    for address in samples
        .lines()
        .filter_map(|line| u64::from_str_radix(line.trim(), 16).ok())
    {
        let nearest = symbols.range(..=address).next_back();
        let (start, symbol) = nearest
            .filter(|(start, _)| address - **start < 1 << 16)
            .unwrap_or((&address, &outside));
        if MARKS.contains(&symbol.name) {
            wanted = symbol.name == MARKS[0];
            continue;
        }
        if !wanted {
            continue;
        }
        *functions
            .entry(symbol)
            .or_default()
            .entry(address - start)
            .or_default() += 1;
    }
    let mut ranked: Vec<_> = functions
        .iter()
        .map(|(symbol, hits)| (hits.values().sum::<usize>(), *symbol, hits))
        .collect();
    ranked.sort_by_key(|&(count, symbol, _)| (Reverse(count), symbol.name));
    let total: usize = ranked.iter().map(|function| function.0).sum();
    ensure!(total > 0, "perf took no samples");

    for (count, symbol, _) in ranked.iter().take(LISTED) {
        let name = rustc_demangle::demangle(symbol.name);
        println!(
            "{:>7}  {:12}  {name:#}",
            percent(*count, total),
            symbol.module.unwrap_or_default()
        );
    }
    let hottest = ranked
        .iter()
        .filter(|function| *function.1 != outside)
        .take(ANNOTATED);
    let listings = hottest.map(|(_, symbol, hits)| annotate(machine, symbol, hits, total));
    fs::write(
        data.with_file_name("assembly.txt"),
        listings.collect::<Result<String>>()?,
    )?;
    note(&format!(
        "{total} samples; the hottest functions' assembly is in build/profile/assembly.txt"
    ));
    Ok(())
}
