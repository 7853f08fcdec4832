// SPDX-License-Identifier: GPL-2.0

//! Finding regions, as the owner of an address space or under RCU alone.

use super::region::Shared;
use super::{Attributes, Region};
use crate::tree::{Env, RcuArc, Tree, View};
use core::ops::{Bound, RangeBounds};

/// The regions of an address space, borrowed for `'a`.
///
/// Beside a writer, each answer was true at some moment during the call.
pub struct Regions<'a, A: Attributes, E: Env>(pub(super) Option<View<'a, Shared<A, E>, E>>);

impl<'a, A: Attributes, E: Env> Regions<'a, A, E> {
    /// Returns the region that holds `address`.
    #[inline]
    pub fn at(self, address: u64) -> Option<Region<'a, A>> {
        self.0?.load(address).map(Region::new)
    }

    /// Returns the lowest region that meets `range`. With `address..`, this is `find_vma`.
    #[inline]
    pub fn first_in(self, range: impl RangeBounds<u64>) -> Option<Region<'a, A>> {
        self.0?.first(range).map(Region::new)
    }

    /// Returns the lowest region that lies wholly above `address`.
    #[inline]
    pub fn after(self, address: u64) -> Option<Region<'a, A>> {
        let mut above = self.iter((Bound::Excluded(address), Bound::Unbounded));
        above.find(|region| region.start() > address)
    }

    /// Returns the highest region that lies wholly below `address`.
    #[inline]
    pub fn before(self, address: u64) -> Option<Region<'a, A>> {
        self.iter(..address).rfind(|region| region.end() <= address)
    }

    /// Iterates over the regions that meet `range`, from either end.
    ///
    /// Beside a writer, it yields every address that stays mapped, and none twice: a region that
    /// has merged with one that was yielded comes without that part.
    #[inline]
    pub fn iter(
        self,
        range: impl RangeBounds<u64>,
    ) -> impl DoubleEndedIterator<Item = Region<'a, A>> {
        let entries = self.0.map(|view| view.iter(range));
        entries.into_iter().flatten().map(Region::new)
    }
}

impl<A: Attributes, E: Env> Clone for Regions<'_, A, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<A: Attributes, E: Env> Copy for Regions<'_, A, E> {}

/// Reads an address space without its lock. Once that has been dropped, it finds no regions.
pub struct Reader<A: Attributes, E: Env>(pub(super) RcuArc<Tree<Shared<A, E>, E>, E>);

impl<A: Attributes, E: Env> Reader<A, E> {
    /// Returns the regions, for as long as `guard` lives. It works in any context, and never waits.
    #[inline]
    pub fn regions<'a>(&'a self, guard: &'a E::ReadGuard) -> Regions<'a, A, E> {
        Regions(self.0.try_read(guard).ok())
    }
}

impl<A: Attributes, E: Env> Clone for Reader<A, E> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
