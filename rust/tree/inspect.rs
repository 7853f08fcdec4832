// SPDX-License-Identifier: GPL-2.0

//! Looking at the nodes of a tree, for tests and debugging.

#![forbid(unsafe_code)]

use super::raw::{Kind, Top, Visit};
use super::{Env, Flaw, Stats, Value, Writer};
use core::fmt;

/// What [`Writer::for_each_node`] tells of a node.
#[derive(Clone, Copy, Debug)]
pub struct NodeInfo {
    /// How many nodes are above it.
    pub depth: usize,
    /// Whether it holds entries, rather than children.
    pub is_leaf: bool,
    /// How many entries or children it holds.
    pub len: usize,
    /// The first index that it covers.
    pub min: u64,
    /// The last index that it covers.
    pub max: u64,
    /// A bound on the size of its holes, if a gap search has measured one.
    pub gap: Option<u64>,
}

impl<'a, T: Value, E: Env> Writer<'a, T, E> {
    /// Checks every invariant of the tree, and returns its size.
    pub fn validate(&self) -> Result<Stats, Flaw> {
        self.tree.root.validate()
    }

    /// Calls `each` on the nodes in order, each before its children.
    pub fn for_each_node(&self, mut each: impl FnMut(NodeInfo)) {
        let Top::Node(top) = self.tree.root.get() else {
            return;
        };
        let mut depth = 0;
        top.visit_all(|visit| {
            let (is_leaf, len, seat) = match visit {
                Visit::Enter(inner, seat) => (false, inner.len() as usize, seat),
                Visit::Leaf(leaf, seat) => (true, leaf.len() as usize, seat),
                Visit::Leave(_) => return depth -= 1,
            };
            let (min, max) = seat.map_or((0, u64::MAX), |(above, rank)| above.child_bounds(rank));
            let gap = seat
                .map(|(above, rank)| above.gap(rank))
                .filter(|&gap| gap < u64::MAX);
            each(NodeInfo {
                depth,
                is_leaf,
                len,
                min,
                max,
                gap,
            });
            depth += usize::from(!is_leaf);
        });
    }

    /// Returns the tree as text: a line for each node and each entry, indented by depth.
    pub fn dump<'b>(&'b self) -> impl fmt::Display + use<'a, 'b, T, E>
    where
        T::Ref<'b>: fmt::Debug,
    {
        Dump(move |f: &mut fmt::Formatter<'_>| {
            let entries = |f: &mut fmt::Formatter<'_>, min, max, indent| {
                self.view().iter(min..=max).try_for_each(|entry| {
                    let (first, last, value) = (entry.first, entry.last, entry.value);
                    writeln!(f, "{:indent$}{first:#x}-{last:#x}: {value:?}", "")
                })
            };
            let mut written = None;
            self.for_each_node(
                |NodeInfo {
                     depth,
                     is_leaf,
                     min,
                     max,
                     gap,
                     ..
                 }| {
                    written = Some(written.unwrap_or(Ok(())).and_then(|()| {
                        let (indent, kind) = (2 * depth, if is_leaf { "leaf" } else { "node" });
                        write!(f, "{:indent$}{kind} {min:#x}-{max:#x}", "")?;
                        gap.map_or(Ok(()), |gap| write!(f, ", gap {gap:#x}"))?;
                        writeln!(f)?;
                        if is_leaf {
                            entries(f, min, max, indent + 2)?;
                        }
                        Ok(())
                    }));
                },
            );
            written.unwrap_or_else(|| entries(f, 0, 0, 0))
        })
    }
}

struct Dump<F>(F);

impl<F: Fn(&mut fmt::Formatter<'_>) -> fmt::Result> fmt::Display for Dump<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        (self.0)(f)
    }
}
