#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Works a drop-in kernel's mappings in a guest. The runner watches the log.

count=0
check() {
	name=$1
	shift
	"$@" >&2 || printf 'not '
	echo "ok $((count += 1)) $name"
}

has_no_c_tree() {
	grep -q ' mas_walk$' /proc/kallsyms && ! grep ' mas_wr_' /proc/kallsyms | grep -v mas_wr_dump
}

# Where each call validates the whole tree, the time grows with the square of the count.
many=65000
if zcat /proc/config.gz 2>/dev/null | grep -qx CONFIG_DEBUG_VM_MAPLE_TREE=y; then many=2000; fi

echo 1..8
check 'has no C tree' has_no_c_tree
check 'threads fault while others map and unmap' mappings faults
check "$many mappings fork and exit" mappings many $many
for stressor in mmap mremap brk fork vma; do
	if [ "$stressor" = vma ] && ! stress-ng --stressors | grep -qw vma; then
		echo "ok $((count += 1)) stress-ng --vma # SKIP $(stress-ng --version) is too old"
		continue
	fi
	check "stress-ng --$stressor" stress-ng --quiet --verify --timeout 10 --oom-avoid \
		--mmap-bytes 32M --mremap-bytes 32M "--$stressor" 2
done
