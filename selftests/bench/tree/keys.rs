// SPDX-License-Identifier: GPL-2.0

//! The seeded entries and keys that all implementations share.

use crate::map::Range;
use kernel::prelude::*;

/// The same on every architecture, so that all of them measure the same trees.
pub(crate) const PAGE: u64 = 4096;
/// The longest entry or hole, in pages.
pub(crate) const LONGEST: u64 = 64;
/// The size and the alignment of a huge page.
pub(crate) const HUGE: u64 = 512 * PAGE;
/// In a process, about one mapping in this many has a hole after it.
pub(crate) const PACKED: u64 = 20;
/// The lowest entry starts here.
const BASE: u64 = 0x7000_0000_0000;

/// SplitMix64.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    /// A number below `bound`.
    pub(crate) fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((u128::from(mixed ^ (mixed >> 31)) * u128::from(bound)) >> 64) as u64
    }

    pub(crate) fn position(&mut self, length: usize) -> usize {
        self.below(length as u64) as usize
    }

    /// The length of a mapping or a hole: whole pages, and mostly few.
    pub(crate) fn length(&mut self) -> u64 {
        let scale = 1 << self.below(u64::from(LONGEST.ilog2()) + 1);
        (1 + self.below(scale)) * PAGE
    }

    pub(crate) fn shuffled<T: Copy>(&mut self, items: &[T]) -> Result<KVVec<T>> {
        let mut items = list(items.len(), |i| items[i])?;
        for i in 1..items.len() {
            items.swap(i, self.position(i + 1));
        }
        Ok(items)
    }
}

pub(crate) fn list<T>(length: usize, mut item: impl FnMut(usize) -> T) -> Result<KVVec<T>> {
    let mut items = KVVec::with_capacity(length, GFP_KERNEL)?;
    for i in 0..length {
        items.push(item(i), GFP_KERNEL)?;
    }
    Ok(items)
}

/// An aligned kernel address for each `number`. No implementation follows its values.
pub(crate) fn pointer(number: u64) -> u64 {
    static OBJECT: u64 = 0;
    (core::ptr::addr_of!(OBJECT) as u64).wrapping_add(number.wrapping_mul(8))
}

/// Entries shaped like mappings: page-aligned, of varied lengths, some of them before a hole.
pub(crate) struct Layout {
    /// In ascending order, and at least two.
    pub(crate) entries: KVVec<Range>,
}

impl Layout {
    /// One entry in `rarity` has a hole after it.
    pub(crate) fn new(entries: usize, rarity: u64, random: &mut Random) -> Result<Self> {
        if entries < 2 {
            return Err(EINVAL);
        }
        let mut next = BASE;
        let entries = list(entries, |i| {
            let first = next;
            next += random.length();
            let last = next - 1;
            if i == 0 || random.below(rarity) == 0 {
                next += random.length();
            }
            let value = pointer(i as u64);
            Range { first, last, value }
        })?;
        Ok(Self { entries })
    }

    /// Entries whose holes, after one in `rarity`, are all as large as a huge page. Only one in 64 has
    /// room for one that is aligned, and is then large enough for a search that pads its size.
    pub(crate) fn misaligned(entries: usize, rarity: u64, random: &mut Random) -> Result<Self> {
        let (mut boundary, mut next) = (BASE, None);
        let entries = list(entries, |i| {
            // Each run of entries lies across a boundary, and one more lies in the hole after it.
            let first = next.unwrap_or_else(|| boundary - random.length());
            let end = first.max(boundary) + random.length();
            next = Some(end);
            if rarity == 1 || random.below(rarity) == 0 || end - boundary > HUGE * 3 / 4 {
                boundary += HUGE * if random.below(64) == 0 { 3 } else { 2 };
                next = None;
            }
            let (last, value) = (end - 1, pointer(i as u64));
            Range { first, last, value }
        })?;
        Ok(Self { entries })
    }

    /// The last index of the highest entry.
    pub(crate) fn top(&self) -> u64 {
        self.entries.last().map_or(BASE, |entry| entry.last)
    }

    pub(crate) fn entry(&self, random: &mut Random) -> Range {
        self.entries[random.position(self.entries.len())]
    }

    /// An index inside an entry, as a page fault has.
    pub(crate) fn index(&self, random: &mut Random) -> u64 {
        let entry = self.entry(random);
        entry.first + random.below(entry.last - entry.first + 1)
    }

    /// An entry that has a hole after it, and the hole's length. The lowest always has one.
    pub(crate) fn before_hole(&self, random: &mut Random) -> (Range, u64) {
        loop {
            let i = random.position(self.entries.len() - 1);
            let hole = self.entries[i + 1].first - self.entries[i].last - 1;
            if hole > 0 {
                return (self.entries[i], hole);
            }
        }
    }

    /// A new entry at the top of a hole, where `mmap` would put it.
    pub(crate) fn in_hole(&self, random: &mut Random) -> Range {
        let (entry, hole) = self.before_hole(random);
        let last = entry.last + hole;
        Range {
            first: last + 1 - (1 + random.below(hole / PAGE)) * PAGE,
            last,
            value: pointer(self.entries.len() as u64),
        }
    }
}
