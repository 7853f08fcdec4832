// SPDX-License-Identifier: GPL-2.0

//! Make's variables, which reach the runner through the environment.

use anyhow::{anyhow, bail, Result};
use std::{fmt::Display, str::FromStr};

/// A variable's value, unless it is unset or empty.
pub fn get(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// A variable's parsed value, unless it is unset or empty.
pub fn parse<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>> {
    let parse = |text: String| text.parse().map_err(|why| anyhow!("{name}={text}: {why}"));
    get(name).map(parse).transpose()
}

/// A variable's words, with the shell's quoting.
pub fn words(name: &str) -> Result<Vec<String>> {
    let text = get(name).unwrap_or_default();
    shlex::split(&text).ok_or_else(|| anyhow!("{name}={text}: a quote is not closed"))
}

/// Those of `known` that a variable lists, with commas. It may list nothing else.
pub fn choices(name: &str, known: &[&'static str]) -> Result<Vec<&'static str>> {
    let Some(list) = get(name) else {
        return Ok(Vec::new());
    };
    let find = |word: &str| known.iter().copied().find(|one| *one == word.trim());
    let chosen: Option<_> = list.split(',').map(find).collect();
    chosen.ok_or_else(|| anyhow!("{name}={list}: expected any of {}", known.join(", ")))
}

/// The variables that were given on make's command line, and not in the environment.
pub fn given() -> Vec<String> {
    let names = get("MAPLE_RS_GIVEN").unwrap_or_default();
    let names = names.split_whitespace().filter(|name| get(name).is_some());
    names.map(str::to_owned).collect()
}

/// Whether a variable says yes.
pub fn flag(name: &str) -> bool {
    get(name).and_then(|text| truth(&text)) == Some(true)
}

fn truth(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "y" | "yes" | "on" | "true" => Some(true),
        "n" | "no" | "off" | "false" => Some(false),
        number => number.parse::<u64>().ok().map(|number| number != 0),
    }
}

/// Leaves a flag as `1` or unset, which is what scripts and kbuild understand.
pub(crate) fn settle_flag(name: &str) -> Result<()> {
    let text = get(name).unwrap_or("0".into());
    match truth(&text) {
        Some(true) => std::env::set_var(name, "1"),
        Some(false) => std::env::remove_var(name),
        None => bail!("{name}={text}: expected 1 or 0, or yes or no"),
    }
    Ok(())
}

/// Halves the dollar signs of a command that was escaped for make.
///
/// The Makefile hands `CMD` over as typed, but people double a `$` out of habit. That is
/// certain where none is single and a pair makes no sense as the shell's process id.
pub fn undouble_dollars(command: &str) -> String {
    let opens = |c: char| c.is_ascii_alphanumeric() || "_({?!#@*$".contains(c);
    let all_doubled = !command.replace("$$", "").contains('$');
    let mut pairs = command.match_indices("$$");
    if all_doubled && pairs.any(|(at, _)| command[at + 2..].starts_with(opens)) {
        command.replace("$$", "$")
    } else {
        command.to_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::undouble_dollars;

    #[test]
    fn a_command_may_be_written_for_the_shell_or_for_make() {
        for plain in ["echo $x $(ls)", "cat /proc/$$/maps", "echo $$x $y"] {
            assert_eq!(undouble_dollars(plain), plain);
        }
        assert_eq!(undouble_dollars("echo $$x $$(ls)"), "echo $x $(ls)");
        assert_eq!(undouble_dollars("cat /proc/$$$$/maps"), "cat /proc/$$/maps");
    }
}
