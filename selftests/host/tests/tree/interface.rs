// SPDX-License-Identifier: GPL-2.0

//! The parts of the interface that random operations do not reach.

use maple_rs::tree::{Builder, Entry, Error, RcuArc, Tree, Value};
use maple_selftests::{
    model::Sample,
    probe::{self, counted, failing, pin, Fail, Probe},
    run::assert_nothing_left,
    token::Token,
};
use std::panic::{catch_unwind, AssertUnwindSafe};
use std::{ops::Bound, sync::Arc};

const MAX: u64 = u64::MAX;

fn singles(count: u64) -> Tree<u64, Probe<4>> {
    let mut tree = Tree::with_readers();
    (0..count).for_each(|i| tree.write().insert(2 * i..=2 * i, i, ()).unwrap());
    tree
}

#[test]
fn every_kind_of_range_is_understood() {
    let mut tree = Tree::<u64, Probe>::new();
    let mut writer = tree.write();
    writer.store(.., 1, ()).unwrap();
    writer.store(..4, 2, ()).unwrap();
    writer.store(MAX.., 3, ()).unwrap();
    writer
        .clear((Bound::Excluded(4), Bound::Excluded(MAX)), ())
        .unwrap();
    let entries = [
        Entry::new(0, 3, 2),
        Entry::new(4, 4, 1),
        Entry::new(MAX, MAX, 3),
    ];

    for empty in [
        (Bound::Unbounded, Bound::Excluded(0)),
        (Bound::Excluded(MAX), Bound::Unbounded),
        (Bound::Included(4), Bound::Excluded(4)),
    ] {
        assert_eq!(
            writer.store(empty, 9, ()).unwrap_err().error,
            Error::InvalidRange
        );
        assert_eq!(writer.clear(empty, ()), Err(Error::InvalidRange));
        assert_eq!(writer.gap(1, empty, 1), Err(Error::InvalidRange));
        assert_eq!(writer.view().iter(empty).next(), None);
        writer.drain(empty, |entry| panic!("drained {entry:?}"));
    }
    assert!(writer.view().iter(..).eq(entries));
}

#[test]
fn every_integer_comes_back_unchanged() {
    for value in (0..64).flat_map(|bit| [1 << bit, !(1 << bit), (1 << bit) - 1, MAX << bit]) {
        for index in [0, MAX] {
            let mut tree = Tree::<u64, Probe>::new();
            tree.write().insert(index..=index, value, ()).unwrap();
            assert_eq!(
                tree.write().erase(index),
                Some(Entry::new(index, index, value))
            );
            assert!(tree.is_empty());
        }
    }
}

#[test]
fn a_new_cursor_starts_from_either_end() {
    let mut tree = singles(30);
    let writer = tree.write();
    assert_eq!(writer.view().cursor().next(MAX), Some(Entry::new(0, 0, 0)));
    assert_eq!(writer.view().cursor().prev(0), Some(Entry::new(58, 58, 29)));
    assert_eq!(
        writer.view().cursor().next_range(0),
        Some(Entry::new(0, 0, Some(0)))
    );
    assert_eq!(
        writer.view().cursor().prev_range(MAX),
        Some(Entry::new(59, MAX, None))
    );
}

#[test]
fn a_paused_cursor_goes_on_after_its_nodes_are_freed() {
    let mut tree = singles(30);
    let guard = pin();
    let mut cursor = tree.try_read(&guard).unwrap().cursor();
    cursor.seek(20);
    let paused = cursor.pause();
    drop(guard);
    tree.write().store(10..=25, 99, ()).unwrap();
    tree.write().clear(18..=21, ()).unwrap();

    let guard = pin();
    let view = tree.try_read(&guard).unwrap();
    assert_eq!(view.resume(paused).next(MAX), Some(Entry::new(22, 25, 99)));
    assert_eq!(view.resume(paused).prev(0), Some(Entry::new(10, 17, 99)));
}

#[test]
fn a_private_tree_has_no_readers_and_frees_at_once() {
    let mut tree = singles(30);
    tree.make_private();
    assert!(tree.try_read(&pin()).is_err());
    let (_, counts) = counted(|| tree.write().clear(5..50, ()));
    assert_eq!(counts.retired, 0);

    tree.write().allow_readers();
    assert!(tree.try_read(&pin()).is_ok());
    let (_, counts) = counted(|| tree.write().clear(.., ()));
    assert!(counts.retired > 0);
}

#[test]
fn only_the_newest_key_of_the_same_tree_writes() {
    let (mut tree, mut other) = (singles(1), singles(1));
    let (mut old, mut new, mut foreign) = (tree.key(), tree.key(), other.key());
    assert!(tree.write_with(&mut old).is_none());
    assert!(tree.write_with(&mut foreign).is_none());
    assert!(singles(1).write_with(&mut new).is_none());
    assert!(tree.write_with(&mut new).is_some());
}

#[test]
fn a_removed_value_outlives_the_reader_that_holds_it() {
    let witness = Arc::new(7);
    let mut tree = Tree::<RcuArc<Arc<u8>, Probe>, Probe>::with_readers();
    let mut key = tree.key();
    let mut writer = tree.write_with(&mut key).unwrap();
    writer
        .store(0..10, RcuArc::new(witness.clone(), ()).unwrap(), ())
        .unwrap();
    writer.clear(4..6, ()).unwrap();

    let guard = pin();
    let borrowed = tree.try_read(&guard).unwrap().load(7).unwrap().value;
    drop(writer.erase(7));
    assert!(
        borrowed.try_share().is_some(),
        "the other half still owns it"
    );
    drop(writer.erase(0));
    assert!(borrowed.try_share().is_none());
    assert_eq!((**borrowed, Arc::strong_count(&witness)), (7, 2));
    drop(guard);
    assert_eq!(Arc::strong_count(&witness), 1);
    assert_nothing_left();
}

#[test]
fn a_value_that_cannot_be_allocated_comes_back() {
    let (refused, _) = failing(Fail::From(0), || RcuArc::<_, Probe>::new("value", ()));
    let refused = refused.unwrap_err();
    assert_eq!((refused.error, refused.value), (Error::NoMemory, "value"));
}

#[test]
fn boxes_are_lent_mutably_and_dropped_with_the_tree() {
    let witness = Arc::new(());
    let mut tree = Tree::<Box<(u64, Arc<()>)>, Probe<4>>::new();
    let mut writer = tree.write();
    for i in 0..40 {
        writer
            .insert(2 * i..=2 * i, Box::new((i, witness.clone())), ())
            .unwrap();
    }
    writer.entry_mut(20).unwrap().value.0 += 100;
    assert!(writer.entry_mut(21).is_none());
    assert_eq!(writer.erase(20).unwrap().value.0, 110);
    drop(writer);
    drop(tree);
    assert_eq!(Arc::strong_count(&witness), 1);
}

#[test]
fn a_builder_refuses_disorder_and_keeps_the_rest() {
    let mut builder = Builder::<u64, Probe<4>>::new(());
    (0..20).for_each(|i| builder.push(2 * i..=2 * i + 1, i).unwrap());
    assert!(builder.push(39..=40, 1).is_err());
    assert!(builder.push(0..=0, 1).is_err());
    assert!(builder.push(50..50, 1).is_err());
    builder.push(40.., 20).unwrap();
    assert!(
        builder.push(0..=0, 1).is_err(),
        "nothing lies after the last index"
    );
    assert_eq!(builder.finish().write().validate().unwrap().entries, 21);
}

#[test]
fn a_builder_makes_a_valid_tree_of_every_size() {
    for count in 0..300 {
        let mut builder = Builder::<u64, Probe<4>>::new(());
        (0..count).for_each(|i| builder.push(3 * i..3 * i + 2, i).unwrap());
        let mut tree = builder.finish();
        assert_eq!(tree.write().validate().unwrap().nodes, probe::live_nodes());
        assert!(tree
            .write()
            .view()
            .iter(..)
            .map(|entry| entry.value)
            .eq(0..count));
    }
}

#[test]
fn a_copy_that_is_given_up_leaves_nothing() {
    let mut tree = singles(50);
    let nodes = probe::live_nodes();
    let copy = tree.write().duplicate_with((), |entry| match entry.value {
        40 => Err(Error::Occupied),
        value => Ok(RcuArc::<_, Probe<4>>::new(value, ())?),
    });
    assert_eq!(copy.err(), Some(Error::Occupied));
    assert_eq!((probe::live_nodes(), probe::live_values()), (nodes, 0));
}

#[test]
fn a_dump_shows_every_node_and_entry() {
    for count in [0, 1, 2, 30] {
        let mut tree = singles(count);
        let writer = tree.write();
        let (dump, stats) = (writer.dump().to_string(), writer.validate().unwrap());
        assert_eq!(dump.lines().count(), stats.nodes + stats.entries, "{dump}");
        assert_eq!(dump.contains("0x2-0x2: 1\n"), count > 1, "{dump}");
    }
}

#[test]
fn a_failed_gap_search_leaves_no_rank_from_an_earlier_tree() {
    let mut tree = Tree::<u64, Probe>::new();
    let mut writer = tree.write();
    (0..10).for_each(|i| writer.insert(i..=i, i, ()).unwrap());
    writer.replace_all(Tree::new());
    writer.insert(5..=5, 1, ()).unwrap();
    assert_eq!(writer.gap(1, 5..=5, 1), Err(Error::NoRoom));
    assert_eq!(writer.update(5, |value| value), Ok(Entry::new(5, 5, 1)));
}

#[test]
fn a_drop_that_panics_leaves_each_stored_value_one_owner() {
    let (mut tree, mut other) = (Tree::<_, Probe>::new(), Tree::new());
    // SAFETY: A token owns no memory. This one is not in the ledger, so its drop panics.
    let forged = unsafe { Token::from_word(9) };
    tree.write().insert(1..=1, forged, ()).unwrap();
    other.write().insert(0..=0, Token::new(1), ()).unwrap();
    let store = AssertUnwindSafe(|| tree.write().store_all(.., other, ()));
    assert!(catch_unwind(store).is_err());
    Token::assert_owned([1].into_iter());
}
