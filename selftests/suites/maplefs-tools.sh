# SPDX-License-Identifier: GPL-2.0
# fsx, fio and stress-ng judge maplefs, with and without a backing folder.
#: programs fsx fio stress-ng
#: files selftests/maplefs/fsx.toml selftests/maplefs/verify.fio
#: disk 2048
#: cpus 2
#: timeout 1800

report() {
	name=$1
	shift
	if "$@" >"$name.log" 2>&1; then
		echo "ok - $name"
	else
		echo "not ok - $name"
		tail -n 30 "$name.log" >&2
	fi
}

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

# 100,000 operations from seed $1 on. fsx never unmaps what it maps to read, so on any file system
# one long run takes quadratic time, and it is done in parts.
fsx_in_parts() {
	for seed in $(seq "$1" $(($1 + parts - 1))); do
		fsx -f /work/fsx.toml -P /tmp -S "$seed" -N 2500 fsx || return
	done
}

# The kernel's checkers make each operation ten times as slow.
parts=40
case $FLAVOR in debug*) parts=4 ;; esac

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
report fsx-backed on backed refaults fsx_in_parts 200 &
backed=$!
report fsx-plain on plain refaults fsx_in_parts 100
wait $backed
# Operations long enough for holes of many 64 KiB pages, and for large folios.
sed 's/^max = .*/max = 600000/' fsx.toml >long.toml
for mount in plain backed large; do
	report fsx-long-$mount on $mount writes fsx -f /work/long.toml -P /tmp -S 3 -N 1000 fsx
done
for mount in plain backed; do
	report fio-$mount on $mount reads fio /work/verify.fio
	report stress-ng-$mount on $mount writes stress-ng --verify --timeout 4 --temp-path . \
		--copy-file 1 --copy-file-bytes 128m --dentry 1 --dentries 64 --fallocate 1 --fallocate-bytes 2m \
		--fpunch 1 --hdd 1 --hdd-bytes 2m --iomix 1 --iomix-bytes 2m --link 1 --rename 1 \
		--mmap 1 --mmap-file --mmap-bytes 2m --msync 1 --msync-bytes 2m --seek 1 --sendfile 1
done

touch finished
wait $evictor
for mount in plain backed large; do
	rm -rf "/mnt/${mount:?}"/*
	[ "$(counter $mount pages) $(counter $mount shadows) $(counter $mount used)" = "0 0 0" ]
done
