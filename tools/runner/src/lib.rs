// SPDX-License-Identifier: GPL-2.0

//! Builds kernels and modules, boots them and runs the tests: the code behind the Makefile.
//!
//! ```no_run
//! use maple_runner::{Accel, Arch, Flavor, Guest, Machine, Target};
//!
//! maple_runner::init()?;
//! let machine = Machine::build(Target::new(Arch::Powerpc, Flavor::Stock), &["rust"])?;
//! let guest = Guest { accel: Accel::Icount, ..Guest::default() };
//! let outcome = guest.run(&machine, "uname -m")?.check()?;
//! assert_eq!(outcome.stdout, "ppc64le\n");
//! # anyhow::Ok(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod commands;
pub mod guest;
pub mod interrupt;
pub mod machine;
pub mod process;
pub mod settings;
pub mod setup;
pub mod target;
pub mod test;
pub mod usage;

pub use guest::{kvm_works, Accel, Guest, Outcome};
pub use machine::Machine;
pub use setup::{init, kernel::Kernel};
pub use target::{Arch, Flavor, Target};
