// SPDX-License-Identifier: GPL-2.0

//! Random calls against the model, with each allocation failing in turn.

use crate::shared::calls::{Call, Generator, Kind, Mapping, PAGE};
use crate::shared::cases::fixed;
use crate::shared::model::Model;
use crate::shared::Checked;
use crate::Deep;
use maple_rs::space::{AddressSpace, Error, Layout, Relocate};
use maple_rs::tree::Env;
use maple_selftests::probe::{audited, failing, live_nodes, live_values, Fail, Probe};
use maple_selftests::run::seeds;
use std::collections::BTreeSet;

const PAGES: usize = 256;

type Space<E> = AddressSpace<Mapping, E>;

/// Makes a call with one more allocation allowed each time, until memory is not what it lacks.
fn call_with_failures<E: Env<Flags = ()>>(
    model: &mut Model<PAGES>,
    space: &mut Space<E>,
    call: Call,
    fail: fn(u64) -> Fail,
) -> Checked {
    for allowed in 0.. {
        let before = (live_nodes(), live_values());
        let (outcome, counts) = failing(fail(allowed), || audited(|| call.run(space, ())));
        if outcome.as_ref().err() != Some(&Error::NoMemory) {
            model.follow(&call, outcome)?;
            break;
        }
        assert!(counts.failures > 0, "no allocation failed");
        assert_eq!((live_nodes(), live_values()), before, "memory is lost");
        model.equals(space)?;
    }
    model.equals(space)
}

fn random_calls<E: Env<Flags = ()>>(fail: fn(u64) -> Fail) {
    seeds(10, |rng| {
        let mut generator = Generator::new(rng.0, PAGES);
        let (mut model, mut space) = Model::<PAGES>::pair::<E>(&mut generator, ()).unwrap();
        for step in 0..600 {
            let call = generator.call(model.heap.end);
            let address = step * 7 * PAGE / 2 % model.layout.end;
            call_with_failures(&mut model, &mut space, call, fail)
                .and_then(|()| model.finds_as(space.regions(), address))
                .unwrap_or_else(|failure| panic!("step {step}: {call:x?}: {failure:?}"));
            if step % 200 == 199 {
                let forks = (0..).map(|allowed| failing(fail(allowed), || space.fork(())).0);
                space = forks.flatten().next().unwrap();
            }
        }
    });
}

#[test]
fn a_deep_tree_agrees_with_the_model_when_memory_runs_out() {
    random_calls::<Deep>(Fail::From);
}

#[test]
fn a_deep_tree_agrees_with_the_model_when_one_allocation_fails() {
    random_calls::<Deep>(Fail::Only);
}

#[test]
fn the_real_tree_agrees_with_the_model_when_memory_runs_out() {
    random_calls::<Probe>(Fail::From);
}

#[test]
fn random_calls_reach_every_error() {
    let mut seen = BTreeSet::new();
    for seed in 0..12 {
        let mut generator = Generator::new(seed, PAGES);
        let (_, mut space) = Model::<PAGES>::pair::<Probe>(&mut generator, ()).unwrap();
        for _ in 0..600 {
            let outcome = generator.call(space.heap().end).run(&mut space, ());
            seen.extend(outcome.err().map(|error| format!("{error:?}")));
        }
    }
    let all = "BelowFloor Denied Invalid NoRoom NoSuchRegion Occupied TooManyRegions Unmapped";
    assert_eq!(Vec::from_iter(seen).join(" "), all);
}

/// Runs of stores that are short enough for a reservation, and so long that the tree is rebuilt.
#[test]
fn calls_over_many_regions_happen_whole_or_not_at_all() -> Checked {
    for pairs in [1, 2, 5, 16, 17, 30] {
        let layout = Layout::new(PAGE, 0, PAGES as u64 * PAGE);
        let (mut model, mut space) = (Model::new(layout, 0), Space::<Deep>::new(layout, ())?);
        let len = 4 * pairs * PAGE;
        // Pairs that merge once their rights are equal, with a device and a hole between them.
        let maps = (0..4 * pairs).filter(|page| page % 8 != 7).map(|page| {
            let kind = if page % 4 < 2 {
                Kind::Anonymous
            } else {
                Kind::Device
            };
            Call::Map(fixed(page..page + 1), Mapping::new(kind, page as u8 % 2))
        });
        let under = Call::Map(fixed(125..PAGES as u64), Mapping::new(Kind::File, 0));
        let to = 128 * PAGE;
        let calls = [
            under,
            Call::Remap(0, len, len, Relocate::To(to)),
            Call::Protect(to, len, 1),
        ];
        for call in maps.chain(calls).chain([Call::Unmap(to + PAGE, len)]) {
            call_with_failures(&mut model, &mut space, call, Fail::From)?;
        }
    }
    Ok(())
}

/// Regions that land on both sides of more others than one write takes along, and beside some that
/// they merge with.
#[test]
fn a_move_around_many_regions_happens_whole_or_not_at_all() -> Checked {
    for (kind, sources) in [(Kind::Anonymous, [0, 41, 100]), (Kind::Device, [0, 5, 99])] {
        let layout = Layout::new(PAGE, 0, PAGES as u64 * PAGE);
        let (mut model, mut space) = (Model::new(layout, 0), Space::<Deep>::new(layout, ())?);
        let others = (128..240).map(|page| (page..page + 1, page as u8 % 2));
        let moved = sources.map(|page| (page..page + 3, page as u8 % 2));
        let maps = others
            .chain(moved)
            .map(|(pages, rights)| Call::Map(fixed(pages), Mapping::new(kind, rights)));
        let remap = Call::Remap(0, 110 * PAGE, 110 * PAGE, Relocate::To(130 * PAGE));
        for call in maps.chain([remap]) {
            call_with_failures(&mut model, &mut space, call, Fail::From)?;
        }
        assert!(space.regions().first_in(..128 * PAGE).is_none());
    }
    Ok(())
}
