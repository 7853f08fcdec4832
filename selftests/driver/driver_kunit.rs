// SPDX-License-Identifier: GPL-2.0

//! KUnit tests of what drivers use: the samples, values that sleep, and `maple_rs::compat`.

mod compat;
#[path = "../../samples/iova/domain.rs"]
mod domain;
mod drops;
mod faults;
#[allow(
    dead_code,
    unreachable_pub,
    reason = "it is shared with the host's tests"
)]
#[path = "../model/rng.rs"]
mod rng;
mod samples;
#[path = "../../samples/gpu/vm.rs"]
mod vm;

use kernel::prelude::*;

module! {
    type: DriverTests,
    name: "driver_kunit",
    description: "KUnit tests of maple_rs as drivers use it",
    license: "GPL",
}

struct DriverTests;

impl kernel::Module for DriverTests {
    fn init(_: &'static ThisModule) -> Result<Self> {
        Ok(Self)
    }
}

/// Fails the test that calls this, from outside its own body too.
#[track_caller]
fn same<T: PartialEq + core::fmt::Debug>(got: T, expected: T) -> Result {
    if got == expected {
        return Ok(());
    }
    let at = core::panic::Location::caller();
    pr_err!(
        "{}:{}: got {got:?}, expected {expected:?}\n",
        at.file(),
        at.line()
    );
    Err(EINVAL)
}
