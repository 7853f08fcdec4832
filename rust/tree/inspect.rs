// SPDX-License-Identifier: GPL-2.0

//! Looking at the nodes of a tree, for tests and debugging.

use super::raw::{validate, Top, Visit};
use super::value::meter;
use super::{Entry, Env, Flaw, Mark, Stats, Value, Writer};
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
    /// A bound on the size of its holes, if the tree keeps one. The nodes at both ends have none.
    pub gap: Option<u64>,
}

impl<'a, T: Value, E: Env> Writer<'a, T, E> {
    /// Checks every invariant of the tree, and returns its size.
    ///
    /// # Errors
    ///
    /// The first [`Flaw`] that it finds.
    ///
    /// # Examples
    ///
    /// ```
    /// use maple_rs::host::Heap;
    /// use maple_rs::tree::Tree;
    ///
    /// let mut tree = Tree::<u64, Heap>::new();
    /// let mut writer = tree.write();
    /// writer.insert(16..32, 7, ())?;
    /// assert_eq!(writer.validate().map(|stats| stats.entries), Ok(1));
    /// assert!(writer.dump().to_string().contains("0x10-0x1f: 7"));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn validate(&self) -> Result<Stats, Flaw> {
        // SAFETY: This is the only writer, and a value that it lends mutably would borrow it.
        validate(&self.tree.root, unsafe { meter::<T>(self.keeps_gaps()) })
    }

    /// Whether the leaf that covers `index` is a dense one.
    pub fn is_dense(&self, index: u64) -> bool {
        self.tree.root.is_dense(index)
    }

    /// Calls `each` on the nodes in order, each before its children.
    pub fn for_each_node(&self, mut each: impl FnMut(NodeInfo)) {
        let Top::Node(top) = self.tree.root.get() else {
            return;
        };
        let mut depth = 0;
        top.visit_all(|visit| {
            let (is_leaf, len, edge) = match visit {
                Visit::Enter(inner, edge) => (false, inner.len() as usize, edge),
                Visit::Leaf(leaf, edge) => (true, leaf.len() as usize, edge),
                Visit::Leave(..) => return depth -= 1,
            };
            let (min, max) = edge.map_or((0, u64::MAX), |edge| edge.bounds());
            let gap = edge.and_then(|edge| edge.summary().largest_hole());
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

    /// Returns the tree as text: a line for each node and each entry, indented by depth. An
    /// entry's marks follow its value.
    pub fn dump<'b>(&'b self) -> impl fmt::Display + use<'a, 'b, T, E>
    where
        T::Ref<'b>: fmt::Debug,
    {
        Dump(self)
    }
}

struct Dump<'a, 'b, T: Value, E: Env>(&'b Writer<'a, T, E>);

impl<'b, T: Value<Ref<'b>: fmt::Debug>, E: Env> fmt::Display for Dump<'_, 'b, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = |f: &mut fmt::Formatter<'_>, window, indent| {
            self.0.view().iter(window).try_for_each(|entry| {
                let Entry { first, last, value } = entry;
                write!(f, "{:indent$}{first:#x}-{last:#x}: {value:?}", "")?;
                for mark in Mark::ALL {
                    if self.0.view().is_marked(first, mark) {
                        write!(f, ", mark {}", mark as u8)?;
                    }
                }
                writeln!(f)
            })
        };
        let mut write = |node: NodeInfo| {
            let (indent, NodeInfo { min, max, .. }) = (2 * node.depth, node);
            let kind = if node.is_leaf { "leaf" } else { "node" };
            write!(f, "{:indent$}{kind} {min:#x}-{max:#x}", "")?;
            node.gap.map_or(Ok(()), |gap| write!(f, ", gap {gap:#x}"))?;
            let is_dense = node.is_leaf && self.0.is_dense(min);
            f.write_str(if is_dense { ", dense\n" } else { "\n" })?;
            let written = node.is_leaf.then(|| entries(f, min..=max, indent + 2));
            written.unwrap_or(Ok(()))
        };
        let mut written = None;
        let each = |node| written = Some(written.unwrap_or(Ok(())).and_then(|()| write(node)));
        self.0.for_each_node(each);
        written.unwrap_or_else(|| entries(f, 0..=0, 0))
    }
}
