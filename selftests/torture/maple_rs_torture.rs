// SPDX-License-Identifier: GPL-2.0

//! Tortures the tree, in the manner of rcutorture. Loading it runs the test, and fails with it.

#[path = "../model/mod.rs"]
pub mod model;
pub mod race;

use kernel::prelude::*;
use maple_rs::RcuArc;

module! {
    type: Torture,
    name: "maple_rs_torture",
    description: "Torture test of the maple_rs tree",
    license: "GPL",
    params: {
        seconds: u32 {
            default: 10,
            description: "How long readers and writers race; 0 only tries the model, briefly",
        },
        seed: u64 {
            default: 0,
            description: "The seed of a run to repeat; 0 takes a random one",
        },
        validate: bool {
            default: false,
            description: "Validate the tree after each write",
        },
        nested: u32 {
            default: 0,
            description: "How many values wait inside the one that is dropped at unloading",
        },
    },
}

fn complain(message: core::fmt::Arguments<'_>) {
    pr_err!("{message}\n");
}

/// Its drop is code of this module, and comes a grace period after that of its owner.
struct Farewell(Option<RcuArc<Farewell>>);

impl Drop for Farewell {
    fn drop(&mut self) {
        if self.0.is_none() {
            pr_info!("the innermost value is gone\n");
        }
    }
}

struct Torture {
    _farewell: RcuArc<Farewell>,
}

impl kernel::Module for Torture {
    fn init(_: &'static ThisModule) -> Result<Self> {
        let seed = match module_parameters::seed.value() {
            // SAFETY: It may be called from any context.
            0 => unsafe { kernel::bindings::get_random_u64() },
            seed => seed,
        };
        // Logged first, since a crash would leave no time for it.
        pr_info!("seed={seed}\n");
        let seconds = module_parameters::seconds.value();
        let starved = race::against_model(seed, 200, if seconds > 0 { 3000 } else { 200 })?;
        pr_info!("the model agreed; {starved} operations lacked memory\n");
        if seconds > 0 {
            race::race(seed, seconds.into(), module_parameters::validate.value())?;
        }
        let mut _farewell = RcuArc::new(Farewell(None), GFP_KERNEL)?;
        for _ in 0..module_parameters::nested.value() {
            _farewell = RcuArc::new(Farewell(Some(_farewell)), GFP_KERNEL)?;
        }
        Ok(Self { _farewell })
    }
}
