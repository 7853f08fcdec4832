// SPDX-License-Identifier: GPL-2.0

//! Seeded random calls, aimed at the places where an address space has something to decide.

use crate::linux::{Kind, Machine, Vma};
use crate::pair::{Call, Pair};
use fastrand::Rng;
use libc::{PROT_EXEC, PROT_NONE, PROT_READ, PROT_WRITE};
use maple_rs::space::{Attributes, Direction, Mask, Region, Relocate, Target};

/// Beyond this many regions, more are removed than made, which keeps a comparison quick.
const CROWD: usize = 50;

pub struct Generator<'a> {
    rng: &'a mut Rng,
    machine: &'a Machine,
    pair: &'a Pair,
    /// The size of the pages that this call is about.
    unit: u64,
    /// Whether stacks may be mapped, which ends the searches for huge pages.
    stacks: bool,
}

impl<'a> Generator<'a> {
    /// Returns the next calls, to be made until one fails.
    ///
    /// None changes a mapping of the subject's own program.
    pub fn next(rng: &'a mut Rng, machine: &'a Machine, pair: &'a Pair, stacks: bool) -> Vec<Call> {
        let huge = machine.huge_page_size.filter(|_| rng.u8(..3) == 0);
        let mut this = Self {
            unit: huge.unwrap_or(machine.layout.page_size),
            rng,
            machine,
            pair,
            stacks,
        };
        loop {
            let call = this.call();
            if this.is_harmless(call) {
                return this.in_steps(call);
            }
        }
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    /// The regions that calls have made.
    fn own(&self) -> impl Iterator<Item = Region<'a, Vma>> {
        let regions = self.pair.space.regions().iter(..);
        regions.filter(|region| !matches!(region.attributes().kind, Kind::Program(_)))
    }

    fn region(&mut self) -> Option<Region<'a, Vma>> {
        self.own().nth(self.rng.usize(..self.own().count().max(1)))
    }

    /// Mostly a range that starts in a region and ends in it or soon after, in its pages.
    fn mapped_range(&mut self) -> (u64, u64) {
        let Some(region) = self.region().filter(|_| self.rng.u8(..5) > 0) else {
            return self.range();
        };
        self.unit = region
            .attributes()
            .page_size()
            .unwrap_or(self.machine.layout.page_size);
        let pages = (region.end() - region.start()) / self.unit;
        let some = self.rng.u64(..pages.min(8));
        let start = region.start() + self.pick(&[0, some, pages - 1 - some]) * self.unit;
        let (len, rest) = (self.len(), region.end() - start);
        (start, self.pick(&[len, len.min(rest), rest, rest + len]))
    }

    /// Mostly near the edge of a region; otherwise near a landmark of the layout.
    fn address(&mut self) -> u64 {
        let (space, layout) = (&self.pair.space, self.pair.space.layout());
        let region = self.region();
        let search = match layout.direction {
            Direction::TopDown => layout.top_down_from - self.rng.u64(..2048) * layout.page_size,
            Direction::BottomUp => layout.bottom_up_from + self.rng.u64(..2048) * layout.page_size,
        };
        let slice = Mask::start_of(self.pick(&[2, 3, 15, 16, 17, 18, 48, 49, 143, 200, 4111]));
        let anchor = match (self.rng.u8(..20), region) {
            (0..=13, Some(region)) => self.pick(&[region.start(), region.start(), region.end()]),
            (14..=16, _) => slice.min(layout.end),
            (17, _) => space.heap().end,
            _ => search,
        };
        let offset = self.pick(&[0, 0, 0, 0, 1, 1, 2, 3, -1, -2, -3, -7]) * self.unit as i64;
        let address = anchor.saturating_add_signed(offset);
        address.clamp(
            layout.floor.next_multiple_of(self.unit),
            layout.end - self.unit,
        ) / self.unit
            * self.unit
    }

    fn len(&mut self) -> u64 {
        let most = self.pick(&[2, 4, 4, 12]);
        self.rng.u64(1..=most) * self.unit - self.pick(&[0, 0, 0, 1])
    }

    /// Returns an address and a length, of which one may be bad.
    fn range(&mut self) -> (u64, u64) {
        let (start, len, end) = (self.address(), self.len(), self.machine.layout.end);
        match self.rng.u8(..50) {
            0 if start + len + self.unit < end => (start + 1, len),
            1 => (start, 0),
            2 => (start, self.pick(&[1 << 63, 0xffff << 48])),
            3 => (end.next_multiple_of(self.unit), len),
            _ => (start, len),
        }
    }

    fn protection(&mut self) -> i32 {
        let (read, write) = (PROT_READ, PROT_READ | PROT_WRITE);
        self.pick(&[read, read, write, write, write, PROT_NONE, read | PROT_EXEC])
    }

    fn map(&mut self) -> Call {
        let ((start, mut len), page) = (self.range(), self.machine.layout.page_size);
        let (hint, fixed) = (Target::Hint(start), Target::Fixed(start));
        let target = self.pick(&[Target::Anywhere, hint, fixed, Target::FixedNoReplace(start)]);
        let stack = Kind::Stack(self.machine.stack_guard);
        let kind = match self.rng.u8(..10) {
            _ if self.unit != page => Kind::Huge(self.unit),
            0..=1 if self.stacks => stack,
            2..=4 => Kind::File,
            _ => Kind::Anonymous,
        };
        if start % self.unit == 0 && self.rng.u8(..12) == 0 {
            // Fills slices or the window. The odd page keeps transparent huge pages out of it.
            // Linux visits each huge page of a range, mapped or not, so those stay few.
            let shifts = [28, 29, 32, 40, 41, 45, 46];
            len = (1 << self.pick(&shifts[..if self.unit == page { 7 } else { 3 }])) + self.unit;
        }
        Call::Map {
            target,
            len,
            kind,
            protection: self.protection(),
            // An offset that follows the address lets files merge.
            offset: if kind == Kind::File {
                start % (1 << 30) / page * page
            } else {
                0
            },
        }
    }

    fn remap(&mut self) -> Call {
        let (start, old) = self.mapped_range();
        let (other, to) = (self.len(), Relocate::To(self.address()));
        // The heap's pages would merge with those of the program, if a search put them there.
        let region = self.pair.space.regions().at(start);
        let free = match region.map(|region| region.attributes().kind) {
            Some(Kind::Heap) => Relocate::Never,
            _ => Relocate::IfNeeded,
        };
        let new = self.pick(&[old, other, other]);
        // A length of zero asks Linux for a second mapping of shared pages.
        Call::Remap(
            start,
            old.max(1),
            new,
            self.pick(&[Relocate::Never, free, free, to, to]),
        )
    }

    fn call(&mut self) -> Call {
        let (space, page) = (&self.pair.space, self.machine.layout.page_size);
        match self.rng.u8(..20) {
            0..=6 if self.own().count() < CROWD => self.map(),
            0..=8 => {
                let (start, len) = self.mapped_range();
                Call::Unmap(start, len)
            }
            9..=12 => {
                let (start, len) = self.mapped_range();
                Call::Protect(start, len, self.protection())
            }
            13..=14 => {
                let near = space.heap().end + self.rng.u64(..7 * page) - 3 * page;
                let near = near.max(space.heap().start);
                Call::Brk(self.pick(&[near, near, near, near, near, page, 1 << 60]))
            }
            _ => self.remap(),
        }
    }

    /// Whether the call stays a page away from the program, and clear of known differences.
    fn is_harmless(&self, call: Call) -> bool {
        let (regions, layout) = (self.pair.space.regions(), self.machine.layout);
        let unit = self.machine.huge_page_size.unwrap_or(0);
        let within = |start: u64, len: u64| regions.iter(start..start.saturating_add(len));
        let is_huge = |kind| matches!(kind, Kind::Huge(_));
        let clear = |start: u64, len: u64, slack: u64| {
            let len = len.saturating_add(3 * layout.page_size + slack);
            let mut near = within(start.saturating_sub(layout.page_size), len);
            !near.any(|region| matches!(region.attributes().kind, Kind::Program(_)))
        };
        match call {
            Call::Map {
                target: Target::Fixed(start),
                len,
                ..
            }
            | Call::Unmap(start, len) => len > layout.end || clear(start, len, 0),
            Call::Protect(start, len, _) => clear(start, len, 0),
            Call::Remap(start, old, new, how) => {
                // Linux rounds up the lengths of a huge region.
                let huge = regions
                    .at(start)
                    .is_some_and(|at| is_huge(at.attributes().kind));
                let slack = if huge { unit } else { 0 };
                let Relocate::To(to) = how else {
                    // A kernel with transparent huge pages would align this if it moved.
                    let aligned = !huge && new > old && new.wrapping_add(1) % (1 << 21) <= 1;
                    return clear(start, old.max(new), slack) && !aligned;
                };
                // It also does so for each huge region among several that it moves at once.
                let mixed = within(start, old).any(|at| is_huge(at.attributes().kind) != huge);
                let ragged = huge && old % unit != 0;
                clear(start, old, slack) && clear(to, new, slack) && !mixed && !ragged
            }
            // Linux keeps the padding for alignment clear of a guard gap as well.
            Call::Map {
                target: Target::Anywhere | Target::Hint(_),
                kind: Kind::Huge(_),
                ..
            } => !within(0, layout.end).any(|at| matches!(at.attributes().kind, Kind::Stack(_))),
            Call::Map { .. } | Call::Brk(_) => true,
        }
    }

    /// Linux clears the target of a move, and cuts its tail, before it looks for empty slices.
    fn in_steps(&self, call: Call) -> Vec<Call> {
        match call {
            Call::Remap(start, old, new, Relocate::To(to)) if self.machine.has_slices => {
                let kept = old.min(new);
                let region = self.pair.space.regions().at(start);
                let single = region.is_some_and(|region| kept <= region.end() - start);
                let cleared = Call::Unmap(to, new);
                let moved = Call::Remap(start, kept, new, Relocate::To(to));
                if single {
                    vec![cleared, moved]
                } else {
                    vec![cleared]
                }
            }
            _ => vec![call],
        }
    }
}
