// SPDX-License-Identifier: GPL-2.0

//! Which folios a pass removes, and what it does to them first.

/// A locked folio that may be about to leave its file.
///
/// The defaults are for a cache that keeps no such record, or has no file system to ask.
pub(crate) trait Candidate {
    /// Whether it holds data that is nowhere else.
    fn is_dirty(&self) -> bool;

    /// Whether a page table points to it.
    fn is_mapped(&self) -> bool;

    /// Removes it from every page table, which may show it to be dirty.
    fn unmap(&self);

    /// Whether somebody else is known to hold a reference. Only a [`Claim`] has the last word.
    fn is_held(&self) -> bool {
        false
    }

    /// Whether it is known to have been used since the last call.
    fn take_touch(&self) -> bool {
        false
    }

    /// Asks the file system to let go of a clean folio, and says whether it did.
    fn release(&self) -> bool {
        true
    }

    /// Tells the file system that the data is no longer wanted, dirty or not.
    fn discard(&self) {}
}

/// What must still be true of a folio under the index's lock, for it to go.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Claim {
    /// Nothing.
    Always,
    /// It is clean.
    Clean,
    /// It is clean, and only the index and the batch refer to it.
    CleanAndUnused,
}

/// What goes, and what it leaves behind.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Policy {
    pub(crate) claim: Claim,
    /// Whether a mapped folio is unmapped. If not, it stays.
    unmaps: bool,
    /// Whether a folio stays if it was used since the last pass.
    spares_used: bool,
    /// Whether folios turn into shadows. If not, the shadows go too.
    pub(crate) leaves_shadows: bool,
}

impl Policy {
    /// Everything, for a truncation or a hole.
    pub(crate) const DISCARD: Self = Self {
        claim: Claim::Always,
        unmaps: true,
        spares_used: false,
        leaves_shadows: false,
    };

    /// Shadows, and clean folios whoever uses them.
    pub(crate) const INVALIDATE_HARD: Self = Self {
        claim: Claim::Clean,
        ..Self::DISCARD
    };

    /// Shadows, and clean folios that nobody maps or refers to.
    pub(crate) const INVALIDATE: Self = Self {
        claim: Claim::CleanAndUnused,
        unmaps: false,
        ..Self::DISCARD
    };

    /// Clean folios that nobody refers to once they are unmapped. They leave shadows.
    pub(crate) const EVICT: Self = Self {
        claim: Claim::CleanAndUnused,
        leaves_shadows: true,
        ..Self::DISCARD
    };

    /// As [`EVICT`](Self::EVICT), but only the folios that were not used since the last pass.
    pub(crate) const RECLAIM: Self = Self {
        spares_used: true,
        ..Self::EVICT
    };

    /// Whether it takes folios from those who use them, so that the caller can rely on it.
    #[inline(always)]
    pub(crate) fn forces(self) -> bool {
        self.claim != Claim::CleanAndUnused
    }

    /// Makes a folio ready to go, and says whether it may.
    #[inline(always)]
    pub(super) fn prepare(self, folio: &impl Candidate) -> bool {
        let was_mapped = folio.is_mapped();
        if was_mapped {
            if !self.unmaps {
                return false;
            }
            folio.unmap();
        }
        // Each pass unmaps it, so a mapping is a use since the last one. The mark that unmapping
        // leaves does not tell: each young page table entry flips it.
        if self.spares_used && was_mapped | folio.take_touch() {
            return false;
        }
        match self.claim {
            Claim::Always => {
                folio.discard();
                true
            }
            Claim::Clean => !folio.is_dirty() && folio.release(),
            Claim::CleanAndUnused => !folio.is_dirty() && !folio.is_held() && folio.release(),
        }
    }
}
