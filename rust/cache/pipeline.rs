// SPDX-License-Identifier: GPL-2.0

//! The one way out of the cache.
//!
//! Look up a batch without the lock, prepare each folio (lock it, unmap it), take the tree lock
//! once, check what is there now, clear it as ranges, unlock, release. Truncation, holes, both
//! invalidations and eviction differ only in their [`Policy`]. Nothing here fails for lack of
//! memory.

use super::{
    file::{indices, overlap, File, Found},
    pool::{add, subtract},
};
use crate::{
    linux::{
        mm::{reschedule, Cgroup, Effort, Folio, FolioBatch, LockedFolio, Seen, Slot, Wait},
        observe, Kernel,
    },
    tree,
};
use core::ops::Range;
use kernel::sync::{atomic::Relaxed, rcu};

type Writer<'a> = tree::Writer<'a, Slot, Kernel>;

/// What goes, and what it leaves behind.
#[derive(Clone, Copy)]
pub(super) enum Policy<'a> {
    /// Everything, for a truncation or a hole. The caller holds the I/O lock.
    Discard,
    /// Shadows, and clean folios that nobody maps, locks or refers to.
    Invalidate,
    /// Shadows, and clean folios whoever uses them. The caller holds the I/O lock.
    InvalidateHard,
    /// Clean folios that nobody locks, pins or refers to. They leave shadows.
    Evict,
    /// As `Evict`, but only the folios of `cgroup` not used since the last sweep; and the shadows
    /// of an age below `prune_below`.
    Reclaim {
        cgroup: Cgroup<'a>,
        prune_below: u64,
    },
}

impl Policy<'_> {
    /// Whether it waits for locked folios, and takes referenced ones.
    fn forces(self) -> bool {
        matches!(self, Self::Discard | Self::InvalidateHard)
    }

    fn leaves_shadows(self) -> bool {
        matches!(self, Self::Evict | Self::Reclaim { .. })
    }

    /// The shadows of a lower age go.
    fn prune_below(self) -> u64 {
        match self {
            Self::Discard | Self::Invalidate | Self::InvalidateHard => u64::MAX,
            Self::Evict => 0,
            Self::Reclaim { prune_below, .. } => prune_below,
        }
    }
}

/// What the pipeline did.
#[derive(Default)]
pub(super) struct Outcome {
    /// Pages of folios that it removed.
    pub(super) freed: u64,
    /// Folios that it left.
    pub(super) kept: u64,
    /// Whether one of those was left for being dirty.
    pub(super) met_dirty: bool,
}

/// The pages that one batch took out of the tree.
#[derive(Default)]
struct Tally {
    pages: u64,
    /// Of those, the ones that the store lacks, whose space is now free.
    unstored: u64,
    shadows: u64,
}

impl File {
    /// Runs the pipeline over `window`, once: it ends however fast others fill the window again.
    pub(super) fn remove(&self, mut window: Range<u64>, policy: Policy<'_>) -> Outcome {
        let mut outcome = Outcome::default();
        let limit = self.common.batch();
        while !window.is_empty() {
            window.start = self
                .remove_batch(&window, limit, policy, &mut outcome)
                .span
                .end;
            reschedule();
        }
        outcome
    }

    /// Runs the pipeline over the first `limit` entries of `window`.
    pub(super) fn remove_batch(
        &self,
        window: &Range<u64>,
        limit: u64,
        policy: Policy<'_>,
        outcome: &mut Outcome,
    ) -> Found {
        let mut batch = FolioBatch::new();
        let only_shadows = policy.forces() && self.resident() == 0;
        let measured = only_shadows.then(|| self.measure(window, limit)).flatten();
        let found = measured.unwrap_or_else(|| self.gather(window, limit, &mut batch));
        outcome.kept += found.left_out;

        let wait = if policy.forces() {
            Wait::Block
        } else {
            Wait::Skip
        };
        let (mut candidates, mut met_dirty) = (batch.len() as u64, false);
        let folios = batch.lock(
            wait,
            |folio| Self::wants(policy, folio, &mut met_dirty),
            |folio| {
                // Eviction may have taken it first.
                let present = self.mapping.holds(folio);
                candidates -= u64::from(!present);
                present && self.prepare(policy, folio)
            },
        );
        outcome.met_dirty |= met_dirty;
        if folios.is_empty() && candidates == 0 && found.pages == 0 {
            return found;
        }
        // A folio that eviction took first has left a shadow, which the lookup did not see.
        let prunes = found.oldest < policy.prune_below() || policy.forces();
        if folios.is_empty() && !prunes {
            outcome.kept += candidates;
            return found;
        }

        let mut tally = Tally::default();
        add(&self.common.counters.lock_acquisitions, 1);
        let mut tree = self.tree.lock();
        for folio in folios {
            if policy.forces() {
                folio.detach();
            } else if !folio.detach_if_unused() {
                continue;
            }
            candidates -= 1;
            tally.pages += folio.pages();
            tally.unstored += if folio.is_stored() { 0 } else { folio.pages() };
        }
        if matches!(policy, Policy::Discard) && !found.ragged {
            // The I/O lock keeps new folios out, so all that is in the span now goes.
            tree.drain(found.span.clone(), |entry| {
                if entry.value.is_shadow() {
                    let Range { start, end } = indices(&entry);
                    tally.shadows = tally.shadows.wrapping_add(end.wrapping_sub(start));
                }
            });
        } else {
            // Shadows first, or the new ones might count as old.
            if prunes || !policy.leaves_shadows() {
                tally.shadows = self.clear_runs(&mut tree, &found.span, policy);
            }
            if policy.leaves_shadows() && tally.pages != 0 {
                self.leave_shadows(&mut tree, folios, tally.pages);
            }
        }
        self.set_resident(self.resident() - tally.pages);
        drop(tree);

        self.account(&tally);
        outcome.freed += tally.pages;
        outcome.kept += candidates;
        found
    }

    /// Whether a folio is worth locking.
    #[inline]
    fn wants(policy: Policy<'_>, folio: &Folio, met_dirty: &mut bool) -> bool {
        if policy.forces() {
            return true;
        }
        if let Policy::Reclaim { cgroup, .. } = policy {
            if Cgroup::of(folio, &rcu::read_lock()) != cgroup {
                return false;
            }
        }
        *met_dirty |= folio.is_dirty();
        !folio.is_dirty() && !folio.is_mlocked()
    }

    /// Makes a folio ready to go, and says whether it may.
    #[inline]
    fn prepare(&self, policy: Policy<'_>, folio: &LockedFolio) -> bool {
        let unmap = || {
            if folio.is_mapped() {
                self.mapping.unmap(folio.indices());
            }
        };
        match policy {
            Policy::Discard => {
                unmap();
                true
            }
            Policy::Invalidate => !folio.is_mapped(),
            Policy::InvalidateHard | Policy::Evict => {
                unmap();
                !folio.is_dirty()
            }
            Policy::Reclaim { .. } => {
                // Each sweep unmaps it, so a mapping is a use since the last one. The mark that
                // unmapping leaves does not tell: each young page table entry flips it.
                let was_mapped = folio.is_mapped();
                unmap();
                !(was_mapped | folio.take_touch() | folio.is_dirty())
            }
        }
    }

    /// Clears each run of entries in `span` that the policy lets go, and returns the pages of the
    /// shadows among them.
    fn clear_runs(&self, tree: &mut Writer<'_>, span: &Range<u64>, policy: Policy<'_>) -> u64 {
        // Folios are detached only under the tree lock, so a detached one is of this batch.
        let goes = |seen: Seen| match seen.age() {
            Some(age) => age < policy.prune_below(),
            None => !policy.leaves_shadows() && self.mapping.has_lost(seen),
        };
        let (mut from, mut shadows) = (span.start, 0);
        while from < span.end {
            let (mut run, mut inside, mut whole) = (None::<Range<u64>>, 0, 0);
            let entries = tree.view().iter(from..span.end);
            for entry in entries
                .skip_while(|entry| !goes(entry.value))
                .take_while(|entry| goes(entry.value))
            {
                let entry_indices = indices(&entry);
                if entry.value.age().is_some() {
                    inside += overlap(&entry_indices, span);
                    whole += entry_indices.end - entry_indices.start;
                }
                run = Some(run.map_or(entry.first, |run| run.start)..entry_indices.end);
            }
            let Some(run) = run else { break };
            from = run.end;

            // A shadow that reaches outside is cut. It is only a hint, so failing that it goes.
            let cut = run.start.max(span.start)..run.end.min(span.end);
            let trimmed = inside != whole
                && self.common.may_allocate().is_ok()
                && tree.clear(cut, Effort::Instant.flags()).is_ok();
            if !trimmed {
                tree.drain(run, drop);
            }
            shadows += if trimmed { inside } else { whole };
        }
        shadows
    }

    /// Replaces the detached ones of `folios`, which have that many `pages`, with shadows.
    fn leave_shadows(&self, tree: &mut Writer<'_>, folios: &[LockedFolio], pages: u64) {
        let counters = &self.common.counters;
        // Time is counted in evictions.
        let age = counters.evictions.fetch_add(pages, Relaxed) + pages;
        add(&counters.shadows, pages);

        let gone = |folio: &LockedFolio| !self.mapping.holds(folio);
        for run in folios.chunk_by(|a, b| gone(a) && gone(b) && a.indices().end == b.index()) {
            let (Some(first), Some(last)) = (run.first().filter(|f| gone(f)), run.last()) else {
                continue;
            };
            // One entry for the whole run may need nodes; one for each folio never does.
            let whole = first.index()..last.indices().end;
            let joined = run.len() > 1
                && self.common.may_allocate().is_ok()
                && tree
                    .store(whole, Slot::shadow(age), Effort::Instant.flags())
                    .is_ok();
            if !joined {
                for folio in run {
                    drop(tree.replace(folio.index(), Slot::shadow(age)));
                }
            }
        }
    }

    #[inline]
    fn account(&self, tally: &Tally) {
        let counters = &self.common.counters;
        observe::trace_truncate_batch(tally.pages, tally.shadows);
        add(&counters.batches, 1);
        add(&counters.removed, tally.pages + tally.shadows);
        subtract(&counters.pages, tally.pages);
        subtract(&counters.shadows, tally.shadows);
        self.uncharge(tally.unstored);
    }
}
