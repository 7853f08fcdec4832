# SPDX-License-Identifier: GPL-2.0
"""Completes the rust-project.json that the kernel wrote into the folder argv[1].

The kernel's script does not know that one module's crate imports another's."""

import json
import os
import sys

build = sys.argv[1]
with open(f"{build}/rust-project.json") as file:
    project = json.load(file)

crates = project["crates"]
for crate in crates:
    crate["is_workspace_member"] = crate["root_module"].startswith(os.getcwd() + "/")
root = os.path.abspath("rust/maple_rs.rs")
ours = next(index for index, crate in enumerate(crates) if crate["root_module"] == root)

for index, crate in enumerate(crates):
    if crate["is_workspace_member"]:
        crate["cfg"] = [*crate["cfg"], "MODULE"]
        if index != ours:
            crate["deps"].append({"crate": ours, "name": "maple_rs"})
crates[ours]["env"]["MAPLE_RS_BINDINGS"] = f"{build}/rust/linux/bindings_generated.rs"
crates[ours]["source"] = {
    "include_dirs": [os.path.abspath("rust"), f"{build}/rust/linux"],
    "exclude_dirs": [],
}

with open("rust-project.json", "w") as file:
    json.dump(project, file, indent=1)
