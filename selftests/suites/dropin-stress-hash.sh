# SPDX-License-Identifier: GPL-2.0
# Racing faults, many mappings and stress-ng on the drop-in kernel, with the hash MMU.
#: flavor dropin debug-dropin
#: arch powerpc
#: cmdline disable_radix
#: programs mappings stress-ng-trixie
#: files selftests/mappings/stress.sh
#: memory 2048
#: timeout 900
#: slow
#: load

grep -q '^MMU.*Hash' /proc/cpuinfo
sh stress.sh
