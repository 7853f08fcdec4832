// SPDX-License-Identifier: GPL-2.0

//! Cases for powerpc's slices, whose answers are written out.

use super::Checked;
use maple_rs::space::{AddressSpace, Attributes, Direction, Error, Layout, Mask, Relocate};
use maple_rs::space::{Request, Slices, Target};
use maple_rs::tree::Env;

pub(crate) const BASE: u64 = 1 << 16;
pub(crate) const HUGE: u64 = 1 << 24;
pub(crate) const GIANT: u64 = 1 << 34;
pub(crate) const LOW: u64 = 1 << 28;
pub(crate) const HIGH: u64 = 1 << 40;
const WINDOW: u64 = 128 * HIGH;

/// A process on powerpc with 64 KiB pages.
pub(crate) const LAYOUT: Layout = Layout {
    window_end: WINDOW,
    bottom_up_from: WINDOW / 4,
    top_down_from: WINDOW - LOW,
    ..Layout::new(BASE, BASE, Mask::END)
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PageSize(pub(crate) u64);

impl Attributes for PageSize {
    fn page_size(&self) -> Option<u64> {
        (self.0 != BASE).then_some(self.0)
    }
}

struct Process<'a, E: Env>(AddressSpace<PageSize, E, &'a mut Slices>, E::Flags);

impl<'a, E: Env> Process<'a, E> {
    fn new(slices: &'a mut Slices, flags: E::Flags) -> Result<Self, Error> {
        Ok(Self(
            AddressSpace::with_policy(LAYOUT, slices, flags)?,
            flags,
        ))
    }

    fn map(&mut self, request: Request, size: u64) -> Result<u64, Error> {
        Ok(self.0.map(request, &PageSize(size), self.1)?.start)
    }

    fn page(&mut self, target: Target, size: u64) -> Result<u64, Error> {
        self.map(Request::new(size).at(target), size)
    }

    fn size_at(&self, address: u64) -> u64 {
        self.0.policy().page_size_at(address).unwrap_or(0)
    }
}

pub(crate) fn a_search_converts_only_the_slices_it_uses<E: Env>(
    slices: &mut Slices,
    flags: E::Flags,
) -> Checked {
    let mut process = Process::<E>::new(slices, flags)?;
    check!(process.page(Target::Anywhere, BASE) == Ok(WINDOW - LOW - BASE));
    check!(process.page(Target::Anywhere, HUGE) == Ok(127 * HIGH - HUGE));
    check!(process.page(Target::Anywhere, HUGE) == Ok(127 * HIGH - 2 * HUGE));
    let upward = Request::new(HIGH + GIANT).searching(Direction::BottomUp);
    check!(process.map(upward, GIANT) == Ok(32 * HIGH));
    let sizes = [31, 32, 33, 34, 125, 126, 127].map(|slice| process.size_at(slice * HIGH));
    check!(sizes == [BASE, GIANT, GIANT, BASE, BASE, HUGE, BASE]);
    // Too long for the top slice, and the one below is taken.
    check!(process.map(Request::new(HIGH), BASE) == Ok(125 * HIGH));
    check!(process.page(Target::Anywhere, 1 << 21) == Err(Error::Invalid));
    Ok(())
}

pub(crate) fn a_named_address_needs_its_slices_free<E: Env>(
    slices: &mut Slices,
    flags: E::Flags,
) -> Checked {
    let mut process = Process::<E>::new(slices, flags)?;
    process.page(Target::Fixed(LOW), BASE)?;
    process.page(Target::Fixed(16 * LOW), BASE)?;
    check!(process.page(Target::Fixed(LOW + HUGE), HUGE) == Err(Error::SliceInUse));
    check!(process.page(Target::Fixed(HIGH - HUGE), HUGE) == Err(Error::SliceInUse));
    check!(process.page(Target::Fixed(2 * LOW + BASE), HUGE) == Err(Error::Invalid));
    check!(process.size_at(2 * LOW) == BASE);

    check!(process.page(Target::Hint(2 * LOW + BASE), HUGE) == Ok(2 * LOW + HUGE));
    let sizes = [0, LOW, 2 * LOW, 15 * LOW, 16 * LOW, HIGH].map(|at| process.size_at(at));
    check!(sizes == [HUGE, BASE, HUGE, HUGE, BASE, HUGE]);
    check!(process.page(Target::Hint(2 * LOW), BASE) == Ok(HIGH - BASE));

    // A region grows into the next slice only once that is empty.
    let grown = process
        .0
        .remap(LOW, BASE, LOW + BASE, Relocate::Never, flags);
    check!(grown.err() == Some(Error::NoRoom));
    process.0.unmap(2 * LOW, LOW, flags)?;
    process
        .0
        .remap(LOW, BASE, LOW + BASE, Relocate::Never, flags)?;
    check!(process.size_at(2 * LOW) == BASE);
    Ok(())
}

pub(crate) fn only_a_high_address_raises_the_limit<E: Env>(
    slices: &mut Slices,
    flags: E::Flags,
) -> Checked {
    let mut process = Process::<E>::new(slices, flags)?;
    process.page(Target::Fixed(HIGH), HUGE)?;
    check!(process.map(Request::new(WINDOW), BASE) == Err(Error::NoRoom));
    check!(process.page(Target::Fixed(Mask::END), BASE) == Err(Error::NoRoom));
    check!(process.0.policy().limit() == WINDOW && process.size_at(WINDOW) == 0);

    // What was converted ends at the old limit.
    check!(process.0.policy_mut().raise_limit(2 * WINDOW) == Ok(()));
    check!(process.size_at(WINDOW - 1) == HUGE && process.size_at(WINDOW) == BASE);
    check!(process.0.policy_mut().raise_limit(Mask::END + 1) == Err(Error::NoRoom));

    check!(process.page(Target::Hint(4 * WINDOW), BASE) == Ok(4 * WINDOW));
    check!(process.0.policy().limit() == Mask::END);
    check!(process.page(Target::Hint(4 * WINDOW), BASE) == Ok(Mask::END - LOW - BASE));
    check!(process.page(Target::Anywhere, BASE) == Ok(WINDOW - LOW - BASE));
    Ok(())
}

pub(crate) fn a_refused_call_converts_nothing<E: Env>(
    slices: &mut Slices,
    flags: E::Flags,
) -> Checked {
    let mut process = Process::<E>::new(slices, flags)?;
    process.page(Target::Fixed(LOW), BASE)?;
    check!(process
        .0
        .find_room(Request::new(HUGE), &PageSize(HUGE))
        .is_ok());
    process.0.set_max_regions(1);
    check!(process.page(Target::Fixed(WINDOW), HUGE) == Err(Error::TooManyRegions));
    process.page(Target::Fixed(LOW + BASE), BASE)?;
    check!(process.0.policy().limit() == WINDOW);
    check!((0..144).all(|slice| process.size_at(Mask::start_of(slice)) == BASE));
    Ok(())
}
