// SPDX-License-Identifier: GPL-2.0

//! Random operations against the plain model, with the tree validated after each.

use maple_rs::tree::{Mark, Tree};
use maple_selftests::{
    probe::Probe,
    run::{against_model, keyed, operate, seeds},
};

#[test]
fn tiny_trees_agree_with_the_model() {
    seeds(60, |rng| against_model::<4>(rng, 2, 500, 0));
    seeds(60, |rng| against_model::<15>(rng, 2, 500, 2));
}

#[test]
fn deep_trees_agree_with_the_model() {
    seeds(30, |rng| against_model::<4>(rng, 30, 1500, 0));
    seeds(4, |rng| against_model::<4>(rng, 200, 4000, 0));
}

#[test]
fn trees_of_the_real_fan_out_agree_with_the_model() {
    seeds(20, |rng| against_model::<15>(rng, 40, 1500, 0));
    seeds(3, |rng| against_model::<15>(rng, 500, 6000, 0));
}

/// Else the runs above would say nothing of those.
#[test]
fn the_runs_reach_dense_leaves_with_marks() {
    fn steps_with_one<const FANOUT: usize>(target: usize) -> usize {
        let mut count = 0;
        seeds(4, |rng| {
            let mut tree = Tree::<_, Probe<FANOUT>>::new();
            operate(
                rng,
                &mut keyed(&mut tree),
                target,
                3000,
                |op, judge, writer, _| {
                    judge.apply(op, writer, ()).unwrap();
                    let marked = Mark::ALL.map(|mark| writer.view().iter_marked(.., mark));
                    let mut marked = marked.into_iter().flatten();
                    count += usize::from(marked.any(|entry| writer.is_dense(entry.first)));
                },
            );
        });
        count
    }
    let counts = [steps_with_one::<4>(30), steps_with_one::<15>(300)];
    assert!(
        counts.iter().all(|&count| count > 600),
        "{counts:?} of 12,000"
    );
}

/// Without memory nothing is merged, so these trees get empty leaves and holes across leaves.
#[test]
fn starved_trees_agree_with_the_model() {
    seeds(30, |rng| against_model::<4>(rng, 40, 1500, 4));
    seeds(4, |rng| against_model::<4>(rng, 150, 4000, 2));
    seeds(4, |rng| against_model::<15>(rng, 300, 4000, 5));
}
