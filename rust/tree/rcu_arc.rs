// SPDX-License-Identifier: GPL-2.0

//! A counted pointer whose contents outlive their last owner by a grace period.

use super::{Deferred, Env, Error, RcuValue, Refused, Share, Value};
use core::alloc::Layout;
use core::fmt;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::Deref;
use core::ptr::{self, NonNull};
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{fence, AtomicUsize};

/// Shared ownership of a `T` that lock-free readers may borrow.
///
/// Dropping it neither sleeps nor allocates, so a removed value may be dropped under a spinlock.
/// The `T` is dropped a grace period later, which in the kernel is in a softirq. For a `T` whose
/// drop sleeps, the module has `WorkArc`.
///
/// # Examples
///
/// ```
/// use maple_rs::host::Epoch;
/// use maple_rs::tree::{RcuArc, Tree};
///
/// let mut tree = Tree::<RcuArc<&str, Epoch>, Epoch>::with_readers();
/// tree.write().store(0..8, RcuArc::new("heap", ())?, ())?;
///
/// // A reader borrows for as long as its guard lives, or becomes an owner.
/// let owner = tree.try_read(&Epoch::pin())?.load(3).and_then(|entry| entry.value.try_share());
/// drop(tree);
/// assert_eq!(owner.as_deref(), Some(&"heap"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Invariants
///
/// The pointer owns one of the counts of a valid `Shared<T>`, which came from `E::alloc`.
pub struct RcuArc<T, E: Env>(NonNull<Shared<T>>, PhantomData<Owns<T, E>>);

/// Invariant in `T`, so that the value is dropped as the type that `RcuSlot` checked.
type Owns<T, E> = (T, fn(T, E));

#[repr(C)]
struct Shared<T> {
    head: core::cell::UnsafeCell<Deferred>,
    /// The owners. A count that reaches `STUCK` stays near it, and leaks rather than wraps.
    count: AtomicUsize,
    value: T,
}

const STUCK: usize = usize::MAX / 2;

// SAFETY: As for `Arc`: any owner can read the value, and any can cause it to be dropped.
unsafe impl<T: Send + Sync, E: Env> Send for RcuArc<T, E> {}
// SAFETY: As above, since a reference can be cloned.
unsafe impl<T: Send + Sync, E: Env> Sync for RcuArc<T, E> {}

impl<T: Send + 'static, E: Env> RcuArc<T, E> {
    /// Moves `value` to the heap.
    ///
    /// # Errors
    ///
    /// [`Error::NoMemory`] if the allocation fails.
    #[inline]
    pub fn new(value: T, flags: E::Flags) -> Result<Self, Refused<T>> {
        match RcuSlot::new(flags) {
            Ok(slot) => Ok(slot.fill(value)),
            Err(error) => Err(Refused { error, value }),
        }
    }
}

/// The memory of an [`RcuArc`] whose value is not known yet.
///
/// # Examples
///
/// ```
/// use maple_rs::{host::Heap, tree::RcuSlot};
///
/// let slot = RcuSlot::<u64, Heap>::new(())?;
/// // Later, where nothing may be allocated:
/// assert_eq!(*slot.fill(7), 7);
/// # Ok::<(), maple_rs::tree::Error>(())
/// ```
///
/// # Invariants
///
/// It owns memory for a `Shared<T>`, which came from `E::alloc`.
pub struct RcuSlot<T, E: Env>(NonNull<Shared<T>>, PhantomData<fn(T, E)>);

// SAFETY: It holds no value, and any thread may use and free the memory.
unsafe impl<T, E: Env> Send for RcuSlot<T, E> {}
// SAFETY: Nothing can be done with a shared one.
unsafe impl<T, E: Env> Sync for RcuSlot<T, E> {}

impl<T: Send + 'static, E: Env> RcuSlot<T, E> {
    /// Allocates it.
    ///
    /// # Errors
    ///
    /// [`Error::NoMemory`] if that fails.
    #[inline]
    pub fn new(flags: E::Flags) -> Result<Self, Error> {
        let memory = E::alloc(Layout::new::<Shared<T>>(), flags).ok_or(Error::NoMemory)?;
        // INVARIANT: The memory has just been allocated for this type.
        Ok(Self(memory.cast(), PhantomData))
    }

    /// Moves `value` into it.
    #[inline]
    pub fn fill(self, value: T) -> RcuArc<T, E> {
        let memory = ManuallyDrop::new(self).0;
        let (head, count) = (Deferred::UNUSED.into(), AtomicUsize::new(1));
        // SAFETY: By the invariants, and the slot has given the memory up.
        unsafe { memory.write(Shared { head, count, value }) };
        // INVARIANT: This is the one count.
        RcuArc(memory, PhantomData)
    }
}

impl<T, E: Env> Drop for RcuSlot<T, E> {
    fn drop(&mut self) {
        // SAFETY: By the invariants.
        unsafe { E::free(self.0.cast(), Layout::new::<Shared<T>>()) }
    }
}

impl<T, E: Env> RcuArc<T, E> {
    #[inline(always)]
    fn shared(&self) -> &Shared<T> {
        // SAFETY: The count that this owns keeps the allocation valid.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    ///
    /// `head` is the start of a `Shared<T>` that has had no owner for a grace period.
    unsafe extern "C" fn destroy(head: *mut Deferred) {
        // SAFETY: Neither an owner nor a reader is left. `RcuSlot` asked for `T: Send + 'static`, and
        // allocated this with the same layout.
        unsafe {
            E::drop_deferred(|| head.cast::<Shared<T>>().drop_in_place());
            E::free(
                NonNull::new_unchecked(head.cast()),
                Layout::new::<Shared<T>>(),
            );
        }
    }
}

impl<T, E: Env> Deref for RcuArc<T, E> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.shared().value
    }
}

impl<T, E: Env> Clone for RcuArc<T, E> {
    #[inline]
    fn clone(&self) -> Self {
        let count = &self.shared().count;
        if count.fetch_add(1, Relaxed) >= STUCK {
            count.store(STUCK + STUCK / 2, Relaxed);
        }
        // INVARIANT: The count has just been raised.
        Self(self.0, PhantomData)
    }
}

impl<T, E: Env> Drop for RcuArc<T, E> {
    #[inline]
    fn drop(&mut self) {
        // Pairs with the fence below: every owner's use of the value comes before its drop.
        if self.shared().count.fetch_sub(1, Release) == 1 {
            fence(Acquire);
            // SAFETY: This was the last owner, so `head` is unused. Readers that may still borrow
            // the value are done when `destroy` is called.
            unsafe { E::defer(self.0.cast(), Self::destroy) };
        }
    }
}

/// A borrowed [`RcuArc`], whose last owner may be gone if a lock-free reader holds it.
///
/// # Invariants
///
/// The allocation of an `RcuArc<T, E>` stays valid for `'a`.
pub struct RcuRef<'a, T, E: Env>(NonNull<Shared<T>>, PhantomData<&'a RcuArc<T, E>>);

impl<'a, T, E: Env> RcuRef<'a, T, E> {
    /// Returns the value, for as long as it is borrowed from the tree.
    #[inline(always)]
    pub fn get(self) -> &'a T {
        // SAFETY: By the invariants.
        unsafe { &self.0.as_ref().value }
    }

    /// Returns an owner, unless the last one is gone. That cannot happen under the writer's lock.
    #[inline]
    pub fn try_share(self) -> Option<RcuArc<T, E>> {
        // SAFETY: By the invariants.
        let count = unsafe { &self.0.as_ref().count };
        let raise = |count: usize| (count > 0).then(|| count.min(STUCK + STUCK / 2) + 1);
        // INVARIANT: The count has just been raised, and not from zero.
        (count.fetch_update(Relaxed, Relaxed, raise).ok()).map(|_| RcuArc(self.0, PhantomData))
    }
}

impl<T, E: Env> Clone for RcuRef<'_, T, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, E: Env> Copy for RcuRef<'_, T, E> {}

impl<T, E: Env> Deref for RcuRef<'_, T, E> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.get()
    }
}

// SAFETY: The word is the pointer, and takes over its count.
unsafe impl<T, E: Env> Value for RcuArc<T, E> {
    type Ref<'a>
        = RcuRef<'a, T, E>
    where
        T: 'a;
    type Mut<'a>
        = OwnedRef<'a, T, E>
    where
        T: 'a;

    #[inline(always)]
    fn into_word(self) -> u64 {
        ManuallyDrop::new(self).0.as_ptr().expose_provenance() as u64
    }

    #[inline(always)]
    unsafe fn from_word(word: u64) -> Self {
        // SAFETY: The word came from `into_word`, so it is not null. INVARIANT: It owned a count.
        let shared =
            unsafe { NonNull::new_unchecked(ptr::with_exposed_provenance_mut(word as usize)) };
        Self(shared, PhantomData)
    }

    #[inline(always)]
    unsafe fn borrow<'a>(word: u64) -> RcuRef<'a, T, E> {
        // SAFETY: The word came from `into_word`, and its count is not given up here.
        let owner = ManuallyDrop::new(unsafe { Self::from_word(word) });
        // INVARIANT: The caller says that the word's count, or a read guard, lasts for `'a`.
        RcuRef(owner.0, PhantomData)
    }

    #[inline(always)]
    unsafe fn borrow_mut<'a>(word: u64) -> OwnedRef<'a, T, E> {
        // SAFETY: The word came from `into_word`, and its count is not given up here.
        OwnedRef(
            ManuallyDrop::new(unsafe { Self::from_word(word) }),
            PhantomData,
        )
    }
}

/// An [`RcuArc`] as a writer lends it: the tree still owns it, so it can be cloned.
pub struct OwnedRef<'a, T, E: Env>(ManuallyDrop<RcuArc<T, E>>, PhantomData<&'a ()>);

impl<T, E: Env> Deref for OwnedRef<'_, T, E> {
    type Target = RcuArc<T, E>;

    #[inline(always)]
    fn deref(&self) -> &RcuArc<T, E> {
        &self.0
    }
}

impl<T, E: Env> Share for RcuArc<T, E> {
    #[inline(always)]
    fn share(value: OwnedRef<'_, T, E>) -> Self {
        RcuArc::clone(&value)
    }
}

// SAFETY: No `&mut T` is ever lent, and the last drop waits for a grace period of `E`.
unsafe impl<T: Send + Sync, E: Env> RcuValue<E> for RcuArc<T, E> {}

impl<T: fmt::Debug, E: Env> fmt::Debug for RcuArc<T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

impl<T: fmt::Debug, E: Env> fmt::Debug for RcuRef<'_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
