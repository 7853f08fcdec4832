// SPDX-License-Identifier: GPL-2.0

//! A word that counts its loads, and lets a test interrupt the tree after each load or each store,
//! as an NMI could.

use crate::probe::{PlainWord, FREED};
use maple_rs::tree::Word;
use std::{
    cell::Cell,
    ptr::NonNull,
    sync::atomic::{AtomicU64, Ordering},
};

/// What is followed by an interrupt.
#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Each load.
    Load,
    /// Each store.
    Store,
}

/// More loads than any handler here needs, unless it waits for the code that it interrupted.
const PATIENCE: u64 = 10_000_000;

type Handler = (Access, NonNull<dyn FnMut()>);

thread_local! {
    static HANDLER: Cell<Option<Handler>> = const { Cell::new(None) };
    /// The loads since the handler was last entered.
    static LOADS: Cell<Option<u64>> = const { Cell::new(None) };
    static READ: Cell<u64> = const { Cell::new(0) };
}

/// Returns how many words this thread has read.
pub fn words_read() -> u64 {
    READ.get()
}

/// Runs `work`, and `handler` after each of its accesses of one kind. Handlers do not nest.
pub fn interrupted<R>(access: Access, mut handler: impl FnMut(), work: impl FnOnce() -> R) -> R {
    struct Uninstall;
    impl Drop for Uninstall {
        fn drop(&mut self) {
            HANDLER.set(None);
        }
    }

    let handler: NonNull<dyn FnMut() + '_> = NonNull::from(&mut handler);
    // SAFETY: Only the lifetime changes, and `Uninstall` removes the pointer before it ends.
    let handler =
        unsafe { std::mem::transmute::<NonNull<dyn FnMut() + '_>, NonNull<dyn FnMut()>>(handler) };
    let _uninstall = Uninstall;
    HANDLER.set(Some((access, handler)));
    work()
}

fn interrupt(after: Access) {
    if let Some((access, mut handler)) = HANDLER.get().filter(|(access, _)| *access == after) {
        HANDLER.set(None);
        LOADS.set(Some(0));
        // SAFETY: The handler is alive while it is installed, and is not installed while it runs.
        unsafe { handler.as_mut()() };
        LOADS.set(None);
        HANDLER.set(Some((access, handler)));
    }
}

/// The word. It also notices a read from a freed node.
#[repr(transparent)]
pub struct Watched(AtomicU64);

// SAFETY: It is a transparent wrapper.
unsafe impl PlainWord for Watched {}

// SAFETY: Each method does what `AtomicU64`'s does.
unsafe impl Word for Watched {
    fn new(value: u64) -> Self {
        Self(AtomicU64::new(value))
    }

    fn load(&self, order: Ordering) -> u64 {
        let value = self.0.load(order);
        assert_ne!(value, FREED, "a freed node is read");
        READ.set(READ.get() + 1);
        LOADS.set(LOADS.get().map(|loads| loads + 1));
        assert_ne!(
            LOADS.get(),
            Some(PATIENCE),
            "an interrupt waits for what it interrupted"
        );
        interrupt(Access::Load);
        value
    }

    fn store(&self, value: u64, order: Ordering) {
        assert_ne!(
            self.0.swap(value, order),
            FREED,
            "a freed node is written to"
        );
        interrupt(Access::Store);
    }

    fn compare_exchange(&self, current: u64, new: u64, order: Ordering) -> bool {
        let stored = Word::compare_exchange(&self.0, current, new, order);
        interrupt(Access::Store);
        stored
    }

    fn fence(order: Ordering) {
        AtomicU64::fence(order);
    }
}
