// SPDX-License-Identifier: GPL-2.0

//! The address space as an owner: how it is made, read, copied and ended.

use super::access::Writer;
use super::draft::Piece;
use super::holes::Finder;
use super::layout::is_aligned;
use super::region::Shared;
use super::{Attributes, Error, Flat, Layout, Need, Policy, Reader, Region, Regions};
use super::{Request, Target};
use crate::tree::{Builder, Clearance, Env, Key, RcuArc, Tree};
use core::ops::Range;

/// Regions with attributes `A`, in memory from `E`, placed by `P`.
///
/// It has no lock: calls that change it take `&mut self`, so it goes inside a lock of the caller's
/// choice, whose rules decide which allocation flags they may pass. A [`Reader`] needs no lock.
///
/// Lengths are rounded up to whole pages. A call that returns an error has changed nothing.
///
/// # Examples
///
/// ```
/// use maple_rs::host::Heap;
/// use maple_rs::space::{AddressSpace, Attributes, Layout, Relocate, Request};
///
/// #[derive(Clone, PartialEq)]
/// struct Writable(bool);
/// impl Attributes for Writable {}
///
/// let mut space = AddressSpace::<_, Heap>::new(Layout::new(0x1000, 0x1000, 1 << 47), ())?;
/// space.start_heap(0x10_0000)?;
/// space.brk(0x10_8000, &Writable(true), ())?;
///
/// let low = space.map_within(Request::new(0x4000), 0..1 << 31, &Writable(true), ())?.start;
/// space.protect(low, 0x1000, (), |_| Ok(Writable(false)))?;
/// space.remap(low + 0x1000, 0x3000, 0x5000, Relocate::Never, ())?;
///
/// let child = space.fork(())?;
/// assert_eq!(space.unmap(low, 0x6000, ())?.len(), 2);
/// assert_eq!((space.len(), child.len()), (1, 3));
/// assert_eq!(child.regions().after(low).map(|region| region.end()), Some(low + 0x6000));
/// # Ok::<(), maple_rs::space::Error>(())
/// ```
pub struct AddressSpace<A: Attributes, E: Env, P = Flat> {
    tree: RcuArc<Tree<Shared<A, E>, E>, E>,
    key: Key,
    pub(super) books: Books<P>,
}

/// All that an address space knows besides its regions.
pub(super) struct Books<P> {
    pub(super) layout: Layout,
    pub(super) policy: P,
    pub(super) len: usize,
    /// From the start of the heap to the program break.
    pub(super) heap: Range<u64>,
    /// No region has had a larger guard gap below it than the first, or above it than the second.
    widest_guards: (u64, u64),
}

impl<A: Attributes, E: Env> AddressSpace<A, E> {
    /// Creates an empty address space in which any page size may go anywhere.
    ///
    /// # Errors
    ///
    /// As for [`AddressSpace::with_policy`].
    pub fn new(layout: Layout, flags: E::Flags) -> Result<Self, Error> {
        Self::with_policy(layout, Flat, flags)
    }
}

impl<A: Attributes, E: Env, P> AddressSpace<A, E, P> {
    /// Creates an empty address space.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if `layout` breaks its rules, or [`Error::NoMemory`].
    pub fn with_policy(layout: Layout, policy: P, flags: E::Flags) -> Result<Self, Error> {
        layout.check()?;
        let books = Books {
            layout,
            policy,
            len: 0,
            heap: layout.floor..layout.floor,
            widest_guards: (0, 0),
        };
        Self::from_tree(Tree::new(), books, flags)
    }

    fn from_tree(
        tree: Tree<Shared<A, E>, E>,
        books: Books<P>,
        flags: E::Flags,
    ) -> Result<Self, Error> {
        let mut tree = tree.merging_with(flags).keeping_gaps();
        tree.write().allow_readers();
        let key = tree.key();
        let tree = RcuArc::new(tree, flags)?;
        Ok(Self { tree, key, books })
    }

    /// Returns the regions.
    #[inline]
    pub fn regions(&self) -> Regions<'_, A, E> {
        Regions(self.tree.view_with(&self.key))
    }

    /// Returns a handle for reading under RCU alone, while this is changed.
    pub fn reader(&self) -> Reader<A, E> {
        Reader(self.tree.clone())
    }

    /// Returns the number of regions.
    pub fn len(&self) -> usize {
        self.books.len
    }

    /// Tells whether nothing is mapped.
    pub fn is_empty(&self) -> bool {
        self.books.len == 0
    }

    /// Returns the layout.
    pub fn layout(&self) -> &Layout {
        &self.books.layout
    }

    /// Sets the limit on regions. Above it, only calls that do not add to their number succeed.
    pub fn set_max_regions(&mut self, max_regions: usize) {
        self.books.layout.max_regions = max_regions;
    }

    /// Makes searches use the guard gaps that mapped regions have now, for attributes that set
    /// [`CACHE_GUARDS`](Attributes::CACHE_GUARDS). It reads every region.
    pub fn guards_changed(&mut self) {
        if let Ok((mut writer, books)) = self.open() {
            (writer.view().iter(..)).for_each(|entry| books.admit(&entry.value.attributes));
            writer.measure_gaps();
        }
    }

    /// Returns the placement policy.
    pub fn policy(&self) -> &P {
        &self.books.policy
    }

    /// Returns the placement policy, to change it.
    pub fn policy_mut(&mut self) -> &mut P {
        &mut self.books.policy
    }

    /// Returns the range from the start of the heap to the program break.
    pub fn heap(&self) -> Range<u64> {
        self.books.heap.clone()
    }

    /// Begins an empty heap at `start`, which must be the address of a page. It maps nothing.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if `start` is unaligned, or outside the address space.
    pub fn start_heap(&mut self, start: u64) -> Result<(), Error> {
        let layout = &self.books.layout;
        if !is_aligned(start, layout.page_size) || !(layout.floor..layout.end).contains(&start) {
            return Err(Error::Invalid);
        }
        self.books.heap = start..start;
        Ok(())
    }

    /// Returns a copy, which shares the attributes and changes by itself.
    ///
    /// # Errors
    ///
    /// [`Error::NoMemory`] if an allocation fails.
    pub fn fork(&self, flags: E::Flags) -> Result<Self, Error>
    where
        P: Clone,
    {
        self.fork_with(self.books.policy.clone(), flags, |_| true)
    }

    /// Returns a copy of the regions that `inherit` accepts, with `policy`, a copy of this one's.
    ///
    /// # Errors
    ///
    /// [`Error::NoMemory`] if an allocation fails.
    pub fn fork_with<Q>(
        &self,
        policy: Q,
        flags: E::Flags,
        mut inherit: impl FnMut(&Region<'_, A>) -> bool,
    ) -> Result<AddressSpace<A, E, Q>, Error> {
        let (mut copy, mut len) = (Builder::keeping_gaps(flags), 0);
        for entry in self.regions().0.into_iter().flat_map(|view| view.iter(..)) {
            let region = Region::new(entry);
            if inherit(&region) {
                let piece = Piece::like(region.range(), &entry);
                copy.push(region.range(), piece.into_record(flags)?)?;
                len += 1;
            }
        }
        let books = Books {
            layout: self.books.layout,
            policy,
            len,
            heap: self.heap(),
            widest_guards: self.books.widest_guards,
        };
        AddressSpace::from_tree(copy.finish(), books, flags)
    }

    /// Begins a call, all of whose steps share one writer and so one walk.
    #[inline(always)]
    pub(super) fn open(&mut self) -> Result<(Writer<'_, A, E>, &mut Books<P>), Error> {
        // The key is the tree's own, so this is never refused.
        let writer = self.tree.write_with(&mut self.key).ok_or(Error::Invalid)?;
        Ok((writer, &mut self.books))
    }
}

impl<A: Attributes, E: Env, P> Drop for AddressSpace<A, E, P> {
    fn drop(&mut self) {
        // The tree itself may end in a softirq, which is no place to free many nodes.
        if let Ok((mut writer, _)) = self.open() {
            writer.replace_all(Tree::new());
        }
    }
}

impl<P> Books<P> {
    /// Returns the number of regions after a change, if the limit allows it.
    #[inline]
    pub(super) fn count(&self, gained: usize, lost: usize) -> Result<usize, Error> {
        let len = self.len + gained - lost;
        let allowed = gained <= lost || len <= self.layout.max_regions;
        allowed.then_some(len).ok_or(Error::TooManyRegions)
    }

    #[inline]
    pub(super) fn page_size_of(&self, attributes: &impl Attributes) -> u64 {
        attributes
            .page_size()
            .unwrap_or(0)
            .max(self.layout.page_size)
    }

    /// Learns of attributes that a region may be about to get.
    #[inline]
    pub(super) fn admit(&mut self, attributes: &impl Attributes) {
        let (below, above) = &mut self.widest_guards;
        *below = attributes.guard_below().max(*below);
        *above = attributes.guard_above().max(*above);
    }

    /// Asks the policy where `request` goes. The caller commits that once it has been mapped.
    #[inline]
    pub(super) fn place<A: Attributes, E: Env>(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        request: &Request,
        page_size: u64,
    ) -> Result<Range<u64>, Error>
    where
        P: Policy,
    {
        self.place_in(None, writer, request, page_size)
    }

    /// As [`Books::place`], in a layout that has only the addresses of `window`.
    pub(super) fn place_within<A: Attributes, E: Env>(
        &mut self,
        writer: &mut Writer<'_, A, E>,
        request: &Request,
        window: Range<u64>,
        page_size: u64,
    ) -> Result<Range<u64>, Error>
    where
        P: Policy,
    {
        let narrow = self.layout.within(window)?;
        let placed = self.place_in(Some(&narrow), writer, request, page_size);
        placed.map_err(|error| match (error, request.target) {
            (Error::BelowFloor, Target::Fixed(at) | Target::FixedNoReplace(at))
                if at >= self.layout.floor =>
            {
                Error::NoRoom
            }
            _ => error,
        })
    }

    #[inline(always)]
    fn place_in<A: Attributes, E: Env>(
        &mut self,
        layout: Option<&Layout>,
        writer: &mut Writer<'_, A, E>,
        request: &Request,
        page_size: u64,
    ) -> Result<Range<u64>, Error>
    where
        P: Policy,
    {
        let layout = layout.unwrap_or(&self.layout);
        let need = Need::new(request, page_size, layout)?;
        let (guard, widest) = (request.guard, self.widest_guards);
        let clearance = Clearance { guard, widest };
        let start = self
            .policy
            .place(&mut Finder { writer, clearance }, layout, &need)?;
        let sound = is_aligned(start, need.align)
            && layout.floor <= start
            && need.len <= layout.end.saturating_sub(start)
            && (!need.fixed || need.address == Some(start));
        sound.then(|| start..start + need.len).ok_or(Error::NoRoom)
    }
}
