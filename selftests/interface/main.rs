// SPDX-License-Identifier: GPL-2.0

//! The calls that cargo projects and drivers use. They are one program, so that the tree is
//! compiled once.

mod errors;
mod fit;
mod map;
mod remap;
mod unlocking;
