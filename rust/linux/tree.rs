// SPDX-License-Identifier: GPL-2.0

//! A tree with a spinlock of its own.

use super::Kernel;
use crate::tree::{Entry, Error, RcuValue, Refused, Share, Tree, Value, View, Writer};
use core::ops::RangeBounds;
use kernel::alloc::Flags;
use kernel::prelude::{pin_data, pin_init, CStr, Pin, PinInit};
use kernel::static_lock_class;
use kernel::sync::{rcu, LockClassKey, SpinLock};

/// A [`Tree`] behind a spinlock.
///
/// The methods that write take the lock themselves. If nodes cannot be had at once, they drop it
/// to allocate with the given flags, and then start again. For several steps under one hold of the
/// lock, there is [`MapleTree::lock`].
///
/// # Invariants
///
/// Each writer of `tree` owns the guard of `lock`.
#[pin_data]
pub struct MapleTree<T: Value> {
    #[pin]
    lock: SpinLock<()>,
    tree: Tree<T, Kernel>,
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
        mut tree: Tree<T, Kernel>,
        name: &'static CStr,
        class: Pin<&'static LockClassKey>,
    ) -> impl PinInit<Self> {
        // INVARIANT: This voids the keys that were made before, and only `lock` makes a writer.
        tree.key();
        pin_init!(Self { lock <- SpinLock::new((), name, class), tree })
    }

    /// Takes the lock. The writer never sleeps, whatever flags it is given.
    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, T> {
        // SAFETY: By the invariants, no other writer exists while this one owns the guard.
        unsafe { Writer::new(&self.tree, Some(self.lock.lock())) }
    }

    /// Reads without the lock, from any context. It gives `None` while the tree is private.
    #[inline(always)]
    pub fn read<'a>(&'a self, guard: &'a rcu::Guard) -> Option<View<'a, T, Kernel>>
    where
        T: RcuValue<Kernel>,
    {
        self.tree.read(guard)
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
        self.lock().erase(index)
    }

    /// As [`Writer::alloc`].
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

    /// As [`Writer::alloc_cyclic`].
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

    /// Calls `attempt` under the lock, which passes `value` to one write. While that fails for lack
    /// of nodes, this allocates them with `flags`, without the lock, and calls it again.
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
        let mut reserved = None;
        loop {
            let mut writer = self.lock();
            if let Some(nodes) = reserved.take() {
                writer.supply(nodes);
            }
            let refused = match attempt(&mut writer, value) {
                Err(refused) if refused.error == Error::NoMemory => refused,
                done => return done,
            };
            match writer.unlock_and_reserve(flags) {
                Ok(nodes) => (reserved, value) = (Some(nodes), refused.value),
                Err(_) => return Err(refused),
            }
        }
    }
}

/// These drop the values that they remove under the spinlock. If such a drop may sleep, as that of
/// an `Arc` can, pass [`Writer::store_with`] to [`MapleTree::write`] and keep the values.
impl<T: Share> MapleTree<T> {
    /// As [`Writer::store`].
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
    #[inline]
    pub fn clear(&self, range: impl RangeBounds<u64> + Clone, flags: Flags) -> Result<(), Error> {
        let cleared = self.write(
            (),
            flags,
            #[inline(always)]
            |writer, value| {
                writer
                    .clear(range.clone(), flags)
                    .map_err(|error| Refused { error, value })
            },
        );
        Ok(cleared?)
    }
}
