// SPDX-License-Identifier: GPL-2.0

//! `mas_walk()`, and the eight functions that step.
//!
//! An active state steps inline. What any other status means to a function is a table, out of line.

use super::lockdep;
use super::state::{State, Status, Status::*};
use super::{Pointer, NULL};
use crate::tree::raw::RawEntry;

const UP: bool = false;
const DOWN: bool = true;

/// Where a step ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    /// At the next entry. At the limit the state overflows or underflows.
    Entry,
    /// The same, but the state stays active at the limit.
    EntryOrRest,
    /// At the next entry or hole.
    Range,
}

/// Mirrors an index for a step down, so that steps both ways count upward.
#[inline(always)]
fn facing<const BACK: bool>(index: u64) -> u64 {
    if BACK {
        !index
    } else {
        index
    }
}

/// Returns the end of a range that a step meets first and the other end, both [`facing`] its way.
#[inline(always)]
fn ends<const BACK: bool>(first: u64, last: u64) -> (u64, u64) {
    if BACK {
        (!last, !first)
    } else {
        (first, last)
    }
}

impl State<'_> {
    /// Moves to the entry or the whole hole at `index`.
    #[inline(always)]
    pub(super) fn walk(&mut self) -> Pointer {
        let (root, index) = (self.root(), self.index);
        let walker = self.walker();
        let span = walker.span(root, index);
        if !walker.has_leaf() {
            self.status = span.value.map_or(Nowhere, |_| Root);
        }
        (self.index, self.last) = (span.first, span.last);
        span.value.unwrap_or(NULL)
    }

    /// The one copy of [`State::walk`] for all but the hottest callers.
    #[inline(never)]
    pub(super) fn seek(&mut self) -> Pointer {
        self.walk()
    }

    /// Ends a call that has found nothing.
    #[inline(always)]
    fn stop(&mut self, status: Status) -> Pointer {
        self.reset(status);
        NULL
    }

    #[inline(always)]
    fn stop_at_limit<const BACK: bool>(&mut self, goal: Goal) -> Pointer {
        match goal {
            Goal::EntryOrRest => NULL,
            _ => self.stop(if BACK { Underflow } else { Overflow }),
        }
    }

    /// Moves to the hole that ends a tree without nodes.
    #[inline(always)]
    fn pass_root(&mut self) -> Pointer {
        let has_entry = self.status == Root || !self.root().is_empty();
        (self.index, self.last) = (has_entry.into(), u64::MAX);
        self.stop(Nowhere)
    }

    /// Leaves the present range, if that ends before `limit`.
    #[inline(always)]
    fn step<const BACK: bool>(&mut self, limit: u64, goal: Goal) -> Pointer {
        let (_, edge) = ends::<BACK>(self.index, self.last);
        if edge >= facing::<BACK>(limit) {
            return self.stop_at_limit::<BACK>(goal);
        }
        match self.step_in_leaf::<BACK, false>(limit, goal) {
            Some(found) => found,
            None => self.step_otherwise::<BACK>(limit, goal),
        }
    }

    #[inline(always)]
    fn step_in_leaf<const BACK: bool, const DENSE: bool>(
        &mut self,
        limit: u64,
        goal: Goal,
    ) -> Option<Pointer> {
        let (_, edge) = ends::<BACK>(self.index, self.last);
        let (next, from_entry) =
            (self.walker()).step_beyond::<BACK, DENSE>(facing::<BACK>(edge))?;
        Some(self.land::<BACK>(from_entry.then_some(edge), Some(next), limit, goal))
    }

    #[inline(never)]
    fn step_otherwise<const BACK: bool>(&mut self, limit: u64, goal: Goal) -> Pointer {
        match self.step_in_leaf::<BACK, true>(limit, goal) {
            Some(found) => found,
            None => self.step_far::<BACK>(limit, goal),
        }
    }

    /// Does a step that leaves the leaf, or finds it changed.
    #[inline(never)]
    fn step_far<const BACK: bool>(&mut self, limit: u64, goal: Goal) -> Pointer {
        let (root, (_, edge)) = (self.root(), ends::<BACK>(self.index, self.last));
        let walker = self.walker();
        let (mut from, mut left) = match walker.ends_at::<BACK>(facing::<BACK>(edge)) {
            true if edge < facing::<BACK>(limit) => (edge + 1, Some(edge)),
            _ => (edge, None),
        };
        let next = loop {
            let next = match BACK {
                UP => walker.first(root, from, u64::MAX),
                DOWN => walker.last(root, 0, !from),
            };
            match next.map(|entry| ends::<BACK>(entry.first, entry.last)) {
                Some((near, far)) if near <= left.unwrap_or(edge) => {
                    if far >= facing::<BACK>(limit) {
                        return self.stop_at_limit::<BACK>(goal);
                    }
                    (from, left) = (far.wrapping_add(1), Some(far));
                }
                _ => break next,
            }
        };
        let is_bare = !walker.has_leaf();
        if is_bare && !BACK {
            return self.pass_root();
        }
        let found = self.land::<BACK>(left, next, limit, goal);
        if is_bare && found != NULL {
            self.status = Root;
        }
        found
    }

    /// Ends a step on `next`, or short of it. `left` is the far end of the entry that the step
    /// began on, unless it began on a hole.
    #[inline(always)]
    fn land<const BACK: bool>(
        &mut self,
        left: Option<u64>,
        next: Option<RawEntry>,
        limit: u64,
        goal: Goal,
    ) -> Pointer {
        let near = next.map(|entry| ends::<BACK>(entry.first, entry.last).0);
        let hole_end = near.map_or(u64::MAX, |near| near.wrapping_sub(1));
        let hole = left.filter(|&left| left != hole_end);
        let stays_in_hole = goal == Goal::Range && hole.is_some();
        if let (Some(entry), Some(near)) = (next, near) {
            if near <= facing::<BACK>(limit) && !stays_in_hole {
                (self.index, self.last) = (entry.first, entry.last);
                return entry.value;
            }
            if BACK {
                self.walker().enter_hole();
            }
        }
        if let Some(left) = hole {
            (self.index, self.last) = ends::<BACK>(left.wrapping_add(1), hole_end);
        }
        if stays_in_hole {
            return NULL;
        }
        self.stop_at_limit::<BACK>(goal)
    }

    #[inline(never)]
    fn resume_next(&mut self, max: u64, goal: Goal) -> Pointer {
        let was = self.status;
        let here = match was {
            _ if self.last >= max => return self.stop(Overflow),
            Error => return NULL,
            Root => return self.pass_root(),
            Active | Overflow => return self.step_far::<UP>(max, goal),
            Start | Nowhere | Pause | Underflow => self.seek(),
        };
        match (was, self.status) {
            (Underflow, _) if here != NULL => here,
            (_, Active) => self.step::<UP>(max, goal),
            (Nowhere, _) | (_, Nowhere) => NULL,
            _ => self.pass_root(),
        }
    }

    #[inline(never)]
    fn resume_prev(&mut self, min: u64, goal: Goal) -> Pointer {
        let was = self.status;
        let here = match was {
            _ if self.index <= min => return self.stop(Underflow),
            Error => return NULL,
            _ => self.seek(),
        };
        match (was, self.status) {
            (Overflow, _) if here != NULL => here,
            (_, Nowhere) if self.index == 0 => NULL,
            _ => self.step::<DOWN>(min, goal),
        }
    }

    #[inline(never)]
    fn resume_find(&mut self, max: u64, goal: Goal) -> Pointer {
        match self.status {
            Error => return NULL,
            Underflow if self.index >= max => return self.stop(Overflow),
            Pause | Nowhere | Overflow if self.last >= max => return NULL,
            Pause => self.index = self.last.wrapping_add(1),
            Nowhere => self.index = self.last,
            Active | Start | Root | Overflow | Underflow => {}
        }
        match self.walk() {
            NULL if self.status == Active && self.index != max => self.step::<UP>(max, goal),
            here => here,
        }
    }

    #[inline(never)]
    fn resume_find_rev(&mut self, min: u64, goal: Goal) -> Pointer {
        match self.status {
            Error => return NULL,
            Root => return self.stop(Nowhere),
            Start if self.index < min => return NULL,
            Nowhere if self.index <= min => return NULL,
            Pause | Overflow | Underflow if self.index <= min => return self.stop(Underflow),
            Overflow | Underflow => return self.step_far::<DOWN>(min, goal),
            Pause => self.index = self.index.wrapping_sub(1),
            Active | Start | Nowhere => {}
        }
        match self.seek() {
            NULL if self.status == Nowhere && self.index == 0 => {
                self.last = 0;
                self.stop(Root)
            }
            NULL if self.index >= min => self.step::<DOWN>(min, goal),
            here => here,
        }
    }

    #[inline(always)]
    pub(super) fn next(&mut self, max: u64, goal: Goal) -> Pointer {
        match self.status {
            Active => self.step::<UP>(max, goal),
            _ => self.resume_next(max, goal),
        }
    }

    #[inline(always)]
    pub(super) fn prev(&mut self, min: u64, goal: Goal) -> Pointer {
        match self.status {
            Active => self.step::<DOWN>(min, goal),
            _ => self.resume_prev(min, goal),
        }
    }

    #[inline(always)]
    fn find(&mut self, max: u64, goal: Goal) -> Pointer {
        match self.status {
            Active if self.last >= max => NULL,
            Active => self.step::<UP>(max, goal),
            // `munmap()` goes through a tree of one entry several times.
            Start if self.index > max => NULL,
            Start if self.index == 0 => match self.root().lone_value() {
                Some(value) => {
                    self.last = 0;
                    self.reset(Root);
                    value
                }
                None => self.resume_find(max, goal),
            },
            Root => self.pass_root(),
            _ => self.resume_find(max, goal),
        }
    }

    #[inline(always)]
    fn find_rev(&mut self, min: u64, goal: Goal) -> Pointer {
        match self.status {
            Active if self.index < min => NULL,
            Active => self.step::<DOWN>(min, goal),
            _ => self.resume_find_rev(min, goal),
        }
    }
}

#[export_name = symbol!(mas_walk)]
extern "C" fn mas_walk(mas: &mut State<'_>) -> Pointer {
    lockdep::reads(mas).walk()
}

#[export_name = symbol!(mas_next)]
extern "C" fn mas_next(mas: &mut State<'_>, max: u64) -> Pointer {
    lockdep::reads(mas).next(max, Goal::Entry)
}

#[export_name = symbol!(mas_next_range)]
extern "C" fn mas_next_range(mas: &mut State<'_>, max: u64) -> Pointer {
    lockdep::reads(mas).next(max, Goal::Range)
}

#[export_name = symbol!(mas_prev)]
extern "C" fn mas_prev(mas: &mut State<'_>, min: u64) -> Pointer {
    lockdep::reads(mas).prev(min, Goal::Entry)
}

#[export_name = symbol!(mas_prev_range)]
extern "C" fn mas_prev_range(mas: &mut State<'_>, min: u64) -> Pointer {
    lockdep::reads(mas).prev(min, Goal::Range)
}

#[export_name = symbol!(mas_find)]
extern "C" fn mas_find(mas: &mut State<'_>, max: u64) -> Pointer {
    lockdep::reads(mas).find(max, Goal::EntryOrRest)
}

#[export_name = symbol!(mas_find_range)]
extern "C" fn mas_find_range(mas: &mut State<'_>, max: u64) -> Pointer {
    lockdep::reads(mas).find(max, Goal::Range)
}

#[export_name = symbol!(mas_find_rev)]
extern "C" fn mas_find_rev(mas: &mut State<'_>, min: u64) -> Pointer {
    lockdep::reads(mas).find_rev(min, Goal::Entry)
}

#[export_name = symbol!(mas_find_range_rev)]
extern "C" fn mas_find_range_rev(mas: &mut State<'_>, min: u64) -> Pointer {
    lockdep::reads(mas).find_rev(min, Goal::Range)
}

#[export_name = symbol!(mas_pause)]
extern "C" fn mas_pause(mas: &mut State<'_>) {
    lockdep::resumes(mas).reset(Pause);
}
