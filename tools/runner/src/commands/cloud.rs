// SPDX-License-Identifier: GPL-2.0

//! Part of `make test-debian`: Debian boots on the drop-in as it does on the C tree, with the
//! configuration of its cloud kernel.

use crate::process::{note, print, Run};
use crate::setup::{cache, chroot, cloud};
use crate::{cmd, Accel, Guest};
use anyhow::{ensure, Result};
use std::time::Duration;

/// Opens each line in which the guest names a failed unit, an error in the log, or a taint.
const TROUBLE: &str = "trouble: ";

/// Boots both kernels, and fails if the drop-in has a trouble of its own.
pub(super) fn boot_debian() -> Result<()> {
    let root = chroot::system()?;
    let kernels = cloud::kernels()?;
    let _lock = cache::lock(&root)?;
    cmd!("cp", "-rT", "selftests/debian/system", root).run()?;

    let guest = Guest {
        name: "debian-cloud".into(),
        accel: Accel::Tcg,
        memory: 2048,
        disk: Some(2048),
        // The console has all of the kernel's log, and nothing else.
        cmdline: [
            "ignore_loglevel",
            "systemd.show_status=0",
            "systemd.getty_auto=0",
        ]
        .into_iter()
        .chain(["systemd.wants=maple-rs-check.service"])
        .map(Into::into)
        .collect(),
        timeout: Duration::from_secs(1200),
        echo: true,
        ..Guest::default()
    };
    let mut reports = Vec::new();
    for kernel in &kernels {
        note(&format!(
            "booting Debian on its cloud kernel, {}",
            kernel.target
        ));
        let mut guest = guest.clone();
        guest
            .cmdline
            .push(format!("systemd.setenv=FLAVOR={}", kernel.target.flavor));
        reports.push(guest.boot_system(kernel, &root)?.check()?.stdout);
    }
    let new = new_troubles(&reports[0], &reports[1]);
    ensure!(new.is_empty(), "only the drop-in has:\n{}", new.join("\n"));
    print("Debian runs on the drop-in as on the C tree")
}

fn new_troubles<'a>(stock: &str, dropin: &'a str) -> Vec<&'a str> {
    let is_new = |line: &&str| !stock.lines().any(|known| known == *line);
    let troubles = dropin.lines().filter(|line| line.starts_with(TROUBLE));
    troubles.filter(is_new).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_the_stock_kernel_lacks_counts_against_the_dropin() {
        let stock = "trouble: unit a\ntrouble: unit bc\nstock";
        let dropin = "trouble: unit a\ntrouble: unit b\ndropin";
        assert_eq!(super::new_troubles(stock, dropin), ["trouble: unit b"]);
    }
}
