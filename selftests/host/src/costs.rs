// SPDX-License-Identifier: GPL-2.0

//! The worst cost of each call, in words read from nodes, and whether it grows with the tree.

use crate::probe::{failing, pin, Fail};
use crate::watched::words_read;
use std::{collections::BTreeMap, iter};

/// The two numbers of entries that are compared.
pub const SIZES: [u64; 2] = [1000, 100_000];

/// How many times as much a call may cost in the larger tree.
const GROWTH: u64 = 3;
/// The words that a call may read for each entry that it returns, adds or removes, after the first.
const PER_ENTRY: u64 = 10;

/// The most that each call has cost.
#[derive(Default)]
pub struct Worst {
    costs: BTreeMap<&'static str, u64>,
    /// Whether allocations fail in the calls that are made from now on.
    pub starved: bool,
}

impl Worst {
    /// Makes a call that handles one entry at most.
    pub fn call<R>(&mut self, name: &'static str, call: impl FnOnce() -> R) -> R {
        let (result, words) = self.count(call);
        self.note(name, words);
        result
    }

    /// Makes a call on a range, which gives the number of entries that it handled.
    pub fn bulk(&mut self, name: &'static str, call: impl FnOnce() -> usize) {
        let (entries, words) = self.count(call);
        let allowed = PER_ENTRY * (entries as u64).saturating_sub(1);
        self.note(name, words.saturating_sub(allowed));
    }

    fn count<R>(&self, call: impl FnOnce() -> R) -> (R, u64) {
        // As in the kernel, callbacks run after the call.
        let _guard = pin();
        let before = words_read();
        let fail = if self.starved {
            Fail::From(0)
        } else {
            Fail::Never
        };
        (failing(fail, call).0, words_read() - before)
    }

    fn note(&mut self, name: &'static str, words: u64) {
        let worst = self.costs.entry(name).or_default();
        *worst = words.max(*worst);
    }
}

/// Returns how many steps to take on each of several trees of one shape.
///
/// A few writes repair a small tree, so it takes many of them to meet its worst cases as often.
pub fn runs(entries: u64, steps: u64) -> impl Iterator<Item = u64> + Clone {
    let more = if entries == SIZES[0] { 40 } else { 0 };
    iter::once(steps).chain(iter::repeat_n(steps / 12, more))
}

/// Runs `calls` at both sizes, and asserts that no call's worst cost grows faster than a logarithm.
pub fn assert_bounded(mut calls: impl FnMut(u64, &mut Worst)) {
    let [small, large] = SIZES.map(|entries| {
        let mut worst = Worst::default();
        calls(entries, &mut worst);
        worst.costs
    });
    assert!(!large.is_empty() && small.keys().eq(large.keys()));
    let rows = || small.iter().zip(large.values());
    rows().for_each(|((name, small), large)| println!("{name:24} {small:6} {large:6}"));
    let grown: Vec<_> = rows()
        .filter(|((_, &small), &large)| large > GROWTH * small)
        .collect();
    assert!(
        grown.is_empty(),
        "these calls grow with the tree: {grown:?}"
    );
}
