// SPDX-License-Identifier: GPL-2.0

//! The word that a tree hangs from.

use super::inner::{Child, Descent, Link, Misfit};
use super::mark::{Lone, Marks};
use super::node::is_link;
use super::RawEntry;
use crate::tree::{Entry, Env, Event, Word};
use core::marker::PhantomData;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The word is zero while the tree is empty.
///
/// # Invariants
///
/// If it looks like a link, it is one to a sealed node that covers every index. That node is freed
/// only by a writer that has unlinked it, and who answers for its readers.
#[repr(transparent)]
pub(crate) struct Root<E: Env>(E::Word);

/// A tree without nodes: no entry, or this value at index 0 alone.
///
/// # Invariants
///
/// The value is not zero, and does not look like a link.
#[derive(Clone, Copy)]
pub(crate) struct Bare(Option<u64>);

impl Bare {
    pub(crate) const EMPTY: Self = Self(None);

    /// Returns the tree of one entry, if that needs no node.
    #[inline(always)]
    pub(crate) fn of(only: RawEntry) -> Option<Self> {
        let fits = only.last == 0 && only.value != 0 && !is_link(only.value);
        fits.then_some(Self(Some(only.value)))
    }

    #[inline(always)]
    pub(super) fn entry(self) -> Option<RawEntry> {
        self.0.map(|value| Entry::new(0, 0, value))
    }

    /// Returns the entry, if a window that starts at `min` meets it.
    #[inline(always)]
    pub(super) fn entry_from(self, min: u64) -> Option<RawEntry> {
        self.entry().filter(|_| min == 0)
    }
}

/// What a [`Root`] holds.
pub(crate) enum Top<'a, E: Env> {
    Bare(Bare),
    Node(Link<'a, E>),
}

/// A whole tree that hangs from no root. Dropping it leaks its nodes.
///
/// # Invariants
///
/// It is a word that a [`Root`] may hold, and nothing else leads to its nodes.
#[must_use]
pub(crate) struct Unrooted<E: Env>(u64, PhantomData<E>);

impl<E: Env> From<Bare> for Unrooted<E> {
    #[inline(always)]
    fn from(bare: Bare) -> Self {
        Self(bare.0.unwrap_or(0), PhantomData)
    }
}

impl<E: Env> Unrooted<E> {
    /// Whether it is an entry without a node.
    #[inline(always)]
    pub(super) fn is_lone(&self) -> bool {
        self.0 != 0 && !is_link(self.0)
    }

    /// Makes a new node the top of a tree.
    #[inline(always)]
    pub(super) fn new(top: Child<'_, E>) -> Result<Self, Misfit> {
        if top.max() != u64::MAX {
            return Err(Misfit);
        }
        if let (Link::Inner(inner), true) = (top.link(), top.summary.is_sparse()) {
            inner.set_owes_merge(true);
        }
        Ok(Self(top.link().to_word(), PhantomData))
    }
}

impl<E: Env> Root<E> {
    #[inline(always)]
    pub(crate) fn new(tree: Unrooted<E>) -> Self {
        Self(E::Word::new(tree.0))
    }

    /// Returns the word, which changes whenever the height does.
    #[inline(always)]
    pub(crate) fn word(&self) -> u64 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub(crate) fn is_empty(&self) -> bool {
        self.word() == 0
    }

    /// Whether a root with this word has nodes.
    #[allow(dead_code, reason = "the C interface is built only in the kernel")]
    #[inline(always)]
    pub(crate) fn has_nodes(word: u64) -> bool {
        is_link(word)
    }

    #[inline(always)]
    pub(crate) fn get(&self) -> Top<'_, E> {
        // Pairs with the release in `set`.
        let word = self.0.load(Acquire);
        if is_link(word) {
            // SAFETY: By the invariants.
            Top::Node(unsafe { Link::from_word(word) })
        } else {
            Top::Bare(Bare((word != 0).then_some(word)))
        }
    }

    /// As [`Root::get`], for a walk that begins here.
    #[inline(always)]
    pub(super) fn enter(&self) -> Top<'_, E> {
        E::trace(Event::Walk);
        self.get()
    }

    /// Begins the way down to `index`, if there are nodes.
    #[inline(always)]
    pub(super) fn descent(&self, index: u64) -> Result<Descent<'_, E>, Bare> {
        match self.enter() {
            // SAFETY: By the invariants, the node covers every index.
            Top::Node(top) => Ok(unsafe { Descent::from_top(top, index) }),
            Top::Bare(bare) => Err(bare),
        }
    }

    /// Returns the value of the entry in the root word, if that holds one.
    #[inline(always)]
    pub(crate) fn lone_value(&self) -> Option<u64> {
        match self.get() {
            Top::Bare(Bare(value)) => value,
            Top::Node(_) => None,
        }
    }

    /// Returns the marks of the entry in the root word, if that holds one.
    #[inline]
    pub(crate) fn lone_marks(&self, lone: Lone<'_>) -> Marks {
        self.lone_value().map_or(Marks::NONE, |_| lone.get())
    }

    /// Whether some leaf should have been merged. Writers must be excluded.
    #[inline(always)]
    pub(super) fn owes_merge(&self) -> bool {
        matches!(self.get(), Top::Node(Link::Inner(top)) if top.owes_merge())
    }

    /// Returns the number of levels of nodes. Writers must be excluded.
    pub(crate) fn height(&self) -> u32 {
        let (mut top, mut height) = (self.get(), 0);
        while let Top::Node(link) = top {
            height += 1;
            let Link::Inner(inner) = link else { break };
            top = Top::Node(inner.end::<false>().child());
        }
        height
    }

    /// Whether the leaf that covers `index` is dense.
    pub(crate) fn is_dense(&self, index: u64) -> bool {
        (self.descent(index)).is_ok_and(|way| way.finish(drop).0.is_dense())
    }

    /// Empties the root, and returns what it held. A reader would borrow the root, so there is none.
    #[inline(always)]
    pub(crate) fn take(&mut self) -> Unrooted<E> {
        let word = core::mem::replace(&mut self.0, E::Word::new(0));
        Unrooted(word.load(Relaxed), PhantomData)
    }

    /// Publishes a whole tree. The old one is the caller's to free.
    #[inline(always)]
    pub(super) fn set(&self, tree: Unrooted<E>) {
        // Pairs with the acquire in `get`: who sees the word sees what it points to.
        self.0.store(tree.0, Release);
    }
}
