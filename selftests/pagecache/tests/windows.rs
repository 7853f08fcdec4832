// SPDX-License-Identifier: GPL-2.0

//! The pipeline never reaches outside its window, whatever a racing lookup saw.

#[path = "../../../rust/dropin/truncate/geometry.rs"]
mod geometry;
#[expect(dead_code, unused_imports, reason = "no folio is prepared here")]
#[path = "../../../rust/pipeline/mod.rs"]
mod pipeline;

use geometry::Extent;
use pipeline::{Candidate, Index, Policy, Tally, Window};

#[test]
fn the_rest_of_a_huge_folio_that_the_window_cuts_is_outside() {
    // It fills slots 0 to 7, and any of them becomes a child node if it is split.
    let (first, last) = (500, u64::MAX);
    let inside = Extent::around(first, 6, 64).inside(Window { first, last });
    assert_eq!(inside, (8..64, Some(4096)));
}

#[test]
fn a_slot_is_inside_if_all_its_indices_are() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..20_000 {
        // Near a multiple of some power of two, or the last index.
        let mut index =
            || (rng.u64(..) << rng.u32(..64) >> rng.u32(..64)).wrapping_sub(rng.u64(..3));
        let mut indices = [index(), index(), index()];
        indices.sort_unstable();
        let [first, found, last] = indices;
        let bits = [4, 6][rng.usize(..2)];
        let (shift, slots) = (bits * rng.u32(..64u32.div_ceil(bits)), 1 << bits);
        let extent = Extent::around(found, shift, slots);
        let (inside, after) = extent.inside(Window { first, last });

        let base = u128::from(found) >> (shift + bits) << (shift + bits);
        let begin = |slot: usize| base + ((slot as u128) << shift);
        let fits = |slot: usize| begin(slot) >= first.into() && begin(slot + 1) - 1 <= last.into();
        let case = format!("{first}..={last} at {found}, shift {shift}");
        for slot in inside.clone() {
            assert!(
                fits(slot) && begin(slot) == extent.index(slot).into(),
                "{case}"
            );
        }
        // What is left of the window is looked up next, unless it starts inside one slot.
        let rest = begin(inside.end);
        let goes_on = u128::from(first) < rest && rest <= last.into();
        assert_eq!(after, goes_on.then_some(rest as u64), "{case}");
        let missed = (0..slots).find(|&slot| fits(slot) && !inside.contains(&slot));
        assert!(missed.is_none_or(|slot| begin(slot) == rest), "{case}");
    }
}

/// An index whose lookups say where the next begins, and that notes where each was told to.
struct Script {
    answers: std::vec::IntoIter<u64>,
    asked: Vec<u64>,
}

enum NoFolio {}

impl Candidate for NoFolio {
    fn is_dirty(&self) -> bool {
        match *self {}
    }

    fn is_mapped(&self) -> bool {
        match *self {}
    }

    fn unmap(&self) {}
}

impl Index for Script {
    type Folio<'a> = NoFolio;

    fn gather(&mut self, window: Window, _: Policy) -> Option<u64> {
        self.asked.push(window.first);
        self.answers.next()
    }

    fn lock(&mut self, _: Policy, _: impl Fn(&NoFolio) -> bool) -> u64 {
        0
    }

    fn clear(&mut self, _: Policy) -> Tally {
        Tally::default()
    }

    fn release(&mut self, _: Policy) {}

    fn reschedule() {}
}

#[test]
fn a_pass_neither_goes_back_nor_past_its_end() {
    let mut index = Script {
        answers: vec![128, 600, 550, 700, 701].into_iter(),
        asked: Vec::new(),
    };
    let (first, last) = (500, 700);
    pipeline::run(&mut index, Window { first, last }, Policy::DISCARD);
    assert_eq!(index.asked, [500, 500, 600, 600, 700]);
}
