# SPDX-License-Identifier: GPL-2.0
# The C interface: against the C tree, by its own promises, and short of memory.
#: kunit maple_rs_capi_differential=1 maple_rs_capi_promises=13 maple_rs_capi_no_memory
#: load maple_rs

modprobe capi_kunit
