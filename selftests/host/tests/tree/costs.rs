// SPDX-License-Identifier: GPL-2.0

//! No call reads more than a logarithm of the tree, whatever was done to the tree before.

use maple_rs::tree::{Builder, Entry, Mark, Reservation, Tree};
use maple_selftests::{
    costs::{assert_bounded, runs, Worst},
    model::{Rng, Source},
    probe::{failing, live_nodes, pin, Fail, Probe},
    run::seeds,
    watched::Watched,
};
use std::ops::Range;

type Counted = Probe<15, Watched>;
type Subject = Tree<u64, Counted>;
type Writer<'a> = maple_rs::tree::Writer<'a, u64, Counted>;

/// Entry `i` begins at `STRIDE * i`.
const STRIDE: u64 = 64;

/// Full nodes, whose holes are large enough for most searches, and hold no multiple of the stride.
fn built(entries: u64) -> Subject {
    let mut builder = Builder::keeping_gaps(());
    (0..entries).for_each(|i| builder.push(STRIDE * i..STRIDE * i + 5, i).unwrap());
    builder.finish()
}

fn copied(entries: u64) -> Subject {
    built(entries).write().duplicate(()).unwrap()
}

/// Filled by single stores, and told nothing: its first search makes it keep its gaps.
fn searched(entries: u64) -> Subject {
    let mut tree = Subject::with_readers();
    let mut writer = tree.write();
    (0..entries).for_each(|i| writer.insert(STRIDE * i..STRIDE * i + 5, i, ()).unwrap());
    writer.gap(1, .., 1).unwrap();
    drop(writer);
    tree
}

/// Each leaf had a large hole, which has been filled again.
fn churned(entries: u64) -> Subject {
    let mut tree = built(entries);
    let mut writer = tree.write();
    let victims = || (0..entries).step_by(7).map(|i| STRIDE * i);
    victims().for_each(|at| assert!(writer.erase(at).is_some()));
    victims().for_each(|at| writer.insert(at..at + 5, 1, ()).unwrap());
    drop(writer);
    tree
}

/// Nearly all leaves are empty.
fn drained(entries: u64) -> Subject {
    let mut tree = built(entries);
    let window = STRIDE * 40..STRIDE * (entries - 40);
    failing(Fail::From(0), || tree.write().drain(window, drop));
    assert!(live_nodes() as u64 > entries / 14);
    tree
}

/// The same, in a tree that does not keep its gaps until its emptying is over.
fn drained_then_told(entries: u64) -> Subject {
    let mut builder = Builder::new(());
    (0..entries).for_each(|i| builder.push(STRIDE * i..STRIDE * i + 5, i).unwrap());
    let mut tree: Subject = builder.finish();
    failing(Fail::From(0), || {
        (1..entries - 1).for_each(|i| assert!(tree.write().erase(STRIDE * i).is_some()));
    });
    tree.keeping_gaps()
}

/// Dense leaves, with a hole after each and a mark on the first and the last entry.
fn dense(entries: u64) -> Subject {
    let mut builder = Builder::keeping_gaps(());
    let index = |i| STRIDE * 42 * (i / 42) + i % 42;
    (0..entries).for_each(|i| builder.push(index(i)..=index(i), i).unwrap());
    let mut tree = builder.finish();
    assert!(tree.write().is_dense(0));
    for i in [0, entries - 1] {
        assert!(tree.write().set_mark(index(i), Mark::One));
    }
    tree
}

const SHAPES: [fn(u64) -> Subject; 7] = [
    built,
    copied,
    searched,
    churned,
    drained,
    drained_then_told,
    dense,
];

fn marks(tree: &mut Subject, at: u64, worst: &mut Worst) {
    let at = tree.view().first(at..).map_or(at, |entry| entry.first);
    let mut writer = tree.write();
    worst.call("set_mark", || writer.set_mark(at, Mark::Zero));
    worst.call("copy_marks", || {
        writer.copy_marks(.., Mark::Zero, Mark::Two)
    });
    let view = writer.view();
    worst.call("is_marked", || view.is_marked(at, Mark::Zero));
    worst.call("any_marked", || view.any_marked(Mark::One));
    for mark in [Mark::Zero, Mark::One] {
        worst.call("first_marked", || view.first_marked(1.., mark));
        worst.call("last_marked", || view.last_marked(..at, mark));
        let mut entries = view.iter_marked(.., mark);
        (0..3).for_each(|_| _ = worst.call("iter_marked", || entries.next()));
    }
    for mark in [Mark::Zero, Mark::Two] {
        worst.call("clear_mark", || writer.clear_mark(at, mark));
    }
}

fn reads(tree: &mut Subject, at: u64, worst: &mut Worst) {
    let view = tree.view();
    worst.call("load", || view.load(at));
    worst.call("first", || view.first(at..));
    worst.call("last", || view.last(..=at));
    worst.call("batch_end", || view.batch_end(at, 100));
    let (mut onward, mut back) = (view.iter(at..), view.iter(..=at));
    for _ in 0..20 {
        worst.call("iter", || onward.next());
        worst.call("iter back", || back.next_back());
    }
    let mut cursor = view.cursor();
    worst.call("seek", || cursor.seek(at));
    for _ in 0..3 {
        worst.call("next", || cursor.next(u64::MAX));
        worst.call("next_range", || cursor.next_range(u64::MAX));
    }
    let mut cursor = worst.call("resume", || view.resume(cursor.pause()));
    for _ in 0..3 {
        worst.call("prev", || cursor.prev(0));
        worst.call("prev_range", || cursor.prev_range(0));
    }
    worst.call("find", || cursor.fork().find(at..));
    worst.call("find_back", || cursor.find_back(..=at));
}

/// Few holes will do for these, or none, although many are large enough.
fn searches(writer: &mut Writer<'_>, (at, end): (u64, u64), rng: &mut Rng, worst: &mut Worst) {
    let (size, align) = rng.pick([(1, 1), (60, 1), (200, 1), (1, STRIDE), (1, 4096), (64, 64)]);
    _ = worst.call("gap", || writer.gap(size, at..=end, align));
    _ = worst.call("gap_back", || writer.gap_back(size, ..=at, align));
    let (size, align) = rng.pick([(3, 64), (40, 32), (59, 2)]);
    _ = worst.call("gap_padded", || writer.gap_padded(size, at..=end, align));
    _ = worst.call("gap_back_padded", || {
        writer.gap_back_padded(size, ..=at, align)
    });
    worst.call("room", || writer.room(at..=at));
    worst.call("update", || writer.update(at, |value| value).ok());
    worst.call("keep_gaps", || writer.keep_gaps());
}

fn write(writer: &mut Writer<'_>, (at, end): (u64, u64), rng: &mut Rng, worst: &mut Worst) {
    let range = at..=at + rng.pick([0, 3, STRIDE, 20 * STRIDE, 300 * STRIDE]);
    let met = writer.view().iter(range.clone()).count();
    let size = rng.pick([1, 60, 100]);
    match rng.below(12) {
        0 => _ = worst.call("insert", || writer.insert(at + 8..at + 9, 1, ())),
        1 => _ = worst.call("replace", || writer.replace(at, 1)),
        2 | 3 => {
            let at = writer.view().first(at..).map_or(at, |entry| entry.first);
            worst.call("erase", || writer.erase(at));
        }
        4 => _ = worst.call("alloc", || writer.alloc(size, at..=end, 1, ())),
        5 => _ = worst.call("alloc_back", || writer.alloc_back(size, ..=at, 1, ())),
        6 => {
            _ = worst.call("alloc_cyclic", || {
                writer.alloc_cyclic(&mut { at }, ..=end, 1, ())
            })
        }
        7 => worst.bulk("store", || writer.store(range, 1, ()).map_or(0, |()| met)),
        8 => worst.bulk("clear", || writer.clear(range, ()).map_or(0, |()| met)),
        9 => {
            // Without memory, this goes leaf by leaf, and each leaf costs what an erase does.
            let (name, last) = match worst.starved {
                true => ("drain, starved", at + 3 * STRIDE),
                false => ("drain", *range.end()),
            };
            worst.bulk(name, || {
                let mut removed = 0;
                writer.drain(at..=last, |_| removed += 1);
                removed
            });
        }
        10 => worst.bulk("prepare and commit", || {
            let prepared = match rng.one_in(2) {
                true => writer.prepare_store(range, 1, ()).ok(),
                false => writer.prepare_clear(range, ()).ok(),
            };
            prepared.map(|write| write.commit(drop)).map_or(0, |()| met)
        }),
        _ => {
            let mut other = Builder::new(());
            (at..at + 30).for_each(|i| other.push(i..=i, i).unwrap());
            let other = other.finish();
            writer.supply(Reservation::of_nodes(2, ()).unwrap());
            worst.bulk("store_all", || {
                writer.store_all(at..at + 30, other, ()).map_or(0, |()| 30)
            });
        }
    }
}

#[test]
fn no_call_of_the_tree_costs_more_than_a_logarithm() {
    seeds(1, |rng| {
        assert_bounded(|entries, worst| {
            let cases = Vec::from_iter(
                SHAPES
                    .iter()
                    .flat_map(|shape| [(shape, false), (shape, true)]),
            );
            for (steps, &(shape, starved)) in
                runs(entries, 300).flat_map(|steps| cases.iter().map(move |case| (steps, case)))
            {
                let (mut tree, end) = (shape(entries), STRIDE * (entries - 1));
                worst.starved = starved;
                for step in 0..steps {
                    // The first calls go across the whole tree, as it was left.
                    let at = match step {
                        0..8 => STRIDE * 40,
                        8..16 => end - STRIDE * 40,
                        _ => STRIDE * rng.below(entries),
                    };
                    searches(&mut tree.write(), (at, end), rng, worst);
                    reads(&mut tree, at, worst);
                    if step % 4 == 0 {
                        marks(&mut tree, at, worst);
                    }
                    if step >= 16 {
                        write(&mut tree.write(), (at, end), rng, worst);
                    }
                }
            }
        });
    });
}

#[test]
fn copying_and_replacing_cost_only_their_entries() {
    assert_bounded(|entries, worst| {
        let mut tree = drained(entries);
        let mut copy = None;
        worst.bulk("duplicate", || {
            copy = tree.write().duplicate(()).ok();
            1
        });
        let (mut small, large) = (copy.unwrap(), built(entries));
        worst.call("replace_all", || small.write().replace_all(large));
    });
}

#[test]
fn a_write_across_empty_leaves_does_not_pay_for_them() {
    type Write = fn(&mut Writer<'_>, Range<u64>);
    let writes: [(&str, Write); 7] = [
        ("insert", |it, hole| it.insert(hole, 1, ()).unwrap()),
        ("store", |it, hole| it.store(hole, 1, ()).unwrap()),
        ("clear", |it, hole| it.clear(hole, ()).unwrap()),
        ("drain", |it, hole| {
            it.drain(hole.start - STRIDE..=hole.end, drop)
        }),
        ("alloc", |it, hole| {
            _ = it.alloc(hole.end - hole.start, .., 1, ()).unwrap()
        }),
        ("store_all", |it, hole| {
            assert!(it.store_all(hole, Tree::new(), ()).is_ok())
        }),
        ("replace_all", |it, _| it.replace_all(Tree::new())),
    ];
    assert_bounded(|entries, worst| {
        let hole = STRIDE * 40..STRIDE * (entries - 40);
        for (readers, (name, write)) in [false, true].into_iter().cycle().zip(writes) {
            let mut tree = drained(entries);
            if readers {
                tree.write().allow_readers();
            }
            worst.call(name, || write(&mut tree.write(), hole.clone()));
            let nodes = tree.write().validate().unwrap().nodes;
            assert!(nodes < 30 && live_nodes() == nodes, "{name} leaves {nodes}");
        }
        let tree = drained(entries);
        worst.call("drop", || drop(tree));
        assert_eq!(live_nodes(), 0);
    });
}

#[test]
fn a_cursor_that_rests_among_empty_leaves_finds_what_is_stored_across_them() {
    let (hole, middle) = (STRIDE * 40..STRIDE * 19_960, STRIDE * 10_000);
    let mut tree = drained(20_000);
    tree.write().allow_readers();
    let (mut key, guard) = (tree.key(), pin());
    let mut resting = tree.try_read(&guard).unwrap().cursor();
    assert_eq!(resting.seek(middle).value, None);
    let mut writer = tree.write_with(&mut key).unwrap();
    writer.insert(hole.clone(), 7, ()).unwrap();

    // Its own leaf, another of its parent, and others below each node above that.
    for entries in [0, 14, 14 * 15, 14 * 15 * 15] {
        let found = resting.fork().seek(middle + STRIDE * entries);
        assert_eq!(found, Entry::new(hole.start, hole.end - 1, Some(7)));
    }
}

#[test]
fn a_series_of_aligned_searches_does_not_try_the_earlier_holes() {
    assert_bounded(|entries, worst| {
        for (size, align) in [
            (1, 64),
            (4096, 1 << 21),
            (3 << 12, 1 << 21),
            (3 << 20, 1 << 21),
        ] {
            let (mut upward, mut downward) = (Subject::new(), Subject::new());
            let (mut upward, mut downward) = (upward.write(), downward.write());
            for _ in 0..entries / 4 {
                let at = worst.call("gap", || upward.gap(size, .., align)).unwrap();
                upward.insert(at..at + size, 1, ()).unwrap();
                let at = worst.call("gap_back", || downward.gap_back(size, ..1 << 47, align));
                downward
                    .insert(at.unwrap()..at.unwrap() + size, 1, ())
                    .unwrap();
            }
        }
    });
}

/// Each hole has the size and an aligned index, so every summary admits the search, but none fits.
#[test]
fn an_aligned_search_stops_at_the_end_of_its_window() {
    assert_bounded(|entries, worst| {
        let mut tree = Subject::new().keeping_gaps();
        let mut writer = tree.write();
        (0..entries).for_each(|i| writer.insert(8 * i + 5..=8 * i + 9, 1, ()).unwrap());
        let window = 4 * entries..4 * entries + 90;
        assert!(worst
            .call("gap", || writer.gap(3, window.clone(), 4))
            .is_err());
        assert!(worst
            .call("gap_back", || writer.gap_back(3, window, 4))
            .is_err());
    });
}

fn bytes_for_an_entry(tree: &mut Subject) -> usize {
    let stats = tree.write().validate().unwrap();
    384 * stats.nodes / stats.entries
}

#[test]
fn stores_that_leave_leaves_sparse_merge_them() {
    let mut builder = Builder::new(());
    (0..14_000).for_each(|i| builder.push(i..=i, i).unwrap());
    let mut tree = builder.finish();
    (0..1000).for_each(|i| tree.write().store(14 * i..14 * (i + 1), i, ()).unwrap());
    let bytes = bytes_for_an_entry(&mut tree);
    assert!(bytes <= 75, "{bytes}");
}

#[test]
fn nodes_that_were_kept_for_want_of_memory_go_once_there_is_some() {
    // Removals at one spot, in a leaf that needs no merge, are enough.
    let mut tree = drained(20_000);
    for _ in 0..20_000 / 14 / 4 {
        tree.write().erase(0).unwrap();
        tree.write().insert(0..5, 0, ()).unwrap();
    }
    assert!(bytes_for_an_entry(&mut tree) <= 75);
    drop(tree);

    let mut tree = built(20_000);
    failing(Fail::From(0), || {
        let victims = (0..20_000).filter(|i| i % 14 != 0);
        victims.for_each(|i| assert!(tree.write().erase(STRIDE * i).is_some()));
        assert!(tree.write().compact(()).is_err());
    });
    assert!(bytes_for_an_entry(&mut tree) > 384);
    tree.write().compact(()).unwrap();
    assert!(bytes_for_an_entry(&mut tree) <= 90);
    assert_eq!(tree.view().iter(..).count(), 20_000usize.div_ceil(14));
}
