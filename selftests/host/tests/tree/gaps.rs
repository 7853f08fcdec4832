// SPDX-License-Identifier: GPL-2.0

//! Gap searches that random operations do not reach.

use maple_rs::tree::{Builder, Error, Tree};
use maple_selftests::{
    model::{Item, Model, Source},
    probe::Probe,
    run::seeds,
};

#[test]
fn a_search_in_a_window_between_two_erasures_leaves_the_tree_valid() {
    let mut tree = Tree::<u64, Probe>::new();
    let mut writer = tree.write();
    (0..211).for_each(|i| writer.store(10 * i..=10 * i + 4, i, ()).unwrap());
    writer.erase(1110).unwrap();
    assert_eq!(writer.gap(1000, .., 1), Ok(2105));
    writer.erase(1120).unwrap();
    assert_eq!(writer.gap(15, 1..=1116, 1), Err(Error::NoRoom));
    writer.validate().unwrap();
}

#[test]
fn keeping_gaps_passes_to_copies_and_replacements() {
    let (mut plain, mut keeping) = (Tree::<u64, Probe<4>>::new(), Tree::new().keeping_gaps());
    (0..50).for_each(|i| plain.write().insert(3 * i..=3 * i, i, ()).unwrap());
    let mut copy = plain.write().duplicate(()).unwrap();
    assert!(!plain.write().keeps_gaps() && !copy.write().keeps_gaps());

    keeping.write().replace_all(copy);
    plain
        .write()
        .replace_all(keeping.write().duplicate(()).unwrap());
    for mut tree in [plain, keeping] {
        let (writer, mut gaps) = (tree.write(), Vec::new());
        writer.validate().unwrap();
        writer.for_each_node(|node| gaps.extend(node.gap));
        assert!(writer.keeps_gaps() && !gaps.is_empty() && gaps.iter().all(|&gap| gap == 2));
    }
}

/// Holes of every magnitude, up to those whose sizes the tree rounds, and every alignment.
#[test]
fn searches_are_exact_at_every_scale() {
    seeds(30, |rng| {
        let mut model = Model::new(vec![Item::default(); 100]);
        let (mut builder, mut next) = (Builder::<u64, Probe<4>>::keeping_gaps(()), 0);
        let scale = rng.pick([6, 20, 49, 56]);
        for i in 0..100 {
            let bits = scale - rng.below(3);
            let first = next + rng.below(1 << bits);
            next = first + 1 + rng.below(1 << bits);
            builder.push(first..next, i).unwrap();
            model.set(first, next - 1, Some(i));
        }
        let mut tree = builder.finish();
        let mut writer = tree.write();
        for pair in model.items().windows(2) {
            let hole = pair[1].0 - pair[0].1 - 1;
            let align = 1 << rng.pick([0, 0, 1, scale - 3, scale - 2, scale - 1, scale, scale + 2]);
            for size in [1, hole, hole + 1, hole / 2, align] {
                let (min, max) = (rng.below(next / 2), next - rng.below(next / 2));
                let found = [
                    writer.gap(size, min..=max, align),
                    writer.gap_back(size, min..=max, align),
                ];
                assert_eq!(
                    found,
                    [false, true].map(|back| model.gap(back, size, min, max, align))
                );

                // A padded search is an exact one in the first hole that has room at any alignment.
                let padded = [false, true].map(|back| {
                    model
                        .gap(back, size, min, max, align)
                        .or_else(|error| match error {
                            Error::NoRoom => Ok(0),
                            error => Err(error),
                        })?;
                    let start = model.gap(back, size + align - 1, min, max, 1);
                    let start = start.map_err(|_| Error::NoRoom)?;
                    model.gap(back, size, start, start + size + align - 2, align)
                });
                assert_eq!(writer.gap_padded(size, min..=max, align), padded[0]);
                assert_eq!(writer.gap_back_padded(size, min..=max, align), padded[1]);
            }
        }
    });
}

#[test]
fn a_padded_search_refuses_what_an_exact_one_does() {
    let mut tree = Tree::<u64, Probe<4>>::new();
    let mut writer = tree.write();
    for (size, align) in [(0, 1), (1, 0), (1, 3), (101, 1)] {
        assert_eq!(
            writer.gap_padded(size, ..100, align),
            Err(Error::InvalidRange)
        );
    }
    assert_eq!(writer.gap_back_padded(u64::MAX, .., 4), Err(Error::NoRoom));
    assert_eq!(writer.gap_back_padded(1, .., 1 << 63), Ok(1 << 63));
}
