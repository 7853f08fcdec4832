// SPDX-License-Identifier: GPL-2.0

//! Search marks, which the C tree lacks. `include/maple_marks.h` declares these functions.

use super::state::{State, Status};
use super::tree::MapleTree;
use super::{lockdep, Pointer, NULL};
use crate::tree::raw::Mark;
use kernel::{alloc::flags::GFP_NOWAIT, ffi::c_uint, sync::rcu};

/// No entry has a mark that is not one of the three, and none can get it.
#[inline(always)]
fn known(mark: c_uint) -> Option<Mark> {
    Mark::new(mark.into())
}

impl State<'_> {
    fn mark(&mut self, mark: c_uint, on: bool) -> bool {
        let (index, status) = (self.index, self.status);
        let is_found = known(mark).is_some_and(|it| self.editor(GFP_NOWAIT).mark(index, it, on));
        self.stay(status);
        is_found
    }

    /// Gives a state that was not active its status back, so that its next step is the same.
    fn stay(&mut self, status: Status) {
        if status != Status::Active {
            self.reset(status);
        }
    }

    /// Moves to the nearest entry with a mark, as far as `limit`. A new state looks at its own index too.
    #[inline(always)]
    fn find_marked<const BACK: bool>(&mut self, limit: u64, mark: c_uint) -> Option<Pointer> {
        let from = match self.status {
            Status::Error => None,
            Status::Start => Some(self.index),
            _ if BACK => self.index.checked_sub(1),
            _ => self.last.checked_add(1),
        }?;
        let (min, max) = if BACK { (limit, from) } else { (from, limit) };
        let mark = known(mark).filter(|_| min <= max)?;
        let (tree, status) = ((self.root(), self.tree.lone()), self.status);
        let Some(entry) = self.walker().step_marked::<BACK>(tree, mark, (min, max)) else {
            self.stay(status);
            return None;
        };
        if !self.walker().has_leaf() {
            self.status = Status::Root;
        }
        (self.index, self.last) = (entry.first, entry.last);
        Some(entry.value)
    }
}

#[export_name = symbol!(mas_set_mark)]
extern "C" fn mas_set_mark(mas: &mut State<'_>, mark: c_uint) -> bool {
    mas.status != Status::Error && lockdep::writes(mas).mark(mark, true)
}

#[export_name = symbol!(mas_clear_mark)]
extern "C" fn mas_clear_mark(mas: &mut State<'_>, mark: c_uint) -> bool {
    mas.status != Status::Error && lockdep::writes(mas).mark(mark, false)
}

#[export_name = symbol!(mas_copy_marks)]
extern "C" fn mas_copy_marks(mas: &mut State<'_>, max: u64, from: c_uint, to: c_uint) {
    let (window, status) = ((mas.index, max), lockdep::writes(mas).status);
    if let (Some(from), Some(to), true) = (known(from), known(to), mas.index <= max) {
        if status != Status::Error {
            mas.editor(GFP_NOWAIT).copy_marks(window, from, to);
            mas.stay(status);
        }
    }
}

#[export_name = symbol!(mas_find_marked)]
extern "C" fn mas_find_marked(mas: &mut State<'_>, max: u64, mark: c_uint) -> Pointer {
    (lockdep::reads(mas).find_marked::<false>(max, mark)).unwrap_or(NULL)
}

#[export_name = symbol!(mas_find_marked_rev)]
extern "C" fn mas_find_marked_rev(mas: &mut State<'_>, min: u64, mark: c_uint) -> Pointer {
    (lockdep::reads(mas).find_marked::<true>(min, mark)).unwrap_or(NULL)
}

#[export_name = symbol!(mtree_set_mark)]
extern "C" fn mtree_set_mark(mt: &MapleTree, index: u64, mark: c_uint) -> bool {
    super::mtree::locked(mt, index, index, |mas| mas.mark(mark, true))
}

#[export_name = symbol!(mtree_clear_mark)]
extern "C" fn mtree_clear_mark(mt: &MapleTree, index: u64, mark: c_uint) -> bool {
    super::mtree::locked(mt, index, index, |mas| mas.mark(mark, false))
}

#[export_name = symbol!(mtree_get_mark)]
extern "C" fn mtree_get_mark(mt: &MapleTree, index: u64, mark: c_uint) -> bool {
    let _rcu = rcu::read_lock();
    known(mark).is_some_and(|mark| mt.root.marks(mt.lone(), index).has(mark))
}

#[export_name = symbol!(mtree_marked)]
extern "C" fn mtree_marked(mt: &MapleTree, mark: c_uint) -> bool {
    let _rcu = rcu::read_lock();
    known(mark).is_some_and(|mark| mt.root.has_mark(mt.lone(), mark))
}
