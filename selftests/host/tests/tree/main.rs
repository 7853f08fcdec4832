// SPDX-License-Identifier: GPL-2.0

//! The tree's tests on the host. They are one program, so that the tree is compiled once.

mod costs;
mod dense;
mod gaps;
mod interface;
mod interrupts;
mod memory;
mod properties;
