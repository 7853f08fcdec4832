// SPDX-License-Identifier: GPL-2.0

//! Host tests of the address space.

#[path = "../shared/mod.rs"]
mod shared;

mod bounds;
mod costs;
mod prepared;
mod properties;
mod readers;
mod slices;

use maple_rs::space::Slices;
use maple_selftests::model as rng;
use maple_selftests::{probe::Probe, watched::Watched};

/// Twenty regions make this tree deep, and a read of a freed node fails the test.
type Deep = Probe<4, Watched>;

/// Runs shared cases as tests. The KUnit suite runs them at the real fan-out.
macro_rules! shared_tests {
    ($module:ident $arguments:tt: $($name:ident),*) => {$(
        #[test]
        fn $name() -> shared::Checked {
            shared::$module::$name::<Deep> $arguments
        }
    )*};
}

shared_tests!(cases(()):
    protecting_splits_and_merges,
    searches_keep_alignment_and_guard_gaps,
    remapping_grows_moves_and_shrinks,
    the_break_moves_both_ways,
    a_fork_changes_by_itself,
    bad_input_gets_linuxs_error_number,
    the_widest_layout_works_at_both_ends
);

shared_tests!(slices(&mut Slices::BASE_64K.clone(), ()):
    a_search_converts_only_the_slices_it_uses,
    a_named_address_needs_its_slices_free,
    only_a_high_address_raises_the_limit,
    a_refused_call_converts_nothing
);
