// SPDX-License-Identifier: GPL-2.0

//! A file's tree as the pipeline's index.
//!
//! Whoever runs a policy that forces holds the file's I/O lock, which keeps new folios out and
//! other such passes away. So it may wait for one folio while it holds others, one pass leaves
//! nothing behind, and a span need not be looked at again before it is drained. Nothing here fails
//! for lack of memory.

use super::{
    counters::{add, subtract},
    file::{indices, overlap, File, Found},
};
use crate::{
    linux::{
        mm::{
            self, Cgroup, Effort, Folio, FolioBatch, LockedFolio, Mapping, Scan, Seen, Slot, Wait,
        },
        observe, Kernel,
    },
    pipeline::{self, Candidate, Claim, Index, Outcome, Policy, Tally, Window},
    tree,
};
use core::ops::Range;
use kernel::sync::{atomic::Relaxed, rcu};

type Writer<'a> = tree::Writer<'a, Slot, Kernel>;

/// What the evicting hand adds to [`Policy::RECLAIM`].
#[derive(Clone, Copy)]
pub(super) struct Sweep<'a> {
    /// Only the folios that it pays for go.
    pub(super) cgroup: Cgroup<'a>,
    /// The shadows of a lower age go.
    pub(super) prune_below: u64,
}

impl File {
    /// Runs the pipeline over `indices`. If the policy forces, the caller holds the I/O lock.
    pub(super) fn remove(&self, indices: Range<u64>, policy: Policy) -> Outcome {
        let mut pass = Pass::new(self, self.common.batch(), None);
        window(&indices).map_or_else(Outcome::default, |window| {
            pipeline::run(&mut pass, window, policy)
        })
    }

    /// Reclaims among the first `limit` entries of `indices`, and adds what it did to `scan`.
    pub(super) fn reclaim(
        &self,
        indices: &Range<u64>,
        limit: u64,
        sweep: Sweep<'_>,
        scan: &mut Scan,
    ) -> Found {
        let (mut pass, mut outcome) = (Pass::new(self, limit, Some(sweep)), Outcome::default());
        let Some(window) = window(indices) else {
            return Found::nothing_in(indices.clone());
        };
        pipeline::run_batch(&mut pass, window, Policy::RECLAIM, &mut outcome);
        scan.freed += outcome.freed;
        scan.met_dirty |= pass.met_dirty;
        pass.found
    }
}

fn window(indices: &Range<u64>) -> Option<Window> {
    (!indices.is_empty()).then(|| Window {
        first: indices.start,
        last: indices.end - 1,
    })
}

struct Pass<'a> {
    file: &'a File,
    /// The most entries in a batch.
    limit: u64,
    sweep: Option<Sweep<'a>>,
    batch: FolioBatch,
    /// What the batch's lookup came across.
    found: Found,
    /// Whether a folio was left for being dirty.
    met_dirty: bool,
}

impl Index for Pass<'_> {
    type Folio<'a> = Held<'a>;

    #[inline]
    fn gather(&mut self, window: Window, policy: Policy) -> Option<u64> {
        // No index of a file is near `u64::MAX`.
        let (file, window) = (self.file, window.first..window.last + 1);
        let only_shadows = policy.forces() && file.resident() == 0;
        let measured = only_shadows.then(|| file.measure(&window, self.limit));
        self.found = match measured.flatten() {
            Some(found) => found,
            None => file.gather(&window, self.limit, &mut self.batch),
        };
        Some(self.found.span.end)
    }

    #[inline]
    fn lock(&mut self, policy: Policy, ready: impl Fn(&Self::Folio<'_>) -> bool) -> u64 {
        let (mapping, cgroup) = (&self.file.mapping, self.sweep.map(|sweep| sweep.cgroup));
        let worth_locking = |folio: &Folio| {
            if policy.forces() {
                return true;
            }
            if cgroup.is_some_and(|cgroup| Cgroup::of(folio, &rcu::read_lock()) != cgroup) {
                return false;
            }
            self.met_dirty |= folio.is_dirty();
            !folio.is_dirty() && !folio.is_mlocked()
        };
        let wait = if policy.forces() {
            Wait::Block
        } else {
            Wait::Skip
        };
        let mut candidates = self.found.left_out + self.batch.len() as u64;
        self.batch.lock(wait, worth_locking, |folio| {
            // Eviction may have taken it first.
            let present = mapping.holds(folio);
            candidates -= u64::from(!present);
            present && ready(&Held { folio, mapping })
        });
        candidates
    }

    #[inline]
    fn clear(&mut self, policy: Policy) -> Tally {
        let (file, found) = (self.file, &self.found);
        // A folio that eviction took first has left a shadow, which the lookup did not see.
        let prunes = found.oldest < self.prune_below(policy) || policy.forces();
        if self.batch.locked().is_empty() && (found.pages == 0 || !prunes) {
            return Tally::default();
        }

        add(&file.common.counters.lock_acquisitions, 1);
        let mut tree = file.tree.lock();
        let (mut tally, unstored) = self.claim(policy.claim);
        let gone = self
            .batch
            .locked()
            .iter()
            .filter(|folio| !file.mapping.holds(folio));
        if file.is_listed() {
            gone.clone().for_each(|folio| file.mapping.unlist(folio));
        }
        if policy.claim == Claim::Always && !found.ragged {
            tally.shadows = self.drain(&mut tree);
        } else if prunes || !policy.leaves_shadows {
            // Before any new shadows are left, which might count as old.
            tally.shadows = self.clear_runs(&mut tree, policy);
        }
        if policy.leaves_shadows && tally.pages != 0 {
            self.leave_shadows(&mut tree, tally.pages);
        }
        file.set_resident(file.resident() - tally.pages);
        drop(tree);

        if cfg!(CONFIG_MEMORY_FAILURE) && file.common.order != 0 {
            gone.clone().for_each(|folio| folio.retire_if_poisoned());
        }
        file.mapping.uncount(gone);
        self.account(tally, unstored);
        tally
    }

    #[inline]
    fn release(&mut self, _: Policy) {
        self.batch.release();
    }

    #[inline]
    fn reschedule() {
        mm::reschedule();
    }
}

impl<'a> Pass<'a> {
    #[inline]
    fn new(file: &'a File, limit: u64, sweep: Option<Sweep<'a>>) -> Self {
        Self {
            file,
            limit,
            sweep,
            batch: FolioBatch::new(),
            found: Found::nothing_in(0..0),
            met_dirty: false,
        }
    }

    /// The shadows of a lower age go.
    #[inline]
    fn prune_below(&self, policy: Policy) -> u64 {
        match policy.leaves_shadows {
            true => self.sweep.map_or(0, |sweep| sweep.prune_below),
            false => u64::MAX,
        }
    }

    /// Detaches the folios that meet `claim`, under the tree lock. Also returns those of their
    /// pages that the store lacks, whose space is now free.
    #[inline]
    fn claim(&self, claim: Claim) -> (Tally, u64) {
        let (mut tally, mut unstored) = (Tally::default(), 0);
        for folio in self.batch.locked() {
            match claim {
                Claim::Clean if folio.is_dirty() => continue,
                Claim::Always | Claim::Clean => folio.detach(),
                Claim::CleanAndUnused if folio.detach_if_unused() => {}
                Claim::CleanAndUnused => continue,
            }
            tally.folios += 1;
            tally.pages += folio.pages();
            unstored += if folio.is_stored() { 0 } else { folio.pages() };
        }
        (tally, unstored)
    }

    /// Removes all entries of the batch's span, and returns the pages of the shadows among them.
    #[inline]
    fn drain(&self, tree: &mut Writer<'_>) -> u64 {
        let mut shadows = 0u64;
        tree.drain(self.found.span.clone(), |entry| {
            if entry.value.is_shadow() {
                let Range { start, end } = indices(&entry);
                shadows = shadows.wrapping_add(end.wrapping_sub(start));
            }
        });
        shadows
    }

    /// Clears each run of entries of the batch that the policy lets go, and returns the pages of the
    /// shadows among them.
    fn clear_runs(&self, tree: &mut Writer<'_>, policy: Policy) -> u64 {
        let (span, prune_below) = (&self.found.span, self.prune_below(policy));
        // Folios are detached only under the tree lock, so a detached one is of this batch.
        let goes = |seen: Seen| match seen.age() {
            Some(age) => age < prune_below,
            None => !policy.leaves_shadows && self.file.mapping.has_lost(seen),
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
                && self.file.common.may_allocate().is_ok()
                && tree.clear(cut, Effort::Instant.flags()).is_ok();
            if !trimmed {
                tree.drain(run, drop);
            }
            shadows += if trimmed { inside } else { whole };
        }
        shadows
    }

    /// Replaces the detached folios, which have that many `pages`, with shadows.
    fn leave_shadows(&self, tree: &mut Writer<'_>, pages: u64) {
        let counters = &self.file.common.counters;
        // Time is counted in evictions.
        let age = counters.evictions.fetch_add(pages, Relaxed) + pages;
        add(&counters.shadows, pages);

        let gone = |folio: &LockedFolio| !self.file.mapping.holds(folio);
        let folios = self.batch.locked();
        for run in folios.chunk_by(|a, b| gone(a) && gone(b) && a.indices().end == b.index()) {
            let (Some(first), Some(last)) = (run.first().filter(|f| gone(f)), run.last()) else {
                continue;
            };
            // One entry for the whole run may need nodes; one for each folio never does.
            let whole = first.index()..last.indices().end;
            let joined = run.len() > 1
                && self.file.common.may_allocate().is_ok()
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
    fn account(&self, tally: Tally, unstored: u64) {
        let counters = &self.file.common.counters;
        observe::trace_truncate_batch(tally.pages, tally.shadows);
        add(&counters.batches, 1);
        add(&counters.removed, tally.pages + tally.shadows);
        subtract(&counters.pages, tally.pages);
        subtract(&counters.shadows, tally.shadows);
        self.file.uncharge(unstored);
    }
}

/// A folio as the policies see it.
struct Held<'a> {
    folio: &'a LockedFolio,
    mapping: &'a Mapping,
}

impl Candidate for Held<'_> {
    #[inline]
    fn is_dirty(&self) -> bool {
        self.folio.is_dirty()
    }

    #[inline]
    fn is_mapped(&self) -> bool {
        self.folio.is_mapped()
    }

    #[inline]
    fn unmap(&self) {
        self.mapping.unmap(self.folio.indices());
    }

    #[inline]
    fn take_touch(&self) -> bool {
        self.folio.take_touch()
    }
}
