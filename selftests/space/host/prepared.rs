// SPDX-License-Identifier: GPL-2.0

//! Calls in two steps, and calls inside a window.

use crate::shared::calls::{Call, Generator, Kind, Mapping, Outcome, PAGE};
use crate::shared::cases::fixed;
use crate::shared::model::Model;
use crate::shared::Checked;
use crate::Deep;
use maple_rs::space::{AddressSpace, Attributes, Direction, Error, Flat, Layout, Mapped, Mask};
use maple_rs::space::{Prepared, Relocate, Removed, Request, Slices, Target};
use maple_selftests::model::Source;
use maple_selftests::probe::{audited, counted, failing, live_nodes, Fail};
use maple_selftests::run::seeds;

const PAGES: usize = 256;

type Space = AddressSpace<Mapping, Deep>;

/// Prepares while allocations fail, and commits if told to. A cancelled call gives `None`.
fn in_two_steps(space: &mut Space, call: Call, fail: Fail, commits: bool) -> Option<Outcome<Deep>> {
    fn finish<'a, R>(
        (fail, commits): (Fail, bool),
        prepare: impl FnOnce() -> Result<Prepared<'a, Mapping, Deep, Flat, R>, Error>,
    ) -> Option<Result<R, Error>> {
        let prepared = match failing(fail, prepare).0 {
            Ok(prepared) => commits.then_some(prepared)?,
            Err(error) => return Some(Err(error)),
        };
        let (outcome, counts) = counted(|| audited(|| prepared.commit()));
        assert_eq!((counts.nodes, counts.values), (0, 0), "a commit allocates");
        Some(Ok(outcome))
    }
    let (how, mapped) = ((fail, commits), |mapped: Mapped<_, _>| {
        (mapped.start, mapped.removed)
    });
    Some(match call {
        Call::Map(request, mapping) => {
            finish(how, || space.prepare_map(request, &mapping, ()))?.map(mapped)
        }
        Call::Remap(start, old, new, to) => {
            finish(how, || space.prepare_remap(start, old, new, to, ()))?.map(mapped)
        }
        Call::Unmap(start, len) => {
            finish(how, || space.prepare_unmap(start, len, ()))?.map(|gone| (0, gone))
        }
        Call::Brk(to) => {
            finish(how, || space.prepare_brk(to, &Mapping::HEAP, ()))?.map(|gone| (0, gone))
        }
        Call::Protect(start, len, rights) => {
            let change = |old: &Mapping| old.with_rights(rights);
            finish(how, || space.prepare_protect(start, len, (), change))?
                .map(|()| (0, Removed::default()))
        }
    })
}

fn cancel_then_commit(model: &mut Model<PAGES>, space: &mut Space, call: Call) -> Checked {
    drop(in_two_steps(space, call, Fail::Never, false));
    for allowed in 0.. {
        model.equals(space)?;
        match in_two_steps(space, call, Fail::From(allowed), true).unwrap() {
            Err(Error::NoMemory) => {}
            outcome => {
                model.follow(&call, outcome)?;
                break;
            }
        }
    }
    model.equals(space)
}

#[test]
fn prepared_calls_agree_with_the_model_and_commit_without_allocating() {
    seeds(4, |rng| {
        let mut generator = Generator::new(rng.0, PAGES);
        let (mut model, mut space) = Model::<PAGES>::pair::<Deep>(&mut generator, ()).unwrap();
        for step in 0..600 {
            let call = generator.call(model.heap.end);
            cancel_then_commit(&mut model, &mut space, call)
                .unwrap_or_else(|failure| panic!("step {step}: {call:x?}: {failure:?}"));
        }
    });
}

/// The move lands on both sides of many regions, so it has several writes.
#[test]
fn a_long_move_is_prepared_and_commits_leave_no_sparse_nodes_for_good() -> Checked {
    let layout = Layout::new(PAGE, 0, PAGES as u64 * PAGE);
    let (mut model, mut space) = (Model::new(layout, 0), Space::new(layout, ())?);
    for page in (128..240).chain([0, 41, 100]) {
        let call = Call::Map(fixed(page..page + 1), Mapping::new(Kind::Device, 0));
        cancel_then_commit(&mut model, &mut space, call)?;
    }
    let call = Call::Remap(0, 110 * PAGE, 110 * PAGE, Relocate::To(130 * PAGE));
    cancel_then_commit(&mut model, &mut space, call)?;
    let full = live_nodes();
    for page in (128..240).filter(|page| page % 16 != 0) {
        cancel_then_commit(&mut model, &mut space, Call::Unmap(page * PAGE, PAGE))?;
    }
    assert!(
        space.len() == 7 && live_nodes() * 5 < full,
        "{} of {full}",
        live_nodes()
    );
    Ok(())
}

#[derive(Clone, PartialEq)]
struct Huge;

impl Attributes for Huge {
    fn page_size(&self) -> Option<u64> {
        Some(16 << 20)
    }
}

#[test]
fn slices_are_converted_at_the_commit_and_inside_the_window() -> Result<(), Error> {
    let layout = Layout::new(1 << 16, 0, Mask::END);
    let mut space =
        AddressSpace::<_, Deep, _>::with_policy(layout, Box::new(Slices::BASE_64K), ())?;
    let (request, window, top) = (Request::new(1), 1 << 30..1 << 31, (1 << 31) - (16 << 20));
    assert_eq!(
        space
            .prepare_map_within(request, window.clone(), &Huge, ())?
            .outcome()
            .start,
        top
    );
    assert_eq!(space.policy().page_size_at(top), Some(1 << 16));
    space
        .prepare_map_within(request, window, &Huge, ())?
        .commit();
    assert_eq!(space.policy().page_size_at(top), Some(16 << 20));
    assert_eq!(space.policy().page_size_at(1 << 31), Some(1 << 16));
    Ok(())
}

/// The layout's own searches start in the middle, and stop short of the end.
#[test]
fn a_window_gets_its_first_fit_wherever_the_layout_would_search() {
    seeds(4, |rng| {
        let layout = Layout {
            window_end: 200 * PAGE,
            bottom_up_from: 100 * PAGE,
            top_down_from: 100 * PAGE,
            ..Layout::new(PAGE, 4 * PAGE, 250 * PAGE)
        };
        let (mut space, mapping) = (
            Space::new(layout, ()).unwrap(),
            Mapping::new(Kind::Device, 0),
        );
        for _ in 0..400 {
            let (start, len) = (rng.below(260 * PAGE), (1 + rng.below(3)) * PAGE);
            let (window, align) = (
                start..start + 1 + rng.below(40 * PAGE),
                rng.pick([PAGE, 4 * PAGE]),
            );
            let fits = |&at: &u64| {
                let inside = window.start <= at && at + len <= window.end.min(layout.end);
                inside && at % align == 0 && space.regions().first_in(at..at + len).is_none()
            };
            let mut free = (4..250).map(|page| page * PAGE).filter(fits);
            let (direction, expected) = match rng.one_in(2) {
                true => (Direction::BottomUp, free.next()),
                false => (Direction::TopDown, free.next_back()),
            };
            let request = Request::new(len).aligned(align).searching(direction);
            assert_eq!(
                space
                    .find_room_within(request, window.clone(), &mapping)
                    .ok(),
                expected
            );
            let mapped = space.map_within(request, window, &mapping, ());
            assert_eq!(
                mapped.map(|mapped| mapped.start),
                expected.ok_or(Error::NoRoom)
            );
            space.unmap(rng.below(249) * PAGE, 2 * PAGE, ()).unwrap();
        }
    });
}

#[test]
fn a_named_address_must_lie_in_the_window() -> Result<(), Error> {
    let mut space = Space::new(Layout::new(PAGE, 2 * PAGE, 100 * PAGE), ())?;
    for (target, expected) in [
        (Target::Fixed(12 * PAGE), Ok(12)),
        (Target::Fixed(9 * PAGE), Err(Error::NoRoom)),
        (Target::FixedNoReplace(19 * PAGE), Err(Error::NoRoom)),
        (Target::Fixed(PAGE), Err(Error::BelowFloor)),
        (Target::Hint(12 * PAGE), Ok(12)),
        (Target::Hint(5 * PAGE), Ok(10)),
        (Target::Hint(50 * PAGE), Ok(18)),
    ] {
        let found = space.find_room_within(
            Request::new(2 * PAGE).at(target),
            10 * PAGE..20 * PAGE,
            &Mapping::HEAP,
        );
        assert_eq!(found.map(|start| start / PAGE), expected, "{target:x?}");
    }
    for (window, error) in [
        (PAGE..PAGE, Error::Invalid),
        (u64::MAX - 1..u64::MAX, Error::NoRoom),
    ] {
        assert_eq!(
            space.find_room_within(Request::new(1), window, &Mapping::HEAP),
            Err(error)
        );
    }
    Ok(())
}
