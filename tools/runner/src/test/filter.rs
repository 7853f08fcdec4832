// SPDX-License-Identifier: GPL-2.0

//! `FILTER`: which tests run.

use super::{suite::Suite, Tier};
use anyhow::{ensure, Result};

/// What a filter picks.
pub(super) struct Selection<'a> {
    pub suites: Vec<Suite>,
    /// The filter's items, each of which names some of those suites.
    pub names: Vec<&'a str>,
    /// Whether host tests run.
    pub on_host: bool,
    /// Part of the names of those that do.
    pub host_name: Option<&'a str>,
}

/// Picks the suites that `filter` names, or else the host tests.
pub(super) fn select(all: Vec<Suite>, tier: Tier, filter: Option<&str>) -> Result<Selection<'_>> {
    let mut picked = Selection {
        suites: all,
        names: Vec::new(),
        on_host: filter != Some("guest"),
        host_name: None,
    };
    let is_known = |name| picked.suites.iter().any(|suite| suite.is_named(name));
    match filter.map(str::trim) {
        None | Some("guest") => picked.suites.retain(|suite| suite.tier <= tier),
        Some("host") => picked.suites.clear(),
        Some(name) if !name.contains(',') && !is_known(name) => {
            picked.suites.clear();
            picked.host_name = Some(name);
        }
        Some(list) => {
            let names: Vec<_> = list.split(',').map(str::trim).collect();
            for name in &names {
                ensure!(!name.is_empty(), "FILTER={list} has an empty name");
                ensure!(is_known(name), "FILTER={list}: no suite is called `{name}`");
            }
            let is_wanted = |suite: &Suite| names.iter().any(|name| suite.is_named(name));
            picked.suites.retain(is_wanted);
            for suite in &mut picked.suites {
                suite.narrow(&names)?;
            }
            (picked.names, picked.on_host) = (names, false);
        }
    }
    Ok(picked)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The suites, each with the KUnit cases that it is narrowed to.
    fn picked(filter: &str) -> Result<String> {
        let suites = [("tree", "#: kunit rs"), ("traces", "")];
        let suites = suites.map(|(name, header)| Suite::parse(name, header).unwrap());
        let suites = select(suites.into(), Tier::Quick, Some(filter))?.suites;
        let words = suites
            .into_iter()
            .flat_map(|one| [vec![one.name], one.guest.cmdline]);
        Ok(words.flatten().collect::<Vec<_>>().join(" "))
    }

    #[test]
    fn a_list_picks_suites_and_cases() {
        assert_eq!(picked("tree").unwrap(), "tree");
        assert_eq!(picked("rs, trac").unwrap(), "tree traces");
        assert_eq!(picked("rs.gap").unwrap(), "tree kunit.filter_glob=rs.gap");
        assert_eq!(picked("rs.gap,tree").unwrap(), "tree");
        assert_eq!(picked("a_host_test").unwrap(), "");
    }

    #[test]
    fn no_name_of_a_list_is_dropped() {
        for filter in ["tree,tarces", "tree,", ",tree", "rs.gap,rs.load"] {
            assert!(picked(filter).is_err(), "{filter}");
        }
    }
}
