# SPDX-License-Identifier: GPL-2.0
# /dev/maple_rs as a file, with its refusals and its limits.
#: load maple_rs maple_rs_device
#: files samples/device/replay.sh
#: memory 512

device=/dev/maple_rs
# Prints the answers, the messages and the exit status of the trace on standard input.
replay() {
	sh replay.sh /proc/self/fd/0 2>&1 || echo "status $?"
}
# Expects the text $2 to be $3.
number=0
expect() {
	number=$((number + 1))
	if [ "$(printf %s "$2" | tr '\n' '|')" != "$3" ]; then
		printf '# got %s\nnot ' "$(printf %s "$2" | tr '\n' '|')"
	fi
	echo "ok $number $1"
}

expect 'only root may open it' "$(stat -c %a $device)" 600

exec 5<>$device 6<>$device
printf 'store 1 5 7\nlo' >&5
printf 'ad 3' >&5
echo 'load 3' >&6
expect 'each open file has a tree' "$(cat <&5; cat <&6)" 'ok|1-5=7|none'
expect 'an open file keeps the module' "$(rmmod maple_rs_device 2>/dev/null || echo kept)" kept
expect 'a bad line fails its write' "$(echo frob 2>/dev/null >&5 || echo refused)" refused
echo count >&5
expect 'the tree outlives a bad line' "$(dd bs=1 <&5 2>/dev/null)" 1

printf 'reset\nfill 20000 1 1\nlist 0 max\n' >&5
list=$(seq 0 19999 | sed 's/.*/&-&=&/' | tr '\n' ' ')
expect 'long answers stay in order while more are added' \
	"$({ dd bs=999 count=100 <&5 2>/dev/null; echo 'list 0 max' >&5; cat <&5; } | md5sum)" \
	"$(printf 'ok\nok\n%s\n%s\n' "${list% }" "${list% }" | md5sum)"

if [ "$ARCH" = um ]; then
	expect 'a signal ends a long command # SKIP um would not run its sender meanwhile' '' ''
else
	echo 'fill 16000000 0 1' >&6 &
	until grep -q busy /proc/$$/fdinfo/6; do sleep 0.01; done
	kill $!
	wait
	expect 'a signal ends a long command' "$(cat <&6)" ''
fi
exec 5<&- 6<&-

expect 'a difference is status 1' "$(printf 'count => 1\r\ncount' | replay)" \
	'0|0|line 1: expected 1, got 0|status 1'
expect 'a bad last line is status 2' "$(printf 'count\nload x' | replay)" \
	"0|line 2: \`x\` is not a 64-bit number (decimal, 0x hex, or max)|status 2"
expect 'a line has a limit' "$(head -c 2000000 /dev/zero | replay)" \
	'line 1: longer than the limit of 1048576 bytes|status 2'
expect 'a fill has a limit' "$(echo 'fill max 1 1' | replay)" \
	'line 1: a fill of 18446744073709551615 entries is above the limit of 16777216|status 2'

echo "1..$number"
