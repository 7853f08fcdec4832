# SPDX-License-Identifier: GPL-2.0
# The address space: its KUnit suites, and random calls with this kernel as the oracle.
#: arch x86_64 powerpc arm64
#: kunit maple_rs_space=10 maple_rs_slices=4
#: programs space-oracle

modprobe kunit_space
space-oracle --set-max-map-count 0 2 600
