// SPDX-License-Identifier: GPL-2.0

//! `make test` and `make test-all`: the host's tests, then each suite in a guest of its own.

mod filter;
mod parts;
mod plan;
mod results;
mod suite;

use crate::process::{note, print, processors, read_lossy, tail};
use crate::setup::{options::chosen_fragments, packages, programs};
use crate::{cmd, interrupt, settings, Arch, Guest, Kernel, Machine};
use anyhow::{ensure, Context, Result};
use filter::Selection;
use plan::Stage;
use results::{Results, Verdict};
use std::collections::BTreeMap;
use std::fs::File;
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

/// The MiB that the checkers keep for themselves, and add to the modules in the initramfs.
const DEBUG_MEMORY: u64 = 128;

/// Prints KTAP as results come, and keeps the totals.
#[derive(Default)]
struct Report {
    printed: usize,
    passed: usize,
    skipped: usize,
    failures: Vec<String>,
}

impl Report {
    fn add(&mut self, name: &str, results: &Results, took: Duration) -> Result<()> {
        self.printed += 1;
        let ktap = results.ktap(self.printed, name);
        print(format!("{ktap}\n# {name}: {} s", took.as_secs()))?;
        self.passed += results.count(Verdict::Passed);
        self.skipped += results.count(Verdict::Skipped);
        let failed = results
            .cases
            .iter()
            .filter(|case| case.1 == Verdict::Failed);
        self.failures
            .extend(failed.map(|(case, _)| format!("{name}: {case}")));
        interrupt::check()
    }

    fn finish(self) -> Result<u8> {
        for failure in &self.failures {
            print(format!("# failed: {failure}"))?;
        }
        if self.skipped > 0 {
            print(format!("# {} skipped", self.skipped))?;
        }
        print(format!(
            "{} passed, {} failed",
            self.passed,
            self.failures.len()
        ))?;
        Ok(u8::from(!self.failures.is_empty()))
    }
}

/// The variables that some suite takes.
pub(crate) fn settings_of_suites() -> Result<Vec<String>> {
    Ok(Suite::all()?
        .into_iter()
        .flat_map(|suite| suite.settings)
        .collect())
}

/// Runs the tests that `FILTER` picks: the suites that it names, or else the host tests.
pub fn run(tier: Tier) -> Result<u8> {
    let filter = settings::get("FILTER");
    let selection = filter::select(Suite::all()?, tier, filter.as_deref())?;
    run_selection(&selection, tier, settings::parse("ARCH")?)
}

/// `make torture`: the suite of that name, for as long as `MINUTES` says.
pub fn torture() -> Result<u8> {
    let mut selection = filter::select(Suite::all()?, Tier::Quick, Some("torture"))?;
    let minutes: u32 = settings::parse("MINUTES")?.unwrap_or(1);
    for suite in &mut selection.suites {
        suite.guest.timeout += minutes * Duration::from_secs(60);
    }
    let arch = settings::parse("ARCH")?.unwrap_or(Arch::X86_64);
    run_selection(&selection, Tier::Quick, Some(arch))
}

fn run_selection(selection: &Selection, tier: Tier, arch: Option<Arch>) -> Result<u8> {
    let (flavor, fragments) = (settings::parse("FLAVOR")?, chosen_fragments()?);
    let mut stages = plan::stages(&selection.suites, tier, (arch, flavor), &fragments);
    let mut on_host = selection.on_host;
    if tier == Tier::All {
        let parts = settings::choices("PART", &parts::PARTS)?;
        parts::narrow(&parts, &mut on_host, &mut stages)?;
    }
    check_plan(selection, on_host, &stages)?;
    // The first kernel checks its own before it is built.
    for stage in stages.iter().skip(1).filter(|_| !fragments.is_empty()) {
        Kernel::check_fragments(stage.target, &stage.fragments)?;
    }

    let mut report = Report::default();
    let planned: usize = stages.iter().map(|stage| stage.suites.len()).sum();
    let planned = planned + usize::from(on_host);
    print(format!("KTAP version 1\n1..{planned}"))?;
    if on_host {
        let start = Instant::now();
        let results = host_tests(tier, selection.host_name)?;
        report.add("host", &results, start.elapsed())?;
    }
    for stage in &stages {
        run_suites(stage, &mut report)?;
    }
    report.finish()
}

/// Refuses a plan that would leave out something that the user asked for.
fn check_plan(selection: &Selection, on_host: bool, stages: &[Stage]) -> Result<()> {
    let planned = || stages.iter().flat_map(|stage| &stage.suites);
    for name in &selection.names {
        ensure!(
            planned().any(|suite| suite.is_named(name)),
            "FILTER={name}: the suites of that name need another ARCH, FLAVOR or PART"
        );
    }
    let (of_suites, given) = (settings_of_suites()?, settings::given());
    for name in given.iter().filter(|name| of_suites.contains(name)) {
        let for_host_tests = on_host && name == "SEED";
        ensure!(
            for_host_tests || planned().any(|suite| suite.settings.contains(name)),
            "none of these tests takes {name}"
        );
    }
    if stages.is_empty() && given.iter().any(|name| name == "ARCH" || name == "FLAVOR") {
        note("these are host tests, which are the same for every ARCH and FLAVOR");
    }
    for stage in stages {
        Guest::default().with_settings(stage.target, &stage.fragments)?;
    }
    Ok(())
}

fn host_tests(tier: Tier, filter: Option<&str>) -> Result<Results> {
    packages::need(&[("strace", "strace")])?;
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
    let (machine, suites, kernel) = (&stage.machine()?, &stage.suites, stage.name());
    // Build now what would otherwise compete with a suite that is running against its time limit.
    for program in suites.iter().flat_map(|suite| &suite.guest.programs) {
        programs::get(program, &machine.kernel)?;
    }
    note(&format!("running the suites on {kernel}"));
    let jobs = settings::parse("JOBS")?
        .unwrap_or(processors().min(4))
        .max(1);
    let queue = Mutex::new(suites.iter().enumerate());
    let next = || queue.lock().ok()?.next().filter(|_| !interrupt::happened());
    let (sender, finished) = mpsc::channel();

    thread::scope(|scope| {
        for sender in vec![sender; jobs] {
            scope.spawn(move || {
                while let Some((index, suite)) = next() {
                    let start = Instant::now();
                    let results = run_suite(stage, machine, suite);
                    if sender.send((index, (results, start.elapsed()))).is_err() {
                        break;
                    }
                }
            });
        }
        // An error drops the receiver, at which the jobs take no further suite.
        let (finished, mut early) = (finished, BTreeMap::new());
        for (index, suite) in suites.iter().enumerate() {
            while !early.contains_key(&index) {
                early.extend([finished.recv().context("interrupted")?]);
            }
            let (results, took) = &early[&index];
            report.add(&format!("{kernel}/{}", suite.name), results, *took)?;
        }
        Ok(())
    })
}

fn run_suite(stage: &Stage, machine: &Machine, suite: &Suite) -> Results {
    let mut results = Results::default();
    let ran = match suite.on_host {
        true => on_host(stage, machine, suite, &mut results),
        false => in_guest(stage, machine, suite, &mut results),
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

/// The suite's guest on this stage's kernel, as make's variables change it.
fn guest_for(stage: &Stage, suite: &Suite) -> Result<Guest> {
    let mut guest = suite.guest.clone();
    if stage.is_strict() {
        // Its log is kept beside that of the flavour's own kernel.
        guest.name.insert_str(0, "strict-");
    }
    if stage.target.flavor.is_debug() {
        guest.timeout *= DEBUG_SLOWDOWN;
        guest.memory += DEBUG_MEMORY;
    }
    let value = |name: &String| Some((name.clone(), settings::get(name)?));
    guest.env.extend(suite.settings.iter().filter_map(value));
    guest.with_settings(stage.target, &stage.fragments)
}

fn in_guest(stage: &Stage, machine: &Machine, suite: &Suite, results: &mut Results) -> Result<()> {
    let guest = guest_for(stage, suite)?;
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
    let limit = guest_for(stage, suite)?.timeout.as_secs().to_string();
    let mut script = cmd!("timeout", "--verbose", limit, "sh", "-c", suite.script);
    script.envs(machine.paths()).env_remove("FILTER");
    script.envs([
        ("ARCH", target.arch.name()),
        ("FLAVOR", target.flavor.name()),
    ]);
    let fragments: Vec<_> = stage.fragments.iter().filter_map(|f| f.to_str()).collect();
    script.env("CONFIG", shlex::try_join(fragments)?);
    // A script that is cut short cannot remove its own temporary files.
    let scratch = tempfile::tempdir()?;
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| scratch.path().join(name));
    script.env("TMPDIR", scratch.path()).stdin(Stdio::null());
    script
        .stdout(File::create(&stdout)?)
        .stderr(File::create(&stderr)?);
    let status = interrupt::wait(&mut script.spawn()?, || ())?;
    let stdout = read_lossy(stdout);
    results.add_tap(&stdout);
    results.note(&tail(&stdout, 40));
    results.note(&tail(&read_lossy(stderr), 40));
    ensure!(status.success(), "the script ended with {status}");
    Ok(())
}
