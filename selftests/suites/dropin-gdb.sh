# SPDX-License-Identifier: GPL-2.0
# Under `make gdb`, the kernel's scripts and `maple-tree` read what the guest says its trees hold.
#: host
#: flavor dropin
#: arch x86_64
#: config configs/strict.config
#: modules rust
#: slow
#: timeout 5400

SHARE=$(mktemp -d)
export SHARE
trap 'rm -r "$SHARE"' EXIT

printf '%s\n' 'thbreak __x64_sys_syncfs' continue "source $PWD/selftests/debuggers/in_gdb.py" kill |
	make -s gdb ONLY=device PROGRAMS=mappings FILES=selftests/debuggers/guest.sh CMD='sh guest.sh' |
	tee "$SHARE/log"
grep -q '^1\.\.' "$SHARE/log"
