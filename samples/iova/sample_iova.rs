// SPDX-License-Identifier: GPL-2.0

//! An IOVA allocator, in `domain.rs`. Loading the module uses it from an interrupt and from a task
//! at once, logs the counts, and fails if an address led to the wrong page.

mod card;
mod domain;

use card::{Card, Counts};
use kernel::prelude::*;

module! {
    type: Sample,
    name: "sample_iova",
    description: "An IOVA allocator on maple_rs",
    license: "GPL",
    params: {
        interrupts: u32 {
            default: 100,
            description: "How many interrupts the card raises, one a millisecond",
        },
    },
}

struct Sample;

impl kernel::Module for Sample {
    fn init(_: &'static ThisModule) -> Result<Self> {
        let card = KBox::pin_init(Card::new(module_parameters::interrupts.value()), GFP_KERNEL)?;
        let Counts {
            interrupts,
            received,
            starved,
            unsent,
            faults,
        } = card.as_ref().work();
        pr_info!("{interrupts} interrupts: {received} received, {starved} starved, {unsent} unsent, {faults} faults\n");
        (faults == 0).then_some(Self).ok_or(EIO)
    }
}
