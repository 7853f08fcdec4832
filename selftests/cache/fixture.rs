// SPDX-License-Identifier: GPL-2.0

//! A cache without a file system, and a store in memory that can be made to fail.

use core::{
    ops::{Deref, Range},
    sync::atomic::{AtomicBool, Ordering},
};
use kernel::{
    error::{from_err_ptr, to_result},
    iov::{IovIterDest, IovIterSource},
    page::PAGE_SIZE,
    prelude::*,
    sync::{atomic::Relaxed, Arc},
};
use maple_rs::{
    cache::{Backing, Cache, Config, Folio, LockedFolio, Mapping, Pool, Store, PAGE},
    linux::bindings,
};

#[allow(improper_ctypes, reason = "the structures are passed by pointer")]
extern "C" {
    fn cache_test_file() -> *mut bindings::file;
    fn cache_test_map(file: *mut bindings::file, folio: *mut bindings::folio) -> c_int;
    fn cache_test_awaited(folio: *mut bindings::folio) -> bool;
}

/// Whether someone sleeps on the folio's lock.
pub(crate) fn is_awaited(folio: &Folio) -> bool {
    // SAFETY: The folio is alive.
    unsafe { cache_test_awaited(folio.as_ptr()) }
}

pub(crate) fn is_mapped(folio: &Folio) -> bool {
    // SAFETY: The folio is alive.
    unsafe { bindings::folio_mapped(folio.as_ptr()) }
}

/// The pages that a [`MemoryStore`] has room for.
const CAPACITY: usize = 160;

/// Calls `action` with an iterator over `length` bytes at `base`.
///
/// # Safety
///
/// The bytes are valid for `direction` during the call.
unsafe fn with_iter<R>(
    direction: u32,
    base: *const u8,
    length: usize,
    action: impl FnOnce(*mut bindings::iov_iter) -> R,
) -> R {
    let part = bindings::kvec {
        iov_base: base.cast_mut().cast(),
        iov_len: length,
    };
    let mut iter = bindings::iov_iter::default();
    // SAFETY: The part outlasts the iterator.
    unsafe { bindings::iov_iter_kvec(&mut iter, direction, &part, 1, length) };
    action(&mut iter)
}

fn from<R>(data: &[u8], action: impl FnOnce(&mut IovIterSource<'_>) -> R) -> R {
    // SAFETY: The data is borrowed, and the iterator is a source that only `action` uses.
    unsafe {
        with_iter(bindings::ITER_SOURCE, data.as_ptr(), data.len(), |iter| {
            action(IovIterSource::from_raw(iter))
        })
    }
}

fn to<R>(data: &mut [u8], action: impl FnOnce(&mut IovIterDest<'_>) -> R) -> R {
    // SAFETY: The data is borrowed, and the iterator is a destination that only `action` uses.
    unsafe {
        with_iter(bindings::ITER_DEST, data.as_mut_ptr(), data.len(), |iter| {
            action(IovIterDest::from_raw(iter))
        })
    }
}

struct MemoryStore {
    data: KVVec<u8>,
    present: [bool; CAPACITY],
    broken: Arc<AtomicBool>,
}

impl MemoryStore {
    fn works(&self) -> Result {
        (!self.broken.load(Ordering::Relaxed))
            .then_some(())
            .ok_or(EIO)
    }

    fn bytes(&mut self, index: u64) -> Result<&mut [u8]> {
        self.works()?;
        self.data.get_mut((index * PAGE) as usize..).ok_or(EFBIG)
    }

    fn mark(&mut self, indices: Range<u64>, present: bool) {
        for (flag, index) in self.present.iter_mut().zip(0..) {
            if indices.contains(&index) {
                *flag = present;
            }
        }
    }
}

impl Store for MemoryStore {
    fn find(&mut self, indices: Range<u64>) -> Result<Option<Range<u64>>> {
        let present = |index: &u64| self.present.get(*index as usize) == Some(&true);
        let start = (indices.start..indices.end.min(CAPACITY as u64)).find(present);
        Ok(start
            .map(|start| start..start + (start..indices.end).take_while(present).count() as u64))
    }

    fn read(&mut self, index: u64, folios: &[LockedFolio]) -> Result {
        from(self.bytes(index)?, |data| {
            let whole =
                |folio: &LockedFolio| folio.copy_from(0..folio.size(), data) == folio.size();
            folios.iter().all(whole).then_some(()).ok_or(EIO)
        })
    }

    fn write(&mut self, index: u64, folios: &[LockedFolio]) -> Result {
        to(self.bytes(index)?, |data| {
            let whole = |folio: &LockedFolio| folio.copy_to(0..folio.size(), data) == folio.size();
            folios.iter().all(whole).then_some(()).ok_or(ENOSPC)
        })?;
        self.mark(
            index..index + folios.iter().map(|folio| folio.pages()).sum::<u64>(),
            true,
        );
        Ok(())
    }

    fn discard(&mut self, indices: Range<u64>) -> Result {
        self.works()?;
        self.mark(indices, false);
        Ok(())
    }

    fn zero(&mut self, indices: Range<u64>) -> Result {
        let length = ((indices.end - indices.start) * PAGE) as usize;
        self.bytes(indices.start)?
            .get_mut(..length)
            .ok_or(EFBIG)?
            .fill(0);
        Ok(())
    }
}

struct Memory(Arc<AtomicBool>);

impl Backing for Memory {
    fn create(&self) -> Result<KBox<dyn Store>> {
        let store = MemoryStore {
            data: KVVec::from_elem(0, CAPACITY * PAGE_SIZE, GFP_KERNEL)?,
            present: [false; CAPACITY],
            broken: self.0.clone(),
        };
        Ok(KBox::new(store, GFP_KERNEL)?)
    }
}

/// An empty file of tmpfs, which lends its inode.
///
/// # Invariants
///
/// It owns a reference to the file.
struct Host(*mut bindings::file);

// SAFETY: The file is only mapped and dropped, which any thread may do.
unsafe impl Sync for Host {}

impl Drop for Host {
    fn drop(&mut self) {
        // SAFETY: By the invariant there is a reference to drop.
        unsafe { bindings::fput(self.0) };
    }
}

/// A cache that is alone in its pool.
pub(crate) struct Fixture {
    cache: Cache,
    /// After the cache, which must be dropped first.
    host: Host,
    pub(crate) pool: Arc<Pool>,
    broken: Arc<AtomicBool>,
}

impl Fixture {
    /// With a store, and `pages` pages of ones.
    pub(crate) fn new(config: Config, pages: u64) -> Result<Self> {
        let broken = Arc::new(AtomicBool::new(false), GFP_KERNEL)?;
        let backing = KBox::new(Memory(broken.clone()), GFP_KERNEL)?;
        let fixture = Self::in_pool(Pool::new(config, Some(backing))?, broken)?;
        fixture.fill(0..pages * PAGE, 1)?;
        Ok(fixture)
    }

    /// Another, empty file in the same pool.
    pub(crate) fn sibling(&self) -> Result<Self> {
        Self::in_pool(self.pool.clone(), self.broken.clone())
    }

    fn in_pool(pool: Arc<Pool>, broken: Arc<AtomicBool>) -> Result<Self> {
        // SAFETY: It takes no argument.
        let host = Host(from_err_ptr(unsafe { cache_test_file() })?);
        // SAFETY: The file is new, is never read or faulted on, and outlives the fixture's cache.
        let mapping = unsafe { Mapping::of_inode((*host.0).f_inode) };
        Ok(Self {
            cache: Cache::new(pool.clone(), mapping)?,
            host,
            pool,
            broken,
        })
    }

    /// Gives the last page of one of its folios another mapping, in the running test's process.
    pub(crate) fn map(&self, folio: &LockedFolio) -> Result {
        // SAFETY: The file and the folio are alive, and nothing touches the address.
        to_result(unsafe { cache_test_map(self.host.0, folio.as_ptr()) })
    }

    pub(crate) fn break_store(&self, broken: bool) {
        self.broken.store(broken, Ordering::Relaxed);
    }

    /// Writes `value` over `bytes`, and says how many that reached.
    pub(crate) fn fill(&self, bytes: Range<u64>, value: u8) -> Result<u64> {
        let data = KVVec::from_elem(value, (bytes.end - bytes.start) as usize, GFP_KERNEL)?;
        from(
            &data,
            |data| Ok(self.cache.write(bytes.start, data)? as u64),
        )
    }

    /// Reads into `data`, and says how much.
    pub(crate) fn peek(&self, position: u64, data: &mut [u8]) -> Result<usize> {
        to(data, |data| self.cache.read(position, data))
    }

    /// Whether the file has all of `bytes`, and each is `value`.
    pub(crate) fn holds(&self, bytes: Range<u64>, value: u8) -> Result<bool> {
        let mut data = KVVec::from_elem(!value, (bytes.end - bytes.start) as usize, GFP_KERNEL)?;
        self.peek(bytes.start, &mut data)?;
        Ok(data.iter().all(|&byte| byte == value))
    }

    /// Writes back `indices` and evicts them, and says how many pages went.
    pub(crate) fn swap_out(&self, indices: Range<u64>) -> Result<u64> {
        self.write_back(indices.clone())?;
        Ok(self.evict(indices))
    }

    /// The pool's pages, shadows and space.
    pub(crate) fn census(&self) -> [u64; 3] {
        let counters = self.pool.counters();
        [&counters.pages, &counters.shadows, &counters.used].map(|counter| counter.load(Relaxed))
    }

    /// The pages that the pool has written to its stores.
    pub(crate) fn writes(&self) -> u64 {
        self.pool.counters().writes.load(Relaxed)
    }

    /// The batches, lock acquisitions and removed pages that `action` takes.
    pub(crate) fn cost(&self, action: impl FnOnce() -> Result) -> Result<[u64; 3]> {
        let counters = self.pool.counters();
        let counters = [
            &counters.batches,
            &counters.lock_acquisitions,
            &counters.removed,
        ];
        let before = counters.map(|counter| counter.load(Relaxed));
        action()?;
        Ok([0, 1, 2].map(|nth| counters[nth].load(Relaxed) - before[nth]))
    }
}

impl Deref for Fixture {
    type Target = Cache;

    fn deref(&self) -> &Cache {
        &self.cache
    }
}
