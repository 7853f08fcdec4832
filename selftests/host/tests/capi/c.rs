// SPDX-License-Identifier: GPL-2.0

//! The functions as C declares them, and a tree to call them on.

use crate::bindings::{self, ma_state, maple_tree};
use crate::linux::Kernel;
use crate::tree::raw::{validate, Meter, Root};

pub type Mt = *mut maple_tree;
pub type Mas = *mut ma_state;

pub const GFP_KERNEL: u32 = 1;
pub const VALUE: u64 = 0x1000;

extern "C" {
    pub fn mtree_load(mt: Mt, index: u64) -> u64;
    pub fn mt_find(mt: Mt, index: &mut u64, max: u64) -> u64;
    pub fn mt_find_after(mt: Mt, index: &mut u64, max: u64) -> u64;
    pub fn mt_next(mt: Mt, index: u64, max: u64) -> u64;
    pub fn mt_prev(mt: Mt, index: u64, min: u64) -> u64;
    pub fn mtree_store(mt: Mt, index: u64, entry: u64, gfp: u32) -> i32;
    pub fn mtree_store_range(mt: Mt, first: u64, last: u64, entry: u64, gfp: u32) -> i32;
    pub fn mtree_insert(mt: Mt, index: u64, entry: u64, gfp: u32) -> i32;
    pub fn mtree_insert_range(mt: Mt, first: u64, last: u64, entry: u64, gfp: u32) -> i32;
    pub fn mtree_erase(mt: Mt, index: u64) -> u64;
    pub fn mtree_alloc_range(
        mt: Mt,
        start: &mut u64,
        entry: u64,
        size: u64,
        min: u64,
        max: u64,
        gfp: u32,
    ) -> i32;
    pub fn mtree_alloc_rrange(
        mt: Mt,
        start: &mut u64,
        entry: u64,
        size: u64,
        min: u64,
        max: u64,
        gfp: u32,
    ) -> i32;
    pub fn mtree_alloc_cyclic(
        mt: Mt,
        start: &mut u64,
        entry: u64,
        min: u64,
        max: u64,
        next: &mut u64,
        gfp: u32,
    ) -> i32;
    pub fn mtree_dup(mt: Mt, new: Mt, gfp: u32) -> i32;
    pub fn mtree_destroy(mt: Mt);

    pub fn mas_walk(mas: Mas) -> u64;
    pub fn mas_next(mas: Mas, max: u64) -> u64;
    pub fn mas_next_range(mas: Mas, max: u64) -> u64;
    pub fn mas_prev(mas: Mas, min: u64) -> u64;
    pub fn mas_prev_range(mas: Mas, min: u64) -> u64;
    pub fn mas_find(mas: Mas, max: u64) -> u64;
    pub fn mas_find_range(mas: Mas, max: u64) -> u64;
    pub fn mas_find_rev(mas: Mas, min: u64) -> u64;
    pub fn mas_find_range_rev(mas: Mas, min: u64) -> u64;
    pub fn mas_pause(mas: Mas);
    pub fn mas_empty_area(mas: Mas, min: u64, max: u64, size: u64) -> i32;
    pub fn mas_empty_area_rev(mas: Mas, min: u64, max: u64, size: u64) -> i32;
    pub fn mas_store(mas: Mas, entry: u64) -> u64;
    pub fn mas_store_gfp(mas: Mas, entry: u64, gfp: u32) -> i32;
    pub fn mas_preallocate(mas: Mas, entry: u64, gfp: u32) -> i32;
    pub fn mas_store_prealloc(mas: Mas, entry: u64);
    pub fn mas_erase(mas: Mas) -> u64;
    pub fn mas_alloc_cyclic(
        mas: Mas,
        start: &mut u64,
        entry: u64,
        min: u64,
        max: u64,
        next: &mut u64,
        gfp: u32,
    ) -> i32;
    pub fn mas_nomem(mas: Mas, gfp: u32) -> bool;
    pub fn mas_destroy(mas: Mas);

    pub fn mtree_set_mark(mt: Mt, index: u64, mark: u32) -> bool;
    pub fn mtree_clear_mark(mt: Mt, index: u64, mark: u32) -> bool;
    pub fn mtree_get_mark(mt: Mt, index: u64, mark: u32) -> bool;
    pub fn mtree_marked(mt: Mt, mark: u32) -> bool;
    pub fn mas_set_mark(mas: Mas, mark: u32) -> bool;
    pub fn mas_clear_mark(mas: Mas, mark: u32) -> bool;
    pub fn mas_copy_marks(mas: Mas, max: u64, from: u32, to: u32);
    pub fn mas_find_marked(mas: Mas, max: u64, mark: u32) -> u64;
    pub fn mas_find_marked_rev(mas: Mas, min: u64, mark: u32) -> u64;
}

/// Owns a `struct maple_tree` that keeps its gaps and allows readers.
pub struct Tree(pub Mt);

impl Tree {
    pub fn new() -> Self {
        Self(Box::into_raw(Box::new(maple_tree {
            ma_lock: 0,
            ma_flags: bindings::MT_FLAGS_ALLOC_RANGE | bindings::MT_FLAGS_USE_RCU,
            ma_root: 0,
        })))
    }

    /// Returns what `MA_STATE()` declares.
    pub fn state(&self, index: u64, last: u64) -> ma_state {
        ma_state {
            tree: self.0.expose_provenance(),
            index,
            last,
            status: bindings::maple_status_ma_start,
            ..Default::default()
        }
    }

    /// Stores a value, or clears if it is zero, and says whether there was the memory.
    pub fn store(&self, first: u64, last: u64, value: u64) -> bool {
        // SAFETY: The tree is valid, and the function takes its lock.
        unsafe { mtree_store_range(self.0, first, last, value, GFP_KERNEL) == 0 }
    }

    /// Runs `work` under the tree's lock.
    pub fn locked<R>(&self, work: impl FnOnce() -> R) -> R {
        // SAFETY: The lock is the tree's first field.
        unsafe { bindings::spin_lock(self.0.cast()) };
        let result = work();
        // SAFETY: As above.
        unsafe { bindings::spin_unlock(self.0.cast()) };
        result
    }

    /// Checks the tree, and returns its number of entries.
    pub fn validate(&self) -> usize {
        // SAFETY: The tree is valid, and this field is its root.
        let root = unsafe { &*(&raw const (*self.0).ma_root).cast::<Root<Kernel>>() };
        let (spacing, keeps_gaps) = ((), true);
        validate(
            root,
            Meter {
                spacing,
                keeps_gaps,
            },
        )
        .unwrap()
        .entries
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            // SAFETY: The tree is valid, came from a box, and is not used again.
            unsafe {
                mtree_destroy(self.0);
                drop(Box::from_raw(self.0));
            }
        }
    }
}
