# SPDX-License-Identifier: GPL-2.0
# The page cache's KUnit suite.
#: load maple_rs
#: kunit maple_rs_cache=23
#: cpus 2

modprobe maple_rs_cache_kunit
