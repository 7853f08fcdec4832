// SPDX-License-Identifier: GPL-2.0

//! The C peers in `peers/`, as [`Map`]s.

use crate::keys::PAGE;
use crate::map::{Ids, Map, Mode, Move, Range, Search};
use core::ptr::NonNull;
use kernel::{error::to_result, prelude::*};

type Data = NonNull<c_void>;
type Gather = Option<unsafe extern "C" fn(Data, *const u64, usize) -> u64>;
type Iterate = Option<unsafe extern "C" fn(Data, usize) -> u64>;
type Store = Option<unsafe extern "C" fn(Data, *const Range, usize) -> c_int>;
type Churn =
    unsafe extern "C" fn(Data, *const Move, usize, *mut Range, usize, u64, &mut u64) -> c_int;
type Recycle = unsafe extern "C" fn(
    Data,
    *const usize,
    usize,
    *mut u64,
    usize,
    &mut u64,
    u64,
    &mut u64,
) -> c_int;

/// `struct peer`.
#[repr(C)]
pub(crate) struct Peer {
    create: unsafe extern "C" fn(usize, bool, bool) -> Option<Data>,
    destroy: unsafe extern "C" fn(Data),
    load: Gather,
    iterate: Iterate,
    iterate_back: Iterate,
    store: Store,
    store_run: Store,
    insert: Store,
    erase: Gather,
    search: Option<unsafe extern "C" fn(Data, *const Search, usize, &mut u64) -> c_int>,
    churn: Option<Churn>,
    append: Store,
    dup: Option<unsafe extern "C" fn(Data, usize, u64, &mut u64) -> c_int>,
    bytes: Option<unsafe extern "C" fn(Data) -> usize>,
    chase: Option<unsafe extern "C" fn(Data, *const u64, usize, u64) -> u64>,
    aligned: Option<unsafe extern "C" fn(Data, *const Search, usize, u64, u64, &mut u64) -> c_int>,
    recycle: Option<Recycle>,
    mark: Option<unsafe extern "C" fn(Data, *const u64, usize)>,
    iterate_marked: Iterate,
}

// `peer.h` declares these as constants with the layout of `Peer`.
unsafe extern "C" {
    pub(crate) safe static maple_peer: Peer;
    pub(crate) safe static capi_peer: Peer;
    pub(crate) safe static rbtree_peer: Peer;
    pub(crate) safe static xarray_peer: Peer;
    pub(crate) safe static xarray_index_peer: Peer;
}

impl Peer {
    /// An empty map that will hold up to `capacity` entries.
    pub(crate) fn create(&'static self, capacity: usize, mode: Mode) -> Result<KBox<dyn Map>> {
        // SAFETY: The function takes any arguments.
        let data = unsafe { (self.create)(capacity, mode.readers, mode.gaps) }.ok_or(ENOMEM)?;
        // INVARIANT: `data` was just created by this peer.
        Ok(KBox::new(CMap { peer: self, data }, GFP_KERNEL)?)
    }
}

/// # Invariants
///
/// `data` came from `peer.create`, and is owned.
struct CMap {
    peer: &'static Peer,
    data: Data,
}

// SAFETY: No peer is tied to a thread.
unsafe impl Send for CMap {}
// SAFETY: Every peer locks for itself, and the benchmark shares only maps that allow readers.
unsafe impl Sync for CMap {}

impl CMap {
    fn gather(&self, function: Gather, indices: &[u64]) -> Result<u64> {
        // SAFETY: `data` is this peer's, by the invariant, and the rest describes a slice.
        Ok(unsafe { function.ok_or(ENOTSUPP)?(self.data, indices.as_ptr(), indices.len()) })
    }

    fn walk(&self, function: Iterate, passes: usize) -> Result<u64> {
        // SAFETY: `data` is this peer's, by the invariant.
        Ok(unsafe { function.ok_or(ENOTSUPP)?(self.data, passes) })
    }

    fn write(&self, function: Store, ranges: &[Range]) -> Result {
        // SAFETY: `data` is this peer's, by the invariant, and the rest describes a slice.
        to_result(unsafe { function.ok_or(ENOTSUPP)?(self.data, ranges.as_ptr(), ranges.len()) })
    }
}

fn summed(function: impl FnOnce(&mut u64) -> c_int) -> Result<u64> {
    let mut sum = 0;
    to_result(function(&mut sum))?;
    Ok(sum)
}

impl Map for CMap {
    fn load(&self, indices: &[u64]) -> Result<u64> {
        self.gather(self.peer.load, indices)
    }

    fn chase(&self, indices: &[u64]) -> Result<u64> {
        let chase = self.peer.chase.ok_or(ENOTSUPP)?;
        // SAFETY: `data` is this peer's, by the invariant, and the rest describes a slice.
        Ok(unsafe { chase(self.data, indices.as_ptr(), indices.len(), 0) })
    }

    fn iterate(&self, passes: usize) -> Result<u64> {
        self.walk(self.peer.iterate, passes)
    }

    fn iterate_back(&self, passes: usize) -> Result<u64> {
        self.walk(self.peer.iterate_back, passes)
    }

    fn store(&self, ranges: &[Range]) -> Result {
        self.write(self.peer.store, ranges)
    }

    fn store_run(&self, ranges: &[Range]) -> Result {
        self.write(self.peer.store_run, ranges)
    }

    fn insert(&self, ranges: &[Range]) -> Result {
        self.write(self.peer.insert, ranges)
    }

    fn erase(&self, indices: &[u64]) -> Result<u64> {
        self.gather(self.peer.erase, indices)
    }

    fn search(&self, searches: &[Search]) -> Result<u64> {
        let search = self.peer.search.ok_or(ENOTSUPP)?;
        // SAFETY: `data` is this peer's, by the invariant, and the rest describes a slice.
        summed(|sum| unsafe { search(self.data, searches.as_ptr(), searches.len(), sum) })
    }

    fn search_aligned(&self, searches: &[Search], align: u64) -> Result<u64> {
        let (search, count) = (self.peer.aligned.ok_or(ENOTSUPP)?, searches.len());
        // SAFETY: `data` is this peer's, by the invariant, and the rest describes a slice.
        summed(|sum| unsafe { search(self.data, searches.as_ptr(), count, align, PAGE, sum) })
    }

    fn churn(&self, moves: &[Move], live: &mut [Range], top: u64) -> Result<u64> {
        let churn = self.peer.churn.ok_or(ENOTSUPP)?;
        let (count, entries, live) = (moves.len(), live.len(), live.as_mut_ptr());
        // SAFETY: `data` is this peer's, by the invariant, and the rest describes two slices.
        summed(|sum| unsafe { churn(self.data, moves.as_ptr(), count, live, entries, top, sum) })
    }

    fn recycle(&self, victims: &[usize], ids: &mut Ids, value: u64) -> Result<u64> {
        let recycle = self.peer.recycle.ok_or(ENOTSUPP)?;
        let (count, entries) = (victims.len(), ids.live.len());
        let (victims, live, next) = (victims.as_ptr(), ids.live.as_mut_ptr(), &mut ids.next);
        // SAFETY: `data` is this peer's, by the invariant, and the rest describes two slices.
        summed(|sum| unsafe { recycle(self.data, victims, count, live, entries, next, value, sum) })
    }

    fn mark(&self, indices: &[u64]) -> Result {
        // SAFETY: `data` is this peer's, by the invariant, and the rest describes a slice.
        unsafe { self.peer.mark.ok_or(ENOTSUPP)?(self.data, indices.as_ptr(), indices.len()) };
        Ok(())
    }

    fn iterate_marked(&self, passes: usize) -> Result<u64> {
        self.walk(self.peer.iterate_marked, passes)
    }

    fn append(&self, ranges: &[Range]) -> Result {
        self.write(self.peer.append, ranges)
    }

    fn dup(&self, times: usize, probe: u64) -> Result<u64> {
        let dup = self.peer.dup.ok_or(ENOTSUPP)?;
        // SAFETY: `data` is this peer's, by the invariant.
        summed(|sum| unsafe { dup(self.data, times, probe, sum) })
    }

    fn bytes(&self) -> Result<u64> {
        // SAFETY: `data` is this peer's, by the invariant.
        Ok(unsafe { self.peer.bytes.ok_or(ENOTSUPP)?(self.data) } as u64)
    }
}

impl Drop for CMap {
    fn drop(&mut self) {
        // SAFETY: `data` is this peer's and owned, by the invariant, and is not used again.
        unsafe { (self.peer.destroy)(self.data) }
    }
}
