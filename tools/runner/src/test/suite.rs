// SPDX-License-Identifier: GPL-2.0

//! A suite: a script in `selftests/suites/`, whose `#: key value` lines say what it needs.
//! `docs/contributing.md` lists the keys.

use super::Tier;
use crate::process::{file_name, list};
use crate::{Arch, Flavor, Guest, Target};
use anyhow::{bail, Context, Result};
use std::{fs, path::PathBuf, time::Duration};

/// The options of the one further kernel on which `make test-all` runs the suites again.
pub(super) const STRICT: &str = "configs/strict.config";

pub(super) struct Suite {
    pub name: String,
    pub script: String,
    pub guest: Guest,
    /// The KUnit suites that must run, each with its number of cases if that is stated.
    pub kunit: Vec<(String, Option<usize>)>,
    /// Whether the script runs on the host, and not in a guest.
    pub on_host: bool,
    pub tier: Tier,
    /// The fragments that its kernel must have.
    pub fragments: Vec<PathBuf>,
    /// Whether the strict kernel would tell nothing new about it.
    plain: bool,
    /// The folders whose modules it needs, as for `ONLY`; none means all.
    pub modules: Vec<String>,
    /// The variables of make that its script gets.
    pub settings: Vec<String>,
    arches: Vec<Arch>,
    flavors: Vec<Flavor>,
}

impl Suite {
    pub(super) fn all() -> Result<Vec<Self>> {
        let read = |path: &PathBuf| {
            let name = file_name(&path.with_extension(""));
            Self::parse(&name, &fs::read_to_string(path)?)
                .with_context(|| path.display().to_string())
        };
        list("selftests/suites", ".sh")?.iter().map(read).collect()
    }

    pub(super) fn parse(name: &str, script: &str) -> Result<Self> {
        let mut suite = Self {
            name: name.into(),
            script: format!("set -eu\n{script}"),
            guest: Guest {
                name: name.into(),
                unload: true,
                ..Guest::default()
            },
            kunit: Vec::new(),
            on_host: false,
            tier: Tier::Quick,
            fragments: Vec::new(),
            plain: false,
            modules: Vec::new(),
            settings: Vec::new(),
            arches: Vec::new(),
            flavors: Vec::new(),
        };
        for line in script.lines().filter_map(|line| line.strip_prefix("#: ")) {
            let (key, value) = line.split_once(' ').unwrap_or((line, ""));
            suite
                .set(key, value.trim())
                .with_context(|| format!("#: {line}"))?;
        }
        Ok(suite)
    }

    fn set(&mut self, key: &str, value: &str) -> Result<()> {
        let words = value.split_whitespace();
        let guest = &mut self.guest;
        match key {
            "arch" => self.arches = words.map(str::parse).collect::<Result<_>>()?,
            "flavor" => self.flavors = words.map(str::parse).collect::<Result<_>>()?,
            "config" => self.fragments.extend(words.map(Into::into)),
            "modules" => self.modules.extend(words.map(Into::into)),
            "root" if value == "host" => guest.folders.host_root = true,
            "root" => bail!("expected `host`"),
            "slow" => self.tier = Tier::All,
            "plain" => self.plain = true,
            "host" => self.on_host = true,
            "kunit" => {
                for word in words {
                    self.kunit.push(match word.split_once('=') {
                        Some((name, cases)) => (name.into(), Some(cases.parse()?)),
                        None => (word.into(), None),
                    });
                }
            }
            "load" => guest.load = Some(words.map(Into::into).collect()),
            "programs" => guest.programs.extend(words.map(Into::into)),
            "files" => guest.files.extend(words.map(Into::into)),
            "cmdline" => guest.cmdline.extend(words.map(Into::into)),
            "allow" => guest.allow.push(value.into()),
            "settings" => self.settings.extend(words.map(Into::into)),
            "cpus" => guest.cpus = value.parse()?,
            "memory" => guest.memory = value.parse()?,
            "disk" => guest.disk = Some(value.parse()?),
            "timeout" => guest.timeout = Duration::from_secs(value.parse()?),
            _ => bail!("unknown key"),
        }
        Ok(())
    }

    pub(super) fn runs_on(&self, target: Target) -> bool {
        (self.arches.is_empty() || self.arches.contains(&target.arch))
            && (self.flavors.is_empty() || self.flavors.contains(&target.flavor))
            && self.guest.folders.check(target.arch).is_ok()
            && (target.arch == Arch::X86_64 || !self.needs_strict())
    }

    /// Whether it runs only on the strict kernel.
    pub(super) fn needs_strict(&self) -> bool {
        self.fragments.contains(&STRICT.into())
    }

    /// Whether it can run on the strict kernel too. Fragments of its own would make that another.
    pub(super) fn suits_strict(&self) -> bool {
        self.fragments.is_empty() && !self.plain
    }

    /// Whether its header names `flavor`.
    pub(super) fn asks_for(&self, flavor: Flavor) -> bool {
        self.flavors.contains(&flavor)
    }

    /// Whether `name` is part of its name or of a KUnit suite's, or is `SUITE.CASE` for one of those.
    pub(super) fn is_named(&self, name: &str) -> bool {
        let mut names = self.kunit.iter().map(|(name, _)| name).chain([&self.name]);
        self.kunit_suite_of(name).is_some() || names.any(|own| own.contains(name))
    }

    fn kunit_suite_of<'a>(&self, case: &'a str) -> Option<&'a str> {
        let suite = case.split_once('.')?.0;
        self.kunit.iter().any(|own| own.0 == suite).then_some(suite)
    }

    /// Leaves it one KUnit case to run, if that is all that `names` ask of it.
    pub(super) fn narrow(&mut self, names: &[&str]) -> Result<()> {
        let own = names.iter().filter(|name| self.is_named(name));
        let cases = own.map(|case| Some((self.kunit_suite_of(case)?, case)));
        match cases.collect::<Option<Vec<_>>>().as_deref() {
            None | Some([]) => {}
            Some(&[(suite, case)]) => {
                self.kunit = vec![(suite.into(), None)];
                self.guest.cmdline.push(format!("kunit.filter_glob={case}"));
            }
            Some(_) => bail!(
                "FILTER can name only one KUnit case of the suite {}",
                self.name
            ),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_limits_where_a_suite_runs() {
        let suite = Suite::parse("hash", "#: arch powerpc um\n#: flavor stock\ntrue").unwrap();
        assert!(suite.runs_on(Target::new(Arch::Um, Flavor::Stock)));
        assert!(!suite.runs_on(Target::new(Arch::X86_64, Flavor::Stock)));
        assert!(!suite.runs_on(Target::new(Arch::Um, Flavor::Debug)));
    }

    #[test]
    fn a_mistyped_header_is_refused() {
        for header in [
            "#: kuint tree",
            "#: arch ppc",
            "#: memory 1G",
            "#: root debian",
            "#: kunit tree=all",
        ] {
            assert!(Suite::parse("bad", header).is_err(), "{header}");
        }
    }
}
