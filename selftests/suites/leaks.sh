# SPDX-License-Identifier: GPL-2.0
# A hundred rounds of load, use and unload leak nothing. The torture module leaves values for RCU
# to drop as it goes, so a callback into a removed module would crash the guest.
#: load
#: files selftests/cases/spanning.trace samples/device/replay.sh
#: flavor debug
#: timeout 600
#: slow

for _ in $(seq 100); do
	modprobe maple_rs_device
	sh replay.sh spanning.trace >/dev/null
	modprobe maple_rs_torture seconds=0 nested=1
	rmmod maple_rs_torture maple_rs_device maple_rs
done

# kmemleak reports an object only once it is five seconds old, and at its second scan.
sleep 6
echo scan >/sys/kernel/debug/kmemleak
echo scan >/sys/kernel/debug/kmemleak
cat /sys/kernel/debug/kmemleak >leaks
cat leaks >&2
[ ! -s leaks ]
