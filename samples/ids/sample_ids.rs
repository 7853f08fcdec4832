// SPDX-License-Identifier: GPL-2.0

//! Numbers requests with an ID allocator, and finds those that are done by a mark.

#![forbid(unsafe_code)]

mod idr;

use idr::Idr;
use kernel::{prelude::*, sync::rcu};
use maple_rs::tree::Mark;

module! {
    type: Sample,
    name: "sample_ids",
    description: "An ID allocator on maple_rs",
    license: "GPL",
}

const DONE: Mark = Mark::Zero;
/// Was done when the present round of reaping began.
const TO_REAP: Mark = Mark::One;

struct Sample;

impl kernel::Module for Sample {
    fn init(_: &'static ThisModule) -> Result<Self> {
        let requests = KBox::pin_init(Idr::<u64>::new(), GFP_KERNEL)?;
        for cookie in 0..10_000 {
            let id = requests.alloc_cyclic(cookie, 1..u32::MAX, GFP_KERNEL)?;
            requests.mark(id, DONE, id % 100 == 0);
        }
        requests.replace(100, u64::MAX)?;

        // A round ends even if requests go on being done meanwhile.
        requests.copy_marks(0..u32::MAX, DONE, TO_REAP);
        let next = || -> Result<Option<u32>> {
            let guard = rcu::read_lock();
            let found = requests.read(&guard)?.first_marked(.., TO_REAP);
            Ok(found.map(|entry| entry.first as u32))
        };
        let mut reaped = 0;
        while let Some(id) = next()? {
            reaped += u32::from(requests.remove(id).is_some());
        }

        let lowest = requests.alloc(0, 1..u32::MAX, GFP_KERNEL)?;
        pr_info!("reaped {reaped} requests; the lowest free ID was {lowest}\n");
        Ok(Self)
    }
}
