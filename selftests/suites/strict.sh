# SPDX-License-Identifier: GPL-2.0
# The strict kernel is what it claims, and checks the callbacks of the module too.
#: flavor stock dropin
#: config configs/strict.config
#: modules rust
#: slow
#: load maple_rs

uname -v | grep -qw PREEMPT_RT
dmesg | grep -q 'CFI: Using .*kCFI'
grep -q ' __cfi__R.*\[maple_rs\]$' /proc/kallsyms
grep -q ' validate_mm$' /proc/kallsyms
