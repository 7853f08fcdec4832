// SPDX-License-Identifier: GPL-2.0

//! The counterparts of the `bench_*` loops: hot spots to profile. `make bench` does the comparing.

use crate::check::{tooth, MAX};
use core::hint::black_box;
use kernel::{
    prelude::*,
    task::might_sleep,
    time::{Instant, Monotonic},
};
use maple_rs::{
    linux::Kernel,
    tree::{Tree, Writer},
};

const TEETH: u64 = 250;

/// Times `round` on a comb of its own. It says whether it got the right answer.
fn time(
    name: &str,
    rounds: u64,
    mut round: impl FnMut(&mut Writer<'_, u64, Kernel>, u64) -> bool,
) -> Result {
    let mut tree = Tree::with_readers();
    for entry in (0..TEETH).map(tooth) {
        tree.write()
            .insert(entry.range(), entry.value, GFP_KERNEL)?;
    }
    let start = Instant::<Monotonic>::now();
    for i in 0..rounds {
        if !round(&mut black_box(&mut tree).write(), i) {
            pr_err!("{name}: a wrong answer in round {i}\n");
            return Err(EINVAL);
        }
        if i % 1024 == 0 {
            might_sleep();
            if current!().signal_pending() {
                return Err(EINTR);
            }
        }
    }
    pr_info!(
        "{name}: {} ns a round\n",
        start.elapsed().as_nanos() as u64 / rounds.max(1)
    );
    Ok(())
}

pub(crate) fn run(rounds: u64) -> Result {
    const SUM: u64 = TEETH * (TEETH - 1) / 2;
    time("bench_slot_store", rounds, |tree, i| {
        tree.clear(1205..=1205, GFP_KERNEL).is_ok()
            && tree.store(1200..=1205, i, GFP_KERNEL).is_ok()
    })?;
    time("bench_node_store", rounds, |tree, i| {
        let first = 1203 + i % 9 * 7;
        tree.store(first..first + 18, i, GFP_KERNEL).is_ok()
    })?;
    time("bench_awalk", rounds, |tree, _| {
        tree.gap_back(4, ..1203, 1) == Ok(1196)
    })?;
    time("bench_walk", rounds, |tree, _| {
        tree.cursor().seek(1203).value == Some(120)
    })?;
    time("bench_load", rounds, |tree, _| {
        tree.view().load(1203) == Some(tooth(120))
    })?;
    time("bench_mt_for_each", rounds, |tree, _| {
        let view = tree.view();
        let entries = core::iter::successors(view.first(..), |entry| view.first(entry.last + 1..));
        entries.map(|entry| entry.value).sum::<u64>() == SUM
    })?;
    time("bench_mas_for_each", rounds, |tree, _| {
        tree.view().iter(..).map(|entry| entry.value).sum::<u64>() == SUM
    })?;
    time("bench_mas_prev", rounds, |tree, _| {
        let mut cursor = tree.cursor();
        core::iter::from_fn(|| cursor.prev(0))
            .map(|entry| entry.value)
            .sum::<u64>()
            == SUM
    })?;
    time("bench_forking", rounds, |tree, _| {
        let copy = tree.duplicate(GFP_KERNEL);
        copy.is_ok_and(|mut copy| {
            copy.write().cursor().seek(MAX).first == tooth(TEETH - 1).last + 1
        })
    })
}
