// SPDX-License-Identifier: GPL-2.0

//! What came of a boot, as the kernel's log tells it.

use crate::process::tail;
use anyhow::{bail, Result};
use std::path::PathBuf;

/// Opens the line with which `init.sh` ends.
const FINISHED: &str = "maple-rs guest: ";

/// How the lines begin with which the kernel reports a bug or a stall.
const COMPLAINTS: &[&str] = &[
    "WARNING:",
    "BUG:",
    "BUG ",
    "kernel BUG",
    "Oops",
    "Kernel panic",
    "UBSAN:",
    "INFO: task ",
    "INFO: trying to register non-static key",
    "rcu: INFO:",
    "watchdog: BUG",
    "rust_kernel: panicked",
    "unreferenced object",
    "VFS: Busy inodes",
    "Out of memory:",
    "Initramfs unpacking failed",
    // The same, from a kernel with RAM disks. It goes on to boot with files that are cut short.
    "rootfs image is not initramfs",
];

/// QEMU's minimal firmware for powerpc leaves the NVRAM blank.
const HARMLESS: &str = "WARNING: nvram corruption detected";

/// Whether a line of the log is a complaint that `allow` does not expect.
pub(super) fn is_complaint(line: &str, allow: &[String]) -> bool {
    let timed = line
        .strip_prefix('[')
        .and_then(|line| line.split_once("] "));
    let line = timed.map_or(line, |(_, text)| text);
    COMPLAINTS.iter().any(|start| line.starts_with(start))
        && !line.starts_with(HARMLESS)
        && !allow.iter().any(|expected| line.contains(expected))
}

/// The result of running a script in a guest.
#[derive(Debug, Default)]
pub struct Outcome {
    /// The script's standard output.
    pub stdout: String,
    /// The script's standard error.
    pub stderr: String,
    /// The kernel's log.
    pub log: String,
    /// Where the log is kept.
    pub log_file: Option<PathBuf>,
    /// The script's exit status, if it got that far.
    pub status: Option<u8>,
    /// What went wrong with the guest itself, and the lines of the log that show it.
    pub fault: Option<String>,
}

impl Outcome {
    pub(super) fn from_log(log: &str, allow: &[String]) -> Self {
        let log = log.replace('\r', "");
        let lines: Vec<_> = log.lines().collect();
        let last_words = lines
            .iter()
            .rev()
            .find_map(|line| line.split_once(FINISHED));
        let last_words = last_words.map(|(_, words)| words);
        let status = last_words.and_then(|words| words.strip_prefix("status ")?.parse().ok());

        let complaint = lines.iter().position(|line| is_complaint(line, allow));
        let fault = match (complaint, last_words, status) {
            (Some(at), ..) => {
                let shown = &lines[at.saturating_sub(8)..lines.len().min(at + 60)];
                Some(format!("the kernel complained:\n{}", shown.join("\n")))
            }
            (None, Some(words), None) => Some(format!("{words}:\n{}", tail(&log, 25))),
            _ => None,
        };
        Self {
            log,
            status,
            fault,
            ..Self::default()
        }
    }

    /// The script's exit status, or an error if the guest hung, crashed or warned.
    pub fn status(&self) -> Result<u8> {
        let kept = self.log_file.as_ref();
        let kept = kept.map(|file| format!("\nThe whole log is in {}", file.display()));
        let kept = kept.unwrap_or_default();
        match (&self.fault, self.status) {
            (Some(fault), _) => bail!("{fault}{kept}"),
            (None, None) => bail!("the guest stopped early:\n{}{kept}", tail(&self.log, 25)),
            (None, Some(status)) => Ok(status),
        }
    }

    /// What the kernel logged once it had booted, and had run its own KUnit suites.
    pub fn log_after_boot(&self) -> &str {
        let parts = self.log.split_once("Run /init as init process");
        parts.map_or(&self.log, |(_, after)| after)
    }

    /// The last lines of that.
    pub fn recent_log(&self) -> String {
        tail(self.log_after_boot().trim(), 25)
    }

    /// Fails unless the guest was sound and the script succeeded.
    pub fn check(self) -> Result<Self> {
        match self.status()? {
            0 => Ok(self),
            status => bail!(
                "the guest's script failed with status {status}:\n{}\n{}",
                tail(&self.stderr, 25),
                self.recent_log()
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Outcome;

    fn status(log: &str, allow: &[String]) -> Result<u8, String> {
        Outcome::from_log(log, allow)
            .status()
            .map_err(|error| error.to_string())
    }

    #[test]
    fn the_status_is_the_scripts() {
        assert_eq!(status("boot\r\nmaple-rs guest: status 3\r\n", &[]), Ok(3));
    }

    #[test]
    fn a_warning_fails_a_script_that_succeeded_unless_it_is_expected() {
        let log = "WARNING: lib/x.c:3 at f\nCall Trace:\nmaple-rs guest: status 0\n";
        assert!(status(log, &[])
            .unwrap_err()
            .contains("lib/x.c:3 at f\nCall Trace:"));
        assert!(status(&format!("[    1.250000] {log}"), &[]).is_err());
        assert_eq!(status(log, &["lib/x.c".into()]), Ok(0));
    }

    #[test]
    fn a_guest_too_small_for_its_files_says_so() {
        let log = "rootfs image is not initramfs (write error); looks like an initrd\n";
        let error = status(&format!("{log}maple-rs guest: status 0\n"), &[]).unwrap_err();
        assert!(error.contains("not initramfs (write error)"));
    }

    #[test]
    fn a_guest_that_does_not_finish_has_no_status() {
        assert!(status("boot\n", &[]).unwrap_err().contains("stopped early"));
        let log = "maple-rs guest: cannot load maplefs\n";
        assert!(status(log, &[])
            .unwrap_err()
            .starts_with("cannot load maplefs"));
    }
}
