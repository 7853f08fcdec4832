// SPDX-License-Identifier: GPL-2.0

//! The placement policy of powerpc's hash MMU, where all pages in a slice have one size.
//!
//! The addresses below 4 GiB are 16 slices of 256 MiB, and the rest are up to 4096 of 1 TiB.

mod mask;

pub use mask::Mask;

use super::{policy, Error, Holes, Layout, Need, Policy};
use core::ops::{DerefMut, Range};

/// The page size of each slice.
///
/// This is too large for a kernel stack, so the [`Policy`] is a pointer to it: a `KBox<Slices>`, a
/// `Box<Slices>` or a `&mut Slices`.
#[derive(Clone, Debug)]
pub struct Slices {
    /// The slices of each of [`Self::PAGE_SIZES`]. Each slice is in exactly one, above the limit
    /// too, so that raising the limit has nothing to compute.
    masks: [Mask; Self::PAGE_SIZES.len()],
    limit: u64,
    /// The slices that the latest placement could use: those of its size, and the empty ones. Only
    /// set if it needed empty ones, and only below its limit.
    usable: Mask,
    plan: Plan,
}

/// What must change if the latest placement is mapped.
#[derive(Clone, Debug)]
struct Plan {
    limit: u64,
    /// The usable slices among these get the page size whose mask is number `size`.
    convert: Range<usize>,
    size: usize,
}

impl Plan {
    const NOTHING: Self = Self {
        limit: 0,
        convert: 0..0,
        size: 0,
    };
}

impl Slices {
    /// The page sizes of the hash MMU: 4 KiB, 64 KiB, 16 MiB and 16 GiB.
    pub const PAGE_SIZES: [u64; 4] = [1 << 12, 1 << 16, 1 << 24, 1 << 34];

    /// A new process of a kernel with 4 KiB pages, whose address limit is 64 TiB.
    pub const BASE_4K: Self = Self::all_of(0, 1 << 46);

    /// A new process of a kernel with 64 KiB pages, whose address limit is 128 TiB.
    pub const BASE_64K: Self = Self::all_of(1, 1 << 47);

    const fn all_of(size: usize, limit: u64) -> Self {
        let mut masks = [Mask::EMPTY; Self::PAGE_SIZES.len()];
        masks[size] = Mask::FULL;
        Self {
            masks,
            limit,
            usable: Mask::EMPTY,
            plan: Plan::NOTHING,
        }
    }

    /// Returns the size of the pages at `address`, if that is below the limit.
    pub fn page_size_at(&self, address: u64) -> Option<u64> {
        let slice = (address < self.limit).then(|| Mask::slice_of(address))?;
        let mut sizes = self.masks.iter().zip(&Self::PAGE_SIZES);
        sizes.find_map(|(mask, size)| mask.contains(slice).then_some(*size))
    }

    /// Returns the address limit, below which all mappings lie.
    pub fn limit(&self) -> u64 {
        self.limit
    }

    /// Raises the address limit to at least `limit`, as a mapping that looks above it does.
    ///
    /// # Errors
    ///
    /// [`Error::NoRoom`] if that is beyond [`Mask::END`].
    pub fn raise_limit(&mut self, limit: u64) -> Result<(), Error> {
        if limit > Mask::END {
            return Err(Error::NoRoom);
        }
        self.limit = self.limit.max(limit);
        Ok(())
    }

    /// Prefers the named address, then slices that have the page size, then empty ones.
    // Out of line, so that the frame that is measured here is the one that every user gets.
    #[inline(never)]
    fn plan(&mut self, holes: &mut dyn Holes, layout: &Layout, need: &Need) -> Result<u64, Error> {
        let size = Self::PAGE_SIZES.iter().position(|s| *s == need.page_size);
        let size = size.filter(|_| need.limit <= Mask::END);
        let size = size.ok_or(Error::Invalid)?;
        let (ready, usable) = (&self.masks[size], &mut self.usable);
        self.plan = Plan {
            limit: need.limit,
            convert: 0..0,
            size,
        };

        let named = policy::named(holes, need);
        if let Some(start) = named {
            if ready.covers(touched(start, need)) {
                return Ok(start);
            }
            collect_usable(usable, ready, holes, need.limit);
            if usable.covers(touched(start, need)) {
                // As Linux does, convert every empty slice, and not only those of the range.
                self.plan.convert = Mask::slices_of(&(0..need.limit));
                return Ok(start);
            }
            if need.fixed {
                return Err(Error::SliceInUse);
            }
        }

        if let Some(start) = ready.find_room(holes, layout, need) {
            return Ok(start);
        }
        if named.is_none() {
            collect_usable(usable, ready, holes, need.limit);
        }
        let start = usable.find_room(holes, layout, need).ok_or(Error::NoRoom)?;
        self.plan.convert = touched(start, need);
        Ok(start)
    }

    #[inline(never)]
    fn convert(&mut self) {
        let plan = core::mem::replace(&mut self.plan, Plan::NOTHING);
        self.limit = self.limit.max(plan.limit);
        if !plan.convert.is_empty() {
            for (size, mask) in self.masks.iter_mut().enumerate() {
                mask.set_all(&self.usable, plan.convert.clone(), size == plan.size);
            }
        }
    }
}

impl<P: DerefMut<Target = Slices>> Policy for P {
    #[inline]
    fn place(&mut self, holes: &mut dyn Holes, layout: &Layout, need: &Need) -> Result<u64, Error> {
        self.plan(holes, layout, need)
    }

    #[inline]
    fn commit(&mut self) {
        self.convert();
    }
}

fn touched(start: u64, need: &Need) -> Range<usize> {
    Mask::slices_of(&(start..start + need.len))
}

/// Below `limit`, sets `usable` to the slices that are `ready` or empty.
///
/// This asks for one region in each slice that is in use, and takes the slices between as a run.
fn collect_usable(usable: &mut Mask, ready: &Mask, holes: &mut dyn Holes, limit: u64) {
    let mut rest = Mask::slices_of(&(0..limit));
    usable.copy_from(ready, rest.clone());
    while !rest.is_empty() {
        let Some(taken) = holes.next_taken(Mask::start_of(rest.start)) else {
            return usable.insert(rest);
        };
        let taken = Mask::slices_of(&taken);
        usable.insert(rest.start..taken.start.min(rest.end));
        rest.start = taken.end.max(rest.start + 1);
    }
}
