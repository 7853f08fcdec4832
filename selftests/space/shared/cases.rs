// SPDX-License-Identifier: GPL-2.0

//! Cases whose answers are written out, so that they do not rest on the model.

use super::calls::{Call, Kind, Mapping, HUGE, PAGE};
use super::Checked;
use core::ops::Range;
use maple_rs::space::{AddressSpace, Direction, Error, Flat, Layout, Relocate, Request, Target};
use maple_rs::tree::Env;

pub(crate) const READ: Mapping = Mapping::new(Kind::Anonymous, 0);
pub(crate) const WRITE: Mapping = Mapping::new(Kind::Anonymous, 1);
pub(crate) const FILE: Mapping = Mapping::new(Kind::File, 0);
const END: u64 = 4096;

pub(crate) fn empty<E: Env>(flags: E::Flags) -> Result<AddressSpace<Mapping, E>, Error> {
    AddressSpace::new(Layout::new(PAGE, PAGE, END * PAGE), flags)
}

pub(crate) fn fixed(pages: Range<u64>) -> Request {
    Request::new((pages.end - pages.start) * PAGE).at(Target::Fixed(pages.start * PAGE))
}

/// Whether the regions have these first pages, ends and offsets.
fn is<E: Env>(space: &AddressSpace<Mapping, E>, expected: &[(u64, u64, u16)]) -> bool {
    let regions = space.regions().iter(..);
    let regions = regions.map(|it| (it.start() / PAGE, it.end() / PAGE, it.attributes().offset));
    regions.eq(expected.iter().copied()) && space.len() == expected.len()
}

pub(crate) fn protecting_splits_and_merges<E: Env>(flags: E::Flags) -> Checked {
    let mut space = empty::<E>(flags)?;
    space.map(fixed(10..20), &FILE, flags)?;
    space.protect(12 * PAGE, 3 * PAGE, flags, |old| old.with_rights(1))?;
    check!(is(&space, &[(10, 12, 0), (12, 15, 2), (15, 20, 5)]));
    space.protect(11 * PAGE, 8 * PAGE, flags, |old| old.with_rights(0))?;
    check!(is(&space, &[(10, 20, 0)]));

    space.map(fixed(20..22), &FILE, flags)?;
    let mut removed = space.unmap(18 * PAGE, 3 * PAGE, flags)?;
    let removed = removed
        .iter()
        .map(|it| (it.range(), it.attributes().offset));
    check!(removed.eq([(18 * PAGE..20 * PAGE, 8), (20 * PAGE..21 * PAGE, 0)]));
    check!(is(&space, &[(10, 18, 0), (21, 22, 1)]));
    Ok(())
}

pub(crate) fn searches_keep_alignment_and_guard_gaps<E: Env>(flags: E::Flags) -> Checked {
    let mut space = empty::<E>(flags)?;
    space.map(fixed(END - 2..END), &Mapping::new(Kind::Stack, 0), flags)?;
    space.map(fixed(1..2), &Mapping::new(Kind::RisingStack, 0), flags)?;
    let mut room = |request| space.find_room(request, &READ).map(|start| start / PAGE);
    let (down, up) = (
        Request::new(PAGE),
        Request::new(PAGE).searching(Direction::BottomUp),
    );
    check!(room(down) == Ok(END - 6) && room(up) == Ok(4));
    check!(room(down.aligned(16 * PAGE)) == Ok(END - 16) && room(up.aligned(16 * PAGE)) == Ok(16));
    check!(room(down.guarded(5 * PAGE)) == Ok(END - 8) && room(up.guarded(5 * PAGE)) == Ok(7));
    check!(room(down.at(Target::Hint(100 * PAGE + 1))) == Ok(100));
    check!(room(down.at(Target::Hint(3 * PAGE))) == Ok(END - 6));
    check!(room(fixed(3..4)) == Ok(3));
    Ok(())
}

pub(crate) fn remapping_grows_moves_and_shrinks<E: Env>(flags: E::Flags) -> Checked {
    let mut space = empty::<E>(flags)?;
    space.map(fixed(10..20), &FILE, flags)?;
    space.map(fixed(25..26), &READ, flags)?;
    let mut remap = |start, old, new, how| {
        let mapped = space.remap(start * PAGE, old * PAGE, new * PAGE, how, flags);
        mapped.map(|mapped| (mapped.start / PAGE, mapped.removed.len()))
    };
    check!(remap(10, 10, 15, Relocate::Never) == Ok((10, 0)));
    check!(remap(10, 15, 16, Relocate::Never) == Err(Error::NoRoom));
    check!(remap(12, 2, 4, Relocate::IfNeeded) == Ok((END - 4, 0)));
    check!(remap(14, 11, 6, Relocate::Never) == Ok((14, 1)));
    // Two regions move, and what lies under the hole between them stays.
    check!(remap(10, 10, 10, Relocate::To(22 * PAGE)) == Ok((22, 0)));
    check!(is(
        &space,
        &[(22, 24, 0), (25, 26, 0), (26, 32, 4), (END - 4, END, 2)]
    ));
    Ok(())
}

pub(crate) fn the_break_moves_both_ways<E: Env>(flags: E::Flags) -> Checked {
    let mut space = empty::<E>(flags)?;
    space.start_heap(10 * PAGE)?;
    space.map(fixed(20..21), &READ, flags)?;
    space.brk(11 * PAGE + 1, &WRITE, flags)?;
    space.brk(19 * PAGE, &WRITE, flags)?;
    check!(is(&space, &[(10, 19, 0), (20, 21, 0)]));
    check!(space.brk(19 * PAGE + 1, &WRITE, flags).err() == Some(Error::NoRoom));
    check!(space.brk(9 * PAGE, &WRITE, flags).err() == Some(Error::NoRoom));
    let mut removed = space.brk(10 * PAGE + 5, &WRITE, flags)?;
    check!(removed.iter().next().map(|it| it.range()) == Some(11 * PAGE..19 * PAGE));
    check!(space.heap() == (10 * PAGE..10 * PAGE + 5) && is(&space, &[(10, 11, 0), (20, 21, 0)]));
    Ok(())
}

pub(crate) fn a_fork_changes_by_itself<E: Env>(flags: E::Flags) -> Checked {
    let mut parent = empty::<E>(flags)?;
    parent.map(fixed(10..20), &FILE, flags)?;
    parent.map(fixed(30..31), &WRITE, flags)?;
    let mut child = parent.fork(flags)?;
    let choosy = parent.fork_with(Flat, flags, |region| region.attributes() == WRITE)?;
    child.unmap(10 * PAGE, 4 * PAGE, flags)?;
    check!(is(&parent, &[(10, 20, 0), (30, 31, 0)]));
    drop(parent);
    check!(is(&child, &[(14, 20, 4), (30, 31, 0)]) && is(&choosy, &[(30, 31, 0)]));
    Ok(())
}

pub(crate) fn bad_input_gets_linuxs_error_number<E: Env>(flags: E::Flags) -> Checked {
    const EPERM: i32 = 1;
    const ENOMEM: i32 = 12;
    const EACCES: i32 = 13;
    const EFAULT: i32 = 14;
    const EEXIST: i32 = 17;
    const EINVAL: i32 = 22;
    const AT: u64 = 10 * PAGE;
    const fn map(len: u64, target: Target) -> Call {
        Call::Map(Request::new(len).at(target), READ)
    }
    static CALLS: [(Call, i32); 22] = [
        (map(0, Target::Anywhere), EINVAL),
        (map(PAGE, Target::Fixed(AT + 1)), EINVAL),
        (map(u64::MAX, Target::Anywhere), ENOMEM),
        (map(END * PAGE, Target::Anywhere), ENOMEM),
        (map(2 * PAGE, Target::Fixed(!(PAGE - 1))), ENOMEM),
        (map(PAGE, Target::Fixed(0)), EPERM),
        (map(PAGE, Target::FixedNoReplace(AT)), EEXIST),
        (map(PAGE, Target::Anywhere), ENOMEM),
        (Call::Unmap(AT + 1, PAGE), EINVAL),
        (Call::Unmap(AT, 0), EINVAL),
        (Call::Unmap(AT, u64::MAX), EINVAL),
        (Call::Unmap(AT + PAGE, PAGE), ENOMEM),
        (Call::Unmap(8 * HUGE, PAGE), EINVAL),
        (Call::Protect(AT + 1, PAGE, 1), EINVAL),
        (Call::Protect(AT, 11 * PAGE, 1), ENOMEM),
        (Call::Protect(AT, u64::MAX, 1), ENOMEM),
        (Call::Protect(AT, PAGE, 1), ENOMEM),
        (Call::Protect(AT, 10 * PAGE, Mapping::EXECUTE), EACCES),
        (Call::Remap(AT, PAGE, 0, Relocate::Never), EINVAL),
        (Call::Remap(AT, PAGE, PAGE, Relocate::To(AT)), EINVAL),
        (Call::Remap(PAGE, PAGE, 2 * PAGE, Relocate::Never), EFAULT),
        (
            Call::Remap(AT, 11 * PAGE, 12 * PAGE, Relocate::IfNeeded),
            EFAULT,
        ),
    ];
    let mut space = empty::<E>(flags)?;
    space.map(fixed(10..20), &FILE, flags)?;
    space.map(fixed(32..36), &Mapping::new(Kind::Huge, 0), flags)?;
    space.set_max_regions(2);
    for (call, errno) in &CALLS {
        check!(call.run(&mut space, flags).err().map(Error::errno) == Some(*errno));
        check!(is(&space, &[(10, 20, 0), (32, 36, 0)]));
    }
    for (page_size, floor, end) in [(0, 0, PAGE), (3, 0, 9), (PAGE, 1, PAGE), (PAGE, PAGE, PAGE)] {
        let space = AddressSpace::<Mapping, E>::new(Layout::new(page_size, floor, end), flags);
        check!(space.err() == Some(Error::Invalid));
    }
    Ok(())
}

pub(crate) fn the_widest_layout_works_at_both_ends<E: Env>(flags: E::Flags) -> Checked {
    let mut space = AddressSpace::<Mapping, E>::new(Layout::new(1, 0, u64::MAX), flags)?;
    let byte = Request::new(1);
    check!(space.map(byte, &READ, flags)?.start == u64::MAX - 1);
    check!(
        space
            .map(byte.searching(Direction::BottomUp), &READ, flags)?
            .start
            == 0
    );
    space.remap(0, 1, u64::MAX - 1, Relocate::Never, flags)?;
    check!(space.regions().at(0).map(|all| all.range()) == Some(0..u64::MAX));
    check!(space.regions().at(u64::MAX).is_none() && space.regions().after(u64::MAX).is_none());
    check!(space.map(byte, &READ, flags).err() == Some(Error::NoRoom));
    check!(space.remap(5, 1, u64::MAX, Relocate::IfNeeded, flags).err() == Some(Error::NoRoom));
    space.protect(1, u64::MAX - 1, flags, |old| old.with_rights(1))?;
    space.unmap(0, 1, flags)?;
    space.remap(u64::MAX - 1, 1, 1, Relocate::To(0), flags)?;
    check!(space.unmap(0, u64::MAX, flags)?.len() == 1 && space.is_empty());
    Ok(())
}
