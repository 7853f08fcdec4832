# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=dash
# For the suites in which fsx, fio and stress-ng judge a file system. The tools work in the current folder.

# report NAME COMMAND...
report() {
	name=$1
	shift
	if "$@" >"/work/$name.log" 2>&1; then
		echo "ok - $name"
	else
		echo "not ok - $name"
		tail -n 30 "/work/$name.log" >&2
	fi
}

# fsx_in_parts SEED PARTS: 2500 operations for each part. fsx never unmaps what it maps to read, so on
# any file system one long run takes quadratic time.
fsx_in_parts() {
	# The kernel's checkers make each operation ten times as slow.
	case $FLAVOR in debug*) set -- "$1" $((($2 + 9) / 10)) ;; esac
	for seed in $(seq "$1" $(($1 + $2 - 1))); do
		fsx -f /work/fsx.toml -P /tmp -S "$seed" -N 2500 fsx || return
	done
}

# Operations long enough for holes of many 64 KiB pages, and for large folios.
fsx_long() {
	sed 's/^max = .*/max = 600000/' /work/fsx.toml >/work/long.toml
	fsx -f /work/long.toml -P /tmp -S 3 -N 1000 fsx
}

stress_files() {
	stress-ng --verify --timeout 4 --temp-path . \
		--copy-file 1 --copy-file-bytes 128m --dentry 1 --dentries 64 --fallocate 1 --fallocate-bytes 2m \
		--fpunch 1 --hdd 1 --hdd-bytes 2m --iomix 1 --iomix-bytes 2m --link 1 --rename 1 \
		--mmap 1 --mmap-file --mmap-bytes 2m --msync 1 --msync-bytes 2m --seek 1 --sendfile 1
}
