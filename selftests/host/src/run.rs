// SPDX-License-Identifier: GPL-2.0

//! Seeded runs of operations, and how to repeat one that fails.

use crate::{
    model::{Checker, Habit, Item, Model, Op, Outcome, Rng, Source},
    probe::{self, Fail, Probe},
    token::Token,
};
use maple_rs::tree::{Env, Key, Tree, Writer};
use std::{env, thread};

/// The model, with the host's storage.
pub type Plain = Model<Vec<Item>>;

/// The checker, with the host's storage.
pub type Judge = Checker<Vec<Item>>;

/// Prints a line if it is dropped by a panic.
pub struct Note<F: Fn() -> String>(pub F);

impl<F: Fn() -> String> Drop for Note<F> {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}", self.0());
        }
    }
}

/// Runs `test` with `count` seeds, and checks that it leaks nothing.
///
/// `SEED=n` runs that seed alone, and `EFFORT=n` runs `n` times as many.
pub fn seeds(count: u64, mut test: impl FnMut(&mut Rng)) {
    let setting = |name| {
        env::var(name)
            .ok()
            .map(|text| text.parse::<u64>().expect(name))
    };
    let seeds = match setting("SEED") {
        Some(seed) => seed..=seed,
        None => 1..=count * setting("EFFORT").unwrap_or(1),
    };
    for seed in seeds {
        let _note = Note(|| format!("repeat this with SEED={seed}"));
        test(&mut Rng(seed));
        assert_nothing_left();
    }
}

/// Asserts that this thread holds no node and no value.
pub fn assert_nothing_left() {
    assert_eq!(
        (probe::live_nodes(), probe::live_values()),
        (0, 0),
        "leaked nodes and values"
    );
    Token::assert_owned(std::iter::empty());
}

/// A checker with room for a tree that hovers around `target` entries.
pub fn judge(target: usize) -> Judge {
    let storage = vec![Item::default(); 2 * target + 100];
    Checker::new(storage.clone(), storage)
}

/// A tree that can be read while it is written to.
pub fn keyed<E: Env>(tree: &mut Tree<Token, E>) -> (&Tree<Token, E>, Key) {
    let key = tree.key();
    (tree, key)
}

/// Calls `step` with `steps` operations that keep a tree around `target` entries.
///
/// Several operations in a row use one writer, so that what it remembers is tested too.
pub fn operate<E: Env, S: Source>(
    source: &mut S,
    (tree, key): &mut (&Tree<Token, E>, Key),
    target: usize,
    steps: usize,
    mut step: impl FnMut(Op, &mut Judge, &mut Writer<'_, Token, E>, &mut S),
) -> Judge {
    let (mut judge, mut done) = (judge(target), 0);
    while done < steps {
        let mut habit = Habit::choose(source, judge.model.items().len(), target);
        for _ in 0..=source.below(8) {
            let mut writer = tree.write_with(key).unwrap();
            for _ in 0..source.pick([1, 2, 10, 40]).min(steps - done) {
                let op = match judge.model.items() {
                    [] if source.one_in(4) => Habit::dense_start(source, target),
                    items => habit.next(source, items),
                };
                let _note = Note(move || format!("step {done}: {op:?}"));
                step(op, &mut judge, &mut writer, source);
                done += 1;
            }
        }
    }
    judge
}

/// Asserts that the tree is valid and equals the model, and that it owns every value there is.
pub fn assert_agrees<E: Env>(judge: &Judge, writer: &Writer<'_, Token, E>) {
    judge.compare(writer).unwrap();
    Token::assert_owned(judge.model.items().iter().map(|item| item.2));
}

/// Does `op`, and asserts that it lacks memory only if an allocation failed.
pub fn apply<E: Env<Flags = ()>>(
    op: Op,
    fail: Fail,
    judge: &mut Judge,
    writer: &mut Writer<'_, Token, E>,
) -> Outcome {
    let (outcome, counts) = probe::failing(fail, || judge.apply(op, writer, ()).unwrap());
    assert!(
        outcome == Outcome::Done || counts.failures > 0,
        "no allocation failed"
    );
    assert_agrees(judge, writer);
    let spare = writer.take_reservation();
    assert_eq!(
        probe::live_nodes(),
        writer.validate().unwrap().nodes + spare.nodes(),
        "live nodes"
    );
    writer.supply(spare);
    outcome
}

/// A run in which `starved` of each 8 operations meet a failing allocation.
pub fn against_model<const FANOUT: usize>(
    source: &mut impl Source,
    target: usize,
    steps: usize,
    starved: u64,
) {
    let mut tree: Tree<Token, Probe<FANOUT>> = match source.one_in(2) {
        true => Tree::with_readers(),
        false => Tree::new(),
    };
    operate(
        source,
        &mut keyed(&mut tree),
        target,
        steps,
        |op, judge, writer, source| {
            let fail = match source.below(8) < starved {
                true => source.pick([
                    Fail::From(0),
                    Fail::From(0),
                    Fail::From(2),
                    Fail::Only(1),
                    Fail::Only(3),
                ]),
                false => Fail::Never,
            };
            apply(op, fail, judge, writer);
            // A bounded reservation counts on this.
            let (stats, least) = (writer.validate().unwrap(), (FANOUT - 1) / 3 + 1);
            let is_compact = stats.leaves <= 1 + 3 * stats.entries / least;
            assert!(starved > 0 || is_compact, "{stats:?}");
        },
    );
}

/// Checks what a scan found while the tree went through `states`.
pub fn check_scan(found: &[Item], (min, max): (u64, u64), states: &[Plain]) {
    assert!(
        found.is_sorted_by(|a, b| a.1 < b.0),
        "a scan repeats or goes back: {found:?}"
    );
    for &(first, last, value) in found {
        let existed = |state: &Plain| {
            state
                .load(first)
                .is_some_and(|item| item.1 >= last && item.2 == value)
        };
        assert!(
            first <= last && states.iter().any(existed),
            "{first}-{last}={value} never existed"
        );
    }
    for item in states[0].touching(min, max) {
        let stable = states.iter().all(|state| state.load(item.0) == Some(*item));
        assert!(!stable || found.contains(item), "{item:?} is missed");
    }
}
