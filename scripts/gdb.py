# SPDX-License-Identifier: GPL-2.0
"""The gdb command `maple-tree`. It follows the layout of rust/tree/raw/inner/ and leaf/."""

import struct
from collections.abc import Iterator

import gdb

WORDS, LEAF_TAG, INNER_TAG = 48, 0b010, 0b110
ORDER, LASTS, END = 1, 32, 0
BASE, VALUES, MARKS, WIDTH = 2, 3, 45, 42
PIVOTS, CHILDREN, LEN = 0, 16, 47
DEEPEST = 32


def words(address: int, count: int) -> tuple[int, ...]:
    return struct.unpack(f"<{count}Q", gdb.selected_inferior().read_memory(address, 8 * count))


def root_address(value: gdb.Value) -> int:
    """Finds the root word in a Tree, a MapleTree or a struct maple_tree, or behind a pointer."""
    kind = value.type.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_INT:
        return int(value)
    if kind.code == gdb.TYPE_CODE_PTR:
        return root_address(value.dereference())
    names = [field.name for field in kind.fields()] if kind.code == gdb.TYPE_CODE_STRUCT else []
    for name in ("root", "ma_root"):
        if name in names:
            return int(value[name].address)
    if "tree" in names:
        return root_address(value["tree"])
    raise gdb.GdbError(f"{kind} is not a tree")


Entries = Iterator[tuple[int, int, int, list[int]]]


def ranges(node: tuple[int, ...]) -> Entries:
    for rank in range(16):
        slot = node[ORDER] >> 4 * rank & 15
        if slot == END:
            break
        marks = [~node[LASTS] >> 16 * mark + slot for mark in range(3)]
        yield node[2 * slot], node[LASTS + slot], node[2 * slot + 1], marks


def singles(node: tuple[int, ...]) -> Entries:
    for slot in range(WIDTH):
        if node[ORDER] >> slot & 1:
            marks = [node[MARKS + mark] >> slot for mark in range(3)]
            yield node[BASE] + slot, node[BASE] + slot, node[VALUES + slot], marks


def show(link: int, first: int, last: int, depth: int) -> None:
    if link & 3 != LEAF_TAG or depth > DEEPEST:
        raise gdb.GdbError(f"{link:#x} is not a link to a node")
    address, indent = link & ~INNER_TAG, "  " * depth
    node = words(address, WORDS)
    is_inner = link & INNER_TAG == INNER_TAG
    is_dense = not is_inner and node[ORDER] >> 63
    kind = "inner" if is_inner else "dense leaf" if is_dense else "leaf"
    print(f"{indent}{kind} {address:#x} covers {first}-{last}")
    if is_inner:
        for rank in range(node[LEN] % 16):
            before, pivot = node[PIVOTS + rank : PIVOTS + rank + 2]
            show(node[CHILDREN + rank], (before + 1) % 2**64, pivot, depth + 1)
        return
    for start, end, value, marks in singles(node) if is_dense else ranges(node):
        marked = "".join(f", mark {mark}" for mark in range(3) if marks[mark] & 1)
        print(f"{indent}  {start}-{end}={value:#x}{marked}")


class MapleTree(gdb.Command):
    """Print the nodes and entries of a tree.
    Usage: maple-tree EXPRESSION
    EXPRESSION is a Tree, a MapleTree, a struct maple_tree, a pointer to one of them,
    or the address of a root word."""

    def __init__(self) -> None:
        super().__init__("maple-tree", gdb.COMMAND_DATA, gdb.COMPLETE_EXPRESSION)

    def invoke(self, argument: str, from_tty: bool) -> None:
        (root,) = words(root_address(gdb.parse_and_eval(argument)) % 2**64, 1)
        if root & 3 == LEAF_TAG:
            show(root, 0, 2**64 - 1, 0)
        else:
            print(f"0-0={root:#x}" if root else "empty")


MapleTree()
