// SPDX-License-Identifier: GPL-2.0

//! A GPU's address manager; see `vm.rs`. Loading the module binds two buffers, and logs the result.

mod vm;

use kernel::prelude::*;
use vm::{Buffer, Vm, Vram};

module! {
    type: Sample,
    name: "sample_gpu",
    description: "A GPU's address manager on maple_rs",
    license: "GPL",
}

struct Sample;

impl kernel::Module for Sample {
    fn init(_: &'static ThisModule) -> Result<Self> {
        let vram = Vram::new(1024)?;
        let vm = KBox::pin_init(Vm::new(1 << 20), GFP_KERNEL)?;

        // An ioctl prepares, and may sleep and fail. The scheduler commits later.
        let jobs = [
            vm.prepare_map(100..200, Buffer::new(&vram, 1, 100)?, 0)?,
            vm.prepare_map(130..150, Buffer::new(&vram, 2, 64)?, 8)?,
        ];
        let unbind = vm.prepare_unmap(120..160)?;
        jobs.into_iter().for_each(|job| vm.commit(job));
        for page in [129, 130, 150] {
            let (buffer, offset) = vm.translate(page)?;
            pr_info!("page {page} shows page {offset} of buffer {buffer}\n");
        }

        vm.commit(unbind);
        maple_rs::linux::wait_for_drops();
        pr_info!("without buffer 2, {} pages are free\n", vram.free_pages());
        Ok(Self)
    }
}
