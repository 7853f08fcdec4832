#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Runs each mm selftest in a guest, and prints "PROGRAM VERDICT NUMBER" for each of its cases.

for path in /mm-selftests/*; do
	program=${path##*/}
	{
		"$path" 2>&1
		echo "exit $?"
	} | sed -En "s/^ok ([0-9]+).*# (SKIP|XFAIL).*/$program skipped \1/p
		s/^ok ([0-9]+).*/$program passed \1/p
		s/^not ok ([0-9]+).*/$program failed \1/p
		s/^exit [0-9]+$/$program &/p"
done
