// SPDX-License-Identifier: GPL-2.0

//! The one way out of a page cache: Linux's own, or the one under maplefs.
//!
//! A pass goes over a window of a file once, a batch at a time:
//!
//! 1. Look the batch up without the index's lock, with a reference to each folio.
//! 2. Lock each folio, and prepare it as the [`Policy`] says.
//! 3. Take the index's lock once, check each entry again, and clear runs of them.
//! 4. Unlock, and free the folios together.
//!
//! The order of these steps and the policies are here. What is stored where, who else may touch it
//! and what must be counted is the business of an [`Index`]. No step needs memory.

#![forbid(unsafe_code)]

mod policy;

pub(crate) use policy::{Candidate, Claim, Policy};

/// The indices from `first` to `last`. The last may be `u64::MAX`.
#[derive(Clone, Copy)]
pub(crate) struct Window {
    pub(crate) first: u64,
    pub(crate) last: u64,
}

/// What one batch took out of an index.
#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub(crate) folios: u64,
    /// The pages of those folios.
    pub(crate) pages: u64,
    /// The pages of the entries that were not folios.
    pub(crate) shadows: u64,
}

/// What a pass did.
#[derive(Default)]
pub(crate) struct Outcome {
    /// The pages of the folios that it removed.
    pub(crate) freed: u64,
    /// The folios that it had to leave.
    pub(crate) kept: u64,
}

/// A file's index during one pass, with the batch that is under way.
pub(crate) trait Index {
    /// A locked folio of the batch.
    type Folio<'a>: Candidate;

    /// Looks up a batch from the start of `window`. Returns where the next begins, if one is left.
    fn gather(&mut self, window: Window, policy: Policy) -> Option<u64>;

    /// Locks the batch's folios if the lookup has not, and asks which of them are `ready` to go.
    ///
    /// Returns how many folios count as kept unless [`clear`](Self::clear) removes them.
    fn lock(&mut self, policy: Policy, ready: impl Fn(&Self::Folio<'_>) -> bool) -> u64;

    /// Under one hold of the index's lock, claims the folios that are ready, and removes them
    /// along with the shadows that go.
    fn clear(&mut self, policy: Policy) -> Tally;

    /// Unlocks the folios and lets go of them, which empties the batch.
    fn release(&mut self, policy: Policy);

    /// Lets other tasks run.
    fn reschedule();
}

/// Passes over `window` once, so it ends however fast others fill the window again.
#[inline(always)]
pub(crate) fn run<I: Index>(index: &mut I, window: Window, policy: Policy) -> Outcome {
    let mut outcome = Outcome::default();
    let mut first = window.first;
    while first <= window.last {
        let next = run_batch(index, Window { first, ..window }, policy, &mut outcome);
        I::reschedule();
        let Some(next) = next else { break };
        // Whatever a lookup without the lock saw, nothing before the window may be touched.
        first = first.max(next);
    }
    outcome
}

/// Takes the first batch of `window`. Returns where the next begins, if one is left.
#[inline(always)]
pub(crate) fn run_batch<I: Index>(
    index: &mut I,
    window: Window,
    policy: Policy,
    outcome: &mut Outcome,
) -> Option<u64> {
    let next = index.gather(window, policy);
    let candidates = index.lock(
        policy,
        #[inline(always)]
        |folio| policy.prepare(folio),
    );
    let tally = index.clear(policy);
    index.release(policy);
    outcome.freed += tally.pages;
    outcome.kept += candidates - tally.folios;
    next
}
