// SPDX-License-Identifier: GPL-2.0

//! An `address_space` as the pipeline's index.
//!
//! Nothing keeps others from adding to it meanwhile. So no folio is waited for, and every entry is
//! looked at again under the lock.

#![forbid(unsafe_code)]

use crate::{
    batch::{self, Batch},
    control,
    folio::Attached,
    mapping::Mapping,
    pipeline::{self, Candidate, Claim, Index, Outcome, Policy, Tally, Window},
    values::{Shadows, Swap, Values},
    xarray::{Entry, Sighting, Stretch, SLOTS},
};
use core::{
    cell::Cell,
    mem::{self, MaybeUninit},
};
use kernel::sync::rcu;

/// A batch ends after this many nodes, or this many slots between their first and last entries.
/// That bounds how long interrupts are off where folios are sparse, large or busy.
const MAX_NODES: usize = 31;
const MAX_SLOTS: usize = 4 * SLOTS;

/// It also ends after this many runs of folios that stay, since each costs a store of its own.
const MAX_BREAKS: usize = 9;

/// What a pass did.
pub(crate) struct Report {
    pub(crate) outcome: Outcome,
    /// The values that it came across, whether or not they went. Exact unless the policy forces.
    pub(crate) values: u64,
}

/// Whether no entry touches `window`, which is much quicker to tell than a pass is to set up.
#[inline(always)]
pub(crate) fn is_empty(mapping: Mapping<'_>, window: Window) -> bool {
    Stretch::find(mapping, window, &rcu::read_lock()).is_none()
}

/// Removes what `policy` lets go of the folios and shadows in `window`.
#[inline(always)]
pub(crate) fn remove(mapping: Mapping<'_>, window: Window, policy: Policy) -> Report {
    Pass::run(mapping, window, policy, &mut Shadows)
}

/// Removes the folios and swap entries in `window` of shmem. Returns the pages of swap freed.
#[inline(always)]
pub(crate) fn discard_with_swap(mapping: Mapping<'_>, window: Window) -> u64 {
    let mut swap = Swap::new();
    Pass::run(mapping, window, Policy::DISCARD, &mut swap);
    swap.freed
}

struct Pass<'a, V> {
    mapping: Mapping<'a>,
    batch: Batch<'a>,
    values: &'a mut V,
    /// From where the batch's lookup began to the end of its last entry.
    span: Window,
    /// The values in the batch, and in the whole pass.
    batch_values: usize,
    all_values: u64,
    /// The runs of folios in the batch's span that are expected to stay.
    breaks: usize,
    /// The last index of the pass, until a mapped folio has had everything up to it unmapped.
    unmap_to: Cell<Option<u64>>,
    lru_drained: bool,
}

impl<V: Values> Pass<'_, V> {
    #[inline(always)]
    fn run(mapping: Mapping<'_>, window: Window, policy: Policy, values: &mut V) -> Report {
        let mut room = [MaybeUninit::uninit(); SLOTS];
        let mut pass = Pass {
            mapping,
            batch: Batch::new(mapping, &mut room),
            values,
            span: window,
            batch_values: 0,
            all_values: 0,
            breaks: 0,
            // Those who truncate have unmapped the range already; those who invalidate have not.
            unmap_to: Cell::new((policy.claim == Claim::Clean).then_some(window.last)),
            lru_drained: false,
        };
        let outcome = pipeline::run(&mut pass, window, policy);
        Report {
            outcome,
            values: pass.all_values,
        }
    }

    #[inline(always)]
    fn is_full(&self) -> bool {
        self.batch.is_full() || self.breaks >= MAX_BREAKS
    }

    /// Adds a folio to the batch, if it can. Returns whether it looks as if it will go.
    #[inline(always)]
    fn take(&mut self, seen: Sighting<'_>, window: Window, policy: Policy) -> bool {
        (self.batch.take(seen, window)).is_some_and(|folio| match policy.claim {
            Claim::Always => true,
            Claim::Clean => !folio.is_dirty(),
            Claim::CleanAndUnused => !folio.is_dirty() && !folio.is_mapped(),
        })
    }

    /// Adds the entries of `stretch` to the batch. Returns where the lookup goes on, if anywhere,
    /// and how many slots it has used.
    #[inline(always)]
    fn gather_node(
        &mut self,
        stretch: &Stretch<'_>,
        window: Window,
        policy: Policy,
    ) -> (Option<u64>, usize) {
        let (mut next, mut used) = (stretch.after, 0);
        // Only a gentle invalidation reports how many values there were, so the others need not look.
        let unseen = stretch.only_values().filter(|_| policy.forces());
        if let Some(slots) = unseen.filter(|slots| self.batch_values + slots <= V::LIMIT) {
            self.batch_values += slots;
            used = stretch.len();
        } else {
            let mut break_end = None;
            for (slots, entry) in stretch.entries() {
                match entry {
                    Entry::Folio(folio) if !self.is_full() => {
                        if !self.take(folio, window, policy) {
                            self.breaks += usize::from(break_end != Some(slots.start));
                            break_end = Some(slots.end);
                        }
                    }
                    Entry::Value(_) if self.batch_values < V::LIMIT => self.batch_values += 1,
                    _ => {
                        next = Some(stretch.index(slots.start));
                        break;
                    }
                }
                used = slots.end;
            }
        }
        if used != 0 {
            self.span.last = stretch.index(used).wrapping_sub(1);
        }
        (next, used)
    }

    /// Once a pass, has this CPU drop its references to the folios that it has just added.
    #[inline(always)]
    fn drain_lru(&mut self) {
        if !self.batch.is_empty() && !mem::replace(&mut self.lru_drained, true) {
            batch::drain_lru_queues();
        }
    }
}

impl<V: Values> Index for Pass<'_, V> {
    type Folio<'a> = Folio<'a>;

    #[inline(always)]
    fn gather(&mut self, window: Window, policy: Policy) -> Option<u64> {
        (self.span, self.batch_values, self.breaks) = (window, 0, 0);
        let (mut next, mut slots) = (Some(window.first), 0);
        let guard = rcu::read_lock();
        for _ in 0..MAX_NODES {
            let rest = next.map(|first| Window { first, ..window });
            let Some(stretch) = rest.and_then(|rest| Stretch::find(self.mapping, rest, &guard))
            else {
                next = None;
                break;
            };
            let used;
            (next, used) = self.gather_node(&stretch, window, policy);
            slots += used;
            if self.is_full() || self.batch_values >= V::LIMIT || slots >= MAX_SLOTS {
                break;
            }
        }
        self.all_values += self.batch_values as u64;
        next
    }

    /// The lookup has locked them, so that no rival finds a folio held but unlocked, and gives up.
    #[inline(always)]
    fn lock(&mut self, policy: Policy, ready: impl Fn(&Self::Folio<'_>) -> bool) -> u64 {
        if !policy.forces() {
            self.drain_lru();
        }
        let unmap_to = &self.unmap_to;
        self.batch.prepare(
            #[inline(always)]
            |attached| ready(&Folio { attached, unmap_to }),
        ) as u64
    }

    #[inline(always)]
    fn clear(&mut self, policy: Policy) -> Tally {
        let has_values = self.batch_values != 0 && V::wanted(self.mapping);
        if !has_values && !self.batch.has_ready() {
            return Tally::default();
        }
        let tally = self.batch.clear(self.span, policy.claim, self.values);
        control::note_batch(self.mapping, self.span, tally);
        tally
    }

    #[inline(always)]
    fn release(&mut self, policy: Policy) {
        if !self.batch.is_empty() {
            if !policy.forces() {
                self.batch.deactivate_kept();
            }
            self.drain_lru();
            self.batch.release();
        }
        self.values.release();
    }

    #[inline(always)]
    fn reschedule() {
        batch::reschedule();
    }
}

/// A folio as the policies see it.
struct Folio<'a> {
    attached: Attached<'a>,
    unmap_to: &'a Cell<Option<u64>>,
}

impl Candidate for Folio<'_> {
    #[inline(always)]
    fn is_dirty(&self) -> bool {
        self.attached.folio().is_dirty()
    }

    #[inline(always)]
    fn is_mapped(&self) -> bool {
        self.attached.folio().is_mapped()
    }

    fn unmap(&self) {
        if let Some(last) = self.unmap_to.take() {
            let first = self.attached.folio().index();
            self.attached.mapping().unmap(Window { first, last });
        }
        // Only this call also waits for a huge page table entry that somebody else is removing.
        if self.is_mapped() {
            self.attached.unmap();
        }
    }

    #[inline(always)]
    fn is_held(&self) -> bool {
        self.attached.folio().is_held()
    }

    #[inline(always)]
    fn release(&self) -> bool {
        self.attached.release()
    }

    #[inline(always)]
    fn discard(&self) {
        // In this order, since a journal may dirty the folio as it lets go.
        self.attached.invalidate();
        self.attached.cancel_dirty();
    }
}
