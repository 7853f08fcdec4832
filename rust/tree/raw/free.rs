// SPDX-License-Identifier: GPL-2.0

//! Giving back the nodes that have left a tree, and the values in them.

use super::edit::{Editor, Reclaim, Values};
use super::node::{Inner, Kind, Link, Node};
use super::visit::Visit;
use crate::tree::{Deferred, Env};
use core::ptr::NonNull;

impl<'a, E: Env, T> Editor<'a, '_, E, T> {
    /// Frees a whole tree that has been unlinked.
    #[inline(never)]
    pub(super) fn free_tree(mut self, top: Link<'a, E>, values: &mut impl Values) {
        let all = (0, u64::MAX);
        self.free(top, |_| all, all, Some(all), values);
    }

    /// Frees `top` and, at each depth below it, the nodes inside the range that `replaced` gives,
    /// all of which have been unlinked. `leaves` is that range for the leaves, whose entries inside
    /// `removed` go to `values`.
    #[inline(always)]
    pub(super) fn free<V: Values>(
        &mut self,
        top: Link<'a, E>,
        replaced: impl Fn(usize) -> (u64, u64),
        leaves: (u64, u64),
        removed: Option<(u64, u64)>,
        values: &mut V,
    ) {
        let (reclaim, (low, high)) = (self.reclaim, leaves);
        // A parent that goes with all its leaves waits for the grace period on their behalf.
        let mut is_family = false;
        top.visit(
            replaced,
            #[inline(always)]
            |visit: Visit<'a, E>| {
                let node = match visit {
                    Visit::Enter(inner, _) => {
                        let inside = |(min, max)| low <= min && max <= high;
                        is_family = reclaim != Reclaim::Now && inside(inner.bounds());
                        return;
                    }
                    Visit::Leaf(leaf, ..) => {
                        leaf.kill();
                        if let (true, Some((first, last))) = (V::OWNED, removed) {
                            leaf.items(0, leaf.len())
                                .filter(|entry| first <= entry.first && entry.last <= last)
                                .for_each(|entry| values.removed(entry));
                        }
                        if is_family {
                            return;
                        }
                        NonNull::from(&*leaf.0)
                    }
                    Visit::Leave(inner) if core::mem::take(&mut is_family) => {
                        let head = Node::deferred(NonNull::from(&*inner.0));
                        // SAFETY: Its children are all leaves that were just killed. Only readers
                        // that have begun can reach it or them, and none reads the head.
                        return unsafe { E::defer(NonNull::new_unchecked(head), free_family::<E>) };
                    }
                    Visit::Leave(inner) => NonNull::from(&*inner.0),
                };
                match reclaim {
                    // SAFETY: The node is unlinked, and the walker and the visit are done with it.
                    // By the contract of `Editor::new`, nothing else refers to it.
                    Reclaim::Now => unsafe { E::free_node(node) },
                    // SAFETY: As above, except for readers that have begun.
                    Reclaim::AfterGracePeriod => unsafe { E::retire_node(node) },
                }
            },
        );
    }
}

/// Frees an inner node and its leaves, which costs a large removal less than retiring each.
///
/// # Safety
///
/// `head` is [`Node::deferred`] of that node, and nothing uses it or its leaves any more.
unsafe extern "C" fn free_family<E: Env>(head: *mut Deferred) {
    // SAFETY: The head is that of a node, which is still allocated.
    let node = unsafe { NonNull::new_unchecked(Node::<E>::of_deferred(head)) };
    // SAFETY: As above.
    let parent = Inner(unsafe { node.as_ref() }.into());
    for rank in 0..parent.len() {
        if let Link::Leaf(leaf) = parent.child(rank) {
            // SAFETY: The caller says that the leaf is unused, and only this parent links to it.
            unsafe { E::free_node(NonNull::from(&*leaf.0)) };
        }
    }
    // SAFETY: The caller says that it is unused.
    unsafe { E::free_node(node) }
}
