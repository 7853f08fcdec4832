// SPDX-License-Identifier: GPL-2.0

//! The benchmarks of maplefs: `maplefs-bench EXT2_DEVICE`, with `WORKLOADS`, `METER` and `ROUNDS`.

mod ordinary;
mod truncation;

use maplefs_selftests::{Mount, Run};
use std::env;

fn main() {
    let device = env::args()
        .nth(1)
        .expect("usage: maplefs-bench EXT2_DEVICE");
    let run = Run::begin();
    let backing = Mount::new("tmpfs", "size=0").expect("mount tmpfs");
    truncation::measure(&run, &device, &backing);
    ordinary::measure(&run, &backing);
}
