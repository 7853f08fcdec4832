// SPDX-License-Identifier: GPL-2.0

//! This project's tree, in an environment that counts its readers' retries.

use crate::{Extent, Map};
use maple_rs::host::{Epoch, Pinned};
use maple_rs::tree::{Deferred, Env, Event, Key, Node, Tree};
use std::sync::{atomic::AtomicU64, Mutex};
use std::{alloc::Layout, cell::Cell, convert::Infallible, ptr::NonNull};

thread_local!(static RETRIES: Cell<u64> = const { Cell::new(0) });

type Plain = Epoch;

struct Counting;

// SAFETY: All but the tracing is `Epoch`'s, whose nodes have the same words and fan-out.
unsafe impl Env for Counting {
    const NOWAIT: () = ();
    const DEFERS_EMPTY_SUBTREES: bool = true;

    type Word = AtomicU64;
    type Flags = ();
    type ReadGuard = Pinned;
    type LockGuard<'a> = Infallible;

    fn alloc_node((): ()) -> Option<NonNull<Node<Self>>> {
        Plain::alloc_node(()).map(NonNull::cast)
    }

    unsafe fn free_node(node: NonNull<Node<Self>>) {
        // SAFETY: The caller's promise is passed on.
        unsafe { Plain::free_node(node.cast()) }
    }

    unsafe fn retire_node(node: NonNull<Node<Self>>) {
        // SAFETY: The caller's promise is passed on.
        unsafe { Plain::retire_node(node.cast()) }
    }

    fn alloc(layout: Layout, (): ()) -> Option<NonNull<u8>> {
        Plain::alloc(layout, ())
    }

    unsafe fn free(memory: NonNull<u8>, layout: Layout) {
        // SAFETY: The caller's promise is passed on.
        unsafe { Plain::free(memory, layout) }
    }

    unsafe fn defer(head: NonNull<Deferred>, callback: unsafe extern "C" fn(*mut Deferred)) {
        // SAFETY: The caller's promise is passed on.
        unsafe { Plain::defer(head, callback) }
    }

    fn synchronize() {
        Plain::synchronize();
    }

    #[inline(always)]
    fn trace(event: Event) {
        if event == Event::Retry {
            RETRIES.set(RETRIES.get() + 1);
        }
    }
}

/// The lock is beside the root, as in the other two.
pub struct Rust {
    tree: Tree<u64, Counting>,
    lock: Mutex<Key>,
}

impl Rust {
    pub fn new() -> Self {
        let mut tree = Tree::with_readers().keeping_gaps();
        let lock = Mutex::new(tree.key());
        Self { tree, lock }
    }
}

impl Map for Rust {
    fn load(&self, indices: &[u64]) -> u64 {
        let load = |&index: &u64| Some(self.tree.try_read(&Plain::pin()).ok()?.load(index)?.value);
        indices.iter().filter_map(load).sum()
    }

    fn store(&self, extents: &[Extent]) {
        for &Extent { first, last, value } in extents {
            let mut key = self.lock.lock().expect("a panic aborts");
            let mut tree = self
                .tree
                .write_with(&mut key)
                .expect("it is this tree's key");
            let stored = match value {
                0 => tree.clear(first..=last, ()).is_ok(),
                _ => tree.store(first..=last, value, ()).is_ok(),
            };
            assert!(stored, "a store failed");
        }
    }

    fn retries(&self) -> Option<u64> {
        Some(RETRIES.get())
    }
}
