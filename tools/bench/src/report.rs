// SPDX-License-Identifier: GPL-2.0

//! Turns results into tables: the measurements, their ratios beside the targets, and comparisons.

use crate::grid::{figure, Grid};
use crate::results::{Figure, Key, Results};
use crate::tables::{applies, distinct, Goal, Meter, Table, Target, TOLERANCE};

/// A goal's ratio at each size and layout. Counts beside a time, such as of locks, have no goals.
pub fn ratios<'a>(results: &'a Results, meter: Meter, goal: &Goal) -> Vec<(&'a Key, Figure)> {
    let is_subject = |key: &Key| {
        key.implementation == goal.subject && [meter.unit(), "bytes"].contains(&&*key.unit)
    };
    let ratio = |(key, subject): &'a (Key, Figure)| {
        if let Target::Bytes(_) = goal.target {
            return Some((key, *subject));
        }
        let baseline = Key {
            implementation: goal.baseline.into(),
            ..key.clone()
        };
        Some((key, results.get(&baseline)?.over(*subject)?))
    };
    goal.workloads()
        .flat_map(|workload| results.of(meter, workload))
        .filter(|row| is_subject(&row.0))
        .filter_map(ratio)
        .collect()
}

/// A goal's ratio over all sizes and layouts.
pub fn mean(results: &Results, meter: Meter, goal: &Goal) -> Option<Figure> {
    let ratios: Vec<_> = ratios(results, meter, goal)
        .iter()
        .map(|ratio| ratio.1)
        .collect();
    Figure::mean(&ratios)
}

/// The geometric mean of a table's timed workloads. That of only some would say nothing.
pub fn overall(results: &Results, meter: Meter, table: &Table) -> Option<Figure> {
    let mut goals = table.timed();
    goals.retain(|goal| applies(goal.workload, meter));
    let means = goals.iter().map(|goal| mean(results, meter, goal));
    Figure::mean(&means.collect::<Option<Vec<_>>>()?)
}

fn quotient(goal: &Goal) -> String {
    match goal.target {
        Target::Bytes(_) => format!("bytes of {}", goal.subject),
        _ => format!("{} ÷ {}", goal.baseline, goal.subject),
    }
}

/// How a goal falls short on a meter, if it does.
fn shortfall(results: &Results, table: &Table, meter: Meter, goal: &Goal) -> Option<String> {
    let mean = mean(results, meter, goal)?.value;
    let even = 1.0 - TOLERANCE;
    let mut slower = ratios(results, meter, goal);
    slower.retain(|(_, ratio)| goal.is_timed() && ratio.value < even);
    let places: Vec<_> = slower
        .iter()
        .map(|(key, ratio)| {
            let layout = if key.workload == goal.workload {
                ""
            } else {
                " packed"
            };
            format!("{:.2} at {}{layout}", ratio.value, key.entries)
        })
        .collect();
    match goal.target {
        _ if slower.iter().any(|(key, _)| key.entries > 0) => {
            Some(format!("slower: {}", places.join(", ")))
        }
        _ if !slower.is_empty() => Some("slower".into()),
        Target::AtLeast(target)
            if target != 1.0 && mean < target && table.judged_on.contains(&meter) =>
        {
            Some("below the target".into())
        }
        Target::Bytes(most) if mean > most => Some("above the target".into()),
        Target::Even(margin) if (mean - 1.0).abs() > margin => Some("noisy".into()),
        _ => None,
    }
}

fn target(target: Target) -> String {
    match target {
        Target::AtLeast(ratio) => ratio.to_string(),
        Target::Even(margin) => format!("1 ±{}%", margin * 100.0),
        Target::Far(ratio) => format!("far: {ratio}"),
        Target::Bytes(most) => format!("at most {most}"),
        Target::Control => "control".into(),
        Target::Unset => String::new(),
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
            let labels = [goal.workload.into(), quotient(goal), target(goal.target)];
            grid.push(
                labels
                    .into_iter()
                    .chain(cells.into_iter().map(Option::unwrap_or_default)),
            );
        }
    }
    let overall = |&meter: &Meter| {
        let all = overall(results, meter, table)?;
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

/// Every `!` of the summaries' workloads, in words. What was not measured is taken from `old`.
pub fn shortfalls(results: &Results, tables: &[Table], old: &[Vec<String>]) -> Grid {
    let mut grid = Grid::new(&["workload", "ratio", "meter", "falls short"], []);
    for table in tables {
        for goal in &table.goals {
            for &meter in table.meters {
                let labels = [goal.workload.into(), quotient(goal), meter.name.into()];
                if let Some(how) = shortfall(results, table, meter, goal) {
                    grid.push(labels.into_iter().chain([how]));
                } else if mean(results, meter, goal).is_none() {
                    let kept = old.iter().filter(|row| row.starts_with(&labels));
                    kept.for_each(|row| grid.push(row.clone()));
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
        assert!(text.ends_with("2  2.00\n"), "{text}");
    }

    #[test]
    fn a_target_holds_on_its_meters_and_no_size_may_be_slower_on_any() {
        assert_eq!(verdict(UM, [40, 40]), None);
        assert_eq!(verdict(UM, [90, 90]).unwrap(), "below the target");
        assert_eq!(verdict(X86_64, [90, 90]), None);
        assert_eq!(verdict(X86_64, [125, 10]).unwrap(), "slower: 0.80 at 64");
    }

    #[test]
    fn a_goal_covers_both_layouts() {
        let mut results = lookups(UM, [25, 25]);
        let log =
            "bench: lookup-packed 64 rust ns 1 0 200\nbench: lookup-packed 64 c-maple ns 1 0 100";
        results.0.extend(Results::from_output(UM, log).unwrap().0);
        let tree = &all()[0];
        let (goal, slower) = (&tree.goals[0], "slower: 0.50 at 64 packed");
        assert_eq!(figure(mean(&results, UM, goal).unwrap()), "2.00");
        assert_eq!(shortfall(&results, tree, UM, goal).unwrap(), slower);
    }

    #[test]
    fn the_mean_counts_each_timed_workload_once() {
        for table in &all()[..2] {
            let timed: Vec<_> = table
                .timed()
                .into_iter()
                .flat_map(Goal::workloads)
                .collect();
            let mut workloads = table.workloads();
            workloads.retain(|name| !name.starts_with("bytes"));
            assert_eq!(timed, workloads);
        }
    }

    #[test]
    fn a_comparison_lists_only_what_moved() {
        let (grid, shared) = comparison(&lookups(UM, [50, 50]), &lookups(UM, [50, 60]));
        let text = grid.text();
        assert_eq!((shared, text.lines().count()), (4, 2));
        assert!(text.ends_with("+20.0%\n"), "{text}");
    }
}
