// SPDX-License-Identifier: GPL-2.0

//! Decides which guests a run needs, and boots them.

use crate::results::Results;
use crate::tables::{self, Meter, Suite, HOST, KVM, METERS, PROGRAMS, READERS, SYSTEM, TREE};
use anyhow::{ensure, Context, Result};
use maple_runner::process::{note, on_path, processors, Run};
use maple_runner::setup::packages;
use maple_runner::{cmd, kvm_works, settings, Arch, Flavor, Guest, Machine, Target};
use std::time::{Duration, Instant};
use std::{env, sync::Mutex, thread};

/// A variable's words, between commas or spaces.
pub fn list(name: &str) -> Vec<String> {
    let text = settings::get(name).unwrap_or_default();
    let words = text.split([',', ' ']).filter(|word| !word.is_empty());
    words.map(str::to_owned).collect()
}

/// The workloads that the words pick: a workload by its name, else those of a table by its name,
/// else all whose names hold the word. No word picks all.
pub fn pick(words: &[String]) -> Result<Vec<&'static str>> {
    let tables = tables::all();
    let all: Vec<_> = tables.iter().flat_map(|table| table.workloads()).collect();
    let mut picked = Vec::new();
    for word in words {
        let before = picked.len();
        if let Some(name) = all.iter().find(|name| *name == word) {
            picked.push(*name);
        } else if let Some(table) = tables.iter().find(|table| table.name == word) {
            picked.extend(table.workloads());
        } else {
            picked.extend(all.iter().filter(|name| name.contains(word.as_str())));
        }
        ensure!(
            picked.len() > before,
            "FILTER={word} names no workload or table; see docs/benchmarks.md"
        );
    }
    Ok(if words.is_empty() { all } else { picked })
}

/// The meters that `METERS` names, else those of `ARCH`, else all but arm64's, which would cost
/// two more kernels.
pub fn chosen_meters() -> Result<Vec<Meter>> {
    let (words, arch) = (list("METERS"), settings::parse::<Arch>("ARCH")?);
    let names: Vec<_> = METERS.iter().map(|meter| meter.name).collect();
    for word in &words {
        ensure!(
            names.contains(&word.as_str()),
            "METERS={word}: expected any of {}",
            names.join(", ")
        );
    }
    let wanted = |meter: &Meter| match words.is_empty() {
        true => arch.map_or(meter.arch != Arch::Arm64, |arch| arch == meter.arch),
        false => words.iter().any(|word| word == meter.name),
    };
    Ok(METERS.iter().copied().filter(wanted).collect())
}

/// One suite on one meter.
pub struct Job {
    pub meter: Meter,
    pub suite: &'static Suite,
    pub workloads: Vec<&'static str>,
    /// A guest is booted for each.
    flavors: Vec<Flavor>,
}

/// The jobs that measure `workloads` on `meters`.
pub fn plan(meters: &[Meter], workloads: &[&str]) -> Result<Vec<Job>> {
    let flavor = Target::from_settings()?.flavor;
    let mut jobs: Vec<Job> = Vec::new();
    for table in tables::all() {
        for &meter in meters.iter().filter(|meter| table.meters.contains(meter)) {
            let mut names = table.workloads();
            names.retain(|name| workloads.contains(name) && tables::applies(name, meter));
            let suite = table.suite;
            if let Some(job) = jobs
                .iter_mut()
                .find(|job| job.meter == meter && job.suite == suite)
            {
                names.retain(|name| !job.workloads.contains(name));
                job.workloads.extend(names);
            } else if !names.is_empty() {
                jobs.push(Job {
                    meter,
                    suite,
                    workloads: names,
                    flavors: suite.flavors(flavor, &list("IMPLEMENTATIONS")),
                });
            }
        }
    }
    ensure!(
        !jobs.is_empty(),
        "none of these workloads runs on these meters"
    );
    Ok(jobs)
}

/// What the suites are told, beside their workloads.
#[derive(Clone)]
pub struct Options {
    /// Unless they are given, the meter decides.
    pub rounds: Option<u32>,
    pub sizes: Vec<String>,
    pub implementations: Vec<String>,
    pub operations: Option<u32>,
}

impl Options {
    pub fn from_settings() -> Result<Self> {
        let rounds = settings::parse("ROUNDS")?;
        ensure!(rounds != Some(0), "ROUNDS=0 would measure nothing");
        let implementations = list("IMPLEMENTATIONS");
        let known = tables::implementations();
        for name in &implementations {
            ensure!(
                known.contains(&name.as_str()),
                "IMPLEMENTATIONS={name}: expected any of {}",
                known.join(", ")
            );
        }
        Ok(Self {
            rounds,
            sizes: list("SIZES"),
            implementations,
            operations: settings::parse("OPERATIONS")?,
        })
    }
}

impl Job {
    /// The kernel that it boots last, which has this project's code.
    pub fn target(&self) -> Target {
        let flavor = self.flavors.last().copied().unwrap_or(Flavor::Stock);
        Target::new(self.meter.arch, flavor)
    }

    /// The guest that runs this job with `sh run.sh`.
    pub fn guest(&self, flavor: Flavor, options: &Options) -> Result<Guest> {
        let mut implementations = options.implementations.clone();
        if flavor.is_dropin() && *self.suite == TREE {
            // This kernel has no C tree: it would be this one under another name.
            if implementations.is_empty() {
                implementations = ["rust", "capi", "rbtree", "xarray", "rust-slowed"]
                    .map(String::from)
                    .into();
            }
            implementations.retain(|name| !name.starts_with("c-maple"));
            ensure!(!implementations.is_empty(), "FLAVOR={flavor} has no C tree");
        }
        // Instruction counts repeat, and differ only with a round's keys.
        let usual_rounds = if self.meter.counts() { 3 } else { 7 };
        let env = [
            ("WORKLOADS", self.workloads.join(",")),
            ("METER", self.meter.name.into()),
            ("ROUNDS", options.rounds.unwrap_or(usual_rounds).to_string()),
            ("SIZES", options.sizes.join(",")),
            ("IMPLEMENTATIONS", implementations.join(",")),
            (
                "OPERATIONS",
                options
                    .operations
                    .map(|n| n.to_string())
                    .unwrap_or_default(),
            ),
        ];
        let owned = |words: &[&str]| words.iter().map(|&word| word.to_owned()).collect();
        let mut guest = Guest {
            name: format!("bench-{}-{}", self.suite.name, self.meter.name),
            accel: self.meter.accel,
            cpus: if *self.suite == SYSTEM {
                processors().min(8) as u32
            } else {
                1
            },
            memory: settings::parse("MEMORY")?.unwrap_or(2048),
            cmdline: owned(self.suite.cmdline),
            files: vec![format!("selftests/bench/{}/run.sh", self.suite.name).into()],
            programs: owned(self.suite.programs),
            env: env.map(|(name, value)| (name.to_owned(), value)).into(),
            timeout: Duration::from_secs(settings::parse("TIMEOUT")?.unwrap_or(900)),
            ..Guest::default()
        };
        guest.folders.host_root = *self.suite == PROGRAMS;
        if self.meter.arch == Arch::Um {
            // Its kernel and its programs are processes that take turns, and waking one on another
            // processor takes long, and varies.
            guest.wrapper = owned(&["taskset", "-c", &last_processor()?]);
        }
        Ok(guest)
    }

    fn on_host(&self, machines: &Machines, options: &Options) -> Result<String> {
        let Guest { files, env, .. } = self.guest(Flavor::Stock, options)?;
        let mut script = cmd!("sh", files[0]);
        if *self.suite == READERS {
            packages::need(&[("liburcu-dev", "")])?;
            script.env("KSRC", &machines.get(self.target())?.kernel.source);
        }
        script.envs(env).read()
    }

    fn in_guests(&self, machines: &Machines, options: &Options) -> Result<String> {
        if *self.suite == PROGRAMS {
            packages::need(&[("gcc", "gcc"), ("libc6-dev", "")])?;
            if !on_path("java") {
                packages::need(&[("default-jre-headless", "java")])?;
            }
        }
        let mut output = String::new();
        for &flavor in &self.flavors {
            let machine = machines.get(Target::new(self.meter.arch, flavor))?;
            let guest = self.guest(flavor, options)?;
            let outcome = guest.run(machine, "sh run.sh")?.check()?;
            output.extend([outcome.log, outcome.stdout]);
        }
        Ok(output)
    }

    fn run(&self, machines: &Machines, options: &Options) -> Result<Results> {
        let start = Instant::now();
        let output = match self.meter {
            HOST => self.on_host(machines, options)?,
            _ => self.in_guests(machines, options)?,
        };
        let results = Results::from_output(self.meter, &output)?;
        if options.implementations.is_empty() {
            for workload in &self.workloads {
                let ran = results.of(self.meter, workload).next().is_some();
                ensure!(ran, "{workload} should have run, and did not");
            }
        }
        note(&format!(
            "{} took {} s",
            self.name(),
            start.elapsed().as_secs()
        ));
        Ok(results)
    }

    fn name(&self) -> String {
        format!("{} on {}", self.suite.name, self.meter.name)
    }
}

/// The number of the last processor that this program may use.
fn last_processor() -> Result<String> {
    let list = cmd!("taskset", "-cp", std::process::id().to_string()).read()?;
    let last = list.rsplit([' ', ',', '-']).next();
    last.map(str::to_owned)
        .context("taskset lists no processor")
}

/// The kernels that some jobs boot, each with the modules that they need.
pub struct Machines(Vec<(Target, Result<Machine>)>);

impl Machines {
    /// Builds them all beforehand, so that no compiler runs beside a measurement.
    pub fn build(jobs: &[Job]) -> Self {
        let mut machines: Vec<(Target, Result<Machine>)> = Vec::new();
        let targets = |job: &Job| -> Vec<_> {
            job.flavors
                .iter()
                .map(|&f| Target::new(job.meter.arch, f))
                .collect()
        };
        for target in jobs.iter().flat_map(targets) {
            if machines.iter().any(|built| built.0 == target) {
                continue;
            }
            let suites = || {
                jobs.iter()
                    .filter(|job| targets(job).contains(&target))
                    .map(|job| job.suite)
            };
            let mut folders: Vec<_> = suites().flat_map(|suite| suite.modules).copied().collect();
            folders.push("rust");
            let names = tables::distinct(suites().map(Suite::module_folder));
            env::set_var("BENCH_SUITES", names.join(" "));
            machines.push((target, Machine::build(target, &folders)));
        }
        Self(machines)
    }

    /// Whether one of them passes the probe boot.
    pub fn have_kvm(&self) -> Result<bool> {
        match self.0.iter().find(|built| built.0.arch == KVM.arch) {
            Some(&(target, _)) => kvm_works(self.get(target)?),
            None => Ok(false),
        }
    }

    pub fn get(&self, target: Target) -> Result<&Machine> {
        match self.0.iter().find(|built| built.0 == target) {
            Some((_, Ok(machine))) => Ok(machine),
            Some((_, Err(error))) => anyhow::bail!("cannot build {target}: {error:#}"),
            None => anyhow::bail!("{target} was not built"),
        }
    }
}

/// Runs the jobs: the timed ones alone, and those that count instructions side by side.
/// One that fails leaves an error, and does not stop the others.
pub fn run(jobs: &[Job], machines: &Machines, options: &Options) -> (Results, Vec<anyhow::Error>) {
    let done = Mutex::new(Vec::new());
    for (counts, workers) in [(false, 1), (true, processors())] {
        let queue = Mutex::new(
            jobs.iter()
                .enumerate()
                .filter(|(_, job)| job.meter.counts() == counts),
        );
        let next = || queue.lock().unwrap().next();
        let work = || {
            while let Some((position, job)) = next() {
                note(&format!("measuring {}", job.name()));
                let result = job.run(machines, options).with_context(|| job.name());
                done.lock().unwrap().push((position, result));
            }
        };
        thread::scope(|scope| (0..workers).for_each(|_| drop(scope.spawn(work))));
    }

    let mut done = done.into_inner().unwrap();
    done.sort_by_key(|(position, _)| *position);
    let (mut results, mut errors) = (Results::default(), Vec::new());
    for (_, result) in done {
        match result {
            Ok(more) => results.0.extend(more.0),
            Err(error) => errors.push(error),
        }
    }
    (results, errors)
}

#[cfg(test)]
mod tests {
    use super::pick;

    #[test]
    fn a_filter_names_a_workload_or_a_table_or_a_part_of_a_name() {
        let picked = |word: &str| pick(&[word.to_owned()]);
        assert_eq!(picked("brk").unwrap(), ["brk"]);
        assert_eq!(
            picked("controls").unwrap(),
            ["control-lookup", "control-map-unmap"]
        );
        assert_eq!(
            picked("shadow").unwrap(),
            ["pagecache-shadows", "truncate-shadows"]
        );
        assert!(picked("nonesuch").is_err());
    }
}
