// SPDX-License-Identifier: GPL-2.0

//! Remaps, against a sorted list.

use maple_rs::tree::{Entry, Env, Error, Mark, Piece, Refused, Remap};
use maple_rs::tree::{Removed, Reservation, Tree, View};
use maple_selftests::model::{Rng, Sample, Source};
use maple_selftests::probe::{audited, counted, failing, pin, Fail, Probe};
use maple_selftests::watched::{interrupted, Access, Watched};
use maple_selftests::{run::seeds, token::Token};

type List = Vec<Entry<u64>>;

fn list<E: Env>(view: View<'_, Token, E>) -> List {
    view.iter(..).collect()
}

/// Each index has a number of its own, which a piece keeps by adding its offset.
fn values<E: Env>(view: View<'_, Token, E>, edit: Entry<Option<u64>>) -> Remap<Token> {
    let pieces = view.pieces(edit.range()).unwrap();
    let rest = |piece: Piece<u64>| Token::new(piece.of.value.wrapping_add(piece.offset()));
    Remap {
        below: pieces.below.map(rest),
        inside: edit.value.map(Token::new),
        above: pieces.above.map(rest),
    }
}

/// Returns the entries after the edit, and those that it removes.
fn model(before: &List, edit: Entry<Option<u64>>) -> (List, List) {
    let meets = |entry: &Entry<u64>| entry.first <= edit.last && edit.first <= entry.last;
    let (removed, mut after): (List, List) = before.iter().copied().partition(meets);
    for &Entry { first, last, value } in &removed {
        after.extend((first < edit.first).then(|| Entry::new(first, edit.first - 1, value)));
        let above = |start: u64| Entry::new(start, last, value.wrapping_add(start - first));
        after.extend((edit.last < last).then(|| above(edit.last + 1)));
    }
    after.extend(edit.value.map(|value| edit.map(|_| value)));
    after.sort_by_key(|entry| entry.first);
    (after, removed)
}

fn edit(rng: &mut Rng, span: u64) -> Entry<Option<u64>> {
    let longest = if rng.one_in(40) {
        span
    } else {
        rng.pick([1, 4, 12])
    };
    let first = rng.below(span);
    let last = if rng.one_in(300) {
        u64::MAX
    } else {
        first + rng.below(longest)
    };
    Entry::new(first, last, (!rng.one_in(3)).then(|| rng.below(1000)))
}

fn against_model<E: Env<Flags = ()>>(rng: &mut Rng) {
    let (mut tree, span) = (Tree::<Token, E>::new(), rng.pick([3, 60, 900]));
    let mut writer = tree.write();
    if rng.one_in(2) {
        writer.keep_gaps();
    }
    for _ in 0..250 {
        let (edit, before, mut removed) = (edit(rng, span), list(writer.view()), List::new());
        let prepares = rng.one_in(2);
        if prepares {
            let cancelled = values(writer.view(), edit);
            drop(writer.prepare_remap(edit.range(), cancelled, ()).unwrap());
            drop(writer.take_reservation());
        }
        let mut values = values(writer.view(), edit);
        for allowed in 0.. {
            let keep = |entry: Entry<Token>| removed.push(entry.map(|token| token.number()));
            let remap = || {
                if !prepares {
                    return audited(|| writer.remap(edit.range(), values, (), keep));
                }
                let prepared = writer.prepare_remap(edit.range(), values, ())?;
                failing(Fail::From(0), || audited(|| prepared.commit(keep)));
                Ok(())
            };
            let Err(refused) = failing(Fail::From(allowed), remap).0 else {
                break;
            };
            assert_eq!(
                (refused.error, &list(writer.view())),
                (Error::NoMemory, &before)
            );
            values = refused.value;
        }
        let after = list(writer.view());
        Token::assert_owned(after.iter().map(|entry| entry.value));
        assert_eq!((after, removed), model(&before, edit));
    }
}

#[test]
fn a_remap_agrees_with_the_model_with_each_allocation_failing() {
    seeds(12, against_model::<Probe<4, Watched>>);
    seeds(12, against_model::<Probe>);
}

#[test]
fn a_reader_sees_a_remap_wholly_or_not_at_all() {
    seeds(4, |rng| {
        let mut tree = Tree::<Token, Probe<4, Watched>>::with_readers();
        let mut key = tree.key();
        let mut writer = tree.write_with(&mut key).unwrap();
        for _ in 0..100 {
            let (edit, before) = (edit(rng, 150), list(writer.view()));
            let (values, after) = (values(writer.view(), edit), model(&before, edit).0);
            let (guard, mut seen) = (pin(), vec![before.clone()]);
            let reader = || seen.push(list(tree.try_read(&guard).unwrap()));
            interrupted(Access::Store, reader, || {
                writer.remap(edit.range(), values, (), drop)
            })
            .unwrap();
            let mut expected = vec![before, after];
            [&mut seen, &mut expected].into_iter().for_each(Vec::dedup);
            assert_eq!(seen, expected);
        }
    });
}

#[test]
fn pieces_keep_their_marks_as_in_a_store() {
    seeds(6, |rng| {
        let mut trees = [(); 2].map(|()| Tree::<Token, Probe>::new());
        let [mut remapped, mut stored] = trees.each_mut().map(Tree::write);
        let span = rng.pick([3, 400]);
        for _ in 0..300 {
            let (edit, index, mark) = (edit(rng, span), rng.below(span), rng.pick(Mark::ALL));
            let values = values(remapped.view(), edit);
            audited(|| remapped.remap(edit.range(), values, (), drop)).unwrap();
            match edit.value {
                Some(value) => stored.store(edit.range(), Token::new(value), ()).unwrap(),
                None => stored.clear(edit.range(), ()).unwrap(),
            }
            let [ours, theirs] = [&mut remapped, &mut stored].map(|writer| {
                writer.set_mark(index, mark);
                Vec::from_iter(
                    writer
                        .view()
                        .iter_marked(.., mark)
                        .map(|entry| entry.range()),
                )
            });
            assert_eq!(ours, theirs);
        }
    });
}

#[test]
fn a_reserved_remap_and_its_removals_never_reach_the_allocator() {
    seeds(4, |rng| {
        let mut tree = Tree::<Token, Probe>::new();
        for _ in 0..600 {
            let (edit, mut writer, mut removed) = (edit(rng, 900), tree.write(), Removed::new());
            writer.never_allocate();
            writer.supply(Reservation::for_stores_within(1, 920, ()).unwrap());
            let meets = writer.view().iter(edit.range()).count();
            assert_eq!(removed.keep(&writer, edit.range(), ()).is_ok(), meets == 0);
            removed.reserve(meets, ()).unwrap();
            let (remapped, counts) = counted(|| {
                let keep = removed.keep(&writer, edit.range(), ()).unwrap();
                writer.remap(edit.range(), values(writer.view(), edit), (), keep)
            });
            assert_eq!(
                (remapped.is_ok(), counts.nodes, counts.values, removed.len()),
                (true, 0, 0, meets)
            );
        }
    });
}

#[test]
fn values_that_do_not_match_the_pieces_are_handed_back() {
    let mut tree = Tree::<Box<u8>, Probe>::new();
    let mut writer = tree.write();
    writer.insert(10..20, Box::new(0), ()).unwrap();
    for (range, [below, above], error) in [
        (12..15, [true, false], Error::Occupied),
        (12..15, [false, true], Error::Occupied),
        (10..15, [true, true], Error::Vacant),
        (15..25, [true, true], Error::Vacant),
        (12..12, [true, true], Error::InvalidRange),
    ] {
        let [below, inside, above] =
            [(below, 1), (true, 2), (above, 3)].map(|(is, n)| is.then(|| Box::new(n)));
        let values = Remap {
            below,
            inside,
            above,
        };
        let Refused { error: got, value } =
            writer.remap(range, values.clone(), (), drop).unwrap_err();
        assert_eq!((got, value), (error, values));
    }
    assert!(writer.view().iter(..).eq([Entry::new(10, 19, &0)]));
    assert_eq!(writer.view().pieces(3..3), Err(Error::InvalidRange));
}
