// SPDX-License-Identifier: GPL-2.0

//! Draws a tree in Graphviz's language, with the root at the left and a row for each entry.

use maple_rs::{
    host::Heap,
    tree::{Mark, Writer},
};
use std::fmt;
use std::io::{self, Write};

/// A range of indices. Nothing here allocates, since the tree may have taken all the memory.
struct Range(u64, u64);

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (before, index) in [("", self.0), ("-", self.1)] {
            match index {
                u64::MAX => write!(f, "{before}max")?,
                0x10_0000.. => write!(f, "{before}{index:#x}")?,
                _ => write!(f, "{before}{index}")?,
            }
        }
        Ok(())
    }
}

/// Writes the rows for the entries from `min` to `max`, and ends their label.
fn rows(tree: &Writer<'_, u64, Heap>, min: u64, max: u64, out: &mut impl Write) -> io::Result<()> {
    for entry in tree.view().iter(min..=max) {
        write!(out, "|{} = {}", Range(entry.first, entry.last), entry.value)?;
        for mark in Mark::ALL {
            if tree.view().is_marked(entry.first, mark) {
                write!(out, ", mark {}", mark as u8)?;
            }
        }
    }
    writeln!(out, "\"];")
}

pub fn draw(tree: &Writer<'_, u64, Heap>, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "digraph tree {{")?;
    writeln!(out, "  rankdir=LR; ordering=out;")?;
    writeln!(
        out,
        "  node [shape=record, fontname=monospace, fontsize=10];"
    )?;

    // The last node at each depth. Every level at least halves the range of indices.
    let mut ancestors = [0; u64::BITS as usize + 1];
    let (mut count, mut result) = (0_usize, Ok(()));
    tree.for_each_node(|node| {
        let mut draw_node = || {
            let covered = Range(node.min, node.max);
            if node.is_leaf {
                let kind = if tree.is_dense(node.min) {
                    "dense "
                } else {
                    ""
                };
                write!(out, "  n{count} [label=\"{kind}leaf {covered}")?;
                rows(tree, node.min, node.max, out)?;
            } else {
                writeln!(out, "  n{count} [label=\"node {covered}\"];")?;
            }
            match ancestors[..node.depth].last() {
                Some(parent) => writeln!(out, "  n{parent} -> n{count};"),
                None => Ok(()),
            }
        };
        if result.is_ok() {
            result = draw_node();
        }
        ancestors[node.depth] = count;
        count += 1;
    });
    result?;
    if count == 0 {
        write!(out, "  root [label=\"no nodes")?;
        rows(tree, 0, 0, out)?;
    }
    writeln!(out, "}}")
}
