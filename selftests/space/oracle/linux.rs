// SPDX-License-Identifier: GPL-2.0

//! Linux's rules, as a user of `AddressSpace` states them: attributes, placement and layout.

use crate::subject::{Mode, Subject};
use anyhow::{Context, Result};
use maple_rs::space::{Attributes, Direction, Error, Flat, Holes, Layout, Need, Policy, Slices};
use std::fs;
use std::ops::Range;

/// The flags of private memory that is not counted against the machine's.
pub const ANONYMOUS: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// The default of the kernel's `stack_guard_gap`, in pages.
const STACK_GUARD_PAGES: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Anonymous,
    /// Differs from anonymous memory in being counted, so the two do not merge.
    Heap,
    /// Grows down, and has a guard gap of this size.
    Stack(u64),
    /// A shared mapping of the one file.
    File,
    /// Has huge pages of this size.
    Huge(u64),
    /// Belongs to the subject's own program, and has a guard gap of this size.
    Program(u64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Vma {
    pub kind: Kind,
    /// As `/proc/PID/maps` shows them.
    pub rights: [u8; 4],
    pub offset: u64,
}

impl Vma {
    pub fn new(kind: Kind, protection: i32, offset: u64) -> Self {
        let flag = |bit, letter| if protection & bit != 0 { letter } else { b'-' };
        let rights = [
            flag(libc::PROT_READ, b'r'),
            flag(libc::PROT_WRITE, b'w'),
            flag(libc::PROT_EXEC, b'x'),
            if kind == Kind::File { b's' } else { b'p' },
        ];
        Self {
            kind,
            rights,
            offset,
        }
    }
}

impl Attributes for Vma {
    fn advance(&self, bytes: u64) -> Self {
        let has_offset = matches!(self.kind, Kind::File | Kind::Huge(_));
        let offset = self.offset + if has_offset { bytes } else { 0 };
        Self { offset, ..*self }
    }

    fn merges_with(&self, len: u64, next: &Self) -> bool {
        !matches!(self.kind, Kind::Huge(_) | Kind::Program(_)) && self.advance(len) == *next
    }

    fn page_size(&self) -> Option<u64> {
        match self.kind {
            Kind::Huge(size) => Some(size),
            _ => None,
        }
    }

    fn guard_below(&self) -> u64 {
        match self.kind {
            Kind::Stack(guard) | Kind::Program(guard) => guard,
            _ => 0,
        }
    }
}

/// Slices on the hash MMU and the flat policy elsewhere, but with Linux's way to align.
#[derive(Clone)]
pub struct Placement(pub Option<Box<Slices>>);

impl Policy for Placement {
    fn place(&mut self, holes: &mut dyn Holes, layout: &Layout, need: &Need) -> Result<u64, Error> {
        let holes = &mut Padded(holes, layout.page_size);
        match &mut self.0 {
            Some(slices) => slices.place(holes, layout, need),
            None => Flat.place(holes, layout, need),
        }
    }

    fn commit(&mut self) {
        self.0.iter_mut().for_each(Policy::commit);
    }
}

/// Linux only takes a hole that would be large enough however it were aligned.
struct Padded<'a>(&'a mut dyn Holes, u64);

impl Holes for Padded<'_> {
    fn find(&mut self, window: Range<u64>, len: u64, align: u64, from: Direction) -> Option<u64> {
        let Self(holes, page_size) = self;
        let padding = align - *page_size;
        let start = holes.find(window, len.checked_add(padding)?, *page_size, from)?;
        Some((start + padding) & !(align - 1))
    }

    fn is_free(&mut self, range: Range<u64>) -> bool {
        self.0.is_free(range)
    }

    fn next_taken(&mut self, address: u64) -> Option<Range<u64>> {
        self.0.next_taken(address)
    }
}

/// What the running kernel is like.
pub struct Machine {
    pub layout: Layout,
    pub has_slices: bool,
    pub huge_page_size: Option<u64>,
    pub stack_guard: u64,
}

impl Machine {
    pub fn probe() -> Result<Self> {
        // SAFETY: The call takes no pointer.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as u64;
        let map = |at, flags: i32| (libc::SYS_mmap, [at, page, 0, flags as u64, u64::MAX, 0]);
        let (mut modern, mut legacy) = (Subject::start(false)?, Subject::start(true)?);
        modern.must(Mode::Direct, map(0, ANONYMOUS))?;
        legacy.must(Mode::Direct, map(0, ANONYMOUS))?;

        // The stack ends the window. The two searches began where the mappings below it end, and
        // where those that are far above the program begin.
        let maps = modern.maps()?;
        let [.., highest, stack] = &maps[..] else {
            anyhow::bail!("a process has too few mappings");
        };
        let lowest = legacy
            .maps()?
            .into_iter()
            .find(|line| line.start >= 1 << 44);
        let mut end = stack.end;
        for candidate in [1 << 52, (1 << 56) - page] {
            let last_page = map(candidate - page, ANONYMOUS | libc::MAP_FIXED_NOREPLACE);
            if modern.call(Mode::Trial, last_page)?.is_ok() {
                end = candidate;
            }
        }
        let floor: u64 = fs::read_to_string("/proc/sys/vm/mmap_min_addr")?
            .trim()
            .parse()?;
        let layout = Layout {
            window_end: stack.end,
            top_down_from: highest.end,
            bottom_up_from: lowest.context("no mapping")?.start,
            ..Layout::new(page, floor.max(1).next_multiple_of(page), end)
        };
        let mmu = field(&fs::read_to_string("/proc/cpuinfo")?, "MMU")
            .next()
            .map(String::from);
        let memory = fs::read_to_string("/proc/meminfo")?;
        let huge_page_size = field(&memory, "Hugepagesize").next().and_then(kibibytes);
        Ok(Self {
            layout,
            has_slices: mmu.as_deref() == Some("Hash"),
            huge_page_size,
            stack_guard: STACK_GUARD_PAGES * page,
        })
    }
}

/// Yields the values of the lines `name: value`.
pub fn field<'a>(text: &'a str, name: &'a str) -> impl Iterator<Item = &'a str> {
    let pairs = text.lines().filter_map(|line| line.split_once(':'));
    pairs.filter_map(move |(key, value)| (key.trim() == name).then_some(value.trim()))
}

/// Reads `N kB` as bytes.
pub fn kibibytes(value: &str) -> Option<u64> {
    Some(value.strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
}
