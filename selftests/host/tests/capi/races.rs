// SPDX-License-Identifier: GPL-2.0

//! A gap search under RCU alone, beside a writer.

use crate::c::*;
use maple_selftests::{
    model::{Item, Model, Rng, Source},
    probe::{failing, pin, Fail},
    run::{seeds, Plain},
    watched::{interrupted, Access},
};

const END: u64 = 4000;

/// Stores or clears at random, now and then without memory, and keeps the model in step.
fn write(tree: &Tree, model: &mut Plain, near: u64, rng: &mut Rng) -> (u64, u64) {
    let first = (near + rng.below(400)).saturating_sub(200);
    let value = rng.pick([0, VALUE, VALUE]);
    let last = first
        + if value == 0 {
            rng.pick([0, 5, 60, 150])
        } else {
            rng.below(4)
        };
    let fail = rng.pick([Fail::Never, Fail::Never, Fail::From(0)]);
    if failing(fail, || tree.store(first, last, value)).0 {
        model.set(first, last, (value != 0).then_some(value));
    }
    (first, last)
}

fn search(tree: &Tree, back: bool, (min, max): (u64, u64), size: u64) -> Option<u64> {
    let mut mas = tree.state(0, 0);
    let search = if back {
        mas_empty_area_rev
    } else {
        mas_empty_area
    };
    // SAFETY: The tree and the state are valid, and the caller holds a read guard.
    (unsafe { search(&mut mas, min, max, size) } == 0).then_some(mas.index)
}

#[test]
fn a_search_that_is_overtaken_at_any_load_writes_nothing_and_is_at_worst_stale() {
    seeds(40, |rng| {
        let (tree, mut model) = (Tree::new(), Model::new(vec![Item::default(); END as usize]));
        for first in (0..END).step_by(8) {
            assert!(tree.store(first, first + 4, VALUE));
            model.set(first, first + 4, Some(VALUE));
        }
        for _ in 0..100 {
            let (back, size, near) = (rng.one_in(2), rng.pick([1, 3, 4, 12, 70]), rng.below(END));
            let window = if back {
                (0, near + size)
            } else {
                (near, 2 * END)
            };
            let (mut states, mut touched, mut loads) =
                (vec![model.clone()], Vec::new(), rng.below(90));
            let writer = || match loads.checked_sub(1) {
                Some(left) => loads = left,
                None if states.len() < 8 => {
                    touched.push(write(&tree, &mut model, near, rng));
                    states.push(model.clone());
                    loads = rng.pick([0, 0, 2, 9]);
                }
                None => {}
            };
            let guard = pin();
            let found = interrupted(Access::Load, writer, || search(&tree, back, window, size));
            interrupted(
                Access::Store,
                || panic!("a search writes"),
                || {
                    let exact = model.gap(back, size, window.0, window.1, 1).ok();
                    assert_eq!(search(&tree, back, window, size), exact);
                },
            );
            drop(guard);
            assert_eq!(tree.validate(), model.items().len());

            for index in found.iter().flat_map(|&start| start..start + size) {
                assert!((window.0..=window.1).contains(&index));
                assert!(
                    states.iter().any(|state| state.load(index).is_none()),
                    "{index} was never free"
                );
            }
            // It may pass over a hole that a write has touched, but over no other.
            if let Ok(start) = states[0].gap(back, size, window.0, window.1, 1) {
                let (first, last, _) = states[0].stretch(start);
                let apart =
                    |write: &(u64, u64)| write.1 + 1 < first || last.saturating_add(1) < write.0;
                let as_near = |found: u64| if back { found >= start } else { found <= start };
                assert!(
                    !touched.iter().all(apart) || found.is_some_and(as_near),
                    "{start} is missed"
                );
            }
        }
    });
}
