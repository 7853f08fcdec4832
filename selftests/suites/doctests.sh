# SPDX-License-Identifier: GPL-2.0
# The examples of the `kernel` crate pass on the drop-in, among them those of kernel::maple_tree.
#: flavor dropin
#: config configs/strict.config
#: modules rust
#: kunit rust_doctests_kernel
#: cmdline kunit.filter_glob=rust_doctests_kernel kunit.autorun=0
#: allow BUG: sleeping function called from invalid context at kernel/locking/spinlock_rt.c
#: slow
#: load

echo 1 >/sys/kernel/debug/kunit/rust_doctests_kernel/run
dmesg | grep -q '^ *ok [0-9]* rust_doctest_kernel_maple_tree_rs_0$'

# Linux's example of SpinLockIrq takes a lock that sleeps here, with interrupts off. Nothing else may.
[ "$(dmesg | grep -c 'BUG:')" = "$(dmesg | grep -A1 ' rt_spin_lock+' | grep -c _sync_lock_spinlock_rs_)" ]
