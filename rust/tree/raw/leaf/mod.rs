// SPDX-License-Identifier: GPL-2.0

//! A leaf, and the protocol by which it is edited in place under lock-free readers.
//!
//! Entries lie in slots in any order, and one word, the order, sorts them. A writer never touches a
//! slot that the order names. It fills free ones, publishes the new order, and then moves the
//! version, after which the next edit may reuse the slots that fell out. So the leaf is whole after
//! every single store, and a reader never waits: it only discards what it read if the version moved.
//!
//! Slots and the order stay in this module. The rest of the tree has a [`Snapshot`] to read, a
//! [`Cut`] that fits or says that it does not, and a [`LeafDraft`] to fill.

#![forbid(unsafe_code)]

mod cut;
mod draft;
mod layout;
mod order;
mod snapshot;

pub(super) use cut::Cut;
pub(super) use draft::LeafDraft;
pub(super) use layout::Duties;
pub(crate) use layout::Leaf;
pub(super) use snapshot::{Entries, Snapshot, Stream};
