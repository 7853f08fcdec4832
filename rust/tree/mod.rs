// SPDX-License-Identifier: GPL-2.0

//! The maple tree: a B-tree from disjoint ranges of `u64` to values, with lock-free readers.
//!
//! A [`Tree`] is read through a [`View`] and changed through a [`Writer`]. It has no lock of its
//! own, and takes its memory and its grace periods from an [`Env`], so this module needs nothing
//! but `core`.
//!
//! The types here add ownership and lifetimes to `raw`, which holds the algorithm.

mod builder;
mod cursor;
mod entry;
mod env;
mod fit;
mod gaps;
mod graft;
mod handle;
mod inspect;
mod iter;
mod marks;
mod padded;
mod provide;
pub(crate) mod raw;
mod rcu_arc;
mod remap;
mod removed;
mod reserve;
mod retry;
mod update;
mod value;
mod view;
mod writer;

pub use builder::Builder;
pub use cursor::{Cursor, Paused, Position};
#[allow(unused_imports, reason = "the drop-in kernel has no typed users")]
pub(crate) use entry::ends;
pub use entry::{Entry, Error, Flaw, Private, Refused, Span, Stats};
pub use env::{callback_head, Deferred, Env, Event, Node, Word};
pub use fit::Fit;
pub(crate) use gaps::Clearance;
pub use handle::{Key, Tree};
pub use inspect::NodeInfo;
pub use iter::Iter;
pub(crate) use padded::{Margins, Padded};
pub use raw::Mark;
pub use rcu_arc::{OwnedRef, RcuArc, RcuRef, RcuSlot};
pub use remap::{Piece, Pieces, PreparedRemap, Remap};
pub use removed::Removed;
pub use reserve::{Prepared, Reservation};
pub use retry::Retry;
pub use value::{RcuValue, Share, Value};
pub use view::View;
pub use writer::Writer;
