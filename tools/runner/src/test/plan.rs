// SPDX-License-Identifier: GPL-2.0

//! Decides which suites run on which kernels.

use super::suite::{Suite, STRICT};
use super::Tier;
use crate::{settings, Arch, Flavor, Kernel, Machine, Target};
use anyhow::Result;
use std::collections::BTreeSet;
use std::path::PathBuf;

/// One kernel, and the suites that run on it.
pub(super) struct Stage<'a> {
    pub target: Target,
    pub suites: Vec<&'a Suite>,
    /// Those of all its suites, so that one kernel serves them, and then the user's.
    pub fragments: Vec<PathBuf>,
}

impl<'a> Stage<'a> {
    fn new(target: Target, suites: Vec<&'a Suite>, strict: bool, users: &[PathBuf]) -> Self {
        let own = suites.iter().flat_map(|suite| suite.fragments.clone());
        let needed: BTreeSet<_> = own.chain(strict.then(|| STRICT.into())).collect();
        Self {
            target,
            suites,
            fragments: needed.into_iter().chain(users.to_vec()).collect(),
        }
    }

    pub(super) fn is_strict(&self) -> bool {
        self.fragments.contains(&STRICT.into())
    }

    /// What its results are listed under.
    pub(super) fn name(&self) -> String {
        let suffix = if self.is_strict() { "-strict" } else { "" };
        format!("{}{suffix}", self.target)
    }

    /// The `PART` that it belongs to.
    pub(super) fn part(&self) -> &'static str {
        match self.target {
            _ if self.is_strict() => "strict",
            Target { flavor, .. } if flavor.is_debug() => "debug",
            Target { arch, .. } => arch.name(),
        }
    }

    /// Builds the kernel, with the modules that `ONLY` names, or else those that the suites need.
    pub(super) fn machine(&self) -> Result<Machine> {
        let mut only = settings::words("ONLY")?;
        if only.is_empty() && self.suites.iter().all(|suite| !suite.modules.is_empty()) {
            only.extend(self.suites.iter().flat_map(|suite| suite.modules.clone()));
        }
        let only: Vec<_> = only.iter().map(String::as_str).collect();
        Machine::on(Kernel::with_fragments(self.target, &self.fragments)?, &only)
    }
}

/// Where the tier runs `suites`, given the user's `ARCH`, `FLAVOR` and `CONFIG`.
pub(super) fn stages<'a>(
    suites: &'a [Suite],
    tier: Tier,
    (arch, flavor): (Option<Arch>, Option<Flavor>),
    fragments: &[PathBuf],
) -> Vec<Stage<'a>> {
    use Flavor::*;
    let flavors = match (flavor, tier) {
        (Some(flavor), _) => vec![flavor],
        (None, Tier::Quick) => vec![Stock, Dropin],
        (None, Tier::All) => vec![Stock, Dropin, Debug, DebugDropin],
    };
    // The quick tier has time for one drop-in kernel, and for the suites that ask for it.
    let briefly = |one| tier == Tier::Quick && flavor.is_none() && one == Dropin;

    let mut stages = Vec::new();
    for flavor in flavors {
        let mut arches = match arch {
            Some(arch) => vec![arch],
            None if flavor.is_debug() => vec![Arch::X86_64],
            None if tier == Tier::Quick => vec![Arch::X86_64, Arch::Powerpc],
            None => vec![Arch::X86_64, Arch::Powerpc, Arch::Arm64],
        };
        arches.retain(|arch| !briefly(flavor) || *arch == Arch::X86_64);
        for target in arches.into_iter().map(|arch| Target::new(arch, flavor)) {
            let mut suites: Vec<_> = suites.iter().filter(|one| one.runs_on(target)).collect();
            suites.retain(|suite| !briefly(flavor) || suite.asks_for(flavor));
            let again = tier == Tier::All
                && target.arch == Arch::X86_64
                && !flavor.is_debug()
                && !fragments.contains(&STRICT.into());
            let mut strict = suites.clone();
            strict.retain(|suite| suite.needs_strict() || again && suite.suits_strict());
            suites.retain(|suite| !suite.needs_strict());
            stages.push(Stage::new(target, suites, false, fragments));
            stages.push(Stage::new(target, strict, true, fragments));
        }
    }
    stages.retain(|stage| !stage.suites.is_empty());
    stages
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each stage, as `TARGET SUITE… FRAGMENT…`.
    fn plan(tier: Tier, arch: Option<Arch>, flavor: Option<Flavor>) -> Vec<String> {
        let suites = [
            ("any", ""),
            ("xfs", "#: flavor dropin\n#: config x"),
            ("jvm", "#: flavor dropin\n#: config j x\n#: root host"),
        ];
        lines(&suites, tier, (arch, flavor), &["a".into()])
    }

    fn lines(
        suites: &[(&str, &str)],
        tier: Tier,
        kernels: (Option<Arch>, Option<Flavor>),
        fragments: &[PathBuf],
    ) -> Vec<String> {
        let parse = |&(name, header): &_| Suite::parse(name, header).unwrap();
        let suites: Vec<_> = suites.iter().map(parse).collect();
        let line = |stage: Stage| {
            let mut words = vec![stage.target.to_string()];
            words.extend(stage.suites.iter().map(|suite| suite.name.clone()));
            words.extend(stage.fragments.iter().map(|f| f.display().to_string()));
            words.join(" ")
        };
        let stages = stages(&suites, tier, kernels, fragments);
        stages.into_iter().map(line).collect()
    }

    #[test]
    fn the_quick_tier_boots_one_dropin_kernel_for_the_suites_that_ask() {
        assert_eq!(
            plan(Tier::Quick, None, None),
            [
                "x86_64-stock any a",
                "powerpc-stock any a",
                "x86_64-dropin xfs jvm j x a"
            ]
        );
        assert_eq!(plan(Tier::Quick, Some(Arch::Um), None), ["um-stock any a"]);
    }

    const MIXED: [(&str, &str); 4] = [
        ("any", ""),
        ("tool", "#: plain"),
        ("xfs", "#: config x"),
        ("rt", "#: config configs/strict.config"),
    ];

    #[test]
    fn the_strict_kernel_has_no_other_suites_fragments() {
        assert_eq!(
            lines(&MIXED, Tier::All, (None, Some(Flavor::Dropin)), &[]),
            [
                "x86_64-dropin any tool xfs x",
                "x86_64-dropin any rt configs/strict.config",
                "powerpc-dropin any tool xfs x",
                "arm64-dropin any tool xfs x",
            ]
        );
    }

    #[test]
    fn the_quick_tier_boots_the_strict_kernel_only_for_a_suite_that_needs_it() {
        let kernels = (Some(Arch::X86_64), Some(Flavor::Stock));
        assert_eq!(
            lines(&MIXED, Tier::Quick, kernels, &[]),
            [
                "x86_64-stock any tool xfs x",
                "x86_64-stock rt configs/strict.config"
            ]
        );
    }

    #[test]
    fn a_flavor_that_is_named_gets_every_suite_that_can_run_on_it() {
        assert_eq!(
            plan(Tier::Quick, None, Some(Flavor::Dropin)),
            [
                "x86_64-dropin any xfs jvm j x a",
                "powerpc-dropin any xfs x a"
            ]
        );
    }
}
