// SPDX-License-Identifier: GPL-2.0

//! KUnit tests of the address space, on the slab allocator and RCU.

#[path = "../model/rng.rs"]
#[allow(dead_code, unreachable_pub, reason = "shared with other tests")]
mod rng;
mod shared;

use kernel::prelude::*;
use kernel::sync::rcu;
use maple_rs::linux::Kernel;
use maple_rs::space::Slices;
use shared::calls::{Generator, PAGE};
use shared::model::Model;
use shared::{cases, slices, Checked};

module! {
    type: KunitSpace,
    name: "kunit_space",
    description: "KUnit tests of maple_rs's address space",
    license: "GPL",
}

struct KunitSpace;

impl kernel::Module for KunitSpace {
    fn init(_module: &'static ThisModule) -> Result<Self> {
        Ok(Self)
    }
}

/// Enough for several leaves, and few enough for copies of the model on a kernel stack.
const PAGES: usize = 128;

fn passes(checked: Checked) -> bool {
    checked
        .inspect_err(|failure| pr_err!("{failure:?}\n"))
        .is_ok()
}

fn passes_with_slices(case: fn(&mut Slices, kernel::alloc::Flags) -> Checked) -> bool {
    KBox::new(Slices::BASE_64K, GFP_KERNEL).is_ok_and(|mut new| passes(case(&mut new, GFP_KERNEL)))
}

fn agrees_with_the_model(seed: u64) -> Checked {
    let mut generator = Generator::new(seed, PAGES);
    let (mut model, mut space) = Model::<PAGES>::pair::<Kernel>(&mut generator, GFP_KERNEL)?;
    for step in 0..1000 {
        if step % 250 == 0 {
            space = space.fork(GFP_KERNEL)?;
        }
        let call = generator.call(model.heap.end);
        let followed = model.follow(&call, call.run(&mut space, GFP_KERNEL));
        let equal = followed.and_then(|()| model.equals(&space));
        equal.inspect_err(|_| pr_err!("seed {seed}, step {step}: {call:x?}\n"))?;
        let (reader, guard) = (space.reader(), rcu::read_lock());
        model.finds_as(reader.regions(&guard), step % PAGES as u64 * PAGE)?;
    }
    Ok(())
}

#[kunit_tests(maple_rs_space)]
mod space_tests {
    use super::*;

    #[test]
    fn random_calls_agree_with_the_model() {
        assert!((0..4).all(|seed| passes(agrees_with_the_model(seed))));
    }

    #[test]
    fn protecting_splits_and_merges() {
        assert!(passes(cases::protecting_splits_and_merges::<Kernel>(
            GFP_KERNEL
        )));
    }

    #[test]
    fn searches_keep_alignment_and_guard_gaps() {
        assert!(passes(cases::searches_keep_alignment_and_guard_gaps::<
            Kernel,
        >(GFP_KERNEL)));
    }

    #[test]
    fn remapping_grows_moves_and_shrinks() {
        assert!(passes(cases::remapping_grows_moves_and_shrinks::<Kernel>(
            GFP_KERNEL
        )));
    }

    #[test]
    fn the_break_moves_both_ways() {
        assert!(passes(cases::the_break_moves_both_ways::<Kernel>(
            GFP_KERNEL
        )));
    }

    #[test]
    fn a_fork_changes_by_itself() {
        assert!(passes(cases::a_fork_changes_by_itself::<Kernel>(
            GFP_KERNEL
        )));
    }

    #[test]
    fn bad_input_gets_linuxs_error_number() {
        assert!(passes(cases::bad_input_gets_linuxs_error_number::<Kernel>(
            GFP_KERNEL
        )));
    }

    #[test]
    fn the_widest_layout_works_at_both_ends() {
        assert!(passes(
            cases::the_widest_layout_works_at_both_ends::<Kernel>(GFP_KERNEL)
        ));
    }

    #[test]
    fn errors_become_the_kernels() {
        use maple_rs::space::Error::*;
        let ours = [Invalid, NoRoom, TooManyRegions, NoMemory, Unmapped];
        assert_eq!(
            ours.map(Error::from),
            [EINVAL, ENOMEM, ENOMEM, ENOMEM, ENOMEM]
        );
        let ours = [NoSuchRegion, Occupied, SliceInUse, BelowFloor, Denied];
        assert_eq!(
            ours.map(Error::from),
            [EFAULT, EEXIST, EBUSY, EPERM, EACCES]
        );
    }

    #[test]
    fn a_region_outlasts_its_address_space_for_a_reader() -> Result {
        let mut space = cases::empty::<Kernel>(GFP_KERNEL)?;
        space.map(cases::fixed(1..2), &cases::FILE, GFP_KERNEL)?;
        let (reader, guard) = (space.reader(), rcu::read_lock());
        let region = reader.regions(&guard).at(PAGE);
        drop(space);
        let gone = reader.regions(&guard).at(PAGE).is_none();
        let attributes = region.map(|region| region.attributes());
        drop(guard);
        assert!(gone && attributes == Some(cases::FILE));
        Ok(())
    }
}

#[kunit_tests(maple_rs_slices)]
mod slice_tests {
    use super::*;

    #[test]
    fn a_search_converts_only_the_slices_it_uses() {
        assert!(passes_with_slices(
            slices::a_search_converts_only_the_slices_it_uses::<Kernel>
        ));
    }

    #[test]
    fn a_named_address_needs_its_slices_free() {
        assert!(passes_with_slices(
            slices::a_named_address_needs_its_slices_free::<Kernel>
        ));
    }

    #[test]
    fn only_a_high_address_raises_the_limit() {
        assert!(passes_with_slices(
            slices::only_a_high_address_raises_the_limit::<Kernel>
        ));
    }

    #[test]
    fn a_refused_call_converts_nothing() {
        assert!(passes_with_slices(
            slices::a_refused_call_converts_nothing::<Kernel>
        ));
    }
}
