// SPDX-License-Identifier: GPL-2.0

//! The folios of one batch, and the references and locks that it has of them.

use crate::{
    bindings,
    folio::{self, Attached, Folio},
    mapping::{Locked, Mapping},
    pipeline::{Claim, Tally, Window},
    values::Values,
    xarray::{self, Entry, Sieve, Slot, SLOTS},
};
use core::{
    mem::{self, MaybeUninit},
    ptr, slice,
};
use kernel::{prelude::*, sync::rcu};

type Raw = *mut bindings::folio;

/// How many folios the kernel frees in one call.
const CHUNK: usize = bindings::FOLIO_BATCH_SIZE as usize;

/// Up to a leaf's worth of one mapping's folios.
///
/// # Invariants
///
/// - `removed <= ready <= locked <= len`, and `folios[..len]` each own a reference.
/// - `folios[..locked]` each own the folio's lock too.
/// - `folios[removed..locked]` are in the mapping.
/// - `folios[..removed]` have left it, and each own the page cache's references too.
pub(crate) struct Batch<'a> {
    mapping: Mapping<'a>,
    folios: [MaybeUninit<Raw>; SLOTS],
    len: usize,
    locked: usize,
    ready: usize,
    removed: usize,
}

impl<'a> Batch<'a> {
    #[inline(always)]
    pub(crate) fn new(mapping: Mapping<'a>) -> Self {
        Self {
            mapping,
            folios: [MaybeUninit::uninit(); SLOTS],
            len: 0,
            locked: 0,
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

    #[inline(always)]
    fn raw(&mut self) -> &mut [Raw] {
        // SAFETY: By the invariant this many are initialised.
        unsafe { slice::from_raw_parts_mut(self.folios.as_mut_ptr().cast(), self.len) }
    }

    /// Takes a reference to the folio in a slot of the mapping, if there is room and it stays there.
    ///
    /// A folio that refuses is frozen, by someone who also holds its lock.
    #[inline(always)]
    pub(crate) fn take(&mut self, slot: &Slot, _: &rcu::Guard) {
        let (Entry::Folio(folio), Some(place)) = (slot.load(), self.folios.get_mut(self.len))
        else {
            return;
        };
        // SAFETY: The slot held a folio, and under RCU any page allows a speculative reference.
        if !unsafe { bindings::folio_try_get(folio) } {
            return;
        }
        // Taking the reference was a full barrier. Until this test, the page may be anything.
        if slot.load() == Entry::Folio(folio) {
            // INVARIANT: The reference moves into the batch.
            place.write(folio);
            self.len += 1;
        } else {
            // SAFETY: This is the reference just taken.
            unsafe { bindings::folio_put(folio) };
        }
    }

    /// Locks the folios, and asks which are `ready` to go. Returns how many it locked.
    ///
    /// It lets go at once of any that is busy, has left the mapping or reaches outside `span`.
    #[inline(always)]
    pub(crate) fn lock(&mut self, span: Window, ready: impl Fn(Attached<'_>) -> bool) -> usize {
        let (mapping, mut locked, mut going) = (self.mapping, self.locked, self.ready);
        let unlocked = self.locked..self.len;
        let folios = self.raw();
        for nth in unlocked {
            let raw = folios[nth];
            // SAFETY: The batch has a reference.
            if !unsafe { bindings::folio_trylock(raw) } {
                // SAFETY: That reference is forgotten below.
                unsafe { bindings::folio_put(raw) };
                continue;
            }
            // SAFETY: It was just locked.
            let folio = unsafe { Folio::from_raw(raw) };
            let inside = |_: &Attached<'_>| {
                let last = folio.index().wrapping_add(folio.pages()).wrapping_sub(1);
                span.first <= folio.index() && last <= span.last
            };
            let Some(attached) = Attached::new(folio, mapping).filter(inside) else {
                // SAFETY: The lock is ours, and the reference is forgotten below.
                unsafe {
                    bindings::folio_unlock(raw);
                    bindings::folio_put(raw);
                }
                continue;
            };
            folios[locked] = raw;
            if ready(attached) {
                folios.swap(going, locked);
                going += 1;
            }
            locked += 1;
        }
        // INVARIANT: Just the folios that were locked and found attached are left.
        (self.len, self.locked, self.ready) = (locked, locked, going);
        locked
    }

    /// Removes the ready folios that meet `claim`, and the values in `span` that `values` takes.
    #[inline(always)]
    pub(crate) fn clear<V: Values>(&mut self, span: Window, claim: Claim, values: &mut V) -> Tally {
        let (mapping, removed, ready) = (self.mapping, self.removed, self.ready);
        let raw = &mut self.raw()[removed..ready];
        // SAFETY: A `Folio` is a transparent pointer, and by the invariant these are locked.
        let folios: &mut [Folio<'_>] = unsafe { &mut *(ptr::from_mut(raw) as *mut [Folio<'_>]) };

        let mut locked = mapping.lock();
        let claimed = match claim {
            Claim::Always => folios.len(),
            Claim::Clean => move_forward(folios, |folio| !folio.is_dirty()),
            // SAFETY: Those that stay frozen are thawed below, before the lock goes.
            Claim::CleanAndUnused => move_forward(folios, |f| unsafe { freeze(&locked, f) }),
        };
        let claimed = &folios[..claimed];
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

    /// Hints to reclaim that the locked folios that stay are no longer wanted.
    #[inline]
    pub(crate) fn deactivate_kept(&mut self) {
        let kept = self.removed..self.locked;
        for &folio in &self.raw()[kept] {
            // SAFETY: The batch has a reference.
            unsafe { bindings::deactivate_file_folio(folio) };
        }
    }

    /// Unlocks the folios and drops their references, which leaves the batch empty.
    pub(crate) fn release(&mut self) {
        let (mut locked, mut removed) = (mem::take(&mut self.locked), mem::take(&mut self.removed));
        for chunk in self.raw().chunks(CHUNK) {
            let mut references: [c_uint; CHUNK] = [1; CHUNK];
            for (&folio, count) in chunk.iter().zip(&mut references).take(removed) {
                // SAFETY: A folio that was removed is still locked.
                *count = unsafe { Folio::from_raw(folio) }.own_references() as c_uint;
            }
            for &folio in chunk.iter().take(locked) {
                // SAFETY: The batch held this lock.
                unsafe { bindings::folio_unlock(folio) };
            }
            (locked, removed) = (locked.saturating_sub(CHUNK), removed.saturating_sub(CHUNK));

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
        (self.len, self.ready) = (0, 0);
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

/// Moves the folios that pass `test` to the front, in their order, and counts them.
#[inline(always)]
fn move_forward<'a>(folios: &mut [Folio<'a>], mut test: impl FnMut(Folio<'a>) -> bool) -> usize {
    let mut passed = 0;
    for nth in 0..folios.len() {
        if test(folios[nth]) {
            folios.swap(passed, nth);
            passed += 1;
        }
    }
    passed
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
    // SAFETY: There is no requirement but a context that may sleep, which the kernel checks.
    unsafe { bindings::cond_resched_tasks_rcu_qs() };
}
