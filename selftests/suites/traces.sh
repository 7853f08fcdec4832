# SPDX-License-Identifier: GPL-2.0
# Every trace gives its answers through /dev/maple_rs.
#: load maple_rs maple_rs_device
#: files selftests/cases samples/device/replay.sh

number=0
for trace in cases/*.trace; do
	number=$((number + 1))
	sed -n '/^#/!s/.*=> //p' "$trace" >expected
	sh replay.sh "$trace" >answers && cmp expected answers || printf 'not '
	echo "ok $number ${trace#cases/}"
done
echo "1..$number"
