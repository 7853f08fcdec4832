// SPDX-License-Identifier: GPL-2.0

//! No function reads more than a logarithm of the tree, whatever was done to the tree before.

use crate::c::*;
use maple_selftests::{
    costs::{assert_bounded, runs, Worst},
    model::{Rng, Source},
    probe::{failing, live_nodes, pin, Fail},
    run::seeds,
};

const STRIDE: u64 = 64;

fn filled(entries: u64) -> Tree {
    let tree = Tree::new();
    (0..entries).for_each(|i| assert!(tree.store(STRIDE * i, STRIDE * i + 4, VALUE)));
    tree
}

/// As after `fork()`.
fn copy(tree: &Tree) -> Tree {
    let new = Tree::new();
    // SAFETY: Both trees are valid, and the function takes their locks.
    assert_eq!(unsafe { mtree_dup(tree.0, new.0, GFP_KERNEL) }, 0);
    new
}

/// Each leaf has had a large hole, which has been filled again.
fn churned(tree: Tree, entries: u64) -> Tree {
    for value in [0, VALUE] {
        (0..entries)
            .step_by(7)
            .for_each(|i| assert!(tree.store(STRIDE * i, STRIDE * i + 4, value)));
    }
    tree
}

/// Nearly all leaves are empty.
fn drained(tree: Tree, entries: u64) -> Tree {
    failing(Fail::From(0), || {
        (40..entries - 40).for_each(|i| assert!(tree.store(STRIDE * i, STRIDE * i + 4, 0)));
    });
    tree
}

type Step = (&'static str, unsafe extern "C" fn(Mas, u64) -> u64, u64);

const STEPS: [Step; 8] = [
    ("mas_next", mas_next, u64::MAX),
    ("mas_next_range", mas_next_range, u64::MAX),
    ("mas_find", mas_find, u64::MAX),
    ("mas_find_range", mas_find_range, u64::MAX),
    ("mas_prev", mas_prev, 0),
    ("mas_prev_range", mas_prev_range, 0),
    ("mas_find_rev", mas_find_rev, 0),
    ("mas_find_range_rev", mas_find_range_rev, 0),
];

fn reads(tree: &Tree, (at, end): (u64, u64), rng: &mut Rng, worst: &mut Worst) {
    let (mt, size) = (tree.0, rng.pick([1, 60, 200]));
    // SAFETY: The tree and its states are valid, and nothing writes meanwhile.
    unsafe {
        worst.call("mtree_load", || mtree_load(mt, at));
        worst.call("mt_find", || mt_find(mt, &mut { at }, u64::MAX));
        worst.call("mt_find_after", || mt_find_after(mt, &mut { at }, u64::MAX));
        worst.call("mt_next", || mt_next(mt, at, u64::MAX));
        worst.call("mt_prev", || mt_prev(mt, at, 0));
        worst.call("mas_walk", || mas_walk(&mut tree.state(at, at)));
        for (name, step, limit) in STEPS {
            let mas = &mut tree.state(at, at);
            for _ in 0..4 {
                worst.call(name, || step(mas, limit));
                if rng.one_in(4) {
                    mas_pause(mas);
                }
            }
        }
        worst.call("mtree_set_mark", || mtree_set_mark(mt, at, 0));
        worst.call("mtree_get_mark", || mtree_get_mark(mt, at, 0));
        worst.call("mtree_marked", || mtree_marked(mt, 1));
        worst.call("mas_find_marked", || {
            mas_find_marked(&mut tree.state(0, 0), end, 0)
        });
        worst.call("mas_find_marked_rev", || {
            mas_find_marked_rev(&mut tree.state(end, end), 0, 0)
        });
        worst.call("mas_copy_marks", || {
            mas_copy_marks(&mut tree.state(0, 0), end, 0, 0)
        });
        worst.call("mtree_clear_mark", || mtree_clear_mark(mt, at, 0));
        worst.call("mas_empty_area", || {
            mas_empty_area(&mut tree.state(0, 0), at, end, size)
        });
        worst.call("mas_empty_area_rev", || {
            mas_empty_area_rev(&mut tree.state(0, 0), 0, at, size)
        });
    }
}

fn write(tree: &Tree, (at, end): (u64, u64), rng: &mut Rng, worst: &mut Worst) {
    let (mt, start, gfp) = (tree.0, &mut 0, GFP_KERNEL);
    let (size, entry) = (rng.pick([1, 60, 100]), rng.pick([0, VALUE]));
    let last = at + rng.pick([0, 3, STRIDE, 20 * STRIDE]);
    let mas = &mut tree.state(at, last);
    // SAFETY: The tree and its state are valid, and each function has the lock or takes it.
    unsafe {
        match rng.below(13) {
            0 => worst.call("mtree_store", || mtree_store(mt, at + 1, entry, gfp)),
            1 => worst.call("mtree_store_range", || {
                mtree_store_range(mt, at, last, entry, gfp)
            }),
            2 => worst.call("mtree_insert", || mtree_insert(mt, at + 8, VALUE, gfp)),
            3 => worst.call("mtree_insert_range", || {
                mtree_insert_range(mt, at + 8, at + 9, VALUE, gfp)
            }),
            4 => worst.call("mtree_erase", || mtree_erase(mt, at) as i32),
            5 => worst.call("mtree_alloc_range", || {
                mtree_alloc_range(mt, start, VALUE, size, at, end, gfp)
            }),
            6 => worst.call("mtree_alloc_rrange", || {
                mtree_alloc_rrange(mt, start, VALUE, size, 0, at, gfp)
            }),
            7 => worst.call("mtree_alloc_cyclic", || {
                mtree_alloc_cyclic(mt, start, VALUE, 0, end, &mut { at }, gfp)
            }),
            call => tree.locked(|| match call {
                8 => worst.call("mas_alloc_cyclic", || {
                    mas_alloc_cyclic(mas, start, VALUE, 0, end, &mut { at }, gfp)
                }),
                9 => worst.call("mas_store_gfp", || mas_store_gfp(mas, entry, gfp)),
                10 => worst.call("mas_erase", || mas_erase(mas) as i32),
                11 => {
                    worst.call("mas_store", || mas_store(mas, entry));
                    worst.call("mas_nomem", || mas_nomem(mas, gfp).into())
                }
                _ => {
                    if worst.call("mas_preallocate", || mas_preallocate(mas, entry, gfp)) == 0 {
                        worst.call("mas_store_prealloc", || mas_store_prealloc(mas, entry));
                    }
                    0
                }
            }),
        };
        mas_destroy(mas);
    }
}

#[test]
fn a_store_across_empty_leaves_does_not_pay_for_them() {
    assert_bounded(|entries, worst| {
        let (source, last) = (filled(entries), STRIDE * (entries - 40) - 1);
        for value in [0, VALUE] {
            let tree = drained(copy(&source), entries);
            assert!(worst.call("mtree_store_range", || tree.store(STRIDE * 40, last, value)));
            assert_eq!(tree.validate(), 80 + usize::from(value != 0));
        }
        let tree = drained(source, entries);
        worst.bulk("mtree_destroy", || {
            drop(tree);
            80
        });
        assert_eq!(live_nodes(), 0);
    });
}

#[test]
fn a_state_that_rests_in_an_empty_leaf_follows_a_store_across_it() {
    let (tree, middle, _guard) = (drained(filled(20_000), 20_000), STRIDE * 10_000, pin());
    let mut resting = tree.state(middle, middle);
    // SAFETY: The tree and its states are valid, and each function has the guard or the lock.
    unsafe {
        assert_eq!(mas_walk(&mut resting), 0);
        assert!(tree.store(STRIDE * 40, STRIDE * 19_960 - 1, VALUE));
        (resting.index, resting.last) = (middle, middle);
        assert_eq!(mas_walk(&mut { resting }), VALUE);
        tree.locked(|| {
            assert_eq!(mas_preallocate(&mut resting, 2 * VALUE, GFP_KERNEL), 0);
            mas_store_prealloc(&mut resting, 2 * VALUE);
        });
        assert_eq!(mtree_load(tree.0, middle), 2 * VALUE);
    }
    assert_eq!(tree.validate(), 83);
}

#[test]
fn no_function_of_the_c_interface_costs_more_than_a_logarithm() {
    seeds(1, |rng| {
        assert_bounded(|entries, worst| {
            let (source, end) = (filled(entries), STRIDE * (entries - 1));
            let shapes: [fn(Tree, u64) -> Tree; 3] = [|tree, _| tree, churned, drained];
            let cases = Vec::from_iter(
                shapes
                    .iter()
                    .flat_map(|shape| [(shape, false), (shape, true)]),
            );
            for (steps, &(shape, starved)) in
                runs(entries, 400).flat_map(|steps| cases.iter().map(move |case| (steps, case)))
            {
                let tree = shape(copy(&source), entries);
                worst.starved = starved;
                for step in 0..steps {
                    // The first calls go across the whole tree, as it was left.
                    let at = match step {
                        0..8 => STRIDE * 39,
                        8..16 => end - STRIDE * 39,
                        _ => STRIDE * rng.below(entries),
                    };
                    reads(&tree, (at, end), rng, worst);
                    if step >= 16 {
                        write(&tree, (at, end), rng, worst);
                    }
                }
                tree.validate();
            }
        });
    });
}
