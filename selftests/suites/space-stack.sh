# SPDX-License-Identifier: GPL-2.0
# No function of the slice code has a stack frame of more than 320 bytes on powerpc.
#: arch powerpc
#: host

# checkstack.pl knows GNU's notation: `stdu r1,-64(r1)`, where LLVM writes `stdu 1, -64(1)`.
frames=$(llvm-objdump -d "$MODULES/rust/maple_rs.ko" |
	sed -E 's/(st[dw]u) 1, (-[0-9]+)\(1\)/\1 r1,\2(r1)/' |
	perl "$KSRC/scripts/checkstack.pl" powerpc 0 | llvm-cxxfilt | grep 'space::slices')
echo "$frames" | sed 's/^/# /'

echo 1..2
case $frames in
*'Slices>::plan '*) echo 'ok 1 placement_is_measured' ;;
*) echo 'not ok 1 placement_is_measured' ;;
esac
echo "$frames" | awk -F: '$NF + 0 > 320 { big = "not " } END { print big "ok 2 no_frame_exceeds_320_bytes" }'
