# SPDX-License-Identifier: GPL-2.0
"""Runs in gdb, and compares what it reads of the trees of guest.sh with what the guest said."""

import os
import re
import traceback
from collections.abc import Iterator
from pathlib import Path

import gdb
from linux import mapletree, tasks


def said(name: str) -> list[str]:
    return (Path(os.environ["SHARE"]) / name).read_text().splitlines()


def task(name: str) -> gdb.Value:
    return tasks.get_task_by_pid(int(said(name)[0]))


def mappings() -> list[tuple[int, int]]:
    """The first and last address of each. The page of [vsyscall] is in no tree."""
    bounds = [re.split("[- ]", line) for line in said("maps") if "[vsyscall]" not in line]
    return [(int(start, 16), int(end, 16) - 1) for start, end, *_ in bounds]


def shown(tree: gdb.Value) -> str:
    gdb.set_convenience_variable("tree", tree)
    return str(gdb.execute("maple-tree $tree", to_string=True))


def refusal(argument: str) -> str:
    try:
        gdb.execute(f"maple-tree {argument}", to_string=True)
    except gdb.error as error:
        return str(error)
    return ""


def entries(text: str) -> list[tuple[int, int, int, str]]:
    found = re.findall(r"^ *(\d+)-(\d+)=(\w+)(.*)", text, re.M)
    return [(int(first), int(last), int(word, 16), marks) for first, last, word, marks in found]


def bounds_of(vma: int) -> tuple[int, int]:
    value = gdb.parse_and_eval(f"(struct vm_area_struct *){vma}ul")
    return int(value["vm_start"]), int(value["vm_end"]) - 1


def trees_in(value: gdb.Value) -> Iterator[gdb.Value]:
    """Searches a device's open file, through the fields of its lock and its box."""
    if (value.type.name or "").startswith("maple_rs::tree::handle::Tree<"):
        yield value
    elif value.type.code == gdb.TYPE_CODE_PTR and str(value.type).endswith("::Session"):
        yield from trees_in(value.dereference())
    elif value.type.code == gdb.TYPE_CODE_STRUCT:
        for field in value.type.fields():
            yield from trees_in(value[field])


def device_tree(fd: int) -> gdb.Value:
    data = task("shell")["files"]["fdt"]["fd"][fd]["private_data"]
    gdb.execute("set language rust")
    try:
        file = data.cast(gdb.lookup_type("maple_rs_device::OpenFile").pointer())
        return next(trees_in(file.dereference())).address
    finally:
        gdb.execute("set language c")


def agrees_with_device(fd: int) -> str:
    text = shown(device_tree(fd))
    for answer, mark in zip(said(f"tree{fd}"), ["", "mark 0", "mark 1", "mark 2"]):
        chosen = [entry for entry in entries(text) if mark in entry[3]]
        ours = " ".join(f"{first}-{last}={word >> 2}" for first, last, word, _ in chosen)
        assert answer == (ours or "none"), mark
    assert len(said(f"tree{fd}")) == 4
    return text


def the_kernels_mtree_load_finds_each_mapping_and_each_hole() -> None:
    tree, previous = task("holder")["mm"]["mm_mt"].address, 0
    assert len(mappings()) > 1000
    for first, last in mappings():
        for index in first, last:
            assert bounds_of(int(mapletree.mtree_load(tree, index))) == (first, last)
        assert first == previous + 1 or mapletree.mtree_load(tree, first - 1) is None
        previous = last
    assert mapletree.mtree_load(tree, 2**64 - 1) is None


def lx_interruptlist_has_the_interrupts_of_proc() -> None:
    def handlers(lines: list[str]) -> list[tuple[str, str]]:
        return [(line.split()[0], line.split()[-1]) for line in lines if re.match(r" *\d+:", line)]

    listed = gdb.execute("lx-interruptlist", to_string=True).splitlines()
    ours, procs = handlers(listed), handlers(said("interrupts"))
    assert len(procs) > 2 and ours == procs, (ours, procs)


def maple_tree_lists_the_mappings_in_three_levels() -> None:
    text = shown(task("holder")["mm"]["mm_mt"].address)
    assert re.search("^    leaf ", text, re.M)
    assert [entry[:2] for entry in entries(text)] == mappings()
    assert [bounds_of(entry[2]) for entry in entries(text)] == mappings()


def maple_tree_reads_both_kinds_of_leaf_and_their_marks() -> None:
    text = agrees_with_device(3)
    for kind in "dense leaf", "leaf":
        assert re.search(rf"^ *{kind} .*(\n *\d.*)*, mark 0, mark 2$", text, re.M), kind


def maple_tree_reads_a_tree_without_nodes() -> None:
    assert agrees_with_device(4) == "0-0=0x15, mark 1\n"
    assert agrees_with_device(5) == "empty\n"


def maple_tree_refuses_what_is_no_tree() -> None:
    assert "usage" in refusal("")
    assert "is not a tree" in refusal("init_task")
    assert "Cannot access memory" in refusal("8")


def maple_tree_reports_a_node_that_links_to_itself() -> None:
    root = task("holder")["mm"]["mm_mt"]["ma_root"]
    memory, link = gdb.selected_inferior(), (int(root) & ~7) + 8 * 16
    old = bytes(memory.read_memory(link, 8))
    memory.write_memory(link, int(root).to_bytes(8, "little"))
    message = refusal(f"{int(root.address)}ul")
    memory.write_memory(link, old)
    assert "does not end at" in message, message


TESTS = [
    the_kernels_mtree_load_finds_each_mapping_and_each_hole,
    lx_interruptlist_has_the_interrupts_of_proc,
    maple_tree_lists_the_mappings_in_three_levels,
    maple_tree_reads_both_kinds_of_leaf_and_their_marks,
    maple_tree_reads_a_tree_without_nodes,
    maple_tree_refuses_what_is_no_tree,
    maple_tree_reports_a_node_that_links_to_itself,
]

gdb.execute("set language c")
print(f"\n1..{len(TESTS)}")
for number, test in enumerate(TESTS, 1):
    try:
        test()
        print(f"ok {number} {test.__name__}")
    except Exception:
        traceback.print_exc()
        print(f"not ok {number} {test.__name__}")
