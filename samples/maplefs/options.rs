// SPDX-License-Identifier: GPL-2.0

//! The mount options, and the messages that refuse them.

#![forbid(unsafe_code)]

use crate::vfs::{Gid, Refusal, Uid};
use core::ops::RangeInclusive;
use kernel::{prelude::*, str::CString};
use maple_rs::{
    cache::{Config, PAGE},
    linux::mm::total_pages,
};

/// The options that were given.
#[derive(Default)]
pub(crate) struct Options {
    pub(crate) backing: Option<CString>,
    /// In pages.
    pub(crate) size: Option<u64>,
    /// 0 is no limit.
    pub(crate) inodes: Option<u64>,
    pub(crate) batch: Option<u64>,
    pub(crate) order: Option<u32>,
    pub(crate) shadows: Option<u64>,
    pub(crate) mode: Option<u16>,
    pub(crate) uid: Option<Uid>,
    pub(crate) gid: Option<Gid>,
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
        let count = || scaled(text).ok_or_else(|| refuse("a number, with k, m or g"));
        const _: () = assert!(Config::MAX_BATCH == 4096 && Config::MAX_ORDER == 4);
        match key.to_bytes() {
            b"backing" => {
                let folder = value.filter(|folder| !folder.is_empty());
                self.backing = Some(folder.ok_or_else(|| refuse("a folder"))?.try_into()?);
            }
            b"size" => {
                let pages = pages(text)
                    .ok_or_else(|| refuse("bytes, with k, m, g, t, p or e, or a percentage"))?;
                self.size = Some(limit(pages));
            }
            b"nr_blocks" => self.size = Some(limit(count()?)),
            b"nr_inodes" => self.inodes = Some(count()?),
            // Inode numbers always have 64 bits.
            b"inode64" if value.is_none() => {}
            b"uid" => {
                let uid = text.parse().ok().and_then(Uid::of_caller);
                self.uid = Some(uid.ok_or_else(|| refuse("the number of a user"))?);
            }
            b"gid" => {
                let gid = text.parse().ok().and_then(Gid::of_caller);
                self.gid = Some(gid.ok_or_else(|| refuse("the number of a group"))?);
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

/// A number such as `64m` or `0x1000`.
fn scaled(text: &str) -> Option<u64> {
    let text = text.strip_prefix('+').unwrap_or(text);
    let (radix, text) = text.strip_prefix("0x").map_or((10, text), |hex| (16, hex));
    let end = text.find(|letter: char| !letter.is_digit(radix));
    let (digits, unit) = text.split_at_checked(end.unwrap_or(text.len()))?;
    let units = ["", "k", "m", "g", "t", "p", "e"];
    let power = units
        .iter()
        .position(|known| known.eq_ignore_ascii_case(unit))?;
    u64::from_str_radix(digits, radix)
        .ok()?
        .checked_mul(1 << (10 * power))
}

/// The pages that a size takes, which is in bytes or a percentage of memory.
fn pages(size: &str) -> Option<u64> {
    match size.strip_suffix('%') {
        Some(percent) => Some(scaled(percent)?.checked_mul(total_pages())?.div_ceil(100)),
        None => Some(scaled(size)?.div_ceil(PAGE)),
    }
}

/// As on tmpfs, 0 means no limit.
fn limit(pages: u64) -> u64 {
    if pages == 0 {
        u64::MAX
    } else {
        pages
    }
}
