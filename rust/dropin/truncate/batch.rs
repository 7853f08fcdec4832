// SPDX-License-Identifier: GPL-2.0

//! The folios of one batch, and the references and locks that it has of them.

use crate::{
    bindings,
    folio::{self, Attached, Folio},
    mapping::{Locked, Mapping},
    pipeline::{Claim, Tally, Window},
    values::Values,
    xarray::{self, Sieve, Sighting, SLOTS},
};
use core::{mem::MaybeUninit, ops::Range, ptr, slice};
use kernel::prelude::*;

type Raw = *mut bindings::folio;

/// How many folios the kernel frees in one call.
const CHUNK: usize = bindings::FOLIO_BATCH_SIZE as usize;

/// Where a batch keeps its folios. As a field, the compiler would fill it with zeros.
pub(crate) type Room = [MaybeUninit<Raw>; SLOTS];

/// Up to a leaf's worth of one mapping's folios.
///
/// # Invariants
///
/// - `removed <= ready <= len`, and `folios[..len]` each own a reference and the folio's lock.
/// - `folios[removed..len]` are in the mapping, and not under writeback.
/// - `folios[..removed]` have left it, and each own the page cache's references too.
pub(crate) struct Batch<'a> {
    mapping: Mapping<'a>,
    folios: &'a mut Room,
    len: usize,
    ready: usize,
    removed: usize,
}

impl<'a> Batch<'a> {
    #[inline(always)]
    pub(crate) fn new(mapping: Mapping<'a>, folios: &'a mut Room) -> Self {
        Self {
            mapping,
            folios,
            len: 0,
            ready: 0,
            removed: 0,
        }
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.len == 0
    }

    #[inline(always)]
    pub(crate) fn is_full(&self) -> bool {
        self.len >= SLOTS
    }

    /// Whether [`clear`](Self::clear) has a folio to try.
    #[inline(always)]
    pub(crate) fn has_ready(&self) -> bool {
        self.ready != self.removed
    }

    /// The folios in `range` of the batch.
    #[inline(always)]
    fn folios(&self, range: Range<usize>) -> &[Folio<'_>] {
        // SAFETY: A `Folio` is a transparent pointer, and by the invariant this many are locked.
        let all = unsafe { slice::from_raw_parts(self.folios.as_ptr().cast(), self.len) };
        all.get(range).unwrap_or_default()
    }

    /// Moves the folios in `range` that pass `test` to its front, in their order, and counts them.
    ///
    /// The range is clipped to the folios that are still in the mapping.
    #[inline(always)]
    fn sift(&mut self, range: Range<usize>, mut test: impl FnMut(Attached<'_>) -> bool) -> usize {
        let range = range.start.max(self.removed)..range.end.min(self.len);
        let (folios, mut passed) = (self.folios.get_mut(range).unwrap_or_default(), 0);
        for nth in 0..folios.len() {
            // SAFETY: By the invariant it is initialised, locked, in the mapping and not being written.
            let attached = unsafe {
                Attached::new_unchecked(Folio::from_raw(folios[nth].assume_init()), self.mapping)
            };
            if test(attached) {
                folios.swap(passed, nth);
                passed += 1;
            }
        }
        passed
    }

    /// Takes and locks a folio, if there is room, and returns it.
    ///
    /// It is skipped if it is busy, has left the mapping or reaches outside `window`.
    #[inline(always)]
    pub(crate) fn take(&mut self, seen: Sighting<'_>, window: Window) -> Option<Folio<'_>> {
        let (raw, len) = (seen.as_ptr(), self.len);
        let place = self.folios.get_mut(len)?;
        // One that refuses is frozen, by someone who also holds its lock.
        // SAFETY: It was a folio during this hold of RCU, so it allows a speculative reference.
        if !unsafe { bindings::folio_try_get(raw) } {
            return None;
        }
        // SAFETY: Taking the reference was a full barrier, so if the slot still has this address,
        // the page has not become something else.
        if seen.is_current() && unsafe { bindings::folio_trylock(raw) } {
            // SAFETY: The reference and the lock were just taken.
            let folio = unsafe { Folio::from_raw(raw) };
            let last = || folio.index().wrapping_add(folio.pages()).wrapping_sub(1);
            let attached = Attached::new(folio, self.mapping).is_some();
            if attached && window.first <= folio.index() && last() <= window.last {
                // INVARIANT: The reference and the lock move into the batch.
                place.write(raw);
                self.len = len + 1;
                return Some(folio);
            }
            // SAFETY: This is the lock just taken.
            unsafe { bindings::folio_unlock(raw) };
        }
        // SAFETY: This is the reference just taken.
        unsafe { bindings::folio_put(raw) };
        None
    }

    /// Asks which of the folios are `ready` to go. Returns how many it asked about.
    #[inline(always)]
    pub(crate) fn prepare(&mut self, ready: impl Fn(Attached<'_>) -> bool) -> usize {
        let waiting = self.ready..self.len;
        self.ready += self.sift(waiting.clone(), ready);
        waiting.len()
    }

    /// Removes the ready folios that meet `claim`, and the values in `span` that `values` takes.
    #[inline(always)]
    pub(crate) fn clear<V: Values>(&mut self, span: Window, claim: Claim, values: &mut V) -> Tally {
        let (mapping, ready) = (self.mapping, self.removed..self.ready);
        let mut locked = mapping.lock();
        let claimed = match claim {
            Claim::Always => ready.len(),
            Claim::Clean => self.sift(ready, |it| !it.folio().is_dirty()),
            // SAFETY: Those that stay frozen are thawed below, before the lock goes.
            Claim::CleanAndUnused => self.sift(ready, |it| unsafe { freeze(&locked, it.folio()) }),
        };
        let claimed = self.folios(self.removed..self.removed + claimed);
        let mut sieve = Claimed {
            folios: claimed,
            values: V::wanted(mapping).then_some(values),
            shadows: 0,
        };
        // SAFETY: `values` takes what its entries owned. The folios are detached right here, and
        // the page cache's references then belong to the batch.
        let mut pages = unsafe {
            xarray::clear(&mut locked, span, &mut sieve);
            folio::detach(&mut locked, &claimed[..claimed.len() - sieve.folios.len()])
        };
        for folio in sieve.folios {
            pages += folio.pages();
            // SAFETY: The folio is locked and still in the mapping, whose lock is held.
            unsafe { bindings::__filemap_remove_folio(folio.as_ptr(), ptr::null_mut()) };
        }
        if claim == Claim::CleanAndUnused {
            for folio in claimed {
                // SAFETY: It was frozen at this count, and no lookup can find it any more.
                unsafe { bindings::folio_ref_unfreeze(folio.as_ptr(), folio.own_references()) };
            }
        }
        if let Some(free_folio) = locked.unlock() {
            for folio in claimed {
                // SAFETY: The folio has just left a mapping whose hook this is.
                unsafe { free_folio(folio.as_ptr()) };
            }
        }

        let tally = Tally {
            folios: claimed.len() as u64,
            pages,
            shadows: sieve.shadows,
        };
        // INVARIANT: The claimed folios came first among the ready ones, and have all left.
        self.removed += tally.folios as usize;
        tally
    }

    /// Hints to reclaim that the folios that stay are no longer wanted.
    #[inline]
    pub(crate) fn deactivate_kept(&self) {
        for folio in self.folios(self.removed..self.len) {
            // SAFETY: The folio is alive.
            unsafe { bindings::deactivate_file_folio(folio.as_ptr()) };
        }
    }

    /// Unlocks the folios and drops their references, which leaves the batch empty.
    pub(crate) fn release(&mut self) {
        let mut removed = self.removed;
        for chunk in self.folios(0..self.len).chunks(CHUNK) {
            let mut references: [c_uint; CHUNK] = [1; CHUNK];
            for (folio, count) in chunk.iter().zip(&mut references).take(removed) {
                *count = folio.own_references() as c_uint;
            }
            removed = removed.saturating_sub(CHUNK);
            for folio in chunk {
                // SAFETY: The batch held this lock, and uses only the folio's address from here on.
                unsafe { bindings::folio_unlock(folio.as_ptr()) };
            }

            let mut batch = MaybeUninit::<bindings::folio_batch>::uninit();
            let batch = batch.as_mut_ptr();
            // SAFETY: The chunk fits, C reads only `nr` and that many folios, and it drops the
            // references that the batch owned.
            unsafe {
                (&raw mut (*batch).nr).write(chunk.len() as u8);
                let to = (&raw mut (*batch).folios).cast();
                ptr::copy_nonoverlapping(chunk.as_ptr(), to, chunk.len());
                bindings::folios_put_refs(batch, references.as_mut_ptr());
            }
        }
        (self.len, self.ready, self.removed) = (0, 0, 0);
    }
}

impl Drop for Batch<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_empty() {
            self.release();
        }
    }
}

/// Stops anyone from taking a reference to `folio`, if nobody else has one and it is clean.
///
/// # Safety
///
/// If so, the caller restores its own references before unlocking. Lookups spin until then.
#[inline(always)]
unsafe fn freeze(_: &Locked<'_>, folio: Folio<'_>) -> bool {
    let (raw, references) = (folio.as_ptr(), folio.own_references());
    // SAFETY: The folio is alive, and its count is restored here or by the caller.
    if !unsafe { bindings::folio_ref_freeze(raw, references) } {
        return false;
    }
    // Whoever pinned the folio dirties it before letting go, so only a test after freezing counts.
    let clean = !folio.is_dirty();
    if !clean {
        // SAFETY: It was frozen at this count.
        unsafe { bindings::folio_ref_unfreeze(raw, references) };
    }
    clean
}

/// Picks the claimed folios out of the XArray, and the values that go.
struct Claimed<'a, V> {
    /// Those not met yet, by ascending index. One that is not ordinary holds up all after it.
    folios: &'a [Folio<'a>],
    /// `None` if the mapping's values are not wanted.
    values: Option<&'a mut V>,
    shadows: u64,
}

impl<V: Values> Sieve for Claimed<'_, V> {
    #[inline(always)]
    fn folio(&mut self, folio: Raw) -> bool {
        match self.folios {
            [next, rest @ ..] if next.as_ptr() == folio && next.is_ordinary() => {
                self.folios = rest;
                true
            }
            _ => false,
        }
    }

    #[inline(always)]
    fn value(&mut self, value: usize, pages: u64) -> bool {
        // SAFETY: The mapping's values are wanted, and what a sieve accepts is removed.
        let taken = (self.values.as_mut()).is_some_and(|to| unsafe { to.take(value, pages) });
        self.shadows += if taken { pages } else { 0 };
        taken
    }

    #[inline(always)]
    fn values(&mut self, pages: u64) -> bool {
        let taken = V::OWN_NOTHING && self.values.is_some();
        self.shadows += if taken { pages } else { 0 };
        taken
    }
}

/// Empties this CPU's queues for the LRU lists, each of which holds references to folios.
#[inline]
pub(crate) fn drain_lru_queues() {
    // SAFETY: It may be called by any task.
    unsafe { bindings::lru_add_drain() };
}

/// Lets other tasks run.
#[inline]
pub(crate) fn reschedule() {
    // SAFETY: It takes no pointer. As for any sleep in the `kernel` crate, not to hold RCU or a
    // spinlock meanwhile is a rule that the kernel's checkers enforce, and types do not.
    unsafe { bindings::cond_resched_tasks_rcu_qs() };
}
