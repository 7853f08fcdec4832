// SPDX-License-Identifier: GPL-2.0

//! A leaf, and the protocol by which it is edited in place under lock-free readers.
//!
//! Entries lie in slots, and one word, the order, says which slots count. A writer never touches a
//! slot that the order names, but to swap its value. It fills free ones, publishes the new order, and
//! then moves the version, after which the next edit may reuse the slots that fell out. So the leaf
//! is whole after every single store, and a reader never waits: it only discards what it read if the
//! version moved.
//!
//! | kind | a slot holds | the order is |
//! | --- | --- | --- |
//! | [`ranges`] | any entry | the slots in use, sorted by index |
//! | [`dense`] | the value of one index of the leaf's window | a bit for each slot in use |
//!
//! Slots, the order and the kinds stay in this module. The rest of the tree has a [`Snapshot`] to
//! read, a [`Cut`] that fits or says that it does not, [`Cuts`] that divide a run of entries among
//! new leaves, and a [`LeafDraft`] to fill.

#![forbid(unsafe_code)]

mod cut;
mod cuts;
mod dense;
mod draft;
mod entries;
mod header;
mod layout;
mod order;
mod ranges;
mod snapshot;

pub(super) use cut::Cut;
pub(super) use cuts::{Choice, Cuts, Shape, Source};
pub(super) use draft::{LeafDraft, NewLeaf, PairDraft};
pub(super) use entries::{Entries, Stream};
pub(super) use header::Duties;
pub(crate) use layout::Leaf;
pub(super) use layout::Selection;
pub(super) use snapshot::Snapshot;
