// SPDX-License-Identifier: GPL-2.0

//! Searching and stepping, in both directions.

use crate::check::{check, comb, holds, insert_all, single, tooth, Subject, MAX};
use kernel::{alloc::flags::*, error::Result, sync::rcu};
use maple_rs::tree::{Entry, Span};

fn hole(first: u64, last: u64) -> Option<Span<u64>> {
    Some(Entry::new(first, last, None))
}

/// Finds entries that lie ever further apart, without the lock, pausing after each.
pub(crate) fn check_find(tree: &Subject) -> Result {
    let indices = || {
        [0].into_iter()
            .chain((0..64).map(|bit| 1 << bit))
            .chain([MAX])
    };
    insert_all(tree, indices().map(single))?;
    tree.lock().allow_readers();
    let mut paused = tree.lock().cursor().pause();
    for expected in indices().map(Some).chain([None, None]) {
        let guard = rcu::read_lock();
        let view = tree.try_read(&guard)?;
        let mut cursor = view.resume(paused);
        check(cursor.next(MAX), expected.map(single));
        paused = cursor.pause();
        if let Some(index) = expected.filter(|index| (4..MAX).contains(index)) {
            check(view.first(index / 2 + 1..), Some(single(index)));
            check(view.first(index / 2 + 1..index), None);
        }
    }
    Ok(())
}

/// A full scan sees every change at once, as the tree grows and shrinks.
pub(crate) fn check_find_2(tree: &Subject) -> Result {
    for index in 0..230 {
        holds(tree, (0..index).map(single));
        insert_all(tree, [single(index)])?;
    }
    for index in 0..230 {
        check(tree.erase(index), Some(single(index)));
        holds(tree, (index + 1..230).map(single));
    }
    Ok(())
}

pub(crate) fn check_rev_find(tree: &Subject) -> Result {
    comb(tree, 300)?;
    let writer = tree.lock();
    let view = writer.view();
    for i in 0..300 {
        check(view.last(..=10 * i), Some(tooth(i)));
        check(view.last(10 * i + 5..10 * i + 10), Some(tooth(i)));
        check(view.last(10 * i + 6..10 * i + 10), None);
    }
    check(
        view.iter(995..=2000).rev().eq((99..=200).rev().map(tooth)),
        true,
    );
    Ok(())
}

/// A step forward stops at its limit, and goes on when that is raised.
pub(crate) fn check_next_entry(tree: &Subject) -> Result {
    comb(tree, 300)?;
    let mut writer = tree.lock();
    let mut cursor = writer.cursor();
    cursor.seek(0);
    for i in 1..300 {
        check(cursor.next(10 * i - 1), None);
        check(cursor.next(10 * i), Some(tooth(i)));
    }
    check(cursor.next(MAX), None);
    Ok(())
}

/// A step back stops at its limit, and goes on when that is lowered.
pub(crate) fn check_prev_entry(tree: &Subject) -> Result {
    comb(tree, 300)?;
    let mut writer = tree.lock();
    let mut cursor = writer.cursor();
    cursor.seek(MAX);
    for i in (0..300).rev() {
        check(cursor.prev(10 * i + 6), None);
        check(cursor.prev(10 * i + 5), Some(tooth(i)));
    }
    check(cursor.prev(0), None);
    Ok(())
}

/// Turns round at every entry and every hole, and so at every edge of a node.
pub(crate) fn next_prev_test(tree: &Subject) -> Result {
    comb(tree, 500)?;
    let mut writer = tree.lock();
    let mut cursor = writer.cursor();
    cursor.seek(0);
    for i in 0..499 {
        check(cursor.next(MAX), Some(tooth(i + 1)));
        check(cursor.prev_range(0), hole(10 * i + 6, 10 * i + 9));
        check(cursor.prev(0), Some(tooth(i)));
        check(cursor.next_range(MAX), hole(10 * i + 6, 10 * i + 9));
        check(cursor.next_range(MAX), Some(tooth(i + 1).map(Some)));
    }
    Ok(())
}

/// Writes where the cursor stands, and goes on after what it wrote.
pub(crate) fn check_iteration(tree: &Subject) -> Result {
    comb(tree, 200)?;
    let mut writer = tree.lock();
    for i in 0..200 {
        check(writer.cursor().next(MAX), Some(tooth(i)));
        writer.store(10 * i..10 * i + 2, 999, GFP_NOWAIT)?;
        check(
            writer.cursor().next(MAX),
            Some(Entry::new(10 * i + 2, 10 * i + 5, i)),
        );
        writer.clear(10 * i + 4..10 * i + 8, GFP_NOWAIT)?;
    }
    drop(writer);
    let pieces = |i| {
        [
            Entry::new(10 * i, 10 * i + 1, 999),
            Entry::new(10 * i + 2, 10 * i + 3, i),
        ]
    };
    holds(tree, (0..200).flat_map(pieces));
    Ok(())
}

/// A cursor that is new, at either end or paused, on a tree with no entry, no node, and nodes.
pub(crate) fn check_state_handling(tree: &Subject) -> Result {
    {
        let writer = tree.lock();
        let mut cursor = writer.view().cursor();
        check((cursor.next(MAX), cursor.prev(0)), (None, None));
        check(cursor.next_range(MAX), hole(0, MAX));
        check((cursor.next_range(MAX), cursor.prev_range(0)), (None, None));
    }
    insert_all(tree, [single(0)])?;
    {
        let writer = tree.lock();
        let mut cursor = writer.view().cursor();
        check(cursor.prev(0), Some(single(0)));
        check((cursor.prev(0), cursor.next(MAX)), (None, None));
        check(cursor.next_range(MAX), hole(1, MAX));
        check((cursor.prev(1), cursor.prev(0)), (None, Some(single(0))));
    }
    comb(tree, 100)?;
    insert_all(tree, [single(MAX)])?;
    let paused = {
        let writer = tree.lock();
        let mut cursor = writer.view().cursor();
        check(cursor.prev(0), Some(single(MAX)));
        check((cursor.next(MAX), cursor.next_range(MAX)), (None, None));
        check(cursor.prev_range(0), hole(996, MAX - 1));
        check(cursor.find(506..510), None);
        check(cursor.prev(0), Some(tooth(99)));
        check(cursor.find_back(..510), Some(tooth(50)));
        cursor.pause()
    };
    tree.clear(200..800, GFP_KERNEL)?;
    let writer = tree.lock();
    check(writer.view().resume(paused).next(MAX), Some(tooth(80)));
    check(writer.view().resume(paused).prev(0), Some(tooth(19)));
    check(writer.view().resume(paused).next_range(MAX), hole(196, 799));
    Ok(())
}
