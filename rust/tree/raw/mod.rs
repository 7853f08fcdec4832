// SPDX-License-Identifier: GPL-2.0

//! The algorithm, on plain words. The typed interface and the C interface are layers over it.
//!
//! Five rules keep lock-free readers correct:
//!
//! 1. A node covers one range for its whole life, and no entry crosses the edge of a leaf.
//! 2. A leaf is edited by filling free slots and publishing a new order, with one store.
//! 3. Any other change builds its nodes aside and publishes them, with one store. Only a tree
//!    without readers has its inner nodes edited in place.
//! 4. A summary shows a child as empty, or as without a mark, only while it is.
//! 5. Every node outlives its readers. One that was replaced is marked dead, unless its parent had no
//!    entries; so an empty leaf counts only if the same call has reached it from the root.
//!
//! The large functions of the hot paths are forced inline only without debug assertions, since tests
//! would take several times as long to compile.
//!
//! Each module imports only from those that come before it here:
//!
//! | layer | modules |
//! | --- | --- |
//! | words | `cpu`, `stack`, `shares`, `mark`, `summary`, `content`, `node` |
//! | nodes | `pool`, `leaf`, `inner`, `meter`, `root` |
//! | reading | `walk`, `find`, `marked`, `scan`, `gap`, `visit`, `validate` |
//! | building | `fill`, `load`, `mirror`, `plan`, `upkeep`, `free` |
//! | writing | `access`, `siblings`, `splice`, `merge`, `editor` |

mod access;
mod content;
mod cpu;
mod editor;
mod fill;
mod find;
mod free;
mod gap;
mod inner;
mod leaf;
mod load;
mod mark;
mod marked;
mod merge;
mod meter;
mod mirror;
mod node;
mod plan;
mod pool;
mod root;
mod scan;
mod shares;
mod siblings;
mod splice;
mod stack;
mod summary;
mod upkeep;
mod validate;
mod visit;
mod walk;

pub(crate) use access::Access;
pub(crate) use content::{Content, Values};
pub(crate) use editor::Editor;
pub(crate) use free::Reclaim;
pub(crate) use gap::{check_gap, GapRequest};
pub(crate) use load::Loader;
pub use mark::Mark;
pub(crate) use mark::{Lone, Marks};
pub(crate) use meter::{Meter, Spacing};
pub(crate) use pool::{Pool, Shortage};
pub(crate) use root::{Bare, Root, Top, Unrooted};
pub(crate) use scan::Scan;
pub(crate) use validate::validate;
pub(crate) use visit::{Graft, Visit};
pub(crate) use walk::{Path, Walker};

/// The most levels of inner nodes. Ten million entries need six or seven.
const MAX_DEPTH: usize = 12;

/// The most nodes that a store of one entry can need on one level. It has at most two nodes' items
/// and one more there, which make three nodes.
pub(crate) const NODES_PER_LEVEL: usize = 3;

/// The most nodes that a store of one entry can need.
pub(crate) const MAX_NODES_PER_STORE: usize = NODES_PER_LEVEL * (MAX_DEPTH + 1);

/// Returns the most levels of a tree of `entries` that owes no merge.
///
/// A sparse leaf stays only beside one that is not, so three leaves hold at least one leaf's minimum.
/// All inner nodes but the last of each level have theirs.
pub(crate) fn max_height<E: super::Env>(entries: usize) -> usize {
    let later_leaves = entries.saturating_mul(3) / leaf::Leaf::<E>::MINIMUM as usize;
    let above = later_leaves.checked_ilog(inner::Inner::<E>::MINIMUM as usize);
    above
        .map_or(1, |levels| levels as usize + 2)
        .min(MAX_DEPTH + 1)
}

/// Returns the most nodes that a [`Loader`] takes for `entries`.
pub(crate) fn max_nodes_to_load<E: super::Env>(entries: usize) -> usize {
    let mut level = entries.div_ceil(leaf::Leaf::<E>::CAPACITY as usize);
    let mut nodes = level;
    while level > 1 {
        level = level.div_ceil(inner::Inner::<E>::CAPACITY as usize);
        nodes += level;
    }
    nodes
}

/// Returns the most nodes that a store of `entries` can need. Each leaf's worth adds a leaf, and
/// those add fewer inner nodes than they are.
pub(crate) fn max_nodes_to_store<E: super::Env>(entries: u32) -> usize {
    MAX_NODES_PER_STORE + 2 * (entries / leaf::Leaf::<E>::CAPACITY) as usize
}

/// An entry whose value is a plain word.
pub(crate) type RawEntry = super::Entry<u64>;

/// A range to store a word in, or to clear.
pub(crate) type Edit = super::Span<u64>;
