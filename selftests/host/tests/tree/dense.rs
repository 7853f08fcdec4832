// SPDX-License-Identifier: GPL-2.0

//! Runs of single indices get dense leaves, and those keep every promise.

use maple_rs::tree::{Builder, Mark, Remap, Tree};
use maple_selftests::{
    model::{Rng, Source},
    probe::{self, counted, failing, Fail, Probe},
    run::seeds,
};

type Subject = Tree<u64, Probe>;

const MANY: u64 = 300_000;

fn nodes(tree: &mut Subject) -> usize {
    tree.write().validate().unwrap().nodes
}

/// A slab of 8 KiB holds 21 nodes.
fn assert_packed(tree: &mut Subject, how: &str) {
    let stats = tree.write().validate().unwrap();
    let bytes = (stats.nodes * 8192 / 21) as f64 / stats.entries as f64;
    assert!(bytes <= 11.0, "{how}: {bytes} bytes an entry");
}

fn filled(indices: impl Iterator<Item = u64>) -> Subject {
    let mut tree = Subject::with_readers();
    let mut writer = tree.write();
    indices.for_each(|i| writer.insert(i..=i, i, ()).unwrap());
    drop(writer);
    tree
}

#[test]
fn consecutive_indices_take_eleven_bytes_however_they_come() {
    assert_packed(&mut filled(0..MANY), "upward");
    assert_packed(&mut filled((0..MANY).rev()), "downward");
    assert_packed(&mut filled(u64::MAX - 30_000..=u64::MAX), "up to the end");
    assert_packed(
        &mut filled((u64::MAX - 30_000..=u64::MAX).rev()),
        "from the end",
    );

    let mut tree = Subject::new();
    (0..MANY).for_each(|i| assert_eq!(tree.write().alloc(1, .., i, ()).unwrap(), i));
    assert_packed(&mut tree, "from alloc");
    assert_packed(&mut tree.write().duplicate(()).unwrap(), "as a copy");

    let mut builder = Builder::new(());
    (5..30_000).for_each(|i| builder.push(i..=i, i).unwrap());
    let (mut built, mut host) = (builder.finish(), filled([0, 50_000].into_iter()));
    assert_packed(&mut built, "from a builder");
    host.write().store_all(5..30_000, built, ()).unwrap();
    assert_packed(&mut host, "from store_all");
}

#[test]
fn an_index_beyond_a_full_window_begins_a_dense_leaf() {
    let (mut up, mut down) = (filled(0..43), filled((1000 - 42..=1000).rev()));
    assert!(up.write().is_dense(42) && down.write().is_dense(1000 - 42));
    assert_eq!((nodes(&mut up), nodes(&mut down)), (3, 3));
}

#[test]
fn erasing_a_random_half_leaves_the_tree_no_larger() {
    seeds(1, |rng| {
        let mut tree = filled(0..MANY);
        let (before, mut order) = (nodes(&mut tree), Vec::from_iter(0..MANY));
        (1..order.len()).for_each(|i| order.swap(i, rng.below(i as u64 + 1) as usize));
        let (half, rest) = order.split_at(order.len() / 2);
        half.iter()
            .for_each(|&i| assert_eq!(tree.write().erase(i).unwrap().value, i));
        assert!(nodes(&mut tree) <= before);

        // Thinned out, the leaves merge.
        let (most, few) = rest.split_at(rest.len() - 3000);
        most.iter()
            .for_each(|&i| assert!(tree.write().erase(i).is_some()));
        assert!(384 * nodes(&mut tree) <= 75 * few.len());
    });
}

#[test]
fn edits_inside_a_dense_leaf_need_no_memory() {
    let mut tree = filled(0..1000);
    let mut writer = tree.write();
    let ((), counts) = counted(|| {
        assert!(writer.is_dense(500));
        writer.clear(490..500, ()).unwrap();
        writer.insert(495..=495, 1, ()).unwrap();
        writer.store(496..=496, 2, ()).unwrap();
        writer.store(500..=500, 3, ()).unwrap();
        assert_eq!(writer.replace(495, 4).unwrap().value, 1);
        assert_eq!(writer.alloc(1, .., 5, ()).unwrap(), 490);
        assert_eq!(writer.erase(496).unwrap().value, 2);
    });
    assert_eq!((counts.nodes, counts.retired), (0, 0));
    let found = writer.view().iter(489..=501).map(|entry| entry.value);
    assert!(found.eq([489, 5, 4, 3, 501]));

    let (refused, _) = failing(Fail::From(0), || writer.store(480..=481, 6, ()));
    assert_eq!(refused.unwrap_err().value, 6);
    writer.store(480..=481, 6, ()).unwrap();
    assert_eq!(writer.view().load(481).unwrap().range(), 480..=481);
    assert!(writer.is_dense(470) && !writer.is_dense(480));
}

/// Counts how often the leaf at `at` changes its kind, once `cycle` has settled.
fn changes_of_kind(
    tree: &mut Subject,
    at: u64,
    mut cycle: impl FnMut(&mut dyn FnMut(u64, u64, bool)),
) -> u32 {
    let mut writer = tree.write();
    let (mut changes, mut was) = (0, false);
    for round in 0..12 {
        cycle(&mut |first, last, stores| {
            match stores {
                true => writer.store(first..=last, 1, ()).unwrap(),
                false => writer.clear(first..=last, ()).unwrap(),
            }
            changes += u32::from(round >= 4 && writer.is_dense(at) != was);
            was = writer.is_dense(at);
        });
    }
    writer.validate().unwrap();
    changes
}

#[test]
fn no_spot_changes_its_kind_by_turns() {
    for len in [15, 16, 20, 29, 42, 43, 57, 130] {
        for (width, at) in (2..=20).flat_map(|width| (0..len).map(move |at| (width, at))) {
            let changes = changes_of_kind(&mut filled(0..len), at, |write| {
                write(at, at + width - 1, true);
                (at..at + width).for_each(|i| write(i, i, true));
            });
            assert_eq!(changes, 0, "a range of {width} at {at} among {len}");
        }
        for width in 1..=12 {
            let changes = changes_of_kind(&mut filled(0..len), len - 1, |write| {
                (len..len + width).for_each(|i| write(i, i, true));
                (len..len + width).rev().for_each(|i| write(i, i, false));
            });
            assert_eq!(changes, 0, "a stack of {width} on {len}");
            let changes = changes_of_kind(&mut filled(0..len), 0, |write| {
                write(1, width, false);
                write(5000, 5000, true);
                write(5000, 5000, false);
                (1..=width).for_each(|i| write(i, i, true));
            });
            assert_eq!(changes, 0, "a stray index beside {len}, less {width}");
        }
    }
}

#[test]
fn one_index_that_comes_and_goes_beyond_a_full_leaf_soon_allocates_nothing() {
    let mut tree = filled(0..84);
    let mut cycle = || {
        tree.write().insert(84..=84, 1, ()).unwrap();
        tree.write().erase(84).unwrap();
    };
    cycle();
    assert_eq!(counted(|| (0..5).for_each(|_| cycle())).1.nodes, 0);
}

#[test]
fn a_range_among_the_first_indices_does_not_keep_the_later_ones_from_being_dense() {
    let (mut tree, mut rng) = (filled(0..30), Rng(1));
    tree.write().store(25..=27, 0, ()).unwrap();
    // Each four come in any order, as from several threads.
    for start in (30..30_030).step_by(4) {
        let offset = rng.below(4);
        for i in (0..4).map(|i| start + (i + offset) % 4) {
            tree.write().insert(i..=i, i, ()).unwrap();
        }
    }
    assert!(384 * nodes(&mut tree) <= 15 * 30_000);
}

#[test]
fn ranges_over_dense_leaves_leave_none_sparse() {
    for width in [2, 3, 14, 40] {
        let (mut upward, mut downward) = (filled(0..8400), filled(0..8400));
        for at in (0..8400 / width).map(|i| i * width) {
            upward.write().store(at..at + width, 1, ()).unwrap();
            downward
                .write()
                .store(8400 - at - width..8400 - at, 1, ())
                .unwrap();
        }
        for mut tree in [upward, downward] {
            let bytes = 384 * nodes(&mut tree) as u64 * width / 8400;
            assert!(bytes <= 75, "{bytes} bytes for each range of {width}");
        }
    }
}

#[test]
fn clears_across_dense_leaves_leave_none_sparse() {
    let (mut upward, mut downward) = (filled(0..8400), filled(0..8400));
    for i in 0..190 {
        upward.write().clear(43 * i + 1..43 * (i + 1), ()).unwrap();
        downward
            .write()
            .clear(8400 - 43 * (i + 1)..8399 - 43 * i, ())
            .unwrap();
    }
    for mut tree in [upward, downward] {
        let stats = tree.write().validate().unwrap();
        assert!(stats.leaves <= stats.entries / 8, "{stats:?}");
    }
}

#[test]
fn the_pieces_of_a_remap_keep_their_marks() {
    let mut tree = Subject::new();
    let mut writer = tree.write();
    writer.insert(100..200, 0, ()).unwrap();
    writer.set_mark(100, Mark::Two);
    let [below, inside, above] = [1, 2, 3].map(Some);
    writer
        .remap(
            130..150,
            Remap {
                below,
                inside,
                above,
            },
            (),
            drop,
        )
        .unwrap();
    let marked = writer.view().iter_marked(.., Mark::Two);
    assert!(marked.map(|entry| entry.value).eq([1, 3]));
}

#[test]
fn marks_need_no_memory_in_any_kind_of_tree() {
    for len in [1, 2, 14, 1000] {
        let mut tree = filled(0..len);
        let mut writer = tree.write();
        let ((), counts) = counted(|| {
            assert!((0..len).all(|i| writer.set_mark(i, Mark::One)));
            writer.copy_marks(.., Mark::One, Mark::Two);
            assert!((0..len).all(|i| writer.clear_mark(i, Mark::One)));
            (0..len).for_each(|i| assert!(writer.replace(i, 7).is_ok()));
        });
        assert_eq!((counts.nodes, counts.retired), (0, 0));
        assert_eq!(writer.view().iter_marked(.., Mark::Two).count() as u64, len);
        assert!(!writer.view().any_marked(Mark::One));
    }
    assert_eq!(probe::live_nodes(), 0);
}

#[test]
fn a_dump_shows_kinds_and_marks() {
    let mut tree = filled(0..15);
    let mut writer = tree.write();
    writer.set_mark(1, Mark::Zero);
    writer.set_mark(1, Mark::Two);
    let expected =
        "leaf 0x0-0xffffffffffffffff, dense\n  0x0-0x0: 0\n  0x1-0x1: 1, mark 0, mark 2\n";
    assert!(writer.dump().to_string().starts_with(expected));
}

/// An empty leaf between large dense ones stays. A split that takes it in ends the run of leaves.
#[test]
fn a_split_that_takes_in_an_empty_leaf_measures_the_hole_after_it() {
    let mut builder = Builder::<u64, Probe>::keeping_gaps(());
    let ranges = |from: u64, count: u64| (0..count).map(move |i| (from + 10 * i, 5));
    let singles = |from: u64| (from..from + 42).map(|index| (index, 1));
    let all = (ranges(0, 28).chain(singles(1000)).chain(ranges(1100, 14)))
        .chain(singles(1300).chain(ranges(2000, 28)));
    all.for_each(|(first, len)| builder.push(first..first + len, 1).unwrap());
    let mut tree = builder.finish();
    let mut writer = tree.write();
    ranges(1100, 14).for_each(|(first, _)| _ = writer.erase(first).unwrap());
    writer.clear(210..1042, ()).unwrap();
    for (first, len) in ranges(300, 10) {
        writer.insert(first..first + len, 1, ()).unwrap();
        writer.validate().unwrap();
    }
}
