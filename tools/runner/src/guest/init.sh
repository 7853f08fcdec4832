#!/bin/busybox sh
# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# A guest's first process: loads the modules, runs /etc/script in /work, and logs its status.

/bin/busybox mkdir -p /dev /proc /sys /tmp /mnt /run /host /scratch /share /work
/bin/busybox --install -s /bin
export PATH=/bin HOME=/work
mount -t devtmpfs none /dev
mkdir /dev/pts /dev/shm
mount -t devpts none /dev/pts
mount -t proc none /proc
mount -t sysfs none /sys
mount -t debugfs none /sys/kernel/debug
mount -t cgroup2 none /sys/fs/cgroup
mount -t tracefs none /sys/kernel/tracing 2>/dev/null
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
ln -s "/lib/modules/$(uname -r)" /modules
load='' unload='' host_path=''
# shellcheck source=/dev/null
. /etc/settings
cd /work || exit

finish() {
	[ -z "$SHARE" ] || sync -f /share
	echo "<5>maple-rs guest: $1" >/dev/kmsg
	# Without ACPI a PC cannot power off, but QEMU exits when it restarts.
	if [ "$ARCH" = x86_64 ]; then reboot -nf; else poweroff -nf; fi
}

# mount_host NAME FOLDER ro|rw OPTION_FOR_9P
mount_host() {
	if [ "$ARCH" = um ]; then
		mount -t hostfs -o "$3,$1/" none "$2"
	else
		mount -t 9p -o "$3,$4,trans=virtio,version=9p2000.L,msize=512000" "$1" "$2"
	fi || finish "cannot mount the host's folder on $2"
}

[ -z "$SHARE" ] || mount_host share /share rw cache=mmap
if [ -n "$DISK" ]; then
	mount -t ext4 "$DISK" /scratch || finish "cannot mount $DISK"
fi
for module in $load; do
	modprobe "$module" || finish "cannot load $module"
done

shell=/bin/sh script=/etc/script path=$PATH
if [ -n "$host_path" ]; then
	# shellcheck source=/dev/null
	. /etc/host-root
	script=/guest$script path=/guest/programs:$host_path:$PATH
fi

if [ ! -e "$script" ]; then
	[ ! -x /bin/bash ] || shell=/bin/bash
	setsid cttyhack env PATH="$path" $shell
	finish "status 0"
fi

# The script's two streams reach the host apart from each other and from the kernel's log.
if [ "$ARCH" = um ]; then
	mount -t hostfs none /host || finish "cannot mount the host's folder"
else
	for port in stdout stderr; do
		until name=$(grep -slx $port /sys/class/virtio-ports/*/name); do sleep 0.05; done
		name=${name%/name}
		ln -s "/dev/${name##*/}" /host/$port
	done
fi
mkfifo /run/stdout /run/stderr
cat /run/stdout >/host/stdout &
stdout=$!
cat /run/stderr >/host/stderr &
stderr=$!
setsid env PATH="$path" $shell "$script" </dev/null >/run/stdout 2>/run/stderr
status=$?
# Whatever it left running would keep the streams open.
for process in /proc/[0-9]*; do
	case ${process#/proc/} in
	1 | "$stdout" | "$stderr") ;;
	*) kill -9 "${process#/proc/}" 2>/dev/null ;;
	esac
done
for stream in $stdout $stderr; do
	wait "$stream" || finish "cannot write the output; is the host's disk full?"
done
wait

if [ -n "$unload" ]; then
	umount -a -t maplefs
	modules=$(cut -d' ' -f1 /proc/modules)
	for module in $modules; do
		rmmod "$module" || finish "cannot unload $module"
	done
	if [ -e /sys/kernel/debug/kmemleak ]; then
		# It reports an object once that is five seconds old and two scans have missed it.
		sleep 5 &
		echo scan >/sys/kernel/debug/kmemleak
		wait
		echo scan >/sys/kernel/debug/kmemleak
		head -n 60 /sys/kernel/debug/kmemleak
	fi
fi
finish "status $status"
