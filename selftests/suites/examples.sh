# SPDX-License-Identifier: GPL-2.0
# The kernel examples of the manual and of the API reference run.
#: kunit maple_rs_examples

modprobe examples_kunit
