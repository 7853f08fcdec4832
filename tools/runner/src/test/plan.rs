// SPDX-License-Identifier: GPL-2.0

//! Decides which suites run on which kernels.

use super::{suite::Suite, Tier};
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

impl Stage<'_> {
    /// The `PART` that it belongs to.
    pub(super) fn part(&self) -> &'static str {
        match self.target.flavor.is_debug() {
            true => "debug",
            false => self.target.arch.name(),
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
            None => vec![Arch::X86_64, Arch::Powerpc],
        };
        arches.retain(|arch| !briefly(flavor) || *arch == Arch::X86_64);
        for target in arches.into_iter().map(|arch| Target::new(arch, flavor)) {
            let mut suites: Vec<_> = suites.iter().filter(|one| one.runs_on(target)).collect();
            suites.retain(|suite| !briefly(flavor) || suite.asks_for(flavor));
            let needed: BTreeSet<_> = suites.iter().flat_map(|suite| &suite.fragments).collect();
            stages.push(Stage {
                target,
                fragments: needed.into_iter().chain(fragments).cloned().collect(),
                suites,
            });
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
        let suites = suites.map(|(name, header)| Suite::parse(name, header).unwrap());
        let line = |stage: Stage| {
            let mut words = vec![stage.target.to_string()];
            words.extend(stage.suites.iter().map(|suite| suite.name.clone()));
            words.extend(stage.fragments.iter().map(|f| f.display().to_string()));
            words.join(" ")
        };
        let stages = stages(&suites, tier, (arch, flavor), &["a".into()]);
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
