// SPDX-License-Identifier: GPL-2.0

//! The algorithm, on plain words. The typed interface and the C interface are layers over it.
//!
//! Four rules keep lock-free readers correct:
//!
//! 1. A node covers one range for its whole life, and no entry crosses the edge of a leaf.
//! 2. A leaf is edited by filling free slots and publishing a new order, with one store.
//! 3. Any other change builds its nodes aside and publishes them, with one store.
//! 4. A leaf that was replaced is marked dead, and every node outlives its readers.

mod build;
mod content;
mod cpu;
mod edit;
mod fill;
mod free;
mod gap;
mod leaf;
mod near;
pub(crate) mod node;
mod order;
mod plan;
mod pool;
mod scan;
mod splice;
mod stack;
mod validate;
mod visit;
mod walk;

pub(crate) use build::Stacker;
pub(crate) use content::Content;
pub(crate) use edit::{Editor, Reclaim, Shortage, Values};
pub(crate) use gap::Request;
pub use node::Node;
pub(crate) use node::{Kind, Root, Top};
pub(crate) use pool::Pool;
pub(crate) use scan::Scan;
pub use validate::{Flaw, Stats};
pub(crate) use visit::Visit;
pub(crate) use walk::{Path, Walker};

/// The most levels of inner nodes. Ten million entries need six or seven.
const MAX_DEPTH: usize = 12;

/// The most nodes that a store of one entry can need. On each level, the leaves' included, it has
/// at most two nodes' items and one more, which make three nodes.
pub(crate) const MAX_NODES_PER_STORE: usize = 3 * (MAX_DEPTH + 1);

/// An entry whose value is a plain word.
pub(crate) type RawEntry = super::Entry<u64>;

/// A range to store a word in, or to clear.
pub(crate) type Edit = super::Span<u64>;
