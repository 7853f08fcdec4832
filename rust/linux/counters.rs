// SPDX-License-Identifier: GPL-2.0

//! The debugfs file `counters`, which shows what `nodes.c` has counted.

use kernel::debugfs::{Dir, File};
use kernel::{fmt, prelude::*};

/// What can happen to a node: `enum node_counter`.
#[repr(C)]
enum Counter {
    Allocated,
    Refused,
    Freed,
    Retired,
}

extern "C" {
    fn maple_rs_sum_counter(which: Counter) -> u64;
}

impl Counter {
    fn sum(self) -> u64 {
        // SAFETY: It only reads a counter, and there is one for each variant.
        unsafe { maple_rs_sum_counter(self) }
    }
}

fn show((): &(), f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let (freed, retired) = (Counter::Freed.sum(), Counter::Retired.sum());
    let allocated = Counter::Allocated.sum();
    writeln!(f, "nodes {}", allocated.saturating_sub(freed + retired))?;
    writeln!(f, "nodes_allocated {allocated}")?;
    writeln!(f, "nodes_freed {freed}")?;
    writeln!(f, "nodes_retired {retired}")?;
    writeln!(f, "allocations_failed {}", Counter::Refused.sum())
}

/// The file, which keeps its folder in existence.
pub(crate) type CountersFile = Pin<KBox<File<()>>>;

/// Creates the file, in a new folder at the top of debugfs.
pub(crate) fn counters_file(folder: &CStr) -> Result<CountersFile> {
    let folder = Dir::new(folder);
    let data = pin_init::init_zeroed::<()>();
    KBox::pin_init(
        folder.read_callback_file(c"counters", data, &show),
        GFP_KERNEL,
    )
}
