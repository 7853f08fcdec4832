// SPDX-License-Identifier: GPL-2.0

//! What is put off until a lock has been released: allocating, and dropping what was removed.

use maple_rs::tree::{Entry, Error, RcuSlot, Refused, Removed, Retry, Tree};
use maple_selftests::model::{Sample, Source};
use maple_selftests::probe::{counted, failing, live_values, Fail, Probe};
use maple_selftests::{run::seeds, token::Token};
use std::collections::VecDeque;

/// No allocation succeeds under this "lock", and others write between two holds of it.
#[test]
fn a_retry_allocates_only_without_the_lock() {
    seeds(5, |rng| {
        let (mut tree, mut retried) = (Tree::<Token, Probe>::new(), 0);
        for number in 0..400 {
            let (at, mut attempts) = (4 * rng.below(1000), 0);
            let stored = Retry::run(Token::new(number), (), |retry, value| {
                let (mut writer, other) = (tree.write(), 4 * rng.below(1000) + 2);
                writer.store(other..=other, Token::new(0), ()).unwrap();
                attempts += 1;
                let store =
                    || retry.with(&mut writer, |writer| writer.store(at..at + 2, value, ()));
                failing(Fail::From(0), store).0
            });
            stored.unwrap();
            assert_eq!(tree.view().load(at), Some(Entry::new(at, at + 1, number)));
            retried += attempts - 1;
        }
        assert!(retried > 10, "{retried}");
        Token::assert_owned(tree.view().iter(..).map(|entry| entry.value));
    });
}

#[test]
fn a_retry_ends_when_nodes_would_not_help() {
    let mut tree = Tree::<u64, Probe>::new();
    let mut insert = |retry: &mut Retry<Probe>, value| {
        retry.with(&mut tree.write(), |writer| writer.insert(5..9, value, ()))
    };
    let refused = failing(Fail::From(0), || Retry::run(7, (), &mut insert))
        .0
        .unwrap_err();
    assert_eq!((refused.error, refused.value), (Error::NoMemory, 7));
    Retry::run(7, (), &mut insert).unwrap();
    assert_eq!(
        Retry::run(8, (), &mut insert).unwrap_err().error,
        Error::Occupied
    );

    let mut attempts = 0;
    let starved = Retry::<Probe>::run((), (), |_, ()| {
        attempts += 1;
        Err::<(), _>(Refused::from(Error::NoMemory))
    });
    assert!(starved.is_err() && attempts == 1);
}

#[test]
fn removed_entries_are_kept_in_order_with_each_allocation_failing() {
    seeds(10, |rng| {
        let mut tree = Tree::<Token, Probe>::new();
        let (mut writer, mut removed, mut model) = (tree.write(), Removed::new(), VecDeque::new());
        for round in 0..60 {
            let len = rng.pick([0, 1, 19, 20, 21, 70]);
            for i in 0..len {
                writer
                    .insert(i..=i, Token::new(100 * round + i), ())
                    .unwrap();
                model.push_back(Entry::new(i, i, 100 * round + i));
            }
            let mut room = |allowed| {
                failing(Fail::From(allowed), || {
                    removed.keep(&writer, .., ()).is_ok()
                })
                .0
            };
            assert!((0..5).any(&mut room));
            let drain = || {
                let keep = removed.keep(&writer, .., ()).unwrap();
                writer.clear_with(.., (), keep).unwrap();
            };
            assert_eq!(counted(drain).1.values, 0);
            for _ in 0..rng.below(60) {
                let entry = removed
                    .next()
                    .map(|entry| entry.map(|token| token.number()));
                assert_eq!(entry, model.pop_front());
            }
            assert_eq!(removed.len(), model.len());
            Token::assert_owned(model.iter().map(|entry| entry.value));
        }
    });
}

#[test]
fn entries_beyond_the_room_are_dropped_and_not_lost() {
    let mut tree = Tree::<Token, Probe>::new();
    let (mut writer, mut removed) = (tree.write(), Removed::new());
    (0..50).for_each(|i| writer.insert(i..=i, Token::new(i), ()).unwrap());
    let keep = removed.keep(&writer, ..1, ()).unwrap();
    writer.drain(.., keep);
    assert_eq!(removed.room(), 0);
    Token::assert_owned(0..removed.len() as u64);
}

#[test]
fn a_slot_is_filled_without_allocating_or_freed_unfilled() {
    let [used, unused] = [(); 2].map(|()| RcuSlot::<String, Probe>::new(()).unwrap());
    let (value, counts) = counted(|| used.fill("a".into()));
    assert_eq!((value.as_str(), counts.values, live_values()), ("a", 0, 2));
    drop((value, unused));
    assert_eq!(live_values(), 0);
    assert!(failing(Fail::From(0), || RcuSlot::<u8, Probe>::new(()).is_err()).0);
}
