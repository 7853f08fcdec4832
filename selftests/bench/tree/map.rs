// SPDX-License-Identifier: GPL-2.0

//! What every implementation under test does: the loops that get timed.
//!
//! A loop returns the wrapping sum of its answers. Unless it says otherwise, it takes the lock, or
//! enters an RCU read-side section, anew for each step.

use kernel::prelude::*;

/// An entry, or with a `value` of 0 a range to clear.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Range {
    pub(crate) first: u64,
    pub(crate) last: u64,
    pub(crate) value: u64,
}

impl Range {
    /// The store that empties this range.
    pub(crate) fn cleared(self) -> Self {
        Self { value: 0, ..self }
    }
}

/// A search for `size` free indices in `min..=max`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Search {
    pub(crate) min: u64,
    pub(crate) max: u64,
    pub(crate) size: u64,
    pub(crate) from_top: bool,
}

/// Gives the entry with the number `victim` a new place, `size` long.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Move {
    pub(crate) size: u64,
    pub(crate) victim: usize,
}

/// What a map is made for. Within a workload it is the same for every implementation.
#[derive(Clone, Copy)]
pub(crate) struct Mode {
    /// Whether it allows RCU readers.
    pub(crate) readers: bool,
    /// Whether each write keeps up what a search for free indices needs.
    pub(crate) gaps: bool,
}

impl Mode {
    /// As a process's tree of mappings is.
    pub(crate) const SHARED: Self = Self {
        readers: true,
        gaps: true,
    };
    pub(crate) const PRIVATE: Self = Self {
        readers: false,
        ..Self::SHARED
    };
    pub(crate) const PLAIN: Self = Self {
        gaps: false,
        ..Self::SHARED
    };
}

/// The state of a cyclic allocator of IDs.
pub(crate) struct Ids {
    pub(crate) live: KVVec<u64>,
    /// Where the next search starts.
    pub(crate) next: u64,
}

/// A map from ranges to pointers.
pub(crate) trait Map: Send + Sync {
    /// Sums the values at `indices`.
    fn load(&self, indices: &[u64]) -> Result<u64>;
    /// The same, with each index depending on the answer before it, so that no two lookups overlap.
    fn chase(&self, indices: &[u64]) -> Result<u64>;
    /// Sums both ends and the value of every entry, upward, with one read-side section a pass.
    fn iterate(&self, passes: usize) -> Result<u64>;
    /// The same downward.
    fn iterate_back(&self, passes: usize) -> Result<u64>;
    /// Overwrites or clears each range.
    fn store(&self, ranges: &[Range]) -> Result;
    /// Stores ascending entries, taking the lock once.
    fn store_run(&self, ranges: &[Range]) -> Result;
    /// Stores each entry into a hole.
    fn insert(&self, ranges: &[Range]) -> Result;
    /// Removes the entries at `indices`, and sums their values.
    fn erase(&self, indices: &[u64]) -> Result<u64>;
    /// Sums the starts of the free ranges found.
    fn search(&self, searches: &[Search]) -> Result<u64>;
    /// The same for ranges that start at a multiple of `align`, in a map whose entries are pages.
    fn search_aligned(&self, searches: &[Search], align: u64) -> Result<u64>;
    /// Stores each victim in the highest free range up to `top`, then clears its old place.
    /// `live` lists the entries, and is kept up to date. Sums the new starts.
    fn churn(&self, moves: &[Move], live: &mut [Range], top: u64) -> Result<u64>;
    /// For each victim, allocates the next free 31-bit ID for `value`, and then frees the live one
    /// with that number. Sums the new IDs and the old values.
    fn recycle(&self, victims: &[usize], ids: &mut Ids, value: u64) -> Result<u64>;
    /// Marks the entries at `indices`.
    fn mark(&self, indices: &[u64]) -> Result;
    /// As [`Map::iterate`], for the entries that are marked.
    fn iterate_marked(&self, passes: usize) -> Result<u64>;
    /// Fills an empty, private map from ascending entries, and then allows readers.
    fn append(&self, ranges: &[Range]) -> Result;
    /// Copies the map and destroys the copy, `times` times. Returns the last copy's value at `probe`.
    fn dup(&self, times: usize, probe: u64) -> Result<u64>;
    /// The slab memory of all its nodes.
    fn bytes(&self) -> Result<u64>;
}
