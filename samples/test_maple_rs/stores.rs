// SPDX-License-Identifier: GPL-2.0

//! Inserting, overwriting, clearing and copying.

use crate::check::{check, comb, holds, insert_all, load, single, tooth, valid, Subject, MAX};
use kernel::{
    alloc::flags::*,
    alloc::KBox,
    alloc::KVec,
    error::{code::*, Error, Result},
    prelude::InPlaceInit,
    task::might_sleep,
};
use maple_rs::{
    tree::{self, Entry},
    MapleTree,
};

/// Inserts the indices one by one, and looks at all of them and their neighbours after each.
fn grow(tree: &Subject, indices: impl Iterator<Item = u64> + Clone) -> Result {
    for (done, index) in indices.clone().enumerate() {
        insert_all(tree, [single(index)])?;
        for (rank, other) in indices.clone().enumerate() {
            check(load(tree, other), (rank <= done).then_some(other));
        }
        for beside in [index.wrapping_sub(1), index.wrapping_add(1)] {
            check(
                load(tree, beside),
                indices.clone().take(done).find(|&other| other == beside),
            );
        }
        check(valid(tree).entries, done + 1);
        might_sleep();
    }
    Ok(())
}

/// Overwrites a range of a comb, and checks every entry that is left.
fn overwrite(tree: &Subject, teeth: u64, first: u64, last: u64, value: Option<u64>) -> Result {
    comb(tree, teeth)?;
    match value {
        Some(value) => tree.store(first..=last, value, GFP_KERNEL)?,
        None => tree.clear(first..=last, GFP_KERNEL)?,
    }
    let all = (0..teeth).map(tooth);
    let before = all.clone().filter(|e| e.first < first).map(|e| Entry {
        last: e.last.min(first - 1),
        ..e
    });
    let after = all.filter(|e| e.last > last).map(|e| Entry {
        first: e.first.max(last + 1),
        ..e
    });
    holds(
        tree,
        before
            .chain(value.map(|value| Entry::new(first, last, value)))
            .chain(after),
    );
    might_sleep();
    Ok(())
}

/// Insertions in no order, each of which is refused the second time.
pub(crate) fn check_insert(tree: &Subject) -> Result {
    let scattered = (0..40).map(|i| i * 17 % 41 * 3);
    grow(tree, scattered.clone())?;
    for index in scattered {
        let refused = tree.insert(index..index + 2, 7, GFP_KERNEL).err();
        check(
            refused.map(|r| (r.error, r.value)),
            Some((tree::Error::Occupied, 7)),
        );
        check(
            (load(tree, index), load(tree, index + 1)),
            (Some(index), None),
        );
    }
    Ok(())
}

pub(crate) fn check_seq(tree: &Subject) -> Result {
    grow(tree, 0..250)
}

pub(crate) fn check_rev_seq(tree: &Subject) -> Result {
    grow(tree, (0..250).rev())?;
    tree.make_private();
    holds(tree, (0..250).map(single));
    tree.lock().allow_readers();
    let guard = kernel::sync::rcu::read_lock();
    check(
        tree.try_read(&guard).ok().map(|view| view.iter(..).count()),
        Some(250),
    );
    Ok(())
}

/// Every split is at the low edge, of holes that halve.
pub(crate) fn check_lower_bound_split(tree: &Subject) -> Result {
    grow(tree, (0..64).map(|shift| MAX >> shift))
}

/// Every split is at the high edge.
pub(crate) fn check_upper_bound_split(tree: &Subject) -> Result {
    grow(tree, (0..64).map(|shift| !(MAX >> 1 >> shift)))
}

/// Every split is in the middle, between entries at both ends.
pub(crate) fn check_mid_split(tree: &Subject) -> Result {
    grow(
        tree,
        (0..120).map(|i| {
            if i % 2 == 0 {
                i << 50
            } else {
                !((i - 1) << 50)
            }
        }),
    )
}

/// Clearing leaves no node behind that holds nothing.
pub(crate) fn check_store_null(tree: &Subject) -> Result {
    for (teeth, first, last) in [
        (0, 0, MAX),
        (0, 4, 9),
        (1, 0, 5),
        (1, 0, MAX),
        (300, 0, 2995),
        (300, 0, MAX),
    ] {
        overwrite(tree, teeth, first, last, None)?;
        check((tree.is_empty(), valid(tree).nodes), (true, 0));
    }
    insert_all(tree, [single(0)])?;
    tree.clear(1.., GFP_KERNEL)?;
    holds(tree, [single(0)]);
    check(valid(tree).nodes, 0);
    Ok(())
}

/// The root word holds a lone entry at 0, and gives way to a node for anything more.
pub(crate) fn check_root_expand(tree: &Subject) -> Result {
    for other in [1, 2, MAX] {
        insert_all(tree, [single(0)])?;
        check(valid(tree).nodes, 0);
        insert_all(tree, [single(other)])?;
        holds(tree, [single(0), single(other)]);
        check(tree.erase(other), Some(single(other)));
        check(valid(tree).nodes, 0);
        check(tree.erase(0), Some(single(0)));
    }
    // Values whose low bits could be taken for the tag of a node.
    for value in (0..8).flat_map(|low| [low, low << 61, MAX - low]) {
        tree.store(0..=0, value, GFP_KERNEL)?;
        holds(tree, [Entry::new(0, 0, value)]);
    }
    Ok(())
}

/// A hole between full leaves is filled from its middle, and thinned out again.
pub(crate) fn check_deficient_node(tree: &Subject) -> Result {
    grow(
        tree,
        (0..14).chain(60..100).chain(37..60).chain((14..37).rev()),
    )?;
    for index in (0..100).filter(|index| index % 10 != 0) {
        check(tree.erase(index), Some(single(index)));
    }
    holds(tree, (0..10).map(|i| single(10 * i)));
    check(valid(tree).leaves <= 2, true);
    Ok(())
}

/// Ranges that begin and end before, on, inside and after entries, in one leaf and across leaves.
pub(crate) fn check_ranges(tree: &Subject) -> Result {
    let edges = [0, 3, 5, 6, 9, 10, 135, 139, 140, 143, 280, 395, MAX];
    for first in edges {
        for last in edges.into_iter().filter(|&last| last >= first) {
            overwrite(tree, 40, first, last, Some(999))?;
            overwrite(tree, 40, first, last, None)?;
        }
    }
    check(
        tree.store(5..5, 1, GFP_KERNEL).map_err(Error::from),
        Err(EINVAL),
    );
    Ok(())
}

/// Whole subtrees go at once.
pub(crate) fn check_node_overwrite(tree: &Subject) -> Result {
    overwrite(tree, 4000, 11_116, 33_333, None)?;
    overwrite(tree, 4000, 3, 39_992, Some(1))
}

/// The two ends of a store lie under siblings, cousins, and second cousins.
pub(crate) fn check_spanning_relatives(tree: &Subject) -> Result {
    for (teeth, edge) in [(40, 140), (500, 2100), (3500, 31_500)] {
        for (before, after) in [(7, 2), (140, 139), (0, 150)] {
            overwrite(tree, teeth, edge - before, edge + after, None)?;
        }
    }
    Ok(())
}

/// A store leaves too little at one end of the tree for a node of its own.
pub(crate) fn check_bnode_min_spanning(tree: &Subject) -> Result {
    for left in 0..8 {
        overwrite(tree, 250, 10 * left, MAX, None)?;
        overwrite(tree, 250, 0, 2499 - 10 * left, Some(1))?;
        overwrite(tree, 250, 10 * left, 2499 - 10 * left, None)?;
    }
    Ok(())
}

/// What `fork` does: copy the tree, and give each entry of the copy a new value.
pub(crate) fn check_forking(tree: &Subject) -> Result {
    comb(tree, 400)?;
    let copy = tree.lock().duplicate(GFP_NOWAIT)?;
    let child = KBox::pin_init(MapleTree::from_tree(copy), GFP_KERNEL)?;
    let mut writer = child.lock();
    while let Some(entry) = writer.cursor().next(MAX) {
        check(writer.replace(entry.first, !entry.value)?, entry);
    }
    drop(writer);
    holds(&child, (0..400).map(|i| tooth(i).map(|value| !value)));
    holds(tree, (0..400).map(tooth));
    Ok(())
}

/// Copies one entry after another, by stores that may sleep.
pub(crate) fn check_mas_store_gfp(tree: &Subject) -> Result {
    comb(tree, 400)?;
    let copy = KBox::pin_init(MapleTree::new(), GFP_KERNEL)?;
    // The closure releases the lock before the store.
    let next = |from: u64| tree.lock().view().first(from..);
    let mut from = 0;
    while let Some(entry) = next(from) {
        copy.store(entry.range(), entry.value, GFP_KERNEL)?;
        from = entry.last + 1;
    }
    holds(&copy, (0..400).map(tooth));
    Ok(())
}

/// Random writes at both ends of the index space, against an array with a cell for each index.
pub(crate) fn check_fuzzer(tree: &Subject) -> Result {
    const CELLS: u64 = 200;
    let mut state = 1u64;
    let mut below = |bound: u64| {
        state = state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (state >> 33) % bound
    };
    for base in [0, MAX - (CELLS - 1)] {
        tree.clear(.., GFP_KERNEL)?;
        let mut cells = KVec::from_elem(None, CELLS as usize, GFP_KERNEL)?;
        for value in 0..1000 {
            let (first, reach) = (below(CELLS), if value % 100 == 99 { CELLS } else { 3 });
            let last = (first + below(reach)).min(CELLS - 1);
            let value = (below(3) > 0).then_some(value);
            match value {
                Some(value) => tree.store(base + first..=base + last, value, GFP_KERNEL)?,
                None => tree.clear(base + first..=base + last, GFP_KERNEL)?,
            }
            cells[first as usize..=last as usize].fill(value);

            let mut next = base;
            let runs = cells.chunk_by(|a, b| a == b).filter_map(|run| {
                let first = next;
                next = next.wrapping_add(run.len() as u64);
                Some(Entry::new(first, next.wrapping_sub(1), run[0]?))
            });
            holds(tree, runs);
            might_sleep();
        }
    }
    Ok(())
}
