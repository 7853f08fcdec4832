# SPDX-License-Identifier: GPL-2.0
# The kernel examples of the manual and of the API reference run, and so do those of the kernel's own
# wrapper, on maple_rs::compat.
#: kunit maple_rs_examples maple_rs_wrapper=7

modprobe examples_kunit
