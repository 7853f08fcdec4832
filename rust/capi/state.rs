// SPDX-License-Identifier: GPL-2.0

//! C's `struct ma_state`. Callers see its range and its status; the rest holds a walker and a pool.

use super::tree::MapleTree;
use crate::linux::Kernel;
use crate::tree::raw::{Pool, Root, Walker};
use core::mem::{offset_of, ManuallyDrop, MaybeUninit};
use kernel::bindings::{self, ma_state};
use kernel::error::Error;

/// C's `enum maple_status`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(super) enum Status {
    /// On an entry or a hole of a tree with nodes. No other status keeps a node between calls.
    Active = bindings::maple_status_ma_active,
    /// At `index`, which has not been looked at.
    Start = bindings::maple_status_ma_start,
    /// On the entry that the root word holds.
    Root = bindings::maple_status_ma_root,
    /// On the hole of a tree without nodes.
    Nowhere = bindings::maple_status_ma_none,
    /// The range has been seen, and the lock may have been dropped since.
    Pause = bindings::maple_status_ma_pause,
    /// A step forward met its limit.
    Overflow = bindings::maple_status_ma_overflow,
    /// A step back met its limit.
    Underflow = bindings::maple_status_ma_underflow,
    /// `node` holds an error number.
    Error = bindings::maple_status_ma_error,
}

/// The fields from `node` to `alloc`.
#[repr(C)]
union Position<'a> {
    walker: ManuallyDrop<Walker<'a, Kernel, ()>>,
    /// Null, a leaf, or `MA_ERROR()`.
    node: isize,
}

/// A `struct ma_state`.
///
/// # Invariants
///
/// - While a function reads through it, the tree's lock or the RCU read lock is held. While one
///   writes through it, the tree's lock is held exclusively.
/// - An active state has been so protected ever since its walker found its leaf. If another
///   state has written meanwhile, which may have retired that leaf, it was by the RCU read lock.
#[repr(C)]
pub(super) struct State<'a> {
    pub(super) tree: &'a MapleTree,
    pub(super) index: u64,
    pub(super) last: u64,
    position: Position<'a>,
    pool: Pool<Kernel>,
    pub(super) status: Status,
    /// The nodes that the write which failed with `ENOMEM` needs.
    pub(super) wanted: u8,
    _offset: u8,
    /// Whether `mas_preallocate()` has filled the pool, which then outlasts a `mas_store()`.
    pub(super) preallocated: bool,
    _end: u8,
    /// What only C and `lockdep.c` know about.
    rest: MaybeUninit<[u8; size_of::<ma_state>() - offset_of!(ma_state, store_type)]>,
}

const _: () = {
    assert!(size_of::<State<'_>>() == size_of::<ma_state>());
    assert!(offset_of!(State<'_>, index) == offset_of!(ma_state, index));
    assert!(offset_of!(State<'_>, last) == offset_of!(ma_state, last));
    assert!(offset_of!(State<'_>, position) == offset_of!(ma_state, node));
    assert!(size_of::<Position<'_>>() == 5 * size_of::<u64>());
    assert!(offset_of!(State<'_>, pool) == offset_of!(ma_state, node_request));
    assert!(offset_of!(State<'_>, status) == offset_of!(ma_state, status));
    assert!(offset_of!(State<'_>, preallocated) == offset_of!(ma_state, mas_flags));
};

/// Returns `MA_ERROR()`.
#[inline(always)]
fn error_node(error: Error) -> isize {
    ((error.to_errno() as isize) << 2) | 2
}

impl<'a> State<'a> {
    /// Returns what `MA_STATE()` declares.
    ///
    /// # Safety
    ///
    /// The caller holds the locks that the invariants ask for.
    #[inline(always)]
    pub(super) unsafe fn new(tree: &'a MapleTree, index: u64, last: u64) -> Self {
        let walker = ManuallyDrop::new(Walker::new());
        Self {
            tree,
            index,
            last,
            position: Position { walker },
            pool: Pool::new(),
            status: Status::Start,
            wanted: 0,
            _offset: 0,
            preallocated: false,
            _end: 0,
            rest: MaybeUninit::uninit(),
        }
    }

    #[inline(always)]
    pub(super) fn root(&self) -> &'a Root<Kernel> {
        &self.tree.root
    }

    /// Returns the status in which a write or a gap search leaves a tree that had no nodes.
    #[inline(always)]
    pub(super) fn bare_status(&self) -> Status {
        match self.root().is_empty() {
            true => Status::Nowhere,
            false => Status::Root,
        }
    }

    /// Makes the state active. Unless it already was, its walker starts from the root.
    #[inline(always)]
    pub(super) fn activate(&mut self) -> (&mut Walker<'a, Kernel, ()>, &mut Pool<Kernel>) {
        if self.status != Status::Active {
            self.reset(Status::Active);
        }
        // SAFETY: `node` is null, which makes any walker valid, or the leaf that it found: whatever
        // stores an error there also ends the active status.
        (unsafe { &mut self.position.walker }, &mut self.pool)
    }

    #[inline(always)]
    pub(super) fn walker(&mut self) -> &mut Walker<'a, Kernel, ()> {
        self.activate().0
    }

    #[inline(always)]
    pub(super) fn pool(&mut self) -> &mut Pool<Kernel> {
        &mut self.pool
    }

    /// Forgets the leaf or the error.
    #[inline(always)]
    pub(super) fn reset(&mut self, status: Status) {
        (self.position.node, self.status) = (0, status);
    }

    /// Records an error where `mas_is_err()` and `xa_err()` find it, and returns it.
    #[inline(always)]
    pub(super) fn fail(&mut self, error: Error) -> Error {
        (self.position.node, self.status) = (error_node(error), Status::Error);
        error
    }

    #[inline(always)]
    pub(super) fn failed_with(&self, error: Error) -> bool {
        // SAFETY: The first word is initialised, whichever field was written.
        unsafe { self.position.node == error_node(error) }
    }

    /// Frees the nodes that no write has taken.
    #[inline(always)]
    pub(super) fn release(&mut self) {
        self.preallocated = false;
        if !self.pool.is_empty() {
            self.pool = Pool::new();
        }
    }
}
