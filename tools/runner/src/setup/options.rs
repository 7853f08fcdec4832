// SPDX-License-Identifier: GPL-2.0

//! Kernel options, as the fragments of a configuration state them.

use crate::{settings, Arch, Target};
use anyhow::{bail, ensure, Context, Result};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

/// One option's value, and where it was asked for.
#[derive(Clone, Debug)]
pub(super) struct Setting {
    /// With its `CONFIG_`.
    pub name: String,
    /// `None` if the option is off.
    pub value: Option<String>,
    /// `FILE:LINE`.
    origin: String,
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.value {
            Some(value) => write!(f, "{}={value}", self.name),
            None => write!(f, "# {} is not set", self.name),
        }
    }
}

/// Options in the order in which they were last set, which decides among those of a choice.
#[derive(Clone, Debug, Default)]
pub(super) struct Options(Vec<Setting>);

impl Options {
    /// Reads fragments, of which a later line overrides an earlier one.
    pub(super) fn read(files: &[impl AsRef<Path>]) -> Result<Self> {
        let mut options = Self::default();
        for file in files.iter().map(AsRef::as_ref) {
            let bytes = fs::read(file);
            let bytes = bytes.with_context(|| format!("cannot read {}", file.display()))?;
            options.extend(Self::parse(file, &encoding_rs::UTF_8.decode(&bytes).0)?);
        }
        Ok(options)
    }

    /// The project's options for a kernel, before the drop-in patch.
    pub(super) fn of(target: Target) -> Result<Self> {
        let mut names = vec!["common", target.arch.name()];
        names.extend((target.arch != Arch::Um).then_some("qemu"));
        names.extend(target.flavor.is_debug().then_some("debug"));
        let path = |name| format!("configs/{name}.config");
        Self::read(&names.into_iter().map(path).collect::<Vec<_>>())
    }

    fn parse(file: &Path, text: &str) -> Result<Self> {
        let mut options = Self::default();
        let lines = text.lines().flat_map(|line| line.split('\r'));
        for (number, line) in (1..).zip(lines) {
            let origin = format!("{}:{number}", file.display());
            let parsed = parse_line(line.trim()).with_context(|| origin.clone())?;
            options.0.extend(parsed.map(|(name, value)| Setting {
                name: name.to_owned(),
                value: value.map(str::to_owned),
                origin,
            }));
        }
        Ok(options)
    }

    /// Adds `later`, which overrides.
    pub(super) fn extend(&mut self, later: Self) {
        for setting in later.0 {
            self.0.retain(|earlier| earlier.name != setting.name);
            self.0.push(setting);
        }
    }

    /// The options for which `first` holds, and the others.
    pub(super) fn split(self, first: impl FnMut(&Setting) -> bool) -> (Self, Self) {
        let (first, second) = self.0.into_iter().partition(first);
        (Self(first), Self(second))
    }

    /// Those of these options that `config` does not honour.
    pub(super) fn lost_in(&self, config: &Self) -> Self {
        let values = config.0.iter().map(|one| (&one.name, &one.value));
        let values: std::collections::HashMap<_, _> = values.collect();
        let lost = |one: &Setting| **values.get(&one.name).unwrap_or(&&None) != one.value;
        self.clone().split(lost).0
    }

    /// Whether `other` states each of these options, with the same value.
    pub(super) fn are_among(&self, other: &Self) -> bool {
        let same = |a: &Setting, b: &Setting| (&a.name, &a.value) == (&b.name, &b.value);
        self.0.iter().all(|a| other.0.iter().any(|b| same(a, b)))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The options as the lines of a `.config`.
    pub(super) fn text(&self) -> String {
        let lines: Vec<_> = self.0.iter().map(Setting::to_string).collect();
        lines.join("\n")
    }

    /// A line for each option, with its file.
    pub(super) fn with_origins(&self) -> String {
        let line = |one: &Setting| format!("\n  {}: {one}", one.origin);
        self.0.iter().map(line).collect()
    }
}

/// The name and the value on a line, unless it is empty or a comment.
fn parse_line(line: &str) -> Result<Option<(&str, Option<&str>)>> {
    let is_name = |name: &str| {
        let plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let rest = name.strip_prefix("CONFIG_");
        rest.is_some_and(|rest| !rest.is_empty() && rest.chars().all(plain))
    };
    if let Some(comment) = line.strip_prefix('#') {
        return Ok(match comment.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "is", "not", "set"] if is_name(name) => Some((name, None)),
            _ => None,
        });
    }
    let (name, value) = match line.split_once('=') {
        Some((name, value)) if is_name(name.trim_end()) => (name.trim_end(), value.trim_start()),
        _ if line.is_empty() => return Ok(None),
        _ => bail!("expected `CONFIG_NAME=value` or a comment, and not {line:?}"),
    };
    let (value, rest) = value.split_at(value_length(value).context("a quote is not closed")?);
    let rest = rest.trim_start();
    ensure!(!value.is_empty(), "{name} has no value");
    ensure!(
        rest.is_empty() || rest.starts_with('#'),
        "{rest:?} follows the value of {name}"
    );
    Ok(Some((name, Some(value).filter(|value| *value != "n"))))
}

/// The length of the word or the quoted string that opens `text`.
fn value_length(text: &str) -> Option<usize> {
    if !text.starts_with('"') {
        let end = text.find(|c: char| c.is_whitespace() || c == '#');
        return Some(end.unwrap_or(text.len()));
    }
    let mut rest = text.char_indices().skip(1);
    loop {
        match rest.next()? {
            (at, '"') => return Some(at + 1),
            (_, '\\') => drop(rest.next()),
            _ => {}
        }
    }
}

/// The user's own fragments, which `CONFIG` names. They are read once here, for their errors.
pub fn chosen_fragments() -> Result<Vec<PathBuf>> {
    let files = settings::words("CONFIG")?.into_iter().map(PathBuf::from);
    let files: Vec<_> = files.collect();
    Options::read(&files).context("CONFIG")?;
    Ok(files)
}

/// How many processors the kernel for `target` with `fragments` can use, unless Kconfig decides.
pub(crate) fn most_cpus(target: Target, fragments: &[PathBuf]) -> Result<Option<u32>> {
    let mut options = Options::of(target)?;
    options.extend(Options::read(fragments)?);
    let value = |name| {
        options
            .0
            .iter()
            .find(|one| one.name == name)?
            .value
            .as_ref()
    };
    Ok(match value("CONFIG_SMP") {
        Some(_) => value("CONFIG_NR_CPUS").and_then(|count| count.parse().ok()),
        None => Some(1),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(fragments: &[&[u8]]) -> Result<Options> {
        let folder = tempfile::tempdir()?;
        let mut files = Vec::new();
        for (name, bytes) in ["a", "b"].iter().zip(fragments) {
            files.push(folder.path().join(name));
            fs::write(folder.path().join(name), bytes)?;
        }
        Options::read(&files)
    }

    #[test]
    fn a_fragment_may_come_from_any_editor() {
        let typed = b"\xef\xbb\xbfCONFIG_A=y \r\n\r\n\t CONFIG_B = n # why\r\n# caf\xe9\r\
                      #CONFIG_C is not set \r\n# CONFIG_D=y\r\nCONFIG_E=\"a \\\" # b\" # c";
        assert_eq!(
            read(&[typed]).unwrap().text(),
            "CONFIG_A=y\n# CONFIG_B is not set\n# CONFIG_C is not set\nCONFIG_E=\"a \\\" # b\""
        );
    }

    #[test]
    fn a_later_line_overrides_an_earlier_one() {
        let options = read(&[b"CONFIG_A=y\nCONFIG_B=y\nCONFIG_B=m", b"CONFIG_A=n"]);
        assert_eq!(options.unwrap().text(), "CONFIG_B=m\n# CONFIG_A is not set");
    }

    #[test]
    fn a_line_that_is_no_option_is_named() {
        for line in [
            "XFS_FS=y",
            "CONFIG_A",
            "CONFIG_A=",
            "CONFIG_A is not set",
            "CONFIG_A=y CONFIG_B=y",
            "CONFIG_A=\"open",
        ] {
            let error = read(&[b"", format!("# one\n{line}").as_bytes()]).unwrap_err();
            assert!(error.to_string().ends_with("/b:2"), "{line}: {error:#}");
        }
    }

    #[test]
    fn options_that_did_not_survive_are_named_with_their_file() {
        let parse = |text| Options::parse(Path::new("mine"), text).unwrap();
        let wanted = parse("CONFIG_A=y\nCONFIG_B=y\nCONFIG_C=n\nCONFIG_D=n\nCONFIG_E=y");
        let lost = wanted.lost_in(&parse("CONFIG_A=y\nCONFIG_B=m\nCONFIG_C=y\nCONFIG_DE=y"));
        assert_eq!(
            lost.with_origins(),
            "\n  mine:2: CONFIG_B=y\n  mine:3: # CONFIG_C is not set\n  mine:5: CONFIG_E=y"
        );
    }
}
