// SPDX-License-Identifier: GPL-2.0

//! Measurements: read from a guest's `bench:` lines, and kept in tab-separated files.

use crate::tables::Meter;
use anyhow::{bail, ensure, Context, Result};
use std::{fmt::Write, fs, path::Path};

const KEY_COLUMNS: &str = "meter\tworkload\tentries\timplementation";

/// What was measured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Key {
    pub meter: String,
    pub workload: String,
    pub entries: u64,
    pub implementation: String,
    pub unit: String,
}

/// A median, or a ratio of medians.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Figure {
    pub value: f64,
    /// Half the distance between the quartiles, as a fraction of the value.
    pub spread: f64,
}

impl Figure {
    fn from_samples(samples: &mut [f64]) -> Self {
        samples.sort_by(f64::total_cmp);
        let quantile = |fraction: f64| {
            let at = fraction * (samples.len() - 1) as f64;
            let (below, above) = (samples[at.floor() as usize], samples[at.ceil() as usize]);
            below + (above - below) * at.fract()
        };
        let (value, range) = (quantile(0.5), quantile(0.75) - quantile(0.25));
        let spread = if value > 0.0 {
            range / 2.0 / value
        } else {
            0.0
        };
        Self { value, spread }
    }

    /// `self ÷ other`, if both are above zero.
    pub fn over(self, other: Self) -> Option<Self> {
        (self.value > 0.0 && other.value > 0.0).then(|| Self {
            value: self.value / other.value,
            spread: self.spread.hypot(other.spread),
        })
    }

    /// The geometric mean. Its spread is theirs on average, since their noise may well be shared.
    pub fn mean(figures: &[Self]) -> Option<Self> {
        let count = figures.len() as f64;
        (!figures.is_empty()).then(|| Self {
            value: (figures.iter().map(|f| f.value.ln()).sum::<f64>() / count).exp(),
            spread: figures.iter().map(|f| f.spread).sum::<f64>() / count,
        })
    }
}

/// The rounds of one measurement.
struct Rounds {
    key: Key,
    checksum: u64,
    samples: Vec<f64>,
}

/// Reads `WORKLOAD ENTRIES IMPLEMENTATION UNIT OPERATIONS CHECKSUM TOTAL…`.
fn parse_line(meter: Meter, line: &str) -> Result<Rounds> {
    let words: Vec<_> = line.split_whitespace().collect();
    let [workload, entries, implementation, unit, operations, checksum, ref totals @ ..] =
        words[..]
    else {
        bail!("it is too short");
    };
    let operations: u64 = operations.parse()?;
    ensure!(operations > 0 && !totals.is_empty(), "it measures nothing");
    let each = |total: &&str| Ok(total.parse::<u64>()? as f64 / operations as f64);
    Ok(Rounds {
        key: Key {
            meter: meter.name.into(),
            workload: workload.into(),
            entries: entries.parse()?,
            implementation: implementation.into(),
            unit: if unit == "ns" { meter.unit() } else { unit }.into(),
        },
        checksum: checksum.parse()?,
        samples: totals.iter().map(each).collect::<Result<_>>()?,
    })
}

/// A run's measurements, in the order in which they were made.
#[derive(Debug, Default, PartialEq)]
pub struct Results(pub Vec<(Key, Figure)>);

impl Results {
    /// Pools the `bench:` lines of what guests printed, and checks that the sums agree.
    pub fn from_output(meter: Meter, output: &str) -> Result<Self> {
        let mut all: Vec<Rounds> = Vec::new();
        for (_, line) in output.lines().filter_map(|line| line.split_once("bench: ")) {
            let new =
                parse_line(meter, line).with_context(|| format!("cannot read `bench: {line}`"))?;
            match all.iter_mut().find(|old| old.key == new.key) {
                Some(old) => {
                    old.checksum = old.checksum.wrapping_add(new.checksum);
                    old.samples.extend(new.samples);
                }
                None => all.push(new),
            }
        }
        for one in &all {
            let key = &one.key;
            let is_rival = |k: &Key| {
                (&k.workload, k.entries, &k.unit) == (&key.workload, key.entries, &key.unit)
            };
            if let Some(other) = all
                .iter()
                .find(|other| is_rival(&other.key) && other.checksum != one.checksum)
            {
                bail!(
                    "{} at {} entries: the sums of {} and {} differ",
                    key.workload,
                    key.entries,
                    key.implementation,
                    other.key.implementation
                );
            }
        }
        let summary = |mut rounds: Rounds| (rounds.key, Figure::from_samples(&mut rounds.samples));
        Ok(Self(all.into_iter().map(summary).collect()))
    }

    pub fn get(&self, key: &Key) -> Option<Figure> {
        self.0.iter().find(|row| row.0 == *key).map(|row| row.1)
    }

    /// The rows of one workload on one meter.
    pub fn of<'a>(
        &'a self,
        meter: Meter,
        workload: &'a str,
    ) -> impl Iterator<Item = &'a (Key, Figure)> {
        self.0
            .iter()
            .filter(move |(key, _)| key.meter == meter.name && key.workload == workload)
    }

    /// Writes the medians to `path`, and their spreads to a file beside it.
    pub fn save(&self, path: &Path) -> Result<()> {
        let write = |path: &Path, column: &str, number: fn(&Figure) -> f64| {
            let mut text = format!("{KEY_COLUMNS}\t{column}\tunit\n");
            for (key, figure) in &self.0 {
                let Key {
                    meter,
                    workload,
                    entries,
                    implementation,
                    unit,
                } = key;
                let number = number(figure);
                writeln!(
                    text,
                    "{meter}\t{workload}\t{entries}\t{implementation}\t{number:.4}\t{unit}"
                )?;
            }
            fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
        };
        write(path, "median", |figure| figure.value)?;
        write(&path.with_extension("spread.tsv"), "spread", |figure| {
            figure.spread * figure.value
        })
    }

    /// Reads what [`Results::save`] wrote. Without the second file, the spreads are 0.
    pub fn load(path: &Path) -> Result<Self> {
        let spreads = path.with_extension("spread.tsv");
        let spreads = if spreads.exists() {
            read_table(&spreads, "spread")?
        } else {
            Vec::new()
        };
        let row = |(key, value): (Key, f64)| {
            let spread = spreads.iter().find(|row| row.0 == key && value > 0.0);
            let spread = spread.map_or(0.0, |row| row.1 / value);
            (key, Figure { value, spread })
        };
        Ok(Self(
            read_table(path, "median")?.into_iter().map(row).collect(),
        ))
    }
}

fn read_table(path: &Path, column: &str) -> Result<Vec<(Key, f64)>> {
    let name = path.display();
    let text = fs::read_to_string(path).with_context(|| format!("cannot read {name}"))?;
    let header = format!("{KEY_COLUMNS}\t{column}\tunit");
    ensure!(
        text.lines().next() == Some(&header),
        "{name} does not begin with `{header}`"
    );
    let row = |line: &str| {
        let [meter, workload, entries, implementation, number, unit] =
            line.split('\t').collect::<Vec<_>>()[..]
        else {
            bail!("expected six columns");
        };
        let key = Key {
            meter: meter.into(),
            workload: workload.into(),
            entries: entries.parse()?,
            implementation: implementation.into(),
            unit: unit.into(),
        };
        let number: f64 = number.parse()?;
        ensure!(
            number.is_finite() && number >= 0.0,
            "{number} is no measurement"
        );
        Ok((key, number))
    };
    let lines = text
        .lines()
        .zip(1..)
        .skip(1)
        .filter(|(line, _)| !line.is_empty());
    lines
        .map(|(line, number)| row(line).with_context(|| format!("{name}:{number}")))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tables::{UM, X86_64};

    #[test]
    fn rounds_are_pooled_and_divided_by_their_operations() {
        let log = "boot\nx: bench: w 64 a ns 10 3 500 100\nbench: w 64 a ns 10 4 300 200 400\n";
        let results = Results::from_output(UM, log).unwrap();
        let [(key, figure)] = &results.0[..] else {
            panic!("{results:?}")
        };
        assert_eq!((key.entries, &*key.unit), (64, "ns"));
        assert_eq!(
            *figure,
            Figure {
                value: 30.0,
                spread: 1.0 / 3.0
            }
        );
    }

    #[test]
    fn emulated_time_is_called_instructions() {
        let results = Results::from_output(X86_64, "bench: w 0 a ns 1 0 5").unwrap();
        assert_eq!(results.0[0].0.unit, "instructions");
    }

    #[test]
    fn sums_that_differ_and_broken_lines_are_errors() {
        let error = Results::from_output(UM, "bench: w 0 a ns 1 7 5\nbench: w 0 b ns 1 8 5");
        assert!(error.unwrap_err().to_string().contains("a and b differ"));
        for line in ["w 0 a ns 1 7", "w 0 a ns 0 7 5", "w 0 a ns 1 7 -5", "w"] {
            assert!(Results::from_output(UM, &format!("bench: {line}")).is_err());
        }
    }

    #[test]
    fn saved_results_load_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("bench.tsv");
        let log = "bench: w 2 a ns 1 0 2 4 6\nbench: w 2 a nodes 1 0 0";
        let results = Results::from_output(UM, log).unwrap();
        results.save(&path).unwrap();
        assert_eq!(Results::load(&path).unwrap(), results);
    }
}
