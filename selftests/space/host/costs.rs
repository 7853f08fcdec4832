// SPDX-License-Identifier: GPL-2.0

//! What calls cost, in walks from the root and in allocations.

use crate::shared::calls::{Call, Generator, Mapping, PAGE};
use crate::shared::cases::{empty, fixed, FILE, READ, WRITE};
use crate::shared::model::Model;
use maple_rs::space::{AddressSpace, Attributes, Direction, Relocate, Request, Target};
use maple_selftests::probe::{counted, failing, live_nodes, pin, Counts, Fail, Probe};

type Space = AddressSpace<Mapping, Probe>;

/// Four pages at every tenth: three levels, with room in each leaf.
fn populated() -> Space {
    let mut space = empty(()).unwrap();
    for page in (5..4000).step_by(5) {
        space.map(fixed(page..page + 4), &FILE, ()).unwrap();
    }
    for page in (5..4000).step_by(10) {
        space.unmap(page * PAGE, 4 * PAGE, ()).unwrap();
    }
    space
}

fn cost(space: &mut Space, call: Call) -> Counts {
    let (outcome, counts) = counted(|| call.run(space, ()));
    assert_eq!(outcome.err(), None, "{call:x?}");
    counts
}

#[test]
fn a_call_inside_a_leaf_walks_once_and_takes_no_node() {
    let (at, page) = (2020 * PAGE, Request::new(PAGE));
    let calls = [
        Call::Map(fixed(2025..2026), READ),
        Call::Map(fixed(2021..2022), READ),
        Call::Map(page, READ),
        Call::Map(page.searching(Direction::BottomUp), READ),
        Call::Map(page.at(Target::Hint(at + 5 * PAGE)), READ),
        Call::Map(page.at(Target::Hint(at)).guarded(PAGE), READ),
        Call::Map(page.at(Target::FixedNoReplace(at + 5 * PAGE)), READ),
        Call::Unmap(at, 4 * PAGE),
        Call::Unmap(at + PAGE, PAGE),
        Call::Protect(at, 4 * PAGE, 1),
        Call::Protect(at + PAGE, PAGE, 1),
        Call::Remap(at, 4 * PAGE, 6 * PAGE, Relocate::Never),
        Call::Remap(at, 4 * PAGE, PAGE, Relocate::Never),
        Call::Remap(at, 4 * PAGE, 20 * PAGE, Relocate::IfNeeded),
        Call::Remap(at + PAGE, PAGE, PAGE, Relocate::To(1025 * PAGE)),
        Call::Remap(at + PAGE, PAGE, PAGE, Relocate::To(at + 5 * PAGE)),
    ];
    for call in calls {
        let counts = cost(&mut populated(), call);
        assert_eq!((counts.walks, counts.nodes), (1, 0), "{call:x?}");
        assert!(counts.values <= 1, "{call:x?}");
    }
}

#[test]
fn a_brk_inside_a_leaf_allocates_nothing() {
    let mut space = populated();
    space.start_heap(2025 * PAGE).unwrap();
    space.brk(2026 * PAGE, &Mapping::HEAP, ()).unwrap();
    for end in [2029, 2027, 2028, 2026] {
        let counts = cost(&mut space, Call::Brk(end * PAGE));
        assert_eq!((counts.walks, counts.nodes, counts.values), (1, 0, 0));
    }
}

#[test]
fn unmapping_one_region_needs_no_memory() {
    let mut space = populated();
    for page in (10..4000).step_by(10) {
        for (start, len) in [(page, 1), (page + 3, 1), (page - 1, 6)] {
            let (removed, _) = failing(Fail::From(0), || space.unmap(start * PAGE, len * PAGE, ()));
            assert_eq!(removed.unwrap().len(), 1);
        }
    }
    assert!(space.is_empty());
}

#[test]
fn the_side_tree_grows_with_the_count_and_not_with_the_addresses() {
    for (regions, nodes) in [(1, 0), (2, 1), (42, 1), (43, 3)] {
        let mut space = populated();
        let removed = space.unmap(1000 * PAGE, regions * 10 * PAGE, ()).unwrap();
        drop(space);
        assert_eq!((removed.len() as u64, live_nodes()), (regions, nodes));
    }
}

/// While a reader holds back the freeing of what a call replaced, every node that the call put to
/// use stays allocated. One that it only reserved would be gone.
#[test]
fn a_call_allocates_no_node_that_it_does_not_use() {
    let (mut structural, mut of_several) = (0, 0);
    for seed in 0..8 {
        let mut generator = Generator::new(seed, 1024);
        let (_, mut space) = Model::<1024>::pair::<Probe>(&mut generator, ()).unwrap();
        for _ in 0..2000 {
            let call = generator.call(space.heap().end);
            let (start, len) = match call {
                Call::Protect(start, len, _) => (start, len),
                Call::Remap(start, len, _, how) if how != Relocate::Never => (start, len),
                _ => (0, 0),
            };
            let (regions, end) = (space.regions(), start.saturating_add(len));
            let several = regions.iter(start..end).count() > 1;
            let inside = regions
                .at(start)
                .is_some_and(|it| it.start() < start && end < it.end());
            let cuts = inside && matches!(call, Call::Remap(..));
            // Several regions are drafted in a tree of their own.
            let draft = if several { 1 + len / PAGE / 7 } else { 0 };

            let (_reader, before) = (pin(), live_nodes());
            let (outcome, counts) = counted(|| call.run(&mut space, ()));
            if outcome.is_ok() && !cuts {
                let kept = (live_nodes() - before) as u64;
                assert!(counts.nodes - kept <= draft, "{call:x?}: {counts:?}");
                structural += usize::from(kept > 0);
                of_several += usize::from(kept > 0 && several);
            }
        }
    }
    assert!(structural > 100 && of_several > 10);
}

#[test]
fn protecting_many_regions_walks_once_and_takes_nodes_in_proportion() {
    let mut space: Space = empty(()).unwrap();
    for page in 1..4000 {
        let mapping = FILE.advance(page % 2 * 8 * PAGE);
        space.map(fixed(page..page + 1), &mapping, ()).unwrap();
    }
    for regions in [30, 300] {
        let counts = cost(&mut space, Call::Protect(regions * PAGE, regions * PAGE, 1));
        assert_eq!((counts.walks, counts.values), (1, regions));
        assert!(counts.nodes <= 12 + regions / 6, "{counts:?}");
    }
}

#[test]
fn calls_that_split_and_merge_nodes_reuse_the_walk() {
    let mut space: Space = empty(()).unwrap();
    space.map(fixed(4000..4001), &WRITE, ()).unwrap();
    let (mut splits, mut moves_that_split) = (0, 0);
    for page in (1..1000).map(|index| index * 389 % 1000 * 2) {
        let counts = cost(&mut space, Call::Map(fixed(page..page + 1), WRITE));
        assert_eq!(counts.walks, 1);
        splits += usize::from(counts.nodes > 0);
    }
    // All regions but one, so that their leaves get sparse and merge.
    for page in (2..2000).step_by(2) {
        let to = Relocate::To((2048 + page) * PAGE);
        let counts = cost(&mut space, Call::Remap(page * PAGE, PAGE, PAGE, to));
        assert!(counts.walks <= 2, "{counts:?}");
        moves_that_split += usize::from(counts.nodes > 0);
    }
    assert!(splits > 50 && moves_that_split > 10);
}
