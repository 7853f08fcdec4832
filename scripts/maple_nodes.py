# SPDX-License-Identifier: GPL-2.0
"""Decodes a tree for a debugger, which supplies a function that reads memory.

It follows the layouts of root.rs, inner/mod.rs and leaf/layout.rs in rust/tree/raw/."""

import struct
from collections.abc import Callable, Iterator
from typing import NamedTuple, Optional, Union

LAST_INDEX = 2**64 - 1
# XA_ZERO_ENTRY, which reserves a range in a tree of the C interface.
ZERO_ENTRY = 0x406

WORDS, LEVELS, MARK_COUNT = 48, 13, 3
LEAF_TAG, INNER_TAG = 0b010, 0b110
# Where the marks of an entry in the root word begin, in ma_flags or in a Tree's `lone`.
LONE_SHIFT = 24
# An inner node's words.
PIVOTS, LINKS, MAX, HEADER = 0, 16, 31, 47
# A leaf's, among ranges and in a dense one.
ORDER, LASTS, UNMARKED = 1, 32, 32
BASE, VALUES, MARKS = 2, 3, 45

# Takes an address and a number of bytes.
Read = Callable[[int, int], bytes]
Words = tuple[int, ...]


class Corrupt(Exception):
    """What was read is no tree of this layout, or changed while it was read."""


class Node(NamedTuple):
    """A node, and the indices that it covers."""

    kind: str
    address: int
    first: int
    last: int
    depth: int


class Entry(NamedTuple):
    """An entry, with the word that holds its value and the numbers of its marks."""

    first: int
    last: int
    value: int
    marks: list[int]


def _is_link(word: int) -> bool:
    return word & 3 == LEAF_TAG


def _marks(bits: int, stride: int) -> list[int]:
    return [mark for mark in range(MARK_COUNT) if bits >> stride * mark & 1]


def _ranges(words: Words) -> Iterator[Entry]:
    order = words[ORDER]
    while slot := order & 15:
        marks = _marks(~words[UNMARKED] >> slot, 16)
        yield Entry(words[2 * slot], words[LASTS + slot], words[2 * slot + 1], marks)
        order >>= 4


def _singles(words: Words) -> Iterator[Entry]:
    for slot in range(MARKS - VALUES):
        if words[ORDER] >> slot & 1:
            marks = [mark for mark in range(MARK_COUNT) if words[MARKS + mark] >> slot & 1]
            yield Entry(words[BASE] + slot, words[BASE] + slot, words[VALUES + slot], marks)


def _children(words: Words) -> Iterator[tuple[int, int, int]]:
    """Yields the link, the first index and the last index of each."""
    for rank in range(words[HEADER] & 15):
        before, last = words[PIVOTS + rank : PIVOTS + rank + 2]
        yield words[LINKS + rank], before + 1 & LAST_INDEX, last


def _check(node: Node, parts: list[tuple[int, int]]) -> None:
    """Requires the ranges of a node's children or entries to ascend inside its own."""
    lowest = node.first
    for first, last in parts:
        if not lowest <= first <= last <= node.last:
            raise Corrupt(f"{first}-{last} is out of place in the {node.kind} at {node.address:#x}")
        lowest = last + 1


def walk(
    read: Read, root: int, low: int = 0, high: int = LAST_INDEX, flags: int = 0
) -> Iterator[Union[Node, Entry]]:
    """Yields the nodes and entries that overlap low..=high, by index, and each node before what
    it holds. `root` is the root word, and `flags` the word beside it that has three marks."""

    def below(link: int, first: int, last: int, depth: int) -> Iterator[Union[Node, Entry]]:
        if not _is_link(link) or depth == LEVELS:
            raise Corrupt(f"{link:#x} is no link to a node of level {depth + 1}")
        address = link & ~INNER_TAG
        words = struct.unpack(f"<{WORDS}Q", read(address, 8 * WORDS))
        if link & INNER_TAG == INNER_TAG:
            yield (node := Node("inner node", address, first, last, depth))
            children = list(_children(words))
            if not children or not children[-1][2] == words[MAX] == last:
                raise Corrupt(f"the inner node at {address:#x} does not end at {last}")
            _check(node, [child[1:] for child in children])
            for child, start, end in children:
                if start <= high and low <= end:
                    yield from below(child, start, end, depth + 1)
        else:
            kind, decode = ("dense leaf", _singles) if words[ORDER] >> 63 else ("leaf", _ranges)
            yield (node := Node(kind, address, first, last, depth))
            held = list(decode(words))
            _check(node, [(entry.first, entry.last) for entry in held])
            yield from (entry for entry in held if entry.first <= high and low <= entry.last)

    if _is_link(root):
        yield from below(root, 0, LAST_INDEX, 0)
    elif root and low == 0:
        yield Entry(0, 0, root, _marks(flags >> LONE_SHIFT, 1))


def entries(read: Read, root: int, low: int = 0, high: int = LAST_INDEX) -> Iterator[Entry]:
    """Yields the entries of walk()."""
    return (item for item in walk(read, root, low, high) if isinstance(item, Entry))


def load(read: Read, root: int, index: int) -> Optional[int]:
    """Returns the word of the entry at an index, if there is one."""
    return next((entry.value for entry in entries(read, root, index, index)), None)
