// SPDX-License-Identifier: GPL-2.0

//! The system calls that matter, read from strace's notation.

use anyhow::{bail, ensure, Context, Result};
use std::ops::Range;

/// The recorder's own lines in a log, which have the form of calls.
pub const EXEC_MAPPING: &str = "exec_mapping";
pub const EXEC_LAYOUT: &str = "exec_layout";

/// A set of the flags in [`RIGHTS`].
pub type Rights = u8;

const RIGHTS: &[&str] = &["PROT_READ", "PROT_WRITE", "PROT_EXEC"];

/// Anonymous mappings merge only if they agree in these.
const LASTING: &[&str] = &["MAP_NORESERVE", "MAP_STACK", "MAP_LOCKED", "MAP_GROWSDOWN"];

/// Where the searches of a process look.
#[derive(Clone, Copy)]
pub struct Layout {
    pub floor: u64,
    pub base: u64,
    pub end: u64,
    pub upward: bool,
}

/// How a mapping came by its address.
#[derive(Clone, Copy, PartialEq)]
pub enum Placed {
    /// It replaces what was there.
    Fixed,
    /// The caller named it, and it was free.
    Named,
    Searched,
    /// By a search for `MAP_32BIT`.
    Low,
}

/// A call that succeeded. Its ranges are whole pages.
pub enum Call {
    Map {
        range: Range<u64>,
        placed: Placed,
        rights: Rights,
        /// Its [`LASTING`] flags, if it is private and anonymous.
        anonymous: Option<u8>,
        offset: u64,
    },
    Unmap(Range<u64>),
    Protect(Range<u64>, Rights),
    Remap {
        old: Range<u64>,
        new: Range<u64>,
        placed: Placed,
        keeps_old: bool,
    },
    /// The end of the heap's last page.
    Break(u64),
    Spawn {
        child: u32,
        shares: bool,
    },
    /// The program's name.
    Exec(String),
    ExecMapping(Range<u64>, Rights),
    ExecLayout(Layout),
    Exit,
}

impl Call {
    /// The range in which it leaves a hole.
    pub fn frees(&self) -> Range<u64> {
        match self {
            Self::Unmap(range) => range.clone(),
            Self::Remap { old, new, .. } if old.start == new.start => new.end..old.end,
            Self::Remap {
                old,
                keeps_old: false,
                ..
            } => old.clone(),
            _ => 0..0,
        }
    }

    /// The range that it found free.
    pub fn takes(&self) -> Range<u64> {
        match self {
            Self::Map {
                placed: Placed::Fixed,
                ..
            }
            | Self::Remap {
                placed: Placed::Fixed,
                ..
            } => 0..0,
            Self::Map { range, .. } | Self::Remap { new: range, .. } => range.clone(),
            _ => 0..0,
        }
    }

    /// Reads `NAME(ARGUMENTS) = RESULT`. A call that failed or maps nothing gives `None`.
    pub fn parse(text: &str, page: u64) -> Result<Option<Self>> {
        let (name, rest) = text.split_once('(').context("this is no system call")?;
        let is_name = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || "_?".contains(c);
        ensure!(
            !name.is_empty() && name.chars().all(is_name),
            "this is no system call"
        );
        let (arguments, result) = rest.rsplit_once(" = ").context("the call has no result")?;
        if result.starts_with(['-', '?']) {
            return Ok(None);
        }
        let list = || {
            let list = arguments.trim_end().strip_suffix(')');
            anyhow::Ok(Vec::from_iter(
                list.context("a `)` is missing")?.split(',').map(str::trim),
            ))
        };
        let returned = || number(result.split_whitespace().next().unwrap_or_default());
        let pages = |start: u64, len: &str, unit: u64| {
            let end = number(len)?
                .checked_next_multiple_of(unit)
                .and_then(|len| start.checked_add(len));
            anyhow::Ok(start..end.context("the range overflows")?)
        };
        let wrong = || anyhow::anyhow!("{name} has the wrong number of arguments");

        Ok(Some(match name {
            "mmap" | "mmap2" => {
                // With `-y`, the file's name may hold commas.
                let [hint, len, rights, flags, _, .., offset] = list()?[..] else {
                    bail!(wrong())
                };
                ensure!(
                    flags.contains("MAP_"),
                    "expected the names of flags, not `{flags}`"
                );
                let (hint, start, huge) = (number(hint)?, returned()?, has(flags, "MAP_HUGETLB"));
                let named = [
                    hint & !(page - 1),
                    hint.saturating_add(page - 1) & !(page - 1),
                ];
                let placed = match () {
                    _ if has(flags, "MAP_FIXED") => Placed::Fixed,
                    _ if named.contains(&start) => Placed::Named,
                    _ if has(flags, "MAP_32BIT") => Placed::Low,
                    _ => Placed::Searched,
                };
                let is_anonymous =
                    has(flags, "MAP_ANONYMOUS") && has(flags, "MAP_PRIVATE") && !huge;
                let range = pages(
                    start,
                    len,
                    if huge { huge_size(flags, page)? } else { page },
                )?;
                ensure!(!range.is_empty(), "no mapping has the length 0");
                Self::Map {
                    range,
                    placed,
                    rights: parse_rights(rights)?,
                    anonymous: is_anonymous.then(|| set(flags, LASTING)),
                    offset: number(offset)?,
                }
            }
            "munmap" => {
                let [start, len] = list()?[..] else {
                    bail!(wrong())
                };
                returned()?;
                Self::Unmap(pages(number(start)?, len, page)?)
            }
            "mprotect" | "pkey_mprotect" | EXEC_MAPPING => {
                let [start, len, rights, ..] = list()?[..] else {
                    bail!(wrong())
                };
                returned()?;
                let call = if name == EXEC_MAPPING {
                    Self::ExecMapping
                } else {
                    Self::Protect
                };
                call(pages(number(start)?, len, page)?, parse_rights(rights)?)
            }
            "mremap" => {
                let [start, old_len, new_len, flags, ..] = list()?[..] else {
                    bail!(wrong())
                };
                let old = pages(number(start)?, old_len, page)?;
                let new = pages(returned()?, new_len, page)?;
                ensure!(!new.is_empty(), "no mapping has the length 0");
                let placed = match () {
                    _ if has(flags, "MREMAP_FIXED") => Placed::Fixed,
                    _ if new.start == old.start => Placed::Named,
                    _ => Placed::Searched,
                };
                let keeps_old = has(flags, "MREMAP_DONTUNMAP");
                Self::Remap {
                    old,
                    new,
                    placed,
                    keeps_old,
                }
            }
            // One that is refused returns the old break.
            "brk" => Self::Break(
                returned()?
                    .checked_next_multiple_of(page)
                    .context("the break overflows")?,
            ),
            "clone" | "clone3" | "fork" | "vfork" => {
                // In another PID namespace: `2 /* 1234 in strace's PID NS */`.
                let child = result
                    .split_once("/* ")
                    .map_or(result, |(_, outside)| outside);
                let child = number(child.split_whitespace().next().unwrap_or_default())?;
                Self::Spawn {
                    child: child.try_into().context("that is no process id")?,
                    shares: name == "vfork" || arguments.contains("CLONE_VM"),
                }
            }
            "execve" | "execveat" => {
                let path = arguments.split('"').nth(1).unwrap_or_default();
                Self::Exec(path.rsplit('/').next().unwrap_or_default().to_owned())
            }
            EXEC_LAYOUT => {
                let [floor, base, end, direction] = list()?[..] else {
                    bail!(wrong())
                };
                Self::ExecLayout(Layout {
                    floor: number(floor)?,
                    base: number(base)?,
                    end: number(end)?,
                    upward: direction == "UP",
                })
            }
            _ => return Ok(None),
        }))
    }
}

/// The size of a page that one entry of a page table's second level maps.
pub fn pmd_size(page: u64) -> u64 {
    page * (page / 8)
}

fn huge_size(flags: &str, page: u64) -> Result<u64> {
    let Some(shift) = flags
        .split('|')
        .find_map(|flag| flag.strip_suffix("<<MAP_HUGE_SHIFT"))
    else {
        return Ok(pmd_size(page));
    };
    let size = shift.parse().ok().and_then(|shift| 1u64.checked_shl(shift));
    size.with_context(|| format!("`{shift}` gives no page size"))
}

fn number(word: &str) -> Result<u64> {
    match word.strip_prefix("0x") {
        _ if word == "NULL" => Ok(0),
        Some(digits) => u64::from_str_radix(digits, 16),
        None => word.parse(),
    }
    .ok()
    .with_context(|| format!("{word:?} is not a number"))
}

fn has(flags: &str, name: &str) -> bool {
    flags.split('|').any(|flag| flag == name)
}

/// Returns a bit for each of `names` that `flags` has.
fn set(flags: &str, names: &[&str]) -> u8 {
    (names.iter()).fold(0, |set, name| set << 1 | u8::from(has(flags, name)))
}

fn parse_rights(flags: &str) -> Result<Rights> {
    ensure!(
        flags.contains("PROT_"),
        "expected the names of flags, not `{flags}`"
    );
    Ok(set(flags, RIGHTS))
}
