# SPDX-License-Identifier: GPL-2.0
"""Makes drgn read a drop-in kernel's maple trees.

As a script, it lists the mappings of a process: drgn [OPTION...] maple_drgn.py PID

After `from maple_drgn import *`, drgn's own for_each_vma(), vma_find(), irq_to_desc() and the like
work too. Each call asks vmcoreinfo which tree the kernel has, and leaves the C tree to drgn."""

import sys
from collections.abc import Iterator

import drgn
from drgn.helpers.linux import mapletree, mm
from drgn.helpers.linux.pid import find_task

import maple_nodes

__all__ = ["is_dropin", "mt_for_each", "mtree_load"]

c_mtree_load, c_mt_for_each = mapletree.mtree_load, mapletree.mt_for_each


def is_dropin(prog: drgn.Program) -> bool:
    """Whether the kernel has this tree in place of the C tree."""
    return b"CONFIG_MAPLE_TREE_RS=y" in prog["VMCOREINFO"].string_().splitlines()


def mtree_load(mt: drgn.Object, index: int, *, advanced: bool = False) -> drgn.Object:
    """As drgn's helper of this name."""
    if not is_dropin(mt.prog_):
        return c_mtree_load(mt, index, advanced=advanced)
    word = maple_nodes.load(mt.prog_.read, mt.ma_root.value_(), int(index))
    is_null = word is None or (word == maple_nodes.ZERO_ENTRY and not advanced)
    return drgn.Object(mt.prog_, "void *", 0 if is_null else word)


def mt_for_each(
    mt: drgn.Object, *, advanced: bool = False
) -> Iterator[tuple[int, int, drgn.Object]]:
    """As drgn's helper of this name."""
    if not is_dropin(mt.prog_):
        yield from c_mt_for_each(mt, advanced=advanced)
        return
    for entry in maple_nodes.entries(mt.prog_.read, mt.ma_root.value_()):
        if advanced or entry.value != maple_nodes.ZERO_ENTRY:
            yield entry.first, entry.last, drgn.Object(mt.prog_, "void *", entry.value)


def replace_helpers() -> None:
    """Puts those two wherever drgn's have been imported within drgn."""
    for name, module in list(sys.modules.items()):
        if name.split(".")[0] == "drgn":
            for old, new in (c_mtree_load, mtree_load), (c_mt_for_each, mt_for_each):
                if vars(module).get(old.__name__) is old:
                    setattr(module, old.__name__, new)


def describe(vma: drgn.Object) -> str:
    """Returns a mapping's line of /proc/PID/maps, without the device and the inode."""
    flags = vma.vm_flags.value_()
    rights = "".join(letter if flags >> bit & 1 else "-" for bit, letter in enumerate("rwx"))
    may_share = 0x80
    rights += "s" if flags & may_share else "p"
    offset = vma.vm_pgoff.value_() << vma.prog_["PAGE_SHIFT"].value_() if vma.vm_file else 0
    name = mm.vma_name(vma).decode(errors="backslashreplace").replace("\n", "\\012")
    start, end = vma.vm_start.value_(), vma.vm_end.value_()
    return f"{start:08x}-{end:08x} {rights} {offset:08x} {name}".rstrip()


def main(prog: drgn.Program, arguments: list[str]) -> None:
    if len(arguments) != 1 or not arguments[0].isdecimal():
        sys.exit("usage: drgn [OPTION...] maple_drgn.py PID")
    task = find_task(prog, int(arguments[0]))
    if not task:
        sys.exit(f"there is no process {arguments[0]}")
    try:
        # A kernel thread or a zombie has no mappings.
        for vma in mm.for_each_vma(task.mm) if task.mm else ():
            print(describe(vma))
    except maple_nodes.Corrupt as error:
        sys.exit(str(error))


replace_helpers()
if __name__ == "__main__":
    main(drgn.get_default_prog(), sys.argv[1:])
