// SPDX-License-Identifier: GPL-2.0

//! The types and calls of `kernel::maple_tree`, on this tree.
//!
//! Code that uses that module switches over by importing from here instead. The error types are
//! the kernel's own. As there, nothing is read without the lock; [`crate::MapleTree`] has the rest.
//!
//! # Examples
//!
//! ```
//! use maple_rs::compat::{InsertErrorKind, MapleTreeAlloc};
//!
//! let ports = KBox::pin_init(MapleTreeAlloc::new(), GFP_KERNEL)?;
//! ports.insert_range(..1024, KBox::new("system", GFP_KERNEL)?, GFP_KERNEL)?;
//! let first = ports.alloc_range(16, KBox::new("ours", GFP_KERNEL)?, ..65536, GFP_KERNEL)?;
//! assert_eq!(first, 1024);
//!
//! let refused = ports.insert(80, KBox::new("web", GFP_KERNEL)?, GFP_KERNEL);
//! assert_eq!(refused.err().map(|error| error.cause), Some(InsertErrorKind::Occupied));
//! assert_eq!(ports.lock().ma_state(1024, 1024).find(2000).map(|name| *name), Some("ours"));
//! assert_eq!(ports.erase(1030).map(|name| *name), Some("ours"));
//! # Ok::<(), Error>(())
//! ```

use crate::linux::Kernel;
use crate::tree::{self, Cursor, Env, Refused, Retry, Tree, Value, Writer};
use core::ops::{Bound, Deref, RangeBounds};
use core::{marker::PhantomData, ptr};
use kernel::alloc::Flags;
use kernel::prelude::*;
use kernel::sync::lock::spinlock::SpinLockGuard;
use kernel::sync::{LockClassKey, SpinLock};
use kernel::{static_lock_class, types::ForeignOwnable};

pub use kernel::maple_tree::{AllocError, AllocErrorKind, InsertError, InsertErrorKind};

/// Any `ForeignOwnable` as a value. Lookups give its foreign pointer.
struct Foreign<T>(T);

/// Nothing pins it, and a lock lends only what is `Unpin`.
impl<T> Unpin for Foreign<T> {}

// SAFETY: The word is the foreign pointer, which owns the value. A copy of it grants nothing.
unsafe impl<T: ForeignOwnable> Value for Foreign<T> {
    type Ref<'a>
        = (*mut c_void, PhantomData<&'a T>)
    where
        T: 'a;
    type Mut<'a>
        = (*mut c_void, PhantomData<&'a T>)
    where
        T: 'a;

    #[inline(always)]
    fn into_word(self) -> u64 {
        self.0.into_foreign().expose_provenance() as u64
    }

    #[inline(always)]
    unsafe fn from_word(word: u64) -> Self {
        // SAFETY: The contracts are the same.
        Self(unsafe { T::from_foreign(ptr::with_exposed_provenance_mut(word as usize)) })
    }

    #[inline(always)]
    unsafe fn borrow<'a>(word: u64) -> (*mut c_void, PhantomData<&'a T>) {
        (ptr::with_exposed_provenance_mut(word as usize), PhantomData)
    }

    #[inline(always)]
    unsafe fn borrow_mut<'a>(word: u64) -> (*mut c_void, PhantomData<&'a T>) {
        (ptr::with_exposed_provenance_mut(word as usize), PhantomData)
    }
}

/// Lockdep compares a class's names by address, so generic code must not have a copy of its own.
#[inline(never)]
fn lock_class() -> (&'static CStr, Pin<&'static LockClassKey>) {
    (c"compat::MapleTree", static_lock_class!())
}

fn wide(range: &impl RangeBounds<usize>) -> (Bound<u64>, Bound<u64>) {
    let widen = |bound: Bound<&usize>| bound.map(|&index| index as u64);
    (widen(range.start_bound()), widen(range.end_bound()))
}

/// Disjoint ranges with their values, behind a spinlock.
#[pin_data]
pub struct MapleTree<T: ForeignOwnable> {
    #[pin]
    tree: SpinLock<Tree<Foreign<T>, Kernel>>,
}

impl<T: ForeignOwnable> MapleTree<T> {
    /// Creates an empty tree.
    #[inline]
    pub fn new() -> impl PinInit<Self> {
        Self::of(Tree::new())
    }

    fn of(tree: Tree<Foreign<T>, Kernel>) -> impl PinInit<Self> {
        let (name, class) = lock_class();
        pin_init!(Self { tree <- SpinLock::new(tree, name, class) })
    }

    /// Stores `value` at one index.
    ///
    /// # Errors
    ///
    /// As for [`MapleTree::insert_range`].
    #[inline]
    pub fn insert(&self, index: usize, value: T, gfp: Flags) -> Result<(), InsertError<T>> {
        self.insert_range(index..=index, value, gfp)
    }

    /// Stores `value` in `range`, if all of that is free.
    ///
    /// # Errors
    ///
    /// - [`InsertErrorKind::InvalidRequest`] if `range` is empty.
    /// - [`InsertErrorKind::Occupied`] if it meets an entry.
    /// - [`InsertErrorKind::AllocError`] if an allocation fails.
    pub fn insert_range<R>(&self, range: R, value: T, gfp: Flags) -> Result<(), InsertError<T>>
    where
        R: RangeBounds<usize>,
    {
        let stored = self.write(value, gfp, |writer, value, flags| {
            writer.insert(wide(&range), value, flags)
        });
        stored.map_err(|refused| InsertError {
            value: refused.value.0,
            cause: match refused.error {
                tree::Error::Occupied => InsertErrorKind::Occupied,
                tree::Error::NoMemory => InsertErrorKind::AllocError(kernel::alloc::AllocError),
                _ => InsertErrorKind::InvalidRequest,
            },
        })
    }

    /// Removes the whole entry at `index`, and returns its value. It needs no memory.
    #[inline]
    pub fn erase(&self, index: usize) -> Option<T> {
        let erased = self.tree.lock().write().erase(index as u64);
        erased.map(|entry| entry.value.0)
    }

    /// Takes the lock.
    #[inline]
    pub fn lock(&self) -> MapleGuard<'_, T> {
        MapleGuard(self.tree.lock())
    }

    #[inline(always)]
    fn write<R>(
        &self,
        value: T,
        gfp: Flags,
        write: impl Fn(
            &mut Writer<'_, Foreign<T>, Kernel>,
            Foreign<T>,
            Flags,
        ) -> Result<R, Refused<Foreign<T>>>,
    ) -> Result<R, Refused<Foreign<T>>> {
        Retry::run(Foreign(value), gfp, |retry, value| {
            let mut tree = self.tree.lock();
            let mut writer = tree.write();
            retry.with(&mut writer, |writer| {
                write(writer, value, Kernel::nowait(gfp))
            })
        })
    }
}

/// A [`MapleTree`] that can also find free ranges.
#[pin_data]
pub struct MapleTreeAlloc<T: ForeignOwnable> {
    #[pin]
    tree: MapleTree<T>,
}

impl<T: ForeignOwnable> MapleTreeAlloc<T> {
    /// Creates an empty tree.
    pub fn new() -> impl PinInit<Self> {
        pin_init!(Self { tree <- MapleTree::of(Tree::new().keeping_gaps()) })
    }

    /// Stores `value` in the lowest `size` free indices inside `range`, and returns the first.
    ///
    /// # Errors
    ///
    /// - [`AllocErrorKind::InvalidRequest`] if `size` is 0 or larger than `range`.
    /// - [`AllocErrorKind::Busy`] if no hole there is large enough.
    /// - [`AllocErrorKind::AllocError`] if an allocation fails.
    pub fn alloc_range<R>(
        &self,
        size: usize,
        value: T,
        range: R,
        gfp: Flags,
    ) -> Result<usize, AllocError<T>>
    where
        R: RangeBounds<usize>,
    {
        let stored = self.write(value, gfp, |writer, value, flags| {
            writer.alloc(size as u64, wide(&range), value, flags)
        });
        stored
            .map(|first| first as usize)
            .map_err(|refused| AllocError {
                value: refused.value.0,
                cause: match refused.error {
                    tree::Error::NoRoom => AllocErrorKind::Busy,
                    tree::Error::NoMemory => AllocErrorKind::AllocError(kernel::alloc::AllocError),
                    _ => AllocErrorKind::InvalidRequest,
                },
            })
    }
}

impl<T: ForeignOwnable> Deref for MapleTreeAlloc<T> {
    type Target = MapleTree<T>;

    #[inline]
    fn deref(&self) -> &MapleTree<T> {
        &self.tree
    }
}

/// Holds the lock of a [`MapleTree`].
#[must_use = "the lock is released when the guard is dropped"]
pub struct MapleGuard<'tree, T: ForeignOwnable>(SpinLockGuard<'tree, Tree<Foreign<T>, Kernel>>);

impl<T: ForeignOwnable> MapleGuard<'_, T> {
    /// Lends the value at `index`.
    #[inline]
    pub fn load(&mut self, index: usize) -> Option<T::BorrowedMut<'_>> {
        let entry = self.0.view().load(index as u64)?;
        // SAFETY: The tree owns the value, and is borrowed exclusively for as long.
        Some(unsafe { T::borrow_mut(entry.value.0) })
    }

    /// Returns a state that finds the entries from `first` on. As in C, `find` ignores the end.
    #[inline]
    pub fn ma_state(&mut self, first: usize, _end: usize) -> MaState<'_, T> {
        // INVARIANT: The result keeps the exclusive borrow.
        MaState {
            cursor: self.0.view().cursor(),
            start: Some(first as u64),
        }
    }
}

/// A position in a [`MapleTree`].
///
/// # Invariants
///
/// The tree is borrowed exclusively for `'tree`.
pub struct MaState<'tree, T: ForeignOwnable> {
    cursor: Cursor<'tree, Foreign<T>, Kernel>,
    /// Where to look, until an entry has been found.
    start: Option<u64>,
}

impl<T: ForeignOwnable> MaState<'_, T> {
    /// Moves to the next entry, if that starts at `max` or before, and lends its value.
    #[inline]
    pub fn find(&mut self, max: usize) -> Option<T::BorrowedMut<'_>> {
        let entry = match self.start {
            Some(first) => self.cursor.find(first..=max as u64),
            None => self.cursor.next(max as u64),
        }?;
        self.start = None;
        // SAFETY: The tree owns the value. By the invariants only this state can lend it, and the
        // state is borrowed exclusively for as long.
        Some(unsafe { T::borrow_mut(entry.value.0) })
    }
}
