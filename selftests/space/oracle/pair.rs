// SPDX-License-Identifier: GPL-2.0

//! A real process and an `AddressSpace` that get the same calls, and must stay the same.

use crate::linux::{field, kibibytes, Kind, Machine, Placement, Vma, ANONYMOUS};
use crate::subject::{Line, Mode, Subject, Syscall};
use anyhow::{bail, ensure, Context, Result};
use maple_rs::host::Epoch;
use maple_rs::space::{AddressSpace, Direction, Error, Layout, Relocate, Request, Slices, Target};

const READ_WRITE: i32 = libc::PROT_READ | libc::PROT_WRITE;

#[derive(Clone, Copy, Debug)]
pub enum Call {
    Map {
        target: Target,
        len: u64,
        kind: Kind,
        protection: i32,
        offset: u64,
    },
    Unmap(u64, u64),
    Protect(u64, u64, i32),
    Brk(u64),
    Remap(u64, u64, u64, Relocate),
}

pub struct Pair {
    subject: Subject,
    pub space: AddressSpace<Vma, Epoch, Placement>,
    file: u64,
}

impl Pair {
    /// Starts a subject, and copies the mappings that it is born with.
    pub fn start(machine: &Machine, direction: Direction, max_regions: usize) -> Result<Self> {
        let mut subject = Subject::start(direction == Direction::BottomUp)?;
        let page = machine.layout.page_size;

        // Pages that were touched change what merges, so leave the C library's heap behind a hole.
        let old_end = subject.must(Mode::Direct, (libc::SYS_brk, [0; 6]))?;
        let old_end = old_end.next_multiple_of(page);
        let heap = old_end + 4 * page;
        subject.must(Mode::Direct, (libc::SYS_brk, [heap, 0, 0, 0, 0, 0]))?;
        // Fresh memory serves as an empty string.
        let name = [old_end, 0, 0, 0, 0, 0];
        let file = subject.must(Mode::Direct, (libc::SYS_memfd_create, name))?;
        subject.must(
            Mode::Direct,
            (libc::SYS_munmap, [old_end, 4 * page, 0, 0, 0, 0]),
        )?;

        let layout = Layout {
            direction,
            max_regions,
            ..machine.layout
        };
        let slices = match page {
            4096 => Slices::BASE_4K,
            _ => Slices::BASE_64K,
        };
        let placement = Placement(machine.has_slices.then(|| Box::new(slices)));
        let mut space = AddressSpace::with_policy(layout, placement, ())?;
        space.start_heap(heap)?;
        for line in subject.maps()? {
            let is_stack = line.end == layout.window_end;
            let vma = Vma {
                kind: Kind::Program(if is_stack { machine.stack_guard } else { 0 }),
                rights: line.rights,
                offset: line.offset,
            };
            let request = Request::new(line.end - line.start).at(Target::Fixed(line.start));
            space.map(request, &vma, ())?;
        }
        Ok(Self {
            subject,
            space,
            file,
        })
    }

    /// Makes the call on both sides, compares them, and returns the result.
    pub fn call(&mut self, call: Call) -> Result<Result<u64, Error>> {
        let old_break = self.space.heap().end;
        let ours = self.ours(call);
        // Linux may get halfway through a call that fails, so only a copy makes such a call.
        let mode = if ours.is_ok() {
            Mode::Direct
        } else {
            Mode::Trial
        };
        let linux = self.linux(mode, call)?;
        let expected = match call {
            // The system call reports a failure by returning the old break.
            Call::Brk(_) => Ok(ours.unwrap_or(old_break)),
            _ => ours.map_err(Error::errno),
        };
        if linux != expected {
            let maps = self.subject.read_proc("maps")?;
            maps.lines().for_each(|line| println!("# {line}"));
            bail!("Linux returns {linux:x?}, and AddressSpace {ours:x?}, in hexadecimal");
        }
        self.compare()?;
        Ok(ours)
    }

    /// Goes on with the children of both sides.
    pub fn fork(&mut self) -> Result<()> {
        self.subject.fork()?;
        self.space = self.space.fork(())?;
        self.compare()
    }

    /// Makes the call on the address space alone.
    pub fn ours(&mut self, call: Call) -> Result<u64, Error> {
        let space = &mut self.space;
        match call {
            Call::Map {
                target,
                len,
                kind,
                protection,
                offset,
            } => {
                let vma = Vma::new(kind, protection, offset);
                Ok(space.map(Request::new(len).at(target), &vma, ())?.start)
            }
            Call::Unmap(start, len) => space.unmap(start, len, ()).map(|_| 0),
            Call::Protect(start, len, protection) => {
                let change = |old: &Vma| Ok(Vma::new(old.kind, protection, old.offset));
                space.protect(start, len, (), change).map(|()| 0)
            }
            Call::Brk(to) => space
                .brk(to, &Vma::new(Kind::Heap, READ_WRITE, 0), ())
                .map(|_| to),
            Call::Remap(start, old, new, how) => Ok(space.remap(start, old, new, how, ())?.start),
        }
    }

    /// Makes the call on Linux alone.
    pub fn linux(&mut self, mode: Mode, call: Call) -> Result<Result<u64, i32>> {
        self.subject.call(mode, self.syscall(call))
    }

    fn syscall(&self, call: Call) -> Syscall {
        match call {
            Call::Map {
                target,
                len,
                kind,
                protection,
                offset,
            } => {
                let (address, place) = match target {
                    Target::Anywhere => (0, 0),
                    Target::Hint(hint) => (hint, 0),
                    Target::Fixed(start) => (start, libc::MAP_FIXED),
                    Target::FixedNoReplace(start) => (start, libc::MAP_FIXED_NOREPLACE),
                };
                let flags = match kind {
                    Kind::File => libc::MAP_SHARED,
                    Kind::Stack(_) => ANONYMOUS | libc::MAP_GROWSDOWN,
                    Kind::Huge(_) => ANONYMOUS | libc::MAP_HUGETLB,
                    _ => ANONYMOUS,
                };
                let (protection, flags) = (protection as u64, (place | flags) as u64);
                (
                    libc::SYS_mmap,
                    [address, len, protection, flags, self.file, offset],
                )
            }
            Call::Unmap(start, len) => (libc::SYS_munmap, [start, len, 0, 0, 0, 0]),
            Call::Protect(start, len, to) => (libc::SYS_mprotect, [start, len, to as u64, 0, 0, 0]),
            Call::Brk(to) => (libc::SYS_brk, [to, 0, 0, 0, 0, 0]),
            Call::Remap(start, old, new, how) => {
                let (flags, to) = match how {
                    Relocate::Never => (0, 0),
                    Relocate::IfNeeded => (libc::MREMAP_MAYMOVE, 0),
                    Relocate::To(to) => (libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, to),
                };
                (libc::SYS_mremap, [start, old, new, flags as u64, to, 0])
            }
        }
    }

    fn compare(&self) -> Result<()> {
        let lines = self.space.regions().iter(..).map(|region| Line {
            start: region.start(),
            end: region.end(),
            rights: region.attributes().rights,
            offset: region.attributes().offset,
        });
        let (ours, linux): (Vec<_>, _) = (lines.collect(), self.subject.maps()?);
        if ours != linux {
            let only = |these: &[Line], not: &[Line]| -> Vec<_> {
                these
                    .iter()
                    .filter(|line| !not.contains(line))
                    .cloned()
                    .collect()
            };
            let (ours, linux) = (only(&ours, &linux), only(&linux, &ours));
            bail!("only Linux has {linux:x?}, and only AddressSpace has {ours:x?}");
        }
        Ok(())
    }

    /// Compares the page size of the slice at each region's start with the MMU's.
    pub fn compare_slices(&self) -> Result<()> {
        let Some(slices) = &self.space.policy().0 else {
            return Ok(());
        };
        let smaps = self.subject.read_proc("smaps")?;
        let mut sizes = field(&smaps, "MMUPageSize").map(kibibytes);
        for region in self.space.regions().iter(..) {
            let (start, linux) = (region.start(), sizes.next().context("smaps is short")?);
            let ours = slices.page_size_at(start);
            ensure!(
                ours == linux,
                "pages at {start:#x} are {linux:?} in Linux, and {ours:?} here"
            );
        }
        Ok(())
    }
}
