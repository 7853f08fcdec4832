// SPDX-License-Identifier: GPL-2.0

//! No call reads more than a logarithm of the tree, whatever was mapped before.

use crate::shared::calls::{Kind, Mapping, PAGE};
use crate::shared::cases::{fixed, READ};
use maple_rs::space::{
    AddressSpace, Attributes, Direction, Layout, Padding, Policy, Relocate, Request, Target,
};
use maple_selftests::costs::{assert_bounded, runs, Worst};
use maple_selftests::model::{Rng, Source};
use maple_selftests::probe::{audited, counted, failing, Fail, Probe};
use maple_selftests::{run::seeds, watched::Watched};
use std::cell::Cell;

type Space<P = maple_rs::space::Flat> = AddressSpace<Mapping, Probe<15, Watched>, P>;

const DEVICE: Mapping = Mapping::new(Kind::Device, 0);
const STACK: Mapping = Mapping::new(Kind::Stack, 0);
const RISING: Mapping = Mapping::new(Kind::RisingStack, 0);
const HUGE: u64 = 512 * PAGE;

const LAYOUT: Layout = Layout {
    max_regions: usize::MAX,
    ..Layout::new(PAGE, PAGE, 1 << 47)
};

/// Maps `count` regions that each leave a hole which is large enough for the next, but will not do.
fn series<P: Policy>(
    space: &mut Space<P>,
    (name, request, mappings): (&'static str, Request, [Mapping; 2]),
    count: u64,
    worst: &mut Worst,
) {
    for (_, mapping) in (0..count).zip(mappings.iter().cycle()) {
        worst
            .call(name, || space.map(request, mapping, ()))
            .unwrap();
    }
    assert_eq!(space.len() as u64, count);
}

#[test]
fn a_series_of_searches_does_not_try_the_earlier_holes() {
    let (page, up) = (Request::new(PAGE), Direction::BottomUp);
    let kinds = [
        ("aligned", page.aligned(HUGE), [DEVICE; 2]),
        ("guarded", page.guarded(2 * PAGE), [DEVICE; 2]),
        ("stacks", page, [STACK, Mapping::new(Kind::Stack, 1)]),
        ("guarded stacks", page.guarded(9 * PAGE), [STACK, RISING]),
        (
            "all",
            Request::new(3 * PAGE).aligned(HUGE).guarded(PAGE),
            [STACK, DEVICE],
        ),
    ];
    assert_bounded(|entries, worst| {
        for (name, request, mappings) in kinds {
            for request in [request, request.searching(up)] {
                let mut space = Space::new(LAYOUT, ()).unwrap();
                series(&mut space, (name, request, mappings), entries / 10, worst);
            }
        }
    });
}

/// As in Linux, a guard gap counts beyond its neighbour if the search has tried the hole beside it.
#[test]
fn a_search_passes_over_a_guard_gap_that_reaches_beyond_a_neighbour() {
    let mut space = filled(100);
    for page in (400..=416).step_by(8) {
        space.unmap(page * PAGE, 4 * PAGE, ()).unwrap();
    }
    space.map(fixed(410..411), &DEVICE, ()).unwrap();
    space.map(fixed(412..1 << 35), &STACK, ()).unwrap();
    for (pages, start) in [(1, 408), (2, 408)] {
        let found = space.find_room(Request::new(pages * PAGE), &READ);
        assert_eq!(found, Ok(start * PAGE));
    }
}

/// Has a guard gap that changes, as a stack's does with `stack_guard_gap`.
#[derive(Clone, PartialEq)]
struct Tunable<const CACHED: bool>;

thread_local!(static GUARD: Cell<u64> = const { Cell::new(4) });

impl<const CACHED: bool> Attributes for Tunable<CACHED> {
    const CACHE_GUARDS: bool = CACHED;

    fn guard_below(&self) -> u64 {
        GUARD.get() * PAGE
    }
}

/// Leaves holes of four pages, and checks where two more go as the guard gap changes.
fn tune<const CACHED: bool>(steps: &[(u64, bool, u64)]) {
    let mut space = AddressSpace::<Tunable<CACHED>, Probe>::new(LAYOUT, ()).unwrap();
    for page in (0..1000).map(|i| 8 * i + 1) {
        space.map(fixed(page..page + 4), &Tunable, ()).unwrap();
    }
    let request = Request::new(2 * PAGE).searching(Direction::BottomUp);
    for &(guard, tell, start) in steps {
        GUARD.set(guard);
        if tell {
            space.guards_changed();
        }
        let found = space.find_room_within(request, 4000 * PAGE..LAYOUT.end, &Tunable);
        assert_eq!(found, Ok(start * PAGE));
    }
}

#[test]
fn a_guard_gap_may_change_while_its_region_is_mapped() {
    tune::<false>(&[(4, false, 7997), (2, false, 4005), (3, false, 7997)]);
}

#[test]
fn a_cached_guard_gap_shrinks_once_the_space_is_told_and_grows_at_once() {
    tune::<true>(&[(4, false, 7997), (2, true, 4005), (4, false, 7997)]);
}

/// A [`Mapping`] as the default of [`Attributes::CACHE_GUARDS`] has it.
#[derive(Clone, PartialEq)]
struct Uncached(Mapping);

impl Attributes for Uncached {
    fn guard_below(&self) -> u64 {
        self.0.guard_below()
    }

    fn guard_above(&self) -> u64 {
        self.0.guard_above()
    }

    fn merges_with(&self, len: u64, next: &Self) -> bool {
        self.0.merges_with(len, &next.0)
    }
}

#[test]
fn searches_find_the_same_whether_guard_gaps_are_cached_or_not() {
    seeds(20, |rng| {
        let layout = Layout::new(PAGE, PAGE, 400 * PAGE);
        let mut cached = AddressSpace::<Mapping, crate::Deep>::new(layout, ()).unwrap();
        let mut live = AddressSpace::<Uncached, crate::Deep>::new(layout, ()).unwrap();
        for _ in 0..1000 {
            let (at, len) = ((1 + rng.below(390)) * PAGE, (1 + rng.below(3)) * PAGE);
            let request =
                Request::new(len).searching(rng.pick([Direction::BottomUp, Direction::TopDown]));
            let request = rng.pick([
                request,
                request.guarded(PAGE),
                request.at(Target::Fixed(at)),
            ]);
            let mapping = rng.pick([DEVICE, STACK, RISING]);
            let expected = cached.map(request, &mapping, ()).map(|it| it.start);
            let found = audited(|| live.map(request, &Uncached(mapping), ()));
            assert_eq!(found.map(|it| it.start), expected, "{request:x?}");
            let at = (1 + rng.below(390)) * PAGE;
            cached.unmap(at, 2 * len, ()).unwrap();
            live.unmap(at, 2 * len, ()).unwrap();
        }
    });
}

#[test]
fn a_guarded_request_needs_no_cache_where_no_region_has_a_guard_gap() {
    assert_bounded(|entries, worst| {
        let mut space = AddressSpace::<Uncached, Probe<15, Watched>>::new(LAYOUT, ()).unwrap();
        for _ in 0..entries / 10 {
            let request = Request::new(PAGE).guarded(2 * PAGE);
            let mapped = worst.call("map", || space.map(request, &Uncached(DEVICE), ()));
            mapped.unwrap();
        }
    });
}

/// Each hole is large, and has one aligned page: an exact search for three has to try them all.
#[test]
fn a_padding_search_is_bounded_where_an_exact_one_is_not() {
    assert_bounded(|entries, worst| {
        let mut space = Space::with_policy(LAYOUT, Padding, ()).unwrap();
        for page in (1..=entries / 10).map(|i| 512 * i + 1) {
            space.map(fixed(page..page + 1), &DEVICE, ()).unwrap();
        }
        let request = Request::new(3 * PAGE).aligned(HUGE);
        let above = (entries / 10 + 1) * HUGE;
        for (from, start) in [
            (Direction::BottomUp, above),
            (Direction::TopDown, LAYOUT.end - HUGE),
        ] {
            let found = worst.call("find_room", || {
                space.find_room(request.searching(from), &READ)
            });
            assert_eq!(found, Ok(start));
        }
    });
}

/// Each hole has room for the page beside one guard gap, but not between the request's two guards.
#[test]
fn a_padding_search_is_bounded_among_guard_gaps_of_different_sizes() {
    assert_bounded(|entries, worst| {
        let mut space = Space::with_policy(LAYOUT, Padding, ()).unwrap();
        space.map(fixed(1..2), &RISING, ()).unwrap();
        for page in (1..=entries / 10).map(|i| 9 * i + 1) {
            space.map(fixed(page..page + 1), &STACK, ()).unwrap();
        }
        let request = Request::new(PAGE).guarded(4 * PAGE);
        let found = worst.call("find_room", || {
            space.find_room(request.searching(Direction::BottomUp), &READ)
        });
        assert_eq!(found, Ok((9 * (entries / 10) + 6) * PAGE));
    });
}

/// The guard gap then reaches beyond the region's remainder, which changes the next leaf's holes.
#[test]
fn splitting_the_region_below_a_guard_gap_keeps_the_tree_valid() {
    // One of these is the last of its leaf.
    for nth in 20..50 {
        let (mut space, page) = (filled(100), 8 * nth);
        space.unmap((page - 8) * PAGE, 20 * PAGE, ()).unwrap();
        space.map(fixed(page + 8..page + 12), &STACK, ()).unwrap();
        space.map(fixed(page..page + 7), &READ, ()).unwrap();
        let lower = Mapping::new(Kind::Device, 1);
        audited(|| space.map(fixed(page..page + 6), &lower, ())).unwrap();
    }
}

/// Four pages at every eighth, from page 8 on.
fn filled(entries: u64) -> Space {
    let mut space = Space::new(LAYOUT, ()).unwrap();
    for page in (1..=entries).map(|i| 8 * i) {
        space.map(fixed(page..page + 4), &DEVICE, ()).unwrap();
    }
    space
}

#[test]
fn a_move_leaves_alone_the_regions_that_it_lands_around() {
    assert_bounded(|entries, worst| {
        let (mut space, source, len) = (filled(entries), 1 << 30, 8 * entries + 16);
        for page in [source, source + len - 1] {
            space.map(fixed(page..page + 1), &READ, ()).unwrap();
        }
        let remap = || {
            space.remap(
                source * PAGE,
                len * PAGE,
                len * PAGE,
                Relocate::To(PAGE),
                (),
            )
        };
        let (moved, counts) = counted(|| worst.call("remap", remap));
        assert!(
            moved.unwrap().removed.is_empty() && counts.nodes < 100,
            "{counts:?}"
        );
        assert_eq!(space.len() as u64, entries + 2);
        assert!(space
            .regions()
            .at(PAGE)
            .and(space.regions().at(len * PAGE))
            .is_some());
    });
}

fn call(space: &mut Space, at: u64, rng: &mut Rng, worst: &mut Worst) {
    let regions = space.regions();
    worst.call("at", || regions.at(at).is_some());
    worst.call("after", || regions.after(at).is_some());
    worst.call("before", || regions.before(at).is_some());
    worst.call("first_in", || regions.first_in(at..).is_some());
    let mut onward = regions.iter(at..);
    (0..20).for_each(|_| _ = worst.call("iter", || onward.next()));
    drop(onward);

    let request = Request::new(rng.pick([1, 5, 64]) * PAGE).searching(Direction::BottomUp);
    let request = rng.pick([
        request,
        request.guarded(2 * PAGE),
        request.at(Target::Hint(at)),
    ]);
    let how = rng.pick([
        Relocate::Never,
        Relocate::IfNeeded,
        Relocate::To(at + 64 * PAGE),
    ]);
    let len = rng.pick([1, 4, 20]) * PAGE;
    worst.call("find_room", || space.find_room(request, &READ).is_ok());
    match rng.below(6) {
        0 => worst.call("map", || space.map(request, &STACK, ()).is_ok()),
        1 => {
            let request = Request::new(len).at(Target::Fixed(at));
            worst.call("map, fixed", || space.map(request, &READ, ()).is_ok())
        }
        2 => worst.call("unmap", || space.unmap(at, len, ()).is_ok()),
        3 => worst.call("protect", || {
            space
                .protect(at + PAGE, PAGE, (), |old| old.with_rights(1))
                .is_ok()
        }),
        4 => worst.call("remap", || space.remap(at, 4 * PAGE, len, how, ()).is_ok()),
        _ => {
            space.start_heap(at + 4 * PAGE).unwrap();
            let mut brk = |pages| space.brk(at + pages * PAGE, &Mapping::HEAP, ()).is_ok();
            worst.call("brk", || brk(6)) && worst.call("brk", || brk(5))
        }
    };
}

/// A copy of a space that was [`filled`], with nearly all leaves empty.
fn drained(source: &Space, entries: u64) -> Space {
    let mut space = source.fork(()).unwrap();
    failing(Fail::From(0), || {
        for page in (40..entries - 40).map(|i| 8 * i) {
            space.unmap(page * PAGE, 4 * PAGE, ()).unwrap();
        }
    });
    space
}

#[test]
fn a_call_across_empty_leaves_does_not_pay_for_them() {
    assert_bounded(|entries, worst| {
        let (source, end) = (filled(entries), 8 * (entries - 40));
        let mut space = drained(&source, entries);
        assert!(worst.call("map", || space.map(fixed(8 * 40..end), &READ, ()).is_ok()));
        let mut space = drained(&source, entries);
        assert!(worst.call("unmap", || {
            space
                .unmap(8 * 39 * PAGE, (end - 8 * 38) * PAGE, ())
                .is_ok()
        }));
    });
}

#[test]
fn no_call_of_an_address_space_costs_more_than_a_logarithm() {
    seeds(1, |rng| {
        assert_bounded(|entries, worst| {
            let source = filled(entries);
            let cases =
                Vec::from_iter([(false, false), (false, true), (true, false), (true, true)]);
            for (steps, &(is_drained, starved)) in
                runs(entries, 400).flat_map(|steps| cases.iter().map(move |case| (steps, case)))
            {
                let mut space = match is_drained {
                    true => drained(&source, entries),
                    false => source.fork(()).unwrap(),
                };
                worst.starved = starved;
                for step in 0..steps {
                    let region = if step < 4 { 39 } else { 1 + rng.below(entries) };
                    call(&mut space, 8 * region * PAGE, rng, worst);
                }
            }
        });
    });
}
