// SPDX-License-Identifier: GPL-2.0

//! One address space: what each call does to its tree, as lines of a trace.

use crate::call::{pmd_size, Call, Layout, Placed, Rights};
use maple_rs::host::RangeMap;
use std::fmt::{self, Write};
use std::ops::Range;

/// Where x86_64 searches for `MAP_32BIT`, from a random start in the first 32 MiB.
const LOW_WINDOW: Range<u64> = 0x4000_0000..0x8000_0000;
const LOW_START_MAX: u64 = 0x4200_0000;

/// Neighbours merge if these are equal.
#[derive(Clone, Copy, PartialEq)]
struct Kind {
    rights: Rights,
    backing: Backing,
}

#[derive(Clone, Copy, PartialEq)]
enum Backing {
    /// With the flags that last.
    Anonymous(u8),
    Heap,
    /// A file, or anything else whose parts merge only with each other.
    Object(u64),
}

#[derive(Clone, Copy)]
struct Region {
    kind: Kind,
    /// What the trace stores for it.
    value: u64,
}

/// How many searches there were, and how many found the place that the kernel's did.
#[derive(Clone, Copy, Default)]
pub struct Searches {
    pub made: usize,
    pub agreed: usize,
}

/// A search, and its answer.
struct Search {
    upward: bool,
    size: u64,
    window: Range<u64>,
    found: Option<u64>,
    agrees: bool,
}

pub struct Space {
    name: String,
    page: u64,
    /// What the trace's tree holds, once the trace has begun.
    regions: RangeMap<Region>,
    /// Unknown in a log that the recorder did not make.
    layout: Option<Layout>,
    /// The highest end of a search's result, which then stands in for `mmap_base`.
    highest: u64,
    heap_end: Option<u64>,
    /// The last number that was given to a region or an object.
    numbers: u64,
    ended: bool,
    /// Empty until a call changes something.
    pub trace: String,
    pub searches: Searches,
}

impl Space {
    pub fn new(name: &str, page: u64) -> Self {
        Self {
            name: name.escape_debug().to_string(),
            page,
            regions: RangeMap::new(),
            layout: None,
            highest: 0,
            heap_end: None,
            numbers: 0,
            ended: false,
            trace: String::new(),
            searches: Searches::default(),
        }
    }

    pub fn fork(&self) -> Self {
        Self {
            name: format!("a fork of {}", self.name.trim_start_matches("a fork of ")),
            regions: self.regions.clone(),
            trace: String::new(),
            searches: Searches::default(),
            ..*self
        }
    }

    pub fn end(&mut self) {
        if !self.ended && !self.trace.is_empty() {
            let count = self.regions.len();
            self.say(format_args!("count => {count}"));
        }
        (self.ended, self.regions) = (true, RangeMap::new());
    }

    pub fn apply(&mut self, call: &Call) {
        if let Some(search) = self.search(call) {
            self.note(&search);
        }
        match *call {
            Call::Map {
                ref range,
                rights,
                anonymous,
                ..
            } => {
                let backing = anonymous.map_or_else(|| self.object(), Backing::Anonymous);
                self.store(range.clone(), Kind { rights, backing });
            }
            Call::Unmap(ref range) => self.clear(range.clone()),
            Call::Protect(ref range, rights) => self.protect(range.clone(), rights),
            Call::Remap {
                ref old, ref new, ..
            } => {
                self.remap(old, new);
                self.clear(call.frees());
            }
            Call::Break(end) => {
                let old = self.heap_end.replace(end).unwrap_or(end);
                self.store(
                    old..end,
                    Kind {
                        rights: 0b110,
                        backing: Backing::Heap,
                    },
                );
                self.clear(end..old);
            }
            // A failed `exec` is followed by these too, and they are then no news.
            Call::ExecMapping(ref range, rights) if self.is_new() && !range.is_empty() => {
                let kind = Kind {
                    rights,
                    backing: self.object(),
                };
                let value = self.numbers;
                self.regions.insert(range.clone(), Region { kind, value });
            }
            Call::ExecLayout(layout) if self.is_new() => self.layout = Some(layout),
            _ => {}
        }
    }

    /// Whether the search for `call`, if it has one, would now find what the kernel's did.
    pub fn agrees(&mut self, call: &Call) -> Option<bool> {
        self.search(call).map(|search| search.agrees)
    }

    fn is_new(&self) -> bool {
        self.layout.is_none() && self.trace.is_empty()
    }

    fn number(&mut self) -> u64 {
        self.numbers += 1;
        self.numbers
    }

    fn object(&mut self) -> Backing {
        Backing::Object(self.number())
    }

    /// Adds a line. The first comes after those that store what `exec` or `fork` left.
    fn say(&mut self, line: fmt::Arguments<'_>) {
        if self.trace.is_empty() {
            self.trace = format!("# {}\n", self.name);
            for (range, region) in &self.regions {
                let _ = writeln!(
                    self.trace,
                    "store {:#x} {:#x} {} => ok",
                    range.start(),
                    range.end(),
                    region.value
                );
            }
        }
        let _ = writeln!(self.trace, "{line}");
    }

    /// Stores over `range` and the neighbours that it merges with, in one write as Linux does.
    fn store(&mut self, range: Range<u64>, kind: Kind) {
        if range.is_empty() {
            return;
        }
        let alike = |index: Option<u64>| {
            let (range, region) = self.regions.get_key_value(index?)?;
            (region.kind == kind).then_some((range, region.value))
        };
        let (below, above) = (alike(range.start.checked_sub(1)), alike(Some(range.end)));
        let first = below
            .as_ref()
            .map_or(range.start, |(range, _)| *range.start());
        let last = above
            .as_ref()
            .map_or(range.end - 1, |(range, _)| *range.end());
        let value = below
            .or(above)
            .map_or_else(|| self.number(), |(_, value)| value);
        self.say(format_args!("store {first:#x} {last:#x} {value} => ok"));
        self.regions.insert(first..=last, Region { kind, value });
    }

    fn clear(&mut self, range: Range<u64>) {
        if self.regions.overlaps(range.clone()) {
            self.say(format_args!(
                "clear {:#x} {:#x} => ok",
                range.start,
                range.end - 1
            ));
            self.regions.remove(range);
        }
    }

    /// Returns the parts of regions that lie in `range`.
    fn parts(&self, range: &Range<u64>) -> Vec<(Range<u64>, Kind)> {
        let regions = self.regions.overlapping(range.clone());
        Vec::from_iter(regions.map(|(whole, region)| {
            let (first, last) = whole.into_inner();
            (first.max(range.start)..range.end.min(last + 1), region.kind)
        }))
    }

    fn protect(&mut self, range: Range<u64>, rights: Rights) {
        // The call succeeded, so a hole is a mapping that the log does not show.
        for hole in Vec::from_iter(self.regions.gaps(range.clone())) {
            let backing = self.object();
            self.store(*hole.start()..hole.end() + 1, Kind { rights, backing });
        }
        for (part, kind) in self.parts(&range) {
            if kind.rights != rights {
                self.store(part, Kind { rights, ..kind });
            }
        }
    }

    fn remap(&mut self, old: &Range<u64>, new: &Range<u64>) {
        let (old_len, new_len) = (old.end - old.start, new.end - new.start);
        let moves = new.start != old.start;
        if !moves && new_len <= old_len {
            return;
        }
        // With an old length of 0, the pages there are mapped a second time.
        let mut parts =
            self.parts(&(old.start..old.start.saturating_add(old_len.clamp(1, new_len))));
        if parts.is_empty() {
            let backing = self.object();
            parts.push((old.clone(), Kind { rights: 0, backing }));
        }
        for (part, mut kind) in parts {
            let moved = |address: u64| new.start + (address - old.start).min(new_len);
            let end = if old_len == new_len {
                moved(part.end)
            } else {
                new.end
            };
            if moves && matches!(kind.backing, Backing::Object(_)) {
                kind.backing = self.object();
            }
            self.store(moved(part.start)..end, kind);
        }
    }

    /// Returns the search that the kernel made for `call`, as it would turn out now.
    fn search(&mut self, call: &Call) -> Option<Search> {
        let (range, placed, offset) = match *call {
            Call::Map {
                ref range,
                placed,
                offset,
                ..
            } => (range, placed, offset),
            Call::Remap {
                ref new, placed, ..
            } => (new, placed, 0),
            _ => return None,
        };
        let (upward, window) = match (placed, self.layout) {
            (Placed::Fixed | Placed::Named, _) => return None,
            (Placed::Low, _) => (
                true,
                range.start.clamp(LOW_WINDOW.start, LOW_START_MAX)..LOW_WINDOW.end,
            ),
            (
                _,
                Some(Layout {
                    upward: true,
                    base,
                    end,
                    ..
                }),
            ) => (true, base..end),
            (_, Some(Layout { floor, base, .. })) => (false, floor.max(self.page)..base),
            (_, None) => (false, self.page..self.highest.max(range.end)),
        };
        let (len, huge) = (range.end - range.start, pmd_size(self.page));
        let mut with = |padding: u64| {
            let size = len.saturating_add(padding);
            let found = match upward {
                true => self.regions.find_gap(size, window.clone(), 1),
                false => self.regions.find_gap_back(size, window.clone(), 1),
            };
            let agrees = found.is_some_and(|found| range.start.wrapping_sub(found) <= padding);
            Search {
                upward,
                size,
                window: window.clone(),
                found,
                agrees,
            }
        };
        // Where it may use huge pages, the kernel asks for enough more to align them.
        let is_aligned = len >= huge && range.start.wrapping_sub(offset) % huge == 0;
        let padded = is_aligned
            .then(|| with(huge))
            .filter(|search| search.agrees);
        Some(padded.unwrap_or_else(|| with(0)))
    }

    fn note(&mut self, search: &Search) {
        let Search {
            upward,
            size,
            ref window,
            found,
            agrees,
        } = *search;
        self.searches.made += 1;
        self.searches.agreed += usize::from(agrees);
        if !upward {
            self.highest = window.end;
        }
        let answer = match found {
            Some(start) => start.to_string(),
            None if size <= window.end.saturating_sub(window.start) => "EBUSY".into(),
            // No tree can be asked this.
            None => return,
        };
        let (name, min, max) = (
            if upward { "gap" } else { "rgap" },
            window.start,
            window.end - 1,
        );
        self.say(format_args!(
            "{name} {size:#x} {min:#x} {max:#x} => {answer}"
        ));
    }
}
