// SPDX-License-Identifier: GPL-2.0

//! Reading pages from the store before they are asked for.

use super::{clip, fill::Page, Cache, MAX_RUN, PAGE};
use crate::linux::mm::{checkpoint, Cgroup, Effort};
use core::ops::Range;
use kernel::{prelude::*, sync::rcu};

/// The last reads of a file's store, by which a miss is known to be sequential.
#[derive(Default)]
pub(super) struct Streams {
    /// One for each of that many readers.
    reads: [Range<u64>; 4],
    /// The one that a new reader replaces.
    oldest: usize,
}

impl Streams {
    /// How much longer each read of a stream is than the last.
    const GROWTH: u64 = 4;

    /// How many pages from `index` on are likely to be wanted, if that continues a stream.
    pub(super) fn expected(&self, index: u64) -> u64 {
        let last = self.reads.iter().find(|read| read.end == index);
        last.map_or(0, |read| (read.end - read.start) * Self::GROWTH)
            .min(MAX_RUN as u64)
    }

    pub(super) fn note(&mut self, read: Range<u64>) {
        let stream = self.reads.iter().position(|last| last.end == read.start);
        let stream = stream.unwrap_or_else(|| {
            self.oldest = (self.oldest + 1) % self.reads.len();
            self.oldest
        });
        if let Some(last) = self.reads.get_mut(stream) {
            *last = read;
        }
    }
}

impl Cache {
    /// Reads the evicted pages at `indices` back, as far as memory is easily had.
    ///
    /// It reads no more than half of the caller's memory, which would only evict the first again.
    ///
    /// # Errors
    ///
    /// `ENOMEM`, `EINTR` or the store's error. What was read until then stays.
    pub fn read_ahead(&self, indices: Range<u64>) -> Result {
        let Range { mut start, end } = clip(indices);
        let end = end.min(self.size().div_ceil(PAGE));
        let mut left = Cgroup::current(&rcu::read_lock()).pages() / 2;
        while left != 0 {
            checkpoint()?;
            let mut io = self.file.io.lock();
            let Some(run) = io.find(start..end)? else {
                break;
            };
            let run = run.start..run.end.min(run.start + left);
            start = match self.read_run(&mut io, run.clone(), Effort::Light)? {
                Page::Data(folio) => folio.indices().end,
                Page::Hole(end) => end,
            };
            left = left.saturating_sub(start - run.start);
        }
        Ok(())
    }
}
