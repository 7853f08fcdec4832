# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# Read by init.sh for ROOT=host: moves the guest's own files to /guest, and shows the host's instead.

mkdir -p /guest/applets /guest/programs /guest/host /guest/proc /lib64
find /bin -type l -exec rm {} +
busybox mv /bin /etc /lib /lib64 /guest
/guest/bin/busybox --install -s /guest/applets
export PATH=/guest/applets
ln -sfn "/guest/lib/modules/$(uname -r)" /modules

mount_host root /guest/host ro cache=loose
for entry in /guest/host/*; do
	name=/${entry##*/}
	if [ -e "$name" ] && [ "$name" != /root ]; then
		continue
	elif [ -L "$entry" ]; then
		cp -P "$entry" /
	elif [ -d "$entry" ]; then
		mkdir -p "$name" && mount --bind "$entry" "$name"
	fi
done
[ ! -d /var/tmp ] || mount -t tmpfs none /var/tmp
chmod 1777 /tmp /dev/shm

wrap() {
	printf '#!/guest/applets/sh\nexec %s "$@"\n' "$2" >"/guest/programs/$1"
	chmod +x "/guest/programs/$1"
}
# The host's would look among the host's modules.
mount -t proc none /guest/proc
wrap modprobe 'chroot /guest /bin/busybox modprobe'
# The programs that were asked for keep their own libraries.
loader=/guest/lib64/ld-linux-x86-64.so.2
for program in /guest/bin/*; do
	start=$program
	if $loader --verify "$program" 2>/dev/null; then
		start="$loader --library-path /guest/lib/x86_64-linux-gnu:/guest/lib64 $program"
	fi
	wrap "${program##*/}" "$start"
done
