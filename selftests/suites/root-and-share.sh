# SPDX-License-Identifier: GPL-2.0
# SHARE gives a guest one folder to write, and ROOT=host the host's programs, which it cannot change.
#: host
#: plain
#: flavor stock
#: timeout 600

# An emulator's options would break at the blank or the comma.
share=$(mktemp -d "${TMPDIR:-/tmp}/a b,c.XXXXXX")
trap 'rm -rf "$share"' EXIT
guest() { make -s exec ONLY=rust SHARE="$share" "$@"; }
check() {
	name=$1
	shift
	"$@" || printf 'not '
	echo "ok - $name"
}

head -c 300000 /dev/urandom >"$share/in"
# shellcheck disable=SC2016
guest CMD='mkdir /share/new && cp /share/in "$SHARE/new/out"'
check 'a shared folder is read and written' cmp "$share/in" "$share/new/out"

if [ "$ARCH" = powerpc ] || [ "$ARCH" = arm64 ]; then
	guest ROOT=host CMD=true 2>"$share/errors" || true
	check 'ROOT=host is refused' grep -q "cannot run this host's programs" "$share/errors"
	echo 1..2
	exit
fi

# shellcheck disable=SC2016
guest ROOT=host PROGRAMS=mkfs.ext4 FILES=COPYING CMD='
	sha256sum "$(command -v perl)" COPYING >/share/sums
	perl -e "print 6 * 7" >/share/answer
	touch /usr/maple-rs-probe 2>/share/touch
	rmmod maple_rs && modprobe maple_rs && cat /proc/modules >/share/modules
	command -v mkfs.ext4 >/share/mkfs && truncate -s 8M /tmp/disk && mkfs.ext4 -q /tmp/disk'
check "the host's programs run" grep -qx 42 "$share/answer"
check "they are the host's, and FILES are there" \
	test "$(cat "$share/sums")" = "$(sha256sum "$(command -v perl)" COPYING)"
check "the host's files are read-only" grep -q 'Read-only file system' "$share/touch"
check "modprobe finds the guest's modules" grep -q '^maple_rs ' "$share/modules"
check "PROGRAMS go ahead of the host's" grep -q '^/guest/' "$share/mkfs"
echo 1..6
