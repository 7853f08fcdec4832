// SPDX-License-Identifier: GPL-2.0

//! The tree as an owner: how it is made, who may read and write it, and its end.

use super::raw::{Bare, Lone, Marks, Reclaim, Root, Unrooted};
use super::value::whole;
use super::{Env, Private, RcuValue, Value, View, Word, Writer};
use core::marker::PhantomData;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicU32, AtomicU64};

/// A map from disjoint ranges of `u64` to values of `T`.
///
/// A tree has no lock. A [`Writer`] comes from a `&mut` to it, or from a [`Key`] that the caller
/// keeps under a lock of their own. Lock-free readers need only a `&` and a read guard.
///
/// # Examples
///
/// ```
/// use maple_rs::{host::Epoch, tree::Tree};
/// use std::{sync::Mutex, thread};
///
/// let mut tree = Tree::<u64, Epoch>::with_readers();
/// let lock = Mutex::new(tree.key());
/// thread::scope(|scope| {
///     scope.spawn(|| {
///         let mut key = lock.lock().unwrap();
///         tree.write_with(&mut key).unwrap().store(10..20, 7, ()).unwrap();
///     });
///     let guard = Epoch::pin();
///     let found = tree.try_read(&guard).unwrap().load(15);
///     assert!(found.is_none_or(|entry| entry.value == 7));
/// });
/// assert!(!tree.is_empty());
/// ```
///
/// # Invariants
///
/// - Every word in the tree came from `T::into_word`, and the tree owns it.
/// - At most one `Writer` exists.
/// - Its holes have been measured if `mode` has `KEEPS_GAPS`, and otherwise not.
/// - While `mode` is `PRIVATE`, no lock-free reader is in the tree.
pub struct Tree<T: Value, E: Env> {
    pub(super) root: Root<E>,
    /// See [`Lone`].
    lone: AtomicU32,
    /// One of the three modes below, perhaps `KEEPS_GAPS`, and `ROUND` for each time that readers
    /// were allowed.
    mode: E::Word,
    /// The number of the valid key. No key has the number 0.
    key: u64,
    pub(super) merge_flags: E::Flags,
    /// Where [`super::Fit::cyclic`] looks first. Only the writer uses it.
    pub(super) next_cyclic: AtomicU64,
    /// Owns `T`, and is invariant in it, since a `&Tree` can be written through.
    values: PhantomData<core::cell::UnsafeCell<T>>,
}

const PRIVATE: u64 = 0;
const READERS: u64 = 1;
/// New readers are refused, but old ones may remain.
const CLOSING: u64 = 2;
const MODES: u64 = 3;
const KEEPS_GAPS: u64 = 4;
const ROUND: u64 = 8;

// SAFETY: As for a mutex: a `&Tree` gives values to one writer at a time. It gives them to several
// threads only through `read`, which asks for `T: Sync`.
unsafe impl<T: Value + Send, E: Env> Sync for Tree<T, E> {}

/// The right to write to one tree, for the caller's own lock to protect.
pub struct Key(u64);

impl<T: Value, E: Env> Tree<T, E> {
    /// Creates an empty tree that is private: it has no lock-free readers, and frees nodes at once.
    pub fn new() -> Self {
        // SAFETY: There are no words.
        unsafe { Self::from_top(Bare::EMPTY.into(), false) }
    }

    /// Creates an empty tree that allows lock-free readers.
    pub fn with_readers() -> Self
    where
        T: RcuValue<E>,
    {
        let mut tree = Self::new();
        tree.write().allow_readers();
        tree
    }

    /// # Safety
    ///
    /// The caller owns the words, which came from `T::into_word`. `keeps_gaps` says whether the holes
    /// have been measured.
    pub(super) unsafe fn from_top(top: Unrooted<E>, keeps_gaps: bool) -> Self {
        // INVARIANT: The caller vouches for the words, and nobody has seen the tree.
        Self {
            root: Root::new(top),
            lone: AtomicU32::new(0),
            mode: E::Word::new(PRIVATE | (u64::from(keeps_gaps) * KEEPS_GAPS)),
            key: 0,
            merge_flags: E::NOWAIT,
            next_cyclic: AtomicU64::new(0),
            values: PhantomData,
        }
    }

    /// Sets the flags for the nodes that an erase allocates if it can, to merge sparse ones.
    ///
    /// A merge never sleeps. This is for a tree whose nodes are charged to a memory cgroup.
    pub fn merging_with(mut self, flags: E::Flags) -> Self {
        self.merge_flags = E::nowait(flags);
        self
    }

    /// Makes the tree keep its gaps; see [`Writer::keep_gaps`].
    pub fn keeping_gaps(mut self) -> Self {
        self.write().keep_gaps();
        self
    }

    /// Whether the tree has no entry. It may be called from any context, without a guard.
    pub fn is_empty(&self) -> bool {
        self.root.is_empty()
    }

    /// As [`Tree::try_read`], but gives `None` while the tree is private.
    #[deprecated(note = "with `and_then`, a private tree looks empty; use `try_read`")]
    #[inline(always)]
    pub fn read<'a>(&'a self, guard: &'a E::ReadGuard) -> Option<View<'a, T, E>>
    where
        T: RcuValue<E>,
    {
        self.try_read(guard).ok()
    }

    /// Reads without a lock, from any context.
    ///
    /// # Errors
    ///
    /// [`Private`] unless the tree allows readers.
    ///
    /// # Examples
    ///
    /// ```
    /// use maple_rs::host::Epoch;
    /// use maple_rs::tree::{Private, Tree};
    ///
    /// let mut tree = Tree::<u64, Epoch>::with_readers();
    /// tree.write().store(10..20, 7, ())?;
    /// let mut copy = tree.write().duplicate(())?;
    ///
    /// let guard = Epoch::pin();
    /// assert_eq!(tree.try_read(&guard)?.load(15).map(|entry| entry.value), Some(7));
    /// assert_eq!(copy.try_read(&guard).err(), Some(Private));
    /// copy.write().allow_readers();
    /// assert!(copy.try_read(&guard)?.load(15).is_some());
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline(always)]
    pub fn try_read<'a>(&'a self, _guard: &'a E::ReadGuard) -> Result<View<'a, T, E>, Private>
    where
        T: RcuValue<E>,
    {
        // Pairs with the release in `allow_readers`: what was freed before is out of reach.
        let allowed = self.mode.load(Acquire) & READERS != 0;
        // SAFETY: The tree turns private only a grace period after this load, so until the guard
        // is dropped nodes are retired rather than freed. `RcuValue` covers the values.
        allowed
            .then(|| unsafe { View::new(self.anchor()) })
            .ok_or(Private)
    }

    /// Writes to a tree that nobody else can see meanwhile.
    #[inline(always)]
    pub fn write(&mut self) -> Writer<'_, T, E> {
        // SAFETY: The exclusive borrow excludes other writers.
        unsafe { Writer::new(self, None) }
    }

    /// Returns the key to [`Tree::write_with`]. Earlier keys to this tree stop working.
    pub fn key(&mut self) -> Key {
        static LAST_KEY: AtomicU64 = AtomicU64::new(0);
        self.key = LAST_KEY.fetch_add(1, Relaxed) + 1;
        Key(self.key)
    }

    /// Writes to a tree that readers can see. It gives `None` if `key` is not this tree's.
    #[inline(always)]
    pub fn write_with<'a>(&'a self, key: &'a mut Key) -> Option<Writer<'a, T, E>> {
        // SAFETY: Only this key has the number, and it is borrowed exclusively. The other way to
        // a writer needs a `&mut` to the tree.
        (key.0 == self.key).then(|| unsafe { Writer::new(self, None) })
    }

    /// Reads a tree that nobody else can see meanwhile.
    #[inline(always)]
    pub fn view(&mut self) -> View<'_, T, E> {
        // SAFETY: The exclusive borrow excludes writers.
        unsafe { View::new(self.anchor()) }
    }

    /// Reads under the caller's lock, which may be shared. It gives `None` if `key` is another's.
    #[inline(always)]
    pub fn view_with<'a>(&'a self, key: &'a Key) -> Option<View<'a, T, E>>
    where
        T: Sync,
    {
        // SAFETY: A writer needs this key or the tree exclusively, and both are borrowed.
        (key.0 == self.key).then(|| unsafe { View::new(self.anchor()) })
    }

    /// # Safety
    ///
    /// While the view lives the tree has no writer, and its values may be borrowed on this thread.
    #[allow(dead_code, reason = "the map is built only on the host")]
    #[inline(always)]
    pub(crate) unsafe fn view_unchecked(&self) -> View<'_, T, E> {
        // SAFETY: Without a writer, nothing is freed or removed.
        unsafe { View::new(self.anchor()) }
    }

    /// Refuses new lock-free readers, and waits for a grace period. Nodes are then freed at once,
    /// unless a writer has allowed readers again.
    pub fn make_private(&self) {
        let closing = loop {
            let mode = self.mode.load(Relaxed);
            let closing = (mode & !MODES) | CLOSING;
            if mode & MODES == PRIVATE {
                return;
            } else if self.mode.compare_exchange(mode, closing, Relaxed) {
                // The grace period orders this before every reader that it does not wait for.
                break closing;
            }
        };
        E::synchronize();
        // A writer may have begun to keep gaps meanwhile, which it does only once.
        for mode in [closing, closing | KEEPS_GAPS] {
            // Pairs with the acquire in `settings`. INVARIANT: The readers of this round are done.
            self.mode
                .compare_exchange(mode, (mode & !MODES) | PRIVATE, Release);
        }
    }

    /// Returns the words from which all entries and marks are reached.
    #[inline(always)]
    pub(super) fn anchor(&self) -> (&Root<E>, Lone<'_>) {
        (&self.root, Lone(&self.lone))
    }

    /// Returns the marks of the entry that takes no node, if there is one.
    #[inline]
    pub(super) fn lone_marks(&self) -> Marks {
        self.root.lone_marks(Lone(&self.lone))
    }

    /// Only for the writer, which would otherwise go on freeing nodes at once.
    pub(super) fn allow_readers(&self) {
        let round = (self.mode.load(Relaxed) & !MODES).wrapping_add(ROUND);
        // Pairs with the acquire in `try_read`.
        self.mode.store(round + READERS, Release);
    }

    /// Only for the writer, which has measured the holes or is about to put measured ones in place.
    pub(super) fn note_gaps_kept(&self) {
        loop {
            let mode = self.mode.load(Relaxed);
            if self.mode.compare_exchange(mode, mode | KEEPS_GAPS, Relaxed) {
                return;
            }
        }
    }

    /// Only for the writer.
    #[inline(always)]
    pub(super) fn keeps_gaps(&self) -> bool {
        self.mode.load(Relaxed) & KEEPS_GAPS != 0
    }

    /// Returns when nodes are freed, and whether gaps are kept.
    #[inline(always)]
    pub(super) fn settings(&self) -> (Reclaim, bool) {
        // Pairs with the release in `make_private`: freeing comes after the grace period.
        let mode = self.mode.load(Acquire);
        let reclaim = match mode & MODES {
            PRIVATE => Reclaim::Now,
            _ => Reclaim::AfterGracePeriod,
        };
        (reclaim, mode & KEEPS_GAPS != 0)
    }
}

impl<T: Value, E: Env> Default for Tree<T, E> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: Value, E: Env> Drop for Tree<T, E> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_empty() {
            // INVARIANT: A reader would borrow the tree, so there is none.
            self.mode.store(PRIVATE, Relaxed);
            let mut values = whole::<T, false>(drop);
            // SAFETY: The owner is for a tree of `T`.
            unsafe { self.write().editor(E::NOWAIT).destroy(&mut values) };
        }
    }
}
