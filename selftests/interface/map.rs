// SPDX-License-Identifier: GPL-2.0

//! `RangeMap`, against the `rangemap` crate.

use maple_rs::host::RangeMap;
use maple_selftests::model::{Rng, Source};
use maple_selftests::run::seeds;
use rangemap::RangeInclusiveMap;
use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::{cell::Cell, fmt::Debug, panic, rc::Rc, thread};

type Peer<V> = RangeInclusiveMap<u64, V>;

/// A range among the lowest or the highest `span` indices, which is mostly short.
fn range(rng: &mut Rng, span: u64) -> RangeInclusive<u64> {
    let longest = if rng.one_in(60) { span } else { 6 };
    let first = rng.below(span);
    let last = (first + rng.below(longest)).min(span - 1);
    match rng.below(400) {
        0 => first..=!last,
        1..200 => first..=last,
        _ => !last..=!first,
    }
}

fn owned<'a, V: Clone + 'a>(
    entries: impl Iterator<Item = (&'a RangeInclusive<u64>, &'a V)>,
) -> Vec<(RangeInclusive<u64>, V)> {
    entries.map(|(r, v)| (r.clone(), v.clone())).collect()
}

fn assert_agree<V: Clone + Eq + Debug>(map: &RangeMap<V>, peer: &Peer<V>, at: RangeInclusive<u64>) {
    let lent = |(range, value): (&RangeInclusive<u64>, &V)| (range.clone(), value.clone());
    let cloned = |(range, value): (RangeInclusive<u64>, &V)| (range, value.clone());
    assert_eq!((map.len(), map.is_empty()), (peer.len(), peer.is_empty()));
    let index = at.start();
    assert_eq!(map.get(index), peer.get(index));
    assert_eq!(map.contains_key(*index), peer.contains_key(index));
    assert_eq!(
        map.get_key_value(index).map(cloned),
        peer.get_key_value(index).map(lent)
    );
    assert_eq!(
        map.first_range_value().map(cloned),
        peer.first_range_value().map(lent)
    );
    assert_eq!(
        map.last_range_value().map(cloned),
        peer.last_range_value().map(lent)
    );
    assert_eq!(
        Vec::from_iter(map.overlapping(at.clone()).map(cloned)),
        owned(peer.overlapping(&at))
    );
    assert_eq!(map.overlaps(at.clone()), peer.overlaps(&at));
    assert_eq!(
        Vec::from_iter(map.gaps(at.clone())),
        Vec::from_iter(peer.gaps(&at))
    );
}

/// Returns the most entries that there were.
fn against_rangemap<V: Clone + Eq + Debug>(
    rng: &mut Rng,
    mut map: RangeMap<V>,
    mut value: impl FnMut(&mut Rng) -> V,
) -> usize {
    let (mut peer, span, mut most) = (Peer::new(), rng.pick([12, 200, 4000]), 0);
    for step in 0..1500 {
        let at = range(rng, span);
        if rng.one_in(3) {
            map.remove(at.clone());
            peer.remove(at);
        } else {
            let value = value(rng);
            map.insert(at.clone(), value.clone());
            peer.insert(at, value);
        }
        most = most.max(map.len());
        assert_agree(&map, &peer, range(rng, span));
        if step % 100 == 0 {
            let copy = map.clone();
            assert_eq!(copy, map);
            let old = std::mem::replace(&mut map, copy);
            assert_eq!(Vec::from_iter(old), owned(peer.iter()));
            let back = map.iter().rev().map(|(range, v)| (range, v.clone()));
            assert_eq!(Vec::from_iter(back), owned(peer.iter().rev()));
            let holes = || peer.gaps(&(0..=u64::MAX)).collect::<Vec<_>>().into_iter();
            let fits = |hole: &RangeInclusive<u64>| hole.end() - hole.start() >= 2;
            let (low, high) = (holes().find(fits), holes().rfind(fits));
            assert_eq!(map.find_gap(3, .., 1), low.map(|hole| *hole.start()));
            assert_eq!(map.find_gap_back(3, .., 1), high.map(|hole| hole.end() - 2));
        }
    }
    most
}

#[test]
fn a_joining_map_agrees_with_rangemap() {
    let mut most = 0;
    seeds(12, |rng| {
        let value = |rng: &mut Rng| rng.below(3).to_string();
        most = against_rangemap(rng, RangeMap::joining(), value).max(most);
    });
    assert!(most > 225 || std::env::var("SEED").is_ok(), "{most}");
}

/// `rangemap` always joins, so it is given nothing equal. The counts show leaks and second drops.
#[test]
fn a_plain_map_agrees_with_rangemap_and_drops_each_value_once() {
    seeds(12, |rng| {
        let mut values = Vec::new();
        against_rangemap(rng, RangeMap::new(), |_| {
            let value = Rc::new(values.len());
            values.push(value.clone());
            value
        });
        assert!(values.iter().all(|value| Rc::strong_count(value) == 1));
    });
}

#[test]
fn joining_on_request_gives_what_joining_all_along_does() {
    seeds(20, |rng| {
        let entries = Vec::from_iter((0..300).map(|_| (range(rng, 300), rng.below(2))));
        let mut map = RangeMap::from_iter(entries.clone());
        let before = map.len();
        map.join();
        assert!(map.len() <= before);
        assert_eq!(Vec::from_iter(map), owned(Peer::from_iter(entries).iter()));
    });
    let map = RangeMap::from([(0..2, ()), (2..4, ())]);
    assert_eq!(map.len(), 2);
}

#[test]
fn the_halves_of_an_entry_change_by_themselves() {
    let mut map = RangeMap::from([(0..10, vec![1])]);
    map.remove(4..6);
    map.get_mut(7).unwrap().push(2);
    assert_eq!(map.get_mut(5), None);
    let mut all = Vec::from_iter(&mut map);
    all[0].1.push(3);
    all[1].1.push(4);
    assert_eq!(format!("{map:?}"), "{0..=3: [1, 3], 6..=9: [1, 2, 4]}");
}

#[test]
fn maps_are_equal_and_hash_alike_if_their_entries_are() {
    let mut joining = RangeMap::joining();
    joining.extend([(0..2, 'a'), (2..4, 'a')]);
    let maps = [
        RangeMap::from([(0..4, 'a')]),
        RangeMap::from([(0..5, 'a')]),
        RangeMap::from([(0..4, 'b')]),
        RangeMap::from([(0..2, 'a'), (2..4, 'a')]),
        RangeMap::default(),
    ];
    assert_eq!(
        maps.each_ref().map(|map| *map == joining),
        [true, false, false, false, false]
    );
    assert_eq!(
        HashSet::<_>::from_iter(maps.iter().chain([&joining])).len(),
        5
    );
    joining.clear();
    assert_eq!(joining, maps[4]);
    joining.extend([(0..2, 'a'), (2..4, 'a')]);
    assert_eq!(joining.len(), 1);
}

#[test]
fn threads_share_a_map_and_need_not_share_its_values() {
    let map = RangeMap::from_iter((0..100).map(|i| (i..=i, i)));
    thread::scope(|scope| {
        [7, 70].map(|i| {
            drop(scope.spawn({
                let map = &map;
                move || assert_eq!(map[i], i)
            }))
        })
    });
    let cells = RangeMap::from([(.., Cell::new(1))]);
    assert_eq!(
        thread::spawn(move || cells[u64::MAX].get()).join().unwrap(),
        1
    );
}

#[test]
fn an_empty_range_is_refused_and_an_empty_window_holds_nothing() {
    let mut map = RangeMap::from([(0..9, 1)]);
    let refusal = panic::catch_unwind(panic::AssertUnwindSafe(|| map.insert(3..3, 2)));
    let message = refusal.unwrap_err().downcast::<String>().unwrap();
    assert_eq!(*message, "the range (Included(3), Excluded(3)) is empty");
    assert_eq!(map, RangeMap::from([(0..9, 1)]));
    assert_eq!(
        (map.overlapping(3..3).count(), map.gaps(20..20).count()),
        (0, 0)
    );
}

#[test]
fn a_clone_that_panics_leaves_the_map_as_it_was() {
    #[derive(Debug, PartialEq)]
    struct Unique(u64);
    impl Clone for Unique {
        fn clone(&self) -> Self {
            panic::resume_unwind(Box::new(()))
        }
    }
    // From a leaf with room to full ones.
    for len in 1..40 {
        let entries = || (0..len).map(|i| (4 * i..=4 * i + 2, Unique(i)));
        let mut map = RangeMap::from_iter(entries());
        let cut = panic::AssertUnwindSafe(|| map.remove(4 * len - 3..=4 * len - 3));
        assert!(panic::catch_unwind(cut).is_err());
        map.insert(999..=999, Unique(0));
        map.remove(999..);
        assert_eq!(map.len() as u64, len);
        assert!(map.into_iter().eq(entries()));
    }
}

#[test]
fn serde_reads_and_writes_what_rangemap_does() {
    let entries = [(0..=3, "a".to_owned()), (9..=u64::MAX, "b".to_owned())];
    let map = RangeMap::from(entries.clone());
    let text = serde_json::to_string(&Peer::from_iter(entries)).unwrap();
    assert_eq!(serde_json::to_string(&map).unwrap(), text);
    assert_eq!(
        serde_json::from_str::<RangeMap<String>>(&text).unwrap(),
        map
    );
    let error = serde_json::from_str::<RangeMap<u8>>("[[[5,4],1]]").unwrap_err();
    assert!(error.to_string().starts_with("the range 5..=4 is reversed"));
}
