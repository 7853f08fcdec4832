# SPDX-License-Identifier: GPL-2.0
# The kernel's own tests of regmap, whose register cache is a maple tree, pass on the drop-in.
#: flavor dropin
#: config configs/strict.config
#: modules rust
#: kunit regmap
#: cmdline kunit.filter_glob=regmap
#: slow
#: load

modprobe regmap-kunit
dmesg | grep -q '^ *ok [0-9]* maple'
