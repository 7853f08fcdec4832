// SPDX-License-Identifier: GPL-2.0

//! Giving back the nodes that have left a tree, and the values in them.

use super::content::Values;
use super::inner::{Children, Inner, Link};
use super::leaf::Leaf;
use super::root::{Root, Top, Unrooted};
use super::visit::Visit;
use crate::tree::{Deferred, Env, Node};
use core::cell::Cell;
use core::ptr::NonNull;

/// When the nodes that leave a tree are freed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reclaim {
    /// At once: there are no lock-free readers.
    Now,
    AfterGracePeriod,
}

#[allow(dead_code, reason = "the C interface is built only in the kernel")]
impl<E: Env> Unrooted<E> {
    /// Frees the nodes, and leaks the values.
    pub(crate) fn discard(self) {
        if let Top::Node(top) = Root::new(self).get() {
            // SAFETY: By the invariants, nothing else leads to the nodes. `()` suits any tree.
            unsafe { retire_all(top, Reclaim::Now, &mut ()) }
        }
    }
}

/// Frees a whole tree.
///
/// # Safety
///
/// As for [`retire`].
#[inline(never)]
pub(super) unsafe fn retire_all<E: Env>(
    top: Link<'_, E>,
    reclaim: Reclaim,
    values: &mut impl Values,
) {
    let all = (0, u64::MAX);
    // SAFETY: The caller vouches for every node and entry.
    unsafe {
        retire(
            top,
            |inner, _| inner.children(),
            all,
            Some(all),
            reclaim,
            values,
        )
    }
}

/// Frees `top` and, below each inner node that it frees, the children that `replaced` gives for it
/// and its depth. The leaves among them cover `low..=high`, and their entries inside `removed` go to
/// `values`.
///
/// Where the `Env` allows it, a subtree without entries is *abandoned*: only its top is killed, and
/// callbacks free it. So no write pays for the nodes that earlier ones could not merge.
///
/// # Safety
///
/// - Those nodes have been unlinked. Nothing uses them afterwards, except for readers that have
///   begun if `reclaim` waits for them.
/// - They include every node inside `low..=high`.
/// - Those entries have left the tree that `values` was made for.
#[inline(always)]
pub(super) unsafe fn retire<'a, E: Env, V: Values>(
    top: Link<'a, E>,
    replaced: impl Fn(Inner<'a, E>, usize) -> Children<'a, E>,
    (low, high): (u64, u64),
    removed: Option<(u64, u64)>,
    reclaim: Reclaim,
    values: &mut V,
) {
    // A parent that goes with all its leaves waits for the grace period on their behalf.
    let mut is_family = false;
    // Whether that goes for the node that was last entered, and for all below it.
    let is_abandoned = Cell::new(false);
    top.visit::<true>(
        #[inline(always)]
        |inner, depth| match is_abandoned.get() {
            true => inner.children().none(),
            false => replaced(inner, depth),
        },
        #[inline(always)]
        |visit: Visit<'a, E>| {
            match visit {
                Visit::Enter(inner, edge) => {
                    inner.kill();
                    let is_empty = E::DEFERS_EMPTY_SUBTREES
                        && edge.is_some_and(|edge| !edge.summary().is_occupied());
                    let inside = |(min, max)| low <= min && max <= high;
                    is_family = (is_empty || reclaim != Reclaim::Now) && inside(inner.bounds());
                    is_abandoned.set(is_empty && is_family);
                }
                Visit::Leaf(leaf, _) => {
                    let reclaim = (!is_family).then_some(reclaim);
                    // SAFETY: The caller vouches for the leaf and its entries, and it is met once.
                    unsafe { retire_leaf(leaf, removed, reclaim, values) }
                }
                Visit::Leave(inner, _) if core::mem::take(&mut is_family) => {
                    // SAFETY: It is dead, and all below it has left the tree and has not been freed:
                    // the visit has met only leaves there, or nothing.
                    unsafe { defer_family(inner) }
                }
                // SAFETY: The visit is done with the node, and the caller says that all else is.
                Visit::Leave(inner, _) => unsafe { release(inner.node(), reclaim) },
            }
        },
    );
}

/// Kills a leaf, and gives its entries inside `removed` to `values`. Without a `reclaim`, freeing it is
/// left to the caller.
///
/// # Safety
///
/// As for [`retire`].
#[inline(always)]
pub(super) unsafe fn retire_leaf<E: Env, V: Values>(
    leaf: Leaf<'_, E>,
    removed: Option<(u64, u64)>,
    reclaim: Option<Reclaim>,
    values: &mut V,
) {
    leaf.kill();
    if let (true, Some((first, last))) = (V::OWNED, removed) {
        for entry in leaf.entries() {
            if first <= entry.first && entry.last <= last {
                // SAFETY: The caller says that it has left.
                unsafe { values.removed(entry) };
            }
        }
    }
    if let Some(reclaim) = reclaim {
        // SAFETY: The leaf is dead, and the caller vouches for the rest.
        unsafe { release(leaf.node(), reclaim) }
    }
}

/// # Safety
///
/// The node is dead and unlinked. Nothing uses it afterwards, except for readers that have begun if
/// `reclaim` waits for them.
#[inline(always)]
pub(super) unsafe fn release<E: Env>(node: NonNull<Node<E>>, reclaim: Reclaim) {
    match reclaim {
        // SAFETY: The caller says that nothing uses it.
        Reclaim::Now => unsafe { E::free_node(node) },
        // SAFETY: As above, except for readers that have begun.
        Reclaim::AfterGracePeriod => unsafe { E::retire_node(node) },
    }
}

/// Frees an inner node and all below it after a grace period, which costs a large removal less than
/// retiring each node.
///
/// # Safety
///
/// Only readers that have begun can still reach those nodes. If there are any, `parent` is dead, so
/// that they disregard its head.
#[inline(always)]
unsafe fn defer_family<E: Env>(parent: Inner<'_, E>) {
    let head = Node::deferred(parent.node());
    // SAFETY: The head is inside the node, and the caller says that nothing uses either by then.
    unsafe { E::defer(NonNull::new_unchecked(head), free_family::<E>) }
}

/// Frees an inner node and its leaves. A child that is no leaf gets a callback of its own, so that
/// none takes long.
///
/// # Safety
///
/// `head` is [`Node::deferred`] of that node, and nothing uses it or any below it any more.
unsafe extern "C" fn free_family<E: Env>(head: *mut Deferred) {
    // SAFETY: The head is that of an inner node, which is freed only below, as its children are.
    let parent = unsafe { Inner::of(NonNull::new_unchecked(Node::<E>::of_deferred(head))) };
    for edge in parent.children() {
        match edge.child() {
            // SAFETY: The caller says that the leaf is unused, and only this parent links to it.
            Link::Leaf(leaf) => unsafe { E::free_node(leaf.node()) },
            // SAFETY: The same goes for the child, and for all below it.
            Link::Inner(child) => E::drop_deferred(|| unsafe { defer_family(child) }),
        }
    }
    // SAFETY: The caller says that it is unused.
    unsafe { E::free_node(parent.node()) }
}
