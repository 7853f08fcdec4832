// SPDX-License-Identifier: GPL-2.0

//! What calls cost, in walks from the root and in allocations.

use crate::shared::calls::{Call, Generator, Mapping, PAGE};
use crate::shared::cases::{empty, fixed, FILE, READ, WRITE};
use crate::shared::model::Model;
use maple_rs::space::{AddressSpace, Direction, Relocate, Request, Target};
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
    for (regions, nodes) in [(1, 0), (2, 1), (14, 1), (15, 3)] {
        let mut space = populated();
        let removed = space.unmap(1000 * PAGE, regions * 10 * PAGE, ()).unwrap();
        drop(space);
        assert_eq!((removed.len() as u64, live_nodes()), (regions, nodes));
    }
}

/// While a reader holds back the freeing of what a call replaced, every node that the call put to
/// use stays allocated. One that it only reserved would be gone.
#[test]
fn a_call_of_one_store_allocates_no_node_that_it_does_not_use() {
    let mut structural = 0;
    for seed in 0..8 {
        let mut generator = Generator::new(seed, 1024);
        let (_, mut space) = Model::<1024>::pair::<Probe>(&mut generator, ()).unwrap();
        for _ in 0..2000 {
            let call = generator.call(space.heap().end);
            let several_stores = match call {
                Call::Protect(start, len, _) => {
                    space
                        .regions()
                        .iter(start..start.saturating_add(len))
                        .count()
                        > 1
                }
                Call::Remap(.., how) => how != Relocate::Never,
                _ => false,
            };
            let (_reader, before) = (pin(), live_nodes());
            let (outcome, counts) = counted(|| call.run(&mut space, ()));
            if outcome.is_ok() && !several_stores {
                assert_eq!(counts.nodes as usize, live_nodes() - before, "{call:x?}");
                structural += usize::from(counts.nodes > 0);
            }
        }
    }
    assert!(structural > 100);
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
