// SPDX-License-Identifier: GPL-2.0

//! An `Env` that counts, fails when told to, and catches misuse of its memory.
//!
//! All its state belongs to the thread, so tests run side by side, and a tree of [`Probe`] must
//! stay on the thread that made it. A grace period ends when that thread's last guard is dropped.

use maple_rs::tree::{Deferred, Env, Event, Flaw, Node, Word};
use std::{
    alloc::{self, Layout},
    cell::{Cell, RefCell},
    collections::{BTreeSet, VecDeque},
    marker::PhantomData,
    ptr::NonNull,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
};

/// What a freed node is filled with. As a link it points nowhere.
pub const FREED: u64 = 0xdead_f4ee_dead_f4ee;

/// What a new node is filled with, and what stands for the `rcu_head` in a retired one.
const JUNK: u64 = 0xa5a5_a5a5_a5a5_a5a6;

/// How many freed nodes stay unused, so that a stale link meets [`FREED`].
const QUARANTINE: usize = 256;

/// What this thread has done so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Allocations of nodes that succeeded.
    pub nodes: u64,
    /// Allocations of values that succeeded.
    pub values: u64,
    /// Allocations that were made to fail.
    pub failures: u64,
    /// Nodes, families of them and values that were left for a grace period.
    pub retired: u64,
    /// Descents from the root.
    pub walks: u64,
    /// Reads that started again.
    pub retries: u64,
}

/// Which allocations fail, counted from 0.
#[derive(Clone, Copy, Debug)]
pub enum Fail {
    /// None.
    Never,
    /// This one.
    Only(u64),
    /// This one, and all after it.
    From(u64),
}

#[derive(Default)]
struct Memory {
    nodes: BTreeSet<usize>,
    values: BTreeSet<usize>,
    quarantine: VecDeque<Block>,
    guards: usize,
    after_grace: Vec<Box<dyn FnOnce()>>,
}

/// Owns an allocation.
struct Block(NonNull<u8>, Layout);

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: The block owns this allocation, which has this layout.
        unsafe { alloc::dealloc(self.0.as_ptr(), self.1) }
    }
}

thread_local! {
    static COUNTS: Cell<Counts> = Cell::default();
    static FAIL: Cell<Fail> = const { Cell::new(Fail::Never) };
    static AUDIT: Cell<bool> = const { Cell::new(false) };
    static MEMORY: RefCell<Memory> = RefCell::default();
}

fn count(add: impl FnOnce(&mut Counts)) {
    let mut counts = COUNTS.get();
    add(&mut counts);
    COUNTS.set(counts);
}

/// Runs `work`, and returns what it gave and what it did.
pub fn counted<R>(work: impl FnOnce() -> R) -> (R, Counts) {
    let outer = COUNTS.take();
    let result = work();
    let inner = COUNTS.get();
    count(|total| {
        total.nodes += outer.nodes;
        total.values += outer.values;
        total.failures += outer.failures;
        total.retired += outer.retired;
        total.walks += outer.walks;
        total.retries += outer.retries;
    });
    (result, inner)
}

/// Runs `work` while allocations fail as `fail` says, and returns what it gave and what it did.
pub fn failing<R>(fail: Fail, work: impl FnOnce() -> R) -> (R, Counts) {
    let outer = FAIL.replace(fail);
    let result = counted(work);
    FAIL.set(outer);
    result
}

/// Runs `work`, in which each write must leave a tree that `validate` accepts.
pub fn audited<R>(work: impl FnOnce() -> R) -> R {
    let outer = AUDIT.replace(true);
    let result = work();
    AUDIT.set(outer);
    result
}

/// The nodes that are allocated, those that wait for a grace period included.
pub fn live_nodes() -> usize {
    MEMORY.with_borrow(|memory| memory.nodes.len())
}

/// The values from `Env::alloc` that are allocated.
pub fn live_values() -> usize {
    MEMORY.with_borrow(|memory| memory.values.len())
}

fn allocate(layout: Layout) -> Option<NonNull<u8>> {
    let (fails, next) = match FAIL.get() {
        Fail::Never => (false, Fail::Never),
        Fail::Only(n) => (n == 0, n.checked_sub(1).map_or(Fail::Never, Fail::Only)),
        Fail::From(n) => (n == 0, Fail::From(n.saturating_sub(1))),
    };
    FAIL.set(next);
    if fails {
        count(|counts| counts.failures += 1);
        return None;
    }
    // SAFETY: Neither a node nor a value has the size zero.
    NonNull::new(unsafe { alloc::alloc(layout) })
}

/// Without guards a grace period takes no time, which is the least that a tree may count on.
fn after_grace(work: impl FnOnce() + 'static) {
    if MEMORY.with_borrow(|memory| memory.guards) == 0 {
        work();
    } else {
        MEMORY.with_borrow_mut(|memory| memory.after_grace.push(Box::new(work)));
    }
}

/// A read-side critical section.
pub struct Guard(PhantomData<*mut ()>);

/// Begins a read-side critical section.
pub fn pin() -> Guard {
    MEMORY.with_borrow_mut(|memory| memory.guards += 1);
    Guard(PhantomData)
}

impl Drop for Guard {
    fn drop(&mut self) {
        let due = MEMORY.with_borrow_mut(|memory| {
            memory.guards -= 1;
            match memory.guards {
                0 => std::mem::take(&mut memory.after_grace),
                _ => Vec::new(),
            }
        });
        due.into_iter().for_each(|work| work());
    }
}

/// A word that is nothing but an `AtomicU64`.
///
/// # Safety
///
/// The type has the layout and the validity of `AtomicU64`.
pub unsafe trait PlainWord: Word + 'static {}

// SAFETY: It is one.
unsafe impl PlainWord for AtomicU64 {}

/// The `Env`.
pub struct Probe<const FANOUT: usize = 15, W = AtomicU64>(PhantomData<W>);

/// # Safety
///
/// `len` words from `start` on are allocated.
unsafe fn scribble(start: *mut AtomicU64, len: usize, pattern: u64) {
    for index in 0..len {
        // SAFETY: The caller vouches for the memory, which only this thread uses.
        unsafe { start.add(index).write(AtomicU64::new(pattern)) };
    }
}

// SAFETY: Allocations come from the global allocator. Deferred work waits for all guards of this
// thread, and the tests keep each tree on one thread.
unsafe impl<const FANOUT: usize, W: PlainWord> Env for Probe<FANOUT, W> {
    const FANOUT: usize = FANOUT;
    const NOWAIT: () = ();
    const DEFERS_EMPTY_SUBTREES: bool = true;
    type Word = W;
    type Flags = ();
    type ReadGuard = Guard;
    type LockGuard<'a> = ();

    fn alloc_node((): ()) -> Option<NonNull<Node<Self>>> {
        let node = allocate(Layout::new::<Node<Self>>())?;
        count(|counts| counts.nodes += 1);
        MEMORY.with_borrow_mut(|memory| memory.nodes.insert(node.addr().get()));
        // SAFETY: A node is an array of words.
        unsafe { scribble(node.as_ptr().cast(), size_of::<Node<Self>>() / 8, JUNK) };
        Some(node.cast())
    }

    unsafe fn free_node(node: NonNull<Node<Self>>) {
        MEMORY.with_borrow_mut(|memory| {
            assert!(
                memory.nodes.remove(&node.addr().get()),
                "a node is freed twice"
            );
            // SAFETY: The node was allocated until now.
            unsafe { scribble(node.as_ptr().cast(), size_of::<Node<Self>>() / 8, FREED) };
            memory
                .quarantine
                .push_back(Block(node.cast(), Layout::new::<Node<Self>>()));
            // AddressSanitizer does better with memory that is really freed.
            if cfg!(fuzzing) || memory.quarantine.len() > QUARANTINE {
                memory.quarantine.pop_front();
            }
        });
    }

    unsafe fn retire_node(node: NonNull<Node<Self>>) {
        count(|counts| counts.retired += 1);
        // SAFETY: The node is allocated, and an `Env` may write to this part of it.
        let head = unsafe { &*Node::deferred(node).cast::<[W; 2]>() };
        head.iter().for_each(|word| word.store(JUNK, Relaxed));
        // SAFETY: After the grace period no reader is left.
        after_grace(move || unsafe { Self::free_node(node) });
    }

    fn alloc(layout: Layout, (): ()) -> Option<NonNull<u8>> {
        let value = allocate(layout)?;
        count(|counts| counts.values += 1);
        MEMORY.with_borrow_mut(|memory| memory.values.insert(value.addr().get()));
        Some(value)
    }

    unsafe fn free(value: NonNull<u8>, layout: Layout) {
        let was_live = MEMORY.with_borrow_mut(|memory| memory.values.remove(&value.addr().get()));
        assert!(was_live, "a value is freed twice");
        drop(Block(value, layout));
    }

    unsafe fn defer(head: NonNull<Deferred>, callback: unsafe extern "C" fn(*mut Deferred)) {
        count(|counts| counts.retired += 1);
        // SAFETY: The head is two words, which are the `Env`'s from now on.
        unsafe { scribble(head.as_ptr().cast(), 2, 0) };
        // SAFETY: The caller says that this is safe after a grace period.
        after_grace(move || unsafe { callback(head.as_ptr()) });
    }

    fn synchronize() {
        let guards = MEMORY.with_borrow(|memory| memory.guards);
        assert_eq!(guards, 0, "a reader waits for its own grace period");
    }

    fn audit(find_flaw: impl FnOnce() -> Option<Flaw>) {
        if let Some(flaw) = AUDIT.get().then(find_flaw).flatten() {
            panic!("after a write, {flaw}");
        }
    }

    fn trace(event: Event) {
        match event {
            Event::Walk => count(|counts| counts.walks += 1),
            Event::Retry => count(|counts| counts.retries += 1),
            _ => {}
        }
    }
}
