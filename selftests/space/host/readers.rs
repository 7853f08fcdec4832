// SPDX-License-Identifier: GPL-2.0

//! Lock-free readers beside the writer.

use crate::shared::calls::{Call, Generator, Mapping, PAGE};
use crate::shared::cases::{empty, fixed, FILE};
use crate::shared::model::Model;
use crate::Deep;
use maple_rs::host::Epoch;
use maple_rs::space::{Attributes, Regions, Relocate};
use maple_rs::tree::Env;
use maple_selftests::probe::pin;
use maple_selftests::run::seeds;
use maple_selftests::watched::{interrupted, Access};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

const PAGES: usize = 96;

/// What each page is mapped as, by iteration.
fn pages<E: Env>(regions: Regions<'_, Mapping, E>) -> [Option<Mapping>; PAGES] {
    let mut pages = [None; PAGES];
    for region in regions.iter(..) {
        for address in region.range().step_by(PAGE as usize) {
            let mapping = region.attributes().advance(address - region.start());
            assert!(pages[(address / PAGE) as usize].replace(mapping).is_none());
        }
    }
    pages
}

/// A reader runs after every single store to the tree, as an NMI could.
#[test]
fn each_page_is_as_before_a_call_or_as_after_it() {
    seeds(4, |rng| {
        let mut generator = Generator::new(rng.0, PAGES);
        let pair = Model::<PAGES>::pair::<Deep>(&mut generator, ());
        let (_, mut space) = pair.unwrap();
        let reader = space.reader();
        for _ in 0..300 {
            let call = generator.call(space.heap().end);
            let mut seen = vec![pages(space.regions())];
            let read = || {
                seen.push(pages(reader.regions(&pin())));
                seen.dedup();
            };
            drop(interrupted(Access::Store, read, || {
                call.run(&mut space, ())
            }));
            let (before, after) = (seen[0], pages(space.regions()));
            let writes = if let Call::Remap(..) = call { PAGES } else { 1 };
            assert!(seen.len() <= 1 + writes, "{call:x?} showed in steps");
            for during in seen {
                let known =
                    |page: usize| during[page] == before[page] || during[page] == after[page];
                assert!((0..PAGES).all(known), "{call:x?}");
            }
        }
    });
}

#[test]
fn threads_never_see_a_hole_in_what_stays_mapped() {
    const END: u64 = 200;
    let mut space = empty::<Epoch<4>>(()).unwrap();
    space.map(fixed(1..END), &FILE, ()).unwrap();
    let (reader, rounds) = (space.reader(), AtomicU64::new(0));
    thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let mut rng = fastrand::Rng::with_seed(1);
            while rounds.load(Relaxed) < 2000 {
                let (start, len) = (rng.u64(1..END - 8), rng.u64(1..8));
                let (file, rights) = (FILE.advance((start - 1) * PAGE), rng.u8(..2));
                let (at, spare) = (start * PAGE, 2 * END);
                space
                    .protect(at, len * PAGE, (), |old| old.with_rights(rights))
                    .unwrap();
                space.map(fixed(start..start + 1), &file, ()).unwrap();
                space.map(fixed(spare..spare + 1), &file, ()).unwrap();
                space
                    .remap(spare * PAGE, PAGE, PAGE, Relocate::To(at), ())
                    .unwrap();
            }
        });
        let mut sound = true;
        while !writer.is_finished() {
            let guard = Epoch::<4>::pin();
            let (regions, mut next) = (reader.regions(&guard), PAGE);
            for region in regions.iter(..END * PAGE) {
                sound &= region.start() == next && regions.at(next).is_some();
                sound &= u64::from(region.attributes().offset) == next / PAGE - 1;
                next = region.end();
            }
            sound &= next == END * PAGE;
            rounds.fetch_add(1, Relaxed);
        }
        assert!(sound);
    });
}
