# SPDX-License-Identifier: GPL-2.0
"""The gdb command `maple-tree`. It follows the layout of rust/tree/raw/inner/ and leaf/."""

import struct

import gdb

WORDS, LEAF_TAG, INNER_TAG = 48, 0b010, 0b110
ORDER, PAIRS, LASTS, END = 1, 2, 32, 15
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


def show(link: int, first: int, last: int, depth: int) -> None:
    if link & 3 != LEAF_TAG or depth > DEEPEST:
        raise gdb.GdbError(f"{link:#x} is not a link to a node")
    address, indent = link & ~INNER_TAG, "  " * depth
    node = words(address, WORDS)
    is_inner = link & INNER_TAG == INNER_TAG
    print(f"{indent}{'inner' if is_inner else 'leaf'} {address:#x} covers {first}-{last}")
    if is_inner:
        for rank in range(node[LEN] % 16):
            before, pivot = node[PIVOTS + rank : PIVOTS + rank + 2]
            show(node[CHILDREN + rank], (before + 1) % 2**64, pivot, depth + 1)
        return
    for rank in range(16):
        slot = node[ORDER] >> 4 * rank & 15
        if slot == END:
            break
        start, value = node[PAIRS + 2 * slot : PAIRS + 2 * slot + 2]
        print(f"{indent}  {start}-{node[LASTS + slot]}={value:#x}")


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
