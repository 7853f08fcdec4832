// SPDX-License-Identifier: GPL-2.0

//! Gives the sample's ID allocator and an XArray the same calls, and compares the answers.

#[path = "../../samples/ids/idr.rs"]
mod idr;

use crate::model::{Checked, Failed, Rng, Source};
use crate::{ensure, ensure_eq};
use core::ops::Range;
use idr::Idr;
use kernel::{bindings, prelude::*, sync::rcu, types::Opaque};
use maple_rs::{linux::Kernel, tree::Mark};

/// `XA_PRESENT`. Mark 0 is the array's own, for the indices that are free.
const PRESENT: u32 = 8;

/// An XArray of integers that allocates, for one thread.
///
/// # Invariants
///
/// `array` has been initialised, and holds only value entries.
struct Array {
    array: Pin<KBox<Opaque<bindings::xarray>>>,
    next: u32,
}

fn entry(value: u64) -> *mut c_void {
    (value << 1 | 1) as *mut c_void
}

fn value(entry: *mut c_void) -> Option<u64> {
    (!entry.is_null()).then_some(entry as u64 >> 1)
}

impl Array {
    fn new() -> Result<Self> {
        // SAFETY: The slot is pinned memory for an array.
        let init = |slot| unsafe { bindings::xa_init_flags(slot, bindings::XA_FLAGS_ALLOC) };
        let array = KBox::pin_init(Opaque::ffi_init(init), GFP_KERNEL)?;
        Ok(Self { array, next: 0 })
    }

    fn alloc(&mut self, value: u64, ids: Range<u32>, cyclic: bool) -> Result<u32> {
        let (xa, mut id, gfp) = (self.array.get(), 0, Kernel::gfp(GFP_KERNEL));
        let limit = bindings::xa_limit {
            min: ids.start,
            max: ids.end - 1,
        };
        // SAFETY: By the invariants. Both functions are called with the lock held.
        let result = unsafe {
            bindings::xa_lock(xa);
            let result = match cyclic {
                true => bindings::__xa_alloc_cyclic(
                    xa,
                    &mut id,
                    entry(value),
                    limit,
                    &mut self.next,
                    gfp,
                ),
                false => bindings::__xa_alloc(xa, &mut id, entry(value), limit, gfp),
            };
            bindings::xa_unlock(xa);
            result
        };
        match kernel::error::to_result(result) {
            Err(error) if error == EBUSY => Err(ENOSPC),
            result => result.map(|()| id),
        }
    }

    fn load(&self, id: u32) -> Option<u64> {
        // SAFETY: By the invariants.
        value(unsafe { bindings::xa_load(self.array.get(), id as usize) })
    }

    fn replace(&self, id: u32, new: u64) -> Option<u64> {
        let (xa, gfp) = (self.array.get(), Kernel::gfp(GFP_KERNEL));
        self.load(id)?;
        // SAFETY: By the invariants.
        value(unsafe { bindings::xa_store(xa, id as usize, entry(new), gfp) })
    }

    fn remove(&self, id: u32) -> Option<u64> {
        // SAFETY: By the invariants.
        value(unsafe { bindings::xa_erase(self.array.get(), id as usize) })
    }

    fn mark(&self, id: u32, mark: u32, on: bool) {
        let change = if on {
            bindings::xa_set_mark
        } else {
            bindings::xa_clear_mark
        };
        // SAFETY: By the invariants.
        unsafe { change(self.array.get(), id as usize, mark) }
    }

    fn is_marked(&self, id: u32, mark: u32) -> bool {
        // SAFETY: By the invariants.
        unsafe { bindings::xa_get_mark(self.array.get(), id as usize, mark) }
    }

    /// Returns the IDs among `ids` that have a mark or are `PRESENT`, with their values.
    fn iter(&self, mut ids: Range<u32>, filter: u32) -> impl Iterator<Item = (u64, u64)> + '_ {
        core::iter::from_fn(move || {
            let (mut id, max) = (ids.clone().next()? as usize, ids.end as usize - 1);
            // SAFETY: By the invariants.
            let found =
                value(unsafe { bindings::xa_find(self.array.get(), &mut id, max, filter) })?;
            ids.start = id as u32 + 1;
            Some((id as u64, found))
        })
    }
}

impl Drop for Array {
    fn drop(&mut self) {
        // SAFETY: By the invariants, and the entries own nothing.
        unsafe { bindings::xa_destroy(self.array.get()) }
    }
}

/// Both, and which of our marks stand for the array's marks 1 and 2.
struct Pair {
    ours: Pin<KBox<Idr<u64>>>,
    theirs: Array,
    marks: [(Mark, u32); 2],
}

impl Pair {
    fn write(&mut self, rng: &mut Rng, ids: Range<u32>, grows: bool) -> Checked {
        let (ours, id, new) = (&self.ours, ids.start, rng.below(1 << 40));
        let ((mark, number), other) = (rng.pick(self.marks), rng.pick(self.marks));
        match rng.below(16) {
            0..=3 if grows => {
                let all = 0..ids.end;
                ensure_eq!(
                    ours.alloc(new, all.clone(), GFP_KERNEL),
                    self.theirs.alloc(new, all, false)
                );
            }
            4..=6 if grows => {
                let got = ours.alloc_cyclic(new, ids.clone(), GFP_KERNEL);
                ensure_eq!(got, self.theirs.alloc(new, ids, true));
            }
            0..=7 => ensure_eq!(ours.remove(id), self.theirs.remove(id)),
            8 => ensure_eq!(ours.replace(id, new).ok(), self.theirs.replace(id, new)),
            9 => {
                ours.copy_marks(ids.clone(), mark, other.0);
                (self.theirs.iter(ids, number))
                    .for_each(|(id, _)| self.theirs.mark(id as u32, other.1, true));
            }
            call => {
                ours.mark(id, mark, call < 13);
                self.theirs.mark(id, number, call < 13);
            }
        }
        Ok(())
    }

    fn compare(&self, ids: Range<u32>) -> Checked {
        let guard = rcu::read_lock();
        let view = self.ours.read(&guard).map_err(|_| Failed)?;
        let (id, window) = (ids.start, u64::from(ids.start)..ids.end.into());
        let pair = |entry: maple_rs::tree::Entry<u64>| (entry.first, entry.value);
        ensure_eq!(
            view.load(id.into()).map(|entry| entry.value),
            self.theirs.load(id)
        );
        ensure!((view.iter(window.clone()).map(pair)).eq(self.theirs.iter(ids.clone(), PRESENT)));
        for (mark, number) in self.marks {
            let expected = || self.theirs.iter(ids.clone(), number);
            ensure_eq!(
                view.is_marked(id.into(), mark),
                self.theirs.is_marked(id, number)
            );
            ensure_eq!(
                view.any_marked(mark),
                self.theirs.iter(0..u32::MAX, number).next().is_some()
            );
            ensure!(view
                .iter_marked(window.clone(), mark)
                .map(pair)
                .eq(expected()));
            ensure_eq!(
                view.last_marked(window.clone(), mark).map(pair),
                expected().last()
            );
        }
        Ok(())
    }
}

/// Makes `steps` seeded calls on IDs below `reach`, whose number grows and shrinks by turns.
pub(crate) fn agree(seed: u64, reach: u64, steps: u64) -> Result {
    let mark = |number: u64| Mark::ALL[((seed + number) % 3) as usize];
    let mut pair = Pair {
        ours: KBox::pin_init(Idr::new(), GFP_KERNEL)?,
        theirs: Array::new()?,
        marks: [(mark(1), 1), (mark(2), 2)],
    };
    let mut rng = Rng(seed);
    for step in 0..steps {
        let (start, len) = (rng.below(reach) as u32, rng.pick([1, 2, 10, 60]));
        let (ids, grows) = (start..start + len, step / (4 * reach) % 2 == 0);
        let all = if step % 256 == 0 {
            0..u32::MAX
        } else {
            ids.clone()
        };
        if (pair
            .write(&mut rng, ids, grows)
            .and_then(|()| pair.compare(all)))
        .is_err()
        {
            crate::complain(format_args!(
                "the XArray differs with seed={seed} at step {step}"
            ));
            return Err(EINVAL);
        }
        kernel::task::might_sleep();
    }
    Ok(())
}
