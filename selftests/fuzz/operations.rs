// SPDX-License-Identifier: GPL-2.0

//! The fuzzer's bytes choose operations and failing allocations, and the model judges them.

#![no_main]

use maple_selftests::{model::Source, run};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let (steps, source) = (bytes.len() / 8, &mut &*bytes);
    let (target, starved) = (source.pick([3, 20, 100]), source.pick([0, 1, 6]));
    match source.one_in(4) {
        true => run::against_model::<15>(source, target, steps, starved),
        false => run::against_model::<4>(source, target, steps, starved),
    }
    run::assert_nothing_left();
});
