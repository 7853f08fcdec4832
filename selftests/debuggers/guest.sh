#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Makes trees for in_gdb.py, says in /share what they hold, and stops in gdb at its syncfs().
set -eu
cd /share

pid=$(mappings hold)
echo "$pid" >holder
cat "/proc/$pid/maps" >maps
cat /proc/interrupts >interrupts

echo $$ >shell
exec 3<>/dev/maple_rs 4<>/dev/maple_rs 5<>/dev/maple_rs
{
	# Single indices with holes, ranges that are stored out of order, and the last index.
	echo fill 300 1 1
	for n in $(seq 0 7 299); do echo "erase $n"; done
	for n in $(seq 0 499); do echo "store $((first = 1000 + n * 37 % 500 * 10)) $((first + 4)) $n"; done
	echo store max max 7
	for n in $(seq 0 11 6000); do echo "mark $n $((n % 3))"; done
	echo mcopy 100 3000 0 2
} >&3
printf 'store 0 0 5\nmark 0 1\n' >&4
for fd in 3 4 5; do
	cat <&$fd >/dev/null
	printf 'list 0 max\nmlist 0 max 0\nmlist 0 max 1\nmlist 0 max 2\n' >&$fd
	cat <&$fd >tree$fd
done
sync -f /share
