// SPDX-License-Identifier: GPL-2.0

//! The mount options, and the messages that refuse them.

#![forbid(unsafe_code)]

use core::ops::RangeInclusive;
use kernel::{prelude::*, str::CString};
use maple_rs::cache::{Config, PAGE};

/// Why a mount is refused.
pub(crate) struct Refusal {
    pub(crate) error: Error,
    /// For the user, unless memory has run out.
    pub(crate) message: Option<CString>,
}

impl Refusal {
    pub(crate) fn new(error: Error, message: kernel::fmt::Arguments<'_>) -> Self {
        let message = CString::try_from_fmt(message).ok();
        Self { error, message }
    }
}

impl<E: Into<Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        let (error, message) = (error.into(), None);
        Self { error, message }
    }
}

/// The options that were given.
#[derive(Default)]
pub(crate) struct Options {
    pub(crate) backing: Option<CString>,
    /// In pages.
    pub(crate) size: Option<u64>,
    pub(crate) batch: Option<u64>,
    pub(crate) order: Option<u32>,
    pub(crate) shadows: Option<u64>,
    pub(crate) mode: Option<u16>,
}

impl Options {
    /// Takes one option. `ENOPARAM` leaves it to the VFS, which knows `source` and names any other.
    pub(crate) fn set(&mut self, key: &CStr, value: Option<&CStr>) -> Result<(), Refusal> {
        let text = value.and_then(|value| value.to_str().ok()).unwrap_or("");
        let refuse = |expected: &str| {
            let value = value.unwrap_or(c"");
            Refusal::new(
                EINVAL,
                fmt!("bad value '{value}' for '{key}': expected {expected}"),
            )
        };
        let number = |radix: u32, range: RangeInclusive<u64>, expected: &str| {
            let number = u64::from_str_radix(text, radix).ok();
            number
                .filter(|number| range.contains(number))
                .ok_or_else(|| refuse(expected))
        };
        const _: () = assert!(Config::MAX_BATCH == 4096 && Config::MAX_ORDER == 4);
        match key.to_bytes() {
            b"backing" => {
                let folder = value.filter(|folder| !folder.is_empty());
                self.backing = Some(folder.ok_or_else(|| refuse("a folder"))?.try_into()?);
            }
            b"size" => {
                let expected = "bytes, with k, m, g or t";
                self.size = Some(pages(text).ok_or_else(|| refuse(expected))?);
            }
            b"batch" => self.batch = Some(number(10, 1..=4096, "1 to 4096")?),
            // Its `set_ptes` maps the wrong pages of a folio that has more than two.
            b"order" if cfg!(CONFIG_UML) => {
                self.order = Some(number(10, 0..=1, "0 or 1 in User-Mode Linux")? as u32);
            }
            b"order" => self.order = Some(number(10, 0..=4, "0 to 4")? as u32),
            b"shadows" => self.shadows = Some(number(10, 0..=u64::MAX, "a number of pages")?),
            b"mode" => self.mode = Some(number(8, 0..=0o7777, "an octal mode")? as u16),
            _ => return Err(ENOPARAM.into()),
        }
        Ok(())
    }
}

/// The pages that a size such as `64m` takes. As on tmpfs, 0 means no limit.
fn pages(size: &str) -> Option<u64> {
    let digits = size.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let shift = match size.get(digits.len()..)? {
        "" => 0,
        "k" | "K" => 10,
        "m" | "M" => 20,
        "g" | "G" => 30,
        "t" | "T" => 40,
        _ => return None,
    };
    Some(match digits.parse::<u64>().ok()?.checked_mul(1 << shift)? {
        0 => u64::MAX,
        bytes => bytes.div_ceil(PAGE),
    })
}
