# SPDX-License-Identifier: GPL-2.0
# Ten million entries work on /dev/maple_rs, and past its limits comes a refusal.
#: load maple_rs maple_rs_device
#: files samples/device/replay.sh
#: flavor stock
#: memory 1536
#: disk 128
#: timeout 900
#: slow

# The replay of standard input is refused with the message $1.
refused() {
	status=0
	sh replay.sh /proc/self/fd/0 2>message >/dev/null || status=$?
	cat message >&2
	[ $status = 2 ] && [ "$(cat message)" = "$1" ]
}

echo 1..6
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

group=/sys/fs/cgroup/small
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir $group
# That leaves 28 MiB beside the device's headroom: room for 500,000 entries, which take 16, but not
# for their copy. With powerpc's 64 KiB pages, each CPU may also have charged 4 MiB in advance.
if [ "$ARCH" = powerpc ]; then echo 36M; else echo 32M; fi >$group/memory.max
echo 0 >$group/cgroup.procs
echo 'fill 2000000 2 1' | refused 'line 1: out of memory'
grep -qx 'oom_kill 0' $group/memory.events
echo ok 3 a full cgroup gives an error and no OOM kill

# Each of these processes needs memory at a moment of its own.
while [ ! -e finished ]; do env true; done &
for _ in 1 2 3; do
	echo 'fill 2000000 2 1' | refused 'line 1: out of memory'
	printf 'fill 500000 4 3\ndup\n' | refused 'line 2: out of memory'
	printf 'fill 500000 1000000000000 1\nlist 0 max\n' | refused 'line 2: out of memory'
done
touch finished
wait $!
grep -qx 'oom_kill 0' $group/memory.events
echo ok 4 nor does it kill a neighbour

dd if=/dev/zero of=/scratch/file bs=1M count=48 conv=fsync
echo 'fill 400000 4 3 => ok' | sh replay.sh /proc/self/fd/0 >/dev/null
echo ok 5 the page cache makes way

# After the error, no command may take what its user was left with.
exec 3<>/dev/maple_rs
if echo 'fill 2000000 4 3' >&3; then exit 1; fi
echo 'load 0' >&3
if echo 'fill 2000000 4 3' >&3; then exit 1; fi
dd if=/dev/zero of=/dev/null bs=2M count=1
printf 'reset\nfill 1000 2 1\ncount\n' >&3
[ "$(cat <&3 | tr '\n' ' ')" = '0-2=0 ok ok 1000 ' ]
grep -qx 'oom_kill 0' $group/memory.events
echo ok 6 its user can go on, and start again
