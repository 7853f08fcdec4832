// SPDX-License-Identifier: GPL-2.0

//! An `Env` whose words are loom's, and which can weaken the ordering on any one line of the tree.
//!
//! Loom's threads take turns on one real thread, so they all share its thread-locals.

use loom::sync::{atomic::AtomicU64, RwLock, RwLockReadGuard};
use maple_rs::tree::{Deferred, Env, Event, Node, Word};
use maple_selftests::probe::FREED;
use std::{
    alloc::Layout,
    cell::{Cell, RefCell},
    collections::BTreeSet,
    panic::Location,
    ptr::NonNull,
    sync::atomic::Ordering::{self, Relaxed},
};

/// A file and a line.
pub type Site = (&'static str, u32);

/// More retries than a model has edits.
const PATIENCE: u32 = 8;

thread_local! {
    /// Every line that has asked for more than `Relaxed`.
    pub static SITES: RefCell<BTreeSet<Site>> = RefCell::default();
    /// The line that does not get it.
    pub static WEAKENED: Cell<Option<Site>> = const { Cell::new(None) };
    /// Whether allocations fail.
    pub static STARVED: Cell<bool> = const { Cell::new(false) };
    static NODES: RefCell<Vec<NonNull<Node<Loom>>>> = RefCell::default();
    static RETRIES: Cell<u32> = const { Cell::new(0) };
}

loom::lazy_static! {
    /// Readers share it, and a grace period takes it alone.
    static ref RCU: RwLock<()> = RwLock::new(());
}

/// Begins a read-side critical section.
pub fn pin() -> RwLockReadGuard<'static, ()> {
    RCU.read().unwrap()
}

/// Runs one execution of a model. No memory is reused before its end.
pub fn execute(model: impl FnOnce()) {
    RETRIES.set(0);
    drop(pin());
    model();
    for node in NODES.take() {
        // SAFETY: `alloc_node` leaked this box, and the model's trees are gone.
        drop(unsafe { Box::from_raw(node.as_ptr()) });
    }
}

#[track_caller]
fn granted(order: Ordering) -> Ordering {
    let site = (Location::caller().file(), Location::caller().line());
    if order == Relaxed || WEAKENED.get() == Some(site) {
        return Relaxed;
    }
    SITES.with_borrow_mut(|sites| sites.insert(site));
    order
}

#[repr(transparent)]
pub struct Modelled(AtomicU64);

// SAFETY: Each method is loom's model of its namesake, unless a test breaks that on purpose.
unsafe impl Word for Modelled {
    fn new(value: u64) -> Self {
        Self(AtomicU64::new(value))
    }

    #[track_caller]
    fn load(&self, order: Ordering) -> u64 {
        let value = self.0.load(granted(order));
        assert_ne!(value, FREED, "a freed node is read");
        value
    }

    #[track_caller]
    fn store(&self, value: u64, order: Ordering) {
        self.0.store(value, granted(order));
    }

    #[track_caller]
    fn compare_exchange(&self, current: u64, new: u64, order: Ordering) -> bool {
        self.0
            .compare_exchange(current, new, granted(order), Relaxed)
            .is_ok()
    }

    #[track_caller]
    fn fence(order: Ordering) {
        if granted(order) != Relaxed {
            loom::sync::atomic::fence(order);
        }
    }
}

pub struct Loom;

// SAFETY: Nodes are boxes that last until the end of the execution, and no value is allocated.
unsafe impl Env for Loom {
    const FANOUT: usize = 4;
    const NOWAIT: () = ();
    const DEFERS_EMPTY_SUBTREES: bool = true;
    type Word = Modelled;
    type Flags = ();
    type ReadGuard = RwLockReadGuard<'static, ()>;
    type LockGuard<'a> = ();

    /// Loom objects to any read of the new words that is not ordered after this.
    fn alloc_node((): ()) -> Option<NonNull<Node<Self>>> {
        if STARVED.get() {
            return None;
        }
        let node = NonNull::from(Box::leak(Box::default()));
        NODES.with_borrow_mut(|nodes| nodes.push(node));
        Some(node)
    }

    /// Loom objects to any read that is not ordered before this.
    unsafe fn free_node(node: NonNull<Node<Self>>) {
        for index in 0..size_of::<Node<Self>>() / size_of::<Modelled>() {
            // SAFETY: A node is an array of words, and the caller says that nothing uses it.
            let word = unsafe { node.cast::<Modelled>().add(index).as_mut() };
            word.0.with_mut(|value| *value = FREED);
        }
    }

    unsafe fn retire_node(node: NonNull<Node<Self>>) {
        // SAFETY: The node is allocated, and an `Env` may write to this part of it.
        unsafe { queue(Node::deferred(node)) }
    }

    fn alloc(_: Layout, (): ()) -> Option<NonNull<u8>> {
        None
    }

    unsafe fn free(_: NonNull<u8>, _: Layout) {
        unreachable!("no value is allocated");
    }

    unsafe fn defer(head: NonNull<Deferred>, _: unsafe extern "C" fn(*mut Deferred)) {
        // SAFETY: No value is allocated, so the head is a node's.
        unsafe { queue(head.as_ptr()) }
    }

    fn synchronize() {
        drop(RCU.write().unwrap());
    }

    fn trace(event: Event) {
        if event == Event::Retry {
            RETRIES.set(RETRIES.get() + 1);
            assert!(RETRIES.get() < PATIENCE, "a reader spins");
        }
    }
}

/// Overwrites what an `rcu_head` would. The grace period lasts until the execution ends.
///
/// # Safety
///
/// `head` is that of a node that is allocated.
unsafe fn queue(head: *mut Deferred) {
    // SAFETY: It is two of the node's words.
    let head = unsafe { &*head.cast::<[Modelled; 2]>() };
    head.iter().for_each(|word| word.store(0, Relaxed));
}
