// SPDX-License-Identifier: GPL-2.0

//! Finding and allocating free ranges.

use crate::check::{check, comb, holds, insert_all, load, single, valid, Subject, MAX};
use kernel::{
    alloc::flags::*,
    error::{code::*, Error, Result},
    task::might_sleep,
};
use maple_rs::tree::{
    Entry,
    Error::{InvalidRange, NoRoom},
};

const PAGE: u64 = 4096;

/// An address space in which the hole after mapping `i` is `i + 1` pages long, and all else is full.
fn widening_holes(tree: &Subject, count: u64) -> Result {
    insert_all(tree, [Entry::new(0, MAX, 0)])?;
    for pages in 1..=count {
        tree.clear(hole_of(pages)..hole_of(pages) + pages * PAGE, GFP_KERNEL)?;
    }
    Ok(())
}

fn hole_of(pages: u64) -> u64 {
    0x7f00_0000_0000 + pages * pages * PAGE
}

/// From below, an allocation takes the first hole that is large enough.
pub(crate) fn check_alloc_range(tree: &Subject) -> Result {
    widening_holes(tree, 300)?;
    for pages in 1..=300 {
        check(tree.lock().gap(pages * PAGE, .., PAGE), Ok(hole_of(pages)));
        check(
            tree.lock().gap(pages * PAGE - PAGE + 1, .., 1),
            Ok(hole_of(pages)),
        );
    }
    for pages in (1..=300).rev() {
        check(tree.lock().gap(pages * PAGE + 1, .., 1), Err(NoRoom));
        check(
            tree.alloc(pages * PAGE, .., pages, GFP_KERNEL)?,
            hole_of(pages),
        );
        check(load(tree, hole_of(pages) + pages * PAGE - 1), Some(pages));
    }
    check(tree.lock().gap(1, .., 1), Err(NoRoom));
    Ok(())
}

/// From above, an allocation takes the top of the last hole that is large enough.
pub(crate) fn check_alloc_rev_range(tree: &Subject) -> Result {
    widening_holes(tree, 300)?;
    for pages in 1..=300 {
        let end = hole_of(pages) + pages * PAGE;
        check(
            tree.lock().gap_back(1, ..hole_of(pages + 1), PAGE),
            Ok(end - PAGE),
        );
        check(
            tree.lock()
                .gap_back(pages * PAGE + 1, ..hole_of(pages + 1), 1),
            Err(NoRoom),
        );
    }
    for pages in (1..=300).rev() {
        check(
            tree.alloc_back(pages * PAGE - 1, .., pages, GFP_KERNEL)?,
            hole_of(pages) + 1,
        );
    }
    check(tree.lock().gap_back(2, .., 1), Err(NoRoom));
    check(tree.lock().gap_back(1, .., 1), Ok(hole_of(300)));
    Ok(())
}

/// Neighbouring holes are one, also where they meet at the edge of a leaf or of a subtree.
pub(crate) fn check_gap_combining(tree: &Subject) -> Result {
    insert_all(tree, (0..700).map(single))?;
    for middle in 1..699 {
        let around = [middle - 1, middle + 1, middle];
        for index in around {
            check(tree.lock().gap(2, ..700, 1), Err(NoRoom));
            check(tree.erase(index), Some(single(index)));
        }
        check(tree.lock().gap(3, ..700, 1), Ok(middle - 1));
        check(tree.lock().gap_back(3, ..700, 1), Ok(middle - 1));
        check(tree.lock().gap_back(4, ..700, 1), Err(NoRoom));
        insert_all(tree, around.map(single))?;
    }
    holds(tree, (0..700).map(single));
    Ok(())
}

/// Only the part of a hole that lies inside the window counts.
pub(crate) fn check_empty_area_window(tree: &Subject) -> Result {
    comb(tree, 60)?;
    let free = |index: u64| index % 10 > 5 || index >= 600;
    for (min, span) in (120..160)
        .chain(580..600)
        .flat_map(|min| (0..16).map(move |span| (min, span)))
    {
        let mut writer = tree.lock();
        for size in 0..7 {
            let mut fits = (min..=min + span)
                .filter(|&at| at + size <= min + span + 1 && (at..at + size).all(free));
            let (lowest, highest) = match size == 0 || size > span + 1 {
                true => (Err(InvalidRange), Err(InvalidRange)),
                false => (
                    fits.clone().next().ok_or(NoRoom),
                    fits.next_back().ok_or(NoRoom),
                ),
            };
            check(writer.gap(size, min..=min + span, 1), lowest);
            check(writer.gap_back(size, min..=min + span, 1), highest);
        }
    }
    Ok(())
}

/// Allocations from both ends fill a window exactly, and what is freed is found again.
pub(crate) fn check_empty_area_fill(tree: &Subject) -> Result {
    let sizes = (0..4000).map(|i| PAGE << (i % 5));
    let end = 2 * sizes.clone().sum::<u64>();
    let mut used = 0;
    for size in sizes {
        check(tree.alloc(size, ..end, size, GFP_KERNEL)?, used);
        used += size;
        check(tree.alloc_back(size, ..end, size, GFP_KERNEL)?, end - used);
        might_sleep();
    }
    check(tree.lock().gap(1, ..end, 1), Err(NoRoom));
    check(valid(tree).height >= 4, true);
    for index in (0..end).step_by(end as usize / 50) {
        let freed = tree.erase(index).ok_or(ENOENT)?;
        check(
            tree.alloc(freed.value, ..end, freed.value, GFP_KERNEL)?,
            freed.first,
        );
    }
    Ok(())
}

pub(crate) fn alloc_cyclic_testing(tree: &Subject) -> Result {
    for (low, high) in [(3, 400), (MAX - 40, MAX)] {
        let mut next = 0;
        let mut alloc = || {
            tree.alloc_cyclic(&mut next, low..=high, 1, GFP_KERNEL)
                .map_err(Error::from)
        };
        check(alloc(), Ok(low));
        // An index that was freed is not used again until the search wraps.
        tree.erase(low);
        (low + 1..=high).for_each(|index| check(alloc(), Ok(index)));
        check((alloc(), alloc()), (Ok(low), Err(EBUSY)));
        for index in [high - 5, low + 5] {
            tree.erase(index);
            check(alloc(), Ok(index));
        }
        check(next, low + 6);
    }
    Ok(())
}
