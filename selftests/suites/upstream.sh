# SPDX-License-Identifier: GPL-2.0
# The kernel's lib/test_maple_tree.c, unchanged, on the C interface of maple_rs.ko.
#: host
#: timeout 1000

module=$MODULES/selftests/capi/upstream_maple_tree.ko
source=$KSRC/lib/test_maple_tree.c

# The checks that may fail, as FUNCTION: CONDITION. They assert how the C tree cuts its nodes.
exceptions='check_ranges: mt_height(mt) < 4
check_ranges: mt_height(mt) != 4
check_gap_combining: mn1 == mn2
next_prev_test: mn == mas.node'

echo 1..3

calls=$(llvm-nm --undefined-only --format=just-symbols "$module")
echo "$calls" | grep -qx maple_rs_mas_walk
if echo "$calls" | grep -E '^_*(mas|mt|mtree)_' >&2; then printf 'not '; fi
echo 'ok 1 calls no function of the C tree'

# Busybox would load the module twice after an error, but not from a pipe.
log=$(make -s exec ONLY=capi ALLOW='BUG at ' TIMEOUT=900 \
	CMD='cat /modules/upstream_maple_tree.ko | insmod /proc/self/fd/0 2>/dev/null; dmesg')

checks=$(echo "$log" | sed -n 's/.*maple_tree: [0-9]* of \([0-9]*\) tests passed.*/\1/p')
[ "${checks:-0}" -gt 3800000 ] || printf 'not '
echo "ok 2 runs to its end: ${checks:-no} checks"

failed=$(echo "$log" | sed -n 's/.*BUG at \([a-z0-9_]*\):\([0-9]*\).*/\1 \2/p' | sort -u |
	while read -r function line; do
		echo "$function: $(sed -n "${line}{s/.*MT_BUG_ON(mt, //;s/);.*//;p}" "$source")"
	done)
echo "$failed" | sed -n 's/^./# failed: &/p'
if echo "$failed" | grep . | grep -qvxF "$exceptions"; then printf 'not '; fi
echo 'ok 3 fails only where it asserts the height or the identity of nodes'
