// SPDX-License-Identifier: GPL-2.0

//! Lays out tables of text, for a terminal or as Markdown.

use crate::results::Figure;

/// A header and its rows. The first `labels` columns are text, and the rest are numbers.
pub struct Grid {
    labels: usize,
    rows: Vec<Vec<String>>,
}

impl Grid {
    pub fn new<'a>(labels: &[&'a str], columns: impl IntoIterator<Item = &'a str>) -> Self {
        let header = labels.iter().copied().chain(columns).map(str::to_owned);
        Self {
            labels: labels.len(),
            rows: vec![header.collect()],
        }
    }

    pub fn push(&mut self, row: impl IntoIterator<Item = String>) {
        let mut row: Vec<_> = row.into_iter().collect();
        row.resize(self.rows[0].len(), String::new());
        self.rows.push(row);
    }

    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    pub fn text(&self) -> String {
        let width = |column: usize| {
            self.rows
                .iter()
                .map(|row| row[column].chars().count())
                .max()
        };
        let widths: Vec<_> = (0..self.rows[0].len()).filter_map(width).collect();
        let line = |row: &Vec<String>| {
            let cell =
                |(column, (text, &width)): (usize, (&String, &usize))| match column < self.labels {
                    true => format!("{text:width$}"),
                    false => format!("{text:>width$}"),
                };
            let cells: Vec<_> = row.iter().zip(&widths).enumerate().map(cell).collect();
            format!("{}\n", cells.join("  ").trim_end())
        };
        self.rows.iter().map(line).collect()
    }

    pub fn markdown(&self) -> String {
        let rule = |column| if column < self.labels { "---" } else { "--:" }.to_owned();
        let mut rows = self.rows.clone();
        rows.insert(1, (0..rows[0].len()).map(rule).collect());
        rows.iter()
            .map(|row| format!("| {} |\n", row.join(" | ")))
            .collect()
    }
}

/// The rows of what [`Grid::markdown`] wrote, without the header.
pub fn rows(markdown: &str) -> Vec<Vec<String>> {
    let inner = |line| str::strip_prefix(line, '|')?.strip_suffix('|');
    let cells = |line: &str| line.split('|').map(|cell| cell.trim().into()).collect();
    markdown
        .lines()
        .filter_map(inner)
        .skip(2)
        .map(cells)
        .collect()
}

/// About three significant digits.
pub fn number(value: f64) -> String {
    let decimals = match value {
        0.0 | 100.0.. => 0,
        10.0.. => 1,
        0.1.. => 2,
        _ => 4,
    };
    format!("{value:.decimals$}")
}

/// A figure with its spread, unless that rounds to nothing.
pub fn figure(figure: Figure) -> String {
    match (figure.spread * 100.0).round() {
        0.0 => number(figure.value),
        percent => format!("{} ±{percent}%", number(figure.value)),
    }
}
