// SPDX-License-Identifier: GPL-2.0

//! C's `struct maple_tree`: a lock, flags, and the root.

use crate::linux::Kernel;
use crate::tree::raw::{Lone, Meter, Root};
use core::mem::offset_of;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};
use kernel::bindings::{self, maple_tree};
use kernel::types::{Opaque, ScopeGuard};

/// A `struct maple_tree` that C has initialised.
#[repr(C)]
pub(super) struct MapleTree {
    lock: Opaque<bindings::maple_tree__bindgen_ty_1>,
    /// Written only under the tree's lock.
    flags: AtomicU32,
    pub(super) root: Root<Kernel>,
}

const _: () = {
    assert!(size_of::<usize>() == size_of::<u64>());
    assert!(size_of::<MapleTree>() == size_of::<maple_tree>());
    assert!(offset_of!(MapleTree, flags) == offset_of!(maple_tree, ma_flags));
    assert!(offset_of!(MapleTree, root) == offset_of!(maple_tree, ma_root));
};

impl MapleTree {
    /// Returns the flags, without the height and the marks.
    #[inline(always)]
    pub(super) fn flags(&self) -> u32 {
        self.flags.load(Relaxed) & !(bindings::MT_FLAGS_HEIGHT_MASK | Lone::BITS)
    }

    #[inline(always)]
    pub(super) fn lone(&self) -> Lone<'_> {
        Lone(&self.flags)
    }

    /// Whether all bits of `flag` are set.
    #[inline(always)]
    pub(super) fn has(&self, flag: u32) -> bool {
        self.flags() & flag == flag
    }

    /// Sets or clears a flag.
    pub(super) fn set(&self, flag: u32, on: bool) {
        let others = self.flags.load(Relaxed) & !flag;
        self.flags
            .store(others | if on { flag } else { 0 }, Relaxed);
    }

    /// Whether the root word holds all that there is: nothing, or an entry at index 0.
    #[inline(always)]
    pub(super) fn is_bare(&self) -> bool {
        !Root::<Kernel>::has_nodes(self.root.word())
    }

    /// Returns the meter. As in C, only a tree that was made for allocations keeps its gaps.
    #[inline(always)]
    pub(super) fn meter(&self) -> Meter<()> {
        let (spacing, keeps_gaps) = ((), self.has(bindings::MT_FLAGS_ALLOC_RANGE));
        Meter {
            spacing,
            keeps_gaps,
        }
    }

    /// Brings `mt_height()` up to date, after the root has changed.
    #[inline]
    pub(super) fn note_height(&self) {
        let height = self.root.height() << bindings::MT_FLAGS_HEIGHT_OFFSET;
        let others = self.flags.load(Relaxed) & !bindings::MT_FLAGS_HEIGHT_MASK;
        self.flags.store(others | height, Relaxed);
    }

    /// Returns the spinlock, which is of use only without `MT_FLAGS_LOCK_EXTERN`.
    #[inline(always)]
    pub(super) fn spinlock(&self) -> *mut bindings::spinlock_t {
        self.lock.get().cast()
    }

    /// Takes the spinlock, for a function that C calls only on trees that use it.
    #[inline(always)]
    pub(super) fn lock(&self) -> impl Drop + '_ {
        // SAFETY: C initialised the lock with the tree.
        unsafe { bindings::spin_lock(self.spinlock()) };
        // SAFETY: The lock has been taken above.
        ScopeGuard::new(|| unsafe { bindings::spin_unlock(self.spinlock()) })
    }
}
