// SPDX-License-Identifier: GPL-2.0

//! Turns results into tables: the measurements, their ratios beside the targets, and comparisons.

use crate::grid::{figure, Grid};
use crate::results::{Figure, Key, Results};
use crate::tables::{distinct, Goal, Meter, Table, Target};

/// A goal's ratio at each size. Counts beside a time, such as of locks, have no goals.
pub fn ratios(results: &Results, meter: Meter, goal: &Goal) -> Vec<(u64, Figure)> {
    let is_subject = |key: &Key| {
        key.implementation == goal.subject && [meter.unit(), "bytes"].contains(&&*key.unit)
    };
    let ratio = |(key, subject): &(Key, Figure)| {
        let baseline = Key {
            implementation: goal.baseline.into(),
            ..key.clone()
        };
        Some((key.entries, results.get(&baseline)?.over(*subject)?))
    };
    results
        .of(meter, goal.workload)
        .filter(|row| is_subject(&row.0))
        .filter_map(ratio)
        .collect()
}

/// A goal's ratio over all sizes.
pub fn mean(results: &Results, meter: Meter, goal: &Goal) -> Option<Figure> {
    let ratios: Vec<_> = ratios(results, meter, goal)
        .iter()
        .map(|ratio| ratio.1)
        .collect();
    Figure::mean(&ratios)
}

/// Whether the goal is a required one about time.
pub fn is_timed(goal: &Goal) -> bool {
    matches!(goal.target, Target::AtLeast(_)) && goal.workload != "bytes"
}

/// How a goal falls short on a meter, if it does.
fn shortfall(results: &Results, table: &Table, meter: Meter, goal: &Goal) -> Option<String> {
    let mean = mean(results, meter, goal)?.value;
    let even = 1.0 - table.tolerance;
    let mut slower = ratios(results, meter, goal);
    slower.retain(|(_, ratio)| is_timed(goal) && ratio.value < even);
    let places: Vec<_> = slower
        .iter()
        .map(|(entries, ratio)| format!("{:.2} at {entries}", ratio.value))
        .collect();
    match goal.target {
        _ if slower.iter().any(|&(entries, _)| entries > 0) => {
            Some(format!("slower: {}", places.join(", ")))
        }
        _ if !slower.is_empty() => Some("slower".into()),
        Target::AtLeast(target)
            if target != 1.0 && mean < target && table.judged_on.contains(&meter) =>
        {
            Some("below the target".into())
        }
        Target::Even(margin) if (mean - 1.0).abs() > margin => Some("noisy".into()),
        _ => None,
    }
}

fn target(target: Target) -> String {
    match target {
        Target::AtLeast(ratio) => ratio.to_string(),
        Target::Even(margin) => format!("1 ±{}%", margin * 100.0),
        Target::Far(ratio) => format!("far: {ratio}"),
    }
}

/// Each ratio beside its target on every meter, with a `!` where it falls short.
pub fn summary(results: &Results, table: &Table) -> Grid {
    let measured = |meter: &&Meter| {
        table
            .goals
            .iter()
            .any(|goal| mean(results, **meter, goal).is_some())
    };
    let meters: Vec<_> = table.meters.iter().filter(measured).copied().collect();
    let columns = ["target"]
        .into_iter()
        .chain(meters.iter().map(|meter| meter.name));
    let mut grid = Grid::new(&["workload", "ratio"], columns);
    let marked =
        |mean: Figure, short: bool| format!("{}{}", if short { "! " } else { "" }, figure(mean));
    for goal in &table.goals {
        let cell = |&meter: &Meter| {
            Some(marked(
                mean(results, meter, goal)?,
                shortfall(results, table, meter, goal).is_some(),
            ))
        };
        let cells: Vec<_> = meters.iter().map(cell).collect();
        if cells.iter().any(Option::is_some) {
            let labels = [
                goal.workload.into(),
                format!("{} ÷ {}", goal.baseline, goal.subject),
                target(goal.target),
            ];
            grid.push(
                labels
                    .into_iter()
                    .chain(cells.into_iter().map(Option::unwrap_or_default)),
            );
        }
    }
    // The mean of a part of the workloads would say nothing about the target.
    let overall = |&meter: &Meter| {
        let timed = table.goals.iter().filter(|goal| is_timed(goal));
        let all = Figure::mean(
            &timed
                .map(|goal| mean(results, meter, goal))
                .collect::<Option<Vec<_>>>()?,
        )?;
        Some(marked(all, all.value < table.overall?))
    };
    let cells: Vec<_> = meters.iter().map(overall).collect();
    if let Some(target) = table.overall.filter(|_| cells.iter().any(Option::is_some)) {
        let labels = [
            "all timed".into(),
            "geometric mean".into(),
            target.to_string(),
        ];
        grid.push(
            labels
                .into_iter()
                .chain(cells.into_iter().map(Option::unwrap_or_default)),
        );
    }
    grid
}

/// Every `!` of the summaries' workloads, in words.
pub fn shortfalls(results: &Results, tables: &[Table]) -> Grid {
    let mut grid = Grid::new(&["workload", "ratio", "meter", "falls short"], []);
    for table in tables {
        for goal in &table.goals {
            for &meter in table.meters {
                if let Some(how) = shortfall(results, table, meter, goal) {
                    let ratio = format!("{} ÷ {}", goal.baseline, goal.subject);
                    grid.push([goal.workload.into(), ratio, meter.name.into(), how]);
                }
            }
        }
    }
    grid
}

/// The cost of one operation, with a row for each size and a column for each implementation.
pub fn details(results: &Results, workloads: &[&str], meter: Meter) -> Grid {
    let keys = || {
        workloads
            .iter()
            .flat_map(|workload| results.of(meter, workload))
            .map(|row| &row.0)
    };
    let implementations = distinct(keys().map(|key| &*key.implementation));
    let mut grid = Grid::new(
        &["workload", "entries", "unit"],
        implementations.iter().copied(),
    );
    for row in distinct(keys().map(|key| Key {
        implementation: String::new(),
        ..key.clone()
    })) {
        let cell = |&name: &&str| {
            let key = Key {
                implementation: name.into(),
                ..row.clone()
            };
            results.get(&key).map(figure).unwrap_or_default()
        };
        let labels = [row.workload.clone(), entries(row.entries), row.unit.clone()];
        grid.push(labels.into_iter().chain(implementations.iter().map(cell)));
    }
    grid
}

fn entries(count: u64) -> String {
    if count == 0 {
        String::new()
    } else {
        count.to_string()
    }
}

/// The measurements that moved by more than 1% and more than twice their spread, and how many
/// both runs have.
pub fn comparison(old: &Results, new: &Results) -> (Grid, usize) {
    let labels = ["meter", "workload", "entries", "implementation", "unit"];
    let (mut grid, mut shared) = (Grid::new(&labels, ["before", "after", "change"]), 0);
    for (key, after) in &new.0 {
        let Some(before) = old.get(key) else { continue };
        shared += 1;
        let change = match after.over(before) {
            Some(ratio) if ratio.value.ln().abs() <= (2.0 * ratio.spread).max(0.01) => continue,
            Some(ratio) => format!("{:+.1}%", (ratio.value - 1.0) * 100.0),
            None if before.value == after.value => continue,
            None => String::new(),
        };
        let Key {
            meter,
            workload,
            entries: count,
            implementation,
            unit,
        } = key.clone();
        grid.push([
            meter,
            workload,
            entries(count),
            implementation,
            unit,
            figure(before),
            figure(*after),
            change,
        ]);
    }
    (grid, shared)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tables::{all, UM, X86_64};

    /// `lookup` at two sizes, where the C tree takes 100.
    fn lookups(meter: Meter, [small, large]: [u32; 2]) -> Results {
        let rows = [
            (64, "rust", small),
            (64, "c-maple", 100),
            (1000, "rust", large),
            (1000, "c-maple", 100),
        ];
        let lines =
            rows.map(|(size, name, total)| format!("bench: lookup {size} {name} ns 1 0 {total}\n"));
        Results::from_output(meter, &lines.concat()).unwrap()
    }

    fn verdict(meter: Meter, totals: [u32; 2]) -> Option<String> {
        let tree = &all()[0];
        shortfall(&lookups(meter, totals), tree, meter, &tree.goals[0])
    }

    #[test]
    fn a_ratio_is_the_geometric_mean_over_the_sizes() {
        let text = summary(&lookups(UM, [100, 25]), &all()[0]).text();
        assert!(text.ends_with("1.5  2.00\n"), "{text}");
    }

    #[test]
    fn a_target_holds_on_its_meters_and_no_size_may_be_slower_on_any() {
        assert_eq!(verdict(UM, [50, 50]), None);
        assert_eq!(verdict(UM, [90, 90]).unwrap(), "below the target");
        assert_eq!(verdict(X86_64, [90, 90]), None);
        assert_eq!(verdict(X86_64, [125, 10]).unwrap(), "slower: 0.80 at 64");
    }

    #[test]
    fn a_comparison_lists_only_what_moved() {
        let (grid, shared) = comparison(&lookups(UM, [50, 50]), &lookups(UM, [50, 60]));
        let text = grid.text();
        assert_eq!((shared, text.lines().count()), (4, 2));
        assert!(text.ends_with("+20.0%\n"), "{text}");
    }
}
