// SPDX-License-Identifier: GPL-2.0

//! Refreshes the figures in the manual and the README.
//!
//! A generated table stands between `<!-- WHAT -->` and `<!-- end -->`, where WHAT is
//! `ratios TABLE`, `figures TABLE METER`, `shortfalls` or `headline`. One that the results say
//! nothing about is left as it is, and so is such a row of the last two.

use crate::grid::rows;
use crate::headline::headline;
use crate::report::{details, shortfalls, summary};
use crate::results::Results;
use crate::tables::{self, METERS};
use anyhow::{bail, Context, Result};

const END: &str = "<!-- end -->";

fn generate(results: &Results, what: &str, old: &str) -> Result<Option<String>> {
    let tables = tables::all();
    let table = |name| {
        tables
            .iter()
            .find(|table| table.name == name)
            .context("no such table")
    };
    let grid = match what.split(' ').collect::<Vec<_>>()[..] {
        ["ratios", name] => summary(results, table(name)?),
        ["figures", name, meter] => {
            let meter = METERS
                .iter()
                .find(|one| one.name == meter)
                .context("no such meter")?;
            details(results, &table(name)?.workloads(), *meter)
        }
        ["headline"] => headline(results, &rows(old)),
        ["shortfalls"] => match shortfalls(results, &tables, &rows(old)) {
            grid if grid.is_empty() => return Ok(Some("No ratio falls short.\n".into())),
            grid => grid,
        },
        _ => bail!("no such kind of table"),
    };
    Ok((!grid.is_empty()).then(|| grid.markdown()))
}

/// The page with its generated tables brought up to date.
pub fn refresh(results: &Results, page: &str) -> Result<String> {
    let (mut fresh, mut rest) = (String::new(), page);
    while let Some((section, after)) = rest.split_once(END) {
        let opening = section
            .rsplit_once("<!-- ")
            .and_then(|(text, marker)| Some((text, marker.split_once(" -->\n")?)));
        let (text, (what, old)) = opening.context("an end marker has no beginning")?;
        let new = generate(results, what, old).with_context(|| format!("the marker `{what}`"))?;
        fresh += &format!(
            "{text}<!-- {what} -->\n{}{END}",
            new.map_or(old.into(), |table| format!("\n{table}\n"))
        );
        rest = after;
    }
    Ok(fresh + rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_tables_that_were_measured_are_replaced() {
        let results = Results::from_output(tables::UM, "bench: dup 64 rust ns 1 0 7").unwrap();
        let page = "a\n<!-- figures tree um -->\nstale\n<!-- end -->\nb\n<!-- ratios system -->\nkept\n<!-- end -->\nc\n";
        let fresh = refresh(&results, page).unwrap();
        assert!(
            fresh.contains("| dup | 64 | ns | 7.00 |\n\n<!-- end -->\nb\n"),
            "{fresh}"
        );
        assert!(!fresh.contains("stale") && fresh.ends_with("kept\n<!-- end -->\nc\n"));
        assert_eq!(refresh(&results, &fresh).unwrap(), fresh);
        assert!(refresh(&results, &page.replace("system", "nonesuch")).is_err());
    }

    #[test]
    fn a_shortfall_stays_until_its_workload_is_measured_again() {
        let log = "bench: dup 64 rust ns 1 0 1\nbench: dup 64 c-maple ns 1 0 9";
        let results = Results::from_output(tables::UM, log).unwrap();
        let [dup, gap] =
            ["dup", "gap"].map(|name| format!("| {name} | c-maple ÷ rust | um | slower |\n"));
        let page = format!("<!-- shortfalls -->\n\n| a |\n| --- |\n{dup}{gap}\n<!-- end -->");
        let fresh = refresh(&results, &page).unwrap();
        assert!(!fresh.contains(&dup) && fresh.contains(&gap), "{fresh}");
    }
}
