# SPDX-License-Identifier: GPL-2.0
# fsx, fio and stress-ng judge Linux's own file systems on the pipeline, while memory is short.
# They are swapped too, which loses their stores on um and under QEMU's radix MMU.
#: arch x86_64 powerpc arm64
#: flavor dropin debug-dropin
#: config configs/filesystems.config
#: modules rust
#: programs fsx fio stress-ng mkfs.ext4 mkfs.xfs mkfs.btrfs
#: files selftests/maplefs/tools.sh selftests/maplefs/fsx.toml selftests/maplefs/verify.fio
#: files selftests/pagecache/direct.fio
#: cmdline brd.rd_size=524288 disable_radix
#: memory 1536
#: disk 2048
#: timeout 1800
#: slow
#: load

# shellcheck source=selftests/maplefs/tools.sh
. ./tools.sh

cgroup=/sys/fs/cgroup/tools
echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir $cgroup
# With 64 KiB pages, 40 MiB are only 640. On tmpfs the stressors take those faster than they are
# swapped out, and the OOM killer steps in. They reach the larger limit too.
if [ "$ARCH" = powerpc ]; then echo 80M; else echo 40M; fi >$cgroup/memory.max
mkswap /dev/ram0 >/dev/null
swapon /dev/ram0
umount /scratch

counter() { cat "/sys/kernel/debug/truncate_rs/$1"; }
reclaimed() { sed -n 's/^pgsteal //p' $cgroup/memory.stat; }

# Runs a command in /mnt and in the cgroup. It must lose pages to reclaim, and send more folios through
# the pipeline than the tools' few files in /tmp can account for.
pressed() {
	batches=$(counter batches) folios=$(counter folios) stolen=$(reclaimed)
	(echo 0 >$cgroup/cgroup.procs && cd /mnt && "$@") || return
	batches=$(($(counter batches) - batches)) folios=$(($(counter folios) - folios))
	stolen=$(($(reclaimed) - stolen))
	echo "$batches batches, $folios folios, $stolen pages reclaimed"
	[ $batches -gt 0 ] && [ $folios -ge 50 ] && [ $stolen -gt 0 ]
}

# The limit alone would never reach fsx's small file.
while [ ! -e finished ]; do
	echo 1M 2>/dev/null >$cgroup/memory.reclaim || true
	sleep 0.2
done &
reclaimer=$!

echo 1..20
for type in ext4 tmpfs xfs btrfs; do
	case $type in
	ext4) mkfs.ext4 -q -F -b 4096 "$DISK" ;;
	xfs | btrfs) mkfs.$type -q -f "$DISK" ;;
	esac >&2
	mount -t $type "$DISK" /mnt
	shadows=$(counter shadows)
	report $type-fsx pressed fsx_in_parts 100 4
	report $type-fsx-long pressed fsx_long
	report $type-fio pressed sh -c 'fio /work/verify.fio && fio /work/direct.fio'
	report $type-stress-ng pressed stress_files
	umount /mnt
	report $type-shadows test "$(counter shadows)" -gt "$shadows"
done

touch finished
wait $reclaimer
swapoff /dev/ram0
