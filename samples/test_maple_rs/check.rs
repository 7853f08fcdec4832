// SPDX-License-Identifier: GPL-2.0

//! Counts checks, and has what the groups share.

use core::{
    fmt::Debug,
    panic::Location,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};
use kernel::prelude::*;
use maple_rs::{
    tree::{Entry, Stats},
    MapleTree,
};

pub(crate) type Subject = MapleTree<u64>;

pub(crate) const MAX: u64 = u64::MAX;

static TOTAL: AtomicU64 = AtomicU64::new(0);
static FAILURES: AtomicU64 = AtomicU64::new(0);

pub(crate) fn total() -> u64 {
    TOTAL.load(Relaxed)
}

pub(crate) fn failures() -> u64 {
    FAILURES.load(Relaxed)
}

/// One test. Only the first few failures are logged.
#[track_caller]
pub(crate) fn check<T: PartialEq + Debug>(got: T, expected: T) {
    TOTAL.fetch_add(1, Relaxed);
    if got != expected && FAILURES.fetch_add(1, Relaxed) < 20 {
        let at = Location::caller();
        pr_err!(
            "{}:{}: got {got:?}, expected {expected:?}\n",
            at.file(),
            at.line()
        );
    }
}

#[track_caller]
pub(crate) fn valid(tree: &Subject) -> Stats {
    let stats = tree.lock().validate();
    check(stats.err(), None);
    stats.unwrap_or_default()
}

/// Checks that the tree is valid, and holds exactly these entries.
#[track_caller]
pub(crate) fn holds(tree: &Subject, expected: impl IntoIterator<Item = Entry<u64>>) {
    valid(tree);
    let writer = tree.lock();
    let mut entries = writer.view().iter(..);
    for entry in expected {
        check(entries.next(), Some(entry));
    }
    check(entries.next(), None);
}

pub(crate) fn load(tree: &Subject, index: u64) -> Option<u64> {
    tree.lock().view().load(index).map(|entry| entry.value)
}

/// An entry of one index, whose value is that index.
pub(crate) fn single(index: u64) -> Entry<u64> {
    Entry::new(index, index, index)
}

/// Entry `i` of a comb: `i` in the lower six of every ten indices.
pub(crate) fn tooth(i: u64) -> Entry<u64> {
    Entry::new(10 * i, 10 * i + 5, i)
}

pub(crate) fn insert_all(tree: &Subject, entries: impl IntoIterator<Item = Entry<u64>>) -> Result {
    for entry in entries {
        tree.insert(entry.range(), entry.value, GFP_KERNEL)?;
    }
    Ok(())
}

/// Makes the tree a comb of `teeth` entries.
pub(crate) fn comb(tree: &Subject, teeth: u64) -> Result {
    tree.clear(.., GFP_KERNEL)?;
    insert_all(tree, (0..teeth).map(tooth))
}
