// SPDX-License-Identifier: GPL-2.0

//! A reader after every store of a writer, and a writer after any load of a reader.

use maple_rs::tree::{Builder, Cursor, Env, Mark, Tree, View};
use maple_selftests::{
    model::{Habit, Item, Op, Rng, Sample, Source, Stretch},
    probe::{self, counted, failing, Fail, Probe},
    run::{check_scan, keyed, operate, seeds, Judge, Plain},
    token::Token,
    watched::{interrupted, Access, Watched},
};

const MAX: u64 = u64::MAX;

/// Reads the whole tree, and checks that every other way of reading agrees.
fn snapshot<E: Env>(view: View<'_, Token, E>) -> Vec<Item> {
    let items: Vec<_> = view.iter(..).map(Token::item).collect();
    assert!(view
        .iter(..)
        .rev()
        .map(Token::item)
        .eq(items.iter().rev().copied()));
    for &item in &items {
        assert_eq!(view.load(item.1).map(Token::item), Some(item));
    }
    items
}

/// Returns the entries with each mark, by their numbers.
fn marked<E: Env>(view: View<'_, Token, E>) -> [Vec<Item>; 3] {
    Mark::ALL.map(|mark| {
        let items: Vec<_> = view.iter_marked(.., mark).map(Token::item).collect();
        assert!(items.iter().all(|item| view.is_marked(item.0, mark)));
        items
    })
}

/// What a cursor finds on both sides of it.
fn neighbours<E: Env>(cursor: &Cursor<'_, Token, E>) -> [Option<Item>; 2] {
    [cursor.fork().prev(0), cursor.fork().next(MAX)].map(|entry| entry.map(Token::item))
}

fn expected_neighbours(model: &Plain, (first, last, _): Stretch) -> [Option<Item>; 2] {
    [
        first
            .checked_sub(1)
            .and_then(|before| model.touching(0, before).last().copied()),
        last.checked_add(1)
            .and_then(|after| model.touching(after, MAX).first().copied()),
    ]
}

/// Where a write begins.
fn aim(op: Op) -> Option<u64> {
    match op {
        Op::Insert(at, _) | Op::Set(at, ..) | Op::Prepare(at, ..) | Op::Drain(at, _) => Some(at),
        Op::Replace(at) | Op::Erase(at) | Op::Cyclic(at, _) | Op::Graft(at, ..) => Some(at),
        Op::Mark(at, ..) | Op::CopyMarks(at, ..) => Some(at),
        _ => None,
    }
}

fn read_after_every_store<const FANOUT: usize>(rng: &mut Rng, target: usize) {
    let mut tree = Tree::<Token, Probe<FANOUT, Watched>>::with_readers();
    let mut keyed = keyed(&mut tree);
    let tree = keyed.0;
    operate(
        rng,
        &mut keyed,
        target,
        6 * target + 100,
        |op, judge, writer, rng| {
            let guard = probe::pin();
            let view = tree.try_read(&guard).unwrap();
            // This cursor was there before the write, and remembers nodes that the write replaces.
            let mut resting = view.cursor();
            let on = Token::stretch(
                resting.seek(
                    aim(op)
                        .unwrap_or(0)
                        .wrapping_add(rng.below(9))
                        .wrapping_sub(4),
                ),
            );
            let old = judge.model.clone();
            let (mut states, mut nearby) = (vec![old.items().to_vec()], Vec::new());
            // A drain without memory empties one leaf after another.
            let starved = rng.one_in(4) && !matches!(op, Op::Drain(..)) && !old.is_full();
            let mut marks = vec![marked(view)];
            let reader = || {
                marks.push(marked(view));
                marks.dedup();
                let (state, counts) = counted(|| snapshot(view));
                assert_eq!(counts.retries, 0, "a new reader has no reason to retry");
                states.push(state);
                states.dedup();
                nearby.extend(neighbours(&resting).into_iter().enumerate());
            };
            failing(if starved { Fail::From(0) } else { Fail::Never }, || {
                interrupted(Access::Store, reader, || {
                    judge.apply(op, writer, ()).unwrap()
                })
            });

            let mut expected = vec![old.items(), judge.model.items()];
            expected.dedup();
            assert_eq!(states, expected);
            // Copying marks goes leaf by leaf. The marks of a lone entry at index 0 are a word apart.
            marks.push(marked(view));
            marks.dedup();
            let is_lone = |model: &Plain| matches!(model.items(), [(0, 0, _)]);
            let is_atomic = !matches!(op, Op::CopyMarks(..)) && !is_lone(&judge.model);
            assert!(marks.len() <= 2 || !is_atomic, "{marks:?}");
            let (before, after) = (
                expected_neighbours(&old, on),
                expected_neighbours(&judge.model, on),
            );
            for (side, seen) in nearby {
                assert!(
                    seen == before[side] || seen == after[side],
                    "{seen:?} beside {on:?}"
                );
            }
            assert_eq!(neighbours(&resting), after, "beside {on:?}");
        },
    );
}

#[test]
fn a_reader_after_every_store_sees_the_old_state_and_then_the_new() {
    seeds(10, |rng| read_after_every_store::<4>(rng, 2));
    seeds(10, |rng| read_after_every_store::<4>(rng, 30));
    seeds(2, |rng| read_after_every_store::<15>(rng, 60));
}

/// The range had the mark at some moment, and the value at some moment.
fn check_marked_scan(found: &[Item], (min, max): (u64, u64), marked: &[Plain], whole: &[Plain]) {
    assert!(found.is_sorted_by(|a, b| a.1 < b.0));
    for &(first, last, value) in found {
        assert!(marked
            .iter()
            .any(|state| state.load(first).is_some_and(|it| it.1 >= last)));
        assert!(whole
            .iter()
            .any(|state| state.load(first).is_some_and(|it| it.2 == value)));
    }
    for item in marked[0].touching(min, max) {
        let stable = marked.iter().all(|state| state.load(item.0) == Some(*item));
        assert!(!stable || found.contains(item), "{item:?} is missed");
    }
}

fn write_inside_reads<const FANOUT: usize>(rng: &mut Rng, target: usize) -> u64 {
    let mut tree = Tree::<Token, Probe<FANOUT, Watched>>::with_readers();
    let mut keyed = keyed(&mut tree);
    let (tree, mut retries) = (keyed.0, 0);
    operate(
        rng,
        &mut keyed,
        target,
        10 * target + 200,
        |op, judge, writer, rng| {
            let index = aim(op)
                .unwrap_or(0)
                .wrapping_add(rng.below(5))
                .wrapping_sub(2);
            let window = (
                index.saturating_sub(rng.below(60)),
                index.saturating_add(rng.below(60)),
            );
            let (kind, mut writes) = (rng.below(5), rng.pick([1, 2, 3, 8]));
            let mark = Some(rng.pick(Mark::ALL)).filter(|_| kind >= 2 && rng.one_in(4));
            // What a search for a mark may see is the tree without the other entries.
            let visible = |judge: &Judge| {
                let mut model = judge.model.clone();
                for &(first, last, _) in judge.model.items() {
                    if mark.is_some_and(|mark| !judge.has_mark(first, mark)) {
                        model.set(first, last, None);
                    }
                }
                model
            };
            let mut loads = rng.below(if kind < 2 { 40 } else { 120 });
            let mut habit = Habit::choose(rng, judge.model.items().len(), target);
            let (mut states, mut whole) = (vec![visible(judge)], vec![judge.model.clone()]);
            let mut next = op;
            let write = || {
                while loads == 0 && writes > 0 {
                    judge.apply(next, writer, ()).unwrap();
                    states.push(visible(judge));
                    whole.push(judge.model.clone());
                    // Writes at one spot reuse the slots that the reader is looking at.
                    let near = index.saturating_add(rng.below(4));
                    let far = habit.next(rng, judge.model.items());
                    next = rng.pick([
                        op,
                        Op::Erase(near),
                        Op::Insert(near, near),
                        Op::Replace(index),
                        far,
                    ]);
                    (loads, writes) = (rng.pick([0, 0, 1, 3, 10]), writes - 1);
                }
                loads = loads.saturating_sub(1);
            };

            let guard = probe::pin();
            let view = tree.try_read(&guard).unwrap();
            let (mut loaded, mut span, mut found) = (None, None, Vec::new());
            let entries = mark.map_or(view.iter(window.0..=window.1), |mark| {
                view.iter_marked(window.0..=window.1, mark)
            });
            let mut entries = entries.map(Token::item);
            let ((), counts) = counted(|| {
                interrupted(Access::Load, write, || match kind {
                    0 => loaded = Some(view.load(index).map(Token::item)),
                    1 => span = Some(Token::stretch(view.cursor().seek(index))),
                    _ => {
                        let mut back = Vec::new();
                        for step in 0.. {
                            let backward = kind == 2 || (kind == 3 && step % 2 == 0);
                            let Some(item) = (if backward {
                                entries.next_back()
                            } else {
                                entries.next()
                            }) else {
                                break;
                            };
                            if backward { &mut back } else { &mut found }.push(item);
                        }
                        found.extend(back.into_iter().rev());
                    }
                })
            });
            retries += counts.retries;

            if let Some(loaded) =
                loaded.or(span.map(|(first, last, value)| value.map(|value| (first, last, value))))
            {
                assert!(
                    states.iter().any(|state| state.load(index) == loaded),
                    "{loaded:?} at {index}"
                );
            } else if mark.is_some() {
                check_marked_scan(&found, window, &states, &whole);
            } else {
                check_scan(&found, window, &states);
            }
            if let Some((first, last, None)) = span {
                assert!(first <= index && index <= last);
                check_scan(&[], (first, last), &states);
            }
        },
    );
    retries
}

#[test]
fn a_search_for_a_mark_misses_no_entry_whose_old_slot_is_used_again() {
    for loads in 0..150 {
        let mut builder = Builder::<u64, Probe<15, Watched>>::new(());
        (0..42).for_each(|i| builder.push(10 * i..10 * i + 5, i).unwrap());
        let mut tree = builder.finish();
        let key = &mut tree.key();
        let mut writer = tree.write_with(key).unwrap();
        writer.allow_readers();
        writer.erase(50).unwrap();
        assert!([0, 10, 400]
            .into_iter()
            .all(|at| writer.set_mark(at, Mark::One)));

        let (guard, mut left) = (probe::pin(), loads);
        let write = || {
            if left == 0 {
                writer.clear(14..15, ()).unwrap();
                writer.insert(7..9, 0, ()).unwrap();
            }
            left -= 1;
        };
        let found = tree.try_read(&guard).unwrap().iter_marked(.., Mark::One);
        let values = interrupted(Access::Load, write, || {
            Vec::from_iter(found.map(|it| it.value))
        });
        assert_eq!(values, [0, 1, 40], "after {loads} loads");
    }
}

#[test]
fn a_reader_that_is_overtaken_at_any_load_sees_only_what_existed() {
    let mut retries = 0;
    seeds(20, |rng| retries += write_inside_reads::<4>(rng, 3));
    seeds(30, |rng| retries += write_inside_reads::<4>(rng, 30));
    seeds(10, |rng| retries += write_inside_reads::<15>(rng, 60));
    assert!(retries > 0, "no write ever disturbed a reader");
}
