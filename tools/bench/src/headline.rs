// SPDX-License-Identifier: GPL-2.0

//! The README's table: a row for each thing that a user would ask, with its mean and worst case.

use crate::grid::{number, Grid};
use crate::report::{mean, overall, ratios};
use crate::results::{Figure, Results};
use crate::tables::{self, Goal, Meter, Table, POWERPC, UM, X86_64};

struct Row {
    label: &'static str,
    peer: &'static str,
    table: &'static str,
    /// The one workload that it stands for, if not all timed ones of the table.
    only: Option<&'static str>,
    /// The first of these that has all its figures is shown.
    meters: &'static [Meter],
}

const TREE: Row = Row {
    label: "the Rust interface",
    peer: "the C maple tree; for marks, the XArray",
    table: "tree",
    only: None,
    meters: &[UM],
};

const ROWS: [Row; 5] = [
    TREE,
    Row {
        label: "the C interface, which Linux calls",
        table: "capi",
        ..TREE
    },
    Row {
        label: "Linux on the drop-in: mapping calls, faults, fork and exec",
        peer: "stock Linux",
        table: "system",
        only: None,
        meters: &[X86_64, POWERPC],
    },
    Row {
        label: "removing cached pages of ext4 and tmpfs",
        peer: "Linux's own code",
        table: "pagecache",
        ..TREE
    },
    Row {
        label: "memory, on a process's layout",
        peer: "the C maple tree",
        only: Some("bytes-packed"),
        ..TREE
    },
];

fn times(figure: Figure) -> String {
    format!("{}×", number(figure.value))
}

fn goal<'a>(table: &'a Table, workload: &str) -> Option<&'a Goal> {
    table.goals.iter().find(|goal| goal.workload == workload)
}

/// um has no large folios, which are what ext4 mostly uses.
fn large_folios(results: &Results, table: &Table) -> Option<String> {
    let goal = goal(table, "pagecache-large")?;
    let counted = |meter| mean(results, meter, goal);
    Some(match counted(X86_64).or_else(|| counted(POWERPC)) {
        Some(ratio) => format!("; large folios {} by instructions", times(ratio)),
        None => "; large folios not measured".into(),
    })
}

impl Row {
    fn cells(&self, results: &Results, table: &Table, meter: Meter) -> Option<Vec<String>> {
        let (goals, average) = match self.only {
            Some(workload) => {
                let goal = goal(table, workload)?;
                (vec![goal], mean(results, meter, goal)?)
            }
            None => (table.timed(), overall(results, meter, table)?),
        };
        let all = goals.iter().flat_map(|goal| ratios(results, meter, goal));
        let (key, worst) = all.min_by(|a, b| a.1.value.total_cmp(&b.1.value))?;
        let size = match key.entries {
            0 => String::new(),
            entries => format!(" at {entries} entries"),
        };
        let measure = match &*key.unit {
            "ns" => "time, in User-Mode Linux".into(),
            "instructions" => format!("instructions, {}", meter.arch),
            unit => unit.into(),
        };
        Some(vec![
            self.label.into(),
            self.peer.into(),
            times(average) + &large_folios(results, table).unwrap_or_default(),
            format!("{}, `{}`{size}", times(worst), key.workload),
            measure,
        ])
    }
}

/// The rows for which the results have every workload. The others are taken from `old`.
pub fn headline(results: &Results, old: &[Vec<String>]) -> Grid {
    let tables = tables::all();
    let mut grid = Grid::new(&["", "against", "mean", "worst case", "measured by"], []);
    for row in &ROWS {
        let table = tables.iter().find(|table| table.name == row.table);
        let fresh = (row.meters.iter()).find_map(|&meter| row.cells(results, table?, meter));
        let kept = || old.iter().find(|cells| cells[0] == row.label).cloned();
        if let Some(cells) = fresh.or_else(kept) {
            grid.push(cells);
        }
    }
    grid
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every workload of every table at 100 for ours and 200 for the peer, but `dup-packed`.
    fn everything() -> Results {
        let mut results = Results::default();
        for meter in [UM, X86_64] {
            let mut log = String::new();
            for goal in tables::all().iter().flat_map(|table| &table.goals) {
                for name in goal.workloads().filter(|name| tables::applies(name, meter)) {
                    let ours = if name == "dup-packed" { 400 } else { 100 };
                    let unit = if name.starts_with("bytes") {
                        "bytes"
                    } else {
                        "ns"
                    };
                    for (who, total) in [(goal.subject, ours), (goal.baseline, 200)] {
                        if !who.is_empty() {
                            log += &format!("bench: {name} 64 {who} {unit} 1 0 {total}\n");
                        }
                    }
                }
            }
            let measured = Results::from_output(meter, &log).unwrap();
            results.0.extend(measured.0);
        }
        results
    }

    #[test]
    fn each_row_has_its_mean_and_its_worst_case() {
        let text = headline(&everything(), &[]).markdown();
        let rows: Vec<_> = text.lines().skip(2).collect();
        assert_eq!(rows.len(), ROWS.len(), "{text}");
        assert!(rows[0].contains("| 1.95× | 0.50×, `dup-packed` at 64 entries |"));
        assert!(rows[2].ends_with("| instructions, x86_64 |"), "{text}");
        assert!(rows[3].contains("| 2.00×; large folios 2.00× by"), "{text}");
        assert!(rows[4].ends_with("`bytes-packed` at 64 entries | bytes |"));
    }

    #[test]
    fn a_row_that_lacks_a_workload_stays_as_it_was() {
        let mut results = everything();
        results.0.retain(|(key, _)| key.workload != "small");
        let old = [vec![TREE.label.to_owned(), "kept".into()]];
        let text = headline(&results, &old).markdown();
        assert!(text.contains("| the Rust interface | kept |"), "{text}");
        assert!(!text.contains("the C interface") && text.contains("memory"));
    }
}
