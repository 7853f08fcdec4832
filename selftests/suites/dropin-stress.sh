# SPDX-License-Identifier: GPL-2.0
# Racing faults, many mappings and stress-ng on the drop-in kernel.
#: flavor dropin debug-dropin
#: programs mappings stress-ng-trixie
#: files selftests/mappings/stress.sh
#: memory 2048
#: timeout 900
#: slow
#: load

sh stress.sh
