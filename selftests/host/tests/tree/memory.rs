// SPDX-License-Identifier: GPL-2.0

//! What the tree allocates, and what it does when it cannot.

use maple_rs::tree::{Builder, Error, Reservation, Tree, Writer};
use maple_selftests::{
    model::{Fill, Habit, Op, Outcome, Rng, Sample, Source},
    probe::{self, counted, failing, Fail, Probe},
    run::{apply, assert_agrees, assert_nothing_left, keyed, operate, seeds, Judge},
    token::Token,
};

fn fail_each_allocation<const FANOUT: usize>(rng: &mut Rng, target: usize) {
    let mut tree = Tree::<Token, Probe<FANOUT>>::with_readers();
    let mut refusals = 0;
    operate(
        rng,
        &mut keyed(&mut tree),
        target,
        10 * target,
        |op, judge, writer, rng| {
            let fail = rng.pick([Fail::Only, Fail::From]);
            for nth in 0.. {
                drop(writer.take_reservation());
                if apply(op, fail(nth), judge, writer) == Outcome::Done {
                    break;
                }
                refusals += 1;
            }
        },
    );
    assert!(refusals > 0);
}

#[test]
fn each_failed_allocation_changes_nothing_and_hands_the_value_back() {
    seeds(15, |rng| fail_each_allocation::<4>(rng, 60));
    seeds(3, |rng| fail_each_allocation::<15>(rng, 300));
}

fn empty_without_memory<const FANOUT: usize>(rng: &mut Rng, target: usize) {
    let mut tree = Tree::<Token, Probe<FANOUT>>::with_readers();
    let mut judge = operate(
        rng,
        &mut keyed(&mut tree),
        target,
        6 * target,
        |op, judge, writer, _| {
            judge.apply(op, writer, ()).unwrap();
        },
    );
    let mut writer = tree.write();
    while !judge.model.items().is_empty() {
        let items = judge.model.items();
        let rank = rng.below(items.len() as u64) as usize;
        let (first, last) = (
            items[rank].0,
            items[(rank + rng.below(20) as usize).min(items.len() - 1)].0,
        );
        let op = rng.pick([
            Op::Erase(first),
            Op::Erase(last),
            Op::Erase(first),
            Op::Drain(first, last),
        ]);
        assert_eq!(
            apply(op, Fail::From(0), &mut judge, &mut writer),
            Outcome::Done
        );
    }
    assert_eq!(probe::live_nodes(), 0);
}

#[test]
fn erasing_and_draining_empty_a_tree_with_no_memory_at_all() {
    seeds(40, |rng| empty_without_memory::<4>(rng, 80));
    seeds(6, |rng| empty_without_memory::<15>(rng, 500));
}

fn preallocate<const FANOUT: usize>(rng: &mut Rng, target: usize) {
    let mut tree = Tree::<Token, Probe<FANOUT>>::with_readers();
    operate(
        rng,
        &mut keyed(&mut tree),
        target,
        10 * target,
        |op, judge, writer, rng| {
            let (Op::Set(first, last, fill) | Op::Prepare(first, last, fill, _)) = op else {
                judge.apply(op, writer, ()).unwrap();
                return;
            };
            if first > last || judge.model.is_full() {
                return;
            }
            drop(writer.take_reservation());
            let value = (fill == Fill::Value).then(|| rng.below(1000));
            let (prepared, counts) = counted(|| match value {
                Some(value) => writer
                    .prepare_store(first..=last, Token::new(value), ())
                    .unwrap(),
                None => writer.prepare_clear(first..=last, ()).unwrap(),
            });
            assert_eq!(counts.nodes, prepared.nodes() as u64);
            failing(Fail::From(0), || prepared.commit(drop));
            assert_eq!(writer.take_reservation().nodes(), 0, "a node too many");
            judge.set(first, last, value);
            assert_agrees(judge, writer);
        },
    );
}

#[test]
fn preallocation_is_exact() {
    seeds(30, |rng| preallocate::<4>(rng, 80));
    seeds(4, |rng| preallocate::<15>(rng, 400));
}

#[test]
fn storing_a_whole_tree_takes_exactly_its_nodes_however_many_levels_it_adds() {
    for (old, new) in [0, 1, 2, 30, 700]
        .into_iter()
        .flat_map(|old| [0, 1, 4, 60, 900].map(|new| (old, new)))
    {
        let build = |count: u64, start: u64| {
            let mut builder = Builder::<u64, Probe<4>>::new(());
            (0..count).for_each(|i| builder.push(start + i * i..=start + i * i, i).unwrap());
            builder.finish()
        };
        let (mut tree, mut other) = (build(old, 0), build(new, 500));
        let (mut writer, _reader) = (tree.write(), probe::pin());
        writer.allow_readers();
        let before = probe::live_nodes() - other.write().validate().unwrap().nodes;
        let (stored, counts) = counted(|| writer.store_all(500..1_000_000, other, ()));
        stored.unwrap();
        assert_eq!(counts.nodes as usize, probe::live_nodes() - before);
        let firsts = (0..old.min(23))
            .map(|i| i * i)
            .chain((0..new).map(|i| 500 + i * i));
        assert!(writer.view().iter(..).map(|entry| entry.first).eq(firsts));
        writer.validate().unwrap();
    }
}

#[test]
fn a_reservation_stays_good_while_the_tree_changes() {
    seeds(40, |rng| {
        let stores = 1 + rng.below(6) as usize;
        let mut reservation = Reservation::for_stores(stores, ()).unwrap();
        let mut tree = Tree::<Token, Probe<4>>::with_readers();
        let mut judge = operate(
            rng,
            &mut keyed(&mut tree),
            150,
            600,
            |op, judge, writer, _| {
                judge.apply(op, writer, ()).unwrap();
            },
        );
        let mut done = 0;
        while done < stores {
            let items = judge.model.items();
            let op = Habit::choose(rng, items.len(), 150).next(rng, items);
            let mut writer = tree.write();
            if let Op::Set(..) | Op::Insert(..) | Op::Alloc(_) = op {
                writer.supply(reservation);
                let (outcome, _) = failing(Fail::From(0), || judge.apply(op, &mut writer, ()));
                assert_eq!(outcome.unwrap(), Outcome::Done);
                reservation = writer.take_reservation();
                done += 1;
            } else {
                judge.apply(op, &mut writer, ()).unwrap();
            }
            assert_agrees(&judge, &writer);
        }
    });
}

fn never_allocate<const FANOUT: usize>(rng: &mut Rng, target: usize) {
    let mut tree = Tree::<Token, Probe<FANOUT>>::with_readers();
    let step = |op, judge: &mut Judge, writer: &mut Writer<'_, _, _>, _: &mut Rng| {
        if let Op::Graft(..) | Op::Duplicate | Op::Rebuild(_) = op {
            return;
        }
        let entries = judge.model.items().len() + judge.model.room();
        let mut nodes = writer.take_reservation();
        let one = Reservation::<Probe<FANOUT>>::nodes_for(1, entries);
        nodes.top_up(one, ()).unwrap();
        writer.supply(nodes);
        writer.never_allocate();
        let (outcome, counts) = counted(|| judge.apply(op, writer, ()).unwrap());
        assert_eq!((outcome, counts.nodes), (Outcome::Done, 0));
        assert_agrees(judge, writer);
    };
    operate(rng, &mut keyed(&mut tree), target, 10 * target, step);
}

#[test]
fn a_writer_that_never_allocates_does_each_write_with_one_stores_nodes() {
    seeds(10, |rng| never_allocate::<4>(rng, 80));
    seeds(3, |rng| never_allocate::<15>(rng, 300));
}

#[test]
fn a_writer_that_never_allocates_merges_from_its_reservation_or_not_at_all() {
    let leaves_left = |stores| {
        let (mut tree, mut writer_nodes) = (spaced(1400), Reservation::new());
        for i in (0..1400).filter(|i| i % 14 != 0) {
            let nodes = Reservation::<Probe>::nodes_for(stores, 1400);
            writer_nodes.top_up(nodes, ()).unwrap();
            let mut writer = tree.write();
            writer.never_allocate();
            writer.supply(writer_nodes);
            let clear = || {
                writer
                    .prepare_clear(10 * i..10 * i + 5, ())
                    .unwrap()
                    .commit(drop)
            };
            assert_eq!(counted(clear).1.nodes, 0);
            writer_nodes = writer.take_reservation();
        }
        tree.write().validate().unwrap().leaves
    };
    assert_eq!(leaves_left(0), 100);
    assert!(leaves_left(1) <= 20);

    let mut tree = spaced(14);
    let mut writer = tree.write();
    writer.never_allocate();
    assert_eq!(
        writer.insert(7..8, 1, ()).unwrap_err().error,
        Error::NoMemory
    );
    assert_eq!(
        writer.prepare_store(7..8, 1, ()).err().unwrap().error,
        Error::NoMemory
    );
}

#[test]
fn a_reservation_for_a_known_size_is_small_and_serves_a_builder() {
    let nodes = [2, 10, 1000, 65_000, 1_000_000].map(|n| Reservation::<Probe>::nodes_for(1, n));
    assert_eq!(nodes, [6, 9, 15, 21, 27]);
    for entries in [1, 14, 15, 210, 211, 3200] {
        let mut builder = Builder::<u64, Probe>::new(());
        let count = Reservation::<Probe>::nodes_to_build(entries as usize);
        builder.supply(Reservation::of_nodes(count, ()).unwrap());
        let push = || (0..entries).for_each(|i| builder.push(2 * i..2 * i + 2, i).unwrap());
        assert_eq!(counted(push).1.nodes, 0);
        assert_eq!(builder.take_reservation().nodes(), 0);
    }
}

#[test]
fn a_refused_reservation_keeps_nothing() {
    let (refused, _) = failing(Fail::Only(5), || Reservation::<Probe>::for_stores(1, ()));
    assert_eq!(refused.err(), Some(Error::NoMemory));
    assert_eq!(
        Reservation::<Probe>::for_stores(usize::MAX, ()).err(),
        Some(Error::NoMemory)
    );
    assert_nothing_left();
}

#[test]
fn an_empty_tree_and_a_lone_entry_at_zero_take_no_node() {
    let ((), counts) = counted(|| {
        let mut tree = Tree::<u64, Probe>::with_readers();
        let mut writer = tree.write();
        writer.clear(.., ()).unwrap();
        for value in [0, 1, 2, (1 << 62) - 1] {
            writer.store(0..=0, value, ()).unwrap();
            let mut copy = writer.duplicate(()).unwrap();
            assert_eq!(copy.write().erase(0).map(|entry| entry.value), Some(value));
        }
    });
    assert_eq!(counts.nodes, 0);

    let mut tree = Tree::<u64, Probe>::new();
    let mut writer = tree.write();
    (0..500).for_each(|index| writer.insert(index..=index, index, ()).unwrap());
    (1..500).for_each(|index| assert!(writer.erase(index).is_some()));
    assert_eq!(probe::live_nodes(), 0);
}

fn spaced(count: u64) -> Tree<u64, Probe> {
    let mut builder = Builder::new(());
    (0..count).for_each(|i| builder.push(10 * i..10 * i + 5, i).unwrap());
    let mut tree = builder.finish();
    tree.write().allow_readers();
    tree
}

#[test]
fn edits_at_one_spot_soon_allocate_nothing_even_with_readers() {
    for at in (0..3000).step_by(70) {
        let mut tree = spaced(300);
        let mut cycle = || {
            tree.write().insert(at + 6..at + 8, 1, ()).unwrap();
            tree.write().store(at + 6..at + 9, 2, ()).unwrap();
            tree.write().clear(at + 8..at + 9, ()).unwrap();
            tree.write().replace(at, 3).unwrap();
            tree.write().erase(at + 6).unwrap();
        };
        cycle();
        let ((), counts) = counted(|| (0..5).for_each(|_| cycle()));
        assert_eq!((counts.nodes, counts.retired), (0, 0), "at {at}");
    }
}

#[test]
fn edits_at_two_spots_soon_push_no_entries_between_their_leaves() {
    for (near, distance) in (0..30).flat_map(|near| (1..30).map(move |far| (near, far))) {
        let mut tree = Tree::<u64, Probe>::with_readers();
        for i in (0..100).map(|i| 37 * i % 100) {
            tree.write().insert(10 * i..10 * i + 5, i, ()).unwrap();
        }
        let mut cycle = || {
            for at in [10 * near + 6, 10 * (near + distance) + 6] {
                tree.write().insert(at..at + 2, 1, ()).unwrap();
                tree.write().erase(at).unwrap();
            }
        };
        (0..3).for_each(|_| cycle());
        let ((), counts) = counted(|| (0..3).for_each(|_| cycle()));
        assert_eq!(counts.nodes, 0, "at {near} and {distance} further");
    }
}

#[test]
fn a_write_after_a_search_does_not_walk_again() {
    let mut tree = spaced(5000);
    let ((), counts) = counted(|| {
        let mut writer = tree.write();
        let found = writer.cursor().find(30_006..).unwrap();
        writer.store(found.first + 1..found.last, 7, ()).unwrap();
    });
    assert_eq!(counts.walks, 1);
}

#[test]
fn nodes_stay_well_filled() {
    let per_node = |tree: &mut Tree<u64, Probe>| {
        let stats = tree.write().validate().unwrap();
        stats.entries / stats.nodes
    };
    let (mut rising, mut falling) = (Tree::new(), Tree::new());
    for i in 0..5000 {
        rising.write().insert(2 * i..=2 * i + 1, i, ()).unwrap();
        falling
            .write()
            .insert(!(2 * i + 1)..=!(2 * i), i, ())
            .unwrap();
    }
    assert!(per_node(&mut rising) >= 10 && per_node(&mut falling) >= 10);
    for i in (0..5000).filter(|i| i % 16 != 0) {
        rising.write().erase(2 * i).unwrap();
    }
    assert!(per_node(&mut rising) >= 4);
}

#[test]
#[ignore = "part of `make test-all`"]
fn a_store_that_unlocks_to_allocate_undoes_nothing_that_was_stored_meanwhile() {
    seeds(100, |rng| {
        let mut tree = Tree::<Token, Probe<4>>::with_readers();
        let mut judge = operate(
            rng,
            &mut keyed(&mut tree),
            40,
            100,
            |op, judge, writer, _| {
                judge.apply(op, writer, ()).unwrap();
            },
        );
        let first = rng.below(200);
        let store = Op::Set(first, first + rng.below(60), Fill::Value);
        let mut writer = tree.write();
        while apply(store, Fail::From(0), &mut judge, &mut writer) == Outcome::NoMemory {
            let nodes = writer.unlock_and_reserve(()).unwrap();
            for _ in 0..rng.below(4) {
                let at = first + rng.below(80);
                judge
                    .apply(Op::Set(at, at, Fill::Value), &mut tree.write(), ())
                    .unwrap();
            }
            writer = tree.write();
            writer.supply(nodes);
        }
    });
}
