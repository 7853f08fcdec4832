# SPDX-License-Identifier: GPL-2.0
# The tree's KUnit suite.
#: load maple_rs
#: kunit maple_rs_tree=9
#: cpus 2

modprobe maple_rs_tree_kunit
