// SPDX-License-Identifier: GPL-2.0

//! `make run`, `make bench`, `make bench-report` and `make bench-docs`.

use crate::grid::{number, Grid};
use crate::measure::{self, Machines, Options};
use crate::results::{Key, Results};
use crate::tables::{self, KVM, UM};
use crate::{charts, headline::headline, manual, report};
use anyhow::{bail, ensure, Context, Result};
use maple_runner::setup::build_folder;
use maple_runner::{process::note, settings, Target};
use std::{fs, path::Path};

const RESULTS: &str = "build/bench.tsv";
const MANUAL: &str = "docs/benchmarks.md";
const README: &str = "README.md";
const README_CHART: &str = "docs/tree.svg";

fn fail_on(errors: Vec<anyhow::Error>) -> Result<()> {
    let errors: Vec<_> = errors.iter().map(|error| format!("{error:#}")).collect();
    ensure!(errors.is_empty(), "{}", errors.join("\n\nerror: "));
    Ok(())
}

/// `make run`: the JVM's trace, a few operations and truncations, beside what they replace.
pub fn run() -> Result<()> {
    let target = Target::from_settings()?;
    let tree = ["jvm", "map-unmap-packed", "lookup-packed", "iterate-packed"];
    let files = [
        ("pagecache-clean", "truncate an ext4 file"),
        ("pagecache-large", "the same, with large folios"),
        ("pagecache-tmpfs", "truncate a tmpfs file"),
    ];
    let workloads = [&tree[..], &files.map(|file| file.0)].concat();
    let plan = |meter| measure::plan(&[meter], &workloads);
    let usual = tables::usual(target.arch);
    let machines = Machines::build(&plan(usual)?);
    let meter = if machines.have_kvm()? { KVM } else { usual };
    let options = Options {
        rounds: None,
        sizes: vec!["1000".into()],
        implementations: ["rust", "c-maple", "c"].map(String::from).into(),
        operations: None,
    };
    let (results, errors) = measure::run(&plan(meter)?, &machines, &options);
    fail_on(errors)?;

    let row = |label: &str, workload: &str, names: [&str; 2]| {
        let [ours, theirs] = names.map(|name| {
            let wanted = |key: &Key| key.implementation == name && key.unit == meter.unit();
            results
                .of(meter, workload)
                .find(|row| wanted(&row.0))
                .map(|row| row.1)
        });
        let ours = ours.with_context(|| format!("{workload} should have run, and did not"))?;
        let ratio = theirs.and_then(|theirs| theirs.over(ours));
        anyhow::Ok([
            label.to_owned(),
            number(ours.value),
            theirs.map_or("-".into(), |theirs| number(theirs.value)),
            ratio.map_or("-".into(), |ratio| format!("{}×", number(ratio.value))),
        ])
    };
    let unit = meter.unit();
    let heading = format!("{unit}, with RCU readers allowed");
    let mut trees = Grid::new(&[&heading], ["maple_rs", "C maple tree", "gain"]);
    let labels = [
        "a line of jvm.trace",
        "map and unmap, 1000 entries",
        "lookup, 1000 entries",
        "step to the next entry",
    ];
    for (label, workload) in labels.into_iter().zip(tree) {
        trees.push(row(label, workload, ["rust", "c-maple"])?);
    }
    let heading = format!("{unit} for a page, on the drop-in kernel");
    let mut removals = Grid::new(&[&heading], ["maple_rs", "Linux", "gain"]);
    for (workload, label) in files {
        if tables::applies(workload, meter) {
            removals.push(row(label, workload, ["rust", "c"])?);
        }
    }

    println!("Linux on {target} replayed jvm.trace, and every answer was right.\n");
    println!("{}\n{}", trees.text(), removals.text());
    if meter.counts() {
        println!("This guest is emulated, so these are instruction counts, not times.");
        println!("`make run ARCH=um` gives nanoseconds at native speed.");
    }
    Ok(())
}

fn base() -> Result<Option<Results>> {
    settings::get("BASE")
        .map(|path| Results::load(Path::new(&path)))
        .transpose()
}

fn saved() -> Result<Results> {
    Results::load(Path::new(&settings::get("FROM").unwrap_or(RESULTS.into())))
}

/// `make bench`: measures, saves and shows.
pub fn bench() -> Result<()> {
    // It may be the very file that this run replaces.
    let base = base()?;
    let options = Options::from_settings()?;
    let mut jobs = measure::plan(
        &measure::chosen_meters()?,
        &measure::pick(&measure::list("FILTER"))?,
    )?;
    let machines = Machines::build(&jobs);
    if jobs.iter().any(|job| job.meter == KVM) && !machines.have_kvm()? {
        jobs.retain(|job| job.meter != KVM);
        ensure!(
            !jobs.is_empty(),
            "these workloads need KVM, which does not boot a guest here"
        );
        note("skipping the kvm meter, since KVM does not boot a guest here");
    }
    let (results, errors) = measure::run(&jobs, &machines, &options);
    maple_runner::interrupt::check()?;
    if results.0.is_empty() {
        fail_on(errors)?;
        bail!("none of these implementations runs these workloads");
    }
    results.save(Path::new(RESULTS))?;
    show(&results, base.as_ref())?;
    note(&format!("the medians are in {RESULTS}"));
    fail_on(errors)
}

/// `make bench-report`: shows a saved run.
pub fn report() -> Result<()> {
    show(&saved()?, base()?.as_ref())
}

fn show(results: &Results, base: Option<&Results>) -> Result<()> {
    let section = |title: &str, grid: Grid| {
        if !grid.is_empty() {
            println!("== {title}\n{}", grid.text());
        }
    };
    let tables = tables::all();
    // The C interface is a column of the tree's table.
    for table in tables.iter().filter(|table| table.name != "capi") {
        for &meter in table.meters {
            let title = format!(
                "{} on {}: the cost of one operation",
                table.title, meter.name
            );
            section(&title, report::details(results, &table.workloads(), meter));
        }
    }
    for table in &tables {
        let title = format!(
            "{}: ratios, where more is better and ! falls short",
            table.title
        );
        section(&title, report::summary(results, table));
    }
    section(
        "What falls short",
        report::shortfalls(results, &tables, &[]),
    );
    section("In short: the peer's cost ÷ ours", headline(results, &[]));
    if let Some(base) = base {
        let (moved, shared) = report::comparison(base, results);
        ensure!(shared > 0, "the two runs have no measurement in common");
        if moved.is_empty() {
            println!("None of {shared} measurements moved beyond its noise.");
        }
        section(
            &format!("What moved beyond its noise, of {shared} measurements"),
            moved,
        );
    }

    let folder = build_folder("charts")?;
    for old in maple_runner::process::list(&folder, ".svg")? {
        fs::remove_file(old)?;
    }
    for table in &tables {
        for &meter in table.meters {
            if let Some(svg) = charts::draw(results, table, meter)? {
                fs::write(
                    folder.join(format!("{}-{}.svg", table.name, meter.name)),
                    svg,
                )?;
            }
        }
    }
    note("the charts are in build/charts/");
    Ok(())
}

/// `make bench-docs`: puts a saved run into the manual, and into the README's table and chart.
pub fn docs() -> Result<()> {
    let results = saved()?;
    let tables = tables::all();
    let missing = tables.iter().flat_map(|table| table.workloads());
    let missing = missing.filter(|name| results.0.iter().all(|(key, _)| key.workload != *name));
    let missing = tables::distinct(missing);
    if !missing.is_empty() {
        note(&format!("this run lacks {}", missing.join(", ")));
    }
    for path in [MANUAL, README] {
        let page = fs::read_to_string(path).with_context(|| format!("cannot read {path}"))?;
        fs::write(path, manual::refresh(&results, &page).context(path)?)?;
    }
    if let Some(svg) = charts::draw(&results, &tables[0], UM)? {
        fs::write(README_CHART, svg)?;
    }
    Ok(())
}
