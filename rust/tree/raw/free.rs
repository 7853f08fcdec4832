// SPDX-License-Identifier: GPL-2.0

//! Giving back the nodes that have left a tree, and the values in them.

use super::content::Values;
use super::inner::{Children, Inner, Link};
use super::leaf::Leaf;
use super::root::{Root, Top, Unrooted};
use super::visit::Visit;
use crate::tree::{Deferred, Env, Node};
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
/// # Safety
///
/// - Those nodes have been unlinked. Nothing uses them afterwards, except for readers that have
///   begun if `reclaim` waits for them.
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
    top.visit::<true>(
        replaced,
        #[inline(always)]
        |visit: Visit<'a, E>| {
            match visit {
                Visit::Enter(inner, _) => {
                    inner.kill();
                    let inside = |(min, max)| low <= min && max <= high;
                    is_family = reclaim != Reclaim::Now && inside(inner.bounds());
                }
                Visit::Leaf(leaf, _) => {
                    let reclaim = (!is_family).then_some(reclaim);
                    // SAFETY: The caller vouches for the leaf and its entries, and it is met once.
                    unsafe { retire_leaf(leaf, removed, reclaim, values) }
                }
                Visit::Leave(inner, _) if core::mem::take(&mut is_family) => {
                    let head = Node::deferred(inner.node());
                    // SAFETY: Its children are all leaves that were just killed. Only readers that
                    // have begun can reach it or them, and those disregard the head of a dead node.
                    unsafe { E::defer(NonNull::new_unchecked(head), free_family::<E>) }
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

/// Frees an inner node and its leaves, which costs a large removal less than retiring each.
///
/// # Safety
///
/// `head` is [`Node::deferred`] of that node, and nothing uses it or its leaves any more.
unsafe extern "C" fn free_family<E: Env>(head: *mut Deferred) {
    // SAFETY: The head is that of an inner node, which is freed only below, as its leaves are.
    let parent = unsafe { Inner::of(NonNull::new_unchecked(Node::<E>::of_deferred(head))) };
    for edge in parent.children() {
        if let Link::Leaf(leaf) = edge.child() {
            // SAFETY: The caller says that the leaf is unused, and only this parent links to it.
            unsafe { E::free_node(leaf.node()) };
        }
    }
    // SAFETY: The caller says that it is unused.
    unsafe { E::free_node(parent.node()) }
}
