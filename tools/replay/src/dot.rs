// SPDX-License-Identifier: GPL-2.0

//! Draws a tree in Graphviz's language, with the root at the left and a row for each entry.

use maple_rs::{host::Heap, tree::Writer};
use std::io::{self, Write};

fn range(first: u64, last: u64) -> String {
    let index = |index| match index {
        u64::MAX => "max".to_string(),
        0x10_0000.. => format!("{index:#x}"),
        _ => index.to_string(),
    };
    format!("{}-{}", index(first), index(last))
}

pub fn draw(tree: &Writer<'_, u64, Heap>, out: &mut impl Write) -> io::Result<()> {
    let rows = |min, max| -> String {
        let entries = tree.view().iter(min..=max);
        entries
            .map(|e| format!("|{} = {}", range(e.first, e.last), e.value))
            .collect()
    };
    let mut nodes = Vec::new();
    tree.for_each_node(|node| nodes.push(node));

    writeln!(out, "digraph tree {{")?;
    writeln!(out, "  rankdir=LR; ordering=out;")?;
    writeln!(
        out,
        "  node [shape=record, fontname=monospace, fontsize=10];"
    )?;
    if nodes.is_empty() {
        writeln!(out, "  root [label=\"no nodes{}\"];", rows(0, 0))?;
    }
    let mut ancestors = Vec::new();
    for (number, node) in nodes.iter().enumerate() {
        let covered = range(node.min, node.max);
        let label = match node.is_leaf {
            true => format!("leaf {covered}{}", rows(node.min, node.max)),
            false => format!("node {covered}"),
        };
        writeln!(out, "  n{number} [label=\"{label}\"];")?;
        ancestors.truncate(node.depth);
        if let Some(parent) = ancestors.last() {
            writeln!(out, "  n{parent} -> n{number};")?;
        }
        ancestors.push(number);
    }
    writeln!(out, "}}")
}
