# SPDX-License-Identifier: GPL-2.0
# fsx, fio and stress-ng judge maplefs, with and without a backing folder.
#: programs fsx fio stress-ng
#: files selftests/maplefs/tools.sh selftests/maplefs/fsx.toml selftests/maplefs/verify.fio
#: disk 2048
#: cpus 2
#: timeout 1800

# shellcheck source=selftests/maplefs/tools.sh
. ./tools.sh

counter() {
	cat "/sys/kernel/debug/maplefs/0:$(stat -c %d "/mnt/$1")/$2"
}

# on MOUNT COUNTER COMMAND...: where there is a backing folder, the command must move that counter.
on() {
	mount=$1
	moves=$2
	shift 2
	before=$(counter "$mount" "$moves")
	(cd "/mnt/$mount" && "$@") || return
	[ "$mount" = plain ] || [ "$(counter "$mount" "$moves")" -gt "$before" ]
}

# User-Mode Linux can map no larger folio.
order=2
[ "$ARCH" != um ] || order=1
mkdir /mnt/plain /mnt/backed /mnt/large
mount -t maplefs none /mnt/plain
mount -t maplefs -o backing=/scratch none /mnt/backed
mount -t maplefs -o backing=/scratch,order=$order,batch=3,shadows=4 none /mnt/large

echo 4 >/proc/sys/vm/drop_caches
while [ ! -e finished ]; do
	sync -f /mnt/backed /mnt/large
	echo 2 >/proc/sys/vm/drop_caches
	sleep 0.5
done &
evictor=$!

echo 1..9
report fsx-backed on backed refaults fsx_in_parts 200 40 &
backed=$!
report fsx-plain on plain refaults fsx_in_parts 100 40
wait $backed
for mount in plain backed large; do
	report fsx-long-$mount on $mount writes fsx_long
done
for mount in plain backed; do
	report fio-$mount on $mount reads fio /work/verify.fio
	report stress-ng-$mount on $mount writes stress_files
done

touch finished
wait $evictor
for mount in plain backed large; do
	rm -rf "/mnt/${mount:?}"/*
	[ "$(counter $mount pages) $(counter $mount shadows) $(counter $mount used)" = "0 0 0" ]
done
