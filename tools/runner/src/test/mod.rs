// SPDX-License-Identifier: GPL-2.0

//! `make test` and `make test-all`: the host's tests, then each suite in a guest of its own.

mod plan;
mod results;
mod suite;

use crate::process::{note, processors, tail};
use crate::setup::{options::chosen_fragments, programs};
use crate::{cmd, settings, Kernel, Machine};
use anyhow::{ensure, Context, Result};
use plan::Stage;
use results::{Results, Verdict};
use std::collections::BTreeMap;
use std::sync::{mpsc, Mutex};
use std::time::{Duration, Instant};
use std::{process::Stdio, thread};
use suite::Suite;

/// How much is tested.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tier {
    /// What CI has time for.
    Quick,
    /// Also the slow suites and ignored host tests, and every kernel.
    All,
}

/// How much longer a suite may take on a kernel with the checkers on.
const DEBUG_SLOWDOWN: u32 = 5;

/// The MiB that the checkers keep for themselves.
const DEBUG_MEMORY: u64 = 96;

/// Prints KTAP as results come, and keeps the totals.
#[derive(Default)]
struct Report {
    printed: usize,
    passed: usize,
    skipped: usize,
    failures: Vec<String>,
}

impl Report {
    fn add(&mut self, name: &str, results: &Results, took: Duration) {
        self.printed += 1;
        println!(
            "{}\n# {name}: {} s",
            results.ktap(self.printed, name),
            took.as_secs()
        );
        self.passed += results.count(Verdict::Passed);
        self.skipped += results.count(Verdict::Skipped);
        let failed = results
            .cases
            .iter()
            .filter(|case| case.1 == Verdict::Failed);
        self.failures
            .extend(failed.map(|(case, _)| format!("{name}: {case}")));
    }

    fn finish(self) -> u8 {
        for failure in &self.failures {
            println!("# failed: {failure}");
        }
        if self.skipped > 0 {
            println!("# {} skipped", self.skipped);
        }
        println!("{} passed, {} failed", self.passed, self.failures.len());
        u8::from(!self.failures.is_empty())
    }
}

/// Runs the tests that `FILTER` picks: the suites that it names, or else the host tests.
pub fn run(tier: Tier) -> Result<u8> {
    let filter = settings::get("FILTER");
    let mut suites = Suite::all()?;
    match filter.as_deref() {
        None | Some("guest") => suites.retain(|suite| suite.tier <= tier),
        Some("host") => suites.clear(),
        Some(list) => suites.retain_mut(|suite| list.split(',').any(|name| suite.select(name))),
    }
    let on_host = filter.is_none() || suites.is_empty();
    let (chosen, fragments) = (
        (settings::parse("ARCH")?, settings::parse("FLAVOR")?),
        chosen_fragments()?,
    );
    let stages = plan::stages(&suites, tier, chosen, &fragments);
    let planned: usize = stages.iter().map(|stage| stage.suites.len()).sum();
    ensure!(
        on_host || planned > 0,
        "the suites that FILTER names need another ARCH or FLAVOR"
    );

    // The first kernel checks its own before it is built.
    for stage in stages.iter().skip(1).filter(|_| !fragments.is_empty()) {
        Kernel::check_fragments(stage.target, &stage.fragments)?;
    }

    let mut report = Report::default();
    println!("KTAP version 1\n1..{}", planned + usize::from(on_host));
    if on_host {
        let start = Instant::now();
        let results = host_tests(tier, filter.as_deref().filter(|filter| *filter != "host"))?;
        report.add("host", &results, start.elapsed());
    }
    for stage in &stages {
        run_suites(stage, &mut report)?;
    }
    Ok(report.finish())
}

fn host_tests(tier: Tier, filter: Option<&str>) -> Result<Results> {
    note("running the host tests");
    let mut cargo = cmd!("cargo", "test", "--workspace", "--no-fail-fast");
    cargo
        // It would bring in the plotting library.
        .args((tier == Tier::Quick).then_some("--exclude=maple-bench"))
        .arg("--")
        .args(filter)
        // As with the suites, a slow test runs when it is named.
        .args((tier == Tier::All || filter.is_some()).then_some("--include-ignored"));
    let output = cargo
        .stderr(Stdio::inherit())
        .output()
        .context("cannot start cargo")?;
    let text = String::from_utf8_lossy(&output.stdout);

    let mut results = Results::default();
    results.add_cargo(&text);
    for report in text
        .split("\nfailures:\n")
        .filter(|part| part.contains("\n---- "))
    {
        results.note(&tail(report, 100));
    }
    if !output.status.success() && results.count(Verdict::Failed) == 0 {
        results.fail("cargo", &format!("cargo test failed\n{}", tail(&text, 25)));
    } else if results.cases.is_empty() {
        results.fail("filter", "no suite or host test has such a name");
    }
    Ok(results)
}

/// Runs `JOBS` suites at a time, and reports them in order.
fn run_suites(stage: &Stage, report: &mut Report) -> Result<()> {
    let (machine, suites, target) = (&stage.machine()?, &stage.suites, stage.target);
    // Build now what would otherwise compete with a suite that is running against its time limit.
    for program in suites.iter().flat_map(|suite| &suite.guest.programs) {
        programs::get(program, &machine.kernel)?;
    }
    note(&format!("running the suites on {target}"));
    let jobs = settings::parse("JOBS")?
        .unwrap_or(processors().min(4))
        .max(1);
    let queue = Mutex::new(suites.iter().enumerate());
    let next = || queue.lock().ok()?.next();
    let (sender, finished) = mpsc::channel();

    thread::scope(|scope| {
        for sender in vec![sender; jobs] {
            scope.spawn(move || {
                while let Some((index, suite)) = next() {
                    let start = Instant::now();
                    let results = run_suite(stage, machine, suite);
                    let _ = sender.send((index, (results, start.elapsed())));
                }
            });
        }
        let mut early = BTreeMap::new();
        for (index, suite) in suites.iter().enumerate() {
            while !early.contains_key(&index) {
                early.extend([finished.recv()?]);
            }
            let (results, took) = &early[&index];
            report.add(&format!("{target}/{}", suite.name), results, *took);
        }
        Ok(())
    })
}

fn run_suite(stage: &Stage, machine: &Machine, suite: &Suite) -> Results {
    let mut results = Results::default();
    let ran = match suite.on_host {
        true => on_host(stage, machine, suite, &mut results),
        false => in_guest(machine, suite, &mut results),
    };
    match ran {
        Err(error) => results.fail(&suite.name, &format!("{error:#}")),
        Ok(()) if results.cases.is_empty() => {
            results.cases.push((suite.name.clone(), Verdict::Passed))
        }
        Ok(()) => {}
    }
    results
}

fn time_limit(machine: &Machine, suite: &Suite) -> Result<Duration> {
    let slowdown = if machine.kernel.target.flavor.is_debug() {
        DEBUG_SLOWDOWN
    } else {
        1
    };
    let chosen = settings::parse("TIMEOUT")?.map(Duration::from_secs);
    Ok(chosen.unwrap_or(suite.guest.timeout * slowdown))
}

fn in_guest(machine: &Machine, suite: &Suite, results: &mut Results) -> Result<()> {
    let mut guest = suite.guest.clone();
    guest.timeout = time_limit(machine, suite)?;
    if machine.kernel.target.flavor.is_debug() {
        guest.memory += DEBUG_MEMORY;
    }
    guest.cmdline.extend(settings::words("CMDLINE")?);
    let outcome = guest.run(machine, &suite.script)?;
    results.add_kunit(outcome.log_after_boot(), &suite.kunit);
    results.add_tap(&outcome.stdout);
    results.note(&tail(&outcome.stdout, 25));
    if !matches!(outcome.status(), Ok(1..)) {
        results.note(&tail(&outcome.stderr, 25));
    }
    outcome.check().map(drop)
}

fn on_host(stage: &Stage, machine: &Machine, suite: &Suite, results: &mut Results) -> Result<()> {
    // One may rebuild the modules, by running make, while another reads them.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = ONE_AT_A_TIME.lock();
    let target = machine.kernel.target;
    let limit = time_limit(machine, suite)?.as_secs().to_string();
    let mut script = cmd!("timeout", "--verbose", limit, "sh", "-c", suite.script);
    script.envs(machine.paths()).env_remove("FILTER");
    script.envs([
        ("ARCH", target.arch.name()),
        ("FLAVOR", target.flavor.name()),
    ]);
    let fragments: Vec<_> = stage.fragments.iter().filter_map(|f| f.to_str()).collect();
    script.env("CONFIG", shlex::try_join(fragments)?);
    let output = script.output()?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    results.add_tap(&stdout);
    results.note(&tail(&stdout, 40));
    results.note(&tail(&String::from_utf8_lossy(&output.stderr), 40));
    ensure!(
        output.status.success(),
        "the script ended with {}",
        output.status
    );
    Ok(())
}
