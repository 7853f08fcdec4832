// SPDX-License-Identifier: GPL-2.0

//! `PART`: `make test-all` in pieces, which together are the whole.

use super::plan::Stage;
use anyhow::{ensure, Result};

pub(super) const PARTS: [&str; 6] = ["host", "x86_64", "powerpc", "arm64", "strict", "debug"];

/// Leaves of a plan what belongs to `parts`, each of which must have something to run.
pub(super) fn narrow(parts: &[&str], on_host: &mut bool, stages: &mut Vec<Stage>) -> Result<()> {
    if parts.is_empty() {
        return Ok(());
    }
    let is_wanted = |name| parts.contains(&name);
    *on_host &= is_wanted("host");
    stages.retain(|stage| is_wanted(stage.part()));
    for &part in parts {
        ensure!(
            (part == "host" && *on_host) || stages.iter().any(|stage| stage.part() == part),
            "PART={part}: FILTER, ARCH, FLAVOR and CONFIG leave nothing of it to run"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::super::{plan::stages, suite::Suite, Tier};
    use super::*;

    /// What runs of `parts`.
    fn kept(parts: &[&str]) -> Result<Vec<String>> {
        let suites = [Suite::parse("any", "").unwrap()];
        let (mut on_host, mut stages) = (true, stages(&suites, Tier::All, (None, None), &[]));
        narrow(parts, &mut on_host, &mut stages)?;
        let host = on_host.then(|| "host".to_owned());
        Ok(stages.iter().map(Stage::name).chain(host).collect())
    }

    #[test]
    fn the_parts_are_the_whole_and_do_not_overlap() {
        let mut pieces = PARTS.map(|part| kept(&[part]).unwrap()).concat();
        let mut whole = kept(&[]).unwrap();
        pieces.sort();
        whole.sort();
        assert_eq!(pieces, whole);
    }

    #[test]
    fn a_part_with_nothing_to_run_is_refused() {
        assert!(narrow(&["arm64"], &mut true, &mut Vec::new()).is_err());
        assert!(narrow(&["host"], &mut false, &mut Vec::new()).is_err());
    }
}
