// SPDX-License-Identifier: GPL-2.0

//! Going through the nodes of a tree in order, without recursion. Writers must be excluded.

#![forbid(unsafe_code)]

use super::content::Content;
use super::cpu::PREFETCHES;
use super::inner::{Children, Edge, Inner, Link};
use super::leaf::Leaf;
use super::mark::Marks;
use super::root::{Root, Top};
use super::stack::Stack;
use super::RawEntry;
use crate::tree::{Entry, Env};

/// One step of [`Link::visit`]. The edge leads to the node, unless that is the top of the visit.
pub(crate) enum Visit<'a, E: Env> {
    /// An inner node, before its children.
    Enter(Inner<'a, E>, Option<Edge<'a, E>>),
    Leaf(Leaf<'a, E>, Option<Edge<'a, E>>),
    /// An inner node, after its children, with its parent. It is not touched again.
    Leave(Inner<'a, E>, Option<Inner<'a, E>>),
}

/// How many leaves are on their way from memory while one is visited.
const AHEAD: u32 = 3;

#[inline(always)]
fn prefetch<E: Env>(edge: Option<Edge<'_, E>>) {
    if let Some(Link::Leaf(leaf)) = edge.filter(|_| PREFETCHES).map(Edge::child) {
        leaf.prefetch();
    }
}

impl<'a, E: Env> Link<'a, E> {
    /// Visits this node and, below each inner one that it visits, the children that `choose` gives for
    /// it and its depth. Those without entries are left out unless `EMPTY`.
    #[inline(always)]
    pub(super) fn visit<const EMPTY: bool>(
        self,
        choose: impl Fn(Inner<'a, E>, usize) -> Children<'a, E>,
        mut each: impl FnMut(Visit<'a, E>),
    ) {
        let (mut inner, mut from) = match self {
            Link::Leaf(leaf) => return each(Visit::Leaf(leaf, None)),
            Link::Inner(inner) => (inner, None),
        };
        // Each level above keeps the children that are still to come.
        let mut levels = Stack::<Children<'a, E>>::default();
        loop {
            each(Visit::Enter(inner, from));
            let mut children = choose(inner, levels.len());
            // A splice visits few, and has just read them.
            if children.len() > AHEAD {
                (0..AHEAD).for_each(|count| prefetch(children.peek(count)));
            }
            (inner, from) = loop {
                let Some(edge) = children.next() else {
                    let (done, above) = (children.parent(), levels.pop());
                    each(Visit::Leave(done, above.as_ref().map(Children::parent)));
                    match above {
                        Some(above) => children = above,
                        None => return,
                    }
                    continue;
                };
                if EMPTY || edge.summary().is_occupied() {
                    prefetch(children.peek(AHEAD - 1));
                    match edge.child() {
                        Link::Leaf(leaf) => each(Visit::Leaf(leaf, Some(edge))),
                        Link::Inner(child) => break (child, Some(edge)),
                    }
                }
            };
            levels.push(children);
        }
    }

    /// Visits this node and all below it.
    #[inline(always)]
    pub(crate) fn visit_all(self, each: impl FnMut(Visit<'a, E>)) {
        self.visit::<true>(|inner, _| inner.children(), each);
    }

    /// Passes the leaves that meet `window` to `each`, except for those that are shown as empty.
    #[inline(always)]
    pub(super) fn visit_leaves(
        self,
        window: (u64, u64),
        mut each: impl FnMut(Leaf<'a, E>, Option<Edge<'a, E>>),
    ) {
        self.visit::<false>(
            #[inline(always)]
            |inner, _| Children::meeting(inner, window),
            #[inline(always)]
            |visit| {
                if let Visit::Leaf(leaf, edge) = visit {
                    each(leaf, edge);
                }
            },
        );
    }
}

/// The entries of another tree that lie in the range of an edit. That tree has no writer.
pub(crate) struct Graft<'a, E: Env> {
    source: &'a Root<E>,
    /// Its [`Root::lone_marks`].
    lone: Marks,
    len: u32,
    has_marks: bool,
}

super::node::impl_copy!(Graft);

impl<'a, E: Env> Graft<'a, E> {
    /// Returns the edit that gives `first..=last` the entries of `source` that meet `window`, unless
    /// one of them reaches out of that range or they are too many. `window` includes the range.
    pub(crate) fn of(
        (source, lone): (&'a Root<E>, Marks),
        window: (u64, u64),
        (first, last): (u64, u64),
    ) -> Option<Entry<Self>> {
        let (mut len, mut has_marks) = (Some(0i32), false);
        for_each((source, lone), window, |entry, marks| {
            let inside = first <= entry.first && entry.last <= last;
            len = len.filter(|_| inside).and_then(|len| len.checked_add(1));
            has_marks |= marks != Marks::NONE;
        });
        let len = len?.unsigned_abs();
        let graft = Self {
            source,
            lone,
            len,
            has_marks,
        };
        Some(Entry::new(first, last, graft))
    }
}

impl<E: Env> Content for Graft<'_, E> {
    fn len(self) -> u32 {
        self.len
    }

    fn word(self) -> Option<u64> {
        None
    }

    fn for_each(edit: Entry<Self>, mut each: impl FnMut(RawEntry)) {
        Self::for_each_marked(edit, |entry, _| each(entry));
    }

    fn has_marks(self) -> bool {
        self.has_marks
    }

    fn for_each_marked(edit: Entry<Self>, each: impl FnMut(RawEntry, Marks)) {
        let Self { source, lone, .. } = edit.value;
        for_each((source, lone), (edit.first, edit.last), each);
    }
}

/// Passes the entries that meet `min..=max` to `each`, in order.
fn for_each<E: Env>(
    (root, lone): (&Root<E>, Marks),
    (min, max): (u64, u64),
    mut each: impl FnMut(RawEntry, Marks),
) {
    match root.get() {
        Top::Bare(bare) => (bare.entry_from(min).into_iter()).for_each(|entry| each(entry, lone)),
        Top::Node(top) => top.visit_leaves((min, max), |leaf, _| {
            let mut entries = leaf.entries();
            while let (marks, Some(entry)) = (entries.marks(), entries.next()) {
                if entry.first <= max && min <= entry.last {
                    each(entry, marks);
                }
            }
        }),
    }
}
