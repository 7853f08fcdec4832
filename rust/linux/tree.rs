// SPDX-License-Identifier: GPL-2.0

//! A tree with a spinlock of its own.

use super::Kernel;
use crate::tree::{Entry, Error, Fit, Private, RcuValue, Refused, Removed, Retry};
use crate::tree::{Share, Tree, Value, View, Writer};
use core::{marker::PhantomData, ops::RangeBounds};
use kernel::alloc::Flags;
use kernel::prelude::{pin_data, pin_init, CStr, Pin, PinInit};
use kernel::static_lock_class;
use kernel::sync::{rcu, LockClassKey, SpinLock};

/// A [`Tree`] behind a spinlock.
///
/// The methods that write take the lock themselves. If nodes cannot be had at once, they drop it
/// to allocate with the given flags, and then start again. For several steps under one hold of the
/// lock, there is [`MapleTree::lock`]. To write from an interrupt, make it an
/// [`IrqMapleTree`](super::IrqMapleTree).
///
/// # Examples
///
/// ```
/// use kernel::sync::rcu;
/// use maple_rs::MapleTree;
///
/// let tree = KBox::pin_init(MapleTree::<u64>::with_readers(), GFP_KERNEL)?;
/// tree.insert(0..100, 1, GFP_KERNEL)?;
/// assert_eq!(tree.alloc(10, 50.., 2, GFP_KERNEL)?, 100);
/// assert_eq!(tree.lock().update(105, |count| count + 1)?.value, 2);
/// assert_eq!(tree.erase(7).map(|entry| entry.range()), Some(0..=99));
///
/// let guard = rcu::read_lock();
/// assert_eq!(tree.try_read(&guard)?.first(..).map(|entry| entry.value), Some(3));
/// # Ok::<(), Error>(())
/// ```
///
/// # Invariants
///
/// Each writer of `tree` owns the guard of `lock`.
#[pin_data]
pub struct MapleTree<T: Value, L: Locking = Plain> {
    #[pin]
    lock: SpinLock<()>,
    tree: Tree<T, Kernel>,
    locking: PhantomData<fn(L)>,
}

/// What a [`MapleTree`] keeps out of its CPU while it holds its spinlock.
pub trait Locking {
    /// Keeps it out for as long as it lives.
    type Context;
    /// What [`MapleTree::lock`] returns.
    type Guard<'a, T: Value + 'a>;

    /// Is called before the lock is taken.
    fn enter() -> Self::Context;
    /// Keeps `context` until `writer` has unlocked.
    fn guard<T: Value>(context: Self::Context, writer: Guard<'_, T>) -> Self::Guard<'_, T>;
}

/// The [`Locking`] of `spin_lock()`, which lets interrupts in.
pub enum Plain {}

impl Locking for Plain {
    type Context = ();
    type Guard<'a, T: Value + 'a> = Guard<'a, T>;

    #[inline(always)]
    fn enter() {}

    #[inline(always)]
    fn guard<T: Value>((): (), writer: Guard<'_, T>) -> Guard<'_, T> {
        writer
    }
}

/// The writer of a [`MapleTree`], which holds its spinlock.
pub type Guard<'a, T> = Writer<'a, T, Kernel>;

/// Lockdep compares a class's names by address, so generic code must not have a copy of its own.
#[inline(never)]
fn shared_class() -> (&'static CStr, Pin<&'static LockClassKey>) {
    (c"MapleTree", static_lock_class!())
}

impl<T: Value> MapleTree<T> {
    /// Creates an empty tree that is private: it has no lock-free readers, and frees nodes at once.
    pub fn new() -> impl PinInit<Self> {
        Self::from_tree(Tree::new())
    }

    /// Creates an empty tree that allows lock-free readers.
    pub fn with_readers() -> impl PinInit<Self>
    where
        T: RcuValue<Kernel>,
    {
        Self::from_tree(Tree::with_readers())
    }

    /// Puts a tree behind a lock.
    pub fn from_tree(tree: Tree<T, Kernel>) -> impl PinInit<Self> {
        let (name, class) = shared_class();
        Self::with_lock_class(tree, name, class)
    }

    /// Puts a tree behind a lock of its own class. All other trees share one, so lockdep objects
    /// if two of those are locked at once.
    pub fn with_lock_class(
        tree: Tree<T, Kernel>,
        name: &'static CStr,
        class: Pin<&'static LockClassKey>,
    ) -> impl PinInit<Self> {
        Self::behind_lock(tree, name, class)
    }
}

impl<T: Value, L: Locking> MapleTree<T, L> {
    pub(super) fn behind_lock(
        mut tree: Tree<T, Kernel>,
        name: &'static CStr,
        class: Pin<&'static LockClassKey>,
    ) -> impl PinInit<Self> {
        // INVARIANT: This voids the keys that were made before, and only `writer` makes a writer.
        tree.key();
        pin_init!(Self { lock <- SpinLock::new((), name, class), tree, locking: PhantomData })
    }

    /// Takes the lock, and gives a [`Guard`] or an [`IrqGuard`](super::IrqGuard). That writer never
    /// sleeps, whatever flags it is given.
    #[inline(always)]
    pub fn lock(&self) -> L::Guard<'_, T> {
        let context = L::enter();
        L::guard(context, self.writer())
    }

    #[inline(always)]
    fn writer(&self) -> Guard<'_, T> {
        // SAFETY: By the invariants, no other writer exists while this one owns the guard.
        unsafe { Writer::new(&self.tree, Some(self.lock.lock())) }
    }

    /// Reads without the lock, from any context.
    ///
    /// # Errors
    ///
    /// [`Private`] unless the tree allows readers.
    #[inline(always)]
    pub fn try_read<'a>(&'a self, guard: &'a rcu::Guard) -> Result<View<'a, T, Kernel>, Private>
    where
        T: RcuValue<Kernel>,
    {
        self.tree.try_read(guard)
    }

    /// As [`MapleTree::try_read`], but gives `None` while the tree is private.
    #[deprecated(note = "with `and_then`, a private tree looks empty; use `try_read`")]
    #[inline(always)]
    pub fn read<'a>(&'a self, guard: &'a rcu::Guard) -> Option<View<'a, T, Kernel>>
    where
        T: RcuValue<Kernel>,
    {
        self.try_read(guard).ok()
    }

    /// Whether the tree has no entry. It may be called from any context.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.tree.is_empty()
    }

    /// Refuses new lock-free readers, and sleeps for a grace period.
    pub fn make_private(&self) {
        self.tree.make_private();
    }

    /// As [`Writer::insert`].
    ///
    /// # Errors
    ///
    /// The same.
    #[inline]
    pub fn insert(
        &self,
        range: impl RangeBounds<u64> + Clone,
        value: T,
        flags: Flags,
    ) -> Result<(), Refused<T>> {
        self.write(
            value,
            flags,
            #[inline(always)]
            |writer, value| writer.insert(range.clone(), value, flags),
        )
    }

    /// As [`Writer::erase`].
    #[inline]
    pub fn erase(&self, index: u64) -> Option<Entry<T>> {
        let _context = L::enter();
        let mut writer = self.writer();
        writer.erase(index)
    }

    /// As [`Writer::alloc`].
    ///
    /// # Errors
    ///
    /// The same.
    pub fn alloc(
        &self,
        size: u64,
        window: impl RangeBounds<u64> + Clone,
        value: T,
        flags: Flags,
    ) -> Result<u64, Refused<T>> {
        self.write(value, flags, |writer, value| {
            writer.alloc(size, window.clone(), value, flags)
        })
    }

    /// As [`Writer::alloc_back`].
    ///
    /// # Errors
    ///
    /// The same.
    pub fn alloc_back(
        &self,
        size: u64,
        window: impl RangeBounds<u64> + Clone,
        value: T,
        flags: Flags,
    ) -> Result<u64, Refused<T>> {
        self.write(value, flags, |writer, value| {
            writer.alloc_back(size, window.clone(), value, flags)
        })
    }

    /// As [`Writer::alloc_cyclic`]. With [`Fit::cyclic`], the tree's own lock covers the cursor.
    ///
    /// # Errors
    ///
    /// The same.
    pub fn alloc_cyclic(
        &self,
        next: &mut u64,
        window: impl RangeBounds<u64> + Clone,
        value: T,
        flags: Flags,
    ) -> Result<u64, Refused<T>> {
        self.write(value, flags, |writer, value| {
            writer.alloc_cyclic(next, window.clone(), value, flags)
        })
    }

    /// As [`Writer::alloc_fit`].
    ///
    /// # Errors
    ///
    /// The same.
    pub fn alloc_fit(&self, fit: Fit, value: T, flags: Flags) -> Result<u64, Refused<T>> {
        self.write(value, flags, |writer, value| {
            writer.alloc_fit(fit, value, flags)
        })
    }

    /// As [`Writer::drain`], but returns the entries, to be dropped without the lock.
    ///
    /// # Errors
    ///
    /// [`Error::NoMemory`] if there is none for the list.
    pub fn drain_taking(
        &self,
        window: impl RangeBounds<u64> + Clone,
        flags: Flags,
    ) -> Result<Removed<T, Kernel>, Error> {
        let drained = self.write_taking(window.clone(), (), flags, |writer, (), keep| {
            writer.drain(window.clone(), keep);
            Ok(())
        });
        Ok(drained?)
    }

    /// As [`MapleTree::write`], for a write to `range` that passes what it removes to a closure.
    fn write_taking<V>(
        &self,
        range: impl RangeBounds<u64> + Clone,
        mut value: V,
        flags: Flags,
        attempt: impl Fn(&mut Guard<'_, T>, V, &mut dyn FnMut(Entry<T>)) -> Result<(), Refused<V>>,
    ) -> Result<Removed<T, Kernel>, Refused<V>> {
        let mut removed = Removed::new();
        loop {
            let written = self.write(value, flags, |writer, value| {
                match removed.keep(writer, range.clone(), flags) {
                    Ok(mut keep) => attempt(writer, value, &mut keep),
                    Err(error) => Err(Refused { error, value }),
                }
            });
            match written {
                Err(refused) if removed.mend(flags) => value = refused.value,
                done => return done.map(|()| removed),
            }
        }
    }

    /// Calls `attempt` under the lock, which passes `value` to one write. While that fails for lack
    /// of nodes, this allocates them with `flags`, without the lock, and calls it again.
    ///
    /// # Errors
    ///
    /// Those of the last attempt; so [`Error::NoMemory`] if an allocation fails without the lock.
    ///
    /// # Examples
    ///
    /// ```
    /// use maple_rs::{tree::Remap, MapleTree};
    ///
    /// let tree = KBox::pin_init(MapleTree::<u64>::new(), GFP_KERNEL)?;
    /// tree.insert(0..100, 5000, GFP_KERNEL)?;
    /// tree.write((), GFP_KERNEL, |writer, ()| {
    ///     let pieces = writer.view().pieces(..40)?;
    ///     let above = pieces.above.map(|piece| piece.of.value + piece.offset());
    ///     let values = Remap { below: None, inside: None, above };
    ///     Ok(writer.remap(..40, values, GFP_KERNEL, drop).map_err(|refused| refused.error)?)
    /// })?;
    /// assert_eq!(tree.erase(40).map(|entry| entry.value), Some(5040));
    /// # Ok::<(), Error>(())
    /// ```
    #[inline(always)]
    pub fn write<V, R>(
        &self,
        mut value: V,
        flags: Flags,
        mut attempt: impl FnMut(&mut Guard<'_, T>, V) -> Result<R, Refused<V>>,
    ) -> Result<R, Refused<V>> {
        // Else a wrong context would show only under memory pressure.
        #[cfg(CONFIG_DEBUG_ATOMIC_SLEEP)]
        if Kernel::may_sleep(flags) {
            kernel::task::might_sleep();
        }
        let mut reserved = None::<Retry<Kernel>>;
        loop {
            let context = L::enter();
            let mut writer = self.writer();
            if let Some(mut retry) = reserved.take() {
                retry.lend(&mut writer);
            }
            let refused = match attempt(&mut writer, value) {
                Err(refused) if refused.error == Error::NoMemory => refused,
                done => return done,
            };
            let mut retry = Retry::after(writer);
            drop(context);
            if !retry.mend(flags) {
                return Err(refused);
            }
            (reserved, value) = (Some(retry), refused.value);
        }
    }
}

/// `store` and `clear` drop the values that they remove under the spinlock. If such a drop may
/// sleep, as that of an `Arc` can, use their `_taking` forms.
impl<T: Share, L: Locking> MapleTree<T, L> {
    /// As [`MapleTree::store`], but returns the entries that it removes.
    ///
    /// # Errors
    ///
    /// The same.
    pub fn store_taking(
        &self,
        range: impl RangeBounds<u64> + Clone,
        value: T,
        flags: Flags,
    ) -> Result<Removed<T, Kernel>, Refused<T>> {
        self.write_taking(range.clone(), value, flags, |writer, value, keep| {
            writer.store_with(range.clone(), value, flags, keep)
        })
    }

    /// As [`MapleTree::clear`], but returns the entries that it removes.
    ///
    /// # Errors
    ///
    /// The same.
    ///
    /// # Examples
    ///
    /// ```
    /// use kernel::sync::Arc;
    /// use maple_rs::MapleTree;
    ///
    /// let tree = KBox::pin_init(MapleTree::new(), GFP_KERNEL)?;
    /// tree.store(10..20, Arc::new("buffer", GFP_KERNEL)?, GFP_KERNEL)?;
    /// let removed = tree.clear_taking(..50, GFP_KERNEL)?;
    /// assert_eq!(removed.len(), 1);
    /// // The lock is free, so this may sleep.
    /// drop(removed);
    /// # Ok::<(), Error>(())
    /// ```
    pub fn clear_taking(
        &self,
        range: impl RangeBounds<u64> + Clone,
        flags: Flags,
    ) -> Result<Removed<T, Kernel>, Error> {
        let cleared = self.write_taking(range.clone(), (), flags, |writer, (), keep| {
            Ok(writer.clear_with(range.clone(), flags, keep)?)
        });
        Ok(cleared?)
    }

    /// As [`Writer::store`].
    ///
    /// # Errors
    ///
    /// The same.
    #[inline]
    pub fn store(
        &self,
        range: impl RangeBounds<u64> + Clone,
        value: T,
        flags: Flags,
    ) -> Result<(), Refused<T>> {
        self.write(
            value,
            flags,
            #[inline(always)]
            |writer, value| writer.store(range.clone(), value, flags),
        )
    }

    /// As [`Writer::clear`].
    ///
    /// # Errors
    ///
    /// The same.
    #[inline]
    pub fn clear(&self, range: impl RangeBounds<u64> + Clone, flags: Flags) -> Result<(), Error> {
        let cleared = self.write(
            (),
            flags,
            #[inline(always)]
            |writer, ()| Ok(writer.clear(range.clone(), flags)?),
        );
        Ok(cleared?)
    }
}
