// SPDX-License-Identifier: GPL-2.0

//! The backing folder, in which each file that is written back gets an unnamed sparse file.
//!
//! A tree records which pages that has. The backing file system cannot be asked: with huge pages or
//! large blocks, it takes the holes beside a page for data.

#![forbid(unsafe_code)]

use crate::vfs::{Folder, Refusal, UnnamedFile, Worker};
use core::ops::Range;
use kernel::{prelude::*, sync::Arc};
use maple_rs::{
    cache::{Backing, LockedFolio, Store, PAGE},
    linux::Kernel,
    tree::Tree,
};

struct Shared {
    folder: Folder,
    worker: Worker,
    /// The pages that one unnamed file is used for: a power of two that its file system allows.
    part: u64,
}

pub(crate) struct BackingFolder(Arc<Shared>);

impl BackingFolder {
    /// Opens a folder, and tries on a file in it all that a store needs.
    pub(crate) fn open(name: &CStr) -> Result<Self, Refusal> {
        let refuse = |why: &'static str| {
            move |error| Refusal::new(error, fmt!("backing folder '{name}' {why} ({error:?})"))
        };
        let worker = Worker::new()?;
        let folder = Folder::open(name).map_err(refuse("cannot be opened"))?;
        let mut tried = Ok(());
        folder.keep_thawed(true, &mut || {
            let file = worker.run(|| folder.create_file());
            tried = file
                .map_err(refuse("cannot hold unnamed files"))
                .and_then(|file| {
                    let punched = worker.run(|| file.punch(0..PAGE));
                    punched.map_err(refuse("cannot punch holes"))
                });
        });
        tried?;
        let part = 1
            << (folder.max_file_size() / PAGE)
                .checked_ilog2()
                .ok_or(EFBIG)?;
        Ok(Self(Arc::new(
            Shared {
                folder,
                worker,
                part,
            },
            GFP_KERNEL,
        )?))
    }

    /// The size of its file system, in pages.
    pub(crate) fn pages(&self) -> Result<u64> {
        Ok(self
            .0
            .folder
            .capacity()?
            .map_or(u64::MAX, |bytes| bytes / PAGE))
    }
}

impl Backing for BackingFolder {
    fn create(&self) -> Result<KBox<dyn Store>> {
        let store = SparseStore {
            shared: self.0.clone(),
            pages: Pages {
                stored: Tree::new(),
                parts: Tree::new(),
            },
        };
        Ok(KBox::new(store, GFP_KERNEL)?)
    }

    fn with_write_access(&self, may_wait: bool, job: &mut dyn FnMut()) {
        self.0.folder.keep_thawed(may_wait, job);
    }
}

struct SparseStore {
    shared: Arc<Shared>,
    pages: Pages,
}

/// The pages of one store. What changes them runs in the worker.
struct Pages {
    /// An entry for each run of stored pages. What a file has elsewhere is never read.
    stored: Tree<u64, Kernel>,
    /// The files, at the indices that each is used for. There is only one, unless a file of
    /// maplefs is larger than those of the backing file system can be.
    parts: Tree<KBox<UnnamedFile>, Kernel>,
}

impl Pages {
    /// Adds `indices` to the record, as one entry with the runs that they touch.
    fn record(&mut self, indices: Range<u64>) -> Result {
        let view = self.stored.view();
        let before = view.load(indices.start.saturating_sub(1));
        let first = before.map_or(indices.start, |run| run.first);
        let last = view
            .load(indices.end)
            .map_or(indices.end - 1, |run| run.last);
        Ok(self.stored.write().store(first..=last, 0, GFP_KERNEL)?)
    }

    /// Calls `transfer` for the folios of each part, with the file and the position in it.
    fn transfer(
        &mut self,
        shared: &Shared,
        (mut index, mut folios): (u64, &[LockedFolio]),
        transfer: fn(&UnnamedFile, u64, &[LockedFolio]) -> Result,
    ) -> Result<u64> {
        while !folios.is_empty() {
            let (start, first) = (index, index / shared.part * shared.part);
            if self.parts.view().load(first).is_none() {
                let file = KBox::new(shared.folder.create_file()?, GFP_KERNEL)?;
                self.parts
                    .write()
                    .insert(first..first + shared.part, file, GFP_KERNEL)?;
            }
            // A folio is aligned to its size, so none lies across two parts.
            let mut count = 0;
            while let Some(folio) = folios.get(count).filter(|_| index < first + shared.part) {
                (count, index) = (count + 1, index + folio.pages());
            }
            let (now, later) = folios.split_at_checked(count).ok_or(EINVAL)?;
            let file = self.parts.view().load(first).ok_or(EIO)?.value;
            transfer(file, (start - first) * PAGE, now)?;
            folios = later;
        }
        Ok(index)
    }

    fn punch(&mut self, indices: &Range<u64>) -> Result {
        self.parts
            .view()
            .iter(indices.clone())
            .try_for_each(|part| {
                let offset =
                    |index: u64| (index.clamp(part.first, part.last + 1) - part.first) * PAGE;
                part.value.punch(offset(indices.start)..offset(indices.end))
            })
    }
}

impl Store for SparseStore {
    fn find(&mut self, indices: Range<u64>) -> Result<Option<Range<u64>>> {
        let run = self.pages.stored.view().first(indices.clone());
        Ok(run.map(|run| run.first.max(indices.start)..indices.end.min(run.last + 1)))
    }

    fn read(&mut self, index: u64, folios: &[LockedFolio]) -> Result {
        let Self { shared, pages } = self;
        let read = || pages.transfer(shared, (index, folios), UnnamedFile::read);
        shared.worker.run(read).map(drop)
    }

    fn write(&mut self, index: u64, folios: &[LockedFolio]) -> Result {
        let Self { shared, pages } = self;
        shared.worker.run(|| {
            let end = pages.transfer(shared, (index, folios), UnnamedFile::write)?;
            pages.record(index..end)
        })
    }

    fn discard(&mut self, indices: Range<u64>) -> Result {
        let Self { shared, pages } = self;
        shared.worker.run(|| {
            pages.stored.write().clear(indices.clone(), GFP_KERNEL)?;
            // The pages are forgotten. If their blocks stay, they go with the file.
            let _ = pages.punch(&indices);
            Ok(())
        })
    }

    fn zero(&mut self, indices: Range<u64>) -> Result {
        let Self { shared, pages } = self;
        shared.worker.run(|| pages.punch(&indices))
    }
}
