// SPDX-License-Identifier: GPL-2.0

//! Finding a file's dirty folios, by a mark on their entries.
//!
//! In a file that has a backing, an entry is marked exactly while its folio is dirty. The mark
//! changes under the folio lock, and goes only once the store has the data. The exception is a folio
//! that the kernel has dirtied itself: the mapping notes that there is one, and a search marks it.

use super::{counters::add, file::File, END};
use crate::{
    linux::mm::{FolioBatch, LockedFolio},
    tree::Mark,
};
use core::{ops::Range, slice};
use kernel::sync::rcu;

const DIRTY: Mark = Mark::Zero;

impl File {
    /// Gives the entries of `folios` the marks that their flags call for.
    pub(super) fn update_marks(&self, folios: &[LockedFolio]) {
        if self.common.backing.is_none() {
            return;
        }
        add(&self.common.counters.lock_acquisitions, 1);
        let mut tree = self.tree.lock();
        for folio in folios {
            match folio.is_dirty() {
                true => tree.set_mark(folio.index(), DIRTY),
                false => tree.clear_mark(folio.index(), DIRTY),
            };
        }
    }

    /// Whether `window` may have a dirty folio, or one that is being written. Takes no lock.
    pub(super) fn may_be_dirty(&self, window: &Range<u64>) -> bool {
        // Strays first: they count as such until they are marked.
        self.mapping.has_strays() || {
            let guard = rcu::read_lock();
            let view = self.tree.try_read(&guard).ok();
            view.is_some_and(|view| view.first_marked(window.clone(), DIRTY).is_some())
        }
    }

    /// Takes the first dirty folios of `window` into `batch`, under the I/O lock. Returns where the
    /// next batch begins.
    pub(super) fn gather_dirty(&self, window: &Range<u64>, batch: &mut FolioBatch) -> u64 {
        self.mapping.take_strays(|| {
            self.for_each_locked(0..END, |folio| {
                self.common.note_examined(1);
                if folio.is_dirty() {
                    self.update_marks(slice::from_ref(folio));
                }
            });
        });
        let guard = rcu::read_lock();
        let view = self.tree.try_read(&guard).ok();
        for entry in view
            .iter()
            .flat_map(|view| view.iter_marked(window.clone(), DIRTY))
        {
            self.common.note_examined(1);
            let folio = self.mapping.try_get(entry.value, entry.first, &guard);
            if let Some(folio) = folio.or_else(|| self.find_locked(entry.first, &guard)) {
                batch.push(folio);
            }
            if batch.is_full() {
                return entry.last + 1;
            }
        }
        window.end
    }
}
