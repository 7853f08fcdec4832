# SPDX-License-Identifier: GPL-2.0
"""The gdb command `maple-tree`, and mtree_load() for the kernel's own scripts/gdb.

A drop-in kernel's build copies this file there, as linux/maple_rs.py."""

import os
import sys
from typing import Optional

import gdb

# Last, since among the kernel's scripts this file has neighbours with common names.
sys.path.append(os.path.dirname(os.path.abspath(__file__)))

import maple_nodes


def read(address: int, size: int) -> bytes:
    return bytes(gdb.selected_inferior().read_memory(address % 2**64, size))


def number_at(address: gdb.Value, size: int) -> int:
    return int.from_bytes(read(int(address), size), "little")


def root_and_flags(value: gdb.Value) -> tuple[int, int]:
    """Finds them in a Tree, a MapleTree or a struct maple_tree, or behind a pointer."""
    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_INT:
        return number_at(value, 8), 0
    if kind.code == gdb.TYPE_CODE_PTR:
        if kind.target().strip_typedefs().code == gdb.TYPE_CODE_VOID:
            return number_at(value, 8), 0
        return root_and_flags(value.dereference())
    names = {field.name for field in kind.fields()} if kind.code == gdb.TYPE_CODE_STRUCT else set()
    for root, flags in ("root", "lone"), ("ma_root", "ma_flags"):
        if {root, flags} <= names:
            if value.address is None:
                raise gdb.GdbError("this tree is not in memory")
            return number_at(value[root].address, 8), number_at(value[flags].address, 4)
    if "tree" in names:
        return root_and_flags(value["tree"])
    raise gdb.GdbError(f"{kind} is not a tree")


def mtree_load(mt: gdb.Value, index: int) -> Optional[gdb.Value]:
    """Returns the entry at an index as an unsigned long, or None where C's gives NULL."""
    try:
        word = maple_nodes.load(read, root_and_flags(mt)[0], int(index) % 2**64)
    except maple_nodes.Corrupt as error:
        raise gdb.GdbError(str(error)) from None
    if word in (None, maple_nodes.ZERO_ENTRY):
        return None
    return gdb.Value(word).cast(gdb.lookup_type("unsigned long"))


class MapleTree(gdb.Command):
    """Print the nodes and entries of a tree.
    Usage: maple-tree EXPRESSION
    EXPRESSION is a Tree, a MapleTree, a struct maple_tree, a pointer to one of them,
    or the address of a root word. A value is shown as its word: for a u64, 4 * value + 1."""

    def __init__(self) -> None:
        super().__init__("maple-tree", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)

    def invoke(self, argument: str, from_tty: bool) -> None:
        if not argument:
            raise gdb.GdbError("usage: maple-tree EXPRESSION")
        try:
            self.show(*root_and_flags(gdb.parse_and_eval(argument)))
        except (gdb.error, maple_nodes.Corrupt) as error:
            raise gdb.GdbError(str(error)) from None

    def show(self, root: int, flags: int) -> None:
        if not root:
            print("empty")
        indent = ""
        for item in maple_nodes.walk(read, root, flags=flags):
            if isinstance(item, maple_nodes.Node):
                indent = "  " * item.depth
                print(f"{indent}{item.kind} {item.address:#x} covers {item.first}-{item.last}")
                indent += "  "
            else:
                marks = "".join(f", mark {mark}" for mark in item.marks)
                print(f"{indent}{item.first}-{item.last}={item.value:#x}{marks}")


MapleTree()
