// SPDX-License-Identifier: GPL-2.0

//! Finding free ranges through a state, and inserting into them.

use super::events::event;
use super::state::{State, Status};
use super::{errno, lockdep, Pointer};
use crate::tree::raw::{GapRequest, Path, Walker};
use kernel::bindings::{gfp_t, MT_FLAGS_ALLOC_WRAPPED};
use kernel::error::{code::*, Result};
use kernel::{alloc::Flags, ffi::c_int};

impl State<'_> {
    /// Moves to the lowest or the highest `size` free indices of `min..=max`.
    #[inline(never)]
    pub(super) fn find_gap<const BACK: bool>(&mut self, min: u64, max: u64, size: u64) -> Result {
        let (root, want) = (self.root(), GapRequest::new((), size, (min, max), 1)?);
        let mut searcher = Walker::<_, Path<'_, _>>::new();
        let start = searcher.gap::<BACK, _>(root, want);
        self.walker().start_like(&searcher);
        let is_bare = self.tree.is_bare();
        if is_bare {
            self.status = self.bare_status();
        }
        match start {
            Some(start) => {
                (self.index, self.last) = (start, start.wrapping_add(size.wrapping_sub(1)));
                Ok(())
            }
            None if is_bare => Err(EBUSY),
            None => {
                (self.index, self.last) = (min, max);
                Err(self.fail(EBUSY))
            }
        }
    }

    /// Stores `entry` in the state's range, if that is free.
    #[inline(always)]
    pub(super) fn insert(&mut self, entry: Pointer, flags: Flags) -> Result {
        let (root, first, last) = (self.root(), self.index, self.last);
        match self.walker().first(root, first, last) {
            Some(_) if first <= last => Err(self.fail(EEXIST)),
            _ => self.store(entry, flags),
        }
    }

    /// Stores `entry` at the first free index of `min..=max` from `next` on, or else from `min` on.
    /// Returns 1 if the indices have wrapped since the last call, else 0, or an error number.
    ///
    /// # Safety
    ///
    /// `start` is writable, and `next` may be read and written under the tree's lock.
    pub(super) unsafe fn alloc_cyclic(
        &mut self,
        start: *mut u64,
        entry: Pointer,
        (min, max): (u64, u64),
        next: *mut u64,
        gfp: gfp_t,
    ) -> c_int {
        let result = self.with_memory(gfp, |mas, flags| {
            // SAFETY: The caller vouches for `next`, and attempts are made under the lock.
            let from = min.max(unsafe { *next });
            // Mostly the next index is free, which takes less to see than a search.
            let root = mas.root();
            if from <= max && mas.walker().first(root, from, from).is_none() {
                (mas.index, mas.last) = (from, from);
                return mas.store(entry, flags).map(|()| (from, false));
            }
            let wrapped = match mas.find_gap::<false>(from, max, 1) {
                Err(_) if from > min => {
                    mas.reset(Status::Start);
                    mas.find_gap::<false>(min, max, 1).map(|()| true)
                }
                found => found.map(|()| false),
            }?;
            let index = mas.index;
            mas.store(entry, flags).map(|()| (index, wrapped))
        });
        let (index, wrapped) = match result {
            Ok(placed) => placed,
            Err(error) => return error.to_errno(),
        };
        event!(ma_write, mas_alloc_cyclic, index, index, entry);
        // A wrap of `next` itself is reported by the next call that does not wrap anyway.
        let pending = self.tree.has(MT_FLAGS_ALLOC_WRAPPED);
        let postponed = index == u64::MAX || (pending && wrapped);
        self.tree.set(MT_FLAGS_ALLOC_WRAPPED, postponed);
        // SAFETY: The caller vouches for both pointers.
        unsafe { (*start, *next) = (index, index.wrapping_add(1)) };
        (wrapped || pending).into()
    }
}

#[export_name = symbol!(mas_empty_area)]
extern "C" fn mas_empty_area(mas: &mut State<'_>, min: u64, max: u64, size: u64) -> c_int {
    errno(lockdep::searches(mas).find_gap::<false>(min, max, size))
}

#[export_name = symbol!(mas_empty_area_rev)]
extern "C" fn mas_empty_area_rev(mas: &mut State<'_>, min: u64, max: u64, size: u64) -> c_int {
    errno(lockdep::searches(mas).find_gap::<true>(min, max, size))
}

#[export_name = symbol!(mas_alloc_cyclic)]
extern "C" fn mas_alloc_cyclic(
    mas: &mut State<'_>,
    start: *mut u64,
    entry: Pointer,
    min: u64,
    max: u64,
    next: *mut u64,
    gfp: gfp_t,
) -> c_int {
    lockdep::writer(mas.tree);
    // SAFETY: C passes valid pointers.
    let result = unsafe { mas.alloc_cyclic(start, entry, (min, max), next, gfp) };
    lockdep::relocked(mas);
    result
}
