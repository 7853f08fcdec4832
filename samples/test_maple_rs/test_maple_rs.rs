// SPDX-License-Identifier: GPL-2.0

//! The counterpart of `lib/test_maple_tree.c`, through the Rust interface.
//!
//! Each group has the name of the C function whose subject it shares. Loading the module runs each
//! on a private tree and on one with readers, and fails unless every check passes. With `bench=N`
//! it times `N` rounds of each `bench_*` loop instead.

mod bench;
mod check;
mod cursors;
mod gaps;
mod stores;

use check::{check, Subject};
use kernel::{prelude::*, task::might_sleep};
use maple_rs::{tree::Tree, MapleTree};

module! {
    type: TestMapleRs,
    name: "test_maple_rs",
    description: "Tests of the maple_rs tree",
    license: "GPL",
    params: {
        bench: u32 {
            default: 0,
            description: "Time this many rounds of each benchmark loop, instead of testing",
        },
    },
}

macro_rules! groups {
    ($($file:ident::{$($name:ident),* $(,)?})*) => {
        &[$($((stringify!($name), $file::$name)),*),*]
    };
}

type Group = fn(&Subject) -> Result;

const GROUPS: &[(&str, Group)] = groups! {
    stores::{
        check_insert, check_seq, check_rev_seq, check_lower_bound_split, check_upper_bound_split,
        check_mid_split, check_store_null, check_root_expand, check_deficient_node, check_ranges,
        check_node_overwrite, check_spanning_relatives, check_bnode_min_spanning, check_forking,
        check_mas_store_gfp, check_fuzzer,
    }
    cursors::{
        check_find, check_find_2, check_rev_find, check_next_entry, check_prev_entry,
        next_prev_test, check_iteration, check_state_handling,
    }
    gaps::{
        check_alloc_range, check_alloc_rev_range, check_gap_combining, check_empty_area_window,
        check_empty_area_fill, alloc_cyclic_testing,
    }
};

fn run_groups() -> Result {
    for &(name, group) in GROUPS {
        let failures = check::failures();
        for tree in [Tree::new(), Tree::with_readers()] {
            let tree = KBox::pin_init(MapleTree::from_tree(tree), GFP_KERNEL)?;
            check(group(&tree), Ok(()));
            check::valid(&tree);
            might_sleep();
        }
        if check::failures() > failures {
            pr_err!("{name} failed\n");
        }
    }
    let (total, failures) = (check::total(), check::failures());
    pr_info!("{} of {total} tests passed\n", total - failures);
    if failures > 0 {
        return Err(EINVAL);
    }
    Ok(())
}

struct TestMapleRs;

impl kernel::Module for TestMapleRs {
    fn init(_: &'static ThisModule) -> Result<Self> {
        match module_parameters::bench.value() {
            0 => run_groups()?,
            rounds => bench::run(rounds.into())?,
        }
        Ok(Self)
    }
}
