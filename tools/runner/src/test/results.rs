// SPDX-License-Identifier: GPL-2.0

//! Reads results from KUnit, TAP and cargo, and writes them as KTAP.

use std::fmt::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Passed,
    Failed,
    Skipped,
}

/// The results of one suite on one kernel.
#[derive(Default)]
pub(super) struct Results {
    pub cases: Vec<(String, Verdict)>,
    /// What explains the failures.
    notes: Vec<String>,
}

/// Reads `ok 1 name`, `not ok 2 - name` or `ok 3 name # SKIP why`.
fn result_line(line: &str) -> Option<(&str, Verdict)> {
    let (verdict, rest) = match line.strip_prefix("not ok ") {
        Some(rest) => (Verdict::Failed, rest),
        None => (Verdict::Passed, line.strip_prefix("ok ")?),
    };
    let (name, directive) = rest.split_once('#').unwrap_or((rest, ""));
    let name = name.trim_start_matches(|c: char| c.is_ascii_digit());
    let skipped = verdict == Verdict::Passed && directive.trim_start().starts_with("SKIP");
    let verdict = if skipped { Verdict::Skipped } else { verdict };
    Some((name.trim_start_matches([' ', '-']).trim_end(), verdict))
}

fn plan_line(line: &str) -> Option<usize> {
    line.strip_prefix("1..")?.split(' ').next()?.parse().ok()
}

impl Results {
    pub(super) fn count(&self, verdict: Verdict) -> usize {
        self.cases.iter().filter(|case| case.1 == verdict).count()
    }

    pub(super) fn note(&mut self, text: &str) {
        self.notes.extend(text.lines().map(str::to_owned));
    }

    pub(super) fn fail(&mut self, name: &str, why: &str) {
        self.cases.push((name.into(), Verdict::Failed));
        self.note(why);
    }

    fn expect(&mut self, name: &str, ran: usize, planned: Option<usize>) {
        if let Some(planned) = planned.filter(|planned| *planned != ran) {
            self.fail(name, &format!("{name}: {ran} tests ran, and not {planned}"));
        }
    }

    /// Adds the TAP results that a script printed, if any.
    pub(super) fn add_tap(&mut self, output: &str) {
        let before = self.cases.len();
        let results = output.lines().filter_map(result_line);
        self.cases
            .extend(results.map(|(name, verdict)| (name.into(), verdict)));
        let planned = output.lines().filter_map(plan_line).reduce(|a, b| a + b);
        self.expect("plan", self.cases.len() - before, planned);
    }

    /// Adds every KUnit suite in a kernel's log, and a failure for each that is short or absent.
    pub(super) fn add_kunit(&mut self, log: &str, expected: &[(String, Option<usize>)]) {
        let mut seen = Vec::new();
        for block in log.split("\n    # Subtest: ").skip(1) {
            let (suite, rest) = block.split_once('\n').unwrap_or((block, ""));
            let (mut planned, mut ran, failed) = (None, 0, self.count(Verdict::Failed));
            for line in rest.lines() {
                if let Some((_, verdict)) = result_line(line) {
                    if verdict == Verdict::Failed && self.count(verdict) == failed {
                        self.fail(suite, line);
                    }
                    break;
                }
                let inner = line.strip_prefix("    ").unwrap_or_default();
                planned = planned.or(plan_line(inner));
                if let Some((case, verdict)) = result_line(inner) {
                    self.cases.push((format!("{suite}.{case}"), verdict));
                    ran += 1;
                }
            }
            if self.count(Verdict::Failed) > failed {
                let report = rest.lines().take_while(|line| result_line(line).is_none());
                let telling = report.filter(|line| !line.starts_with("    ok "));
                self.notes.extend(telling.take(60).map(str::to_owned));
            }
            self.expect(suite, ran, planned);
            seen.push((suite, ran));
        }
        for (name, cases) in expected {
            match seen.iter().find(|(suite, ran)| suite == name && *ran > 0) {
                Some((_, ran)) => self.expect(name, *ran, *cases),
                None => self.fail(name, &format!("the KUnit suite {name} did not run")),
            }
        }
    }

    /// Adds the results in the output of `cargo test`.
    pub(super) fn add_cargo(&mut self, output: &str) {
        for line in output.lines().filter_map(|line| line.strip_prefix("test ")) {
            let (name, verdict) = match line.rsplit_once(" ... ") {
                Some((name, "ok")) => (name, Verdict::Passed),
                Some((name, "FAILED")) => (name, Verdict::Failed),
                Some((name, word)) if word.starts_with("ignored") => (name, Verdict::Skipped),
                _ => continue,
            };
            self.cases.push((name.into(), verdict));
        }
    }

    /// These results as subtest `number` of a KTAP document.
    pub(super) fn ktap(&self, number: usize, name: &str) -> String {
        let line = |number: usize, name: &str, verdict| match verdict {
            Verdict::Passed => format!("ok {number} {name}"),
            Verdict::Failed => format!("not ok {number} {name}"),
            Verdict::Skipped => format!("ok {number} {name} # SKIP"),
        };
        let mut lines = vec!["KTAP version 1".to_owned(), format!("# Subtest: {name}")];
        lines.push(format!("1..{}", self.cases.len()));
        let mut notes = self.notes.iter();
        for (index, (case, verdict)) in self.cases.iter().enumerate() {
            if *verdict == Verdict::Failed {
                lines.extend(notes.by_ref().map(|note| format!("# | {note}")));
            }
            lines.push(line(index + 1, case, *verdict));
        }
        let mut text = String::new();
        for line in lines {
            let _ = writeln!(text, "    {line}");
        }
        let verdict = [Verdict::Failed, Verdict::Passed]
            .into_iter()
            .find(|v| self.count(*v) > 0);
        text + &line(number, name, verdict.unwrap_or(Verdict::Skipped))
    }
}

#[cfg(test)]
mod tests {
    use super::{Verdict::*, *};

    const LOG: &str = "boot\n    # Subtest: tree\n    1..3\n    ok 1 load\n        ok 1 row\n\
                       noise\n    ok 2 store # SKIP no SMP\n    ok 3 gap\nok 1 tree\n";

    fn kunit(log: &str, suite: &str, cases: Option<usize>) -> [usize; 3] {
        let mut results = Results::default();
        results.add_kunit(log, &[(suite.into(), cases)]);
        [Passed, Skipped, Failed].map(|verdict| results.count(verdict))
    }

    #[test]
    fn kunit_cases_are_counted() {
        assert_eq!(kunit(LOG, "tree", Some(3)), [2, 1, 0]);
        assert_eq!(
            kunit(&LOG.replace("ok 3", "not ok 3"), "tree", None),
            [1, 1, 1]
        );
    }

    #[test]
    fn a_kunit_test_that_did_not_run_is_a_failure() {
        assert_eq!(kunit(LOG, "cache", None), [2, 1, 1]);
        assert_eq!(kunit(LOG, "tree", Some(4)), [2, 1, 1]);
        assert_eq!(
            kunit(&LOG.replace("    ok 3 gap\n", ""), "tree", None),
            [1, 1, 1]
        );
        assert_eq!(
            kunit(&LOG.replace("\nok 1", "\nnot ok 1"), "tree", None),
            [2, 1, 1]
        );
    }

    #[test]
    fn a_script_must_keep_its_plan() {
        let mut results = Results::default();
        results.add_tap("1..3\nok 1 - read\nnot ok 2 write # SKIP\n");
        let cases = [("read", Passed), ("write", Failed), ("plan", Failed)];
        assert_eq!(
            results.cases,
            cases.map(|(name, verdict)| (name.to_owned(), verdict))
        );
        assert!(results
            .ktap(7, "io")
            .ends_with("    not ok 3 plan\nnot ok 7 io"));
    }
}
