// SPDX-License-Identifier: GPL-2.0

//! Aligned allocation, against a map of single indices.

use maple_rs::tree::{Error, Fit, Tree};
use maple_selftests::model::Source;
use maple_selftests::probe::{failing, Fail, Probe};
use maple_selftests::run::seeds;

#[test]
fn each_order_takes_the_first_fit_and_a_refusal_leaves_the_cursor() {
    seeds(10, |rng| {
        let (mut tree, mut taken, mut next) = (Tree::<u64, Probe>::new(), [false; 300], 0);
        for _ in 0..500 {
            let (size, align) = (1 + rng.below(6), rng.pick([1, 2, 4, 16]));
            let (min, end) = (rng.below(100), 110 + rng.below(190));
            let indices = |at: u64| at as usize..(at + size) as usize;
            let mut free = (min..=end - size)
                .filter(|&at| at % align == 0 && !taken[indices(at)].contains(&true));
            let (fit, order) = (Fit::new(size).aligned(align).within(min..end), rng.below(4));
            let (fit, expected) = match order {
                0 => (fit, free.next()),
                1 => (fit.highest(), free.next_back()),
                _ => (
                    fit.cyclic(),
                    free.clone().find(|&at| at >= next).or(free.next()),
                ),
            };
            let mut alloc = || tree.write().alloc_fit(fit, 7, ()).map_err(Error::from);
            let got = match failing(Fail::From(0), &mut alloc).0 {
                Err(Error::NoMemory) => alloc(),
                done => done,
            };
            assert_eq!(got, expected.ok_or(Error::NoRoom));
            if let Some(at) = expected {
                taken[indices(at)].fill(true);
                next = if order > 1 { at + size } else { next };
            }
            if let Some(entry) = tree.write().erase(rng.below(300)) {
                taken[entry.first as usize..=entry.last as usize].fill(false);
            }
        }
    });
}

#[test]
fn the_cursor_wraps_at_the_last_index_and_bad_fits_are_refused() {
    let mut tree = Tree::<u64, Probe>::new();
    let mut alloc = |fit: Fit| {
        tree.write()
            .alloc_fit(fit.cyclic(), 7, ())
            .map_err(Error::from)
    };
    assert_eq!(alloc(Fit::new(2).within(u64::MAX - 1..)), Ok(u64::MAX - 1));
    assert_eq!(alloc(Fit::new(2)), Ok(0));
    for bad in [
        Fit::new(0),
        Fit::new(1).aligned(3),
        Fit::new(1).within(4..4),
        Fit::new(3).within(4..6),
    ] {
        assert_eq!(alloc(bad), Err(Error::InvalidRange));
    }
}
