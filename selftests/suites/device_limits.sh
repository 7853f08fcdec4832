# SPDX-License-Identifier: GPL-2.0
# Ten million entries work on /dev/maple_rs, and past its limits comes a refusal.
#: load maple_rs maple_rs_device
#: files samples/device/replay.sh
#: flavor stock
#: memory 1536
#: timeout 900
#: slow

# The replay of standard input is refused with the message $1.
refused() {
	status=0
	sh replay.sh /proc/self/fd/0 2>message >/dev/null || status=$?
	cat message >&2
	[ $status = 2 ] && [ "$(cat message)" = "$1" ]
}

echo 1..2
refused 'line 5: unread answers would pass the limit of 67108864 bytes' <<EOF
fill 10000000 4 3 => ok
dup => ok
count => 10000000
rgap 1 0 39999998 => 39999995
list 0 max
EOF
echo ok 1 ten million entries and their list
refused 'line 2: the tree would pass the limit of 16777216 entries' <<EOF
fill 16777216 2 1 => ok
insert 1 1 1
EOF
echo ok 2 one entry too many
