// SPDX-License-Identifier: GPL-2.0

//! A position in a tree that moves by entry or by range, for readers and for the writer alike.

use super::entry::ends;
use super::raw::{Path, RawEntry, Walker};
use super::value::lend;
use super::{Entry, Env, Span, Value, View};
use core::borrow::BorrowMut;
use core::ops::RangeBounds;

/// Where a cursor stood. It refers to no node, so it may outlive the guard or the lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Paused(Option<(u64, u64)>);

impl Paused {
    pub(super) const NOWHERE: Self = Self(None);

    #[inline(always)]
    fn after(self) -> Option<u64> {
        self.0.map_or(Some(0), |(_, last)| last.checked_add(1))
    }

    #[inline(always)]
    fn before(self) -> Option<u64> {
        self.0
            .map_or(Some(u64::MAX), |(first, _)| first.checked_sub(1))
    }
}

/// The state of a [`Cursor`]: its own, or that of the [`super::Writer`] that it moves.
pub struct Position<'t, E: Env> {
    walker: Walker<'t, E, Path<'t, E>>,
    /// The range that the cursor stands on.
    range: Paused,
    /// Whether that is the entry that the walker last found, so that it can step from there.
    on_entry: bool,
}

impl<'t, E: Env> Position<'t, E> {
    #[inline(always)]
    pub(super) fn new(range: Paused) -> Self {
        let (walker, on_entry) = (Walker::new(), false);
        Self {
            walker,
            range,
            on_entry,
        }
    }

    /// Lends the walker for a search that does not move the cursor.
    pub(super) fn walker(&mut self) -> &mut Walker<'t, E, Path<'t, E>> {
        self.on_entry = false;
        &mut self.walker
    }

    pub(super) fn stand_on(&mut self, first: u64, last: u64) {
        self.range = Paused(Some((first, last)));
    }
}

/// Stands on an entry or a hole, and moves from there without walking from the root again.
///
/// A new cursor stands nowhere: it moves to the lowest entry or range, or back to the highest. A
/// move that finds nothing leaves it where it was. Values are borrowed for `'a`.
///
/// Beside a writer, a move returns what then lies at the first index beyond the cursor, whole. So
/// it always gets further, but the range may have grown over the one that it stood on.
///
/// # Examples
///
/// ```
/// use maple_rs::host::Heap;
/// use maple_rs::tree::{Entry, Tree};
///
/// let mut tree = Tree::<u64, Heap>::new();
/// let mut writer = tree.write();
/// for (range, value) in [(10..20, 1), (20..30, 2), (50..60, 3)] {
///     writer.insert(range, value, ())?;
/// }
///
/// let mut cursor = writer.view().cursor();
/// assert_eq!(cursor.seek(25), Entry::new(20, 29, Some(2)));
/// assert_eq!(cursor.next_range(u64::MAX), Some(Entry::new(30, 49, None)));
///
/// // A paused cursor outlives the guard or the lock.
/// let paused = cursor.pause();
/// writer.erase(20);
/// assert_eq!(writer.view().resume(paused).prev(0), Some(Entry::new(10, 19, 1)));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Cursor<'a, T: Value, E: Env, P = Position<'a, E>> {
    view: View<'a, T, E>,
    /// Has no nodes but those that were reached through `view`.
    position: P,
}

impl<'a, T: Value, E: Env, P: BorrowMut<Position<'a, E>>> Cursor<'a, T, E, P> {
    /// # Safety
    ///
    /// The nodes that `position` remembers are as good as those that `view` can reach.
    #[inline(always)]
    pub(super) unsafe fn new(view: View<'a, T, E>, position: P) -> Self {
        Self { view, position }
    }

    /// Moves to `index`, and returns the entry there or the whole hole.
    #[inline(always)]
    pub fn seek(&mut self, index: u64) -> Span<T::Ref<'a>> {
        let position = self.position.borrow_mut();
        let span = position.walker().span(self.view.root, index);
        position.stand_on(span.first, span.last);
        position.on_entry = span.value.is_some();
        // SAFETY: By the invariants of the view.
        span.map(|word| word.map(|word| unsafe { T::borrow(word) }))
    }

    /// Moves to the lowest entry that meets `window`.
    #[inline(always)]
    pub fn find(&mut self, window: impl RangeBounds<u64>) -> Option<Entry<T::Ref<'a>>> {
        let (min, max) = ends(window).ok()?;
        let entry = self
            .position
            .borrow_mut()
            .walker()
            .first(self.view.root, min, max)?;
        Some(self.arrive(entry))
    }

    /// Moves to the highest entry that meets `window`.
    #[inline(always)]
    pub fn find_back(&mut self, window: impl RangeBounds<u64>) -> Option<Entry<T::Ref<'a>>> {
        let (min, max) = ends(window).ok()?;
        let entry = self
            .position
            .borrow_mut()
            .walker()
            .last(self.view.root, min, max)?;
        Some(self.arrive(entry))
    }

    /// Moves to the next entry, if that starts at `max` or before.
    #[inline(always)]
    pub fn next(&mut self, max: u64) -> Option<Entry<T::Ref<'a>>> {
        let min = self.pause().after().filter(|&min| min <= max)?;
        match self.step::<false>() {
            Some(entry) if entry.first <= max => Some(self.arrive(entry)),
            _ => self.find(min..=max),
        }
    }

    /// Moves to the entry before, if that ends at `min` or after.
    #[inline(always)]
    pub fn prev(&mut self, min: u64) -> Option<Entry<T::Ref<'a>>> {
        let max = self.pause().before().filter(|&max| min <= max)?;
        match self.step::<true>() {
            Some(entry) if entry.last >= min => Some(self.arrive(entry)),
            _ => self.find_back(min..=max),
        }
    }

    /// Moves to the next entry or hole, if that starts at `max` or before.
    #[inline]
    pub fn next_range(&mut self, max: u64) -> Option<Span<T::Ref<'a>>> {
        let index = self.pause().after().filter(|&index| index <= max)?;
        Some(self.seek(index))
    }

    /// Moves to the entry or hole before, if that ends at `min` or after.
    #[inline]
    pub fn prev_range(&mut self, min: u64) -> Option<Span<T::Ref<'a>>> {
        let index = self.pause().before().filter(|&index| index >= min)?;
        Some(self.seek(index))
    }

    /// Returns where the cursor stands, for [`View::resume`].
    pub fn pause(&self) -> Paused {
        self.position.borrow().range
    }

    /// Returns a cursor that starts here, without a walk, and moves by itself.
    #[inline]
    pub fn fork(&self) -> Cursor<'a, T, E> {
        let from = self.position.borrow();
        let mut position = Position::new(from.range);
        position.walker.start_like(&from.walker);
        position.on_entry = from.on_entry;
        let view = self.view;
        Cursor { view, position }
    }

    #[inline(always)]
    fn step<const BACK: bool>(&mut self) -> Option<RawEntry> {
        let position = self.position.borrow_mut();
        position.on_entry.then(|| position.walker.step::<BACK>())?
    }

    #[inline(always)]
    fn arrive(&mut self, entry: RawEntry) -> Entry<T::Ref<'a>> {
        let position = self.position.borrow_mut();
        position.stand_on(entry.first, entry.last);
        position.on_entry = true;
        // SAFETY: By the invariants of the view, through which the entry was found.
        unsafe { lend::<T>(entry) }
    }
}

impl<T: Value, E: Env> Clone for Cursor<'_, T, E> {
    fn clone(&self) -> Self {
        self.fork()
    }
}
