// SPDX-License-Identifier: GPL-2.0

//! What a tree needs from its surroundings: memory, grace periods and atomics.

use super::entry::Flaw;
use core::alloc::Layout;
use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::sync::atomic::{self, AtomicU64, Ordering};

/// The surroundings of a tree: the kernel, a process, or a test.
///
/// # Safety
///
/// - Allocations are exclusive, and valid until they are given back. [`Env::alloc_node`] and
///   [`Env::free_node`] are overridden together, or not at all.
/// - A *grace period* ends only after every [`Env::ReadGuard`] that existed when it began has been
///   dropped, and a guard made later sees all that was done before it began.
///   [`Env::retire_node`], [`Env::defer`] and [`Env::synchronize`] wait for one.
pub unsafe trait Env: Sized + 'static {
    /// The slots that a node uses, from 4 to 15. Tests make it small to get deep trees.
    const FANOUT: usize = 15;

    /// The flags of an allocation that may not sleep and may quietly fail.
    const NOWAIT: Self::Flags;

    /// Whether a write that takes out a subtree which was left empty for want of memory may leave it
    /// to [`Env::defer`], even in a tree without readers. Each callback then frees one inner node and
    /// its leaves, or defers its children. Otherwise the write pays for all those nodes itself.
    const DEFERS_EMPTY_SUBTREES: bool = false;

    /// The cell that nodes are made of.
    type Word: Word;

    /// How an allocation may behave: GFP flags, in the kernel.
    type Flags: Copy + Send + Sync;

    /// Evidence of a read-side critical section.
    type ReadGuard;

    /// A held lock that a writer may own. While it does, its allocations never sleep.
    type LockGuard<'a>;

    /// Returns `flags` without the permission to sleep.
    fn nowait(flags: Self::Flags) -> Self::Flags {
        flags
    }

    /// Allocates a node. Its words may hold anything, but must count as initialised, as C's do.
    fn alloc_node(flags: Self::Flags) -> Option<NonNull<Node<Self>>> {
        let node = Self::alloc(Layout::new::<Node<Self>>(), flags)?.cast();
        // SAFETY: The memory has just been allocated for a node.
        unsafe { node.write(Node::default()) };
        Some(node)
    }

    /// Frees a node at once.
    ///
    /// # Safety
    ///
    /// `node` came from [`Env::alloc_node`], and nothing uses it any more.
    unsafe fn free_node(node: NonNull<Node<Self>>) {
        // SAFETY: The node came from `alloc`, with this layout.
        unsafe { Self::free(node.cast(), Layout::new::<Node<Self>>()) }
    }

    /// Frees a node after a grace period. Meanwhile only [`Node::deferred`] may be written to.
    ///
    /// # Safety
    ///
    /// `node` came from [`Env::alloc_node`], and only readers that have begun can still reach it.
    unsafe fn retire_node(node: NonNull<Node<Self>>);

    /// Allocates memory for a value. The size of `layout` is never zero.
    fn alloc(layout: Layout, flags: Self::Flags) -> Option<NonNull<u8>>;

    /// Frees the memory of a value.
    ///
    /// # Safety
    ///
    /// `memory` came from [`Env::alloc`] with this `layout`, and nothing uses it any more.
    unsafe fn free(memory: NonNull<u8>, layout: Layout);

    /// Calls `callback(head)` after a grace period, on any thread, without sleeping or failing.
    /// A callback may call this too.
    ///
    /// # Safety
    ///
    /// `head` stays valid and otherwise unused until then, and the call is safe to make then.
    unsafe fn defer(head: NonNull<Deferred>, callback: unsafe extern "C" fn(*mut Deferred));

    /// Runs the part of a deferred callback that drops a value or a subtree, and so may defer others.
    /// An `Env` that passes [`Env::defer`] on to another passes this on too.
    #[inline]
    fn drop_deferred(drop: impl FnOnce()) {
        drop();
    }

    /// Waits for a grace period.
    fn synchronize();

    /// Observes the tree at work. It is called from any context.
    #[inline(always)]
    fn trace(_event: Event) {}

    /// Is offered a check of the whole tree after each write.
    #[inline(always)]
    fn audit(_find_flaw: impl FnOnce() -> Option<Flaw>) {}
}

/// The memory of a leaf or an inner node: six cache lines.
#[repr(C, align(64))]
pub struct Node<E: Env>([E::Word; NODE_WORDS]);

const NODE_WORDS: usize = 48;
/// The first of the two words of [`Node::deferred`].
const DEFERRED: usize = 32;

impl<E: Env> Node<E> {
    /// Returns the part of a retired node that an [`Env`] may use to queue it.
    ///
    /// Readers discard what they read there from a node that is dead.
    pub fn deferred(node: NonNull<Self>) -> *mut Deferred {
        node.as_ptr()
            .cast::<E::Word>()
            .wrapping_add(DEFERRED)
            .cast()
    }

    /// Undoes [`Node::deferred`].
    pub(super) fn of_deferred(head: *mut Deferred) -> *mut Self {
        head.cast::<E::Word>().wrapping_sub(DEFERRED).cast()
    }

    #[inline(always)]
    pub(super) fn words(&self) -> &[E::Word; NODE_WORDS] {
        &self.0
    }
}

impl<E: Env> Default for Node<E> {
    fn default() -> Self {
        Self(core::array::from_fn(|_| E::Word::new(0)))
    }
}

/// Room for an [`Env`] to queue an object in: a `struct rcu_head`.
pub type Deferred = callback_head;

/// [`Deferred`] by its name in C, which the kernel's CFI checks when it makes the callback.
#[allow(non_camel_case_types)]
#[repr(C)]
pub struct callback_head(MaybeUninit<[usize; 2]>);

impl Deferred {
    pub(super) const UNUSED: Self = Self(MaybeUninit::uninit());
}

/// What [`Env::trace`] observes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A descent from the root begins.
    Walk,
    /// A reader starts again, because a writer changed its leaf.
    Retry,
    /// One index is looked up.
    Load(u64),
    /// A range has been stored or cleared. Several entries come as a clear, and a store for each.
    /// A whole tree that takes the place of another comes as a clear of every index.
    Write {
        /// The first index of the range.
        first: u64,
        /// The last index of the range.
        last: u64,
        /// The value's word, or `None` if the range was cleared.
        value: Option<u64>,
    },
}

/// An atomic `u64`. Model checkers and tests put their own in the place of [`AtomicU64`].
///
/// # Safety
///
/// Each method behaves as its namesake in [`core::sync::atomic`].
pub unsafe trait Word: Send + Sync {
    /// Creates a word.
    fn new(value: u64) -> Self;
    /// Reads the word.
    fn load(&self, order: Ordering) -> u64;
    /// Writes the word.
    fn store(&self, value: u64, order: Ordering);
    /// Writes `new` if the word holds `current`, and says whether it did.
    fn compare_exchange(&self, current: u64, new: u64, order: Ordering) -> bool;
    /// Orders the accesses around it.
    fn fence(order: Ordering);
}

// SAFETY: Each method is its namesake.
unsafe impl Word for AtomicU64 {
    #[inline(always)]
    fn new(value: u64) -> Self {
        AtomicU64::new(value)
    }

    #[inline(always)]
    fn load(&self, order: Ordering) -> u64 {
        AtomicU64::load(self, order)
    }

    #[inline(always)]
    fn store(&self, value: u64, order: Ordering) {
        AtomicU64::store(self, value, order)
    }

    #[inline(always)]
    fn compare_exchange(&self, current: u64, new: u64, order: Ordering) -> bool {
        AtomicU64::compare_exchange(self, current, new, order, Ordering::Relaxed).is_ok()
    }

    #[inline(always)]
    fn fence(order: Ordering) {
        atomic::fence(order)
    }
}
